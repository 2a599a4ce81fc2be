"""Rules about the text of a link, also where that is its own address."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from nbpress._commands.lint import spelling
from nbpress._commands.lint.findings import LinkFault, LinkRepair, shown
from nbpress._commands.lint.page import MarkdownLink
from nbpress._markdown.inline import Span, plain_text
from nbpress._notebook.edit import TextEdit

_SMART_IN_CODE = re.compile(r"""--|\.\.\.|\. \. \.|["']""")
_OPTION = re.compile(r"(?<![\w-])--(?=\w)")
_SCRIPT = re.compile(r"\\.|([~^])(?:\\.|[^\s\\])+?\1")
_TEX_COMMAND = re.compile(r"(?<!\\)\\[A-Za-z]+ *\Z")
_TEX_CONTEXT = 1000
# pandoc writes a link that shows its own address as plain text, and leaves it to reST to find.
_PART = r"[-\w.!~*'()\[\];/:@&=+$,%]*[\w~*/=+]"
_MAILBOX = r"[-\w!~*'{|}/#?^`&=+$%.]"
_RST_ADDRESS = re.compile(
    rf"(?<![^\s\"'(<\[{{/:-])"
    rf"(?:(?P<scheme>[A-Za-z][A-Za-z0-9.+-]*):{_PART}(?:\?{_PART})?(?:#{_PART})?"
    rf"|{_MAILBOX}+@{_MAILBOX}*[\w~*/=+])"
    rf"(?![^\s\\.,;!?\"')>\]}}/:-])",
    re.ASCII,
)
_SCHEMES = ("http", "https", "ftp", "mailto", "file", "news", "ssh", "tel", "urn", "data")
_JOINS_A_LINK = tuple("-.,:;!?/'\")]}>")
"""After a link, pandoc puts an invisible separator before any character but these."""
_OPENS_EMPHASIS = re.compile(r"(?<![^\W_])(?<![\\_])_+(?![\s_])")
_CLOSES_EMPHASIS = re.compile(r"(?<![\\])_(?![^\W_])")
_PANDOC_MARKUP = re.compile(r"~\S+~|\*.+\*|\$.+\$(?!\d)|\\[A-Za-z]")
_ADDRESS_CONTEXT = 300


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
    edits = tuple(_escapes_of_script_signs(link))
    if edits:
        yield LinkFault('pandoc takes "^" or "~" in the link for markup', repair=LinkRepair(edits))
    before = source[max(link.block.start, span.start - _TEX_CONTEXT) : span.start]
    command = _TEX_COMMAND.search(before)
    if before.endswith("^") and not before.endswith("\\^"):
        yield LinkFault('pandoc takes "^[" for a footnote', 'write "\\^" before the link')
    elif command:
        cause = f"pandoc takes the link for an argument of {command[0].strip()}"
        yield LinkFault(cause, "double that backslash")
    elif _is_between_dollar_signs(link):
        yield LinkFault(
            "pandoc takes the dollar signs around the link for math", 'write each as "\\$"'
        )


def _escapes_of_script_signs(link: MarkdownLink) -> Iterator[TextEdit]:
    """Yield an edit that puts a backslash before each "^" and "~" that pandoc would misread."""
    for piece in link.span.walk():
        if piece.kind != "text":
            continue
        written = link.written(piece)
        opens_footnote = written.startswith("^") and piece.start == link.span.inner[0]
        has_raised_or_lowered_text = any(found[1] for found in _SCRIPT.finditer(written))
        if not opens_footnote and not has_raised_or_lowered_text:
            continue
        for sign in re.finditer(r"\\.|(?P<unescaped>[~^])", written):
            if sign["unescaped"]:
                position = piece.start + sign.start()
                yield TextEdit(position, position, "\\")


def _first_literal(spans: list[Span]) -> Span | None:
    return next((span for span in spans if span.kind == "literal"), None)


def _is_between_dollar_signs(link: MarkdownLink) -> bool:
    """Return True if pandoc would read the nearest "$" on each side of the link as math."""
    before = _first_literal(link.neighbours(-1))
    after = _first_literal(link.neighbours(1))
    if not (before and after and before.text == after.text == "$"):
        return False
    opens = not link.source[before.end].isspace()
    closes = not link.source[after.start - 1].isspace()
    return opens and closes and not link.source[after.end : after.end + 1].isdigit()


def bare_url(link: MarkdownLink) -> Iterator[LinkFault]:
    """An address is a link in Jupyter, but nbsphinx misses it or cuts it short.

    That happens to one that starts with `www.`, ends in `)`, holds non-ASCII letters or what
    pandoc takes for markup, stands inside emphasis, or touches other text. Other addresses may
    stay bare.

    ```markdown
    wrong: https://example.org/Kernel_(statistics)
    right: [https://example.org/Kernel\\_(statistics)](https://example.org/Kernel_%28statistics%29)
    ```
    """
    span, text = link.span, plain_text(link.span.children)
    is_bare = span.form == "bare"
    if not is_bare and not _is_written_as_text(link, text, link.href):
        return
    if link.source[max(0, span.start - 2) : span.start] == "](":
        return  # A target with a space in it, which pandoc accepts.
    if _is_found(link, text, is_bare) and not (is_bare and _is_taken_for_markup(link)):
        return
    cause = f'nbsphinx misses or cuts short the address "{shown(text, 80)}"'
    href = spelling.percent_encoded(link.href)
    if is_bare and _is_found(link, text, is_bare=False):
        yield LinkFault(cause, repair=LinkRepair((TextEdit(span.start, span.end, f"<{text}>"),)))
    elif not _is_written_as_text(link, text, href):
        spelt = f"[{spelling.text(text)}]{spelling.target(href, span.attrs.get('title', ''))}"
        yield LinkFault(cause, repair=LinkRepair((TextEdit(span.start, span.end, spelt),)))
    else:
        yield LinkFault(cause, "give the link a text other than its address")


def _is_written_as_text(link: MarkdownLink, text: str, href: str) -> bool:
    """Return True if pandoc would write the link as a bare address, since it shows its target."""
    if not href.lower().startswith(("http://", "https://", "ftp://", "mailto:")):
        return False
    if any(span.kind not in ("text", "literal") for span in link.span.children):
        return False
    address = href.removeprefix("mailto:")
    return spelling.as_pandoc_writes(address) == spelling.as_pandoc_writes(text)


def _is_found(link: MarkdownLink, address: str, is_bare: bool) -> bool:
    """Return True if reST would make a link of just this address, where it stands."""
    before, after = _prose(link, -1), _prose(link, 1)
    if address.startswith("www."):
        return False
    if not is_bare:
        if address != spelling.as_pandoc_writes(address) or address.endswith("_"):
            return False
        # pandoc sets such a link apart from the text around it, except from closing punctuation.
        before += " "
        if not after.startswith(_JOINS_A_LINK):
            after = ""
    prose = _ascii_punctuation(before) + address + _ascii_punctuation(after)
    for found in _RST_ADDRESS.finditer(prose):
        # At something like "std::map", reST gives up on the rest of the text.
        if found["scheme"] and found["scheme"].lower() not in _SCHEMES:
            return False
        if found.end() > len(before):
            return found.span() == (len(before), len(before) + len(address))
    return False


def _prose(link: MarkdownLink, step: int) -> str:
    """Return the text on one side of the link, as far as the next markup."""
    pieces = []
    for span in link.neighbours(step):
        if span.kind not in ("text", "literal", "softbreak", "html") and span.form != "bare":
            break
        pieces.append(plain_text([span]))
    if step > 0:
        return "".join(pieces)[:_ADDRESS_CONTEXT]
    return "".join(pieces[::-1])[-_ADDRESS_CONTEXT:]


def _ascii_punctuation(text: str) -> str:
    """Reduce the punctuation of other scripts to what reST treats alike."""
    like = {"Ps": "{", "Pe": "}", "Pi": " ", "Pf": " ", "Pd": " ", "Po": " ", "Zs": " "}
    return "".join(c if c.isascii() else like.get(unicodedata.category(c), c) for c in text)


def _is_taken_for_markup(link: MarkdownLink) -> bool:
    """Return True if a bare address stands in emphasis, or pandoc reads markup in it."""
    span, source = link.span, link.source
    if any(outer.kind in ("em", "strong", "strike") for outer in link.ancestors):
        return True
    if _PANDOC_MARKUP.search(source, span.start, min(span.end, span.start + _ADDRESS_CONTEXT)):
        return True
    # The other underscore may be anywhere in the paragraph, in another address for one.
    before = max(link.block.start, span.start - _ADDRESS_CONTEXT)
    after = min(link.block.end, span.end + _ADDRESS_CONTEXT)
    opening = _OPENS_EMPHASIS.search(source, span.start, span.end)
    if opening:
        return bool(_CLOSES_EMPHASIS.search(source, opening.end(), after))
    for earlier in link.neighbours(-1):
        is_near_address = earlier.form == "bare" and earlier.end > before
        if is_near_address and _OPENS_EMPHASIS.search(source, earlier.start, earlier.end):
            return bool(_CLOSES_EMPHASIS.search(source, span.start, after))
    return False
