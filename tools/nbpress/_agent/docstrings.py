"""Tell from a piece of bytecode what it does with docstrings. No event reports such a read."""

from __future__ import annotations

import dis
import functools
from types import CodeType
from typing import Literal

Use = Literal["none", "passes on", "reads"]

_DOC = "__doc__"
_LOADS = ("LOAD_ATTR", "LOAD_SUPER_ATTR", "LOAD_GLOBAL", "LOAD_CONST", "IMPORT_FROM")
_LOADS_VARIABLE = ("LOAD_FAST", "LOAD_DEREF")
_NO_STEPS = ("EXTENDED_ARG", "NOP", "NOT_TAKEN", "TO_BOOL")
_OR = ["COPY", "POP_JUMP_IF_TRUE", "POP_TOP"]
_JOINS_TEXT = ("LOAD_", "BINARY_OP", "BUILD_STRING", "FORMAT_", "SWAP")


def use_of_docstrings(code: CodeType) -> Use:
    """Return whether code reads docstrings, only passes them on, or does neither.

    `g.__doc__ += f.__doc__` passes one on.
    A module's bare `__doc__` is left out, since its own text shows that.
    """
    if _DOC in code.co_names or _names_docstring(code.co_consts):
        return _use_in_instructions(code)
    return "none"


@functools.cache
def _use_in_instructions(code: CodeType) -> Use:
    steps = [step for step in dis.get_instructions(code) if step.opname not in _NO_STEPS]
    use: Use = "none"
    for index, step in enumerate(steps):
        if step.opname in _LOADS and _names_docstring(step.argval):
            following = steps[index + 1 :]
            if step.opname == "LOAD_CONST" or not _is_passed_on(following):
                return "reads"
            if not _is_copied(following):
                use = "passes on"
    return use


def _names_docstring(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return any(map(_names_docstring, value))
    return isinstance(value, str) and value == _DOC


def _is_copied(following: list[dis.Instruction]) -> bool:
    """Return True for `g.__doc__ = f.__doc__`, which works whatever the docstring is."""
    names = [step.opname for step in following[:2]]
    return len(names) == 2 and names[0].startswith(_LOADS_VARIABLE) and names[1] == "STORE_ATTR"


def _is_passed_on(following: list[dis.Instruction]) -> bool:
    """Return True if a docstring that was just loaded is only tested, or stored as a docstring.

    `following` has the instructions after the one that loads it.
    """
    if following[0].opname.startswith("POP_JUMP"):  # It only asks whether there is one.
        return True
    if [step.opname for step in following[: len(_OR)]] == _OR:
        following = following[len(_OR) :]
    for step in following:
        if not step.opname.startswith(_JOINS_TEXT):
            return step.opname in ("STORE_ATTR", "STORE_NAME") and step.argval == _DOC
    return False
