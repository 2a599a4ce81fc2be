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
    "x = [*y] if flag else x + ['j']",
    "y = ['k']",
]


@pytest.mark.parametrize("seed", range(60))
def test_python_itself_agrees(folder, seed):
    chance = random.Random(seed)
    forms = ["{}", "{}", "if flag:\n {}", "if flag:\n pass\nelse:\n {}", "for _ in 'ab':\n {}"]
    lines = [chance.choice(forms).format(chance.choice(CHANGES)) for _ in range(4)]
    text = "\n".join(["x = []; y = []", *lines])
    guess = sphinx_conf.Conf(folder.write("conf.py", text)).guess("x")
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


@pytest.mark.parametrize("change", ["x.insert(0, 'b')", "x.remove('a')", "x[0] = 'b'", "x *= 2"])
def test_any_other_change_makes_a_value_computed(folder, change):
    assert sphinx_conf.Conf(folder.write("conf.py", f"x = ['a']\n{change}")).is_computed("x")


def test_a_computed_value_is_what_the_last_build_found(folder):
    def pages():
        return [source.docname for source in Project.find(folder.root).sources]

    def cache():
        return {path: path.stat().st_mtime_ns for path in (folder / ".nbpress-cache").rglob("*")}

    folder.site("exclude_patterns = list({name + '.ipynb' for name in 'abc'})\n")
    for name in "ad":
        folder.write(f"docs/{name}.ipynb", notebook("# T"))
    assert pages() == ["a", "d"]
    folder.build()
    assert pages() == ["d"]
    before = cache()
    folder.build()
    assert cache() == before
    folder.edit("docs/conf.py", "'abc'", "'bc'")
    assert pages() == ["a", "d"]


def test_a_value_that_would_fill_the_memory_is_unknown(folder):
    conf = folder.write("conf.py", "x = ['a']\n" + "x = x + x\n" * 60 + "y = 'a' * 10**12")
    values = sphinx_conf.Conf(conf)
    assert values.is_computed("x")
    assert values.is_computed("y")


def test_modules_that_import_each_other_are_read(folder):
    folder.write("shared.py", "from conf import *\nx = 1")
    assert sphinx_conf.Conf(folder.write("conf.py", "from shared import *")).values["x"] == 1


def test_a_format_whose_reader_is_unknown_is_left_out(folder):
    conf = folder.write("conf.py", "formats = {'.a': [read], '.b': ('json.loads', {})}")
    assert sphinx_conf.Conf(conf).values["formats"] == {".b": ["json.loads", {}]}
