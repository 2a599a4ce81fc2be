"""A library's own version, which tools such as setuptools-scm change with every commit.

Of "1.2.dev3+g0a1b2c3", the release is "1.2, in development". The release counts if code may have
looked at it. The whole number counts only if an output may show it.
"""

from __future__ import annotations

import mmap
import re
from pathlib import Path

from nbpress._base.files import digest

# A count of commits, a commit and a date. Without a commit, "post1" is part of a release.
_AFTER_RELEASE = re.compile(
    r"dev\d+|post\d+(?=.*g[\da-f]{7})|(?<![a-z\d])(?:g|(?=\d*[a-f]))[\da-f]{7,}|d\d{8}"
)
_NAMES_A_VERSION = re.compile(r"(?<![a-z])version|commit_id", re.IGNORECASE)
_NUMBER = re.compile(r"^[^#\n]*?(\d+(?:\.\d+)+[\w.+]*)", re.MULTILINE)
_RELEASE = re.compile(r"\d+(?:\.\d+)+")
_SHORT_COMMIT = 7


def is_version_module(file: Path) -> bool:
    """Return True for a name such as "_version.py". Only one that git ignores is generated."""
    return file.suffix == ".py" and "version" in file.stem.split("_")


def names_a_version(code: str) -> bool:
    return bool(_NAMES_A_VERSION.search(code))


def version_text(path: str) -> str:
    """Return what a version module or a PKG-INFO says, or "" if it is gone."""
    try:
        text = Path(path).read_text("utf-8", "replace")
    except OSError:
        return ""
    if path.endswith(".py"):
        return text
    return "".join(re.findall(r"\nVersion:.*", text))


def number_in(text: str) -> str:
    """Return the first version number in a text that holds one, or else ""."""
    found = _NUMBER.search(text)
    return found[1] if found else ""


def shows_release(shown: str, text: str) -> bool:
    """Return True if the outputs `shown` may have the release that `text` holds."""
    release = _RELEASE.match(number_in(text))
    return not release or release[0] in shown


def shows_whole_number(shown: str, text: str) -> bool:
    """Return True if the outputs `shown` may have more of the version than its release."""
    return any(sign in shown for sign in _signs_of_commit(text))


def holds_whole_number(file: Path, text: str) -> bool:
    """Like `shows_whole_number`, for a file of any size and kind. It is not decompressed."""
    # "dev3" turns up by chance in gigabytes of numbers.
    signs = [sign for sign in _signs_of_commit(text) if len(sign) == _SHORT_COMMIT]
    signs = signs or [number_in(text)]
    try:
        with (
            file.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            return any(content.find(sign.encode()) >= 0 for sign in signs)
    except (OSError, ValueError):  # It is gone, or empty.
        return False


def release_digest(text: str) -> str:
    """Digest a text that holds a version, without what changes from one commit to the next."""
    # What is "deprecated in 1.2" warns in 1.2, and not in 1.2.dev3.
    is_in_development = bool(_AFTER_RELEASE.search(number_in(text)))
    return digest(f"{_lasting_words(text)} {is_in_development}")


def template_digest(text: str) -> str:
    """Digest what a text says besides its version, such as other values that a build wrote."""
    lines = [line for line in text.splitlines() if not names_a_version(line)]
    return digest(_lasting_words("\n".join(lines)))


def _lasting_words(text: str) -> str:
    """Return the words and numbers of a text, without those that change with each commit."""
    words = re.findall(r"[A-Za-z]+|\d+", _AFTER_RELEASE.sub("", text))
    # On a tag, a version file has None in place of the commit.
    return " ".join(word for word in words if word != "None")


def _signs_of_commit(text: str) -> list[str]:
    """Return "dev3" and "0a1b2c3" for "1.2.dev3+g0a1b2c3d4", since a commit is often cut short."""
    return [piece.removeprefix("g")[:_SHORT_COMMIT] for piece in _AFTER_RELEASE.findall(text)]
