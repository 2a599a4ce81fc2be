"""Whether the files of a pair hold the same cells. The build and `sync` both ask here."""

from __future__ import annotations

import itertools
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbpress._base.errors import Problem, diff
from nbpress._base.files import Json, relative
from nbpress._notebook.jupytext_internals import cell_metadata_filter
from nbpress._notebook.model import Cell, Notebook
from nbpress._notebook.pairing import Pair, Twin
from nbpress._notebook.privacy import public_cell_metadata
from nbpress._notebook.read import read_notebook, text_reader

# The metadata keys that a twin must hold. We list these, since editors keep inventing others.
_AUTHORED = re.compile(r"tags|name|mystnb|render|nbsphinx.*|raw_mimetype|format|slideshow")
_EDITOR_STATE = frozenset(
    {"autoscroll", "collapsed", "scrolled", "jupyter", "pycharm", "jp-MarkdownHeadingCollapsed"}
)
_TEXT_LAYOUT = frozenset(
    {"cell_marker", "lines_to_next_cell", "lines_to_end_of_cell_marker", "endofcell", "region_name"}
)
_DEFAULTS = {"tags": [], "slideshow": {"slide_type": ""}, "editable": True, "deletable": True}
_CELLS_IN_A_DIFF = 300  # difflib takes quadratic time, and nobody reads more.
_LEADING_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)+")
_COLAB_BADGE = re.compile(
    r'<a href="https://colab\.research\.google\.com/[^"]*" target="_parent"><img [^>]*></a>'
)


@dataclass(frozen=True)
class Content:
    """What an author wrote in a cell, without what editors and text formats add or lose."""

    kind: str
    source: str
    options: Json = field(default_factory=dict, hash=False)
    number: int = field(default=0, compare=False)
    """Its place in the file that it came from."""

    @property
    def body(self) -> tuple[str, str]:
        return self.kind, self.source

    def metadata_over(self, saved: Json) -> Json:
        """Return `saved` with these options. Tags that are the same keep their order."""
        tags = saved.get("tags")
        if isinstance(tags, list) and sorted(map(str, tags)) == self.options.get("tags"):
            return saved | self.options | {"tags": tags}
        return saved | self.options

    def __str__(self) -> str:
        heading = f"[{self.kind}]"
        if self.options:
            heading += " " + json.dumps(self.options, ensure_ascii=False, sort_keys=True)
        return f"{heading}\n{self.source}"


def content(cell: Cell) -> Content:
    """Reduce a cell to what its author wrote: no editor state, and no blank lines at its ends."""
    options = {}
    for key, value in public_cell_metadata(cell.metadata).items():
        is_from_a_tool = key in _EDITOR_STATE or key in _TEXT_LAYOUT
        if not is_from_a_tool and value != _DEFAULTS.get(key):
            options[key] = value
    if "tags" in options:
        options["tags"] = sorted(options["tags"])
    source = _LEADING_BLANK_LINES.sub("", cell.source.rstrip())
    if cell.kind == "raw" and cell.number == 1:
        source = _plain_front_matter(source)
    return Content(cell.kind, source, options, cell.number)


def contents(notebook: Notebook) -> list[Content]:
    """Return the content of each cell that the files of a pair share.

    That leaves out empty cells, which MyST cannot hold, and a Colab badge that has lost its id.
    """
    shared = []
    for cell in notebook.cells:
        is_badge = cell.number == 1 and _COLAB_BADGE.fullmatch(cell.source)
        if cell.source.strip() and not is_badge:
            shared.append(content(cell))
    return shared


def prose_joined(cells: list[Content], twin: Twin) -> list[Content]:
    """Join neighbouring prose cells if the twin is plain Markdown.

    That format separates two of them only by a second blank line, which formatters and people drop.
    """
    if twin.style or twin.path.suffix not in (".md", ".markdown", ".Rmd", ".qmd"):
        return cells
    joined: list[Content] = []
    for is_prose, group in itertools.groupby(cells, _is_plain_prose):
        run = list(group)
        if is_prose:
            source = "\n\n".join(cell.source for cell in run)
            joined.append(replace(run[0], source=source))
        else:
            joined += run
    return joined


def _is_plain_prose(cell: Content) -> bool:
    return cell.kind == "markdown" and not cell.options


def _plain_front_matter(source: str) -> str:
    """Format a leading YAML cell in one way, since MyST reformats it as part of its header."""
    if not (source.startswith("---\n") and source.endswith("\n---")) or "#" in source:
        return source
    import yaml

    try:
        value = yaml.safe_load(source.removesuffix("---"))
    except yaml.YAMLError:
        return source
    if not isinstance(value, dict):
        return source
    return f"---\n{yaml.safe_dump(value, allow_unicode=True, width=2**30)}---"


@dataclass(frozen=True)
class OptionFilter:
    """Which cell metadata a twin must hold. Other keys are compared only if the twin has them.

    Below, `full` is a cell of the .ipynb, and `shown` is a cell of the twin.
    """

    setting: str | None
    """Jupytext's `cell_metadata_filter`. None requires every option."""

    @classmethod
    def of(cls, twin_path: Path, *notebooks: Notebook) -> OptionFilter:
        """Take the setting from the first notebook that has it, or else from Jupytext's config."""
        for notebook in notebooks:
            setting = notebook.metadata.get("jupytext", {}).get("cell_metadata_filter")
            if setting and isinstance(setting, str):
                return cls(setting)
        return cls(cell_metadata_filter(twin_path))

    def requires(self, key: str) -> bool:
        """Return True if the twin must hold this key of a cell's metadata."""
        if self.setting is None:
            return True
        named = filter_names(self.setting)
        if f"-{key}" in named:
            return False
        if key in named:
            return True
        return "-all" not in named and bool(_AUTHORED.fullmatch(key))

    def as_in_twin(self, cell: Content, stated: Iterable[str] = ()) -> Content:
        """Drop the options that the text file leaves out, so that the two cells compare equal.

        `stated` names the options that the twin's cell has, whether it must or not.
        """
        options = {k: v for k, v in cell.options.items() if k in stated or self.requires(k)}
        return replace(cell, options=options)

    def with_hidden_options(self, shown: Content, full: Content) -> Content:
        """Give a twin's cell back the options that only the .ipynb's cell, `full`, holds."""
        unseen = {key: value for key, value in full.options.items() if not self.requires(key)}
        return replace(shown, options=unseen | shown.options)

    def agrees(self, full: Content, shown: Content) -> bool:
        return full.body == shown.body and self.as_in_twin(full, shown.options) == shown

    def first_difference(self, full: Sequence[Content], shown: Sequence[Content]) -> int | None:
        """Return the index of the first cell in which the two files differ, if any does."""
        for index, (ours, theirs) in enumerate(itertools.zip_longest(full, shown)):
            if not (ours and theirs and self.agrees(ours, theirs)):
                return index
        return None

    def diff(self, full: Sequence[Content], shown: Sequence[Content], *names: str) -> str:
        """Return a unified diff of the cells. Of a long notebook, it covers only a stretch."""
        stated = {cell.body: cell.options for cell in shown}
        ours = [str(self.as_in_twin(cell, stated.get(cell.body, ()))) for cell in full]
        theirs = [str(cell) for cell in shown]
        if max(len(ours), len(theirs)) <= _CELLS_IN_A_DIFF:
            return diff("\n".join(ours), "\n".join(theirs), *names)
        start = max((self.first_difference(full, shown) or 0) - 1, 0)
        end = start + _CELLS_IN_A_DIFF
        lines = diff("\n".join(ours[start:end]), "\n".join(theirs[start:end]), *names)
        if ours[end:] == theirs[end:]:
            return lines
        return f"{lines}\n(only cells {start + 1} to {end} are shown)"


EVERY_OPTION = OptionFilter(None)


def filter_names(setting: str) -> set[str]:
    """Split one of Jupytext's metadata filters, such as "tags,-all"."""
    return {name.strip().removeprefix("+") for name in setting.split(",")}


def number_at(cells: Sequence[Content], index: int) -> int | None:
    """Return the number of the cell at `index`, or of the last cell if `index` is past the end."""
    if not cells:
        return None
    return cells[min(index, len(cells) - 1)].number


def disagreements(notebook: Notebook, pair: Pair, root: Path) -> list[Problem]:
    """Compare the page's source with each twin that exists. Raises if one cannot be read."""
    problems = []
    for twin in pair.twins:
        if twin.path == notebook.path or not twin.path.is_file():
            continue
        problem = _disagreement(notebook, twin, root)
        if problem:
            problems.append(problem)
    return problems


def _disagreement(notebook: Notebook, twin: Twin, root: Path) -> Problem | None:
    other = read_notebook(twin.path, relative(twin.path, root), text_reader(twin))
    ours = prose_joined(contents(notebook), twin)
    theirs = prose_joined(contents(other), twin)
    options = OptionFilter.of(twin.path, other, notebook)
    index = options.first_difference(ours, theirs)
    if index is None:
        return None
    return Problem(
        notebook.name,
        f"the pair disagrees: its cells differ from those of {other.name}",
        f"run `nbpress sync {shlex.quote(notebook.name)}`",
        number_at(ours, index),
        options.diff(ours, theirs, notebook.name, other.name),
    )
