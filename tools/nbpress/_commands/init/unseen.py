"""Notebooks that the site is meant to have, and that Sphinx did not find.

A Makefile or a script may copy or generate them before it calls Sphinx. `init` runs neither, so
it cannot tell what the old build did with those notebooks.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from nbpress._base import globs
from nbpress._base.errors import Problem, first_few
from nbpress._commands.init.ask_sphinx import SphinxView
from nbpress._notebook.pairing import TEXT_SUFFIXES, Pair, find_pairs
from nbpress._project.project import Project

_TOCTREE = re.compile(
    r"^\.\. (?:toctree|nbgallery)::.*\n(?P<rest>(?:[ \t]+.*\n|\n)*)"
    r"|^[`:]{3}\{(?:toctree|nbgallery)\}.*\n(?P<myst>(?:(?![`:]{3}).*\n)*)",
    re.MULTILINE,
)
_ENTRY = re.compile(r"^[ \t]*(?:.*<)?(?P<target>[\w./*-]+)>?[ \t]*$", re.MULTILINE)
"""An entry of a toctree: `tutorials/intro` or `Title <tutorials/intro>`."""
_BUILT_IN = ("self", "genindex", "modindex", "search")
_CELL_MARK = re.compile(rb"^# %%", re.MULTILINE)
PUT_THEM_IN_PLACE = "run the step that puts them in the docs folder, and then run init again"


def notebooks_elsewhere(project: Project) -> list[Pair]:
    """Return the notebooks of the repository that lie outside the site."""
    files = []
    for path in globs.walk(project.root):
        if path.suffix in TEXT_SUFFIXES | {".ipynb"} and not project.site_path(path):
            files.append(path)
    return find_pairs(files)


def raw_material(project: Project, view: SphinxView, elsewhere: list[Pair]) -> list[Path]:
    """Return the files from which a script could make notebook pages that Sphinx did not find."""
    files = [pair.source for pair in elsewhere if not is_in_another_site(pair.source, project)]
    text_notebooks = {source.path for source in project.all_sources if not source.pair.ipynb}
    for path in project.files:
        is_script = path.suffix == ".py" and _CELL_MARK.search(path.read_bytes())
        if is_script or path in text_notebooks:
            files.append(path)
    stems = {_stem(docname) for docname in view.documents}
    return [path for path in files if _stem(path.name) not in stems]


def is_in_another_site(path: Path, project: Project) -> bool:
    for folder in path.parents:
        if not project.docs.is_relative_to(folder) and (folder / "conf.py").is_file():
            return True
    return False


def may_await_notebooks(project: Project, view: SphinxView, material: list[Path]) -> bool:
    """Return False if nothing hints that a site without notebooks is meant to have some."""
    if any(map(project.site_path, material)):
        return True
    return any(_entries_without_a_page(docname, view) for docname in view.documents)


def missing_pages(project: Project, view: SphinxView, material: list[Path]) -> Iterator[Problem]:
    """Report each page whose toctree lists what only the `material` could provide."""
    stems = {_stem(path.name) for path in material}
    folders = {path.parent.name for path in material}
    for docname, path in sorted(view.documents.items()):
        missing = []
        for target, page in _entries_without_a_page(docname, view).items():
            if "*" in target:
                is_material = posixpath.basename(posixpath.dirname(page)) in folders
            else:
                is_material = _stem(target) in stems
            if is_material:
                missing.append(target)
        if missing:
            cause = f"it lists notebooks that Sphinx did not find ({first_few(missing)})"
            yield Problem(project.name(path), cause, PUT_THEM_IN_PLACE)


def _entries_without_a_page(docname: str, view: SphinxView) -> dict[str, str]:
    """Return each entry of the page's toctrees that leads nowhere, with its path in the site."""
    path = view.documents[docname]
    if path.suffix not in (".rst", ".md") or not path.is_file():
        return {}
    missing = {}
    for target in _toctree_entries(path):
        page = posixpath.normpath(posixpath.join(posixpath.dirname(docname), target)).lstrip("/")
        if "*" in target:
            is_found = any(globs.matches(name, [page]) for name in view.documents)
        else:
            spellings = (page, posixpath.splitext(page)[0])
            is_found = target in _BUILT_IN or any(name in view.documents for name in spellings)
        if not is_found:
            missing[target] = page
    return missing


def _toctree_entries(page: Path) -> Iterator[str]:
    text = page.read_text("utf-8", "replace") + "\n"
    for toctree in _TOCTREE.finditer(text):
        for entry in _ENTRY.finditer(toctree["rest"] or toctree["myst"] or ""):
            yield entry["target"]


def _stem(name: str) -> str:
    """Return "intro" for "tutorials/intro.pct.py"."""
    return posixpath.basename(name).removesuffix(".py").removesuffix(".pct").rsplit(".", 1)[0]
