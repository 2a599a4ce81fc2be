"""One real run reads in many ways; each test changes one thing and asks why it would run again."""

import os
import shutil
import sys

import pytest

from nbpress._base.files import digest, file_digest
from nbpress._run.cache import usage
from support import Folder, code, notebook

SOURCE = """
import glob, os, pathlib, pickle, sqlite3, tempfile
import helper, namespace, mylib.used, installed, vendored, outside
open("../data/read.csv").read()
glob.glob("../data/listed/*"), glob.glob("../absent/*.csv"), list(os.walk("../unwalked"))
try:
    os.listdir("../results")
except OSError:
    os.mkdir("../results")
os.path.exists("probed.txt"), pathlib.Path("probed too.txt").is_file()
sqlite3.connect("../data/base.db").close()
sqlite3.connect("file:../data/by%20uri.db?mode=ro", uri=True).close()
glob.glob("../data/runs/*/metrics.json"), os.access("accessed.txt", os.R_OK)
assert pickle.loads(pickle.dumps([os.path.exists, pathlib.Path.is_dir]))[0] is os.path.exists
%run script.py
variables = os.environ.copy()
variables.get("FROM_A_COPY"), mylib.used.settings()
for attempt in (lambda: open("optional.txt"), lambda: __import__("optional")):
    try:
        attempt()
    except (OSError, ImportError):
        pass
if not os.path.exists("made"):
    os.makedirs("made")
pathlib.Path("made/plot.txt").write_text("plot")
pathlib.Path("made/plot.txt").read_text()
with tempfile.NamedTemporaryFile(dir=".", delete=False) as scratch:
    open(scratch.name).read()
os.remove(scratch.name)
"""
FILES = {
    "nbpress.toml": '[[policy]]\nmatch = "docs/a.*"\nwatch = "native/**"',
    "docs/helper.py": "A = 1\n",
    "docs/namespace/part.py": "",
    "docs/script.py": "B = 1\n",
    "src/mylib/__init__.py": "",
    "src/mylib/used.py": """import os
PREFIX = "NAMED_"
def settings():
    return [k for k, _ in os.environ.items() if k.startswith("SPELT_") or k.startswith(PREFIX)]""",
    "src/mylib/unused.py": "",
    "data/read.csv": "x\n1\n",
    "data/base.db": "",
    "data/by uri.db": "",
    "data/runs/1/log": "",
    "data/listed/one": "",
    "native/weights.bin": "1",
    "../elsewhere/outside/__init__.py": "open(__path__[0] + '/table.txt').close()",
    "../elsewhere/outside/table.txt": "1",
    "site-packages/installed.py": "",
    "site-packages/installed-1.0.dist-info/RECORD": "installed.py,,",
    "site-packages/installed-1.0.dist-info/METADATA": "Name: installed\nVersion: 1.0",
    "site-packages/vendored/__init__.py": "",
    "site-packages/vendored-1.0.dist-info/RECORD": "vendored/__init__.py,,",
    "site-packages/vendored-1.0.dist-info/METADATA": "Name: vendored\nVersion: 1.0",
    "site-packages/vendored-1.0.dist-info/direct_url.json": '{"url": "file:///x", "vcs_info": {}}',
}


def with_libraries(folder):
    folder.env["PYTHONPATH"] = os.pathsep.join(["src", "site-packages", "../elsewhere"])
    folder.env["PYTHONDONTWRITEBYTECODE"] = ""
    return folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = with_libraries(Folder(tmp_path_factory.mktemp("cache") / "project").site())
    for name, content in FILES.items():
        folder.write(name, content)
    folder.write("docs/a.ipynb", notebook("# Prose", code(SOURCE)))
    folder.nbpress("run")
    return folder


@pytest.fixture
def clone(original, tmp_path, monkeypatch):
    """A copy in another folder, so every test also shows that entries are portable."""
    shutil.copytree(original.root.parent, tmp_path / "copy")
    folder = with_libraries(Folder(tmp_path / "copy/project"))
    monkeypatch.syspath_prepend(folder / "site-packages")
    return folder


def reason(folder, **env):
    return folder.status("docs/a.ipynb", **env)["jobs"][0]["reason"]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("docs/helper.py", "docs/helper.py changed"),
        ("docs/script.py", "docs/script.py changed"),
        ("src/mylib/used.py", "src/mylib/used.py changed"),
        ("data/read.csv", "data/read.csv changed"),
        ("data/base.db", "data/base.db changed"),
        ("data/by uri.db", "data/by uri.db changed"),
        ("data/runs/1/metrics.json", "data/runs/1/metrics.json appeared"),
        ("docs/accessed.txt", "docs/accessed.txt appeared"),
        ("data/listed/two", "the listing of data/listed changed"),
        ("absent/new.csv", "the listing of absent changed"),
        ("unwalked/deep/file", "the listing of unwalked changed"),
        ("results/file", "the listing of results changed"),
        ("docs/probed.txt", "docs/probed.txt appeared"),
        ("docs/probed too.txt", "docs/probed too.txt appeared"),
        ("docs/optional.txt", "docs/optional.txt changed"),
        ("docs/optional.py", "the module docs/optional.py came or went"),
        ("src/helper.py", "the module src/helper.py came or went"),
        ("site-packages/optional.py", "optional is now installed"),
        ("site-packages/vendored/__init__.py", "the installed vendored/__init__.py changed"),
        ("../elsewhere/outside/table.txt", "../elsewhere/outside/table.txt changed"),
        ("docs/made/plot.txt", "docs/made/plot.txt, which it writes, is missing or changed"),
        ("native/new.bin", "native/new.bin changed"),
        ("src/mylib/unused.py", ""),
        ("docs/unrelated.txt", ""),
        ("docs/helper.txt", ""),
    ],
)
def test_a_changed_file(clone, name, why):
    clone.write(name, "2")
    assert reason(clone) == why


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("docs/a.ipynb", "# Prose", "# Other prose", ""),
        ("docs/a.ipynb", "import glob", "import  glob", "the code changed"),
        ("nbpress.toml", "watch =", "timeout = 9\nwatch =", "its policy changed"),
        ("nbpress.toml", "watch =", "env = { A = 'b' }\nwatch =", "$A changed"),
        ("nbpress.toml", "watch =", "cache = false\nwatch =", "cache = false"),
        ("nbpress.toml", "watch =", "reason = 'Why not.'\nwatch =", ""),
    ],
)
def test_an_edit(clone, name, old, new, why):
    clone.edit(name, old, new)
    assert reason(clone) == why


def test_a_namespace_that_becomes_a_package_is_noticed(clone):
    clone.write("docs/namespace/__init__.py", "")
    assert "docs/namespace/__init__.py" in reason(clone)


def test_a_release_is_judged_by_version_and_a_git_install_by_content(clone):
    (clone / "site-packages/vendored-1.0.dist-info").rename(
        clone / "site-packages/vendored-1.1.dist-info"
    )
    assert reason(clone) == ""
    (clone / "site-packages/installed-1.0.dist-info").rename(
        clone / "site-packages/installed-1.1.dist-info"
    )
    assert reason(clone) == "installed changed from 1.0 to 1.1"


def test_watched_variables(clone):
    assert reason(clone, XLA_FLAGS="--x") == "$XLA_FLAGS changed"
    for name in ("FROM_A_COPY", "SPELT_N", "NAMED_N"):
        assert reason(clone, **{name: "1"}) == f"${name} changed"
    assert reason(clone, UNRELATED="1") == ""


def test_line_endings_make_no_difference(clone):
    for name in ("docs/a.ipynb", "docs/helper.py", "data/read.csv"):
        clone.write(name, (clone / name).read_bytes().replace(b"\n", b"\r\n"))
    assert reason(clone) == ""


def test_a_written_file_that_is_gone(clone):
    shutil.rmtree(clone / "docs/made")
    assert "docs/made/plot.txt" in reason(clone)


@pytest.mark.skipif(os.name == "nt", reason="needs a ctime that follows edits")
def test_an_edit_that_python_itself_would_miss_still_fails_the_run(clone):
    """Same size and time: the compiled module looks current."""
    clone.nbpress("run", "--force")
    before = (clone / "docs/helper.py").stat()
    clone.write("docs/helper.py", "1 / 0\n")
    os.utime(clone / "docs/helper.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "ZeroDivisionError" in clone.nbpress("run", expect=1).stderr


def test_a_file_that_changes_under_a_run_is_not_cached(site):
    site.write("docs/count.txt", "1")
    site.write(
        "docs/a.ipynb",
        notebook(code("n = open('count.txt').read()\nopen('count.txt', 'w').write(n + '1')")),
    )
    assert "not cached: docs/count.txt changed after it was read" in site.call("run").stdout
    assert reason(site) == "not in the cache"


def test_a_variable_counts_unless_it_is_a_secret_that_is_masked(site):
    shown = {"MAX_TOKENS": "128", "LOW_PASS": "30"}
    unshown = {"TOKENIZER": "bert", "TOKEN_LIMIT": "77777"}
    short = {"DB_PASSWORD": "492817", "SECOND_PASS": "k3y"}
    secret = {"HF_TOKEN": "hf_4f9a81c2", "PGPASSWORD": "Sunflowers"}
    site.env |= shown | unshown | short | secret
    source = f"import os\nprint([os.environ[n] for n in {[*site.env]}][:2])"
    site.write("docs/a.ipynb", notebook(code(source)))
    site.call("run")
    for name in shown | unshown | short | secret:
        assert reason(site, **{name: "64"}) == f"${name} changed"
    assert reason(site, **dict.fromkeys(secret, "rotated-1")) == ""
    (entry,) = (site / ".nbpress-cache/runs").iterdir()
    for value in (short | secret).values():
        assert f'"{value}"' not in entry.read_text() and digest(value) not in entry.read_text()
    del site.env["HF_TOKEN"]
    assert reason(site) == "$HF_TOKEN changed"


def test_a_folder_that_the_run_replaces_is_its_own_work(site, tmp_path):
    """As Orbax saves a checkpoint: look, remove, write beside it, rename, read back."""
    source = f"""import os, shutil
os.makedirs(store := "{tmp_path.as_posix()}/checkpoints", exist_ok=True)
for folder in (store, "."):
    if "state" in os.listdir(folder) and os.path.exists(f"{{folder}}/state/weights"):
        shutil.rmtree(f"{{folder}}/state")
    os.makedirs(draft := f"{{folder}}/state.{{os.getpid()}}/deep")
    open(draft + "/lock", "a").write(str(os.getpid()))
    os.rename(draft + "/lock", draft + "/../weights")
    os.rename(os.path.dirname(draft), f"{{folder}}/state")
    os.listdir(f"{{folder}}/state"), open(f"{{folder}}/state/weights").read()
os.makedirs("../data/empty"); os.removedirs("../data/empty")
open("../data/table.csv").read()"""
    site.write("data/table.csv", "1")
    site.write("docs/a.ipynb", notebook(code(source)))
    for _ in ("without the folder", "with it"):
        assert "not cached" not in site.call("run", "--force").stdout
        assert reason(site) == ""
    site.write("data/table.csv", "2")
    assert reason(site) == "data/table.csv changed"


def test_an_untouched_file_is_not_read_again(site, monkeypatch):
    for number in range(20):
        site.write(f"docs/data/{number}", str(number))
    site.write("docs/a.ipynb", notebook(code("[open(f'data/{n}').read() for n in range(20)]")))
    site.nbpress("run")
    hashed = []
    monkeypatch.setattr(usage, "content_digest", lambda p: hashed.append(p) or file_digest(p))
    site.write("docs/data/7", "7")
    assert reason(site) == ""
    # What was installed from a path is always hashed, and that can be nbpress itself.
    found = [os.path.normpath(path) for path in hashed if "site-packages" not in path]
    # Without tracing it is also a file that the code names, which is checked by itself.
    assert found == [str(site / "docs/data/7")] * (1 if sys.platform == "linux" else 2)


@pytest.mark.posix
def test_a_run_that_reads_very_many_files_is_watched_as_closely(site):
    for name in ("first", "by open", "by pathlib", "by a thread", "by a fork", "unread", "counter"):
        site.write(f"docs/{name}", "1")
    many = "import os, pathlib, tempfile, threading\nfor _ in range(1001): open('first').close()\n"
    source = """assert "built-in" not in repr(__import__("io").open)
open("by open"), pathlib.Path("by pathlib").read_text()
(thread := threading.Thread(target=open, args=["by a thread"])).start(); thread.join()
if not os.fork(): open("by a fork"); os._exit(0)
os.wait()
with tempfile.NamedTemporaryFile(dir=".") as scratch: open(scratch.name)
try: open("optional")
except OSError: pass"""
    site.write("docs/a.ipynb", notebook(code(many + source)))
    site.write("docs/b.ipynb", notebook(code(many + "open('counter')\n!echo 2 > counter")))
    assert "not cached: docs/counter changed after it was read" in site.call("run").stdout
    site.write("docs/unread", "2")
    assert reason(site) == ""
    for name in ("optional", "by pathlib", "by open", "by a thread", "by a fork"):
        site.write(f"docs/{name}", "2")
        assert reason(site) == f"docs/{name} changed"


@pytest.mark.posix
def test_a_link_counts_though_later_paths_do_not_show_it(site):
    links = {"docs/current": "docs", "../store/latest": "../store"}
    for link, folder in links.items():
        for version in "12":
            site.write(f"{folder}/v{version}/sub/x", version)
        (site / link).symlink_to("v1")
    source = """import os, pathlib
(pathlib.Path("../../store/latest").resolve() / "sub/x").read_text()
os.chdir("current/sub"); open("x")"""
    site.write("docs/a.ipynb", notebook(code(source)))
    site.call("run")
    for link in links:
        for target, why in (("v2", f"the link {link} points elsewhere"), ("v1", "")):
            (site / link).unlink()
            (site / link).symlink_to(target)
            assert reason(site) == why
