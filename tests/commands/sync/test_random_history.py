"""Whatever authors, editors and git do, a sync that succeeds loses no edit and revives none.

Each edit adds or removes a unique word. A ledger beside each file records, for every word, when it
was last added or removed in that file. Git and editors carry the ledger wherever they carry the
file. After a sync, both files must hold just the words whose latest entry is an addition.

Sync may stop here as often as it likes. `test_git_commands.py` shows that it does not.
"""

import itertools
import json
import random
import re

import pytest

from support import code, markdown

SIDES = ("ipynb", "text")


class Game:
    def __init__(self, work, seed):
        self.work, self.random = work, random.Random(seed)
        self.clock = itertools.count(100)
        self.log = []
        cells = [self.cell(*range(first, first + 1 + first % 4)) for first in range(0, 25, 5)]
        work.pair(*cells, style=self.random.choice(["md:myst", "py:percent"]))
        for side in SIDES:
            self.save(side, {word: [0, True] for word in self.words(side)})
        work.commit()
        self.commits = [work.git("rev-parse", "HEAD")]
        self.stashed_on = None
        self.in_editor = {}
        self.open_in_editors(*SIDES)
        self.sync()

    def cell(self, *numbers):
        source = "\n".join(f"word{number}" for number in numbers)
        return self.random.choice([code, markdown])(source, id=f"cell{numbers[0]}")

    def ledger(self, side):
        return json.loads(self.work.read(f"{side}.ledger"))

    def save(self, side, ledger):
        self.work.write(f"{side}.ledger", ledger)

    def words(self, side):
        return re.findall(r"word\d+", self.work.read(self.work.file(side)))

    def tell(self, step):
        """Add a line to the story that a failure shows."""
        shown = []
        for side in SIDES:
            text = self.work.read(self.work.file(side))
            marks = re.findall(r'(?<=word)\d+|"cell_type"|# %%|\{code-cell\}|\+\+\+', text)
            shown.append(" ".join(mark if mark.isdigit() else "|" for mark in marks))
        self.log.append(f"{step:32} {shown[0]:64} {shown[1]}")

    def enter(self, side, ledger):
        """Save the ledger with new entries wherever the file differs from it."""
        present, now = set(self.words(side)), next(self.clock)
        for word in sorted(present ^ {word for word, (_, is_in) in ledger.items() if is_in}):
            ledger[word] = [now, word in present]
        self.save(side, ledger)

    def edit(self, *actions):
        side = self.random.choice(SIDES)
        actions = actions or ("extend", "extend", "add", "move", "delete", "shorten", "take back")
        action = self.random.choice(actions)
        self.work.change(side, lambda cells: self.change(action, cells))
        self.enter(side, self.ledger(side))
        self.open_in_editors(side)
        self.tell(f"{action} in {side}")

    def change(self, action, cells):
        lines = ["".join(cell["source"]).split() for cell in cells]
        index = self.random.randrange(len(cells))
        word = self.random.choice(lines[index])
        if action == "take back":
            word = max(itertools.chain(*lines), key=lambda word: int(word.removeprefix("word")))
            index = next(number for number, words in enumerate(lines) if word in words)
            action = "shorten" if len(lines[index]) > 1 else "delete"
        words = lines[index]
        if action == "add":
            cells.insert(index, self.cell(next(self.clock)))
        elif action == "move":
            cells.insert(self.random.randrange(len(cells)), cells.pop(index))
        elif action == "delete" and len(cells) > 2:
            del cells[index]
        elif action == "shorten" and len(words) > 1:
            words.remove(word)
            cells[index]["source"] = "\n".join(words)
        else:
            words.insert(self.random.randint(0, len(words)), f"word{next(self.clock)}")
            cells[index]["source"] = "\n".join(words)

    def open_in_editors(self, *sides):
        for side in sides:
            names = self.work.file(side), f"{side}.ledger"
            self.in_editor[side] = {name: (self.work / name).read_bytes() for name in names}

    def save_without_reloading(self):
        """An editor writes the file as it was before any sync since the author's last edit."""
        side = self.random.choice(SIDES)
        for name, data in self.in_editor[side].items():
            self.work.write(name, data)
        self.tell(f"an editor saves {side}")

    def sync(self):
        ours, theirs = map(self.ledger, SIDES)
        merged = {w: max(ours.get(w, [-1]), theirs.get(w, [-1])) for w in sorted(ours | theirs)}
        status = self.work.sync(expect=None).status
        if status == 0:
            self.tell("SYNC")
            expected = sorted(word for word, (_, is_in) in merged.items() if is_in)
            assert sorted(self.words("ipynb")) == expected, "\n".join(self.log)
        else:
            side = self.random.choice(SIDES)
            self.work.sync("--prefer", side)
            self.tell(f"SYNC --prefer {side}")
        assert self.words("ipynb") == self.words("text")
        self.enter("ipynb", merged)
        self.save("text", merged)
        if status:
            self.open_in_editors(*SIDES)
        return status

    def git(self, *command):
        self.work.git(*command)
        self.tell(" ".join(command)[:32])

    def rewrite(self, *command):
        self.git(*command)
        self.open_in_editors(*SIDES)

    def commit(self):
        self.git("commit", "-qam", "Change", "--allow-empty")
        self.commits.append(self.work.git("rev-parse", "HEAD"))

    def stage(self):
        self.git("add", "-A")

    def unstage(self):
        self.git("reset", "-q")

    def checkout(self):
        self.rewrite("checkout", "-qf", self.random.choice(self.commits))

    def restore_one_file(self):
        side = self.random.choice(SIDES)
        self.rewrite("restore", self.work.file(side), f"{side}.ledger")

    def stash(self):
        """Put the edits aside, or go back to those that are."""
        if self.stashed_on:
            self.git("checkout", "-qf", self.stashed_on)
            self.rewrite("stash", "pop")
            self.stashed_on = None
            return
        self.rewrite("stash")
        if self.work.git("stash", "list"):
            self.stashed_on = self.work.git("rev-parse", "HEAD")
            if self.random.random() < 0.5:
                self.stash()

    def clean(self):
        self.git("clean", "-qfdX")

    def play(self, steps):
        moves = 9 * [self.edit] + 6 * [self.sync] + 2 * [self.commit, self.stash]
        moves += [self.stage, self.unstage, self.checkout, self.restore_one_file]
        moves += [self.clean, self.save_without_reloading]
        for move in self.random.choices(moves, k=steps):
            move()
        self.sync()


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 150))]
)
def test_no_edit_is_lost_or_revived(work, seed):
    game = Game(work, seed)
    game.play(50)
    # Stopping loses nothing either, so show that the pair has come out of it usable.
    game.edit("extend", "add")
    assert game.sync() == 0, "\n".join(game.log)
