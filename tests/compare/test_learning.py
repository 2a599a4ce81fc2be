"""What a second run of the same code excuses, and what it does not."""

import random

import pytest

from support import stream
from support.comparing import NEW_DAY, changes, steadiness

QUAKE = "at 2019-05-03 14:22:31"


def differs(old, twin, new):
    return changes([stream(old)], [stream(new)], 1e-3, [stream(twin)]) is not None


@pytest.mark.parametrize(
    ("old", "twin", "same", "changed"),
    [
        ("draw 0.81 loss 1.198", "draw 0.12 loss 1.198", "draw -3 loss 1.198", "draw 0.4 loss 1.3"),
        ("draw 0.81 ok", "draw 0.12 ok", "draw 0.4 ok", "draw 0.4 bad"),
        ("draw 0.81", "draw 0.12", "draw 0.4", "draw nan"),
        ("17 42", "63 42", "5 42", "5 43"),
        ("17\n42", "63\n42", "5\n42", "5\n43"),
        ("job a1f n=3 on x9", "job 77c n=3 on k2", "job 123 n=3 on p", "job 123 n=4 on p"),
        ("[1 5 2 6] sum", "[3 5 4 6] sum", "[2 2 2 2] sum", "[2 2 2] sum"),
        ("[0.812345 2.5 0.1234]", "[0.1 2.5 0.71239]", "[0.3 2.5 0.9]", "[0.3 2.6 0.9]"),
        ("hits [1, 2, 3] of 9", "hits [1, 2] of 9", "hits [] of 9", "hits [4] of 8"),
        ("1.1980001", "1.1980002", "1.1980003", "1.392"),
        ("mean 0.50012", "mean 0.50031", "mean 0.4989", "mean 0.7"),
        ("x\ntry 1\ntry 2\nn 3", "x\ntry 1\ntry 2\ntry 3\nn 3", "x\ntry 1\nn 3", "x\ntry 1\nn 4"),
        ("Downloading\nrows 150", "rows 150", "Fetching it\nrows 150", "rows 149"),
        ("a 1\nb 2\nc 3", "b 2\na 1\nc 3", "c 3\nb 2\na 1", "c 4\nb 2\na 1"),
        ("swing 2.0061 s", "swing 2.0061 s", "swing 2.0062 s", "swing 2.8371 s"),
        ("time 2.7183", "time 2.7183", "time 2.7181", "time 3.1416"),
        ("nap 0.10008 s n 1", "nap 0.10008 s n 1", "nap 0.1342 s n 1", "nap 0.10008 s n 2"),
        (QUAKE, QUAKE, f"at {NEW_DAY} 09:00:01", QUAKE.replace("14:", "15:")),
        ("jit 1.2 ms n 1", "jit 1.2 ms n 1", "jit 7.5 ms n 1", "jit 1.2 ms n 2"),
    ],
)
def test_only_what_varies_is_excused(old, twin, same, changed):
    assert not differs(old, twin, same)
    assert differs(old, twin, changed)


def test_the_excerpt_skips_what_varies():
    old, twin, new = (
        [stream(f"draw {draw}\nloss {loss}")]
        for draw, loss in ((0.8, 1.198), (0.1, 1.198), (0.4, 1.392))
    )
    found = changes(old, new, 1e-3, twin)
    assert found.diff == "  draw 0.4\n- loss 1.198\n+ loss 1.392"


@pytest.mark.parametrize(
    ("old", "twin", "verdict"),
    [
        ("loss 1.198 in 0.5 s", "loss 1.198 in 0.9 s", "steady"),
        ("draw 0.81", "draw 0.12", "partly"),
        ("[0.81 0.3]", "[0.12 0.9]", "not at all"),
        ("the cat sat down", "a dog ran off barking", "not at all"),
        ("", "once", "not at all"),
    ],
)
def test_steadiness(old, twin, verdict):
    assert steadiness([stream(old)], [stream(twin)], 1e-3) == verdict


PRINTERS = [
    lambda rng: f"sample {rng.random()}",
    lambda rng: str([rng.randint(1, 6) for _ in range(20)]),
    lambda rng: str([rng.choice([True, False]) for _ in range(40)]),
    lambda rng: str([rng.choice([0.0, 1.25 + index]) for index in range(40)]),
    lambda rng: "\n".join(f"epoch {n} accuracy {rng.uniform(0.8, 0.9):.2f}" for n in range(12)),
    lambda rng: f"token {rng.getrandbits(64):x}",
    lambda rng: f"fitted in {rng.expovariate(1):.2f} s at 0x7f{rng.getrandbits(36):09x}0",
]


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed):
    rng = random.Random(seed)
    printers = rng.sample(PRINTERS, 3)
    place = rng.randrange(4)

    def run(result):
        lines = [printer(rng) for printer in printers]
        return "\n".join([*lines[:place], f"result {result}", *lines[place:]])

    old, twin = run(1.198), run(1.198)
    assert not differs(old, twin, run(1.198))
    assert differs(old, twin, run(1.392))


PIECES = [
    "1",
    "2.5",
    "-1e-7",
    "1e999",
    "[",
    "]",
    "\n",
    " ",
    "a",
    "0x1f",
    "5 s",
    "12:00:01",
    "٣",
    "²",
]
PIECES += ["took ", "2020-01-01", "%|", "\r", "\x1b[1m", "\ud800", ".", ",", "9" * 30, "id="]


@pytest.mark.parametrize("seed", range(10))
def test_any_text_can_be_compared(seed):
    rng = random.Random(seed)
    for _ in range(100):
        old, twin, new = (
            [stream("".join(rng.choices(PIECES, k=rng.randrange(12))))] for _ in range(3)
        )
        plain = changes(old, new, 1e-3)
        assert (plain is None) == (changes(new, old, 1e-3) is None)
        for found in filter(None, (plain, changes(old, new, 1e-3, twin))):
            assert found.diff.encode()
            assert "\n" not in found.old + found.new
        # A trailing blank keeps the shortcut for equal outputs from deciding.
        assert changes(old, [*twin, stream("\n")], 1e-3, twin) is None
        steadiness(old, twin, 1e-3)
