"""Ordinary ways in which notebooks read data. Each reads files of its own, so one kernel runs all.

In `code`, FILE is the path of `file` from the notebook.
"""

import contextlib
import posixpath
import shutil
import sqlite3
import sys
from dataclasses import dataclass

import pytest

from support import Folder, code, notebook

TOKEN = "k3Jq8vN2xT7mW5zR"  # Long enough to be masked, so that its value does not count.

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can trace.")


@dataclass
class Way:
    file: str
    code: str
    is_new: bool = False
    """The change to notice is that the file appears."""


IMPORTS = """
import concurrent.futures, ctypes, glob, multiprocessing, os, pathlib, shutil
import sqlite3, subprocess, tempfile
import duckdb, h5py, joblib, numpy as np, pandas as pd, polars as pl, pyarrow as pa
import pyarrow.dataset, pyarrow.parquet, PIL.Image
import workers
"""

IN_THE_KERNEL = {
    "open": Way("open.txt", "open('FILE').read()"),
    "pathlib": Way("pathlib.txt", "pathlib.Path('FILE').read_text()"),
    "pandas CSV": Way("pandas.csv", "pd.read_csv('FILE')"),
    "pandas Parquet": Way("pandas.parquet", "pd.read_parquet('FILE')"),
    "a Parquet folder": Way("parts/b.parquet", "pd.read_parquet('../data/parts')", is_new=True),
    "Arrow Parquet": Way("arrow.parquet", "pa.parquet.read_table('FILE')"),
    "an Arrow dataset": Way("set/a.parquet", "pa.dataset.dataset('../data/set').to_table()"),
    "an Arrow memory map": Way("mapped.txt", "pa.memory_map('FILE').read()"),
    "h5py": Way("table.h5", "h5py.File('FILE')['x'][:]"),
    "polars CSV": Way("polars.csv", "pl.read_csv('FILE')"),
    "a polars glob": Way("lazy/b.parquet", "pl.scan_parquet('../data/lazy/*').collect()", True),
    "DuckDB": Way("duck.csv", "duckdb.sql(\"from 'FILE'\").fetchall()"),
    "a DuckDB glob": Way("ducks/b.csv", "duckdb.sql(\"from '../data/ducks/*.csv'\").df()", True),
    "SQLite": Way("plain.db", "sqlite3.connect('FILE').execute('select * from t').fetchall()"),
    "SQLite's log": Way(
        "logged.db-wal",
        "c = sqlite3.connect('../data/logged.db'); c.execute('select * from t').fetchall()\n"
        "c.close()",
        is_new=True,
    ),
    "np.load": Way("array.npy", "np.load('FILE')"),
    "np.memmap": Way("memmap.txt", "np.memmap('FILE', mode='r').sum()"),
    "np.fromfile": Way("raw.txt", "np.fromfile('FILE', 'u1')"),
    "Pillow": Way("picture.png", "PIL.Image.open('FILE').size"),
    "the C library": Way("libc.txt", "ctypes.CDLL(None).fopen(b'FILE', b'r')"),
    "a thread": Way(
        "thread.parquet",
        "concurrent.futures.ThreadPoolExecutor().submit(pl.read_parquet, 'FILE').result()",
    ),
    "a copy": Way("copied.txt", "shutil.copy('FILE', 'copy.txt')"),
    "os.stat": Way("stat.txt", "os.stat('FILE').st_size"),
    "getsize": Way("size.txt", "os.path.exists('FILE') and os.path.getsize('FILE')"),
    "a path built at run time": Way("run7.h5", "h5py.File(f'../data/run{3 + 4}.h5')['x'][:]"),
    "a path from a file": Way(
        "chosen.parquet", "chosen = open('choice.txt').read(); pl.read_parquet(chosen)"
    ),
    "a folder that it makes": Way(
        "figs/new.txt",
        "os.makedirs('../data/figs', exist_ok=True); os.listdir('../data/figs')",
        is_new=True,
    ),
    "outside the root": Way("../../shared/open.txt", "open('FILE').read()"),
    "a hidden folder outside": Way(
        "../../.cache/set/table.txt", "pathlib.Path('../../.cache', 'set', 'table.txt').read_text()"
    ),
    "a link that it makes": Way(
        "linked.txt",
        "with tempfile.TemporaryDirectory() as t:\n"
        "    os.symlink(os.path.abspath('FILE'), t + '/x'); open(t + '/x')",
    ),
    "a folder link that it makes": Way(
        "staged/a.txt",
        "with tempfile.TemporaryDirectory() as t:\n"
        "    os.symlink(os.path.abspath('../data/staged'), t + '/x'); open(t + '/x/a.txt')",
    ),
    "outside, natively": Way("../../shared/far.parquet", "pl.read_parquet('FILE')"),
}

ONLY_BY_TRACING = {
    "!cat": Way("cat.txt", "!cat FILE"),
    "a redirection": Way("redirected.txt", "!wc -l < FILE"),
    "a shell glob": Way("globbed/b.txt", "!cat ../data/globbed/*", is_new=True),
    "!ls": Way("listed/b.txt", "!ls ../data/listed", is_new=True),
    "!du": Way("du.txt", "!du -b FILE"),
    "a shell test": Way("tested.txt", "!test -e FILE", is_new=True),
    "grep -r": Way("tree/deep/a.txt", "!grep -r 1 ../data/tree"),
    "find": Way("found/deep/b.txt", "!find ../data/found -type f", is_new=True),
    "%%bash": Way("bash.txt", "%%bash\ncd ../data && name=bash && head $name.txt"),
    "os.system": Way("system.txt", "os.system('cat FILE')"),
    "subprocess": Way("sub.txt", "subprocess.run(['cat', 'sub.txt'], cwd='../data', env={})"),
    "a shell script": Way("by shell script.txt", "!sh script.sh"),
    "a Python script": Way("by Python script.txt", "!python script.py"),
    "a script's module": Way("../docs/imported_by_script.py", ""),
    "a forked pool": Way(
        "forked.txt",
        "with multiprocessing.get_context('fork').Pool(1) as p: p.map(workers.read, ['forked'])",
    ),
    "a spawned pool": Way(
        "spawned.txt",
        "with multiprocessing.get_context('spawn').Pool(1) as p: p.map(workers.read, ['spawned'])",
    ),
    "joblib": Way("loky.txt", "joblib.Parallel(2)([joblib.delayed(workers.read)('loky')])"),
    "a file that HDF5 rewrites": Way("made.h5", "h5py.File('FILE', 'w').close()"),
    "DirEntry.stat": Way("scan/a.txt", "[e.stat().st_size for e in os.scandir('../data/scan')]"),
}
WAYS = IN_THE_KERNEL | ONLY_BY_TRACING
ALSO = """
pathlib.Path("../data/current").resolve().read_text(), open("../data/folder link/../a.txt").read()
os.environ.get("READ_BY_CELL"), os.getenv("MY_TOKEN"), dict(os.environ)
os.path.exists("prose.md"), pathlib.Path("prose.md").is_file()
open("/proc/self/status").read()
"""
FILES = {
    "docs/prose.md": "# Prose",
    "docs/choice.txt": "../data/chosen.parquet",
    "docs/workers.py": "def read(name):\n    return open(f'../data/{name}.txt').read()",
    "docs/script.sh": "cat '../data/by shell script.txt'; echo $READ_BY_SHELL",
    "docs/script.py": "import imported_by_script, os\nopen('../data/by Python script.txt')\n"
    "os.getenv('READ_BY_SCRIPT')",
}


def write_sample(path):
    import numpy as np
    import pandas as pd
    import PIL.Image

    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pd.DataFrame({"x": [1]}).to_parquet(path)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["x"] = [1]
    elif path.suffix == ".npy":
        np.save(path, [1])
    elif path.suffix == ".png":
        PIL.Image.new("L", (1, 1)).save(path)
    elif path.suffix == ".db":
        with contextlib.closing(sqlite3.connect(path)) as database:
            mode = "wal" if path.stem == "logged" else "delete"
            database.executescript(f"pragma journal_mode = {mode}; create table t (x)")
    else:
        path.write_text("1\n")


def make_project(home, ways, **env):
    """Run every way in one notebook, and return a clone of the project with its cache."""
    site = Folder(home / "first/project").site()
    for name, content in FILES.items():
        site.write(name, content)
    for way in ways.values():
        file = site / posixpath.normpath(f"data/{way.file}")
        if not way.is_new:
            write_sample(file)
        elif file.parent.name != "data":
            write_sample(file.with_stem("a"))
    for name in ("logged.db", "v1/a.txt", "v1/inner/a.txt", "v2/inner/a.txt"):
        write_sample(site / "data" / name)
    site.write("data/v2/a.txt", "2")
    (site / "data/current").symlink_to("v1/a.txt")
    (site / "data/folder link").symlink_to("v1/inner")
    sources = [
        w.code.replace("FILE", posixpath.normpath(f"../data/{w.file}")) for w in ways.values()
    ]
    site.write("docs/a.ipynb", notebook(*map(code, [IMPORTS, *sources, ALSO])))
    assert "not cached" not in site.nbpress("run", MY_TOKEN=TOKEN, **env).stdout
    clone = Folder(shutil.copytree(home / "first", home / "a/clone", symlinks=True) / "project")
    clone.env["MY_TOKEN"] = TOKEN
    return clone


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("traced"), WAYS)


@pytest.fixture(scope="module")
def untraced(tmp_path_factory):
    """As on macOS and Windows."""
    return make_project(tmp_path_factory.mktemp("untraced"), IN_THE_KERNEL, NBPRESS_TRACE="0")


@pytest.fixture(params=["traced", "untraced"])
def either(request):
    return request.getfixturevalue(request.param)


def reason(site, **env):
    return site.status("docs/a.ipynb", **env)["jobs"][0]["reason"]


def reason_after_changing(site, name):
    path = site / name
    before = path.read_bytes() if path.exists() else None
    assert reason(site) == ""
    addition = b"\nADDED = 1" if name.endswith(".py") else b"\n"  # Layout alone does not count.
    path.write_bytes((before or b"") + addition)
    try:
        return reason(site)
    finally:
        path.unlink() if before is None else path.write_bytes(before)


def assert_noticed(site, way):
    name = posixpath.normpath(f"data/{way.file}")
    assert (posixpath.dirname(name) if way.is_new else name) in reason_after_changing(site, name)


@pytest.mark.parametrize("name", WAYS)
def test_a_change_is_noticed(traced, name):
    assert_noticed(traced, WAYS[name])


@pytest.mark.parametrize("name", IN_THE_KERNEL)
def test_a_change_is_noticed_without_tracing(untraced, name):
    assert_noticed(untraced, WAYS[name])


@pytest.mark.parametrize("name", ["docs/prose.md", "docs/new.md", "docs/new.py", "README.md"])
def test_prose_and_unrelated_files_rerun_nothing(either, name):
    assert reason_after_changing(either, name) == ""


def test_unrelated_data_reruns_nothing(traced):
    assert reason_after_changing(traced, "data/unrelated.parquet") == ""


@pytest.mark.parametrize(("name", "target"), [("current", "v2/a.txt"), ("folder link", "v2/inner")])
def test_a_link_that_points_elsewhere(either, name, target):
    link = either / "data" / name
    before = link.readlink()
    for to, why in ((target, f"the link data/{name} points elsewhere"), (before, "")):
        link.unlink()
        link.symlink_to(to)
        assert reason(either) == why


def test_variables_count_if_the_code_reads_them(traced):
    for name in ("READ_BY_CELL", "READ_BY_SCRIPT", "READ_BY_SHELL"):
        assert reason(traced, **{name: "1"}) == f"${name} changed"
    assert reason(traced, TERM="other", MY_TOKEN="p9Lc4bY6hD1sF8gA") == ""
    assert reason(traced, MY_TOKEN="short") == "$MY_TOKEN changed"


def test_without_tracing_a_run_that_starts_a_process_is_not_cached(site):
    site.write("docs/a.ipynb", notebook(code("!true")))
    pool = "import multiprocessing\nmultiprocessing.get_context('spawn').Pool(1).apply(int)"
    site.write("docs/b.ipynb", notebook(code(pool)))
    stdout = site.call("run", NBPRESS_TRACE="0").stdout
    assert stdout.count("not cached: it starts other processes") == 2


def test_what_one_notebook_reads_is_no_input_of_another_that_runs_beside_it(site):
    signals = site.root.parent / ".jupyter"  # Nothing in such a folder is an input.
    signals.mkdir()
    wait = "import os, time\nwhile not os.path.exists('../../.jupyter/{}'): time.sleep(0.02)"
    site.write("docs/data.txt", "1")
    site.write("docs/a.ipynb", notebook(code("!touch ../../.jupyter/a\n" + wait.format("b"))))
    site.write("docs/b.ipynb", notebook(code(wait.format("a") + "\n!cp data.txt ../../.jupyter/b")))
    site.call("run", NBPRESS_JOBS="2")
    site.write("docs/data.txt", "2")
    assert reason(site) == ""
    assert site.status("docs/b.ipynb")["jobs"][0]["reason"] == "docs/data.txt changed"


def test_git_is_followed_unless_an_import_starts_it(site):
    site.write("docs/lib.py", "import os\n__version__ = os.popen('git describe --always').read()")
    site.write("docs/log.py", "import os\ndef show(): os.system('git --no-pager log --oneline')")
    site.write("docs/a.ipynb", notebook(code("import lib  # It asks git.")))
    site.write("docs/b.ipynb", notebook(code("import lib, log\nlog.show()")))
    site.write("docs/c.ipynb", notebook(code("import lib\nlib.__version__")))
    site.commit()
    site.call("run")
    followed = "docs/b.ipynb", "docs/c.ipynb"
    assert all(site.status(name)["jobs"][0]["cached"] for name in followed)
    site.commit("Another")
    assert reason(site) == ""
    assert not any(site.status(name)["jobs"][0]["cached"] for name in followed)


def test_the_version_of_a_library_from_a_path_counts_by_its_release(site, monkeypatch):
    info = "site-packages/mine-1.0.dev3.dist-info"
    site.write(f"{info}/METADATA", "Name: mine\nVersion: 1.0.dev3")
    site.write(f"{info}/RECORD", "mine-1.0.dev3.dist-info/METADATA,,")
    site.write(f"{info}/direct_url.json", '{"url": "file:///mine", "dir_info": {}}')
    site.env["PYTHONPATH"] = "site-packages"
    monkeypatch.syspath_prepend(site / "site-packages")
    site.write("docs/mine.py", "import importlib.metadata as m\nNUMBER = m.version('mine')")
    site.write("docs/a.ipynb", notebook(code("import mine; mine.NUMBER")))
    site.write("docs/b.ipynb", notebook(code("import mine")))
    site.call("run")
    assert reason(site) == ""
    released = (site / info).rename(site / info.replace("1.0", "1.1"))
    assert "the version of mine changed" in reason(site)
    assert not site.status("docs/b.ipynb")["jobs"][0]["cached"]
    tagged = released.rename(site / info.replace(".dev3", ""))
    assert not site.status("docs/b.ipynb")["jobs"][0]["cached"]
    tagged.rename(site / info.replace("dev3", "dev4"))
    assert site.status("docs/b.ipynb")["jobs"][0]["cached"]
