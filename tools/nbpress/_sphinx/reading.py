"""What the parser and the transforms need to know of the document being read."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from docutils import nodes
from sphinx.environment import BuildEnvironment

from nbpress._base.errors import Problem, ProjectError
from nbpress._notebook.model import Cell, Notebook, to_json
from nbpress._notebook.outputs import joined
from nbpress._page.links import Linker
from nbpress._page.resolve import BrokenTargets


@dataclass
class PageRecord:
    """What the environment remembers of a page between builds."""

    fingerprint: str = ""
    """A digest of all that a notebook's page is made from. Empty for other pages."""
    files: dict[str, Path] = field(default_factory=dict)
    """Linked files to copy, by their path in the site."""
    link_targets: set[Path] = field(default_factory=set)
    link_problems: list[Problem] = field(default_factory=list)
    broken: BrokenTargets = field(default_factory=dict)
    shows_outputs_of: set[str] = field(default_factory=set)
    """Other pages, from which it pastes a glued value or takes a thumbnail."""
    errors: tuple[Problem, ...] = ()

    @property
    def is_notebook(self) -> bool:
        return bool(self.fingerprint)


def records(env: BuildEnvironment) -> dict[str, PageRecord]:
    found: dict[str, PageRecord] = vars(env).setdefault("nbpress_pages", {})
    return found


def stored_download(env: BuildEnvironment, docname: str) -> Path:
    """Where a page's notebook with outputs is kept, so that a rebuild need not make it again."""
    return Path(env.doctreedir, "nbpress", f"{docname}.download")


@dataclass
class Reading:
    linker: Linker
    record: PageRecord
    parse: Callable[[str, nodes.document], None]
    """Sphinx calls it for the page, and then for each translated paragraph."""
    output_folders: list[Path]


def set_reading(env: BuildEnvironment, reading: Reading) -> None:
    env.temp_data["nbpress"] = reading


def get_reading(env: BuildEnvironment) -> Reading | None:
    reading: Reading | None = env.temp_data.get("nbpress")
    return reading


def editable_text(notebook: Notebook) -> str:
    """Return the JSON that the project's `source-read` hooks get. It leaves the outputs out."""
    cells = [
        Cell(c.kind, c.source, id=f"cell-{c.number}", metadata=c.metadata) for c in notebook.cells
    ]
    return json.dumps(to_json(cells, {}), ensure_ascii=False)


def with_edits(notebook: Notebook, text: str) -> Notebook:
    """Return the notebook with the edits that `source-read` hooks made to `editable_text`."""
    known = {f"cell-{cell.number}": cell for cell in notebook.cells}
    cells = []
    try:
        for spare, entry in enumerate(json.loads(text)["cells"], len(notebook.cells) + 1):
            cell = known.pop(entry.get("id"), None) or Cell(entry["cell_type"], "", spare)
            cells.append(replace(cell, source=joined(entry["source"]), metadata=entry["metadata"]))
    except (ValueError, KeyError, TypeError):
        cause = "after a source-read hook, the text is no longer a notebook's JSON"
        raise ProjectError(notebook.problem(cause, "make the hook skip notebooks")) from None
    return replace(notebook, cells=tuple(cells))
