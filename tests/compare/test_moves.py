"""The number that moved most is measured, named and shown, in whatever kind of output it stands."""

import base64
import io
import random

import matplotlib.figure
import pandas as pd
import pytest

from nbpress._compare import Rules, Run, compare, moves
from nbpress._compare.excerpts import excerpt
from support import stream
from support.comparing import edits, shown


def compared(old, new, same_machine=True):
    sides = ([Run([stream(s)] if isinstance(s, str) else s)] * 2 for s in (old, new))
    return compare(*sides, Rules(), same_machine)


def largest(old, new):
    return moves.with_size(compared(old, new).differences[0])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("accuracy: 0.953", "accuracy: 0.512", "accuracy: 0.953 -> 0.512 (-46%)"),
        ("loss 1.00, acc=0.90", "loss 1.01, acc=0.45", "acc: 0.90 -> 0.45 (-50%)"),
        ("w = [1.50 2.50]", "w = [1.50 30.0]", "w: 2.50 -> 30.0 (x12)"),
        ("x 0.40901311433984966", "x 0.1740940752949135", "x: 0.409013 -> 0.174094 (-57%)"),
        ("rows 1,999", "rows 2,019", "rows: 1,999 -> 2,019 (+1%)"),
        ("[1,234,5]", "[1,117,5]", "234 -> 117 (-50%)"),
        ("a 5.00 b 0.25", "a 9.00 b nan", "b: 0.25 -> nan (now nan)"),
        ("slope 0.25", "slope -0.25", "slope: 0.25 -> -0.25 (other sign)"),
        ("bias 0.0", "bias 2.5", "bias: 0.0 -> 2.5 (was zero)"),
        ("p 0.75", "p 0.00075", "p: 0.75 -> 0.00075 (x0.001)"),
        ("period: 2.01 s", "period: 4.02 s", "period: 2.01 s -> 4.02 s (+100%)"),
        ("gap 0.000 acc 0.95", "gap 0.001 acc 0.76", "acc: 0.95 -> 0.76 (-20%)"),
    ],
)
def test_the_largest_move_has_its_label_and_size(old, new, said):
    assert largest(old, new) == said


def test_the_numbers_of_two_different_things_are_no_move():
    (found,) = compared("best: 1\nforest 0.91", "best: 1\nboost 0.45").differences
    assert (found.kind, found.moves) == ("number", [])


@pytest.mark.parametrize("seed", range(30))
def test_any_edit_of_numbers_can_be_put_into_words(seed):
    rng = random.Random(seed)
    numbers = ["0", "-0.0", "1e999", "1e-999", "0e999", "nan", "-inf", "1,000", "12,345.5", ".5"]
    pieces = [*numbers, "5.", "3s", *"%x[],\n\t"]
    for _ in range(20):
        old = rng.choices(pieces, k=8)
        new = [rng.choice(pieces) if rng.random() < 0.3 else piece for piece in old]
        for found in compared(" ".join(old), " ".join(new)).differences:
            assert excerpt([found]).diff
            assert not found.moves or found.moves[0].new in moves.with_size(found)


@pytest.mark.parametrize(("lines", "place"), [(300, 299), (300, 150), (8000, 7999), (8000, 5000)])
def test_a_collapse_is_shown_in_a_log_in_which_everything_moves(lines, place):
    def log(factor, collapse):
        values = [factor * (2 + n / lines) * (collapse if n == place else 1) for n in range(lines)]
        return "\n".join(f"epoch {n} of the training: loss {v:.4f}" for n, v in enumerate(values))

    found = compared(log(1, 1), log(1.01, 0.5)).differences
    short = excerpt(found)
    assert f"epoch {place} " in short.old
    assert f"+ epoch {place} " in short.diff
    assert moves.size_in_words(found[0].moves[0]) in ("-49%", "-50%")


def as_html(frame):
    return shown(html=frame.to_html(), plain=repr(frame))


def runs_table(value):
    levels = [["iris", "wine"], [10, 20], ["adam", "sgd"]]
    index = pd.MultiIndex.from_product(levels, names=["data", "size", "solver"])
    frame = pd.DataFrame(0.25, index, [f"metric {name}" for name in "abcdefghijklmn"])
    frame.iloc[7, 12] = value
    return frame


@pytest.mark.parametrize("show", [as_html, pd.DataFrame.to_string])
def test_a_value_is_named_by_all_the_levels_of_its_index(show):
    old, new = show(runs_table(0.5)), show(runs_table(0.75))
    assert largest(old, new) == "wine / 20 / sgd, metric m: 0.50 -> 0.75 (+50%)"
    heading, *_, row = excerpt(compared(old, new).differences).diff.split("\n")
    assert heading.split() == "data | size | solver | ... | metric m".split()  # noqa: SIM905
    assert row.split() == "+ wine | 20 | sgd | ... | 0.75".split()  # noqa: SIM905


@pytest.mark.parametrize("show", [as_html, pd.DataFrame.to_string])
def test_a_row_is_named_by_a_later_column(show):
    def frame(score):
        numbers = {"seed": [7, 7], "depth": [3, 3]}
        return pd.DataFrame(numbers | {"model": ["svm", "tree"], "n": 5, "score": [0.5, score]})

    assert largest(show(frame(0.8)), show(frame(0.4))) == "tree, score: 0.8 -> 0.4 (-50%)"


def test_a_table_with_rules_is_read_too():
    table = "| model | depth | score |\n|:------|------:|------:|\n| svm   |     3 |  0.50 |\n"
    table += "| tree  |     3 |  {} |"
    said = largest(table.format("0.80"), table.format("0.40"))
    assert said == "tree, score: 0.80 -> 0.40 (-50%)"


def test_an_inserted_column_leaves_the_other_values_in_their_columns():
    old = pd.DataFrame({"a": [1.5, 2.5], "b": [3.5, 4.5], "c": [5.5, 6.5]}, ["x", "y"])
    new = old.assign(c=[5.5, 13.0])
    new.insert(1, "extra", [7.5, 8.5])
    found = compared(as_html(old), as_html(new))
    assert [new for _, new in edits(found)] == ["extra", "7.5", "8.5", "13.0"]
    assert moves.with_size(found.differences[0]) == "y, c: 6.5 -> 13.0 (+100%)"


@pytest.mark.parametrize("ignore_index", [True, False])
def test_a_reordered_leaderboard_names_the_score_that_moved(ignore_index):
    def board(boost):
        frame = pd.DataFrame({"model": ["forest", "svm", "boost"], "score": [0.91, 0.88, boost]})
        return as_html(frame.sort_values("score", ascending=False, ignore_index=ignore_index))

    found = compared(board(0.80), board(0.96))
    assert moves.with_size(found.differences[0]) == "boost, score: 0.80 -> 0.96 (+20%)"
    assert ("3rd", "1st") in edits(found)


@pytest.mark.parametrize("seed", range(20))
def test_lining_tables_up_hides_no_other_order_and_invents_no_move(seed):
    rng = random.Random(seed)
    old = pd.DataFrame({c: [rng.random() for _ in "wxyz"] for c in "abc"}, list("wxyz"))
    new = old.loc[rng.sample("wxyz", rng.choice([4, 4, 3])), rng.sample("abc", 3)]
    found = compared(as_html(old), as_html(new), same_machine=seed % 2).differences
    assert bool(found) == (not old.equals(new))
    assert not any(difference.moves for difference in found)


def test_a_matrix_in_latex_shows_its_values():
    def matrix(digits, space="-1em"):
        first = rf"-1.&\hspace{{{space}}}25&\hspace{{-1em}}\phantom{{\cdot}}"
        second = rf"3.&\hspace{{-1em}}{digits}&\hspace{{-1em}}\cdot10^{{-5}}"
        source = rf"$$\left[\begin{{array}}{{rllrll}}{first}&{second}\\\end{{array}}\right]$$"
        return shown(**{"text/latex": source, "plain": "<StateSpace>"})

    short = excerpt(compared(matrix(75), matrix(25)).differences)
    assert (short.old, short.new) == ("-1.25 & 3.75e-5", "-1.25 & 3.25e-5")
    assert compared(matrix(75), matrix(75, "-2em")).differences


def test_a_mime_type_that_comes_or_goes_is_named():
    plain, rich = shown(plain="Fit(loss=0.5)"), shown(plain="Fit(loss=0.5)", html="<b>A fit</b>")
    short = excerpt(compared(plain, rich).differences)
    assert (short.old, short.new) == ("text/plain", "text/html, text/plain")
    assert short.diff == "- text/plain\n+ text/html, text/plain\n+ A fit"
    assert largest(rich, shown(plain="Fit(loss=2.0)")) == "Fit(loss: 0.5 -> 2.0 (x4)"


def plot(xs=(0.5, 9.5), label="loss"):
    figure, file = matplotlib.figure.Figure(figsize=(4, 3)), io.BytesIO()
    axes = figure.subplots()
    axes.set(xlim=(0, 10), ylim=(0, 10))
    axes.scatter(xs, (0.5, 9.5))
    axes.set_ylabel(label, rotation=0, ha="right")
    figure.savefig(file, format="png", bbox_inches="tight")
    return shown(png=base64.b64encode(file.getvalue()).decode())


def test_each_changed_place_of_a_plot_has_an_outline():
    (found,) = compared(plot(), plot(xs=(1, 9))).differences
    upper, lower = found.new_boxes
    assert upper.left > 0.8 > 0.2 > upper.bottom
    assert lower.right < 0.35 < 0.7 < lower.top


def test_a_label_that_got_wider_or_narrower_has_an_outline():
    narrow, wide = plot(), plot(label="validation loss")
    (grown,), (shrunk,) = compared(narrow, wide).differences, compared(wide, narrow).differences
    (box,) = grown.new_boxes
    assert box.right < 0.3 < box.top < box.bottom < 0.6
    assert shrunk.old_boxes == [pytest.approx(box, abs=0.01)]
