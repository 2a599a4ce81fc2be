"""On one machine, whatever repeats and differs is a change. Across machines, less is."""

import base64
import io
import random

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nbpress._compare import Rules, Run, compare
from nbpress._compare.excerpts import excerpt
from nbpress._compare.noise import moved_logging_calls
from support import stream
from support.comparing import edits, shown


def as_run(outputs):
    return Run([stream(outputs)] if isinstance(outputs, str) else outputs)


def here(old, new, **rules):
    """Compare as `nbpress diff REF` does. A side is its outputs, or a function that makes them."""
    sides = [], []
    for _ in range(4):
        for runs, side in zip(sides, (old, new), strict=True):
            runs.append(as_run(side() if callable(side) else side))
        found = compare(*sides, Rules(**rules), same_machine=True)
        if found.runs_needed <= len(sides[1]):
            return found
    pytest.fail("four runs of each side were not enough")


def elsewhere(old, new):
    return compare([as_run(old)], [as_run(new)], Rules())


def kinds(comparison):
    return [difference.kind for difference in comparison.differences]


def logged(text):
    return [stream(text, "stderr")]


def html(source):
    return shown(html=source)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, "PNG")
    return shown(png=base64.b64encode(file.getvalue()).decode())


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("9.80665", "9.81155", "digits"),
        ("acc 0.9991", "acc 0.9983", "digits"),
        ("loss 0.123", "loss 0.124", "digits"),
        ("error 0.0", "error 2.2e-16", "digits"),
        ("[0. 1.]", "[-0. 1.]", "digits"),
        ("1.5", "1.50", "digits"),
        ("period: 2.0061 s", "period: 2.0062 s", "digits"),
        ("radius 8.4e-16", "radius 5.2e-15", "number"),
    ],
)
def test_a_small_difference_counts_here_and_is_excused_elsewhere(old, new, kind):
    found = here(old, new)
    assert (kinds(found), found.excused) == ([kind], 0)
    found = elsewhere(old, new)
    assert (kinds(found), found.excused) == ([], 1)


@pytest.mark.parametrize("seed", range(5))
def test_only_a_tiny_value_is_round_off_whatever_stands_beside_it(seed):
    rng = random.Random(seed)
    for _ in range(100):
        large = f"{10 ** rng.uniform(0, 30):.2e}"
        value = 10 ** rng.uniform(-4.9, 3)
        other = value * rng.choice([-3.5, 1.66])
        old, new = f"[{large}, {value:.4e}]", f"[{large}, {other:.4e}]"
        assert kinds(elsewhere(old, new)) == kinds(here(old, new)) == ["number"]
    assert not elsewhere("[2.1e11, 3.01e-07]", "[2.1e11, -4.99e-08]").differences


def test_a_tolerance_that_is_set_applies_here_and_counts_what_it_excuses():
    found = here("9.80665 0.9991 0.301 0.0", "9.81155 0.9983 0.499 1e-16", tolerance=1e-3)
    assert (edits(found), found.excused) == ([("0.301", "0.499"), ("0.0", "1e-16")], 2)
    both_forms = [shown(plain=f"g {g}", html=f"<p>g {g}</p>") for g in (9.80665, 9.81155)]
    assert here(*both_forms, tolerance=1e-3).excused == 1


def test_a_number_that_wobbles_is_named_and_still_shows_a_real_change():
    rng = random.Random(0)

    def sums(value, steady):
        return lambda: f"[{value + rng.gauss(0, 1e-9):.12f} {steady}]"

    found = here(sums(1.198, "2.5000001"), sums(1.198, "2.5000002"))
    assert (kinds(found), found.varied) == ([], ["the last digits of some numbers"])
    assert kinds(here(sums(1.198, 2.5), sums(1.392, 2.5))) == ["number"]


def test_a_timing_that_is_passed_over_is_named():
    found = here("took 1 s", "took 2 s")
    assert (kinds(found), found.varied) == ([], ["timings, times or ids"])


def test_how_far_a_progress_bar_got_counts_here_and_its_pace_does_not():
    stopped = logged(" 70%|███████   | 7/10 [00:01<00:00, 9.10it/s]")
    assert here(stopped, logged(" 90%|█████████ | 9/10 [00:01<00:00, 9.10it/s]")).differences
    assert not here(stopped, logged(" 70%|███▌ | 7/10 [01:12<00:08,  7.2s/it]")).differences


WARNING = "{}: RuntimeWarning: overflow in exp\n  {}\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", WARNING.format("lib.py:3", "return exp(x)")),
        ("WARNING:lib:3 retries", "WARNING:lib:4 retries"),
        ("a.py:1: UserWarning: 3 rows\n  f()", "a.py:1: UserWarning: 4 rows\n  f()"),
        ("a.py:1: UserWarning: slow\n  f()", "a.py:1: FutureWarning: slow\n  f()"),
        ("W0102 07:56:46.1 12 a.cc:5] 3 cores", "W0102 07:56:46.1 12 a.cc:5] 4 cores"),
        ("INFO load\nINFO fit", "INFO fit\nINFO load"),
    ],
)
def test_standard_error_counts_in_full_only_here(old, new):
    for sides in ((logged(old), logged(new)), (logged(new), logged(old))):
        assert here(*sides).differences
        assert not elsewhere(*sides).differences


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (WARNING.format("lib.py:3", "exp(x)"), WARNING.format("[tmp]/top/core.py:9", "exp(y)")),
        ("lib.py:1: SyntaxWarning: invalid escape sequence '\\d'\n  x = '\\d'\n", ""),
        ("W0102 07:56:46.1 12 a.cc:5] no GPU", "W0103 09:00:01.7 345 a.cc:5] no GPU"),
    ],
)
def test_the_place_and_time_of_a_warning_do_not_count(old, new):
    assert not here(logged(old), logged(new)).differences


def test_a_warning_that_does_not_repeat_is_no_change():
    once = iter([logged("WARNING building the font cache"), []])
    assert not here([], once.__next__).differences


def test_a_line_whose_wording_varies_on_one_side_is_not_new_on_the_other():
    names = iter(["ab", "cd", "ef", "gh"])

    def study(rows):
        return lambda: logged(f"A new study of {rows} rows is named {next(names)}")

    assert not here(logged("A new study of 3 rows is named xy"), study(3)).differences
    names = iter("abcdefgh")
    assert edits(here(study(3), study(4))) == [("3", "4")]


def test_a_warning_is_not_hidden_by_a_line_that_comes_and_goes():
    old = iter([logged("building the font cache"), [], [], []])
    assert edits(here(old.__next__, logged("WARNING overflow"))) == [("", "WARNING overflow")]


RECORDS = ["INFO lib:{} done", "INFO:pkg.lib:fit:{}:done", "[INFO] [lib:{}] done", "lib:{} INFO a"]


@pytest.mark.parametrize("record", RECORDS)
def test_a_records_line_number_is_guessed_where_the_code_is_unknown(record):
    assert not elsewhere(logged(record.format(9)), logged(record.format(10))).differences


@pytest.mark.parametrize("record", ["INFO step:{}", "INFO step:{} loss:0.3", "INFO:lib:{} rows"])
def test_a_number_of_the_message_is_not_taken_for_one(record):
    assert elsewhere(logged(record.format(9)), logged(record.format(10))).differences


@pytest.mark.parametrize("record", [*RECORDS, "INFO {} done", "INFO done (line {})"])
def test_where_the_code_is_known_only_a_call_that_moved_explains_a_number(record):
    old, new = logged(record.format(9)), logged(record.format(10))
    assert not here(old, new, moved_lines=frozenset({(9, 10)})).differences
    assert edits(here(old, new, moved_lines=frozenset({(9, 11)}))) == [("9", "10")]


def test_a_number_inside_a_message_counts_even_if_a_call_moved_alike():
    old, new = logged("INFO took 9 steps"), logged("INFO took 10 steps")
    assert here(old, new, moved_lines=frozenset({(9, 10)})).differences


def test_a_logging_call_is_followed_through_an_edit_and_into_another_file():
    assert moved_logging_calls([("log.info(a)", "\nlog.info(b)")]) == {(1, 2)}
    assert moved_logging_calls([("log.info(a)", ""), ("", "\n\n  log.info(a)")]) == {(1, 3)}
    assert not moved_logging_calls([("x = 1", "\nx = 1")])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("root\n  a\n    b\n  c", "root\n  a\n  b\n  c"),
        ("1 2 3\n4 5 6", "1 2\n3 4\n5 6"),
        ("   a  b\n0  1   ", "   a  b\n0     1"),
        ("a\nb", "a\n\nb"),
        ("a\tb", "a b"),
        ("a ===\nb ==", "a ===\nb ====="),
        ("a == b", "a = b"),
        ("src\n  a.py\n    b.py", "src\n  a.py\n  b.py"),
        (html("<pre>root\n  a\n    b</pre>"), html("<pre>root\n  a\n  b</pre>")),
        (html("<p>a<br>&nbsp;&nbsp;b</p>"), html("<p>a<br>b</p>")),
    ],
)
def test_layout_counts_only_here(old, new):
    found = here(old, new)
    assert kinds(found) == ["layout"]
    lines = excerpt(found.differences).diff.split("\n")
    assert [line[1:] for line in lines if line[0] == "-"] != [x[1:] for x in lines if x[0] == "+"]
    assert not elsewhere(old, new).differences


@pytest.mark.parametrize("seed", range(5))
def test_any_change_of_white_space_between_words_is_found(seed):
    rng = random.Random(seed)
    gaps = [" ", "  ", "\t", "\n", "\n  ", "\n\n"]
    for _ in range(100):
        words = rng.choices(["a", "b", "7", "2.5", "("], k=rng.randrange(2, 12))
        old = rng.choices(gaps, k=len(words) - 1)
        new = [rng.choice(gaps) if rng.random() < 0.2 else gap for gap in old]
        texts = ["".join(map(str.__add__, words, [*side, ""])) for side in (old, new)]
        found = here(*texts)
        assert kinds(found) == (["layout"] if old != new else [])
        if found.differences:
            assert excerpt(found.differences).diff


PADDED = {
    "frame": lambda t: str(pd.DataFrame({"name": ["a", "b"], "seconds": [t(), t()], "n": [1, 2]})),
    "series": lambda t: str(pd.DataFrame({"s": [t(), t()]})),
    "array": lambda t: str(np.array([t() for _ in range(30)])),
    "right": lambda t: f"{t():>12} s\n{t():>12} s",
    "box": lambda t: "┌{1}┐\n│ {0} │\n└{1}┘".format(text := f"took {t()} s", "─" * len(text)),
}


@pytest.mark.parametrize("name", PADDED)
def test_padding_that_follows_a_varying_value_is_no_change_and_hides_none(name):
    rng = random.Random(0)

    def program(scale, tree):
        def value():
            return round(scale * rng.uniform(1, 9), 6)

        return lambda: f"{PADDED[name](value)}\n\n{tree}\ntook {value()} s"

    for _ in range(20):
        assert not here(program(1, "a\n  b"), program(100, "a\n  b")).differences
        assert kinds(here(program(1, "a\n  b"), program(100, "a\nb"))) == ["layout"]


def test_padding_that_follows_a_path_or_excluded_text_is_no_change():
    assert not here("│ src/lib.py │ 3 │", "│ src/lib.py       │ 3 │").differences
    assert not here("{'a': 'data/x',\n 'b': 1}", "{'a': 'data/x', 'b': 1}").differences
    old, new = "host  n\nab    1", "host     n\nabcdefg  1"
    assert not here(old, new, varies=(r"ab\w*",)).differences


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (html('<p class="pass">t</p>'), html('<p class="fail">t</p>')),
        (html("x<sup>2</sup>"), html("x<sub>2</sub>")),
        (html("a <b>b</b> c d"), html("a b <b>c</b> d")),
        (html('<p data-n="3">t</p>'), html('<p data-n="4">t</p>')),
        (html("<style>p {color: red}</style>t"), html("<style>p {color: blue}</style>t")),
        (html("<table><td class=a>1</table>"), html("<table><td class=b>1</table>")),
        ("\x1b[32mtest\x1b[0m", "\x1b[31mtest\x1b[0m"),
        ("\x1b[32mtest\x1b[0m", "test"),
        ([stream("a"), *png([[0]])], [*png([[0]]), stream("a")]),
    ],
)
def test_markup_colour_and_order_count_only_here(old, new):
    assert kinds(here(old, new)) == ["text"]
    assert not elsewhere(old, new).differences


def test_ids_timings_and_unseen_white_space_in_markup_do_not_count():
    def card(name, seconds, space):
        return html(
            f"<style>#{name} p {{color: red}}</style><div id={name} class={name} data-for={name}>"
            f"{space}<p>took{space}<b>{seconds} s</b></p></div>"
        )

    assert not here(card("sk-1", 1, " "), card("sk-2", 2, "\n   ")).differences


def test_markup_is_named_as_varying_only_if_it_does():
    rng = random.Random(0)

    def bold():
        return html(f"<p>draw <b>{rng.random()}</b></p>")

    def wide():
        return html(f"<p data-width={rng.random()}>draw</p>")

    assert here(bold, bold).varied == ['the number after "draw"']
    assert here(wide, wide).varied == ["some markup"]


def test_a_small_change_in_one_form_does_not_hide_a_large_one_in_another():
    old = shown(plain="9.80665", html="<p class=pass>g</p>")
    assert kinds(here(old, shown(plain="9.80666", html="<p class=fail>g</p>"))) == ["text"]


def test_a_replaced_member_shows_in_a_list_whose_order_varies():
    rng = random.Random(0)

    def members(letters):
        return lambda: f"{rng.sample(letters, 6)} ['x', 'y']"

    found = here(members("abcdef"), members("abcdef"))
    assert (kinds(found), found.varied) == ([], ["the order within a list"])
    assert edits(here(members("abcdef"), members("abcdeg"))) == [("f", "g")]
    assert here(members("abcdef"), lambda: members("abcdef")().replace("x", "z")).differences


def test_a_faint_change_in_a_picture_counts_here_and_is_excused_elsewhere():
    old, new = png(np.full((40, 40), 100)), png(np.full((40, 40), 102))
    assert kinds(here(old, new)) == ["pixels"]
    for found in (elsewhere(old, new), here(old, new, tolerance=1e-3)):
        assert (kinds(found), found.excused) == ([], 1)


def test_the_size_and_colour_of_a_picture_that_varies_still_count():
    rng = np.random.default_rng(0)

    def speckled(width, height, colour):
        return Run(png(rng.integers(0, 100, (height, width, 3)) + colour))

    def against_saved(*description):
        runs = [speckled(*description) for _ in range(4)]
        found = compare([speckled(40, 40, (150, 0, 0))], runs, Rules())
        return [difference.how for difference in found.differences]

    assert against_saved(200, 80, (0, 0, 150)) == ["is 200 x 80 in size, not 40 x 40"]
    assert against_saved(40, 40, (0, 0, 150)) == ["has other colours"]
    assert against_saved(42, 40, (140, 0, 0)) == []
    of_any_size = [speckled(width, 40, (150, 0, 0)) for width in (100, 160)]
    assert not compare([speckled(40, 40, (150, 0, 0))], of_any_size, Rules()).differences


def test_so_does_the_size_of_a_drawing():
    def drawing(width, radius):
        return Run(shown(svg=f'<svg width="{width}pt" height="9pt"><circle r="{radius}"/></svg>'))

    assert not compare([drawing(40, 1)], [drawing(40, 2), drawing(40, 3)], Rules()).differences
    assert compare([drawing(40, 1)], [drawing(90, 2), drawing(90, 3)], Rules()).differences
