"""Follow conf.py from top to bottom, to tell what it sets and what only running it could tell."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterator
from typing import Any

from nbpress._project.conf_expressions import (
    UNKNOWN,
    UNSET,
    Guess,
    combine,
    either,
    evaluate,
    possible_branches,
)

_CHANGING_METHODS = ("append", "extend", "insert", "remove", "clear", "update", "setdefault")
_ANY_NAME = "*"
"""Stands for all names: after `exec` or an `import *` that we cannot read, any may be set."""

Names = dict[str, Guess]


class ConfValues:
    def __init__(self, tree: ast.Module, read_module: Callable[[str], ConfValues | None]) -> None:
        """`read_module` returns a module that conf.py imports, if it belongs to the project."""
        self.tree, self._read_module = tree, read_module
        self._names: Names = {}
        self.statements: dict[str, list[ast.stmt]] = {}
        """The top-level statements that may change each name."""
        for statement in tree.body:
            before = set(self._names)
            self._follow(statement, self._names)
            imported = self._names.keys() - before
            for name in {*_names_changed_in(statement), *imported}:
                self.statements.setdefault(name, []).append(statement)
        for statement in tree.body:
            for name in set(_settings_changed_indirectly(statement)):
                self._names[name] = self.guess(name).opened()
                self.statements.setdefault(name, []).append(statement)
        self.values: dict[str, Any] = {
            name: guess.values[0]
            for name, guess in self._names.items()
            if guess.values and guess.values[0] is not UNSET
        }
        """The likeliest value of each name."""

    def guess(self, name: str) -> Guess:
        return _look_up(name, self._names)

    def is_computed(self, name: str) -> bool:
        return not self.guess(name).is_certain

    @property
    def may_set_any_name(self) -> bool:
        return _ANY_NAME in self._names

    def strings_in(self, name: str) -> set[str]:
        """Return every string that may be part of a value, under whatever condition."""
        written = (
            node for statement in self.statements.get(name, []) for node in ast.walk(statement)
        )
        found = {node.value for node in written if isinstance(node, ast.Constant)}
        for value in self.guess(name).values:
            members = value if isinstance(value, list | dict) else [value]
            found |= {member for member in members if isinstance(member, str)}
        return {member for member in found if isinstance(member, str)}

    def _follow(self, statement: ast.stmt, names: Names) -> None:
        match statement:
            case ast.Assign(targets, value):
                guess = evaluate(value, names)
                for target in targets:
                    _assign(target, guess, names)
            case ast.AnnAssign(target, _, ast.expr() as value):
                _assign(target, evaluate(value, names), names)
            case ast.AugAssign(ast.Name(id=name) as target, sign, value):
                names[name] = evaluate(ast.BinOp(target, sign, value), names)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(id=name), method), arguments, [])) if (
                method in _CHANGING_METHODS and name in names
            ):
                _change(name, method, [evaluate(argument, names) for argument in arguments], names)
            case ast.If(test, body, otherwise):
                self._follow_any(possible_branches(evaluate(test, names), body, otherwise), names)
            case ast.Try(body, handlers, otherwise, final):
                self._follow_any([body + otherwise, *(handler.body for handler in handlers)], names)
                self._follow_any([final], names)
            case ast.ImportFrom(str(module), aliases) if other := self._read_module(module):
                for alias in aliases:
                    if alias.name == "*":
                        names.update(other._names)
                    else:
                        names[alias.asname or alias.name] = other._names.get(alias.name, UNKNOWN)
            case _:
                changed = set(_names_changed_in(statement))
                for name in changed | (names.keys() if _ANY_NAME in changed else set()):
                    names[name] = _look_up(name, names).opened()

    def _follow_any(self, branches: list[list[ast.stmt]], names: Names) -> None:
        outcomes = [dict(names) for _ in branches]
        for branch, outcome in zip(branches, outcomes, strict=True):
            for statement in branch:
                self._follow(statement, outcome)
        for name in {name for outcome in outcomes for name in outcome}:
            names[name] = either(*(_look_up(name, outcome) for outcome in outcomes))


def _look_up(name: str, names: Names) -> Guess:
    return names.get(name, Guess((UNSET,), is_open=_ANY_NAME in names))


def _assign(target: ast.expr, guess: Guess, names: Names) -> None:
    match target:
        case ast.Name(id=name):
            names[name] = guess
        case ast.Subscript(ast.Name(id=name), key) if name in names:
            _change(name, "__setitem__", [evaluate(key, names), guess], names)
        case _:
            for name in _names_changed_in(target):
                names[name] = _look_up(name, names).opened()


def _change(name: str, method: str, arguments: list[Guess], names: Names) -> None:
    def changed(container: Any, *values: Any) -> Any:
        if not (isinstance(container, list | dict) and hasattr(container, method)):
            raise TypeError
        container = copy.copy(container)
        try:
            getattr(container, method)(*values)
        except LookupError:
            raise ValueError from None
        return container

    after = combine(changed, names[name], *arguments)
    names[name] = after if after.values else names[name].opened()


def _names_changed_in(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef() | ast.Lambda():
            return
        case (
            ast.Name(id=name, ctx=ast.Store() | ast.Del())
            | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del())
            | ast.Expr(ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
        ):
            yield name
        # Many a conf.py runs a file such as version.py, which holds no settings.
        case ast.Call(ast.Name(id="exec"), [code]) if "version" not in ast.unparse(code).lower():
            yield _ANY_NAME
        case ast.Call(ast.Name(id="globals" | "locals")):
            yield _ANY_NAME
        case ast.alias(name=name, asname=alias):
            yield alias or name
    for child in ast.iter_child_nodes(node):
        yield from _names_changed_in(child)


def _settings_changed_indirectly(statement: ast.stmt) -> Iterator[str]:
    """Find the changes that functions make, such as `app.config.NAME = ...` in `setup`."""
    for node in ast.walk(statement):
        match node:
            case ast.Global(names):
                yield from names
            case (
                ast.Attribute(owner, name, ast.Store())
                | ast.Subscript(owner, ast.Constant(str(name)), ast.Store())
                | ast.Call(ast.Attribute(ast.Attribute(owner, name), "append" | "extend"))
            ) if ast.unparse(owner).endswith(("config", "cfg", "globals()")):
                yield name
            case ast.Call(ast.Attribute(ast.Name(id=name), "append" | "extend")) if isinstance(
                statement, ast.FunctionDef
            ):
                yield name
