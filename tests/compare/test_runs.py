"""Several runs of each side: what varies is noise, and what repeats is a result."""

import random

import pytest

from nbpress._compare import Rules, Run, compare
from support import stream
from support.comparing import edits, printed, shown


def settled(old, new, **options):
    """Run two programs for as long as the comparison asks. Return it and the number of runs."""
    sides = [], []
    for count in range(1, 5):
        for runs, program in zip(sides, (old, new), strict=True):
            runs += printed(program(), **options)
        found = compare(*sides, Rules(), same_machine=True)
        if found.runs_needed <= count:
            return found, count
    pytest.fail("four runs of each side were not enough")


def once(old, new, *varies):
    runs = ([Run([stream(side)] if isinstance(side, str) else side)] for side in (old, new))
    return compare(*runs, Rules(varies=varies))


def table(*rows):
    head, *body = rows
    cells = ["".join(f"<th>{cell}</th>" for cell in head)]
    cells += ["".join(f"<td>{cell}</td>" for cell in row) for row in body]
    return shown(html=f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("after 2.5 seconds", "after 3.5 seconds"),
        ("after 2.5 seconds", "after 2.6 seconds"),
        ("time = 0.75", "time = 0.91"),
        ("took 12.5 s", "took 14.5 s"),
        ("2019-05-03 14:22:31", "2019-05-03 14:22:32"),
        ("1b4e28ba-2fa1-41d2-883f-0016d3cca427", "6fa459ea-ee8a-4ca4-894e-db77e160355e"),
    ],
)
def test_what_repeats_is_a_result_whatever_it_looks_like(old, new):
    assert not once(old, new).differences
    assert settled(lambda: old, lambda: new)[0].differences


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("took 1 s", "took 2 s"),
        ("loss 0.31 (2s)", "loss 0.31 (3s)"),
        ("numpy: 0.1 s", "numpy: 0.2 s"),
        ("32/32 - 1s - 10ms/step", "32/32 - 0s - 45ms/step"),
        ("<f at 0x7f3a2c1d9e50> of lib.py:12", "<f at 0x7f3a2c1d0000> of lib.py:90"),
    ],
)
def test_what_can_repeat_by_accident_is_noise_and_costs_no_run(old, new):
    found, count = settled(lambda: old, lambda: new)
    assert (found.differences, count) == ([], 1)


def test_what_varies_on_either_side_is_named_and_hides_nothing_else():
    old = printed("draw 3 pid 17 loss 0.5", "draw 3 pid 17 loss 0.5")
    new = printed("draw 5 pid 17 loss 0.7", "draw 1 pid 17 loss 0.7")
    for sides, edit in (((old, new), ("0.5", "0.7")), ((new, old), ("0.7", "0.5"))):
        found = compare(*sides, Rules())
        assert edits(found) == [edit]
        assert (found.varied, found.steadiness) == (['the number after "draw"'], "partly")


def test_a_timing_that_varies_is_named_but_leaves_the_cell_steady():
    found = compare(
        printed("took 0.12 s", "took 0.34 s"), printed("took 0.56 s", "took 1 s"), Rules()
    )
    assert (found.varied, found.steadiness) == (["timings, times or ids"], "steady")


def test_a_random_word_does_not_hide_a_line_that_comes_or_goes_beside_it():
    short, long = printed("job ab", "job cd"), printed("job ef\nfailed", "job gh\nfailed")
    assert edits(compare(short, long, Rules())) == [("", "failed")]
    assert edits(compare(long, short, Rules())) == [("failed", "")]


def test_a_lost_seed_is_a_change():
    rng = random.Random(0)
    assert settled(lambda: "w 0.3745401188", lambda: f"w {rng.random()}")[0].differences


def test_a_plain_change_needs_only_one_more_run():
    found, count = settled(lambda: "[0.125 0.731 0.402]", lambda: "[0.913 0.204 0.877]")
    assert (len(edits(found)), count) == (3, 2)


UNSEEDED = {
    "coin": lambda rng: rng.choice(["heads", "tails"]),
    "die": lambda rng: f"rolled {rng.randint(1, 6)}",
    "accuracy": lambda rng: f"accuracy {rng.choice([27, 28, 29, 29, 30]) / 30}",
    "mean": lambda rng: f"mean {rng.gauss(0.5, 0.0005):.4f}",
    "timing": lambda rng: f"numpy: {rng.gauss(1.2, 0.1):.1f} ms",
    "threads": lambda rng: "\n".join(rng.sample(["a done", "b done"], 2)),
    "retries": lambda rng: "\n".join(["start", *["retry"] * rng.randrange(3)]),
}


@pytest.mark.parametrize("name", UNSEEDED)
def test_chance_seldom_passes_for_a_change_and_hides_none(name):
    rng = random.Random(0)

    def program(result):
        return lambda: f"{UNSEEDED[name](rng)}\nresult {result}"

    alarms = sum(bool(settled(program(1), program(1))[0].differences) for _ in range(100))
    assert alarms <= 3  # With two runs a side, a coin would give about 12.
    for _ in range(20):
        assert ("1", "2") in edits(settled(program(1), program(2))[0])


def test_a_log_line_that_one_side_lacks_counts_only_if_it_repeats_on_one_machine():
    quiet, loud = "INFO start", "INFO start\nfalling back to the slow path"
    found, _ = settled(lambda: quiet, lambda: loud, name="stderr")
    assert edits(found) == [("", "falling back to the slow path")]
    assert not settled(lambda: quiet, iter([loud, quiet]).__next__, name="stderr")[0].differences
    elsewhere = printed(quiet, quiet, name="stderr"), printed(loud, loud, name="stderr")
    assert not compare(*elsewhere, Rules()).differences


def test_exactly_the_changed_words_are_marked():
    (found,) = once("ok\nok\nok\nok", "ok\nok\nFAIL\nok").differences
    assert (found.kind, found.hunks) == ("text", [(range(2, 3), range(2, 3))])
    old, new = ("\n".join(f"m{n}: {n + 0.5 + by * (n % 2)} ok" for n in range(20)) for by in (0, 1))
    (found,) = once(old, new).differences
    marks = [mark for edit in found.edits for mark in edit.new_marks]
    assert [found.new[line][start:end] for line, start, end in marks] == [
        f"{n + 1.5}" for n in range(1, 20, 2)
    ]
    assert found.kind == "number"
    assert edits(once("[1, 2, 3] of a", "[1, 9, 2, 3] of b")) == [("", "9,"), ("a", "b")]


@pytest.mark.parametrize("seed", range(10))
def test_outside_the_marks_both_sides_say_the_same(seed):
    rng = random.Random(seed)
    for _ in range(50):
        old = rng.choices(["a", "b", "7", "8", "(", "\n"], k=rng.randrange(25))
        new = list(old)
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(new) + 1)
            new[at : at + rng.randrange(3)] = rng.choices(["a", "c", "9", "\n"], k=rng.randrange(3))
        differences = once(" ".join(old), " ".join(new)).differences
        assert bool(differences) == (" ".join(old).split() != " ".join(new).split())
        for found in differences:
            rest = []
            for side, lines in enumerate((list(found.old), list(found.new))):
                for edit in found.edits:
                    for line, start, end in (edit.old_marks, edit.new_marks)[side]:
                        assert any(line in hunk[side] for hunk in found.hunks)
                        lines[line] = lines[line][:start].ljust(end) + lines[line][end:]
                rest.append(" ".join(lines).split())
            assert rest[0] == rest[1]


def test_a_table_cell_has_its_heading_and_errors_come_first():
    old = table(["name", "loss"], ["a", 0.5], ["b", 0.25])
    error = {"output_type": "error", "ename": "KeyError", "evalue": "b", "traceback": []}
    new = [stream("note"), *table(["name", "loss"], ["a", 0.5], ["b", 0.75]), error]
    found = once(old, new).differences
    assert [each.kind for each in found] == ["error", "number", "text"]
    assert found[1].new == ["name\tloss", "a\t0.5", "b\t0.75"]
    assert [(edit.heading, edit.new_marks) for edit in found[1].edits] == [("loss", [(2, 2, 6)])]


def test_a_column_that_varies_is_given_up_whole():
    def runs(*columns):
        return [Run(table(["name", "n"], *zip("abc", n, strict=True))) for n in columns]

    found = compare(runs([1, 2, 3], [2, 1, 3]), runs([4, 4, 5], [1, 2, 5]), Rules())
    assert (found.differences, found.varied) == ([], ['column "n"'])


WITH_A_LABEL = {
    "dictionary": lambda a, b: f"{{'spent': array([{a},\n    {a}]), 'score': {b}}}",
    "JSON": lambda a, b: shown(**{"application/json": {"spent": {"all": [a]}, "score": b}}),
    "HTML": lambda a, b: table(["spent", "score"], [a, b], [a, 1]),
    "pandas": lambda a, b: f"   spent  score\n0 {a:>6} {b:>6}\n1 {a:>6}      1\n\nspent",
    "boxes": lambda a, b: f"│ spent ┆ score │\n╞═══════╪═══════╡\n│ {a:<5} ┆ {b:<5} │",
}


@pytest.mark.parametrize("form", WITH_A_LABEL)
def test_varies_covers_the_values_under_a_whole_label(form):
    output = WITH_A_LABEL[form]
    assert not once(output(3, 0.5), output(12.25, 0.5), "sp.nt").differences
    assert edits(once(output(3, 0.5), output(12.25, 0.7), "sp.nt")) == [("0.5", "0.7")]
    assert once(output(3, 0.5), output(12.25, 0.5), "spen").differences


def test_varies_covers_only_the_text_that_it_matches():
    found = once("node a7 rate 3 n=1", "node b81 rate 9 n=2", r"rate \S+", r"(?<=node )\w+")
    assert (edits(found), found.varied) == ([("1", "2")], ['what the setting "varies" matches'])
    assert once("spent  3\nloss   4", "spent  3\nloss   5", "spent").differences
    assert once("spent  time\nthe loss is 4", "spent  time\nour loss is 4", "time").differences


@pytest.mark.parametrize(
    ("old", "new", "runs"),
    [
        ("0.0147", "0.0089", 2),
        ("1.198", "1.392", 2),
        ("0.37454012", "0.3912731", 2),
        ("1234", "5679", 2),
        ("0.25", "0.75", 3),
        ("128", "256", 3),
        ("0.9667", "0.9333", 3),
        ("96.67", "93.33", 3),
        ("0.9777777777777777", "0.9822222222222222", 3),
        ("0.96666664", "0.93333334", 3),
        ("10", "11", 4),
    ],
)
def test_several_digits_confirm_a_change_unless_they_may_be_a_small_count(old, new, runs):
    found, count = settled(lambda: f"score {old}", lambda: f"score {new}")
    assert (edits(found), count) == ([(old, new)], runs)
