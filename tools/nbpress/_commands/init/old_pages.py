"""Each notebook as the old build saw it, and where a build with nbpress will differ."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import parse_json, read_text
from nbpress._commands.init.old_build import OldBuild, Treatment
from nbpress._notebook.agreement import disagreements
from nbpress._notebook.model import Notebook
from nbpress._notebook.read import read_notebook
from nbpress._project.project import Project
from nbpress._project.source import Source

_QUOTED_FILE = re.compile(r"""["'](?:(?!\w+://)[^"'\s]*/)?([\w.-]+\.[A-Za-z]\w{0,7})["']""")
_MAGIC_FILE = re.compile(r"^%%(?:write)?file +(?:-a +)?(?:\S*/)?(\S+)", re.MULTILINE)
_STORE = re.compile(r"^ *%store +(-r +)?(\w[\w ]*)$", re.MULTILINE)
_WRITES = re.compile(
    r"""["'][wax]b?\+?["']|\b(save\w*|write\w*|dump|urlretrieve|to_(?!numpy|list|dict)\w+)\("""
    r"|^%%(write)?file\b"
)


@dataclass(frozen=True)
class OldPage:
    source: Source
    treatment: Treatment
    patterns: tuple[str, ...] = ()
    """MyST-NB's exclude patterns that matched it."""
    notebook: Notebook | None = None

    @property
    def has_code(self) -> bool:
        """The notebook has code, or is unreadable. Without code, the mode does not matter."""
        return not self.notebook or any(cell.kind == "code" for cell in self.notebook.cells)

    @property
    def notebook_that_ran(self) -> Notebook | None:
        if self.has_code and self.treatment.mode == "run":
            return self.notebook
        return None

    def with_nothing_saved_as_none(self) -> OldPage:
        """Return the page with the mode "none" for "saved", if it has no saved outputs."""
        if self.treatment.mode != "saved" or not self.notebook or _has_outputs(self.notebook):
            return self
        return dataclasses.replace(self, treatment=dataclasses.replace(self.treatment, mode="none"))


def notebooks_that_ran(pages: list[OldPage]) -> list[Notebook]:
    """Return the notebooks that ran, in Sphinx's order, under their names in the new build."""
    notebooks = []
    for page in sorted(pages, key=lambda page: page.source.docname):
        if page.notebook_that_ran:
            notebooks.append(dataclasses.replace(page.notebook_that_ran, name=page.source.name))
    return notebooks


def old_page(source: Source, path: Path, project: Project, old: OldBuild) -> OldPage:
    """Return what the old build made of a notebook, of whose files it read `path`."""
    patterns = tuple(old.excluding_patterns(path))
    notebook = None
    try:
        if not old.reads_as_notebook(path):  # It was a page of plain Markdown.
            return OldPage(source, dataclasses.replace(old.usual, mode="none"))
        converter = source.converter if path == source.path else None
        notebook = read_notebook(path, project.name(path), converter)
        treatment = old.treatment(notebook)
        # The page came from a text twin, which has no outputs. Now it comes from the .ipynb.
        would_gain_outputs = path != source.path and _has_outputs(source.read())
    except ProjectError:  # The survey of the new project reports it.
        treatment, would_gain_outputs = old.usual, False
    if patterns:
        treatment = dataclasses.replace(treatment, mode="saved")
    if treatment.mode == "saved" and would_gain_outputs:
        treatment = dataclasses.replace(treatment, mode="none")
    return OldPage(source, treatment, patterns, notebook)


def disagreeing_twins(source: Source, path: Path, project: Project) -> list[Path]:
    """If the files of the pair disagree, return all but `path`, which the old build read."""
    others = [other for other in source.pair.paths if other != path and other.is_file()]
    with contextlib.suppress(ProjectError):
        if not others or not disagreements(source.read(), source.pair, project.root):
            return []
    return others


def _has_outputs(notebook: Notebook) -> bool:
    return any(cell.outputs for cell in notebook.cells)


def losses_of_page(page: OldPage) -> Iterator[Problem]:
    if not page.notebook or page.treatment.mode != "run":
        return
    for cell in page.notebook.cells:
        if cell.outputs and "skip-execution" in cell.tags:
            cause = "the saved output of this skipped cell will vanish"
            cure = (
                "to keep it, replace the tag with `# nbpress: needs cpu only` and record the cell"
            )
            yield page.notebook.problem(cause, cure, cell)


def kernel_problems(pages: list[OldPage], old: OldBuild) -> tuple[list[Problem], list[Problem]]:
    """Return the kernels that are missing here, and those that nbpress would not use."""
    installed = KernelSpecManager()
    chosen = old.view.values.get("nbsphinx_kernel_name")
    missing: dict[str, Problem] = {}
    replaced: dict[str, Problem] = {}
    for notebook in notebooks_that_ran(pages):
        name = str(chosen or notebook.metadata.get("kernelspec", {}).get("name", "python3"))
        if name in ("python", "python3"):
            continue
        try:
            program = installed.get_kernel_spec(name).argv[0]
        except NoSuchKernel:
            if notebook.language == "python":
                cause = f'it will run on the build\'s Python, and not on the kernel "{name}"'
                missing.setdefault(name, notebook.problem(cause, "install there what it imports"))
            else:
                cause = f'its kernel "{name}" is not installed here'
                missing.setdefault(name, notebook.problem(cause, "install it where you build"))
            continue
        is_this_python = (
            Path(shutil.which(program) or program).parent == Path(sys.executable).parent
        )
        if notebook.language == "python" and Path(program).is_absolute() and not is_this_python:
            cause = f'its kernel "{name}" is {program}, but nbpress uses the build\'s Python'
            cure = 'install there what it imports, and change its kernel to "python3"'
            replaced.setdefault(name, notebook.problem(cause, cure))
    return list(missing.values()), list(replaced.values())


def linked_notebooks_that_run(project: Project, old: OldBuild) -> Iterator[Problem]:
    """Find the .nblink notebooks that ran. They would still be rendered, but no longer be run."""
    for link in project.files:
        if link.suffix != ".nblink" or project.is_hidden_from_sphinx(link):
            continue
        name = project.name(link)
        try:
            target = link.parent / parse_json(read_text(link, name), name)["path"]
            treatment = old.treatment(read_notebook(target, name))
        except (ProjectError, KeyError, TypeError):
            continue
        if treatment.mode == "run":
            cause = (
                "nbpress does not run the notebook of an .nblink file, so it would lose its outputs"
            )
            yield Problem(name, cause, "replace the file with a symbolic link to the notebook")


def earlier_writers(notebooks: list[Notebook]) -> dict[str, tuple[str, ...]]:
    """Map a notebook's name to the earlier ones whose code seems to write a file that it reads.

    The old build ran `notebooks` one at a time, in this order.
    """
    writers: dict[str, str] = {}
    found = {}
    for notebook in notebooks:
        needed = set()
        for name, is_written in _mentions(notebook):
            if is_written:
                writers[name] = notebook.name
            elif name in writers:
                needed.add(writers[name])
        others = needed - {notebook.name}
        if others:
            found[notebook.name] = tuple(sorted(others))
    return found


def tracked_file_written(notebooks: list[Notebook], project: Project) -> str | None:
    """Return the first file that git tracks and that a notebook's code seems to write, if any."""
    by_file_name = {path.rpartition("/")[2]: path for path in git.listed_files(project.root)}
    for notebook in notebooks:
        for name, is_written in _mentions(notebook):
            if is_written and name in by_file_name:
                return by_file_name[name]
    return None


def _mentions(notebook: Notebook) -> Iterator[tuple[str, bool]]:
    """Yield each file name and `%store` variable, and whether the code seems to write it there."""
    for code in (cell.source for cell in notebook.cells if cell.kind == "code"):
        for restores, names in _STORE.findall(code):
            yield from ((f"%store {name}", not restores) for name in names.split())
        cell_writes = bool(_WRITES.search(code))
        for line in code.split("\n"):
            # A line such as `path = "a.csv"` counts as writing if any line of its cell writes.
            is_written = bool(_WRITES.search(line)) if "(" in line else cell_writes
            for name in (*_QUOTED_FILE.findall(line), *_MAGIC_FILE.findall(line)):
                yield name, is_written
