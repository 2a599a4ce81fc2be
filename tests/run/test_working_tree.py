"""A rehearsal or stand-in never costs an author's edit."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time

import psutil
import pytest

from nbpress._base import limits
from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._run.cache.store import Cache
from nbpress._run.job import build_jobs
from support import Folder, code, notebook, results
from support.hardware import UNRECORDED

EDITED = ("docs/python.txt", "docs/shell.txt", "docs/moved.txt", "untracked.txt", "src/data.txt")
OVERWRITE = """
import os, lib
open("python.txt", "w").write("by a CPU")
!echo by a CPU > shell.txt; mv moved.txt away.txt; rm ../untracked.txt
open(os.path.dirname(lib.__file__) + "/data.txt", "w").write("by an absolute path")
"""


@pytest.fixture
def edited(site):
    site.write("nbpress.toml", UNRECORDED)
    site.write("src/lib.py", "")
    site.env["PYTHONPATH"] = "src"
    for name in ("docs/figure.svg", *EDITED):
        site.write(name, "committed")
    (site / "untracked.txt").unlink()
    site.commit()
    for name in EDITED:
        site.write(name, "an edit")
    return site


def rehearse(site, *sources, name="a"):
    site.write(f"docs/{name}.ipynb", notebook(*(code(s, ["needs-gpu"]) for s in sources)))


def awaited(site):
    """Let a notebook `b` come after `a`."""
    site.write("nbpress.toml", UNRECORDED + '[[policy]]\nmatch = "docs/b.*"\nafter = "docs/a.*"')
    rehearse(site, "1", name="b")


def edits(site):
    return {site.read(name) for name in EDITED}


def rehearsal(site):
    project = Project.find(site.root)
    (job,) = build_jobs(survey(project.sources[0], project).plan, project.settings)
    return Cache(project).look_up(job)


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", "0"])
def test_edits_outlast_a_failure(edited, trace):
    rehearse(edited, OVERWRITE, "1 / 0")
    assert "ZeroDivisionError" in edited.call("run", expect=1, NBPRESS_TRACE=trace).stderr
    assert edits(edited) == {"an edit"}
    assert not (edited / "docs/away.txt").exists()


@pytest.mark.posix
def test_without_tracing_native_code_spares_a_large_file_that_git_ignores(edited):
    edited.write(".gitignore", "*.bin")
    weights = edited.write("docs/weights.bin", bytes(20_000_000))
    rehearse(edited, "!echo by a CPU > weights.bin")
    edited.call("run", expect=None, NBPRESS_TRACE="0")
    assert weights.stat().st_size == 20_000_000


@contextlib.contextmanager
def paused_rehearsal(site, tmp_path, source, then="", **env):
    """Run `source`, and hold the rehearsal there until the block ends."""
    wait = f"!touch {tmp_path}/paused; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    rehearse(site, source, wait, then or "1")
    command = [sys.executable, "-m", "nbpress", "run"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    env = site.environment(TMPDIR=str(tmp_path), **env)
    with subprocess.Popen(command, cwd=site.root, env=env, **options) as build:
        while not (tmp_path / "paused").exists():
            assert build.poll() is None, build.stdout.read()
            time.sleep(0.05)
        try:
            yield build
        finally:
            (tmp_path / "go").touch()
        build.said = build.stdout.read()


def large_database(site):
    """It is too large to be copied ahead, and git cannot give it back."""
    site.write(".gitignore", "*.db\n*.bin\n")
    with contextlib.closing(sqlite3.connect(site / "docs/large.db")) as base:
        base.executescript("create table t (x); insert into t values (zeroblob(9000000))")


def rows(site, statement=""):
    with contextlib.closing(sqlite3.connect(site / "docs/large.db")) as base:
        base.executescript(statement)
        return base.execute("select count(*) from t").fetchone()[0]


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", pytest.param("0", marks=pytest.mark.slow)])
def test_what_the_author_writes_during_a_rehearsal_stays(edited, tmp_path, trace):
    large_database(edited)
    source = f"""import sqlite3
for path in ("large.db", "file:{edited / "docs/large.db"}?mode=ro"):
    sqlite3.connect(path, uri=True).execute("select count(*) from t").fetchall()
open("python.txt", "w").write("by a CPU")"""
    with paused_rehearsal(edited, tmp_path, source, NBPRESS_TRACE=trace) as build:
        assert rows(edited, "insert into t values (2)") == 2
        edited.write("docs/python.txt", "saved meanwhile")
    assert build.returncode == 0, build.said
    assert (rows(edited), edited.read("docs/python.txt")) == (2, "saved meanwhile")
    assert not list(edited.root.rglob("*.tmp"))


@pytest.mark.posix
def test_no_way_of_writing_reaches_the_real_files(edited):
    del edited.env["PYTHONPATH"]
    for name in ("data/deep/a", "data/b", "data/c", "data/d", "data/e", "data/f", "old/g"):
        edited.write(name, "real")
    edited.commit()
    source = f"""%%sh
set -e; real='{edited.root}'
echo more >> ../data/deep/a; truncate -s 1 "$real/data/b"; chmod 000 "$real/data/c"
echo new > "$(readlink -f ../data/d)"; rm "$real/data/e"; ln "$real/data/f" hard; echo x > hard
ln -s "$real/docs/figure.svg" soft; echo x > soft
mv "$real/old" "$real/new"; echo more >> ../new/g
(cd "$real/src" && sed -i s/edit/x/ data.txt)
cat "$real/data/deep/a" "$real/data/b" ../data/d "$real/new/g" "$real/src/data.txt"
test ! -e "$real/old" && test ! -e "$real/data/e" && exit 3"""
    rehearse(edited, source)
    stderr = edited.call("run", expect=1).stderr
    assert "exit status 3" in stderr
    assert edited.git("status", "--porcelain") == "?? docs/a.ipynb"
    assert os.access(edited / "data/c", os.R_OK) and (edited / "data/c").stat().st_mode & 0o400
    edited.edit("docs/a.ipynb", "exit 3", "true")
    assert results(edited)[0].outputs[0][0]["text"] == "realmore\nrnew\nrealmore\nan x"
    assert not edited.git("diff")


CHANGES_BY_PYTHON = [
    "open(file, 'w')",
    "os.remove(file)",
    "os.rename(file, 'here')",
    "os.replace('figure.svg', file)",
    "os.chmod(file, 0)",
    "os.truncate(file, 0)",
    "os.link(file, 'here')",
    "os.mkdir(file + '.new')",
    "shutil.rmtree(os.path.dirname(file))",
    "sqlite3.connect(file)",
    "os.symlink(file, 'soft'); open('soft', 'a')",
    "subprocess.run([sys.executable, '-c', f'open({file!r}, \"w\")'], check=True)",
]


@pytest.mark.posix
def test_without_tracing_python_cannot_change_a_file_by_its_absolute_path(edited):
    start = f"import os, shutil, sqlite3, subprocess, sys\nfile = '{edited / 'docs/python.txt'}'"
    moved = "os.chdir(os.path.dirname(file))\n!echo 1 > shell.txt; echo 2 > $DATA/data.txt"
    refused = (f"# nbpress: raises\n{change}" for change in CHANGES_BY_PYTHON)
    rehearse(edited, start, *refused, moved, "open(file, 'w')")
    before = edited.git("status", "--porcelain")
    stderr = edited.call("run", expect=1, NBPRESS_TRACE="0", DATA=str(edited / "src")).stderr
    assert f"cell {len(CHANGES_BY_PYTHON) + 3}: PermissionError was raised" in stderr
    assert "reach that file by a path from the notebook's folder" in stderr
    assert (edits(edited), edited.git("status", "--porcelain")) == ({"an edit"}, before)


@pytest.mark.skipif(sys.platform != "linux", reason="Only a tracer lends files.")
@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (
            "os.fchmod(reader.fileno(), 0o400); print(oct(os.stat('python.txt').st_mode))",
            "0o100400",
        ),
        ("os.utime(reader.fileno(), (1, 1)); print(os.stat('python.txt').st_mtime)", "1.0"),
        ("print('!', file=open('python.txt', 'a')); print(reader.read())", "an edit!"),
    ],
)
def test_a_file_that_is_open_for_reading_is_changed_in_the_copy(edited, change, shown):
    rehearse(edited, f"import os\nreader = open('python.txt')\n{change}")
    before = (edited / "docs/python.txt").stat().st_ctime_ns
    assert results(edited)[0].outputs[0][0]["text"].strip() == shown
    assert (edited / "docs/python.txt").stat().st_ctime_ns == before


def test_a_full_copy_over_the_limit_is_refused_and_leave_behind_is_the_cure(edited, monkeypatch):
    monkeypatch.setattr(limits, "COPY_FILES", 150)
    for number in range(200):
        edited.write(f"data/raw/{number}.csv", "")
        edited.write(f".venv/lib/{number}.py", "")
    edited.write(".venv/pyvenv.cfg", "")
    rehearse(edited, "import os\nassert os.listdir('../data') == []")
    stderr = edited.call("run", expect=1, NBPRESS_TRACE="0").stderr
    assert "over the limit of 150 files (the largest parts: data, " in stderr
    edited.write("nbpress.toml", 'leave_behind = ["data/raw"]\n' + UNRECORDED)
    edited.call("run", NBPRESS_TRACE="0")


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the disk may clone the file.")
def test_only_a_traced_rehearsal_takes_a_project_of_any_size(edited, monkeypatch):
    monkeypatch.setattr("nbpress._run.full_copy.clone", lambda *_: False)
    with edited.write("data/huge.bin", b"start").open("r+b") as file:
        file.truncate(10 * limits.COPY_BYTES)
    rehearse(edited, "assert open('../data/huge.bin', 'rb').read(5) == b'start'")
    edited.edit("nbpress.toml", "[hardware", '[[policy]]\nmatch = "**"\ncache = false\n[hardware')
    assert "limit of 4 GB (the largest parts: data, " in (
        edited.call("run", expect=1, NBPRESS_TRACE="0").stderr
    )
    rehearse(edited, "import os\nassert os.path.getsize('../data/huge.bin') > 2**35")
    edited.call("run")


def test_the_log_claims_no_file_that_stayed_in_the_copy(edited):
    awaited(edited)
    large_database(edited)
    rehearse(edited, "open('large.db', 'w').write('by a CPU')")
    stdout = edited.call("run").stdout
    assert rows(edited) == 1
    assert "left docs" not in stdout
    assert "wrote docs/large.db in its copy of the project; yours is kept" in stdout


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", "0"])
def test_a_rehearsal_stops_if_there_is_no_room_for_a_copy(edited, trace):
    import resource

    large_database(edited)
    os.truncate(edited / "docs/large.db", 2**29)
    rehearse(edited, "open('large.db', 'r+').write('by a CPU')")
    done = subprocess.run(
        [sys.executable, "-m", "nbpress", "run"],
        cwd=edited.root,
        env=edited.environment(NBPRESS_TRACE=trace),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**28, 2**28)),
    )
    assert done.returncode == 1
    assert "could not copy" in done.stderr and "large.db" in done.stderr
    assert ("cell 1: stopped before" in done.stderr) == (trace == "1" and sys.platform == "linux")
    assert "make room in the temporary folder" in done.stderr
    assert rows(edited) == 1
    assert not list(edited.root.rglob("*.tmp"))


@pytest.mark.posix
@pytest.mark.parametrize(
    "victims", [pytest.param("the build", marks=pytest.mark.slow), "every process"]
)
def test_edits_outlast_a_kill(edited, tmp_path, victims):
    absolute = f"!echo by a CPU > {edited / 'src/data.txt'}"
    with paused_rehearsal(edited, tmp_path, OVERWRITE + absolute) as build:
        edited.write("docs/figure.svg", "saved meanwhile")
        edited.nbpress("status", TMPDIR=str(tmp_path))
        assert list(tmp_path.glob("tmp-nb*/copy"))
        family = psutil.Process(build.pid).children(recursive=True)
        build.send_signal(signal.SIGSTOP)
        for process in family if victims == "every process" else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        build.kill()
    assert not psutil.wait_procs(family, timeout=60)[1]
    assert edited.read("docs/figure.svg") == "saved meanwhile"
    assert edits(edited) == {"an edit"}
    assert bool(list(tmp_path.glob("tmp-nb*"))) == (victims == "every process")
    edited.nbpress("status", TMPDIR=str(tmp_path))
    assert not list(tmp_path.glob("tmp-nb*"))


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", "0"])
def test_what_the_project_links_to_is_safe_too(edited, tmp_path, trace):
    small, large = Folder(tmp_path / "small"), Folder(tmp_path / "large")
    for folder in (small, large, Folder(tmp_path)):
        folder.write("model.txt", "real")
    (small / "back").symlink_to(edited / "docs")
    with (large / "data").open("wb") as file:
        file.truncate(2 * limits.LINKED_BYTES)
    for name in ("small", "large", "model.txt"):
        (edited / "docs" / name).symlink_to(tmp_path / name)
    rehearse(edited, "!echo x > small/model.txt; echo x > small/back/shell.txt", name="a")
    rehearse(edited, "open('large/model.txt', 'w').write('x')", name="b")
    rehearse(edited, "open('model.txt', 'r+').write('x')", name="c")
    outcome = edited.call("run", NBPRESS_TRACE=trace, expect=1)
    assert outcome.stderr.count("the project links to") == (1 if trace == "1" else 2)
    assert {file.read_text() for file in tmp_path.glob("**/model.txt")} == {"real"}
    assert edits(edited) == {"an edit"}


@pytest.fixture
def machine(edited, tmp_path, monkeypatch):
    """A home folder, a temporary folder and other disks, each with a file that must stay."""
    for name in ("home", "temp", "disk", "third", "deep", "."):
        Folder(tmp_path / name).write("results/model.txt", "real")
    edited.env |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temp")}
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    (tmp_path / "disk/inner").symlink_to(tmp_path / "third")
    (tmp_path / "current").symlink_to("deep")
    for name in ("home", "temp", "disk"):
        (edited / "docs" / name).symlink_to(tmp_path / name)
    (edited / "docs/far/away").mkdir(parents=True)
    (edited / "docs/far/away/link").symlink_to("../../../../current")
    return Folder(tmp_path)


def models(machine):
    return [file.read_text() for file in machine.root.glob("**/results/model.txt")]


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", "0"])
@pytest.mark.parametrize("has_link_upward", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_no_link_of_the_project_leads_a_write_to_a_real_file(
    edited, machine, trace, has_link_upward
):
    links = "home temp disk disk/inner far/away/link"
    if has_link_upward:
        (edited / "docs/up").symlink_to(machine.root)
        links += " up"
    source = f"""%%sh
set -e
for link in {links}; do
    grep -q real $link/results/model.txt
    (cd -P $link/results; echo CPU > model.txt; touch new)
    grep -q CPU $link/results/model.txt
    rm -r $link/results
done
echo kept > ~/download; echo kept > $TMPDIR/download"""
    rehearse(edited, source)
    edited.call("run", NBPRESS_TRACE=trace)
    assert models(machine) == ["real"] * 6
    assert not list(machine.root.glob("**/new"))
    # What does not go through a link works as ever, so a library keeps its downloads.
    assert machine.read("home/download") == machine.read("temp/download") == "kept\n"


@pytest.mark.posix
def test_without_tracing_python_cannot_write_through_a_link_to_a_large_folder(edited, machine):
    for name in ("home", "disk"):
        with (machine / name / "data").open("wb") as file:
            file.truncate(2 * limits.LINKED_BYTES)
    (edited / "docs/log.txt").symlink_to(machine / "absent.txt")
    changes = [
        "open('log.txt', 'w')",
        "open('home/results/model.txt', 'w')",
        "shutil.rmtree('home/results')",
        "open('disk/inner/results/model.txt', 'w')",
        "pathlib.Path('home/results').resolve().joinpath('model.txt').unlink()",
        "os.chdir('disk/inner/results'); os.remove('model.txt')",
    ]
    allowed = (
        "import os, pathlib, shutil\nopen(os.path.expanduser('~/download'), 'w').write('kept')"
    )
    rehearse(edited, allowed, *(f"# nbpress: raises\n{change}" for change in changes))
    edited.call("run", NBPRESS_TRACE="0")
    assert models(machine) == ["real"] * 6
    assert machine.read("home/download") == "kept"
    assert not (machine / "absent.txt").exists()


@pytest.mark.posix
@pytest.mark.parametrize("is_tracked", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_link_s_target_is_safe_by_its_own_path_too(edited, machine, is_tracked):
    (edited / "other").mkdir()
    (edited / "other/link").symlink_to(machine / "deep")
    if is_tracked:
        edited.commit()
    target = machine / "deep/results/model.txt"
    rehearse(edited, f"try: open({str(target)!r}, 'w').write('CPU')\nexcept OSError: pass")
    edited.call("run")
    assert models(machine) == ["real"] * 6


@pytest.mark.skipif(sys.platform != "linux", reason="A full copy refuses such a project.")
def test_a_link_is_safe_however_many_files_come_before_it(edited, machine, monkeypatch):
    monkeypatch.setattr(limits, "COPY_FILES", 5)
    rehearse(edited, "open('far/away/link/results/model.txt', 'w').write('CPU')")
    edited.call("run")
    assert models(machine) == ["real"] * 6


def test_where_links_are_refused_all_of_the_project_is_still_there(edited, monkeypatch):
    def refuse(*_):
        raise OSError(1314, "A required privilege is not held by the client")

    monkeypatch.setattr(os, "symlink", refuse)
    monkeypatch.setenv("NBPRESS_TRACE", "0")
    for name in ("../private.txt", "far/away.txt"):
        edited.write(name, "1")
    rehearse(edited, "import os\nprint(open('../far/away.txt').read(), os.listdir('../..'))")
    assert results(edited)[0].outputs[0][0]["text"] == "1 ['project']\n"


@pytest.mark.posix
def test_a_copy_shows_neither_in_outputs_nor_in_the_cache(edited):
    del edited.env["PYTHONPATH"]
    edited.write("../beside.txt", "1")
    for name in ("read", "overwritten"):
        edited.write(f"large/{name}.bin", "0" * 200)
    edited.commit()
    source = """import os
print(os.path.abspath("figure.svg"), open("../../beside.txt").read(), len(os.listdir("../large")))
!cat figure.svg ../large/read.bin > /dev/null; echo > ../large/overwritten.bin"""
    rehearse(edited, source)
    edited.call("run")
    assert edited.git("status", "--porcelain") == "?? docs/a.ipynb"
    assert rehearsal(edited).result.outputs[0][0]["text"] == "docs/figure.svg 1 2\n"
    for name in ("docs/figure.svg", "large/read.bin", "../beside.txt"):
        before = edited.read(name)
        assert rehearsal(edited).hit
        edited.write(name, "changed")
        assert rehearsal(edited).reason == f"{name} changed"
        edited.write(name, before)


@pytest.mark.posix
def test_later_notebooks_get_what_a_rehearsal_made(edited):
    awaited(edited)
    (edited / "docs/moved.txt").unlink()
    rehearse(edited, "!mkdir -p out; echo 1 > out/model; echo CPU > figure.svg; git checkout -q .")
    rehearse(edited, "assert int(open('out/model').read()) == 1", name="b")
    assert "left docs/out/model for later notebooks, made on this CPU" in edited.call("run").stdout
    assert edited.read("docs/figure.svg") == "committed"
    assert not (edited / "docs/moved.txt").exists()
    assert "running" not in edited.call("run").stdout
    edited.edit("docs/a.ipynb", "echo 1", "echo 2")
    assert "docs/b.ipynb, cell 1: AssertionError" in edited.call("run", expect=1).stderr


def test_the_run_has_the_last_word_on_a_file_that_its_rehearsal_writes_too(site):
    site.write("nbpress.toml", UNRECORDED)
    setup = "import os\nopen('note.txt', 'w').write(os.environ.get('WHERE', 'run'))"
    site.write("docs/a.ipynb", notebook(code(setup), code("1", ["needs-gpu"])))
    site.call("run", NBPRESS_JOBS="2")
    assert site.read("docs/note.txt") == "run"
    assert "running" not in site.call("run").stdout


@pytest.mark.posix
@pytest.mark.slow
def test_a_stand_in_replaces_only_what_git_can_give_back(edited):
    rehearse(edited, OVERWRITE + "!echo drawn > figure.svg")
    stdout = edited.call("record", "--stand-in", "docs/a.ipynb").stdout
    assert edits(edited) == {"an edit"}
    assert edited.read("docs/figure.svg") == "drawn\n"
    assert "wrote docs/python.txt; yours is kept" in stdout
    assert json.loads(edited.read("docs/recordings/a/gpu.json"))["cells"]


@pytest.mark.slow
def test_a_rehearsal_can_clear_a_hidden_folder_of_its_own(edited):
    edited.write("docs/.checkpoints/old", "from an earlier run")
    edited.commit()
    rehearse(edited, "import os, shutil\nshutil.rmtree('.checkpoints')\nos.mkdir('.checkpoints')")
    edited.call("record", "--stand-in", "docs/a.ipynb")
    assert edited.read("docs/.checkpoints/old") == "from an earlier run"


@pytest.mark.posix
def test_a_database_log_stays_in_the_copy_and_a_large_file_is_no_link(edited):
    awaited(edited)
    large_database(edited)
    rows(edited, "pragma journal_mode = wal")
    edited.write("docs/weights.bin", bytes(9_000_000))
    source = """import os, sqlite3, tarfile
assert tarfile.open(os.devnull, "w").gettarinfo("weights.bin").isfile()
if not os.fork():
    (base := sqlite3.connect("large.db")).executescript("delete from t")
    os._exit(0)
assert os.wait()[1] == 0 and os.path.getsize("large.db-wal")"""
    rehearse(edited, source)
    edited.call("run")
    assert rows(edited) == 1


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", pytest.param("0", marks=pytest.mark.slow)])
def test_in_a_linked_work_tree_git_commits_only_to_the_copy(edited, tmp_path, trace):
    edited.git("worktree", "add", tmp_path / "tree")
    (tmp_path / "link").symlink_to(tmp_path / "tree")
    tree = Folder(tmp_path / "tree")
    link = f"{tmp_path}/link" if trace == "1" else "../../link"
    source = f"""%%sh
set -e; echo CPU > {link}/docs/figure.svg; grep -q CPU figure.svg
git config user.name A; git -c user.email=a@example.org commit -qam Experiment
git log -1 --format=%s | grep -q Experiment"""
    rehearse(tree, source)
    tree.call("run", NBPRESS_TRACE=trace)
    assert tree.git("log", "--all", "--format=%s") == "Change"
    assert tree.git("status", "--porcelain") == "?? docs/a.ipynb"
    assert "name = A" not in edited.read(".git/config")
