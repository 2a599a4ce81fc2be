"""Windows refuses to replace a file that another program has open."""

from pathlib import Path

import pytest

from nbpress._base import files


@pytest.fixture
def held_open(folder, monkeypatch):
    """Return a function that makes a file which cannot be replaced in so many attempts."""

    def make(attempts):
        refusals, replace = iter(range(attempts)), Path.replace

        def refusing(draft, target):
            if next(refusals, None) is not None:
                raise PermissionError(13, "Access is denied")
            return replace(draft, target)

        monkeypatch.setattr(files, "_RETRY_PAUSES", (0, 0, 0))
        monkeypatch.setattr(Path, "replace", refusing)
        return folder.write("a.md", "old")

    return make


def test_a_file_that_is_open_for_a_moment_is_replaced(held_open):
    files.write_atomically(path := held_open(3), b"new")
    assert path.read_text() == "new"


def test_a_file_that_stays_open_is_left_whole(held_open):
    with pytest.raises(PermissionError):
        files.write_atomically(path := held_open(4), b"new")
    assert {file: file.read_text() for file in path.parent.iterdir()} == {path: "old"}
