"""Tell what an expression in conf.py may give, without running it."""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_MOST_VALUES = 16
_LONGEST = 10_000
"""Of a list or string. A few lines of `a = a + a` would otherwise fill the memory."""


@dataclass(frozen=True)
class Guess:
    values: tuple[Any, ...]
    """One for each way through the conditions, the likeliest first."""
    is_open: bool = False
    """Only running conf.py could tell: the value may be another, or have more members."""

    @property
    def is_certain(self) -> bool:
        return len(self.values) == 1 and not self.is_open

    def opened(self) -> Guess:
        return Guess(self.values, is_open=True)


UNKNOWN = Guess((), is_open=True)
UNSET = object()
"""Among a name's values, stands for a way through conf.py that does not assign it."""


def either(*guesses: Guess) -> Guess:
    values: list[Any] = []
    for value in (value for guess in guesses for value in guess.values):
        if value not in values:
            values.append(value)
    is_open = len(values) > _MOST_VALUES or any(guess.is_open for guess in guesses)
    return Guess(tuple(values[:_MOST_VALUES]), is_open)


def combine(function: Callable[..., Any], *operands: Guess) -> Guess:
    """Apply the function to each combination of the operands' values."""
    results = [UNKNOWN] if any(operand.is_open for operand in operands) else []
    combinations = itertools.product(*(operand.values for operand in operands))
    for arguments in itertools.islice(combinations, _MOST_VALUES):
        try:
            value = function(*arguments)
        except (ArithmeticError, TypeError, ValueError):
            results.append(UNKNOWN)
        else:
            is_huge = isinstance(value, list | str) and len(value) > _LONGEST
            results.append(UNKNOWN if is_huge else Guess((value,)))
    is_cut_short = next(combinations, None) is not None
    return either(*results).opened() if is_cut_short else either(*results)


def evaluate(expression: ast.expr, names: Mapping[str, Guess]) -> Guess:
    """Lists, tuples and sets all become lists. Members that cannot be told are left out."""
    match expression:
        case ast.Constant(value):
            return Guess((value,))
        case ast.Name(id=name):
            guess = names.get(name, UNKNOWN)
            return Guess(tuple(v for v in guess.values if v is not UNSET), guess.is_open)
        case ast.List(members) | ast.Tuple(members) | ast.Set(members):
            return _list(members, names)
        case ast.Dict(keys, values):
            return _dict(list(zip(keys, values, strict=True)), names)
        case ast.UnaryOp(ast.USub(), operand):
            return combine(operator.neg, evaluate(operand, names))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            operands = evaluate(left, names), evaluate(right, names)
            known = [operand for operand in operands if operand.values]
            if len(known) == 1 and isinstance(known[0].values[0], list | dict):
                return known[0].opened()
            return combine(_OPERATORS[type(sign)], *operands)
        case ast.IfExp(test, body, otherwise):
            branches = possible_branches(evaluate(test, names), body, otherwise)
            return either(*(evaluate(branch, names) for branch in branches))
        case ast.BoolOp(ast.Or(), operands_of_or):
            return either(*(evaluate(operand, names) for operand in operands_of_or))
        case ast.Call(ast.Name(id="list" | "tuple"), [argument], []):
            return combine(list, evaluate(argument, names))
        case ast.Call(ast.Name(id="dict"), [], keywords):
            return _dict(
                [(ast.Constant(k.arg) if k.arg else None, k.value) for k in keywords], names
            )
        case ast.Call(function, [_, default]) if ast.unparse(function).endswith(
            ("environ.get", "getenv")
        ):
            return evaluate(default, names).opened()
    return UNKNOWN


def possible_branches(test: Guess, body: Any, otherwise: Any) -> list[Any]:
    """Most conditions test for a variable or a tag, so the `else` branch is the likelier."""
    if test.is_certain:
        return [body if test.values[0] else otherwise]
    return [otherwise, body]


def _list(members: Sequence[ast.expr], names: Mapping[str, Guess]) -> Guess:
    whole = Guess(([],))
    for member in members:
        if isinstance(member, ast.Starred):
            part = combine(list, evaluate(member.value, names))
        else:
            part = combine(lambda value: [value], evaluate(member, names))
        whole = combine(operator.add, whole, part) if part.values else whole.opened()
    return whole


def _dict(items: list[tuple[ast.expr | None, ast.expr]], names: Mapping[str, Guess]) -> Guess:
    whole = Guess(({},))
    for key, value in items:
        if key is None:
            part = combine(dict, evaluate(value, names))
        elif (member := evaluate(value, names)).is_open:
            part = UNKNOWN  # A custom format without its reader would be worse than none.
        else:
            part = combine(lambda k, v: {k: v}, evaluate(key, names), member)
        whole = combine(operator.or_, whole, part) if part.values else whole.opened()
    return whole


def _multiply(left: Any, right: Any) -> Any:
    if not all(isinstance(factor, int | float) and abs(factor) < 1e9 for factor in (left, right)):
        raise ValueError("a repetition or a huge product could fill the memory")
    return left * right


_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.BitOr: operator.or_,
}
