"""Which parts of the project's modules a run can have depended on.

Wherever that cannot be shown, a module is left out here, and its whole file counts.
"""

from __future__ import annotations

import collections
import re
from functools import cached_property
from pathlib import Path

from nbpress._run.cache.module_parts import (
    DOCSTRINGS,
    DOCUMENTED,
    TOP_LEVEL,
    ModuleParts,
    parts_of,
    text_of,
)
from nbpress._run.cache.version_uses import UNKNOWN
from nbpress._run.observations import Observations

_MOST_CHARACTERS_TO_SEARCH = 1_000_000
# As in "fit.py:12", 'fit.py", line 12', "mylib.fit:12" and loguru's "mylib.fit:step:12".
# Without the \b, the search starts again at each letter, which takes hours in a very long word.
_LINE_NUMBER = re.compile(r"\b(\w+)(?:\.py\W{1,6}(?:line )?|:(?:[\w<>]+:)?)(\d{1,9})")
# In JSON, the letter of "\n" would join the next word. A doubled backslash starts no such escape.
_ESCAPE = re.compile(r"\\[nrt\\]")
_COLOUR = re.compile(r"\\u001b\[[\d;]*m")


def lines_named(shown: str) -> collections.defaultdict[str, set[int]]:
    """Return each word in the outputs that may name a module, with the line numbers after it."""
    found = collections.defaultdict(set)
    for word, line in _LINE_NUMBER.findall(_ESCAPE.sub(" ", shown)):
        found[word].add(int(line))
    return found


class Reach:
    def __init__(self, seen: Observations, code: str, shown: str, cache_folder: Path) -> None:
        """`code` is the cells' code, and `shown` is their outputs as JSON, without pictures."""
        self._seen, self._cache_folder = seen, cache_folder
        self._shown = _COLOUR.sub("", shown)
        self._shows_all_docstrings = (
            None in seen.shown_docstrings
            or "__doc__" in code
            or len(shown) > _MOST_CHARACTERS_TO_SEARCH
        )

    @cached_property
    def entered(self) -> list[list[tuple[str, str]]]:
        """For each cell, the file and name of each function that it entered."""
        cells = []
        for places in self._seen.entered:
            functions = set()
            for path, line in places:
                if path not in self._modules:
                    continue
                name = self._modules[path].function_at(line)
                if name:
                    functions.add((path, name))
            cells.append(sorted(functions))
        return cells

    @cached_property
    def parts(self) -> dict[str, dict[str, str]]:
        """For each module that the run only imported, the digests of the parts that count."""
        found = {}
        for path, module in self._modules.items():
            # A warning or a log may show a line of the module, or its number.
            quoted = {module.function_at(line) or TOP_LEVEL for line in self._lines_shown(path)}
            if path in self._seen.read_as_text or TOP_LEVEL in quoted:
                continue
            wanted = [TOP_LEVEL, *sorted(self._functions[path]), *map(text_of, sorted(quoted))]
            if self._may_show_docstrings(path, module):
                wanted.append(DOCSTRINGS)
            elif self._seen.shown_docstrings:
                wanted.append(DOCUMENTED)
            found[path] = {name: module.digests[name] for name in wanted}
        return found

    def has_entered(self, path: str) -> bool:
        """Return False if the run is known to have entered no function of the module."""
        return path not in self.parts or bool(self._functions[path])

    def versions_used(self, path: str) -> set[str]:
        """Return the packages at whose version the run may have looked in this module."""
        if path not in self._modules:
            return {UNKNOWN}
        packages = set()
        for part, package in self._modules[path].version_uses:
            if path not in self.parts or part in self.parts[path]:
                packages.add(package)
        return packages

    def may_have_run(self, path: str, line: int) -> bool:
        """Return False for a line of a function that the run is known not to have entered."""
        if path not in self.parts:
            return True
        function = self._modules[path].function_at(line)
        return not function or function in self.parts[path]

    @cached_property
    def _modules(self) -> dict[str, ModuleParts]:
        found = {path: parts_of(path, self._cache_folder) for path in self._seen.imported_files}
        return {path: parts for path, parts in found.items() if parts}

    @cached_property
    def _functions(self) -> collections.defaultdict[str, set[str]]:
        """The names of the functions that any cell entered, by their file."""
        names = collections.defaultdict(set)
        for cell in self.entered:
            for path, name in cell:
                names[path].add(name)
        return names

    @cached_property
    def _numbered(self) -> collections.defaultdict[str, set[int]]:
        return lines_named(self._shown)

    def _lines_shown(self, path: str) -> set[int]:
        """Return the line numbers that the outputs show beside the module's name."""
        file = Path(path)
        if file.stem == "__init__":
            return self._numbered[file.stem] | self._numbered[file.parent.name]
        return self._numbered[file.stem]

    def _may_show_docstrings(self, path: str, module: ModuleParts) -> bool:
        if self._shows_all_docstrings or path in self._seen.shown_docstrings:
            return True
        return any(summary in self._shown for summary in module.summaries)
