"""Whatever git does between two syncs, edits that do not conflict are merged, and none is lost.

In the seeded games a model follows each git command, so it knows the true merge base. No edit
touches a cell that the other file has changed since that base. So sync must not stop, and must give
exactly the model's cells.
"""

import itertools
import random
from dataclasses import dataclass, replace

import pytest

from support import code

EITHER_SIDE = pytest.mark.parametrize(("side", "other"), [("ipynb", "text"), ("text", "ipynb")])
KEEP_THE_FILES = [
    "stash; stash pop",
    "add -A; reset",
    "add -A; restore --staged .",
    "commit -am Draft; reset HEAD~",
    "stash; SYNC; stash pop",
    "stash; checkout upstream; SYNC; checkout main; stash apply",
    "rebase --autostash upstream",
    "commit -am Draft; SYNC; reset HEAD~; rebase --autostash upstream",
]


@pytest.fixture
def synced(repo):
    """A pair with a synced edit that is not committed, and a branch that changes another cell."""
    repo.git("checkout", "-qb", "upstream")
    for name in ("nb.ipynb", "nb.md"):
        repo.edit(name, "Some prose.", "Other prose.")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.edit("nb.md", "a = 1", "a = 2")
    repo.sync()
    return repo


def run(work, commands):
    for command in commands.split("; "):
        work.sync() if command == "SYNC" else work.git(*command.split())


@pytest.mark.parametrize("commands", KEEP_THE_FILES)
def test_a_synced_cell_can_be_edited_again(synced, commands):
    run(synced, commands)
    synced.edit("nb.md", "a = 2", "a = 3")
    synced.edit("nb.ipynb", "b = 2", "b = 3")
    synced.sync()
    assert synced.sources()[1::2] == ["a = 3", "b = 3"]


@EITHER_SIDE
def test_a_synced_edit_is_taken_back_after_a_stash_only_with_prefer(synced, side, other):
    run(synced, "stash; stash pop")
    synced.edit(synced.file(side), "a = 2", "a = 1")
    synced.sync(expect=1)
    synced.sync("--prefer", side)
    assert "a = 1" in synced.read(synced.file(other))


def test_an_added_cell_can_be_deleted_after_a_stash(synced):
    synced.change("text", lambda cells: cells.append(code("draft()")))
    run(synced, "SYNC; stash; stash pop")
    synced.change("text", lambda cells: cells.pop())
    synced.sync()
    assert synced.sources()[1::2] == ["a = 2", "b = 2"]


def test_a_stashed_edit_is_not_reversed_by_the_note_of_its_own_sync(synced):
    synced.edit("nb.md", "b = 2", "b = 3")
    run(synced, "stash; stash apply; SYNC; reset --hard; stash pop")
    synced.sync(expect=1)
    synced.sync("--prefer", "text")
    assert synced.sources()[1::2] == ["a = 2", "b = 3"]


def test_a_conflict_over_an_uncommitted_cell_survives_a_stash(repo):
    repo.change("text", lambda cells: cells.append(code("draft()")))
    repo.sync()
    repo.edit("nb.md", "draft()", "draft()\nmore()")
    repo.change("ipynb", lambda cells: cells.pop())
    run(repo, "stash; stash pop")
    repo.sync(expect=1)
    repo.sync("--prefer", "ipynb")
    assert "draft()" not in repo.read("nb.md")


def test_the_last_sync_counts_although_both_files_have_changed_alike(synced):
    synced.change("ipynb", lambda cells: cells.append(code("draft()", id="draft")))
    synced.sync()
    synced.git("restore", "nb.ipynb")
    synced.edit("nb.md", "a = 2", "a = 1")
    assert "either could hold the edit" in synced.sync(expect=1).stderr


def test_an_unsynced_commit_conflicts_although_it_was_synced_once(repo):
    repo.edit("nb.md", "a = 1", "a = 2")
    run(repo, "checkout -qb draft; commit -am Draft; SYNC; checkout -f main; SYNC; checkout draft")
    repo.edit("nb.ipynb", "a = 1", "a = 3")
    assert "edited in both" in repo.sync(expect=1).stderr


def test_a_header_can_be_edited_again_after_a_stash(repo):
    for old, new in (("python3", "science"), ("science", "biology")):
        repo.edit("nb.md", f"name: {old}", f"name: {new}")
        repo.sync()
        run(repo, "stash; stash pop")
    assert repo.document()["metadata"]["kernelspec"]["name"] == "biology"


@pytest.mark.parametrize("commands", ["stash; stash pop", "add -A; reset"])
def test_a_real_conflict_still_stops(synced, commands):
    run(synced, commands)
    synced.edit("nb.md", "a = 2", "a = 3")
    synced.edit("nb.ipynb", "a = 2", "a = 4")
    assert "edited in both" in synced.sync(expect=1).stderr


@EITHER_SIDE
def test_an_edit_of_a_restored_file_conflicts_with_the_synced_edit(synced, side, other):
    synced.git("restore", synced.file(side))
    synced.edit(synced.file(side), "a = 1", "a = 3")
    assert "a = 2" in synced.sync(expect=1).stderr


@pytest.mark.parametrize(("prefer", "kept"), [("ipynb", "a = 1"), ("text", "a = 2")])
def test_prefer_settles_only_the_cells_in_doubt(synced, prefer, kept):
    synced.git("restore", "nb.ipynb")
    synced.edit("nb.ipynb", "Title", "Heading")
    synced.edit("nb.md", "b = 2", "b = 3")
    assert "either could hold the edit" in synced.sync(expect=1).stderr
    synced.sync("--prefer", prefer)
    assert synced.sources()[:4] == ["# Heading", kept, "Some prose.", "b = 3"]


SLOTS = 9
UPSTREAM_SLOT = 0
"""Other people edit only this cell, so that git itself never meets a conflict."""
FIXED_SLOTS = (1, 8)
DELETABLE_SLOTS = (2, 6)


@dataclass(frozen=True)
class State:
    """The source of each cell, by its slot, in the merge base and in the two files."""

    base: dict
    ipynb: dict
    text: dict

    def merged(self):
        edits = {s: self.text.get(s) for s in range(SLOTS) if self.text.get(s) != self.base.get(s)}
        return {slot: source for slot, source in sorted((self.ipynb | edits).items()) if source}

    def with_upstream(self, source):
        return State(*(cells | {UPSTREAM_SLOT: source} for cells in vars(self).values()))


class Game:
    def __init__(self, work, seed):
        self.work, self.random, self.clock = work, random.Random(seed), itertools.count()
        cells = {slot: self.source(slot) for slot in (0, 1, 2, 4, 6, 8)}
        work.pair(*map(code, cells.values()), style=self.random.choice(["md:myst", "py:percent"]))
        work.commit()
        work.git("branch", "upstream")
        self.upstream = cells
        self.state = State(cells, cells, cells)
        self.commits = [self.state]
        self.may_delete = True
        self.log = []

    def source(self, slot):
        return f"cell{slot} = step{slot}(data{slot}, version{next(self.clock)})"

    def git(self, commands):
        self.log.append(commands)
        for command in commands.split("; "):
            self.work.git(*command.split())

    def write(self, side, sources):
        cells = [code(sources[slot], id=f"c{slot}") for slot in sorted(sources)]
        self.work.change(side, lambda old: old.__setitem__(slice(None), cells))

    def edit(self):
        side, other = self.random.sample(["ipynb", "text"], 2)
        base, cells = self.state.base, dict(getattr(self.state, side))
        slot = self.random.choice([s for s in range(SLOTS) if s not in FIXED_SLOTS][1:])
        if getattr(self.state, other).get(slot) != base.get(slot):
            return
        # Cells that both files add in one place may come in either order, so only one adds any.
        # A deleted cell is not typed again, which would look like the save of an older copy.
        if slot not in cells and (side == "text" or slot in DELETABLE_SLOTS):
            return
        cells[slot] = self.source(slot)
        if slot in DELETABLE_SLOTS and self.may_delete and self.random.random() < 0.2:
            del cells[slot]
            self.may_delete = False
        self.log.append(f"{side}: {slot} is {cells.get(slot)}")
        self.write(side, cells)
        self.state = replace(self.state, **{side: cells})

    def sync(self):
        self.log.append("SYNC")
        outcome, cells = self.work.sync(expect=None), self.state.merged()
        story = "\n".join([*self.log, outcome.text])
        assert outcome.status == 0, story
        assert self.work.sources() == list(cells.values()), story
        self.state = State(cells, cells, cells)

    def commit(self):
        self.sync()
        self.git("commit -qam Change --allow-empty")
        self.commits.append(self.state)

    def stage(self):
        self.git("add -A")

    def unstage(self):
        self.git(self.random.choice(["add -A; reset", "reset", "restore --staged ."]))

    def uncommit(self):
        if len(self.commits) > 1:
            self.commits.pop()
            self.git(f"reset {self.random.choice(['--soft', '--mixed'])} HEAD~")

    def discard(self):
        self.git(self.random.choice(["reset --hard", "stash; stash clear"]))
        self.state = self.commits[-1]

    def stash(self):
        if self.state == self.commits[-1]:
            return
        stashed, self.state = self.state, self.commits[-1]
        self.git("stash")
        if self.random.random() < 0.5:
            self.edit()
            self.sync()
            self.git("reset --hard")
        self.git(self.random.choice(["stash pop", "stash pop --index"]))
        self.state = stashed

    def rebase(self):
        source = self.source(UPSTREAM_SLOT)
        self.git("worktree add -q ../upstream upstream")
        for name in ("nb.ipynb", self.work.twin):
            self.work.edit(f"../upstream/{name}", self.upstream[UPSTREAM_SLOT], source)
        self.git("-C ../upstream commit -qam Upstream; worktree remove ../upstream")
        self.git("rebase --autostash --keep-empty upstream")
        self.upstream = self.upstream | {UPSTREAM_SLOT: source}
        self.state = self.state.with_upstream(source)
        self.commits = [commit.with_upstream(source) for commit in self.commits]

    def play(self, rounds):
        commands = [self.commit, self.stage, self.unstage, self.uncommit, self.discard]
        commands += [self.stash, self.stash, self.rebase]
        for _ in range(rounds):
            for move in self.random.choices(commands + 6 * [self.edit], k=4):
                move()
            self.edit()
            self.sync()


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 60))]
)
def test_sync_stops_only_for_a_conflict(work, seed):
    Game(work, seed).play(8)
