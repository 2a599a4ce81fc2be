"""Random edits, commits, checkouts and syncs lose no edit.

Each edit adds or removes a unique word. A ledger beside each file records, for every word,
when it was last added or removed in that file, and git carries the ledger wherever it carries
the file. After a sync, both files must hold just the words whose latest entry is an addition.

One thing cannot be told from content: that a word was removed, once neither git nor a usable
note shows that both files ever had it. Such a word may come back, but only after git rewrote
the files, and games in which notes get deleted remove only words of the first commit.
"""

import itertools
import json
import random
import re
import shutil

import pytest

from support import code, markdown

SIDES = ("ipynb", "text")


def is_original(word):
    return len(word) == len("word0")


class Game:
    def __init__(self, work, seed):
        self.work, self.random = work, random.Random(seed)
        self.clock = itertools.count(10)
        self.last_rewrite = 0
        self.forgets = seed % 2
        work.pair(*map(self.cell, range(5)), style=self.random.choice(["md:myst", "py:percent"]))
        for side in SIDES:
            self.save(side, {f"word{number}": [0, True] for number in range(5)})
        work.commit()
        self.commits = [work.git("rev-parse", "HEAD")]
        self.sync()

    def cell(self, number):
        return self.random.choice([code, markdown])(f"word{number}", id=f"cell{number}")

    def ledger(self, side):
        return json.loads(self.work.read(f"{side}.ledger"))

    def save(self, side, ledger):
        self.work.write(f"{side}.ledger", ledger)

    def words(self, side):
        return re.findall(r"word\d+", self.work.read(self.work.file(side)))

    def enter(self, side, ledger):
        """Save the ledger with new entries wherever the file differs from it."""
        present, now = set(self.words(side)), next(self.clock)
        for word in sorted(present ^ {word for word, (_, is_in) in ledger.items() if is_in}):
            ledger[word] = [now, word in present]
        self.save(side, ledger)

    def edit(self):
        side = self.random.choice(SIDES)
        self.work.change(side, lambda cells: self.change(side, cells))
        self.enter(side, self.ledger(side))

    def change(self, side, cells):
        index = self.random.randrange(len(cells))
        words = "".join(cells[index]["source"]).split()
        may_remove = not self.forgets or all(map(is_original, words))
        action = self.random.choice(["extend", "extend", "add", "move", "delete", "shorten"])
        if action == "add":
            cells.insert(index, self.cell(next(self.clock)))
        elif action == "move":
            cells.insert(self.random.randrange(len(cells)), cells.pop(index))
        elif action == "delete" and may_remove and len(cells) > 2:
            del cells[index]
        elif action == "shorten" and may_remove and len(words) > 1:
            cells[index]["source"] = "\n".join(words[:-1])
        else:
            cells[index]["source"] = "\n".join([*words, f"word{next(self.clock)}"])

    def sync(self):
        ours, theirs = map(self.ledger, SIDES)
        merged = {w: max(ours.get(w, [-1]), theirs.get(w, [-1])) for w in sorted(ours | theirs)}
        status = self.work.sync(expect=None).status
        if status == 0:
            self.judge(merged)
        else:
            self.work.sync("--prefer", self.random.choice(SIDES))
        assert self.words("ipynb") == self.words("text")
        self.enter("ipynb", merged)
        self.save("text", merged)
        return status

    def judge(self, ledger):
        words = self.words("ipynb")
        assert len(words) == len(set(words))
        assert {word for word, (_, is_in) in ledger.items() if is_in} <= set(words)
        for word in words:
            when, is_in = ledger[word]
            assert is_in or (when < self.last_rewrite and not is_original(word))

    def rewrite(self, *command):
        self.work.git(*command)
        self.last_rewrite = next(self.clock)

    def commit(self):
        self.work.commit()
        self.commits.append(self.work.git("rev-parse", "HEAD"))

    def stage(self):
        self.work.git("add", "-A")

    def checkout(self):
        self.rewrite("checkout", "-qf", self.random.choice(self.commits))

    def discard_one_file(self):
        side = self.random.choice(SIDES)
        if not self.work.git("diff", "--", self.work.file(side)):
            return
        self.rewrite("checkout", "--", self.work.file(side), f"{side}.ledger")
        self.sync()  # Edited and committed first, it would pass for an edit of the synced file.

    def stash(self):
        self.rewrite("stash")
        if self.work.git("stash", "list") and self.random.random() < 0.5:
            self.work.git("stash", "pop")
        self.work.git("stash", "clear")

    def forget(self):
        if self.forgets:
            shutil.rmtree(self.work / ".nbpress-cache", ignore_errors=True)

    def play(self, steps):
        rare = [self.stage, self.checkout, self.discard_one_file, self.stash, self.forget]
        for move in self.random.choices(
            8 * [self.edit] + 5 * [self.sync] + 2 * [self.commit] + rare, k=steps
        ):
            move()
        self.sync()


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 150))]
)
def test_no_edit_is_lost(work, seed):
    game = Game(work, seed)
    game.play(50)
    # Stopping loses nothing either, so show that the pair has come out of it usable.
    game.edit()
    assert game.sync() == 0
