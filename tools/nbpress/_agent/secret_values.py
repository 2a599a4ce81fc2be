"""Which environment variables hold a secret, and which of them a kernel sets while it runs.

This is the only definition of "secret". `masking` finds the values in outputs.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote

from .notes import read_json_lines

Variables = Iterable[tuple[str, str]]
"""Names and values. A name may come several times, since a notebook can set it again."""

_NOTES = "secrets.jsonl"
_SHORTEST = 8
_PASSWORD_NAME = re.compile(r"PASSW|PASSPHRASE|(?:^|_)PASS$|_PWD$")
_SECRET_NAME = re.compile(r"SECRET(?!ION|AR)|CREDENTIAL|WEBHOOK")
_SURELY_SECRET_NAME = re.compile(r"PASSW|PASSPHRASE|SECRET")
_TOKEN_NAME = re.compile(r"(?:TOKEN|(?:API|ACCESS|ACCOUNT|PRIVATE)_?KEY)S?(?![A-Z])|_(?:PAT|AUTH)$")
_KEY_NAME = re.compile(r"(?:^|_)KEY(?:_?\d+)?$")
# These only say something about a secret, or name a tokenizer's special token or a filter.
_HARMLESS_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|NAME|TYPE|ENDPOINT)$|TOKEN_UR[IL]$"
    r"|(?:^|_)(?:SEP|SEPARATOR|SPLIT|PAD|BOS|EOS|EOT|UNK|CLS|MASK|STOP|START|END)_TOKENS?$"
    r"|(?:^|_)(?:LOW|HIGH|BAND)_PASS$"
)
_COMMON_DEFAULTS = {
    *("password", "postgres", "postgresql", "changeme", "changeit", "minioadmin", "localstack"),
    *("development", "insecure", "placeholder", "disabled", "required", "12345678", "123456789"),
}

_IN_ADDRESS = re.compile(r"://(?:[^\s/:@]*:(?P<password>[^\s/]+)|(?P<token>[^\s/:@]{20,}))@")
_IN_OPTIONS = re.compile(r"(?:^|[?&;])\s*(\w+)=([^\s&;]+)")

_NUMBER_OR_SWITCH = re.compile(r"[-+]?[\d.,_]{1,11}|(?i:true|false|yes|no|on|off|none)")
_SEPARATOR = re.compile(r"[\W_]*|\W*[<\[]\W*[^\W\d]+\d*\W*[>\]]\W*")
_WORD = re.compile(r"[A-Z]?[a-z]{1,10}|[A-Z]{1,10}")
_IDENTIFIER = re.compile(r"[A-Za-z]{1,12}(?:[-_. ][A-Za-z]{1,12}\d?){0,2}")
_PATH = re.compile(
    r"(?:~|\.{0,2}|[A-Za-z]:)[/\\][\w./\\ -]*|[\w./\\-]+\.(?:json|pem|key|txt|ya?ml)"
)
_RANDOM = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z\d+/]{20,}")


def private_parts(name: str, value: str) -> list[str]:
    """Return what must not be told of a variable's value: all of it, passwords in it, or nothing.

    That includes short values, of which even a digest would give too much away.
    """
    return [value[start:end].strip() for start, end in _private_spans(name, value)]


def without_private_parts(name: str, value: str) -> str:
    """Return what is left of a value, which stays the same when its secret is renewed."""
    kept, position = [], 0
    for start, end in sorted(_private_spans(name, value)):
        kept.append(value[position:start])
        position = max(position, end)
    kept.append(value[position:])
    return "[secret]".join(kept)


def _private_spans(name: str, value: str) -> list[tuple[int, int]]:
    """Return the start and end of each private part of a value."""
    spans = [(0, len(value))] if _is_private(name.upper(), value.strip()) else []
    for found in _IN_ADDRESS.finditer(value):
        spans.append(found.span("password" if found["password"] else "token"))
    for found in _IN_OPTIONS.finditer(value):
        if _is_private(found[1].upper(), found[2]):
            spans.append(found.span(2))
    return spans


def has_unmasked_part(name: str, value: str, code: str = "") -> bool:
    """Return True if a private part of the value would stay in an output, as a short one does."""
    masked = secrets_of([(name, value)], code)
    return any(part not in masked for part in private_parts(name, value))


def secrets_of(variables: Variables, code: str = "") -> dict[str, str]:
    """Return each value to be masked, with the name of its variable.

    A value that the `code` spells out is left out, since it is public already.
    """
    secrets: dict[str, str] = {}
    for name, value in sorted(variables):
        for part in private_parts(name, value):
            # The password of an address is shown decoded once the address has been parsed.
            for text in (part, unquote(part)):
                if _can_be_masked(name, text) and text not in code:
                    secrets.setdefault(text, name)
    return secrets


def is_ordinary(text: str) -> bool:
    """Return True for a plain word or a small number, which other text may hold by chance."""
    return bool(_WORD.fullmatch(text) or _NUMBER_OR_SWITCH.fullmatch(text))


def _can_be_masked(name: str, text: str) -> bool:
    """Return False for a short or common value, such as "postgres", that other text may hold."""
    if len(text) < _SHORTEST or text.lower() in _COMMON_DEFAULTS:
        return False
    return not is_ordinary(text) or bool(_SURELY_SECRET_NAME.search(name.upper()))


def _is_private(name: str, value: str) -> bool:
    """Return True if a variable's name, in capitals, and its value make it look like a secret."""
    if not value or _HARMLESS_NAME.search(name):
        return False
    # One in 64 keys of AWS starts with a slash.
    if _PATH.fullmatch(value) and not _RANDOM.fullmatch(value):
        return False
    if _PASSWORD_NAME.search(name) or _SECRET_NAME.search(name):
        return True
    if _NUMBER_OR_SWITCH.fullmatch(value) or _SEPARATOR.fullmatch(value):
        return False
    if _TOKEN_NAME.search(name):
        return True
    # SORT_KEY=created_at is no secret, and OPENAI_KEY=sk-4f9a81c2 is one.
    is_plain = len(value) < _SHORTEST or _IDENTIFIER.fullmatch(value)
    return bool(_KEY_NAME.search(name)) and not is_plain


def watch_for_secrets(on_secret: Callable[[str, str], object]) -> None:
    """From now on, report each secret variable that this process sets, as `load_dotenv` does."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.putenv":
            name, value = map(os.fsdecode, arguments)
            if private_parts(name, value):
                on_secret(name, value)

    sys.addaudithook(hook)


def note_secrets(workspace: str) -> None:
    """From now on, save each new secret in the workspace, which only this user can read."""

    def note(name: str, value: str) -> None:
        with contextlib.suppress(OSError), open(os.path.join(workspace, _NOTES), "ab") as notes:
            notes.write(json.dumps([name, value]).encode() + b"\n")

    watch_for_secrets(note)


def noted_secrets(workspace: str) -> list[tuple[str, str]]:
    """Return the secret variables that the processes of a job have set."""
    return [(name, value) for name, value in read_json_lines(os.path.join(workspace, _NOTES))]
