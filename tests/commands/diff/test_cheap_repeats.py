"""A difference is confirmed with as little work as is safe."""

import itertools
import json
import random

import pytest

from nbpress._commands.diff.track_record import runs_needed
from nbpress._compare import Rules, compare
from support import Folder, code, notebook
from support.comparing import printed

NUMBERS = "1.198", "1.392"
SHOW = "import mylib\nprint(mylib.VALUE)"


def project(folder, *cells, values=NUMBERS, settings=""):
    site = folder.site(settings=settings)
    site.write("docs/mylib.py", f"VALUE = {values[0]}")
    site.write("docs/a.ipynb", notebook(*map(code, cells)))
    site.commit()
    site.write("docs/mylib.py", f"VALUE = {values[1]}")
    return site


def diff(site, jobs="2"):
    """Return the confirmed cells, and what was said after the first runs."""
    outcome = site.call("diff", "HEAD", "--json", expect=1, NBPRESS_JOBS=jobs)
    found = json.loads(outcome.stdout)
    assert found["not_compared"] == []
    lines = outcome.stderr.splitlines()
    said = list(itertools.dropwhile(lambda line: not line.startswith("not yet"), lines))
    return [change["cell"] for change in found["changes"] if change["confirmed"]], said


def events(said):
    words = (line.split()[0] for line in said)
    return [word for word in words if word in ("running", "finished")]


def cells_repeated(site):
    entries = (file for file in (site / ".nbpress-cache/runs").glob("*.json"))
    return sorted(len(json.loads(file.read_text())["result"]["outputs"]) for file in entries)


def test_a_plain_change_shows_at_once_and_takes_one_short_repeat_of_both_sides_together(folder):
    scratch = "import tempfile\nwith tempfile.NamedTemporaryFile() as file:\n    file.write(b'1')"
    site = project(folder, scratch, SHOW, "print('later', max(mylib.VALUE, 2.113))")
    cells, said = diff(site)
    assert cells == [2]
    assert said[0] == "not yet confirmed: a, cell 2: 1.198 -> 1.392 (what changed: docs/mylib.py)"
    assert events(said) == ["running", "running", "finished", "finished"]
    assert cells_repeated(site) == [2, 2, 3, 3]
    assert events(diff(site)[1]) == []

    # The old side's repeat stopped too early to vouch for the later cell.
    site.write("docs/mylib.py", "VALUE = 2.871")
    cells, said = diff(site, jobs="1")
    assert cells == [2, 3]
    assert events(said) == ["running", "finished", "running", "finished"]


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("import os\nos.mkdir(OUTSIDE)", "os.rmdir(OUTSIDE)"),
        ("import socket\nserver = socket.create_server(('127.0.0.1', 0))", "server.close()"),
        ("shown = display('waiting', display_id=True)", "shown.update(mylib.VALUE)"),
    ],
)
def test_a_run_that_is_not_self_contained_repeats_whole_and_alone(tmp_path, first, last):
    outside = f"OUTSIDE = {str(tmp_path / 'lock')!r}"
    site = project(Folder(tmp_path / "project"), f"{outside}\n{first}", SHOW, last)
    cells, said = diff(site)
    assert cells == ([1, 2] if "display" in first else [2])
    assert events(said) == ["running", "finished", "running", "finished"]
    assert cells_repeated(site) == [3, 3, 3, 3]


def test_an_exclusive_notebook_repeats_alone(folder):
    site = project(folder, SHOW, settings='[[policy]]\nmatch = "docs/a.*"\nexclusive = true\n')
    assert events(diff(site)[1]) == ["running", "finished", "running", "finished"]


def test_a_notebook_that_another_comes_after_repeats_to_its_end(folder):
    policy = '[[policy]]\nmatch = "docs/b.*"\nafter = ["docs/a.ipynb"]\n'
    folder.write("docs/b.ipynb", notebook("# No code"))
    site = project(folder, SHOW, "pass", settings=policy)
    assert diff(site)[0] == [1]
    assert cells_repeated(site) == [2, 2, 2, 2]


def test_a_cell_that_repeated_in_earlier_diffs_needs_fewer_runs(folder):
    site = project(folder, SHOW, values=("'a'", "'b'"))
    repeats = [events(diff(site)[1]).count("running")]
    for word in ("'c'", "'d'"):
        site.write("docs/mylib.py", f"VALUE = {word}")
        cells, said = diff(site)
        assert cells == [1]
        repeats.append(events(said).count("running"))
    assert repeats == [6, 2, 1]


@pytest.mark.parametrize("earlier_states", [[2, 2], [4], [3, 3], [4, 3], [4, 4]])
def test_over_all_the_records_that_a_coin_can_have_its_chance_does_not_grow(earlier_states):
    chances = []
    for tosses in itertools.product(["heads", "tails"], repeat=sum(earlier_states)):
        rest = iter(tosses)
        earlier = [printed(*itertools.islice(rest, runs)) for runs in earlier_states]
        runs = runs_needed(4, earlier, Rules())
        chances.append(2 / 4**runs)  # All heads on one side, and all tails on the other.
    assert sum(chances) / len(chances) <= 1 / 128


def passes_for_a_change(toss, earlier_states):
    """Compare two sides with the same random code, as `PagePair` does."""
    earlier = [printed(*(toss() for _ in range(runs))) for runs in earlier_states]
    old, new = [], []
    while True:
        old += printed(toss())
        new += printed(toss())
        found = compare(old, new, Rules(), same_machine=True)
        if not found.differences:
            return False
        if len(new) > 1 and len(new) >= runs_needed(found.runs_needed, earlier, Rules()):
            return True


@pytest.mark.parametrize("earlier_states", [[], [4], [4, 3]])
def test_a_fair_coin_passes_for_a_change_at_most_once_in_128(earlier_states):
    rng, trials = random.Random(0), 2560
    passed = sum(
        passes_for_a_change(lambda: rng.choice(["heads", "tails"]), earlier_states)
        for _ in range(trials)
    )
    is_record_used = sum(earlier_states) - len(earlier_states) >= 3
    # One in 128 is 20 of these, give or take 4.5. With a record, 15 are expected at most.
    assert passed <= (20 if is_record_used else 28)
