"""What `init` would change and has to tell. Settings that exist are only added to."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import AoT, Array

from nbpress._base.errors import Problem
from nbpress._base.files import FileChange, Json, TextFile
from nbpress._project.schema import Mode, Policy, Settings
from nbpress._project.settings import parse
from nbpress._record.model import Recording
from nbpress._record.recordable import Recordable

_WIDEST_LIST = 70


@dataclass
class Proposal:
    root: Path
    docs: Path
    is_switching: bool = False
    """The project builds without nbpress now, and that build must go on passing."""
    changes: list[FileChange] = field(default_factory=list)
    """In the order in which they are written."""
    recordings: list[tuple[Recordable, Recording]] = field(default_factory=list)
    losses: list[Problem] = field(default_factory=list)
    """What the old build did and the new one will not."""
    chores: list[Problem] = field(default_factory=list)
    """What the author should check, because `init` cannot tell."""
    obstacles: list[Problem] = field(default_factory=list)
    """What would fail a build that passes now. While there are any, nothing is written."""
    modes: Counter[Mode] = field(default_factory=Counter)
    """How many notebooks will be in each mode."""
    untested: int = 0
    """How many notebooks nothing will run."""
    outside: list[str] = field(default_factory=list)
    """In words, the scripts and notebooks that are no pages, and that no entry named so far."""
    has_outside: bool = False
    """Whether there are any such, named or not."""

    def change(self, old: TextFile | None, new: TextFile) -> None:
        if new != old:
            self.changes.append(FileChange(old, new))


class PolicyEntry(NamedTuple):
    policy: Policy
    comment: str = ""
    glob_comments: Mapping[str, list[str]] = {}
    """The comment lines to stand above each glob."""


class SettingsFile:
    def __init__(self, found: Settings) -> None:
        self._root, self.name = found.root, found.file
        self.path = found.root / found.file
        self.exists = self.path.is_file()
        self.original = TextFile.read(self.path, self.name) if self.exists else None
        self._document = tomlkit.parse(self.original.text if self.original else "")

    @property
    def edited(self) -> TextFile:
        file, text = self.original or TextFile(self.path, self.name), tomlkit.dumps(self._document)
        return file if text == file.text else file.with_text(text)

    @property
    def _editable(self) -> Any:
        document: Any = self._document
        return document["tool"]["nbpress"] if self.path.name == "pyproject.toml" else document

    @property
    def table(self) -> Json:
        return dict(self._editable.unwrap())

    @property
    def parsed(self) -> Settings:
        return parse(self.table, self._root, self.name)

    def set_default(self, key: str, value: Any, comment: str = "") -> None:
        if key not in self.table:
            item = _array(value) if isinstance(value, list | tuple) else tomlkit.item(value)
            if comment:
                item.comment(comment).trivia.comment_ws = "  "
            self._editable[key] = item

    def add_to_list(self, key: str, members: list[str], comment: str) -> None:
        if not members:
            return
        if key not in self.table:
            self.set_default(key, members, comment)
            return
        if isinstance(self.table[key], str):
            self._editable[key] = _array([self.table[key]])
        self._editable[key].extend(members)

    def set_in_table(self, name: str, values: Json) -> None:
        """Set these keys of a table such as `[sphinx]`."""
        if values and name not in self.table:
            self._editable[name] = tomlkit.table()
        for key, value in values.items():
            self._editable[name][key] = _on_one_line(value)

    def add_entry(self, entry: PolicyEntry) -> bool:
        """Append the entry, unless the policy has one with the same globs."""
        known = self.parsed.policy
        if any(entry.policy.match == policy.match for policy in known):
            return False
        self.insert_entry(len(known), entry)
        return True

    def insert_entry(self, index: int, entry: PolicyEntry) -> None:
        values = _values_of(entry)
        if "policy" not in self.table:
            self._editable["policy"] = tomlkit.aot()
        entries = self._editable["policy"]
        table = tomlkit.table() if isinstance(entries, AoT) else tomlkit.inline_table()
        if entry.comment and isinstance(entries, AoT):
            table.add(tomlkit.comment(entry.comment))
        table.update(_inline(values))
        if isinstance(entries, AoT) and not entries and tomlkit.dumps(self._document).strip():
            table.trivia.indent = "\n"  # tomlkit puts a blank line only between entries.
        is_last = isinstance(entries, AoT) and bool(entries) and index == len(entries)
        if is_last and entries[-1].as_string().endswith("\n\n"):
            table.add(tomlkit.nl())  # Keep the blank line above the table that follows.
        entries.insert(index, table)

    def update_entry(self, index: int, values: Json) -> None:
        self._editable["policy"][index].update(_inline(values))


def _inline(values: Json) -> Json:
    return {key: _on_one_line(value) for key, value in values.items()}


def _on_one_line(value: Any) -> Any:
    """Return the value so that a table is written as in `rehearse = {}`, and not as a section."""
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _values_of(entry: PolicyEntry) -> Json:
    """Return the keys to write for an entry: its globs, its mode, and whatever is no default."""
    defaults, globs = dataclasses.asdict(Policy()), entry.policy.match
    values = {
        key: value
        for key, value in dataclasses.asdict(entry.policy).items()
        if value != defaults[key] or key == "mode"
    }
    is_single = len(globs) == 1 and not any(entry.glob_comments.values())
    return values | {"match": globs[0] if is_single else _array(globs, entry.glob_comments)}


def _array(members: Any, comments: Mapping[str, list[str]] | None = None) -> Array:
    """Return a TOML array, with a line for each member if it is long or has comments."""
    array, comments = tomlkit.array(), comments or {}
    if len(repr(members)) <= _WIDEST_LIST and not any(comments.values()):
        array.extend(members)
        return array
    for member in members:
        for comment in comments.get(member, []):
            array.add_line(indent="  ", comment=comment.removeprefix("#").strip() or " ")
        array.add_line(member, indent="  ")
    array.add_line(indent="")
    return array
