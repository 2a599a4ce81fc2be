"""The globs that `init` writes say the same as a list of files."""

import random
import tomllib

import pytest

from nbpress._base import globs
from nbpress._commands.init.policy import globs_by_label, globs_for_just
from support import code, notebook, stream

FOLDERS = ["", "a/", "a/b/", "a/b/c/", "a/d/", "e [1]/"]


def random_labels(seed, size, choices):
    chance = random.Random(seed)
    names = (
        f"{chance.choice(FOLDERS)}n*{n}{chance.choice(['.ipynb', '.md'])}" for n in range(size)
    )
    return {name: chance.choice(choices) for name in names}


def label_of(name, entries, default):
    return next((label for label, patterns in entries if globs.matches(name, patterns)), default)


@pytest.mark.parametrize("seed", range(40))
def test_each_file_gets_its_label(seed):
    labels = random_labels(seed, 30, ["run", "saved", "saved", "none"])
    entries = globs_by_label(labels, "run")
    assert {name: label_of(name, entries, "run") for name in labels} == labels
    saved = {name for name in labels if labels[name] == "saved"}
    patterns = globs_for_just(saved, labels)
    assert {name for name in labels if globs.matches(name, patterns)} == saved


def test_a_tree_of_saved_notebooks_takes_one_glob(folder, init):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']")
    for number in range(89):
        saved = notebook(code("print(1)", outputs=[stream("1\n")]))
        folder.write(f"docs/examples/part{number % 7}/n{number}.ipynb", saved)
    folder.write("docs/examples/part1/clean.ipynb", notebook(code("1")))
    told = init("--write").splitlines()
    assert tomllib.loads(folder.read("docs/nbpress.toml"))["policy"] == [
        {"match": "docs/examples/part1/clean.ipynb", "mode": "run"},
        {"match": "docs/examples/**", "mode": "saved"},
    ]
    assert told[-1] == "90 notebooks: 1 run in the build, 89 with saved outputs."
