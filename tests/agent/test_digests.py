"""Recordings hold these digests, so none of them may ever change."""

import hashlib

import pytest

from nbpress._agent.digests import file_digest

LONG = b"a" * 65535


@pytest.mark.parametrize(
    ("saved", "hashed"),
    [
        (b"", b""),
        (b"a\r\nb\rc\r", b"a\nb\rc\r"),
        (b"\0a\r\n", b"\0a\r\n"),
        (LONG + b"\r\n\0", LONG + b"\n\0"),
        (LONG + b"\r\r\n", LONG + b"\r\n"),
    ],
    ids=["empty", "text", "binary", "an ending between two chunks", "two returns there"],
)
def test_only_the_line_endings_of_text_do_not_count(folder, saved, hashed):
    assert file_digest(folder.write("a", saved)) == hashlib.sha256(hashed).hexdigest()[:32]
