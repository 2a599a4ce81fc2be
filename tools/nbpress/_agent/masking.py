"""Replace secret values in outputs by `[masked NAME]`, however they are escaped, wrapped or cut.

Following a value character by character is slow. So a quick search first tells which secrets
could be in a text at all, and that is nearly always none.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import html
import json
import os
import re
import string
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from .secret_values import Variables, is_ordinary, secrets_of

_MASK = re.compile(r"\[masked ([^\s\]]+)\]")
_BINARY_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_PIECE = 10
"""The start or the end of a value is masked from this length on, if it stands at an ellipsis."""
_LONG_PIECE = 20
"""From this length on, it needs no ellipsis."""

# What can stand in the middle of a value: a colour, Rich's HTML for one, and a line break, which
# may be escaped, and may have a panel's border around it.
_COLOUR = r"\x1b\[[0-9;]*[mK]"
_TAG = r"</?(?:span|a|w?br)\b[^<>]{0,500}>"
_MARGIN = rf"(?:[ \t\r│┃║|]|{_COLOUR}|{_TAG})"
_BREAK = rf"{_MARGIN}{{0,400}}(?:\n|\\n){_MARGIN}{{0,400}}"
_GAP = rf"(?:{_COLOUR}|{_TAG}){{0,8}}(?:{_BREAK})??"
_NEXT_ROW = re.compile(rf"(?: |{_COLOUR}|{_TAG})*[│┃║|].*\n(.*)")
_ELLIPSIS_AFTER = re.compile(rf"{_GAP} ?\[?(?:\.\.\.|…)")
_ELLIPSIS_BEFORE = re.compile(rf"(?:\.\.\.|…)\]? ?{_GAP}\Z")
# A colour or an escape, such as "%20", may end in a letter or digit and still part two words.
_WORD_BEFORE = re.compile(r"(?:[^\W_]|\d\.)\Z")
_ESCAPE_BEFORE = re.compile(rf"(?:{_COLOUR}|\\[nrt]|%[\dA-Fa-f]{{2}})\Z")
_WORD_AFTER = re.compile(r"[^\W_]")
_NOT_ALPHANUMERIC = bytes(set(range(256)) - set((string.ascii_letters + string.digits).encode()))


class Masker:
    def __init__(self, secrets: Mapping[str, str], code: str = "") -> None:
        """`secrets` maps each value to its variable. Text that the `code` has is never masked."""
        self._code = code
        self._spellings: list[_Spelling] = []
        # The longest first, since an address holds its password.
        for value in sorted(secrets, key=len, reverse=True):
            for text in (value, *_in_base64(value)):
                self._spellings.append(_Spelling(text, secrets[value], is_raw=text == value))

    @classmethod
    def of(cls, code: str = "", variables: Variables = ()) -> Masker:
        """Return the masker for this process's environment, and for these other variables."""
        return cls(secrets_of([*os.environ.items(), *variables], code), code)

    def mask(self, value: Any) -> Any:
        """Return text or JSON without secrets, also in its keys. Pictures other than SVG stay."""
        if not self._spellings:
            return value
        suspects = _suspects(self._spellings, "\n".join(_strings(value)))
        return self._masked(value, suspects) if suspects else value

    def holds(self, value: Any) -> bool:
        """Return True if text or JSON holds a secret."""
        return bool(self.mask(value) != value)

    def _masked(self, value: Any, suspects: list[_Spelling]) -> Any:
        if isinstance(value, str):
            return self._masked_text(value, suspects)
        if isinstance(value, list):
            return [self._masked(item, suspects) for item in value]
        if not isinstance(value, dict):
            return value
        masked = {}
        for key, item in value.items():
            if key not in _BINARY_TYPES:
                item = self._masked(item, suspects)
            masked[self._masked(key, suspects)] = item
        return masked

    def _masked_text(self, text: str, suspects: list[_Spelling]) -> str:
        for spelling in suspects:
            if not spelling.is_word:
                text = text.replace(spelling.text, spelling.mask)
        for spelling in _suspects(suspects, text):
            text = self._replaced(text, spelling.starts_in(text), spelling.mask)
            if spelling.is_raw:
                text = self._replaced(text, spelling.ends_in(text), spelling.mask)
        return text

    def _replaced(self, text: str, spans: Iterator[tuple[int, int]], mask: str) -> str:
        """Put the mask in place of each span, unless it overlaps the last or is in the code."""
        kept, position = [], 0
        for start, end in spans:
            if start >= position and text[start:end] not in self._code:
                kept += [text[position:start], mask]
                position = end
        return "".join(kept) + text[position:]


def masked_names(value: Any) -> set[str]:
    """Return the variables whose masks stand in text or JSON."""
    return {name for text in _strings(value) for name in _MASK.findall(text)}


def mask_for(name: str) -> str:
    return f"[masked {name}]"


class _Spelling:
    """A secret as it is, or in base64. Each of its characters may be escaped."""

    def __init__(self, text: str, name: str, is_raw: bool) -> None:
        self.text, self.mask, self.is_raw = text, mask_for(name), is_raw
        self.is_word = is_raw and is_ordinary(text)
        """Whether it is so ordinary that it is masked only where it stands as a whole word."""
        pieces = [text[:_PIECE], text[-_PIECE:]] if is_raw else [text[:_PIECE]]
        self.clues = [max(re.split(r"\\n|[^A-Za-z0-9]", each), key=len).encode() for each in pieces]
        """Letters and digits of its start and of its end, which no escaping changes."""

    def starts_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield where the text holds the whole value, or enough of its start."""
        for found in _pattern(self.text[:_PIECE]).finditer(text):
            end, length = found.end(), min(_PIECE, len(self.text))
            while length < len(self.text):
                following = _next_character(self.text[length]).match(text, end)
                following = following or self._in_next_row(text, end, length)
                if not following:
                    break
                end, length = following.end(), length + 1
            if self.is_word and _is_inside_a_word(text, found.start(), end):
                continue
            is_enough = length == len(self.text) or length >= _LONG_PIECE
            if is_enough or _ELLIPSIS_AFTER.match(text, end):
                yield found.start(), end

    def _in_next_row(self, text: str, end: int, length: int) -> re.Match[str] | None:
        """Find the value's next character where a table has folded it inside one column."""
        row = _NEXT_ROW.match(text, end)
        if not row:
            return None
        at = text.find(self.text[length : length + 5], *row.span(1))
        return _next_character(self.text[length]).match(text, at) if at >= 0 else None

    def ends_in(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield where the text holds enough of the value's end."""
        for found in _pattern(self.text[-_PIECE:]).finditer(text):
            start, length = found.start(), _PIECE
            while length < len(self.text) and text.endswith(self.text[-length - 1], 0, start):
                start, length = start - 1, length + 1
            if length >= _LONG_PIECE or _ELLIPSIS_BEFORE.search(text, max(0, start - 200), start):
                yield start, found.end()


def _is_inside_a_word(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - 40) : start]
    is_joined = _WORD_BEFORE.search(before) and not _ESCAPE_BEFORE.search(before)
    return bool(is_joined or _WORD_AFTER.match(text, end))


def _suspects(spellings: list[_Spelling], text: str) -> list[_Spelling]:
    """Return the spellings that the text may hold."""
    letters = _without_breaks(text).encode("ascii", "ignore").translate(None, _NOT_ALPHANUMERIC)
    clues = {clue for spelling in spellings for clue in spelling.clues}
    found = {clue for clue in clues if clue in letters}
    return [spelling for spelling in spellings if not found.isdisjoint(spelling.clues)]


def _without_breaks(text: str) -> str:
    """Take out the colours, tags and escaped line breaks that can stand inside a secret."""
    if "\x1b" in text:
        text = re.sub(_COLOUR, "", text)
    if "<" in text:
        # Tags move to the end, since a secret may also stand in a link's address.
        parts = re.split(f"({_TAG})", text)
        text = "".join(parts[::2] + parts[1::2])
    return text.replace("\\n", "")


def _strings(value: Any) -> Iterator[str]:
    """Yield each string in JSON, keys included, but no binary picture."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            waiting += value
            waiting += [item for key, item in value.items() if key not in _BINARY_TYPES]


@functools.lru_cache(maxsize=256)
def _pattern(piece: str) -> re.Pattern[str]:
    return re.compile(_GAP.join(map(_character, piece)))


@functools.cache
def _next_character(character: str) -> re.Pattern[str]:
    return re.compile(_GAP + _character(character))


def _character(character: str) -> str:
    """Return a pattern for a character as it is, and as Python, JSON, URLs and HTML escape it."""
    if character.isascii() and character.isalnum():
        return character
    data, number = _bytes(character), ord(character)
    in_python = (ascii(character)[1:-1], json.dumps(character)[1:-1], f"\\u{number:04x}")
    forms = [
        r"\\{1,4}" + re.escape(character),
        *(r"\\{0,3}" + re.escape(form) for form in in_python if form != character),
        "".join(rf"\\{{1,2}}x{byte:02x}" for byte in data),
        "".join(f"%(?:25)?{byte:02x}" for byte in data),
        f"&#0*{number};|&#x0*{number:x};",
    ]
    if html.escape(character) != character:
        forms.append(html.escape(character))
    if character == " ":
        forms.append(r"\+")
    return f"(?:(?i:{'|'.join(forms)})|{re.escape(character)})"


def _in_base64(value: str) -> list[str]:
    """Return what base64 makes of the value, at each of the three offsets and in both alphabets.

    The first and last characters, which also depend on the value's neighbours, are left off.
    """
    data, spellings = _bytes(value), []
    for offset, first in enumerate((0, 2, 3)):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            last = (offset + len(data)) * 4 // 3
            spellings.append(encode(bytes(offset) + data)[first:last].decode())
    return list(dict.fromkeys(spellings))


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def fingerprints(secrets: Mapping[str, str]) -> list[dict[str, Any]]:
    """Describe secrets so that `recognised` can find them in outputs, without their values.

    An export needs that: its kernel knows the secrets, and only nbpress sees the saved outputs.
    """
    salt = os.urandom(16).hex()
    described = []
    for value, name in secrets.items():
        escaped = (quote(_bytes(value), safe=""), quote_plus(_bytes(value)), html.escape(value))
        quoted = (repr(value)[1:-1], json.dumps(value)[1:-1])
        pieces = dict.fromkeys((value, *escaped, *quoted, *_in_base64(value)), False)
        if len(value) > 2 * _LONG_PIECE - _PIECE:  # Much of it is then in neither piece.
            pieces |= {value[:_PIECE]: True, value[-_PIECE:]: True}
        for text, is_piece in pieces.items():
            whole = text.replace("\n", "")
            found = {"name": name, "start": whole[:2], "length": len(whole), "is piece": is_piece}
            described.append(found | {"salt": salt, "digest": _salted(salt, whole)})
    return described


def recognised(described: list[dict[str, Any]], outputs: Any) -> dict[str, str]:
    """Return the secrets that the outputs show, given their `fingerprints`, with their names."""
    if not described:
        return {}
    shown = "\0".join(_strings(outputs))
    texts = {shown, re.sub(r"\n[ │┃║]*", "", _without_breaks(shown))}
    secrets = {}
    for each in described:
        for text in texts:
            for start in re.finditer(f"(?={re.escape(each['start'])})", text):
                end = start.start() + each["length"]
                candidate = text[start.start() : end]
                if _salted(each["salt"], candidate) != each["digest"]:
                    continue
                value = _up_to_ellipsis(text, start.start(), end) if each["is piece"] else candidate
                if value:
                    secrets[value] = each["name"]
                if not each["is piece"]:
                    break
    return secrets


def _up_to_ellipsis(text: str, start: int, end: int) -> str:
    """Extend a piece of a secret up to the ellipsis after or before it. "" if there is none."""
    after = re.match(r"([\w+/=-]*)(?:\.\.\.|…)", text[end : end + 500])
    if after:
        return text[start:end] + after[1]
    before = re.search(r"(?:\.\.\.|…)([\w+/=-]*)\Z", text[max(0, start - 500) : start])
    if before:
        return before[1] + text[start:end]
    return ""


def _salted(salt: str, text: str) -> str:
    return hashlib.sha256(_bytes(salt + text)).hexdigest()[:16]
