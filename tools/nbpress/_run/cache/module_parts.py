"""A Python module in parts that can change one by one: each function, and all the rest.

Comments and layout are only in a function's text, which counts if an output quotes it.
"""

from __future__ import annotations

import ast
import contextlib
import json
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nbpress._base.files import digest, write_to_cache
from nbpress._run.cache.version_uses import VersionUses

TOP_LEVEL = "<module>"
"""All that an import runs: statements, class bodies, signatures, defaults and decorators."""
DOCSTRINGS = "<docstrings>"
DOCUMENTED = "<documented>"
"""What has a docstring. Code that joins two of them fails if one is gone."""
_DIGEST_LENGTH = 16
_FORMAT = 6

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class ModuleParts:
    digests: dict[str, str]
    """By the name of each function, such as "Model.step", and of each other part."""
    spans: list[tuple[int, int, str]]
    """The first and last line of each function, and its name. An inner one is part of its outer."""
    summaries: list[str]
    """The first line of each docstring."""
    version_uses: list[tuple[str, str]]
    """Each part that may look at a version, with the package whose version that is."""

    def function_at(self, line: int) -> str | None:
        for first, last, name in self.spans:
            if first <= line <= last:
                return name
        return None


def text_of(function: str) -> str:
    """Name the part that holds a function's very text, and the line on which it starts."""
    return f"<text of {function}>"


def is_function(part: str) -> bool:
    return not part.startswith("<")


def parts_of(path: Path | str, cache_folder: Path) -> ModuleParts | None:
    """Return the parts of a module, or None for a file that is gone or does not compile.

    Parsing a large library takes seconds, so the parts of each version of a file are kept.
    """
    try:
        source = Path(path).read_bytes()
    except OSError:
        return None
    kept = cache_folder / "runs" / f"{digest(source)}.parts{_FORMAT}"
    with contextlib.suppress(OSError, ValueError, TypeError):
        return ModuleParts(**json.loads(kept.read_bytes()))
    parts = split(source)
    if parts:
        write_to_cache(cache_folder, kept, json.dumps(asdict(parts)).encode())
    return parts


def changed_functions(old: ModuleParts, new: ModuleParts) -> set[str]:
    names = filter(is_function, old.digests.keys() | new.digests.keys())
    return {name for name in names if old.digests.get(name) != new.digests.get(name)}


def split(source: bytes) -> ModuleParts | None:
    """Parse a module and digest each of its parts. Return None if it does not compile."""
    try:
        # A function that nothing calls still makes its module's import warn or fail.
        with warnings.catch_warnings(record=True, action="always") as warned:
            tree = ast.parse(source)
            compile(tree, "module", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    docstrings = _take_docstrings(tree)
    bodies: dict[str, list[Any]] = {}
    lines = source.splitlines()
    spans = []
    uses = VersionUses(tree)
    version_uses: set[tuple[str, str]] = set()
    for name, function in _outer_functions(tree, ""):
        first = min(node.lineno for node in (function, *function.decorator_list))
        last = function.end_lineno or first
        spans.append((first, last, name))
        bodies.setdefault(text_of(name), []).append([first, repr(lines[first - 1 : last])])
        body = json.dumps(_as_lists(function.body))
        bodies.setdefault(name, []).append(body)
        version_uses.update((name, package) for package in uses.in_code(function.body))
        # A call to a generator function does not enter it, so the kind belongs to the top level.
        is_generator = '"Yield' in body
        function.body = [ast.Expr(ast.Constant(is_generator))]
    top_level = json.dumps([_as_lists(tree), [str(warning.message) for warning in warned]])
    version_uses.update((TOP_LEVEL, package) for package in uses.at_top_level(tree))
    if "__doc__" in top_level:
        top_level += json.dumps(docstrings)
    documented = [(name, bool(text)) for name, text in docstrings]
    texts = {TOP_LEVEL: top_level, DOCSTRINGS: docstrings, DOCUMENTED: documented, **bodies}
    digests = {name: digest(json.dumps(text))[:_DIGEST_LENGTH] for name, text in texts.items()}
    summaries = [text.strip().partition("\n")[0] for _, text in docstrings if text.strip()]
    return ModuleParts(digests, spans, summaries, sorted(version_uses))


def _take_docstrings(tree: ast.Module) -> list[tuple[str, str]]:
    """Remove the docstrings from the tree, and return each with the name of what it describes."""
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | _Function):
            text = ast.get_docstring(node, clean=False)
            if text is not None:
                found.append((getattr(node, "name", ""), text))
                del node.body[0]
    return found


def _outer_functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, _Function]]:
    """Yield each function or method that is not inside another, with its dotted name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from _outer_functions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _outer_functions(child, prefix)


def _as_lists(node: Any) -> Any:
    """Return a tree as plain values. Unlike `ast.dump`, this is the same in each Python version."""
    if isinstance(node, list):
        return [_as_lists(item) for item in node]
    if not isinstance(node, ast.AST):
        return repr(node)
    found: list[Any] = [type(node).__name__]
    for field in node._fields:
        value = getattr(node, field, None)
        if value is not None and value != []:
            found += [field, _as_lists(value)]
    return found
