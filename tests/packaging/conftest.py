"""Clean environments outside the checkout, and a small site to build in them."""

import base64
import os
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support import REPOSITORY, Folder, code, notebook

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


class Environment:
    """A virtual environment that knows nothing of the one that runs the tests."""

    def __init__(self, root, constraints):
        self.folder, self.constraints = Folder(root), constraints
        self.programs = root / "venv" / ("Scripts" if os.name == "nt" else "bin")
        self.folder.run(find_uv_bin(), "venv", f"--python={sys.executable}", "venv")

    def install(self, *requirements):
        options = [f"--python={self.programs.parent}", f"--constraints={self.constraints}"]
        self.folder.run(find_uv_bin(), "pip", "install", *options, *requirements)
        return self

    def run(self, folder, program, *arguments):
        own = str(Path(sys.executable).parent)
        path = [str(self.programs), *(entry for entry in os.get_exec_path() if entry != own)]
        variables = {"PATH": os.pathsep.join(path), "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
        return folder.run(self.programs / program, *arguments, **variables)

    def build(self, site, builder="html"):
        self.run(site, "sphinx-build", "-W", "-b", builder, "docs", "_build/html")


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    """The lock file picks the versions, but only the package's metadata picks what to install."""
    locked = tmp_path_factory.mktemp("lock") / "constraints.txt"
    options = ["--locked", "--all-groups", "--no-emit-project", "--no-hashes", "-o", locked]
    Folder(REPOSITORY).run(find_uv_bin(), "export", *options)
    return lambda: Environment(tmp_path_factory.mktemp("environment"), locked)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """uv builds it from the sdist, so a file missing from either one shows."""
    dist = tmp_path_factory.mktemp("dist")
    Folder(REPOSITORY).run(find_uv_bin(), "build", f"--out-dir={dist}")
    (built,) = dist.glob("*.whl")
    return built


@pytest.fixture
def site(folder):
    """The mounted folder has another name in the site, so a link made from the page's is wrong."""
    settings = """
        repository = "https://github.com/example-owner/example-repository"
        mount = { guide = "examples/basics" }
    """
    folder.site(settings=settings)
    folder.write("docs/about.rst", "About\n=====\n\nSee :doc:`guide/first`.\n")
    folder.write("examples/basics/data.csv", "x\n1\n")
    folder.write("examples/basics/pixel.png", PIXEL)
    first = notebook(
        "# First",
        "[`second`](second.ipynb#Details), [about](../../docs/about.rst), [data](data.csv)",
        "![A pixel](pixel.png)",
        code("print(6 * 7)"),
    )
    folder.write("examples/basics/first.ipynb", first)
    folder.write("examples/basics/second.ipynb", notebook("# Second", "## Details"))
    folder.commit()
    return folder
