"""The changes as HTML: a file of its own, or a part of a page."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Mapping
from html import escape
from pathlib import Path

from nbpress._commands.diff.changes import OutputChange, SiteDiff
from nbpress._commands.diff.previews import preview
from nbpress._commands.diff.text import not_compared_line

_STYLE = Path(__file__).with_name("report.css")
_SHORT_CODE_LINES = 6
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


def as_document(diff: SiteDiff) -> str:
    return _DOCUMENT.format(fragment=as_fragment(diff, links={}))


def as_fragment(diff: SiteDiff, links: Mapping[str, str]) -> str:
    """`links` holds the address of each page that can be linked to."""
    parts = [
        f"<style>{_STYLE.read_text(encoding='utf-8')}</style>",
        '<div class="nbpress-changes mathjax_ignore tex2jax_ignore">',
        f"<p><strong>{diff.summary}</strong> "
        f"Old: <em>{escape(diff.old)}</em>. New: <em>{escape(diff.new)}</em>.</p>",
    ]
    for page, changes in itertools.groupby(diff.changes, lambda change: change.page):
        name = (
            f'<a href="{escape(links[page])}">{escape(page)}</a>' if page in links else escape(page)
        )
        parts += [f"<h2>{name}</h2>", *map(_change, changes)]
    if diff.not_compared:
        parts.append(f"<p>{escape(not_compared_line(diff))}</p>")
    return "\n".join([*parts, "</div>"])


def _change(change: OutputChange) -> str:
    place = "" if change.cell is None else f"<strong>Cell {change.cell}</strong> "
    label = f'<span class="nbpress-kind nbpress-{change.kind}">{change.wording}</span>'
    body = "" if change.cell is None else _code(change) + _outputs(change)
    return f'<div class="nbpress-change"><p>{place}{label}</p>{body}</div>'


def _code(change: OutputChange) -> str:
    lines = (change.new_code or change.old_code).split("\n")
    if change.kind == "code":
        hunks = difflib.unified_diff(change.old_code.split("\n"), lines, n=2, lineterm="")
        # The first three lines name the files and the place.
        marked = [f"{line[0]} {line[1:]}" for line in itertools.islice(hunks, 3, None)]
        return _diff(["  ..." if line[0] == "@" else line for line in marked], "nbpress-code")
    source = escape("\n".join(lines))
    block = f'<pre class="nbpress-code" tabindex="0">{source}</pre>'
    if len(lines) <= _SHORT_CODE_LINES:
        return block
    return f"<details><summary>Code, {len(lines)} lines</summary>{block}</details>"


def _outputs(change: OutputChange) -> str:
    diff = change.difference.diff.split("\n") if change.difference else []
    columns = []
    is_all_marked = True
    for side, sign, outputs, absent_when in (
        ("old", "-", change.old_outputs, "added"),
        ("new", "+", change.new_outputs, "removed"),
    ):
        if change.kind == absent_when:
            continue
        changed = {line[2:] for line in diff if line.startswith(sign)}
        shown = preview(outputs, changed if change.kind in ("output", "code") else (), side)
        is_all_marked &= all(f"<mark>{escape(line)}" in shown for line in changed)
        title = side.title() + " CPU rehearsal" * change.is_rehearsal
        columns.append(f'<div class="nbpress-{side}"><p>{title}</p>{shown}</div>')
    # In a table or a long text, the eye needs help to find the change.
    needs_diff = len(columns) == 2 and not is_all_marked
    sides = f'<div class="nbpress-sides">{"".join(columns)}</div>'
    return _diff(diff, "nbpress-diff") * needs_diff + sides


def _diff(lines: list[str], css_class: str) -> str:
    tags = {"-": "del", "+": "ins"}
    marked = [
        f"<{tags[line[0]]}>{escape(line)}</{tags[line[0]]}>" if line[:1] in tags else escape(line)
        for line in lines
    ]
    return f'<pre class="{css_class}" tabindex="0">' + "\n".join(marked) + "</pre>"
