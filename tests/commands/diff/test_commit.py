"""`nbpress diff REF` runs the merge base and the working tree in this environment."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import Folder, code, notebook

FIT = notebook("# Fit", code("import mylib\nprint('loss', mylib.loss())"))
# As setuptools installs a project in editable mode when a folder on sys.path will not do.
FINDER = """\
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "mylib":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder)
"""


def library(site, loss, folder="src"):
    site.write(f"{folder}/mylib/__init__.py", "from mylib.fit import loss")
    site.write(f"{folder}/mylib/fit.py", f"def loss():\n    return {loss}\n")


@pytest.fixture
def project(site):
    library(site, 1.5)
    site.write("docs/fit.ipynb", FIT)
    site.env["PYTHONPATH"] = "src"
    return site


def diff(site, *arguments, expect=1, **options):
    outcome = site.call("diff", *arguments, "--json", expect=expect, **options)
    outcome.json = json.loads(outcome.stdout or "{}")
    outcome.runs = [line for line in outcome.stderr.splitlines() if line.startswith("running")]
    outcome.changes = [
        (change["page"], change["old"], change["new"], change["causes"])
        for change in outcome.json.get("changes", ())
    ]
    return outcome


def everything(site):
    """The bytes of each file, those of git too, but not nbpress's cache or Python's."""
    files = (path for path in site.root.rglob("*") if path.is_file())
    ignored = {".nbpress-cache", "__pycache__"}
    return {path: path.read_bytes() for path in files if ignored.isdisjoint(path.parts)}


def test_it_compares_with_the_merge_base_names_the_cause_and_is_cheap(project):
    project.write("docs/other.ipynb", notebook(code("open('made.txt', 'w').write('1')")))
    project.commit()
    project.git("branch", "feature")
    library(project, 9.5)
    project.commit("Main moves on")
    project.git("checkout", "-q", "feature")
    library(project, 2.5)
    project.git("stash")
    project.git("stash", "apply")
    project.call("run")
    before = everything(project)

    first = diff(project, "main")
    assert first.changes == [("fit", "loss 1.5", "loss 2.5", ["src/mylib/fit.py"])]
    assert not [line for line in first.runs if "other" in line]
    second = diff(project, "main")
    assert (second.json, second.runs) == (first.json, [])
    assert everything(project) == before

    project.write("src/mylib/fit.py", "def loss():\n    return 1.5  # A comment.\n")
    assert "No output differs in 2 notebooks" in project.call("diff", "main").stdout


def test_the_old_library_is_used_however_the_environment_finds_it(site, tmp_path):
    """A hook as of an editable install, a folder that a cell adds, and a child process."""
    library(site, 1.5, "flat")
    site.write("extra/added.py", "VALUE = 1.5")
    hook = Folder(tmp_path / "site-packages")
    hook.write("sitecustomize.py", FINDER.format(str(site / "flat/mylib/__init__.py")))
    site.env["PYTHONPATH"] = str(hook.root)
    cells = [
        "import mylib\nmylib.loss()",
        f"import sys\nsys.path.append({str(site / 'extra')!r})\nimport added\nadded.VALUE",
        '!python -c "import mylib; print(mylib.loss())"',
        "# nbpress: raises\nmylib.loss(mylib.__file__)",
    ]
    site.write("docs/fit.ipynb", notebook(*map(code, cells)))
    site.commit()
    library(site, 2.5, "flat")
    site.write("extra/added.py", "VALUE = 2.5")
    causes = ["extra/added.py", "flat/mylib/fit.py"]
    changes = diff(site, "main", "--no-confirm").changes
    # Their order depends on whether this Python shows the functions that a cell entered.
    assert [(*each[:3], sorted(each[3])) for each in changes] == [("fit", "1.5", "2.5", causes)] * 3


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", pytest.param("0", marks=pytest.mark.slow)])
def test_ignored_data_is_shared_and_what_the_old_side_writes_stays_there(project, trace):
    project.env["NBPRESS_TRACE"] = trace
    project.write(".gitignore", "data/\n__pycache__/")
    project.write("data/scale.txt", "2")
    project.write("../beside.txt", "1")
    project.write("nbpress.toml", '[[policy]]\nmatch = "docs/show.*"\nafter = "docs/fit.*"')
    source = """import mylib
scale = int(open("../data/scale.txt").read()) * int(open("../../beside.txt").read())
with open("../data/loss.txt", "w") as file:
    file.write(str(scale * mylib.loss()))"""
    project.write("docs/fit.ipynb", notebook(code(source)))
    project.write("docs/show.ipynb", notebook(code("print(open('../data/loss.txt').read())")))
    project.commit()
    library(project, 2.5)
    first = diff(project, "main", "--no-confirm")
    assert first.changes == [("show", "3.0", "5.0", ["data/loss.txt"])]
    second = diff(project, "main", "--no-confirm")
    assert (second.changes, second.runs) == (first.changes, [])
    assert project.read("data/loss.txt") == "5.0"


def test_a_library_above_the_root_in_a_submodule_and_a_base_without_nbpress(folder, tmp_path):
    upstream = Folder(tmp_path / "upstream")
    library(upstream, 1.5, ".")
    upstream.commit()
    folder.write("docs/conf.py", "")
    folder.write("docs/fit.ipynb", FIT)
    folder.write("docs/slow.ipynb", notebook(code("1 / 0")))
    folder.commit()
    folder.git("-c", "protocol.file.allow=always", "submodule", "add", upstream.root, "vendor")
    folder.commit()
    library(folder, 2.5, "vendor")
    folder.write("docs/nbpress.toml", '[[policy]]\nmatch = "slow.*"\nmode = "none"')
    found = diff(folder, "main", "--no-confirm", PYTHONPATH="vendor")
    assert found.changes == [("fit", "loss 1.5", "loss 2.5", ["../vendor/mylib/fit.py"])]
    assert found.json["failures"] == []


def test_it_refuses_to_compare_when_the_old_side_gets_new_code(project, tmp_path, monkeypatch):
    installed = tmp_path / "site-packages"
    project.env["PYTHONPATH"] = os.pathsep.join([str(installed), "built"])
    shutil.copytree(project / "src", installed)
    monkeypatch.syspath_prepend(installed)
    project.write(".gitignore", "*.so\nbuilt/solver\n__pycache__/")
    project.write("built/fast.c", "int loss() { return 1; }")
    project.write("built/fast.so", "")
    project.write("docs/built.ipynb", notebook(code("open('../built/fast.so').read()")))
    project.write("built/solver", "#!/bin/sh").chmod(0o755)
    project.write("docs/solver.ipynb", notebook(code("!../built/solver")))
    project.commit()
    project.write("src/mylib/defaults.json", "2")
    project.write("built/fast.c", "int loss() { return 2; }")
    said = project.call("diff", "main", expect=2).text
    assert "No output differs" not in said
    for expected in (
        "src/mylib/defaults.json changed, but both sides load the installed mylib; install the",
        "built/fast.c changed, but both sides load one build of built/solver",
        "built/fast.c changed, but both sides load one build of built/fast.so; build the site",
    ):
        assert expected in said


def test_an_absolute_path_leads_to_the_old_file_or_the_comparison_is_refused(site):
    site.write("table.csv", "1")
    site.write("docs/table.ipynb", notebook(code(f"print(open(r'{site / 'table.csv'}').read())")))
    site.commit()
    site.write("table.csv", "2")
    said = site.call("diff", "main", expect=2, NBPRESS_TRACE="0").text
    assert "the old side read the working tree's table.csv" in said
    if sys.platform == "linux":
        shutil.rmtree(site / ".nbpress-cache")
        assert diff(site, "main", "--no-confirm").changes == [("table", "1", "2", ["table.csv"])]


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", "0"])
def test_on_the_old_side_ignored_files_are_files_and_stay_as_they_are(project, trace):
    project.write(".gitignore", "data/\n*.bin\n__pycache__/")
    for name in ("data/deep/a", "data/b", "weights.bin"):
        project.write(name, "real")
    count = "import mylib\n!find ../data ../weights.bin -type f | wc -l\nprint(mylib.loss())"
    harm = "\n!cp -R ../data copy; echo > copy/b; echo > ../weights.bin; rm -r ../data/deep copy"
    project.write("docs/fit.ipynb", notebook(code(count + harm)))
    project.commit()
    project.write("docs/fit.ipynb", notebook(code(count)))
    before = everything(project)
    assert diff(project, "main", expect=0, NBPRESS_TRACE=trace).json["not_compared"] == []
    assert everything(project) == before


@pytest.mark.posix
def test_the_old_side_cannot_change_what_is_installed(site, tmp_path, monkeypatch):
    installed = Folder(tmp_path / "site-packages")
    monkeypatch.syspath_prepend(installed.root)
    site.write("docs/fit.ipynb", notebook(code(f"!touch {installed / 'upgraded.py'}")))
    site.commit()
    site.write("docs/fit.ipynb", notebook(code("1")))
    assert "may not change the installed" in site.call("diff", "main", expect=2).stderr
    assert not (installed / "upgraded.py").exists()


def test_a_side_that_cannot_be_had_is_explained(project, tmp_path):
    assert "no git repository here" in project.call("diff", "main", expect=2).stderr
    project.commit()
    project.git("checkout", "-q", "-b", "feature")
    project.commit("Work")
    for name in ("mian", "--help; ls"):
        assert "git knows no such commit" in project.call("diff", "--", name, expect=2).stderr
    options = "--depth=1", "--no-single-branch"
    project.git("clone", *options, project.root.as_uri(), tmp_path / "shallow")
    stderr = Folder(tmp_path / "shallow").call("diff", "main", expect=2).stderr
    assert "main: this clone is too shallow" in stderr and "fetch-depth: 0" in stderr


@pytest.mark.posix
@pytest.mark.slow
def test_a_kill_on_the_old_side_leaves_everything_as_it_was(project, tmp_path):
    project.write(".gitignore", "*.bin\n__pycache__/")
    project.write("weights.bin", "mine")
    harm = f"echo x > ../weights.bin; echo x > {project / 'src/mylib/fit.py'}; git stash"
    wait = f"touch {tmp_path}/paused; sleep 300"
    project.write("docs/fit.ipynb", notebook(code(f"!{harm}; {wait}")))
    project.commit()
    project.write("docs/fit.ipynb", FIT)
    before = everything(project)
    command = [sys.executable, "-m", "nbpress", "diff", "main"]
    env = project.environment(TMPDIR=str(tmp_path))
    with subprocess.Popen(command, cwd=project.root, env=env) as process:
        while not (tmp_path / "paused").exists():
            assert process.poll() is None
            time.sleep(0.05)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGKILL)
    assert not psutil.wait_procs(family, timeout=60)[1]
    assert everything(project) == before
    assert list(tmp_path.glob("tmp-nb*"))
    project.nbpress("status", TMPDIR=str(tmp_path))
    assert not list(tmp_path.glob("tmp-nb*"))


@pytest.mark.slow
def test_git_bisect_finds_the_commit_that_changed_an_output(project):
    project.write("docs/broken.ipynb", notebook(code("1 / 0")))
    project.commit()
    project.git("tag", "v1.0")
    for number, loss in enumerate(["1.5 ", "3 / 2", "2.5", "5 / 2", "2.50"]):
        library(project, loss)
        project.commit(f"Step {number}")
    project.git("bisect", "start", "HEAD", "v1.0")
    nbpress = Path(sys.executable).with_name("nbpress")
    project.git("bisect", "run", nbpress, "diff", "v1.0", "--only", "docs/fit.ipynb")
    assert project.git("log", "-1", "--format=%s", "refs/bisect/bad") == "Step 2"


@pytest.mark.posix
def test_the_old_side_gets_the_repository_as_it_was_and_none_of_the_new_sides_results(
    site, tmp_path
):
    """Reached through a link, with a memoized result, plugins, tags and ignored folders."""
    library(site, 1.5)
    site.write(".gitignore", "memo/\nout/\ndata/\n__pycache__/")
    for name in ("memo/other", "out/old", "data/a.csv"):
        site.write(f"docs/{name}", "1")
    cells = [
        "import mylib, os, pathlib, pkgutil, shutil\nmemo = pathlib.Path('memo/loss')\n"
        "memo.exists() or memo.write_text(str(mylib.loss()))\nprint(memo.read_text())",
        "print(*(module.name for module in pkgutil.iter_modules(mylib.__path__)))",
        "shutil.rmtree('out'); os.makedirs('out'); list(pathlib.Path().rglob('*.csv'))",
        "!git describe --tags --abbrev=0",
    ]
    site.write("docs/fit.ipynb", notebook(*map(code, cells)))
    site.commit()
    site.git("tag", "-a", "-m", "Release", "v1.0")
    library(site, 2.5)
    site.write("src/mylib/tree.py", "")
    (tmp_path / "link").symlink_to(site.root)
    found = diff(site, "main", "--no-confirm", PYTHONPATH=str(tmp_path / "link/src"))
    assert sorted(change[1:3] for change in found.changes) == [("1.5", "2.5"), ("fit", "fit tree")]
    assert site.read("docs/memo/loss") == "2.5"


@pytest.mark.slow
def test_the_old_side_shares_no_result_from_a_chain_of_notebooks(project):
    """Each notebook memoizes the result of the one that follows it in the alphabet."""
    project.write(".gitignore", "*.memo\n__pycache__/")
    sources = {"a": "open('b.memo').read()", "b": "open('c.memo').read()", "c": "mylib.loss()"}
    for name, source in sources.items():
        cell = (
            f"import pathlib{', mylib' * (name == 'c')}\nmemo = pathlib.Path('{name}.memo')\n"
            f"memo.exists() or memo.write_text(str({source}))\nprint(memo.read_text())"
        )
        project.write(f"docs/{name}.ipynb", notebook(code(cell)))
    entries = (f'[[policy]]\nmatch = "docs/{x}.*"\nafter = "docs/{y}.*"' for x, y in ("ab", "bc"))
    project.write("nbpress.toml", "\n".join(entries))
    project.commit()
    library(project, 2.5)
    project.call("run", "docs/a.ipynb")
    found = diff(project, "main", "--no-confirm", "--only=docs/[abc].ipynb")
    assert [change[:3] for change in found.changes] == [(name, "1.5", "2.5") for name in "abc"]


def test_an_editable_finder_hides_what_was_added_and_not_what_was_renamed(site, tmp_path):
    library(site, 1.5, ".")
    site.write("oldname/__init__.py", "")
    hook = Folder(tmp_path / "site-packages")
    hook.write("sitecustomize.py", "import __editable___finder")
    hook.write("__editable___finder.py", FINDER.format(str(site / "mylib/__init__.py")))
    source = """import importlib.util as util
print("mylib" if util.find_spec("mylib") else "oldname" if util.find_spec("oldname") else None)"""
    site.write("docs/fit.ipynb", notebook(code(source)))
    (site / "mylib").rename(tmp_path / "added")
    site.commit()
    (tmp_path / "added").rename(site / "mylib")
    shutil.rmtree(site / "oldname")
    source += "\nimport mylib"
    site.write("docs/fit.ipynb", notebook(code(source)))
    found = diff(site, "main", "--no-confirm", PYTHONPATH=str(hook.root))
    assert [change[1:3] for change in found.changes] == [("oldname", "mylib")]


def test_a_file_that_came_or_went_is_the_cause_and_a_moved_notebook_is_compared(project):
    source = """import glob, os
open("out/made.txt", "w").close()
os.path.exists("<p>" * 200)  # IPython asks this of any HTML that it is given.
print(glob.glob("../data/*.csv"), os.path.exists("local.cfg"))"""
    project.write("docs/find.ipynb", notebook(code(source)))
    project.write("data/t.csv", "1")
    project.commit()
    (project / "docs/out").mkdir()
    shutil.rmtree(project / "data")
    project.write("docs/local.cfg", "")
    (project / "docs/fit.ipynb").rename(project / "docs/moved.ipynb")
    library(project, 2.5)
    found = diff(project, "main", "--no-confirm")
    assert {page: causes for page, _, _, causes in found.changes} == {
        "find": ["data/t.csv", "docs/local.cfg"],
        "moved": ["src/mylib/fit.py"],
    }
    assert (found.json["notebooks"], found.json["failures"]) == (2, [])


def test_a_work_tree_that_imports_the_library_from_another_checkout_is_refused(project, tmp_path):
    project.commit()
    other = Folder(tmp_path / "other")
    project.git("worktree", "add", "-q", "-b", "feature", other.root)
    library(other, 2.5)
    said = diff(other, "main", expect=2, PYTHONPATH=str(project / "src")).stderr
    assert "both sides load src/mylib/fit.py from the checkout at" in said


@pytest.mark.slow
def test_what_an_earlier_notebook_makes_by_chance_is_no_change_in_a_later_one(project):
    project.write(".gitignore", "*.txt\n__pycache__/")
    project.write("nbpress.toml", '[[policy]]\nmatch = "docs/show.*"\nafter = "docs/fit.*"')
    source = """import mylib, random
open("model.txt", "w").write(f"loss {mylib.loss()} noise {random.random():.12f}")
weight = random.random()
%store weight"""
    project.write("docs/fit.ipynb", notebook(code(source)))
    cells = code("print(open('model.txt').read())"), code("%store -r weight\nweight")
    project.write("docs/show.ipynb", notebook(*cells))
    project.commit()
    library(project, "1.5  # A comment.")
    found = diff(project, "main", expect=0)
    assert [(each["page"], each["cell"]) for each in found.json["not_compared"]] == [
        ("show", 1),
        ("show", 2),
    ]
    assert diff(project, "main", expect=0).runs == []
    library(project, 2.5)
    ((page, old, new, _),) = diff(project, "main").changes
    assert (page, old[:8], new[:8]) == ("show", "loss 1.5", "loss 2.5")
    assert (
        "src/mylib/fit.py (through docs/fit.ipynb)" in project.call("diff", "main", expect=1).stdout
    )

    # Those repeats are forgotten once the earlier notebook has become steady.
    project.write("docs/fit.ipynb", notebook(code("open('model.txt', 'w').write('a')")))
    source = "import mylib\nprint(open('model.txt').read(), mylib.loss())"
    project.write("docs/show.ipynb", notebook(code(source)))
    project.commit()
    library(project, 3.5)
    found = diff(project, "main")
    assert ([each[1:3] for each in found.changes], found.json["not_compared"]) == (
        [("a 2.5", "a 3.5")],
        [],
    )


def test_a_result_that_an_earlier_run_saved_is_not_taken_for_no_change(project):
    project.write(".gitignore", "*.txt\n__pycache__/")
    source = """import mylib, os
if not os.path.exists("fit.txt"):
    open("fit.txt", "w").write(str(mylib.loss()))
print(open("fit.txt").read())"""
    project.write("docs/fit.ipynb", notebook(code(source)))
    project.commit()
    project.call("run")
    for loss in (2.5, 3.5):
        library(project, loss)
        said = project.call("diff", "main", expect=2).stdout
        assert "Nothing was compared. Not compared: fit (reads docs/fit.txt, which an" in said


@pytest.mark.slow
def test_a_recorded_notebook_that_reads_the_authors_file_is_neither_blamed_nor_cleared(project):
    project.write(".gitignore", "*.txt\n__pycache__/")
    entry = 'mode = "recorded"\nrehearse = {}\n'
    later = f'[[policy]]\nmatch = "docs/show.*"\nafter = "docs/fit.*"\n{entry}'
    project.write("nbpress.toml", f'{later}[[policy]]\nmatch = "docs/**"\n{entry}')
    # A rehearsal, which runs in a copy, gets another number, as it would on other hardware.
    source = """import mylib, os
_ = open("model.txt", "w").write(str(mylib.loss() + ("/copy/" in os.getcwd())))"""
    project.write("docs/fit.ipynb", notebook(code(source)))
    noisy = "import random\nprint('noise', random.random())"
    project.write("docs/show.ipynb", notebook(code("print(open('model.txt').read())"), code(noisy)))
    project.call("record", "docs")
    project.commit()
    library(project, "1.5  # A comment.")
    skipped = diff(project, "main", expect=0).json["not_compared"]
    assert [(each["page"], each["cell"], each["reason"]) for each in skipped] == [
        ("show", 2, "varies")
    ]
    library(project, 2.5)
    said = project.call("diff", "main").stdout
    assert "show (reads your docs/model.txt, and docs/fit.ipynb now writes another)" in said


@pytest.mark.slow
def test_changed_settings_and_a_file_that_is_in_no_commit_are_named(project):
    entries = '[[policy]]\nmatch = "docs/fit.*"\nmode = "none"\nrehearse = {{ N = "{0}" }}\n'
    entries += '[[policy]]\nmatch = "docs/**"\nenv = {{ N = "{0}" }}'
    project.write("nbpress.toml", entries.format(1))
    project.write("docs/env.ipynb", notebook(code("import os\nos.environ['N']")))
    project.write("docs/read.ipynb", notebook(code("open('new.csv').close()")))
    project.commit()
    project.write("nbpress.toml", entries.format(2))
    project.write("docs/new.csv", "")
    said = project.call("diff", "main", "--no-confirm", expect=1).stdout
    assert "what changed: its [[policy]] entry" in said
    assert "fit (tested with other settings on each side)" in said
    assert "the old side has only its commit's files" in said


@pytest.mark.parametrize("version", ["the new one", "one in between"])
@pytest.mark.parametrize("target", ["../target", "ignored"])
def test_a_copy_of_the_library_is_known_by_its_content(site, target, version):
    """As after `pip install --target`, with `package-dir = {mylib = "src"}`."""
    site.write(".gitignore", "ignored/\n__pycache__/")
    module = "def loss(scale=1):\n    return {} * scale\n"
    for folder, loss in (("src", 1.5), (f"{target}/mylib", 2.5 if "new" in version else 7)):
        site.write(f"{folder}/__init__.py", module.format(loss))
    site.write("docs/fit.ipynb", FIT)
    site.commit()
    site.write("src/__init__.py", module.format(2.5))
    said = diff(site, "main", expect=2, PYTHONPATH=target).stderr
    assert "src/__init__.py changed, but both sides load the installed mylib" in said


def test_a_process_with_its_own_pythonpath_gets_the_old_code_or_is_refused(project):
    source = f"""import subprocess, sys
command = [sys.executable, "-c", "import mylib; print(mylib.loss())"]
print(subprocess.check_output(command, env={{"PYTHONPATH": r"{project / "src"}"}}, text=True))"""
    project.write("docs/fit.ipynb", notebook(code(source)))
    project.commit()
    library(project, 2.5)
    assert "with another PYTHONPATH" in diff(project, "main", expect=2, NBPRESS_TRACE="0").stderr
    if sys.platform == "linux":
        assert diff(project, "main", "--no-confirm").changes[0][1:3] == ("1.5", "2.5")


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", pytest.param("0", marks=pytest.mark.slow)])
def test_what_the_new_side_memoizes_at_home_is_not_the_old_sides_result(project, tmp_path, trace):
    source = f"""import joblib, mylib
def fit():
    return mylib.loss()
print(joblib.Memory("{tmp_path}/.cache/fits", verbose=0).cache(fit)())"""
    project.write("src/mylib/memo.py", source)
    project.write("docs/fit.ipynb", notebook(code("import mylib.memo")))
    project.commit()
    library(project, 2.5)
    found = diff(project, "main", expect=None, NBPRESS_TRACE=trace)
    if trace == "1" and sys.platform == "linux":
        assert [change[1:3] for change in found.changes] == [("1.5", "2.5")]
    else:
        assert found.status == 2 and "which the new side made from changed code" in found.stderr


@pytest.mark.parametrize("trace", ["1", pytest.param("0", marks=pytest.mark.slow)])
def test_each_side_hands_its_own_file_on_outside_the_project(project, tmp_path, trace):
    file = tmp_path / "loss.txt"
    project.write("nbpress.toml", '[[policy]]\nmatch = "docs/show.*"\nafter = "docs/fit.*"')
    source = f"import mylib\n_ = open(r'{file}', 'w').write(str(mylib.loss()))"
    project.write("docs/fit.ipynb", notebook(code(source)))
    project.write("docs/show.ipynb", notebook(code(f"print(open(r'{file}').read())")))
    project.commit()
    library(project, 2.5)
    found = diff(project, "main", "--no-confirm", NBPRESS_TRACE=trace)
    assert [change[:3] for change in found.changes] == [("show", "1.5", "2.5")]


@pytest.mark.posix
@pytest.mark.parametrize("trace", ["1", "0"])
def test_the_old_side_leaves_a_linked_folder_alone_and_has_its_own(project, tmp_path, trace):
    disk = Folder(tmp_path / "disk")
    disk.write("kept/data.txt", "the author's")
    (project / "results").symlink_to(disk.root)
    project.write(".gitignore", "results\n__pycache__/")
    project.write("nbpress.toml", '[[policy]]\nmatch = "docs/show.*"\nafter = "docs/fit.*"')
    save = code("import mylib\n_ = open('../results/loss.txt', 'w').write(str(mylib.loss()))")
    project.write("docs/fit.ipynb", notebook(save, code("!rm -r ../results/kept")))
    project.write("docs/show.ipynb", notebook(code("print(open('../results/loss.txt').read())")))
    project.commit()
    project.write("docs/fit.ipynb", notebook(save))
    library(project, 2.5)
    found = diff(project, "main", "--no-confirm", NBPRESS_TRACE=trace)
    assert [change[:3] for change in found.changes] == [("show", "1.5", "2.5")]
    assert (disk.read("loss.txt"), disk.read("kept/data.txt")) == ("2.5", "the author's")


@pytest.mark.posix
@pytest.mark.slow
@pytest.mark.parametrize("trace", ["1", "0"])
def test_the_old_side_has_its_own_results_behind_links_that_git_never_sees(
    project, tmp_path, trace
):
    third = Folder(tmp_path / "third")
    third.write("kept/data.txt", "the author's")
    for link, target in ((project / "data/disk", "disk"), (tmp_path / "disk/out", "third")):
        link.parent.mkdir()
        link.symlink_to(tmp_path / target)
    project.write(".gitignore", "data/\n__pycache__/")
    project.write("nbpress.toml", '[[policy]]\nmatch = "docs/show.*"\nafter = "docs/fit.*"')
    file = "'../data/disk/out/loss.txt'"
    save = code(f"import mylib\n_ = open({file}, 'w').write(str(mylib.loss()))")
    project.write("docs/fit.ipynb", notebook(save, code("!rm -r ../data/disk/out/kept")))
    project.write("docs/show.ipynb", notebook(code(f"print(open({file}).read())")))
    project.commit()
    project.write("docs/fit.ipynb", notebook(save))
    for loss in ("2.5", "3.5"):  # The second time, the old side's file comes from the cache.
        library(project, loss)
        found = diff(project, "main", "--no-confirm", NBPRESS_TRACE=trace)
        assert [change[:3] for change in found.changes] == [("show", "1.5", loss)]
        assert (third.read("loss.txt"), third.read("kept/data.txt")) == (loss, "the author's")
    if trace == "1" and sys.platform == "linux":
        assert not any("the old" in line for line in found.runs)


@pytest.mark.posix
def test_the_library_may_be_imported_through_a_link_to_the_project(project, tmp_path):
    project.commit()
    library(project, 2.5)
    (tmp_path / "link").symlink_to(project.root)
    found = diff(project, "main", "--no-confirm", PYTHONPATH=str(tmp_path / "link/src"))
    assert [change[:3] for change in found.changes] == [("fit", "loss 1.5", "loss 2.5")]


def test_a_module_that_is_not_imported_generates_only_the_files_that_it_names(project):
    project.write(".gitignore", "_table.py\n*.csv\n__pycache__/")
    project.write("src/mylib/_table.py", "SIZE = 1")
    project.write("src/mylib/generate.py", "open('_table.py', 'w').write('SIZE = 1')")
    project.write("src/mylib/data.py", "")
    project.write("docs/data.csv", "1")
    project.write("docs/fit.ipynb", notebook(code("import mylib._table; open('data.csv').read()")))
    project.commit()
    project.write("src/mylib/data.py", "from . import _table")
    diff(project, "main", expect=0)
    project.write("src/mylib/generate.py", "open('_table.py', 'w').write('SIZE = 2')")
    assert "made from src/mylib/generate.py" in diff(project, "main", expect=2).stderr


def test_an_ignored_module_may_be_made_from_a_changed_file_but_a_version_is_not(project):
    project.write(".gitignore", "_tables.py\n_version.py\n__pycache__/")
    project.write("src/mylib/_tables.py", "SIZE = 2")
    project.write("src/mylib/_version.py", "version = '1'")
    project.write("docs/fit.ipynb", notebook(code("import mylib._tables")))
    project.write("docs/version.ipynb", notebook(code("import mylib._version")))
    project.write("spec/sizes.yaml", "size: 1")
    project.commit()
    project.write("README.md", "New words.")
    project.write("tests/test_fit.py", "")
    diff(project, "main", expect=0)
    project.write("spec/sizes.yaml", "size: 2")
    found = diff(project, "main", expect=2)
    assert (
        "one src/mylib/_tables.py, which git ignores, and it may be made from spec/" in found.stderr
    )
    assert "version.ipynb: cannot" not in found.stderr


def test_the_defaults_of_new_repositories_do_not_reach_the_old_side(project, tmp_path):
    upstream = Folder(tmp_path / "upstream")
    upstream.write("data.txt", "1")
    upstream.commit()
    source = "print(open('../vendor/data.txt').read())\n!git --no-pager log --format=%s"
    project.write("docs/fit.ipynb", notebook(code(source)))
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", upstream.root, "vendor")
    project.commit()
    project.write("README.md", "")
    defaults = {"GIT_DEFAULT_HASH": "sha256", "GIT_DEFAULT_REF_FORMAT": "reftable"}
    diff(project, "main", expect=0, **defaults)


def test_a_sparse_checkout_has_removed_no_page(project):
    project.write("docs/advanced/deep.ipynb", FIT)
    project.write("docs/basics/start.ipynb", FIT)
    project.commit()
    project.git("sparse-checkout", "set", "--cone", "src", "docs/basics")
    project.write("README.md", "")
    assert diff(project, "main", expect=0).json["notebooks"] == 2


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed.")
def test_the_old_side_gets_the_files_of_git_lfs_even_with_skip_smudge(site):
    site.write("docs/a.ipynb", notebook(code("print(open('a.bin').read(), open('b.bin').read())")))
    site.commit()
    site.git("lfs", "install", "--local", "--skip-smudge")
    site.git("lfs", "track", "*.bin")
    for name in "ab":
        site.write(f"docs/{name}.bin", name)
    site.commit()
    site.write("docs/b.bin", "c")
    assert diff(site, "main", "--no-confirm").changes == [("a", "a b", "a c", ["docs/b.bin"])]


def test_git_says_why_it_refuses_a_checkout_of_another_owner(project):
    project.commit()
    unsafe = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    stderr = project.call("diff", "main", expect=2, GIT_CONFIG_NOSYSTEM="1", **unsafe).stderr
    assert "dubious ownership" in stderr and "safe.directory" in stderr
