"""The `nbpress-status` directive: one row for each notebook, with what needs attention first."""

from __future__ import annotations

from collections.abc import Iterator

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import NoUri
from sphinx.util.docutils import SphinxDirective

from nbpress._page.assemble import cell_anchor
from nbpress._page.page import Page
from nbpress._page.provenance import is_left_to_tests, what_tests_do
from nbpress._page.status import RecordingStatus, Status, status_of
from nbpress._run.job import Result
from nbpress._sphinx.build import Build

_COLUMNS = ("Notebook", "State", "Outputs come from", "Run time")
_WITHOUT_A_RUN = {
    "saved": ("not checked", "The file, as its author saved it."),
    "none": ("not run", "It shows no outputs."),
}


class StatusTable(nodes.General, nodes.Element):
    """Filled in once every page has a title."""


class StatusDirective(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        return [StatusTable()]


def fill_tables(build: Build, app: Sphinx, doctree: nodes.document, docname: str) -> None:
    for placeholder in list(doctree.findall(StatusTable)):
        in_reading_order = dict.fromkeys([*app.env.collect_relations(), *build.published])
        pages = [build.published[name] for name in in_reading_order if name in build.published]
        notebooks = [(page, status_of(page.survey, build.project)) for page in pages]
        notebooks.sort(key=lambda notebook: not _alarms(*notebook))
        rows = [_notebook_row(app, docname, page, status) for page, status in notebooks]
        group = nodes.tgroup("", *(nodes.colspec(colwidth=1) for _ in _COLUMNS), cols=len(_COLUMNS))
        head = _row([[nodes.Text(column)] for column in _COLUMNS])
        group += [nodes.thead("", head), nodes.tbody("", *rows)]
        table = nodes.table(
            "", group, classes=["nbpress-status", "colwidths-auto", "mathjax_ignore"]
        )
        placeholder.replace_self(nodes.container("", table, classes=["nbpress-scrolls"]))


def _notebook_row(app: Sphinx, docname: str, page: Page, status: Status) -> nodes.row:
    rehearsed = [page.survey.rehearsal_of(segment) for segment, _ in page.survey.audits]
    checks = [_check(result) for result in rehearsed]
    origins = [
        _origin(each) + check for each, check in zip(status.recordings, checks, strict=False)
    ]
    is_stand_in = any(recording.evidence == "stand-in" for recording in status.recordings)
    state = "current (stand-in)" if is_stand_in else "current"
    if status.date:
        place = f"a CPU ({status.cpu})" if status.cpu else "a CPU"
        origins.insert(0, f"A run on {place}, on {status.date}.")
    elif not origins:
        state, origin = _WITHOUT_A_RUN.get(status.mode, ("not run", "No code ran in this build."))
        origins.append(origin)
        if page.verdict.state != "not checked":
            state = "rehearsed" if status.diverged is None else "current"
            origins.append("Its code is rehearsed on a CPU.")
        elif is_left_to_tests(page.plan):
            state = "left to the tests"
            origins.append(what_tests_do(page.plan, page.survey))
    if status.reason:
        origins.append(status.reason)
    alarms = _alarms(page, status)
    shown_state = nodes.strong("", ", ".join(alarms)) if alarms else nodes.Text(state)
    title = _link(app, docname, status.page, app.env.titles[status.page].astext())
    details = [*map(nodes.Text, origins), *_what_to_do(app, docname, page)]
    return _row([[title], [shown_state], details, [nodes.Text(_time(status))]])


def _what_to_do(app: Sphinx, docname: str, page: Page) -> Iterator[nodes.Node]:
    """Yield a line for each cell that needs attention, and then the commands that help."""
    # A failure may quote a private address, so only the build's log has it.
    unsaid = [*page.verdict.outages, *page.verdict.skips]
    problems = [problem for problem in page.verdict.build_notices if problem not in unsaid]
    for problem in problems:
        place = f"Cell {problem.cell}" if problem.cell else "The notebook"
        link = _link(app, docname, page.source.docname, place, problem.cell)
        yield nodes.inline("", "", link, nodes.Text(f": {problem.cause}."))
    for cure in dict.fromkeys(problem.cure for problem in problems if problem.cure):
        sentence = nodes.inline()
        for index, text in enumerate(f"To mend it, {cure}.".split("`")):
            sentence += nodes.literal(text, text) if index % 2 else nodes.Text(text)
        yield sentence


def _alarms(page: Page, status: Status) -> list[str]:
    """Return a few words for each thing about the notebook that needs attention."""
    alarms = []
    for recording in status.recordings:
        if recording.state != "current":
            alarms.append(recording.state)
        if recording.diverged:
            alarms.append("diverged")
        if recording.changed_files or recording.changed_env:
            alarms.append("may be out of date")
        if recording.code_changed:
            alarms.append("code changed since")
    if status.diverged:
        alarms.append("diverged")
    if page.verdict.outages:
        alarms.append("a server failed")
    return list(dict.fromkeys(alarms))


def _origin(recording: RecordingStatus) -> str:
    if not recording.date:
        return f"A recording on {recording.needs}, which is {recording.state}."
    origin = f"Outputs recorded on {recording.hardware}, on {recording.date}."
    if recording.accepted:
        origin += f" On {recording.accepted} the author accepted them, without recording again."
    return origin


def _check(rehearsal: Result | None) -> str:
    if not rehearsal or rehearsal.outage:
        return ""
    return " Its code is rehearsed on a CPU."


def _time(status: Status) -> str:
    times = [status.seconds, *(recording.seconds for recording in status.recordings)]
    known = [seconds for seconds in times if seconds is not None]
    return f"{sum(known):.1f}\N{NO-BREAK SPACE}s" if known else ""


def _link(app: Sphinx, origin: str, docname: str, text: str, cell: int | None = None) -> nodes.Node:
    try:
        address = app.builder.get_relative_uri(origin, docname)
    except NoUri:
        return nodes.Text(text)
    if cell and app.builder.format == "html" and "#" not in address:
        address += f"#{cell_anchor(cell)}"
    return nodes.reference("", text, internal=True, refuri=address)


def _row(cells: list[list[nodes.Node]]) -> nodes.row:
    """Return a row of the table, given the content of each paragraph of each cell."""
    row = nodes.row()
    for cell in cells:
        paragraphs = [nodes.paragraph("", "", content) for content in cell]
        row += nodes.entry("", *paragraphs)
    return row
