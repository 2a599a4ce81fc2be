"""The `nbpress-status` directive: a table of every notebook's state."""

from __future__ import annotations

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import NoUri
from sphinx.util.docutils import SphinxDirective

from nbpress._site.status import Status
from nbpress._sphinx.build import Build

_COLUMNS = ("Notebook", "Mode", "Hardware", "Date", "Run time", "Reason")


class StatusTable(nodes.General, nodes.Element):
    """Filled in once every page has a title."""


class StatusDirective(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        return [StatusTable()]


def fill_tables(build: Build, app: Sphinx, doctree: nodes.document, docname: str) -> None:
    for placeholder in list(doctree.findall(StatusTable)):
        rows = [
            _row([_title(app, docname, name), *map(nodes.Text, part)])
            for name, page in build.published.items()
            for part in _parts(page.status)
        ]
        group = nodes.tgroup("", *(nodes.colspec(colwidth=1) for _ in _COLUMNS), cols=len(_COLUMNS))
        group += [nodes.thead("", _row([*map(nodes.Text, _COLUMNS)])), nodes.tbody("", *rows)]
        classes = ["nbpress-status", "colwidths-auto", "mathjax_ignore"]
        placeholder.replace_self(nodes.table("", group, classes=classes))


def _parts(status: Status) -> list[list[str]]:
    """A notebook has a row for what ran in the build, and one for each recording."""
    parts = []
    if status.date or not status.recordings:
        hardware = "the build's CPU" if status.date else ""
        reason = "" if status.recordings else status.reason
        parts.append([status.mode, hardware, status.date or "", _duration(status.seconds), reason])
    for recording in status.recordings:
        remarks = [recording.state] * (recording.state != "current")
        remarks += ["code changed since"] * recording.code_changed + [
            "rehearsed"
        ] * recording.rehearsed
        mode = ", ".join(["recorded", *remarks])
        parts.append(
            [
                mode,
                recording.hardware or "",
                recording.date or "",
                _duration(recording.seconds),
                status.reason,
            ]
        )
    return parts


def _duration(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.1f}\N{NO-BREAK SPACE}s"


def _title(app: Sphinx, origin: str, docname: str) -> nodes.Node:
    title = app.env.titles[docname].astext()
    try:
        return nodes.reference(
            "", title, internal=True, refuri=app.builder.get_relative_uri(origin, docname)
        )
    except NoUri:
        return nodes.Text(title)


def _row(cells: list[nodes.Node]) -> nodes.row:
    return nodes.row("", *(nodes.entry("", nodes.paragraph("", "", cell)) for cell in cells))
