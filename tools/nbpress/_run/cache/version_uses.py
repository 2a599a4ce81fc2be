"""Tell from a module's syntax tree whose version its code may look at."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from nbpress._run.cache.versions import names_a_version

UNKNOWN = ""
"""Stands for a version that may be any package's, and so the project's."""
_OWN_VERSION = {"__version__", "__version_info__", "version_info"}


class VersionUses:
    """Each method gives the packages, as "scipy" for `scipy.__version__`, or else `UNKNOWN`."""

    def __init__(self, tree: ast.Module) -> None:
        self._imported: dict[str, set[str]] = {}
        """What each name of the module may stand for, as "scipy.__version__"."""
        for node in ast.walk(tree):
            for name, meaning in _bindings(node):
                self._imported.setdefault(name, set()).add(meaning)

    def in_code(self, statements: Iterable[ast.AST]) -> Iterator[str]:
        """Yield a package for every mention of a version."""
        for statement in statements:
            for node in ast.walk(statement):
                if _is_version(node):
                    yield self._package_of(node)
                elif isinstance(node, ast.alias):
                    yield from self._in_import(node)

    def at_top_level(self, node: ast.AST) -> Iterator[str]:
        """Like `in_code`, but pass over statements that only store a version.

        `__version__ = _version.version` stores it under a name by which later uses are found.
        `BANNER = f"mylib {__version__}"` does more.
        """
        if isinstance(node, ast.ClassDef):  # A dataclass passes its fields on without naming them.
            yield from self.in_code([node])
        elif isinstance(node, ast.alias):
            yield from self._in_import(node)
        elif _is_version(node):
            yield self._package_of(node)
        if isinstance(node, ast.ClassDef) or _only_stores_a_version(node):
            return
        for child in ast.iter_child_nodes(node):
            yield from self.at_top_level(child)

    def _in_import(self, alias: ast.alias) -> Iterator[str]:
        """An import is a use if it hides a version under another name."""
        if alias.asname and names_a_version(alias.name) and not names_a_version(alias.asname):
            yield self._package_of(ast.Name(alias.asname))

    def _package_of(self, node: ast.AST) -> str:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name) or len(self._imported.get(node.id, ())) != 1:
            return UNKNOWN
        (meaning,) = self._imported[node.id]
        package, *rest = [*meaning.split("."), *attributes]
        # `packaging` only parses the versions that it is given.
        if package == "packaging" or (len(rest) == 1 and rest[0] in _OWN_VERSION):
            return package
        return UNKNOWN


def _bindings(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each name that the node binds, with the dotted name that it imports, or `UNKNOWN`."""
    match node:
        case ast.Import(names=aliases):
            for alias in aliases:
                package, _, _ = alias.name.partition(".")
                if alias.asname:
                    yield alias.asname, alias.name
                else:
                    yield package, package
        case ast.ImportFrom(module=module, names=aliases, level=level):
            for alias in aliases:
                is_relative = level > 0
                meaning = UNKNOWN if is_relative else f"{module}.{alias.name}"
                yield alias.asname or alias.name, meaning
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            yield name, UNKNOWN


def _is_version(node: ast.AST) -> bool:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return names_a_version(name)
        case ast.Constant(value=str(text)):  # A name, but not "gone in a future version".
            return "__version__" in text or (names_a_version(text) and " " not in text)
    return False


def _only_stores_a_version(statement: ast.AST) -> bool:
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign):
        targets = [statement.target]
    else:
        return False
    return all(map(_is_for_a_version, targets)) and not _calls_other_function(statement)


def _calls_other_function(statement: ast.AST) -> bool:
    """Return True if the statement calls any function whose name does not mention a version."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            if not names_a_version(name):
                return True
    return False


def _is_for_a_version(target: ast.expr) -> bool:
    """Return True if an assignment's target is named after a version, or is `__all__`.

    `__all__` may list the name of a version, but never holds the version itself.
    """
    return isinstance(target, ast.Name) and (names_a_version(target.id) or target.id == "__all__")
