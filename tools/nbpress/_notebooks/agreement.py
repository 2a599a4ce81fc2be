"""Whether the two files of a pair hold the same cells."""

from __future__ import annotations

import itertools
import shlex
from pathlib import Path

from nbpress._base.errors import Problem, diff
from nbpress._base.files import relative
from nbpress._notebooks.model import Cell, Notebook
from nbpress._notebooks.pairing import Pair, Twin
from nbpress._notebooks.read import read_notebook


def cell_text(cell: Cell) -> str:
    """Return what both files must hold. Text formats lose blank lines around a cell."""
    tags = f" (tags: {', '.join(sorted(cell.tags))})" if cell.tags else ""
    lines = cell.source.rstrip().split("\n")
    body = "\n".join(itertools.dropwhile(lambda line: not line.strip(), lines))
    return f"[{cell.kind}]{tags}\n{body}"


def comparable(notebook: Notebook, twin: Twin) -> list[tuple[Cell, str]]:
    """Return each cell with its text, leaving out what the twin's format cannot hold."""
    found: list[tuple[Cell, str]] = []
    for cell in notebook.cells:
        if not cell.source.strip():
            continue
        text = cell_text(cell)
        # Plain Markdown marks the end of a prose cell by blank lines alone.
        if twin.format in ("md", "Rmd", "qmd") and text.startswith("[markdown]\n"):
            text = "\n".join(line for line in text.split("\n") if line.strip())
            if found and found[-1][1].startswith("[markdown]\n"):
                cell, earlier = found.pop()
                text = earlier + text.removeprefix("[markdown]")
        found.append((cell, text))
    return found


def disagreements(notebook: Notebook, pair: Pair, root: Path) -> list[Problem]:
    """Compare the page's source with each twin that exists. Raises if one cannot be read."""
    problems = []
    for twin in pair.twins:
        if twin.path == notebook.path or not twin.path.is_file():
            continue
        other = read_notebook(twin.path, relative(twin.path, root))
        ours, theirs = comparable(notebook, twin), comparable(other, twin)
        texts = [[text for _, text in side] for side in (ours, theirs)]
        if texts[0] == texts[1]:
            continue
        first = next(n for n, (a, b) in enumerate(itertools.zip_longest(*texts)) if a != b)
        problems.append(
            notebook.problem(
                f"the pair disagrees: its cells differ from those of {other.name}",
                f"run `nbpress sync {shlex.quote(notebook.name)}`",
                ours[min(first, len(ours) - 1)][0] if ours else None,
                diff("\n".join(texts[0]), "\n".join(texts[1]), notebook.name, other.name),
            )
        )
    return problems
