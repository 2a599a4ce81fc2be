"""A run depends on the functions that it entered, and on all that an import runs."""

import json
import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from nbpress._run.cache.module_parts import TOP_LEVEL, changed_functions, split, text_of
from nbpress._run.cache.reach import lines_named
from nbpress._run.cache.versions import release_digest, shows_release, shows_whole_number
from support import Folder, code, notebook, results

by_functions = pytest.mark.skipif(not hasattr(sys, "monitoring"), reason="It takes Python 3.12.")

LIBRARY = '''\
"""A small library."""
import functools, logging, warnings

SCALE = 2

def doubled(function):
    @functools.wraps(function)
    def wrapper(*values):
        return 2 * function(*values)
    return wrapper

def helper(x, offset=3):
    """Add the offset to it."""
    return x + offset + 4

def used(x):
    return helper(x) * SCALE + 5

def unused(x):
    """Nothing calls this one."""
    return x * 6

@doubled
def decorated(x):
    return x + 7

def lazy():
    yield 8

def described():
    """It returns nine.
    Units: m/s
    """
    return 9

def units(function):
    return getattr(function, "__doc__", "").split("Units:")[1]

def bare():
    return 10

def in_worker(x):
    return x + 11

def inspected():
    return 12

def noisy():
    logging.getLogger("mylib").warning("noted")

def warns():
    warnings.warn("careful")  # This line is shown.

class Model:
    size = 13

    def step(self):
        return (lambda: self.size + 14)()

    @property
    def loss(self):
        return 15

    @loss.setter
    def loss(self, value):
        self.size = value + 16

    def idle(self):
        return 17
'''
NEIGHBOURS = {
    "table": "import mylib\nUNITS = mylib.described.__doc__.split('Units:')[1]",
    "copying": "def like(old, new):\n    new.__doc__ = old.__doc__\n    return new",
    "wrappers": """import mylib
def noted(function):
    if function.__doc__ is not None:
        function.__doc__ = (function.__doc__ or "") + "A note."
    return function
@noted
def alias(): "An alias."
alias.__doc__ += mylib.described.__doc__""",
}
CELLS = {
    "parses at import": "import table\nprint(table.UNITS)",
    "parses in a call": "print(mylib.units(mylib.described))",
    "calls": "print(mylib.used(1), mylib.decorated(2), type(mylib.lazy()).__name__)",
    "copies": "import copying\nprint(copying.like(mylib.described, lambda: 1)())",
    "objects": "model = mylib.Model()\nprint(model.step(), model.loss, repr(model)[:6])",
    "names": "import wrappers\nprint([name for name in dir(mylib) if name[0] != '_'])",
    "docstring": "print(mylib.described.__doc__, mylib.bare.__doc__)",
    "help": "import pydoc\nprint(pydoc.plain(pydoc.render_doc(mylib.bare)))",
    "warning": "mylib.warns()",
    "warning and source": "import inspect\nmylib.warns()\nprint(inspect.getsource(mylib.unused))",
    "source": "import inspect\nprint(inspect.getsource(mylib.unused))",
    "bytecode": "print([c for c in mylib.inspected.__code__.co_consts if isinstance(c, int)])",
    "line numbers": "import logging, sys\n"
    "logging.basicConfig(stream=sys.stdout, format='line %(lineno)d')\nmylib.noisy()",
    "place": "print(f'It is at\\nmylib.py:{mylib.bare.__code__.co_firstlineno}')",
    "traced": "import sys\nsys.settrace(lambda *_: print(mylib.bare()))\n"
    "(lambda: 0)()\nsys.settrace(None)",
    "worker": "import multiprocessing\n"
    "with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
    "    print(pool.map(mylib.in_worker, [1]))",
    "unwatched child": "import subprocess, sys\nscript = 'import sys; sys.path += \".\"; '\n"
    "script += 'import mylib; print(mylib.bare())'\n"
    "print(subprocess.check_output([sys.executable, '-I', '-c', script]))",
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    site = Folder(tmp_path_factory.mktemp("functions")).site()
    site.write("docs/mylib.py", LIBRARY)
    for name, text in NEIGHBOURS.items():
        site.write(f"docs/{name}.py", text)
    for name, cell in CELLS.items():
        site.write(f"docs/{name}.ipynb", notebook(code("import mylib"), code(cell)))
    site.call("run")
    return site


def reasons(site, library):
    site.write("docs/mylib.py", library)
    found = json.loads(site.call("status", "--json").stdout)["notebooks"]
    return {each["page"]: each["jobs"][0]["reason"] for each in found}


def misses(site, old, new):
    assert LIBRARY.count(old) == 1
    found = reasons(site, LIBRARY.replace(old, new))
    return {name: reason for name, reason in found.items() if reason}


def fresh_output(site, name):
    shutil.rmtree(site / "docs/__pycache__", ignore_errors=True)
    command = [sys.executable, "-B", "-c", f"import mylib\n{CELLS[name]}"]
    done = subprocess.run(command, cwd=site / "docs", capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


READ_DOCSTRINGS = {"docstring", "parses at import", "parses in a call"}
READ_THE_TEXT = {"help", "source", "line numbers", "place", "traced", "unwatched child"}
READ_THE_TEXT |= {"warning and source"}


@by_functions
@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a run with a worker is not cached.")
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("SCALE = 2", "SCALE = (  # A comment.\n    2\n)", {"warning"}),
        ("This line is shown", "So is this comment", {"warning"}),
        ("x * 6", "x * 60", set()),
        ("return 17", "return 170", set()),
        ("offset + 4", "offset + 40", {"calls"}),
        ("size + 14", "size + 140", {"objects"}),
        ("x + 11", "x + 110", {"worker"}),
        ("return 12", "return 120", {"bytecode"}),
        ("m/s", "km/h", READ_DOCSTRINGS),
        (
            '"""It returns nine.\n    Units: m/s\n    """',
            "",
            {*READ_DOCSTRINGS, "warning", "names"},
        ),
        ("offset=3", "offset=30", set(CELLS)),
        ("    def idle", "    def __repr__(self): return 'Model'\n    def idle", set(CELLS)),
        ("yield 8", "return 8", set(CELLS)),
        ("return 17", "nonlocal x", set(CELLS)),
    ],
)
def test_only_the_runs_that_can_reach_an_edit_are_due(ran, old, new, expected):
    assert misses(ran, old, new).keys() == expected | READ_THE_TEXT


@by_functions
def test_the_log_names_the_function(ran):
    assert misses(ran, "size + 14", "size + 1")["objects"] == "docs/mylib.py::Model.step changed"


def mutated(chance):
    lines = LIBRARY.split("\n")
    index = chance.randrange(len(lines) - 1)
    line, indent = lines[index], re.match(" *", lines[index])[0]
    lines[index] = chance.choice(
        [
            re.sub(r"\d+", lambda number: str(int(number[0]) + 1), line),
            re.sub(r"\d+", lambda number: str(int(number[0]) + 1), line),
            line.replace("return", "yield").replace('"""', '"""More. ', 1),
            f"{indent}# A comment.\n{line}",
            f'{indent}"""New words."""\n{line}',
            f"{indent}1 is 1\n{line}",
            f"{indent}def extra(): pass\n{line}",
            "",
        ]
    )
    return "\n".join(lines)


def test_each_hit_after_a_random_edit_gives_what_a_fresh_run_gives(ran):
    ran.write("docs/mylib.py", LIBRARY)
    cached = {name: fresh_output(ran, name) for name in CELLS}
    chance, hits = random.Random(26), 0
    for library in dict.fromkeys(mutated(chance) for _ in range(40)):
        for name, reason in reasons(ran, library).items():
            if not reason and library != LIBRARY:
                hits += 1
                assert fresh_output(ran, name) == cached[name], f"{name} on:\n{library}"
    assert hits > 30 if hasattr(sys, "monitoring") else hits == 0


@by_functions
def test_a_result_says_which_functions_each_cell_entered(site):
    site.write("docs/mylib.py", LIBRARY)
    cells = ["import mylib", "mylib.used(1)", "%%capture\nmylib.helper(1)", "mylib.Model().loss"]
    cells += ["mylib.used(1), mylib.used(2)", "mylib.helper(1)"]
    site.write("docs/a.ipynb", notebook(*map(code, cells)))
    entered = [[name.partition("::")[2] for name in cell] for cell in results(site)[0].entered]
    assert entered[:4] == [["doubled"], ["helper", "used"], ["helper"], ["Model.loss"]]
    assert entered[4:] == [["helper", "used"], ["helper"]]


def test_the_line_of_a_warning_is_found_in_a_windows_path():
    shown = json.dumps("C:\\mylib\\tools.py:12: careful\nfit.py:3: noted")
    assert lines_named(shown) == {"tools": {12}, "fit": {3}}


def test_layout_is_only_in_the_parts_that_hold_text():
    old = split(LIBRARY.encode())
    spread = LIBRARY.replace("\n\n", "\n\n\n# A comment.\n").replace(" + ", "+")
    laid_out = split(spread.replace("\n", "\r\n").encode())
    differing = {name for name, _ in old.digests.items() ^ laid_out.digests.items()}
    assert differing == {text_of(name) for _, _, name in old.spans}
    new = split(LIBRARY.replace("value + 16", "value").encode())
    assert changed_functions(old, new) == {"Model.loss"}
    assert new.digests[TOP_LEVEL] == old.digests[TOP_LEVEL]


VERSIONED = {
    "stores": "import psutil, sys\nIS_NEW = psutil.__version__ > '5' and sys.version_info > (3,)\n"
    "from _version import version as __version__\n__all__ = ['__version__']\n"
    "def is_old():\n    return __version__ < '2'",
    "decides": "from _version import version_tuple\nIS_OLD = version_tuple < (2,)",
    "renames": "from _version import version as number\nIS_OLD = number < '2'",
}
VERSION_CELLS = {
    "text": "import _version\n_version.version",
    "picture": "import _version\n_version.version and display({'image/png': 'AAAA'}, raw=True)",
    "branch": "import _version\n_version.version_tuple[0] >= 2",
    "function": "import stores\nstores.is_old()",
    "module": "import decides, renames\ndecides.IS_OLD",
    "unused": "import stores",
}


def test_a_generated_version_counts_only_as_far_as_it_can_reach_an_output(site):
    site.write(".gitignore", "_version.py\n__pycache__/")
    for name, text in VERSIONED.items():
        site.write(f"docs/{name}.py", text)
    for name, cell in VERSION_CELLS.items():
        site.write(f"docs/{name}.ipynb", notebook(code(cell)))

    def due(version, more=""):
        parts = tuple(int(part) if part.isdigit() else part for part in re.split("[.+]", version))
        site.write("docs/_version.py", f"version = {version!r}\nversion_tuple = {parts}\n{more}")
        found = json.loads(site.call("status", "--json").stdout)["notebooks"]
        return {each["page"] for each in found if not each["jobs"][0]["cached"]}

    site.commit()
    due("1.2.dev3+g0a1b2c3")
    site.call("run")
    assert due("1.2.dev4+gdef4567.d20270102") == {"text", "picture"}
    assert due("1.2.dev3+g0a1b2c3", "HAS_CUDA = True") == set(VERSION_CELLS)
    unused = {"unused"} if hasattr(sys, "monitoring") else set()
    assert due("1.2") == VERSION_CELLS.keys() - unused
    assert due("3.14.dev3+g0a1b2c3") == VERSION_CELLS.keys() - unused


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from ._version import __version__", False),
        ("__version__: str = importlib.metadata.version('mylib')", False),
        ("try:\n    __version__ = version('mylib')\nexcept E:\n    __version__ = '0'", False),
        ("warn('It goes in a future version.')", False),
        ("from ._version import version as number", True),
        ("version_is_fine = check(__version__)", True),
        ("if __version__ > '2':\n    SIZE = 1", True),
        ("def f(number=__version__): pass", True),
        ("@deprecated(now=__version__)\ndef f(): pass", True),
        ("class Config:\n    version = __version__", True),
        ("X = getattr(lib, '__version__')", True),
    ],
)
def test_an_import_uses_a_version_unless_it_only_stores_it(source, expected):
    assert ((TOP_LEVEL, "") in split(source.encode()).version_uses) == expected


@pytest.mark.parametrize(
    ("imports", "expression", "packages"),
    [
        ("import matplotlib as mpl", "mpl.__version__", {"matplotlib"}),
        ("from scipy import __version__ as scipy_version", "scipy_version", {"scipy"}),
        ("from packaging import version", "version.parse(__version__)", {"packaging", ""}),
        ("import mylib.fit", "mylib.__version__", {"mylib"}),
        ("from . import fit", "fit.__version__", {""}),
        ("from importlib import metadata", "metadata.version('mylib')", {""}),
        ("import scipy\nscipy = mylib", "scipy.__version__", {""}),
    ],
)
def test_it_is_known_whose_version_a_function_looks_at(imports, expression, packages):
    uses = split(f"{imports}\ndef f():\n    return {expression}".encode()).version_uses
    assert uses == sorted(("f", package) for package in packages)


def test_a_version_that_is_shown_on_a_tag_is_out_of_date_at_the_next_commit():
    tag, later = "version = '1.2'\ncommit_id = None", "version = '1.2.post1.dev3+g0a1b2c3'"
    assert shows_release("mylib 1.2", tag)
    assert release_digest(tag) != release_digest(later)
    assert not shows_whole_number("mylib 1.2", later)


def test_a_commit_is_shown_even_if_it_is_cut_short():
    assert shows_whole_number("built from 0a1b2c3", "commit_id = 'g0a1b2c3d4'")


@pytest.mark.parametrize("mode", ['mode = "run"', 'mode = "none"\nrehearse = {}'])
def test_a_version_counts_whole_if_a_later_notebook_gets_it_in_a_file(site, mode):
    site.write(".gitignore", "_version.py\n*.bin\n__pycache__/")
    after = 'match = "docs/loads.*"\nafter = ["docs/with*.ipynb"]'
    site.write("nbpress.toml", f'[[policy]]\n{after}\n{mode}\n[[policy]]\nmatch = "**"\n{mode}')
    for name, saved in {"with": "version", "without": "version[0]"}.items():
        cell = f"from _version import version\nopen('{name}.bin', 'w').write({saved});"
        site.write(f"docs/{name}.ipynb", notebook(code(cell)))
    storing = "%%capture\nfrom _version import version\n%store version"
    site.write("docs/with_store.ipynb", notebook(code(storing)))
    site.write("docs/loads.ipynb", notebook(code("open('with.bin').read()")))
    site.commit()
    for version in ("1.2.dev3+g0a1b2c3", "1.2.dev4+gdef4567"):
        site.write("docs/_version.py", f"version = {version!r}")
        said = site.call("run").stdout
    assert sorted(re.findall(r"running docs/(\w+)", said)) == ["loads", "with", "with_store"]


def test_the_time_of_a_file_counts_if_code_that_ran_asks_for_it(site):
    library = "import os\ndef newest():\n    return max('xy', key=os.path.getmtime)\n"
    site.write("docs/mylib.py", library + "def size():\n    return os.path.getsize('x')")
    for name in ("newest", "size"):
        site.write(f"docs/{name}.ipynb", notebook(code(f"import mylib\nmylib.{name}()")))
    files = [site.write(f"docs/{name}", "1") for name in "xy"]
    site.call("run")
    os.utime(files[0], (1, 1))
    assert site.status("docs/newest.ipynb")["jobs"][0]["reason"] == "docs/x changed"
    assert site.status("docs/size.ipynb")["jobs"][0]["cached"] == hasattr(sys, "monitoring")


def test_the_reason_comes_from_the_nearest_entry(site):
    site.write("docs/a.ipynb", notebook(code("print(*(open(n).read() for n in 'abc'))")))
    for branch in ("111", "222"):
        for name, content in zip("abc", branch, strict=True):
            site.write(f"docs/{name}", content)
        site.call("run")
    for name, content in zip("abc", "113", strict=True):
        site.write(f"docs/{name}", content)
    assert site.status("docs/a.ipynb")["jobs"][0]["reason"] == "docs/c changed"
