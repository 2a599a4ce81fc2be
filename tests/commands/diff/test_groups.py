"""Changes that share a function stand under it, and many small moves are one entry."""

from nbpress._commands.diff import report, text
from nbpress._commands.diff.changes import Change, Place, SiteDiff
from nbpress._commands.diff.groups import groups_of, sections_of
from nbpress._compare import Rules, compare
from support.comparing import printed


def diff_of(*cells):
    """Each cell is what it prints in place of "1.000", and the functions that it entered."""
    changes = []
    for number, (new, *names) in enumerate(cells, 1):
        found = compare(printed("1.000"), printed(new), Rules(), same_machine=True).differences
        functions = [f"lib.py::{name}" for name in names]
        changes.append(Change(Place("a", number), "output", [], functions, differences=found))
    return SiteDiff("old", "new", 1, sorted(changes, key=lambda change: change.rank))


def arranged(*cells):
    sections = sections_of(groups_of(diff_of(*cells).changes))
    return [
        (heading, [[change.place.cell for change in group.changes] for group in groups])
        for heading, groups in sections.items()
    ]


def test_a_change_stands_under_the_rarest_function_that_it_shares():
    small = [("1.004", "step")] * 3
    large = [("0.900", "step", "predict"), ("0.700", "plot"), ("0.500", "step", "predict")]
    assert arranged(*small, *large) == [
        ("lib.py::predict", [[6], [4]]),
        ("Changed numbers", [[5]]),
        ("lib.py::step", [[1, 2, 3]]),
    ]


def test_small_moves_fold_by_their_function_and_only_when_they_are_many():
    heading = "Numbers that moved by less than 2%"
    assert arranged(("1.004",), ("1.004",)) == [(heading, [[1], [2]])]
    assert arranged(*[("1.004", name) for name in "aaabbbxyz"]) == [
        ("lib.py::a", [[1, 2, 3]]),
        ("lib.py::b", [[4, 5, 6]]),
        (heading, [[7, 8, 9]]),
    ]


def test_a_small_move_beside_a_changed_word_stays_in_view():
    cells = *[("1.004",)] * 3, ("1.004\nFAILED",)
    (_, first), _ = arranged(*cells)
    assert first == [[4]]
    overview = text.as_plain_text(diff_of(*cells)).partition("Each change follows")[0]
    assert "a, cell 4  1.000 -> 1.004; also (nothing) -> FAILED" in overview


def test_every_format_has_the_function_as_a_heading_and_as_text():
    diff = diff_of(*[("0.500", "<b>`f")] * 4)
    assert "\n== lib.py::<b>`f ==\n" in text.as_plain_text(diff)
    assert "\n### `` lib.py::<b>`f ``\n" in text.as_markdown(diff)
    assert "<h2><code>lib.py::&lt;b&gt;`f</code></h2>" in report.as_fragment(diff, {})
