"""Spell text and targets so that CommonMark and pandoc read them alike."""

from __future__ import annotations

import re
from urllib.parse import quote

_MARKUP = re.compile(r"[\\`*\[\]~^|<>$]|&(?=#?\w+;)|(?<![^\W_])[_@]|_(?![^\W_])")
# Jupyter looks for dollar signs before it reads Markdown's escapes.
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "$": "&#36;"}
_ENTITY_START = re.compile(r"&(?=#?\w+;)")
_ONE_LEVEL_OF_PARENTHESES = re.compile(r"(?:[^()]|\([^()]*\))*")


def text(plain: str) -> str:
    """Return plain text as Markdown, with each sign escaped that could be read as markup."""
    return _MARKUP.sub(lambda sign: _ENTITIES.get(sign[0], "\\" + sign[0]), plain)


def code(plain: str) -> str:
    return f"<code>{text(plain)}</code>"


def target(href: str, title: str = "") -> str:
    """Return what follows a link's text, parentheses included."""
    href = re.sub(r"[\t\n]", "", href.strip())  # As browsers do.
    href = _ENTITY_START.sub("&amp;", re.sub(r"[ <>|`\\]", _encoded, href))
    if not _ONE_LEVEL_OF_PARENTHESES.fullmatch(href):
        href = re.sub(r"[()]", r"\\\g<0>", href)
    title = _ENTITY_START.sub("&amp;", " ".join(title.split()))
    title = re.sub(r'["\\|]', lambda sign: f"&#{ord(sign[0])};", title)
    return f'({href} "{title}")' if title else f"({href})"


def image(alt: str, source: str, title: str = "") -> str:
    return f"![{text(' '.join(alt.split()))}]{target(source, title)}"


def path(name: str) -> str:
    """Return a file's path as a link must give it."""
    return re.sub(r"[%#?: ]|_$", _encoded, name)


def as_pandoc_writes(href: str) -> str:
    """Percent-encode the characters that pandoc encodes when it writes an address."""
    return re.sub(r'[\s<>|"{}\[\]^`]', _encoded, href)


def percent_encoded(url: str) -> str:
    """Encode what reST does not take for part of an address, where that keeps its meaning."""
    url = quote(url, safe="!#$%&*+,/:;=?@", errors="replace")
    for sign in "#?":
        before, first, after = url.partition(sign)
        url = before + first + after.replace(sign, quote(sign))
    return re.sub(r"[-_.!,;:](?=$|[#?])", _encoded, url)


def _encoded(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode())
