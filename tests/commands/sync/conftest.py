import json
import os

import jupytext
import nbformat
import pytest

from nbpress._cli import main
from nbpress._notebook.agreement import disagreements
from nbpress._notebook.pairing import find_pairs
from nbpress._notebook.read import read_notebook
from support import Folder, Outcome, code, notebook

CELLS = ("# Title", code("a = 1"), "Some prose.", code("b = 2"), code("print(a + b)"))


class Workspace(Folder):
    """A folder with one pair, `nb.ipynb` and `twin`, that syncs in this process."""

    def __init__(self, root, capsys):
        super().__init__(root)
        self.capsys = capsys
        self.twin = "nb.md"

    def pair(self, *cells, style="md:myst", **metadata):
        """Write the twin with Jupytext itself, as projects have them."""
        document = notebook(*(cells or CELLS), jupytext={"formats": f"ipynb,{style}"}, **metadata)
        self.write("nb.ipynb", document)
        twins = ["nb." + one.partition(":")[0] for one in style.split(",")]
        for name, one in zip(twins, style.split(","), strict=True):
            self.write(name, jupytext.writes(nbformat.from_dict(document), one).encode())
        self.twin = twins[0]
        return self

    def sync(self, *arguments, expect=0, paths=(".",)):
        before = self.snapshot()
        self.capsys.readouterr()
        status = main(["sync", *arguments, *paths])
        outcome = Outcome(status, *self.capsys.readouterr())
        assert expect is None or status == expect, outcome.text
        if "--check" in arguments or (status and outcome.stdout.endswith(": 1 stopped\n")):
            assert self.snapshot() == before
        if status == 0:
            assert not self.disagreements()
        return outcome

    def disagreements(self):
        return [
            problem
            for pair in find_pairs(self.root.glob("nb.*"))
            for problem in disagreements(read_notebook(pair.source, "nb.ipynb"), pair, self.root)
        ]

    def snapshot(self):
        return {path.name: path.read_bytes() for path in self.root.glob("nb.*")}

    def document(self):
        return json.loads((self / "nb.ipynb").read_bytes())

    def sources(self):
        return ["".join(cell["source"]) for cell in self.document()["cells"]]

    def change(self, side, change):
        """Apply `change` to the list of cells of "ipynb" or "text"."""
        if side == "ipynb":
            document = self.document()
            change(document["cells"])
            self.write("nb.ipynb", document)
        else:
            document = jupytext.read(self / self.twin)
            change(document["cells"])
            shown = document.metadata.jupytext.text_representation
            style = f"{shown.extension[1:]}:{shown.format_name}"
            self.write(self.twin, jupytext.writes(nbformat.from_dict(document), style).encode())

    def file(self, side):
        return "nb.ipynb" if side == "ipynb" else self.twin


@pytest.fixture
def work(tmp_path, monkeypatch, capsys):
    for name in list(os.environ):
        if name.startswith(("NBPRESS", "PRE_COMMIT", "GIT_DIR", "GIT_INDEX")):
            monkeypatch.delenv(name)
    workspace = Workspace(tmp_path / "project", capsys)
    monkeypatch.chdir(workspace.root)
    return workspace


@pytest.fixture
def repo(work):
    work.pair().commit()
    return work
