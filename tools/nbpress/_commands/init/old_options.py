"""The settings of nbsphinx and MyST-NB that a policy replaces."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

NO_LIMIT = 24 * 60 * 60
"""Stands for a timeout that was switched off, which nbpress does not offer."""
OFF_MODES = ("never", "off")


def is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def is_timeout(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and math.isfinite(value))


def is_flag(value: Any) -> bool:
    return value in (True, False)


def seconds(timeout: float | None) -> float:
    return timeout if timeout and timeout > 0 else NO_LIMIT


def least_running(modes: list[str]) -> str:
    return min(modes, key=lambda mode: 0 if mode in OFF_MODES else 1 if mode == "auto" else 2)


def longest(timeouts: list[float | None]) -> float | None:
    return max(timeouts, key=seconds)


def all_members(lists: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(member for members in lists for member in members))


@dataclass(frozen=True)
class Option:
    names: tuple[str, ...]
    """In conf.py. An older spelling comes first, because it wins."""
    default: Any
    accepts: Callable[[Any], bool]
    safest: Callable[[list[Any]], Any]
    """Picks, of the values that it may have, the one that runs the least and fails the least."""
    if_unknown: tuple[Any, ...] = ()
    """Counted among those values when conf.py may give it any value."""
