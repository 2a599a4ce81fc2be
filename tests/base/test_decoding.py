from dataclasses import dataclass, field
from typing import Any, Literal

import pytest

from nbpress._base.decoding import decode


@dataclass
class Inner:
    seconds: float


@dataclass
class Outer:
    inner: Inner | None
    mode: Literal["run", "none"] = "run"
    names: tuple[str, ...] = ()
    counts: dict[str, list[int]] = field(default_factory=dict)
    anything: Any = None


def test_values_take_the_types_of_their_fields():
    written = {"inner": {"seconds": 2}, "names": ["a"], "counts": {"b": [1]}, "anything": [{}]}
    decoded = decode(Outer, written | {"from a later release": 1})
    assert decoded == Outer(Inner(2.0), "run", ("a",), {"b": [1]}, [{}])
    assert type(decoded.inner.seconds) is float
    assert decode(Outer, {"inner": None}) == Outer(None)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ([], "type dict"),
        ({}, "lacks the field 'inner'"),
        ({"inner": {"seconds": "2"}}, "type float"),
        ({"inner": {"seconds": 10**400}}, "too large"),
        ({"inner": None, "mode": "walk"}, "'walk' is none of 'run', 'none'"),
        ({"inner": None, "names": "ab"}, "type list"),
        ({"inner": None, "counts": {"b": [True]}}, "type int"),
    ],
)
def test_a_value_of_another_type_is_refused(written, message):
    with pytest.raises(ValueError, match=message):
        decode(Outer, written)
