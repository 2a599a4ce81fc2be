"""Reading files as people save them, and writing them without losing any."""

from __future__ import annotations

import bisect
import codecs
import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from nbpress._agent.digests import file_digest as file_digest
from nbpress._base import limits
from nbpress._base.errors import Problem, ProjectError

OUTPUT_MARK = ".nbpress-output"
"""Lists the files that nbpress wrote into a folder. If it lists none, the folder is all ours."""
Json = dict[str, Any]

LINE_END = re.compile(r"\r\n?|\n")
_CONFLICT = re.compile(r"^<{7} .*\n(?:(?!<{7} ).*\n)*?={7}\n(?:(?!<{7} ).*\n)*?>{7} ", re.MULTILINE)
_FENCED = re.compile(r"^(`{3,}|~{3,})(?!\{code-cell).*\n(?s:.*?)^\1\s*$", re.MULTILINE)
_RETRY_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5, 1.0) if sys.platform == "win32" else ()


def relative(path: Path, root: Path) -> str:
    """Return the path as messages show it: from `root`, with forward slashes."""
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # On Windows, another drive.
        return path.as_posix()


def absolute(path: str | os.PathLike[str]) -> Path:
    """Remove ".." without following symlinks."""
    return Path(os.path.normpath(Path(path).absolute()))


def is_inside(path: Path, folder: Path) -> bool:
    """Return True if the path is in the folder, once the symlinks in both are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


@dataclass(frozen=True)
class TextFile:
    """The content of a user's UTF-8 file. New content keeps its BOM and line endings."""

    path: Path
    name: str
    """The path as messages show it."""
    data: bytes = b""

    @classmethod
    def read(cls, path: Path, name: str) -> TextFile:
        try:
            if path.stat().st_size > limits.FILE_BYTES:
                size = limits.FILE_BYTES // limits.MEGABYTE
                _refuse(name, f"the file is over the limit of {size} MB", "clear its outputs")
            return cls(path, name, path.read_bytes())
        except OSError as error:
            cure = "check the path and its permissions"
            _refuse(name, f"cannot be read ({error.strerror})", cure)

    @functools.cached_property
    def saved_text(self) -> str:
        """The text without a BOM, and with the line endings that it was saved with."""
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            _refuse(self.name, f"line {line} is not UTF-8 text", "save the file as UTF-8")

    @functools.cached_property
    def text(self) -> str:
        """The text with "\\n" line endings. Raises if git has left something else in its place."""
        text = unix_newlines(self.saved_text)
        if text.startswith("version https://git-lfs"):
            cause = "this is a Git LFS pointer, not the file itself"
            _refuse(self.name, cause, "run `git lfs pull`")
        line = _line_of_conflict(text)
        if line:
            _refuse(self.name, f"merge conflict markers at line {line}", "finish the merge")
        return text

    @functools.cached_property
    def newline(self) -> str:
        """The ending of the first line."""
        ending = LINE_END.search(self.saved_text)
        return ending[0] if ending else "\n"

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(ending.end() for ending in LINE_END.finditer(self.saved_text))]

    def line_at(self, offset: int) -> int:
        """Return the line, from 1, of an offset in `saved_text`."""
        return bisect.bisect_right(self._line_starts, offset)

    def with_text(self, text: str) -> TextFile:
        """Return the file holding `text`, each "\\n" of which becomes the file's line ending."""
        return self.with_saved_text(text.replace("\n", self.newline))

    def with_saved_text(self, text: str) -> TextFile:
        """Return the file holding `text`, with the line endings that `text` has."""
        bom = codecs.BOM_UTF8 if self.data.startswith(codecs.BOM_UTF8) else b""
        return replace(self, data=bom + encode(text))


def _line_of_conflict(text: str) -> int | None:
    """Return the line at which git's first conflict markers start, if the text has any."""
    if "<<<<<<< " not in text:
        return None
    # A page may well show conflict markers inside an example.
    without_examples = _FENCED.sub("", text)
    conflict = _CONFLICT.search(without_examples + " ")
    if not conflict:
        return None
    first_marker = conflict[0].partition("\n")[0]
    return text.count("\n", 0, text.find(first_marker)) + 1


@dataclass(frozen=True)
class FileChange:
    old: TextFile | None
    """As it was read. None for a file that does not exist yet."""
    new: TextFile


def read_text(path: Path, name: str) -> str:
    """Return the text without a BOM and with "\\n" line endings, or say what is wrong."""
    return TextFile.read(path, name).text


def check_changes(changes: Iterable[FileChange]) -> None:
    """Raise if a file was saved by someone else since it was read, or is read-only."""
    for change in changes:
        path, name = change.new.path, change.new.name
        on_disk = TextFile.read(path, name) if path.exists() else None
        if on_disk != change.old:
            _refuse(name, "the file changed while nbpress worked on it", "run the command again")
        if on_disk and on_disk != change.new and _is_read_only(path):
            _refuse(name, "the file is read-only, so nothing was changed", "make it writable")


def _is_read_only(path: Path) -> bool:
    # Replacing a file needs no permission on the file itself, and root has every permission.
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def write_changes(changes: Sequence[FileChange]) -> None:
    """Write the files in order. If one cannot be written, put back those before it."""
    check_changes(changes)
    for position, change in enumerate(changes):
        try:
            write_atomically(change.new.path, change.new.data)
        except OSError as error:
            for written in changes[:position]:
                if written.old:
                    with contextlib.suppress(OSError):
                        write_atomically(written.old.path, written.old.data)
            cure = "check its folder's permissions and the disk, then run the command again"
            _refuse(change.new.name, f"cannot be written ({error.strerror})", cure)


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def without_keys(table: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in table.items() if key not in keys}


def parse_json(text: str, name: str) -> Any:
    """Return the value of a JSON file. Raises if it is invalid, or too deep for recursive code."""
    too_deep = f"JSON is nested deeper than the limit of {limits.JSON_DEPTH} levels"
    try:
        value = json.loads(text)
    except RecursionError:
        _refuse(name, too_deep, "flatten that value")
    except ValueError as error:
        cause = f"the JSON is invalid or truncated ({error})"
        _refuse(name, cause, "restore it from git or save it again")
    if _depth(value) > limits.JSON_DEPTH:
        _refuse(name, too_deep, "flatten that value")
    return value


def _depth(value: Any) -> int:
    """Return how many lists and objects lie inside one another in a JSON value."""
    depth = 0
    level = [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = []
        for container in containers:
            children = container.values() if isinstance(container, dict) else container
            level.extend(children)
    return depth


def dump_json(value: Any) -> bytes:
    """Serialise as Jupyter does, so that files diff line by line."""
    return encode(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def encode(text: str) -> bytes:
    # A lone surrogate can only have come from a JSON escape, and becomes one again.
    return text.encode("utf-8", "backslashreplace")


def write_atomically(path: Path, data: bytes) -> bool:
    """Replace the file in one step unless it already holds `data`. Return True if it changed."""
    target = Path(os.path.realpath(path))
    exists = target.is_file()
    if exists and target.stat().st_size == len(data) and target.read_bytes() == data:
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".nbpress-{uuid.uuid4().hex[:12]}.tmp")
    try:
        draft.write_bytes(data)
        if exists:
            shutil.copymode(target, draft)
        _replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    return True


def _replace(draft: Path, target: Path) -> None:
    """Rename `draft` to `target`, with retries on Windows.

    Windows refuses while another program, such as a virus scanner, has either file open.
    """
    for pause in _RETRY_PAUSES:
        try:
            draft.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    draft.replace(target)


def listed_outputs(folder: Path) -> dict[str, list[str]]:
    """Return the files that the folder's `OUTPUT_MARK` names, with the digests they may have."""
    try:
        return dict(json.loads((folder / OUTPUT_MARK).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def make_private_folder(folder: Path) -> None:
    """Create a folder that git ignores and that is never searched for notebooks."""
    for name, content in ((".gitignore", b"*\n"), (OUTPUT_MARK, b"")):
        if not (folder / name).exists():
            write_atomically(folder / name, content)


def write_to_cache(cache_folder: Path, path: Path, data: bytes) -> bool:
    """Save something that can be done without. Return False if the cache cannot be written."""
    try:
        make_private_folder(cache_folder)
        write_atomically(path, data)
    except OSError:
        return False
    return True


def digest(data: bytes | str) -> str:
    return hashlib.sha256(encode(data) if isinstance(data, str) else data).hexdigest()[:32]


def _refuse(name: str, cause: str, cure: str) -> NoReturn:
    raise ProjectError(Problem(name, cause, cure)) from None
