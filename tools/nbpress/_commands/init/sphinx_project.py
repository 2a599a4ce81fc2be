"""Find the Sphinx project that a folder means, and the place for its settings."""

from __future__ import annotations

from pathlib import Path

from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import relative
from nbpress._project import settings
from nbpress._project.project import Project
from nbpress._project.sphinx_conf import DOCS_FOLDERS, find_docs


def find_conf(folder: Path) -> Path | None:
    if _is_sphinx_project(folder):
        return folder / "conf.py"
    located = settings.load(folder)
    if located.root == folder and located.settings.docs:
        named = folder / located.settings.docs / "conf.py"
        return named if named.is_file() else None
    files = list(globs.walk(folder))
    usual = [folder / name for name in DOCS_FOLDERS]
    sites = [
        path.parent
        for path in files
        if path.name == "conf.py" and (path.parent in usual or _is_sphinx_project(path.parent))
    ]
    if len(sites) > 1:
        choices = ", ".join(relative(site, folder) for site in sites)
        raise UsageError(
            Problem("init", "there are several Sphinx projects", f"name one: {choices}")
        )
    if docs := next(iter(sites), None) or find_docs(folder):
        return docs / "conf.py"
    around = Project(located).docs / "conf.py"
    return around if files and around.is_file() else None


def _is_sphinx_project(folder: Path) -> bool:
    """Programs have modules named conf.py too, but not with an index page or a theme."""
    conf = folder / "conf.py"
    return conf.is_file() and (
        any(folder.glob("index.*"))
        or any(word in conf.read_bytes() for word in (b"sphinx", b"myst_", b"html_theme"))
    )


def find_settings(docs: Path, folder: Path) -> settings.Located:
    """Return the settings that the project has, or empty ones where they belong."""
    located = settings.load(docs)
    if located.file != "pyproject.toml" and not (located.root / located.file).is_file():
        root = folder if located.root.is_relative_to(folder) else located.root
        return blank_settings(root)
    theirs = Project(located).docs
    is_of_another_site = theirs != docs and (theirs / "conf.py").is_file()
    return blank_settings(docs) if is_of_another_site else located


def blank_settings(root: Path) -> settings.Located:
    return settings.Located(root, settings.parse({}, root, "nbpress.toml"), "nbpress.toml")
