"""Turn TOML values into the schema's dataclasses, refusing whatever does not fit."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import types
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from nbpress._base.errors import Fault, suggest
from nbpress._project.schema import Pattern, Tolerance

_WANTED: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number above 0",
    float: "a number above 0",
    Tolerance: "a number, 0 or above",
    str: "a string in quotes",
}


class WrongSetting(Fault):
    pass


def convert(kind: Any, value: Any, key: str = "") -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):  # TOML has no null, so only `X | None` occurs.
        return convert(arguments[0], value, key)
    if origin is Literal:
        if not (isinstance(value, str) and value in arguments):
            raise _wrong(key, value, suggest(str(value), arguments))
        return value
    if origin is tuple:
        holds_tables = dataclasses.is_dataclass(arguments[0])
        if isinstance(value, str) and not holds_tables:
            return (convert(arguments[0], value, key),)
        if not isinstance(value, list):
            cure = f"write [[{key}]]" if holds_tables else "use a list of strings"
            raise _wrong(key, value, cure)
        return tuple(convert(arguments[0], v, f"{key}[{n}]") for n, v in enumerate(value, 1))
    if kind is Pattern:
        return _pattern(_scalar(str, value, key), key)
    if kind in _WANTED:
        return _scalar(kind, value, key)
    if not isinstance(value, dict):
        raise _wrong(key, value, "use a table")
    if origin is dict:
        return {name: convert(arguments[1], v, f"{key}.{name}") for name, v in value.items()}
    return _table(kind, value, f"{key}." if key else "")


def _scalar(kind: Any, value: Any, key: str) -> Any:
    fits = type(value) is kind or (kind in (float, Tolerance) and type(value) in (int, float))
    if fits and kind in (int, float, Tolerance):
        fits = 0 < value < math.inf or (value == 0 and kind is Tolerance)
    if not fits:
        raise _wrong(key, value, f"use {_WANTED[kind]}")
    if kind is str and "\0" in value:
        raise _wrong(key, value, "remove the null character")
    return value


def _pattern(value: str, key: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        cure = f"correct the regular expression ({error}); to match ( or [ itself, put \\ before it"
        raise _wrong(key, value, cure) from None
    return value


def _table(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    hints = get_type_hints(kind)
    names = [field.name for field in dataclasses.fields(kind)]
    for name in table:
        if name not in names:
            raise WrongSetting(f'unknown setting "{prefix}{name}"', suggest(name, names))
    return kind(**{name: convert(hints[name], v, prefix + name) for name, v in table.items()})


def _wrong(key: str, value: Any, cure: str) -> WrongSetting:
    shown = json.dumps(value, default=str, ensure_ascii=False)
    return WrongSetting(f'"{key}" cannot be {shown[:80]}', cure)
