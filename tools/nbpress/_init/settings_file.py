"""Add to a project's TOML settings, new or existing, without rewriting what is there."""

from __future__ import annotations

import dataclasses
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from nbpress import _settings
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import Json, read_text
from nbpress._settings.schema import Policy

_WIDTH = 88


def toml_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        items = [toml_value(item) for item in value]
        if len(one_line := f"[{', '.join(items)}]") <= _WIDTH - len("kernel_arguments = "):
            return one_line
        return _tall_list(f"{item}," for item in items)
    if isinstance(value, dict):
        pairs = (f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False)


def _tall_list(lines: Iterable[str]) -> str:
    return "[\n" + "".join(f"  {line}\n" for line in lines) + "]"


class SettingsFile:
    def __init__(self, located: _settings.Located) -> None:
        self._root, self.name = located.root, located.file
        self.path = located.root / located.file
        self._original = self.path.read_bytes() if self.path.is_file() else None
        self._text = self._first_text = read_text(self.path, self.name) if self._original else ""
        self._prefix = "tool.nbpress." if self.path.name == "pyproject.toml" else ""

    @property
    def exists(self) -> bool:
        return self._original is not None

    @property
    def content(self) -> bytes:
        if self._original and self._text == self._first_text:
            return self._original
        return self._text.replace(
            "\n", "\r\n" if b"\r\n" in (self._original or b"") else "\n"
        ).encode()

    @property
    def table(self) -> Json:
        try:
            table = tomllib.loads(self._text)
        except ValueError:
            cure = f"write its entries as [[{self._prefix}policy]] tables, and run this again"
            raise UsageError(Problem(self.name, "nbpress cannot add to this file", cure)) from None
        return table["tool"]["nbpress"] if self._prefix else table

    @property
    def located(self) -> _settings.Located:
        settings = _settings.parse(self.table, self._root, self.name)
        return _settings.Located(self._root, settings, self.name)

    def set_default(self, key: str, value: Any, comment: str = "") -> None:
        if key in self.table:
            return
        line = f"{key} = {toml_value(value)}{f'  # {comment}' if comment else ''}\n"
        header = re.search(r"^\[tool\.nbpress\].*\n", self._text + "\n", re.MULTILINE)
        if self._prefix and not header:
            self._append(f"[tool.nbpress]\n{line}")
            return
        start = header.end() if self._prefix and header else 0
        following = re.search(r"(^\n)*(^#.*\n)*^\[.*\]\s*(#.*)?$|\Z", self._text[start:], re.M)
        position = start + (following.start() if following else 0)
        before = self._text[:position]
        separator = "\n" if before and not before.endswith("\n") else ""
        self._text = before + separator + line + self._text[position:]

    def add_entry(self, entry: Policy, comments: Mapping[str, list[str]] | None = None) -> bool:
        """Add it, with comments above its globs, unless there is one for the same notebooks."""
        if any(entry.match == known.match for known in self.located.settings.policy):
            return False
        self._append(self._entry_text(entry, comments))
        return True

    def insert_entry(self, index: int, entry: Policy) -> None:
        start = self._entry_start(index)
        self._text = f"{self._text[:start]}{self._entry_text(entry)}\n{self._text[start:]}"

    def change_mode(self, index: int, old: str, new: str) -> None:
        start = self._entry_start(index)
        setting = rf"""^(\s*["']?mode["']?\s*=\s*["']+){old}"""
        rest = re.sub(setting, rf"\g<1>{new}", self._text[start:], count=1, flags=re.MULTILINE)
        self._text = self._text[:start] + rest

    def _entry_start(self, index: int) -> int:
        header = rf"(^#.*\n)*^[ \t]*\[\[\s*{re.escape(self._prefix)}policy\s*\]\]"
        starts = [found.start() for found in re.finditer(header, self._text, re.MULTILINE)]
        if len(starts) != len(self.table["policy"]):
            cure = f"write them as [[{self._prefix}policy]] tables, and run this again"
            raise UsageError(Problem(self.name, "nbpress cannot edit these policy entries", cure))
        return starts[index]

    def _entry_text(self, entry: Policy, comments: Mapping[str, list[str]] | None = None) -> str:
        usual = dataclasses.asdict(Policy())
        given = {k: toml_value(v) for k, v in dataclasses.asdict(entry).items() if v != usual[k]}
        if comments and any(comments.values()):
            given["match"] = _tall_list(
                line
                for glob in entry.match
                for line in (*comments.get(glob, []), f"{toml_value(glob)},")
            )
        elif len(entry.match) == 1:
            given["match"] = toml_value(entry.match[0])
        return f"[[{self._prefix}policy]]\n" + "".join(f"{k} = {v}\n" for k, v in given.items())

    def _append(self, block: str) -> None:
        self._text = (self._text.rstrip("\n") + "\n\n" if self._text else "") + block
