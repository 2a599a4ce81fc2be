"""The reader of conf.py, which serves every command."""

import random

import pytest

from nbpress._project import sphinx_conf
from nbpress._project.project import Project
from support import notebook

CHANGES = [
    "x = ['a', 'b']",
    "x += ['c']",
    "x = x + ['d'] + y",
    "x = [*y, *x]",
    "x.append('e')",
    "x.extend(('f', 'g'))",
    "x.insert(0, 'h')",
    "x.append('i'); x.remove('i')",
    "x = list(y) if flag else x + ['j']",
    "y = ['k']",
]


@pytest.mark.parametrize("seed", range(60))
def test_python_itself_agrees(folder, seed):
    chance = random.Random(seed)
    forms = ["{}", "{}", "if flag:\n {}", "if flag:\n pass\nelse:\n {}", "for _ in 'ab':\n {}"]
    lines = [chance.choice(forms).format(chance.choice(CHANGES)) for _ in range(4)]
    text = "\n".join(["x = []; y = []", *lines])
    guess = sphinx_conf.read(folder.write("conf.py", text)).guess("x")
    assert guess.is_open <= ("for" in text)
    for flag in (False, True):
        names = {"flag": flag}
        exec(text, names)
        assert guess.is_open or names["x"] in guess.values


def test_the_command_line_follows_changes_to_a_list(folder):
    folder.site("exclude_patterns = [unknown(), 'a']\nexclude_patterns.append('drafts')\n")
    for name in ("a/one", "drafts/two", "three"):
        folder.write(f"docs/{name}.ipynb", notebook("# T"))
    assert [source.docname for source in Project.find(folder.root).sources] == ["three"]


def test_a_value_that_would_fill_the_memory_is_unknown(folder):
    conf = folder.write("conf.py", "x = ['a']\n" + "x = x + x\n" * 60 + "y = 'a' * 10**12")
    values = sphinx_conf.read(conf)
    assert values.is_computed("x")
    assert values.is_computed("y")


def test_modules_that_import_each_other_are_read(folder):
    folder.write("shared.py", "from conf import *\nx = 1")
    assert sphinx_conf.literal_values(folder.write("conf.py", "from shared import *"))["x"] == 1


def test_a_format_whose_reader_is_unknown_is_left_out(folder):
    conf = folder.write("conf.py", "formats = {'.a': [read], '.b': ('json.loads', {})}")
    assert sphinx_conf.literal_values(conf)["formats"] == {".b": ["json.loads", {}]}
