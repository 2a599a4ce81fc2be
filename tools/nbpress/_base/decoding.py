"""Turn the JSON that nbpress wrote back into typed values.

Such a file may be damaged, or come from another machine, so every value is checked against the
annotation of the field that takes it.
"""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from typing import Any, Literal, TypeVar, Union

_Value = TypeVar("_Value")


def decode(kind: type[_Value], value: object) -> _Value:
    """Return parsed JSON as a `kind`, or raise ValueError with words that a user can be shown.

    A `kind` is made of dataclasses, `list`, `tuple[X, ...]`, `dict[str, X]`, `Literal`, `X | None`,
    `Any` and JSON's own types. A dataclass takes an object, of which it ignores unknown keys.
    """
    decoded: _Value = _decode(kind, value)
    return decoded


def _decode(kind: Any, value: Any) -> Any:
    if kind is Any or type(value) is kind:
        return value
    if kind is float and type(value) is int:
        return _as_float(value)
    if dataclasses.is_dataclass(kind):
        return _record(kind, _checked(value, dict))

    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (Union, types.UnionType):  # Only `X | None`, in that order.
        return None if value is None else _decode(arguments[0], value)
    if origin is Literal:
        if value not in arguments:
            raise ValueError(f"{value!r:.40} is none of {', '.join(map(repr, arguments))}")
        return value
    if origin in (list, tuple):
        return origin(_decode(arguments[0], item) for item in _checked(value, list))
    if origin is dict:
        return {key: _decode(arguments[1], item) for key, item in _checked(value, dict).items()}
    return _checked(value, kind)


def _record(kind: Any, table: dict[str, Any]) -> Any:
    """Return the dataclass `kind`, with each field decoded from the key of its name."""
    annotations = _annotations(kind)
    values = {}
    for field in dataclasses.fields(kind):
        if field.name in table:
            values[field.name] = _decode(annotations[field.name], table[field.name])
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f"it lacks the field {field.name!r}")
    return kind(**values)


@functools.cache
def _annotations(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _checked(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{value!r:.40} stands where a value of type {kind.__name__} belongs")
    return value


def _as_float(number: int) -> float:
    try:
        return float(number)
    except OverflowError:
        raise ValueError("a number is too large") from None
