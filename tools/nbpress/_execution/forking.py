"""Spread pure-Python work over the cores, where forking is safe and worth its cost."""

from __future__ import annotations

import concurrent.futures
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from nbpress._execution import resources

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_WORTH_FORKING = 6

_work: Callable[[int], Any]
"""Inherited by the children, so neither the function nor the items need to be pickled."""


def processes_for(items: int) -> int:
    # On macOS, system libraries do not survive a fork.
    return resources.workers() if sys.platform == "linux" and items >= _WORTH_FORKING else 1


def forked_map(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    global _work
    if (count := min(processes_for(len(items)), len(items))) <= 1:
        return list(map(function, items))
    _work = lambda index: function(items[index])  # noqa: E731
    with concurrent.futures.ProcessPoolExecutor(count, multiprocessing.get_context("fork")) as pool:
        return list(pool.map(_call, range(len(items))))


def _call(index: int) -> Any:
    return _work(index)
