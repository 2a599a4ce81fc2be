"""A long text is compared a piece at a time, to the same effect as if it were compared whole."""

import dataclasses
import random

import pytest

from nbpress._compare import Rules, compare, pieces, texts, tokens
from nbpress._compare.excerpts import excerpt, lines_of
from support.comparing import edits, printed

LINES = 6000
TIMED_LINES = 4000  # These are wider, so that fewer make a long text.


def log(seed=0, lines=LINES, clock=None):
    losses = random.Random(seed)
    timings = [f", took {clock.random():.4f} s" if clock else "" for _ in range(lines)]
    return [
        f"step {n:8d} of training: loss {losses.random():.6f}{took}"
        for n, took in enumerate(timings)
    ]


def compared(old, new):
    sides = (printed(*("\n".join(lines) for lines in side)) for side in (old, new))
    return compare(*sides, Rules(), same_machine=True)


def changed_lines(found):
    (difference,) = found.differences
    return [line.sign + line.text for line in lines_of(difference) if line.sign != " "]


@pytest.fixture
def tokenised(monkeypatch):
    """The number of lines in each text that was split into tokens."""
    sizes, tokenise = [], texts.tokenise

    def counting(lines, *rest):
        sizes.append(len(lines))
        return tokenise(lines, *rest)

    monkeypatch.setattr(texts, "tokenise", counting)
    return sizes


@pytest.mark.parametrize("old", ["another log", "a shorter log", "one line"])
def test_a_change_in_every_line_takes_no_more_work_in_a_longer_text(tokenised, old):
    work = []
    for lines in (LINES, 5 * LINES):
        before = {"another log": log(1, lines), "a shorter log": log(1, lines // 2)}
        found = compared([before.get(old, ["nothing"])], [log(2, lines)])
        work.append(sum(tokenised))
        tokenised.clear()
        (difference,) = (each for each in found.differences if each.source == "output")
        assert len(difference.new) + difference.unread_lines == lines
        assert f"with {difference.unread_lines} lines to go" in excerpt([difference]).diff
    assert work[0] == work[1]


@pytest.mark.parametrize("place", [0, 999, 1000, TIMED_LINES - 1])
def test_one_change_among_timings_is_found_wherever_it_is(tokenised, place):
    clock = random.Random(0)
    old, new = ([log(lines=TIMED_LINES, clock=clock) for _ in range(2)] for _ in "ab")
    for run in new:
        run[place] = run[place].replace("loss 0.", "loss 7.")
    found = compared(old, new)
    assert changed_lines(found) == ["-" + old[0][place], "+" + new[0][place]]
    assert found.differences[0].unread_lines == 0
    assert max(tokenised) <= 2000


def test_lines_that_come_and_go_do_not_shift_the_later_pieces():
    clock = random.Random(0)
    old, new = ([log(lines=TIMED_LINES, clock=clock) for _ in range(2)] for _ in "ab")
    old[1].insert(10, "retrying")
    new[0].insert(2500, "retrying")
    assert len("".join(old[0])) > pieces.LONG_TEXT
    assert not compared(old, new).differences


@pytest.mark.parametrize("lines", [1600, LINES])
def test_added_and_removed_lines_are_all_that_is_shown(lines):
    old = log(lines=lines)
    new = ["warming up", "still warming up", *old[:-1]]
    found = compared([old], [new])
    assert changed_lines(found) == ["+warming up", "+still warming up", "-" + old[-1]]


def test_last_digits_and_layout_do_not_end_the_search_for_worse():
    old = [line + "1" for line in log()]
    new = [line + "2" for line in log()]
    new[3] = "  " + new[3]
    new[-1] = new[-1].replace("training", "testing")
    found = compared([old], [new])
    assert [difference.kind for difference in found.differences] == ["text"]
    assert ("training", "testing") in edits(found)


def test_an_array_is_never_cut():
    array = ["array([", *["       1.5, 2.5, 3.5,"] * 1500, "       4.5])"]
    lines = [*log(lines=600), *array, *log()]
    cuts = [piece[0] for piece in pieces.cut([lines, lines], 1)]
    assert cuts[0] == range(600 + len(array))
    assert [number for piece in cuts for number in piece] == list(range(len(lines)))


@pytest.mark.parametrize("seed", range(40))
def test_pieces_give_the_edits_that_the_whole_text_gives(monkeypatch, seed):
    rng = random.Random(seed)
    old, new = ([log(lines=200, clock=rng) for _ in range(2)] for _ in "ab")
    for place in sorted(rng.sample(range(0, 200, 5), rng.randrange(4)), reverse=True):
        edit = rng.choice(["value", "added", "removed"])
        for run in new:
            changed = run[place].replace("loss 0.", "loss 7.")
            lines = {"value": [changed], "added": ["checkpoint saved", run[place]], "removed": []}
            run[place : place + 1] = lines[edit]
    whole = compared(old, new)
    monkeypatch.setattr(pieces, "LONG_TEXT", 0)
    monkeypatch.setattr(pieces, "_PIECE_CHARACTERS", 0)
    in_pieces = compared(old, new)
    assert edits(in_pieces) == edits(whole)
    assert in_pieces.varied == whole.varied


@pytest.mark.parametrize("seed", range(10))
def test_remembering_a_line_whatever_its_digits_changes_no_token(monkeypatch, seed):
    rng = random.Random(seed)
    parts = ["loss", "took", "at", "id", "pid", "INFO lib:", "s", "ms", "error", "[", "]", "---"]
    parts += ["7", "0.25", "1e-15", "1.2.3", "0x7f12ab34cd56", "10x faster", "140234567890128"]
    parts += ["12:30:00", "12:30:07", "2024-05-06", "20240506_123007", "May 6, 2024", "3it/s"]
    parts += ["127.0.0.1:54321", "a.py:12", "In [3]", "datetime.datetime(2024, 5, 6, 1, 2, 3)"]
    lines = [rng.choice([" ", "", "."]).join(rng.choices(parts, k=4)) for _ in range(300)]

    def read():
        return list(map(dataclasses.astuple, tokens.tokenise(lines)))

    remembered = read()
    monkeypatch.setattr(tokens, "_LONGEST_REMEMBERED_LINE", 0)
    assert read() == remembered
