"""Work out what conf.py sets, and which values only running it could tell."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any

from nbpress._base.errors import Problem, UsageError

_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
_PATTERNS, _FORMATS = (list, '["GLOB", ...]'), (dict, '{".SUFFIX": "module.reader"}')
_KINDS: dict[str, tuple[type[list[Any] | dict[Any, Any]], str]] = {
    "exclude_patterns": _PATTERNS,
    "include_patterns": _PATTERNS,
    "nbsphinx_custom_formats": _FORMATS,
    "nb_custom_formats": _FORMATS,
}


class _Computed(Exception):
    pass


class ConfValues:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.values: dict[str, Any] = {}
        """For a computed name, the likeliest: the last plain value, or a variable's default."""
        self.computed: set[str] = set()
        self.statements: dict[str, list[ast.stmt]] = {}
        """The top-level statements that may change each name."""
        for statement in tree.body:
            names = set(_changed_names(statement))
            for name in names:
                self.statements.setdefault(name, []).append(statement)
            try:
                self._follow(statement)
            except (_Computed, TypeError, ValueError):
                self.computed |= names
                self._assume_unset_variable(statement)

    @property
    def has_star_import(self) -> bool:
        return "*" in self.statements

    def check_kinds(self, conf_name: str) -> None:
        """Refuse the values from which the project's notebooks could not be listed."""
        for name, (kind, example) in _KINDS.items():
            value = self.values.get(name, kind())
            if not isinstance(value, kind) or not all(isinstance(item, str) for item in value):
                place = f"{conf_name}, line {self.statements[name][-1].lineno}"
                raise UsageError(Problem(place, f"{name} cannot be {value!r}", f"write {example}"))

    def is_read_elsewhere(self, name: str) -> bool:
        others = (s for s in self.tree.body if s not in self.statements.get(name, []))
        nodes = (node for statement in others for node in ast.walk(statement))
        return any(isinstance(node, ast.Name) and node.id == name for node in nodes)

    def environment_variables(self) -> Iterator[str]:
        for node in ast.walk(self.tree):
            match node:
                case (
                    ast.Subscript(value=table, slice=ast.Constant(value=str(name)), ctx=ast.Store())
                    | ast.Call(
                        func=ast.Attribute(value=table, attr="setdefault"),
                        args=[ast.Constant(value=str(name)), _],
                    )
                ) if ast.unparse(table) in ("os.environ", "environ"):
                    yield name

    def _follow(self, statement: ast.stmt) -> None:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=expression)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as expression)
            ):
                value = self._evaluate(expression)
            case ast.AugAssign(target=ast.Name(id=name), op=sign, value=expression):
                value = self._evaluate(ast.BinOp(ast.Name(name), sign, expression))
            case ast.Expr(
                ast.Call(
                    func=ast.Attribute(ast.Name(id=name), "append" | "extend" as method),
                    args=[expression],
                )
            ):
                added = expression if method == "append" else ast.Starred(expression)
                value = self._evaluate(ast.List([ast.Starred(ast.Name(name)), added]))
            case _:
                raise _Computed
        self.values[name] = value
        self.computed.discard(name)

    def _assume_unset_variable(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(
                targets=[ast.Name(id=name)],
                value=ast.Call(func=function, args=[_, ast.Constant(value=default)]),
            ) if ast.unparse(function).endswith(("environ.get", "getenv")):
                self.values[name] = default

    def _evaluate(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Name(id=name) if name in self.values and name not in self.computed:
                return self.values[name]
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                operands = self._evaluate(left), self._evaluate(right)
                is_repetition = isinstance(sign, ast.Mult) and not all(
                    isinstance(operand, int | float) for operand in operands
                )
                if is_repetition:  # It could fill the memory.
                    raise _Computed
                return _OPERATORS[type(sign)](*operands)
            case ast.List(members) | ast.Tuple(members):
                items = []
                for member in members:
                    if isinstance(member, ast.Starred):
                        items += self._evaluate(member.value)
                    else:
                        items.append(self._evaluate(member))
                return items
        return ast.literal_eval(expression)


def _changed_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef() | ast.Lambda():
            return
        case (
            ast.Name(id=name, ctx=ast.Store() | ast.Del())
            | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del())
            | ast.Expr(ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
        ):
            yield name
        case ast.alias(name=name, asname=alias):
            yield alias or name
    for child in ast.iter_child_nodes(node):
        yield from _changed_names(child)
