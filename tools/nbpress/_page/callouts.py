"""Turn MyST's admonitions into quotes, which Jupyter and Colab can show, for a page's download."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.colon_fence import colon_fence_plugin

from nbpress._base.files import Json

_TITLES = {
    name: name.capitalize()
    for name in "attention caution danger error hint important note tip warning".split()  # noqa: SIM905
} | {"seealso": "See also", "admonition": ""}
_OPENING = re.compile(rf"\{{({'|'.join(_TITLES)})\}}(.*)")
_OPTIONS = re.compile(r"\A(?:---\n.*?\n---\n|(?::[\w-]+:(?: [^\n]*)?\n)+)", re.DOTALL)
_BLOCKS = MarkdownIt("commonmark").use(colon_fence_plugin).disable("inline")


def with_callouts(notebook: Json) -> Json:
    cells = []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell = cell | {"source": as_quotes(cell["source"])}
        cells.append(cell)
    return notebook | {"cells": cells}


def as_quotes(source: str) -> str:
    """Return Markdown with each admonition, such as `:::{note}`, written as a block quote."""
    if not _OPENING.search(source):
        return source
    lines = source.split("\n")
    for token in reversed(_BLOCKS.parse(source)):
        opening = _OPENING.fullmatch(token.info.strip())
        if token.type not in ("fence", "colon_fence") or not token.map or not opening:
            continue
        first, last = token.map
        lead = lines[first].partition(token.markup)[0]
        indent = re.sub(r"[^>\s]", " ", lead)  # A list's bullet stands on the first line only.
        title, *body = _quoted(token, opening[1], opening[2].strip())
        quote = [lead + title, *(indent + line for line in body)]
        # Without a blank line, a paragraph that follows would join the quote.
        if last < len(lines) and lines[last].strip(" >"):
            quote.append(indent.rstrip())
        lines[first:last] = quote
    return "\n".join(lines)


def _quoted(fence: Token, name: str, argument: str) -> list[str]:
    """Return the lines of the quote for one admonition, with its title in bold."""
    body = _OPTIONS.sub("", fence.content)
    if _TITLES[name]:  # Then what follows the name is the start of the text.
        body = f"{argument}\n{body}"
    text = f"**{_TITLES[name] or argument}**\n\n{as_quotes(body).strip()}".rstrip()
    return [f"> {line}" if line else ">" for line in text.split("\n")]
