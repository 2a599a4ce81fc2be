"""Rules about the text of a link."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbpress._commands.lint import spelling
from nbpress._commands.lint.model import LinkFault, LinkRepair
from nbpress._commands.lint.page import MarkdownLink
from nbpress._markdown.spans import plain_text
from nbpress._notebook.edit import TextEdit

_SMART_IN_CODE = re.compile(r"""--|\.\.\.|\. \. \.|["']""")
_OPTION = re.compile(r"(?<![\w-])--(?=\w)")
_SCRIPT = re.compile(r"\\.|([~^])(?:\\.|[^\s\\])+?\1")
_TEX_COMMAND = re.compile(r"(?<!\\)\\[A-Za-z]+ *\Z")
_CONTEXT = 1000


def code_in_link(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link's text holds a code span.

    reST cannot nest markup, so the page shows stray backticks and the address. A `<code>` element
    looks the same in Jupyter. Stock nbsphinx keeps that link, and nbpress keeps the font as well.

    ```markdown
    wrong: [`pmap`](https://example.org/pmap)
    right: [<code>pmap</code>](https://example.org/pmap)
    ```
    """
    spans = [span for span in link.span.walk() if span.kind == "code" and span.form != "html"]
    if spans:
        edits = tuple(TextEdit(span.start, span.end, spelling.code(span.text)) for span in spans)
        yield LinkFault("nbsphinx breaks a link with code in its text", repair=LinkRepair(edits))


def math_in_link(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link's text holds a formula.

    reST cannot nest markup, and no other spelling of the formula looks the same in Jupyter.

    ```markdown
    wrong: [the $L_2$ norm](https://example.org/norm)
    right: the $L_2$ [norm](https://example.org/norm)
    ```
    """
    if any(span.kind in ("math", "display_math") for span in link.span.walk()):
        yield LinkFault(
            "nbsphinx breaks a link with math in its text", "move the formula out of it"
        )


def backslash_in_link(link: MarkdownLink) -> Iterator[LinkFault]:
    r"""A link's text holds a backslash.

    pandoc takes `\Users` for a TeX command. A doubled backslash works with pandoc 3, but pandoc 2
    drops it, so no spelling works everywhere.

    ```markdown
    wrong: [C:\Users\me](https://example.org/home)
    right: [the home folder](https://example.org/home), `C:\Users\me`
    ```
    """
    if "\\" in plain_text([span for span in link.span.children if "math" not in span.kind]):
        cause = "nbsphinx loses a backslash in a link's text (with pandoc 2, even a doubled one)"
        yield LinkFault(cause, "move that part out of the link")


def smart_punctuation(link: MarkdownLink) -> Iterator[LinkFault]:
    """Code or an address in a link's text holds `--`, `...` or a quotation mark.

    Stock nbsphinx shows all link text as prose, in which Sphinx sets dashes, ellipses and curly
    quotes: a reader would copy the wrong characters. With `smartquotes = False` in `conf.py` this
    rule finds nothing, and `--fix` can rewrite such links.

    ```markdown
    wrong: [`--dry-run`](https://example.org/cli)
    right: the `--dry-run` [option](https://example.org/cli)
    ```
    """
    text = plain_text(link.span.children)
    exact = [span.text for span in link.span.walk() if span.kind == "code"]
    if re.fullmatch(r"(\w+://|www\.)\S+", text):
        exact.append(text)
    found = _SMART_IN_CODE.search("\n".join(exact)) or _OPTION.search(text)
    if found and link.page.site.has_smart_quotes:
        cause = f"Sphinx turns {found[0]} in a link's text into typographic punctuation"
        yield LinkFault(cause, "use other words as its text, or set smartquotes = False in conf.py")


def pandoc_markup(link: MarkdownLink) -> Iterator[LinkFault]:
    r"""Characters in or beside a link are plain in Jupyter but markup to pandoc.

    pandoc reads `^a^` and `~a~` as raised and lowered text, `[^` and `^[` as a footnote, `\name [`
    as a TeX command, and more pairs of dollar signs as math than Jupyter does. `--fix` escapes
    such characters in the link, and leaves those outside it to you.

    ```markdown
    wrong: [HEAD~1..HEAD~2](https://example.org/diff)
    right: [HEAD\~1..HEAD\~2](https://example.org/diff)
    ```
    """
    span, source = link.span, link.source
    if span.form in ("bare", "autolink"):
        return
    edits = []
    for piece in (child for child in span.walk() if child.kind == "text"):
        written = link.written(piece)
        opens_footnote = written.startswith("^") and piece.start == span.inner[0]
        if opens_footnote or any(found[1] for found in _SCRIPT.finditer(written)):
            signs = (s for s in re.finditer(r"\\.|([~^])", written) if s[1])
            edits += [TextEdit(at := piece.start + sign.start(), at, "\\") for sign in signs]
    if edits:
        yield LinkFault(
            'pandoc takes "^" or "~" in the link for markup', repair=LinkRepair(tuple(edits))
        )
    before = source[max(link.block.start, span.start - _CONTEXT) : span.start]
    if before.endswith("^") and not before.endswith("\\^"):
        yield LinkFault('pandoc takes "^[" for a footnote', 'write "\\^" before the link')
    elif command := _TEX_COMMAND.search(before):
        cause = f"pandoc takes the link for an argument of {command[0].strip()}"
        yield LinkFault(cause, "double that backslash")
    elif _is_between_dollar_signs(link):
        yield LinkFault(
            "pandoc takes the dollar signs around the link for math", 'write each as "\\$"'
        )


def _is_between_dollar_signs(link: MarkdownLink) -> bool:
    before, after = (
        next((span for span in link.neighbours(step) if span.kind == "literal"), None)
        for step in (-1, 1)
    )
    if not (before and after and before.text == after.text == "$"):
        return False
    opens = not link.source[before.end].isspace()
    closes = not link.source[after.start - 1].isspace()
    return opens and closes and not link.source[after.end : after.end + 1].isdigit()
