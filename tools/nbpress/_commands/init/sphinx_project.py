"""Find the Sphinx project that a folder means, or propose the smallest one if it has none."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path

from nbpress._base import globs
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import TextFile, dump_json, relative
from nbpress._commands.init.proposal import Proposal, SettingsFile
from nbpress._notebook.model import Cell, to_json
from nbpress._project import settings
from nbpress._project.project import Project
from nbpress._project.schema import Settings
from nbpress._project.settings import DOCS_FOLDERS, find_docs

_CONF = """\
project = {name}
extensions = ["nbpress"]
exclude_patterns = ["_build"]
"""
_INDEX = """\
Contents
========

.. toctree::
   :glob:
   :maxdepth: 1

   **
"""
_EXAMPLE = [
    Cell("markdown", "# Example\n\nThe build runs this notebook and shows its outputs."),
    Cell("code", "sum(range(10))"),
]
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def find_conf(folder: Path) -> Path | None:
    """Return the conf.py of the one Sphinx project in or around the folder, or None."""
    if _is_sphinx_project(folder):
        return folder / "conf.py"
    found = settings.load(folder)
    if found.root == folder and found.docs:
        named = folder / found.docs / "conf.py"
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
    docs = sites[0] if sites else find_docs(folder)
    if docs:
        return docs / "conf.py"
    around = Project(found).docs / "conf.py"
    return around if files and around.is_file() else None


def _is_sphinx_project(folder: Path) -> bool:
    """Return True if the folder has a conf.py that is Sphinx's.

    Programs have modules named conf.py too, but not with an index page or a theme.
    """
    conf = folder / "conf.py"
    return conf.is_file() and (
        any(folder.glob("index.*"))
        or any(word in conf.read_bytes() for word in (b"sphinx", b"myst_", b"html_theme"))
    )


def find_settings(docs: Path, folder: Path) -> Settings:
    """Return the settings that the project has, or empty ones where they belong.

    New settings go beside conf.py, so that they come along when the docs folder is copied.
    """
    found = settings.load(docs)
    if found.has_file:
        theirs = Project(found).docs
        is_of_another_site = theirs != docs and (theirs / "conf.py").is_file()
        if not is_of_another_site:
            return found
    root = found.root
    if root.is_relative_to(folder) and not (root / ".git").exists():
        root = folder
    name = relative(docs / "nbpress.toml", root)
    return dataclasses.replace(settings.defaults(root), file=name)


def scaffold(settings: SettingsFile, proposal: Proposal) -> None:
    """Propose a conf.py, an index page and settings for a project that has no Sphinx site."""
    root, docs = proposal.root, proposal.docs
    settings.set_default("renderer", "nbsphinx")
    notebooks = [path for path in globs.walk(root) if path.suffix == ".ipynb"]
    loose = [path for path in notebooks if path.parent == root != docs]
    outside = (path for path in notebooks if not path.is_relative_to(docs) and path not in loose)
    folders = sorted({path.relative_to(root).parts[0] for path in outside})
    if folders:
        settings.set_default("mount", {folder: folder for folder in folders})
    for path in loose:
        cure = f"move it to {relative(docs, root)}/ or to a mounted folder"
        proposal.chores.append(Problem(path.name, "it is outside the site", cure))
    if notebooks == loose:
        example = dump_json(to_json(_EXAMPLE, {"kernelspec": _KERNEL}))
        _create(proposal, docs / "example.ipynb", example)
        proposal.modes["run"] += 1  # It is not on disk yet when the others are counted.
    if not any(docs.glob("index.*")):
        _create(proposal, docs / "index.rst", _INDEX.encode())
    name = json.dumps(root.name, ensure_ascii=False)
    _create(proposal, docs / "conf.py", _CONF.format(name=name).encode())


def _create(proposal: Proposal, path: Path, content: bytes) -> None:
    if not path.exists():
        proposal.change(None, TextFile(path, relative(path, proposal.root), content))
