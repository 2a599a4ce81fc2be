"""Which cells are reported, and as what."""

import json
import random

import pytest

from support import code, notebook, stream


def cell(source, printed=None, **stated):
    outputs = [] if printed is None else [stream(f"{printed}\n")]
    return code(source, outputs=outputs, **({"metadata": {"nbpress": stated}} if stated else {}))


@pytest.fixture
def between(built, changes):
    def run(old, new, **metadata):
        built("old", {"a": notebook(*old)})
        built("new", {"a": notebook(*new, **metadata)})
        return [(number, kind) for _, number, kind in changes("old", "new")]

    return run


A, B, C = cell("print(loss())", 1.198), cell("x.shape", (3, 4)), cell("describe(model)", "linear")


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (["New prose", A, "More", B, C], []),
        ([C, A, B], []),
        ([cell("import os"), A, B, C], []),
        ([cell("print(compute_loss())", 1.198), B, C], []),
        (["Prose", cell("print(loss())", 1.392), B, C], [(2, "output")]),
        ([cell("print( loss() )  # tidied", 1.392), B, C], [(1, "output")]),
        ([cell("print(loss(2))", 1.392), B, C], [(1, "code")]),
        ([A, cell("len(rows)", 7), C], [(2, "code")]),
        ([cell("len(rows)", 7), A, B, C], [(1, "added")]),
        ([cell("print(loss())", 9.5), A, B, C], [(1, "added")]),
        ([cell("len(rows)", 7), cell("print(loss(2))", 2), B, C], [(1, "added"), (2, "code")]),
        ([A, C], [(2, "removed")]),
        ([A, cell("x.shape"), C], [(2, "output")]),
        ([cell("print(loss())", 1.392, cell=9), B, C], [(9, "output")]),
        ([cell("print(loss())", 1.392, cell=1, varies=True), B, C], []),
    ],
)
def test_cells_are_matched_by_content(between, new, expected):
    assert between([A, B, C], new) == expected


def test_the_new_page_gives_the_tolerance(between):
    assert between([A], [cell("print(loss())", 1.25)], nbpress={"tolerance": 0.1}) == []
    assert between([A], [cell("print(loss())", 1.1981)], nbpress={"tolerance": 0}) != []


def test_a_page_that_was_not_run_is_named_and_not_compared(built, folder):
    built("old", {"a": notebook(A), "b": notebook(A)})
    built(
        "new", {"a": notebook(cell("print(loss())"), nbpress={"not_run": True}), "b": notebook(A)}
    )
    printed = folder.call("diff", "old", "new").stdout
    assert printed == "No output differs in 1 notebook. Not compared: a (not run).\n"


def test_equal_pages_that_were_not_run_do_not_pass_for_checked(folder, built):
    for name in ("old", "new"):
        built(name, {"a": notebook(cell("f()"), nbpress={"not_run": True})})
    printed = folder.call("diff", "old", "new", expect=2).stdout
    assert printed == "Nothing was compared. Not compared: a (not run).\n"


def test_a_recorded_cell_whose_rehearsals_never_agree_is_named(between, folder):
    assert between([A], [cell("print(loss())", 1.198, cell=1, unsteady=True)]) == []
    assert "a, cell 1 (varies from run to run" in folder.call("diff", "old", "new").stdout


def test_only_a_new_divergence_is_a_change(between, folder):
    def diverged(value):
        runs = {"old": [stream("0.5\n")], "new": [stream(f"{value}\n")]}
        return cell("print(loss())", 1.198, cell=1, diverged=runs)

    assert between([diverged(0.7)], [diverged(0.7), "Prose"]) == []
    assert between([diverged(0.7)], [A]) == []
    assert between([diverged(0.7)], [diverged(0.9)]) == [(1, "output")]
    assert between([A], [diverged(0.7)]) == [(1, "output")]
    printed = folder.call("diff", "old", "new", expect=1).stdout
    assert "other output in a test run" in printed
    assert "- 0.5\n  + 0.7" in printed
    (change,) = json.loads(folder.call("diff", "old", "new", "--json", expect=1).stdout)["changes"]
    assert (change["rehearsal"], change["old"], change["new"]) == (True, "0.5", "0.7")


def test_whole_pages(built, changes):
    built("old", {"gone": notebook(A), "kept": notebook(A)})
    built("new", {"guide/fresh": notebook(A), "kept": notebook(A)})
    assert changes("old", "new") == [("gone", None, "removed"), ("guide/fresh", None, "added")]


@pytest.mark.parametrize("seed", range(20))
def test_one_inserted_cell_is_one_change(between, seed):
    rng = random.Random(seed)
    sources = ["print(x)", "print(y)", "x + y", "step(x)"]
    old = [cell(rng.choice(sources), value) for value in range(rng.randrange(30))]
    place = rng.randint(0, len(old))
    new = [*old[:place], cell(rng.choice(sources), "inserted"), *old[place:]]
    assert between(old, new) == [(place + 1, "added")]
    assert between(new, old) == [(place + 1, "removed")]
