"""The changes as HTML: an overview, and then a card for each.

It is a file of its own, or a part of a page. It is safe in any page: it holds no script, all text
is escaped, and no markup of the outputs is kept.
"""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

from nbpress._base.errors import Problem, counted
from nbpress._commands.diff import overview
from nbpress._commands.diff.changes import (
    IGNORED_INPUTS,
    Change,
    Failure,
    Place,
    SiteDiff,
)
from nbpress._commands.diff.groups import Group, groups_of, is_function, sections_of
from nbpress._commands.diff.report_outputs import block, difference_html, folded
from nbpress._compare import moves
from nbpress._run.errors import error_line, own_frame

_STYLE = Path(__file__).with_name("report.css")
_SHORT_CODE_LINES = 4
_UNFOLDED_CELLS = 3
_MOST_CAUSES = 30
_LAST_ERROR_LINES = 5
_DOCUMENT = """<!DOCTYPE html>
<html lang="en" class="nbpress-report">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Changed outputs</title>
</head>
<body><main><h1>Changed outputs</h1>
{fragment}
</main></body>
</html>
"""


def as_document(diff: SiteDiff, addresses: Mapping[str, str]) -> str:
    return _DOCUMENT.format(fragment=as_fragment(diff, addresses))


def as_fragment(diff: SiteDiff, addresses: Mapping[str, str]) -> str:
    """Return the report as HTML that can stand inside another page.

    `addresses` leads from where the fragment will stand to each page that can be linked to.
    """
    parts = [
        f"<style>{_STYLE.read_text(encoding='utf-8')}</style>",
        '<div class="nbpress-changes mathjax_ignore tex2jax_ignore">',
        f"<p><strong>{diff.summary}</strong> "
        f"Old: <em>{escape(diff.old)}</em>. New: <em>{escape(diff.new)}</em>.</p>",
    ]
    if len(diff.changes) + len(diff.failures) > 1:
        parts.append(_overview(diff))
    if diff.failures:
        parts += ["<h2>Failed notebooks</h2>", *map(_failure, diff.failures)]
    for heading, groups in sections_of(groups_of(diff.changes)).items():
        title = f"<code>{escape(heading)}</code>" if is_function(heading) else heading
        parts += [f"<h2>{title}</h2>", *(_group(each, addresses) for each in groups)]
    if diff.accepted:
        parts += ["<h2>Accepted</h2>", *(_change(each, addresses) for each in diff.accepted)]
    if diff.unconfirmed:
        pages = escape(", ".join(sorted(diff.unconfirmed)))
        parts.append(f"<p>Not confirmed, since a further run failed: {pages}.</p>")
    if diff.ignored_inputs:
        pages = escape("; ".join(diff.ignored_inputs_in_words))
        parts.append(f"<p>{IGNORED_INPUTS}: {pages}.</p>")
    if diff.not_compared:
        items = "".join(f"<li>{escape(str(each))}</li>" for each in diff.not_compared)
        parts += ["<h2>Not compared</h2>", f'<ul class="nbpress-not-compared">{items}</ul>']
    return "\n".join([*parts, "</div>"])


def _overview(diff: SiteDiff) -> str:
    lists = []
    for heading, items in overview.overview_of(diff).items():
        rows = "".join(map(_item, items))
        lists.append(f"<div><strong>{heading}</strong><ul>{rows}</ul></div>")
    return f'<div class="nbpress-overview">{"".join(lists)}</div>'


def _item(item: overview.Item) -> str:
    subject = escape(item.subject)
    if item.about:
        subject = f'<a href="#{_anchor(item.about)}">{subject}</a>'
    words = _with_arrows(item.words)
    return f"<li><span>{subject}</span> <span>{_size(item.size)}{words}</span></li>"


def _size(size: str) -> str:
    """Return the HTML for the size of a move, such as "-46%" or "x12", with proper signs."""
    if not size:
        return ""
    shown = size.replace("x", "\N{MULTIPLICATION SIGN}")
    if shown.startswith("-"):
        shown = "\N{MINUS SIGN}" + shown[1:]
    return f'<b class="nbpress-size">{shown}</b> '


def _with_arrows(words: str) -> str:
    return escape(words.replace(" -> ", "\N{NO-BREAK SPACE}\N{RIGHTWARDS ARROW}\N{NO-BREAK SPACE}"))


def _anchor(found: Change | Failure) -> str:
    if isinstance(found, Failure):
        name = f"failed-{found.page}"
    else:
        name = f"{found.kind}-{found.place.page}-{found.place.cell or 0}"
    return "nbpress-" + quote(name, errors="replace")


def _failure(failure: Failure) -> str:
    head = _head(f"<strong>{escape(failure.page)}</strong>", failure.wording, "removed")
    errors = "".join(map(_problem, failure.problems))
    causes = _causes(failure.explanations)
    return f'<div class="nbpress-failure" id="{_anchor(failure)}">{head}{causes}{errors}</div>'


def _problem(problem: Problem) -> str:
    """Return an error as HTML. A long traceback is folded, but for the project's own frame."""
    message, *details = str(problem).split("\n")
    if len(details) <= 2 * _LAST_ERROR_LINES:
        return block(str(problem))
    frame, error = own_frame(problem), error_line(problem)
    essentials = [frame, error] if frame and error else ["    ...", *details[-_LAST_ERROR_LINES:]]
    short = block("\n".join([message, *essentials]))
    return short + folded("Show the whole error", block(problem.detail))


def _group(group: Group, addresses: Mapping[str, str]) -> str:
    """Return the cards of a group, with all but the first folded, or all if they are small."""
    if not group.is_folded:
        return _change(group.first, addresses)
    cells = counted(len(group.changes), "cell")
    if not group.is_small:
        first, *others = (_change(change, addresses) for change in group.changes)
        head = f"<strong>The same change in {cells}:</strong> <code>{escape(group.wording)}</code>"
        is_said_below = group.explanations == group.first.explanations
        causes = "" if is_said_below else _causes(group.explanations)
        rest = folded(f"Show {counted(len(others), 'more cell')}", "".join(others))
        return f'<div class="nbpress-group"><p>{head}</p>{causes}{first}{rest}</div>'

    # A link from the overview leads to the group, since its cards are folded away.
    cards = [_change(each, addresses, has_anchor=each is not group.first) for each in group.changes]
    has_numbers = group.first.category in ("small", "digits")
    rest = folded("Show the numbers" if has_numbers else "Show the pictures", "".join(cards))
    head = f"<p><strong>{cells}:</strong> {group.wording}</p>{_causes(group.explanations)}"
    return f'<div class="nbpress-group" id="{_anchor(group.first)}">{head}{rest}</div>'


def _change(change: Change, addresses: Mapping[str, str], has_anchor: bool = True) -> str:
    """Return the card of one change: its place, its causes, the code and the outputs."""
    head = _head(_place(change.place, addresses), change.wording, change.kind)
    if change.place.cell is None:  # A whole page came or went.
        cells = [_code(cell) + _outputs(cell) for cell in change.cells]
        body = "".join(cells[:_UNFOLDED_CELLS])
        rest = cells[_UNFOLDED_CELLS:]
        if rest:
            body += folded(f"Show {counted(len(rest), 'more cell')}", "".join(rest))
    else:
        body = _code(change) + _outputs(change)
    anchor = f' id="{_anchor(change)}"' if has_anchor else ""
    facts = _largest_move(change) + _causes(change.explanations)
    return f'<div class="nbpress-change"{anchor}>{head}{facts}{body}</div>'


def _largest_move(change: Change) -> str:
    largest = change.largest_move
    if not largest:
        return ""
    size = _size(moves.size_in_words(largest.moves[0]))
    return f'<p class="nbpress-move">{size}{_with_arrows(moves.in_words(largest))}</p>'


def _head(subject: str, wording: str, kind: str) -> str:
    return f'<p>{subject} <span class="nbpress-kind nbpress-{kind}">{wording}</span></p>'


def _place(place: Place, addresses: Mapping[str, str]) -> str:
    headings = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ".join(
        filter(None, (place.title, place.section))
    )
    name = f"<strong>{escape(headings or str(place))}</strong>"
    if place.address is not None and place.page in addresses:
        address = addresses[place.page]  # With `singlehtml`, it has a fragment already.
        link = address if "#" in address else address + place.fragment
        name = f'<a href="{escape(link)}">{name}</a>'
    prompt = f", run as [{place.execution_count}]" if place.execution_count else ""
    return f"{name} <small>{escape(f'{place}{prompt}')}</small>" if headings else name


def _causes(causes: list[str]) -> str:
    names = ", ".join(f"<code>{escape(cause)}</code>" for cause in causes[:_MOST_CAUSES])
    if len(causes) > _MOST_CAUSES:
        names += f" and {len(causes) - _MOST_CAUSES} more"
    return f'<p class="nbpress-causes">What changed: {names}</p>' if causes else ""


def _code(change: Change) -> str:
    """Return a cell's code as HTML: a diff if it was edited, and folded if it is long."""
    lines = (change.new_code or change.old_code).split("\n")
    if change.kind == "code":
        hunks = difflib.unified_diff(change.old_code.split("\n"), lines, n=2, lineterm="")
        tags = {"-": "del", "+": "ins"}
        shown = []
        for line in itertools.islice(hunks, 3, None):  # The first three name files and a place.
            text = "  ..." if line[0] == "@" else escape(f"{line[0]} {line[1:]}")
            tag = tags.get(line[0])
            if tag:
                text = f"<{tag}>{text}</{tag}>"
            shown.append(text)
        return '<pre class="nbpress-code">' + "\n".join(shown) + "</pre>"
    code = block("\n".join(lines), "nbpress-code")
    is_short = len(lines) <= _SHORT_CODE_LINES
    return code if is_short else folded(f"Code, {len(lines)} lines", code)


def _outputs(change: Change) -> str:
    has_both_sides = change.kind in ("output", "code")
    return "".join(difference_html(each, has_both_sides) for each in change.differences)
