"""Which files notebooks seem to write, going by their code. The old build ran one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbpress._base import git
from nbpress._notebook.model import Notebook
from nbpress._project.project import Project

_QUOTED_FILE = re.compile(r"""["'](?:(?!\w+://)[^"'\s]*/)?([\w.-]+\.[A-Za-z]\w{0,7})["']""")
_MAGIC_FILE = re.compile(r"^%%(?:write)?file +(?:-a +)?(?:\S*/)?(\S+)", re.MULTILINE)
_STORE = re.compile(r"^ *%store +(-r +)?(\w[\w ]*)$", re.MULTILINE)
_WRITES = re.compile(
    r"""["'][wax]b?\+?["']|\b(save\w*|write\w*|dump|urlretrieve|to_(?!numpy|list|dict)\w+)\("""
    r"|^%%(write)?file\b"
)


def earlier_writers(notebooks: list[Notebook]) -> dict[str, tuple[str, ...]]:
    """Map a notebook's name to those that write what it reads. They are given in build order."""
    writers: dict[str, str] = {}
    found = {}
    for notebook in notebooks:
        needed = set()
        for name, is_written in _mentions(notebook):
            if is_written:
                writers[name] = notebook.name
            elif name in writers:
                needed.add(writers[name])
        if others := needed - {notebook.name}:
            found[notebook.name] = tuple(sorted(others))
    return found


def tracked_file_written(notebooks: list[Notebook], project: Project) -> str | None:
    tracked = {path.rpartition("/")[2]: path for path in git.listed_files(project.root)}
    written = (name for each in notebooks for name, is_written in _mentions(each) if is_written)
    return next(filter(None, map(tracked.get, written)), None)


def _mentions(notebook: Notebook) -> Iterator[tuple[str, bool]]:
    """Yield each file name and `%store` variable, and whether the code seems to write it there."""
    for code in (cell.source for cell in notebook.cells if cell.kind == "code"):
        for restores, names in _STORE.findall(code):
            yield from ((f"%store {name}", not restores) for name in names.split())
        cell_writes = bool(_WRITES.search(code))
        for line in code.split("\n"):
            # After `path = "a.csv"`, only the rest of the cell can tell.
            is_written = bool(_WRITES.search(line)) if "(" in line else cell_writes
            for name in (*_QUOTED_FILE.findall(line), *_MAGIC_FILE.findall(line)):
                yield name, is_written
