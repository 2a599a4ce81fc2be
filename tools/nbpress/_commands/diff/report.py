"""The changes as HTML: a file of its own, or a part of a page. It holds no script."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Mapping
from html import escape
from pathlib import Path

from nbpress._base.errors import counted
from nbpress._commands.diff import marks
from nbpress._commands.diff.changes import HEADINGS, Change, Failure, Group, Place, SiteDiff

_STYLE = Path(__file__).with_name("report.css")
_SHORT_CODE_LINES = 4
_UNFOLDED_CELLS = 3
_MOST_CAUSES = 30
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


def as_document(diff: SiteDiff, site: str) -> str:
    """`site` leads from the report to the top of the new site, as "../html/" does."""
    places = (change.place for change in (*diff.changes, *diff.accepted))
    addresses = {place.page: site + place.address for place in places if place.address is not None}
    return _DOCUMENT.format(fragment=as_fragment(diff, addresses))


def as_fragment(diff: SiteDiff, addresses: Mapping[str, str]) -> str:
    """`addresses` leads from where the fragment will stand to each page that can be linked to."""
    parts = [
        f"<style>{_STYLE.read_text(encoding='utf-8')}</style>",
        '<div class="nbpress-changes mathjax_ignore tex2jax_ignore">',
        f"<p><strong>{diff.summary}</strong> "
        f"Old: <em>{escape(diff.old)}</em>. New: <em>{escape(diff.new)}</em>.</p>",
    ]
    if diff.failures:
        parts += ["<h2>Failed notebooks</h2>", *map(_failure, diff.failures)]
    for category, groups in itertools.groupby(diff.groups, lambda group: group.category):
        parts += [f"<h2>{HEADINGS[category]}</h2>", *(_group(each, addresses) for each in groups)]
    if diff.accepted:
        parts += ["<h2>Accepted</h2>", *(_change(each, addresses) for each in diff.accepted)]
    if diff.unconfirmed:
        pages = escape(", ".join(sorted(diff.unconfirmed)))
        parts.append(f"<p>Not confirmed, since a further run failed: {pages}.</p>")
    if diff.not_compared:
        items = "".join(f"<li>{escape(str(each))}</li>" for each in diff.not_compared)
        parts += ["<h2>Not compared</h2>", f'<ul class="nbpress-not-compared">{items}</ul>']
    return "\n".join([*parts, "</div>"])


def _failure(failure: Failure) -> str:
    head = _head(f"<strong>{escape(failure.page)}</strong>", failure.wording, "removed")
    errors = "".join(marks.block(str(problem)) for problem in failure.problems)
    return f'<div class="nbpress-failure">{head}{_causes(failure.causes)}{errors}</div>'


def _group(group: Group, addresses: Mapping[str, str]) -> str:
    changes = [_change(change, addresses) for change in group.changes]
    if not group.is_folded:
        return changes[0]
    cells = counted(len(changes), "cell")
    if group.category == "lettering":
        head, shown, summary = f"<strong>{cells}</strong>", "", "Show the pictures"
    else:
        head = f"<strong>The same change in {cells}:</strong> <code>{escape(group.wording)}</code>"
        shown = changes.pop(0)
        summary = f"Show {counted(len(changes), 'more cell')}"
    is_said_below = shown and group.explanations == group.changes[0].causes
    causes = "" if is_said_below else _causes(group.explanations)
    rest = marks.folded(summary, "".join(changes))
    return f'<div class="nbpress-group"><p>{head}</p>{causes}{shown}{rest}</div>'


def _change(change: Change, addresses: Mapping[str, str]) -> str:
    head = _head(_place(change.place, addresses), change.wording, change.kind)
    cells = [_code(cell) + _outputs(cell) for cell in change.cells]
    body = "".join(cells[:_UNFOLDED_CELLS])
    if rest := cells[_UNFOLDED_CELLS:]:
        body += marks.folded(f"Show {counted(len(rest), 'more cell')}", "".join(rest))
    if change.place.cell is not None:
        body = _code(change) + _outputs(change)
    return f'<div class="nbpress-change">{head}{_causes(change.explanations)}{body}</div>'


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
    names += f" and {len(causes) - _MOST_CAUSES} more" * (len(causes) > _MOST_CAUSES)
    return f'<p class="nbpress-causes">What changed: {names}</p>' if causes else ""


def _code(change: Change) -> str:
    lines = (change.new_code or change.old_code).split("\n")
    if change.kind == "code":
        hunks = difflib.unified_diff(change.old_code.split("\n"), lines, n=2, lineterm="")
        tags = {"-": "del", "+": "ins"}
        shown = []
        for line in itertools.islice(hunks, 3, None):  # The first three name files and a place.
            text = "  ..." if line[0] == "@" else escape(f"{line[0]} {line[1:]}")
            shown.append(f"<{tag}>{text}</{tag}>" if (tag := tags.get(line[0])) else text)
        return '<pre class="nbpress-code">' + "\n".join(shown) + "</pre>"
    block = marks.block("\n".join(lines), "nbpress-code")
    is_short = len(lines) <= _SHORT_CODE_LINES
    return block if is_short else marks.folded(f"Code, {len(lines)} lines", block)


def _outputs(change: Change) -> str:
    has_both_sides = change.kind in ("output", "code")
    return "".join(marks.show(each, has_both_sides) for each in change.differences)
