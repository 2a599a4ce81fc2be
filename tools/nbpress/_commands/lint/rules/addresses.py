"""The rule about links that show their own address.

pandoc writes these as plain text, however they are spelt, and leaves it to reST to find them.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from nbpress._commands.lint import spelling
from nbpress._commands.lint.model import LinkFault, LinkRepair, shown
from nbpress._commands.lint.page import MarkdownLink
from nbpress._markdown.spans import plain_text
from nbpress._notebook.edit import TextEdit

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
"""pandoc parts a link from any other character that follows it."""
_OPENS_EMPHASIS = re.compile(r"(?<![^\W_])(?<![\\_])_+(?![\s_])")
_CLOSES_EMPHASIS = re.compile(r"(?<![\\])_(?![^\W_])")
_PANDOC_MARKUP = re.compile(r"~\S+~|\*.+\*|\$.+\$(?!\d)|\\[A-Za-z]")
_CONTEXT = 300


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
    return (
        href.lower().startswith(("http://", "https://", "ftp://", "mailto:"))
        and all(span.kind in ("text", "literal") for span in link.span.children)
        and spelling.as_pandoc_writes(href.removeprefix("mailto:"))
        == spelling.as_pandoc_writes(text)
    )


def _is_found(link: MarkdownLink, address: str, is_bare: bool) -> bool:
    """Tell whether reST would make a link of just this address, where it stands."""
    before, after = _prose(link, -1), _prose(link, 1)
    if address.startswith("www."):
        return False
    if not is_bare:
        if address != spelling.as_pandoc_writes(address) or address.endswith("_"):
            return False
        before, after = before + " ", after if after.startswith(_JOINS_A_LINK) else ""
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
    return "".join(pieces)[:_CONTEXT] if step > 0 else "".join(pieces[::-1])[-_CONTEXT:]


def _ascii_punctuation(text: str) -> str:
    """Reduce the punctuation of other scripts to what reST treats alike."""
    like = {"Ps": "{", "Pe": "}", "Pi": " ", "Pf": " ", "Pd": " ", "Po": " ", "Zs": " "}
    return "".join(c if c.isascii() else like.get(unicodedata.category(c), c) for c in text)


def _is_taken_for_markup(link: MarkdownLink) -> bool:
    span, source = link.span, link.source
    if any(outer.kind in ("em", "strong", "strike") for outer in link.ancestors):
        return True
    if _PANDOC_MARKUP.search(source, span.start, min(span.end, span.start + _CONTEXT)):
        return True
    # The other underscore may be anywhere in the paragraph, in another address for one.
    before = max(link.block.start, span.start - _CONTEXT)
    after = min(link.block.end, span.end + _CONTEXT)
    if opening := _OPENS_EMPHASIS.search(source, span.start, span.end):
        return bool(_CLOSES_EMPHASIS.search(source, opening.end(), after))
    earlier = [s for s in link.neighbours(-1) if s.form == "bare" and s.end > before]
    return any(_OPENS_EMPHASIS.search(source, s.start, s.end) for s in earlier) and bool(
        _CLOSES_EMPHASIS.search(source, span.start, after)
    )
