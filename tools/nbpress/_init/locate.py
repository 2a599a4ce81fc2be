"""Find the Sphinx project that a folder means, and the place for its settings."""

from __future__ import annotations

from pathlib import Path

from nbpress import _settings
from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import relative
from nbpress._project import Project
from nbpress._settings.sphinx_conf import find_docs


def find_conf(folder: Path) -> Path | None:
    if docs := find_docs(folder):
        return docs / "conf.py"
    files = list(globs.walk(folder))
    # Programs have modules of that name too, but not beside an index page.
    indexed = {path.parent for path in files if path.stem == "index"}
    below = [path for path in files if path.name == "conf.py" and path.parent in indexed]
    if len(below) > 1:
        choices = ", ".join(relative(path.parent, folder) for path in below)
        raise UsageError(
            Problem("init", "there are several Sphinx projects", f"name one: {choices}")
        )
    if below or not files:
        return next(iter(below), None)
    around = Project.find(folder).docs / "conf.py"
    return around if around.is_file() else None


def find_settings(docs: Path, folder: Path) -> _settings.Located:
    """Return the settings that the project has, or empty ones where they belong."""
    located = _settings.load(docs)
    if located.file != "pyproject.toml" and not (located.root / located.file).is_file():
        root = folder if located.root.is_relative_to(folder) else located.root
        return blank_settings(root)
    theirs = Project(located).docs
    is_of_another_site = theirs != docs and (theirs / "conf.py").is_file()
    return blank_settings(docs) if is_of_another_site else located


def blank_settings(root: Path) -> _settings.Located:
    return _settings.Located(root, _settings.parse({}, root, "nbpress.toml"), "nbpress.toml")
