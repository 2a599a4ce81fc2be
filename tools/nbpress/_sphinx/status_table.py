"""The `nbpress-status` directive: one row for each notebook, with what needs attention first."""

from __future__ import annotations

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import NoUri
from sphinx.util.docutils import SphinxDirective

from nbpress._page.overview import Overview, overview
from nbpress._sphinx.build import Build

_COLUMNS = ("Notebook", "State", "Outputs come from", "Run time")


class StatusTable(nodes.General, nodes.Element):
    """Filled in once every page has a title."""


class StatusDirective(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        return [StatusTable()]


def fill_tables(build: Build, app: Sphinx, doctree: nodes.document, docname: str) -> None:
    for placeholder in list(doctree.findall(StatusTable)):
        in_reading_order = dict.fromkeys([*app.env.collect_relations(), *build.published])
        notebooks = [
            (name, overview(build.published[name].status))
            for name in in_reading_order
            if name in build.published
        ]
        notebooks.sort(key=lambda notebook: not notebook[1].is_alarming)
        rows = [_notebook_row(_title(app, docname, name), state) for name, state in notebooks]
        group = nodes.tgroup("", *(nodes.colspec(colwidth=1) for _ in _COLUMNS), cols=len(_COLUMNS))
        head = _row([[nodes.Text(column)] for column in _COLUMNS])
        group += [nodes.thead("", head), nodes.tbody("", *rows)]
        table = nodes.table(
            "", group, classes=["nbpress-status", "colwidths-auto", "mathjax_ignore"]
        )
        placeholder.replace_self(nodes.container("", table, classes=["nbpress-scrolls"]))


def _notebook_row(title: nodes.Node, notebook: Overview) -> nodes.row:
    state = nodes.strong("", notebook.state) if notebook.is_alarming else nodes.Text(notebook.state)
    seconds = "" if notebook.seconds is None else f"{notebook.seconds:.1f}\N{NO-BREAK SPACE}s"
    return _row([[title], [state], [*map(nodes.Text, notebook.origins)], [nodes.Text(seconds)]])


def _title(app: Sphinx, origin: str, docname: str) -> nodes.Node:
    title = app.env.titles[docname].astext()
    try:
        return nodes.reference(
            "", title, internal=True, refuri=app.builder.get_relative_uri(origin, docname)
        )
    except NoUri:
        return nodes.Text(title)


def _row(cells: list[list[nodes.Node]]) -> nodes.row:
    """Each cell is a list of paragraphs."""
    entries = (nodes.entry("", *(nodes.paragraph("", "", p) for p in cell)) for cell in cells)
    return nodes.row("", *entries)
