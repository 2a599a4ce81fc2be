"""Each state of a notebook against each command. One project holds a notebook for every state."""

import json
import shutil
import sys
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from support import Folder, code, notebook, stream, words

TESTED = 'mode = "saved"\nrehearse = {}'
RECORDED = 'mode = "recorded"\nrehearse = {}'
OLD_LIBRARY = "SAME = 7\nMOVED = 33133.0\nNOISY = 1\ndef works(): pass\n"
NEW_LIBRARY = "SAME = 7\nMOVED = 3313.0\nNOISY = 1000\n"
BAR = "import tqdm\nfor _ in tqdm.tqdm(range(3), desc='fit'): pass"
WARNING = "import warnings\nwarnings.warn('overflow')"


def saved(source, *printed, tags=()):
    outputs = [stream(text) for text in printed]
    return code(source, tags, outputs, execution_count=1)


class Row(NamedTuple):
    policy: str
    cell: dict
    build: str
    """"fine", "notice" or "error". `check` and `status` must say the same."""
    test: str
    """"passed", "failed" or "skipped". `run` exits with 0 only for the first."""
    diff: str
    """"same", "changed", "failed", or why the cell or the page was not compared."""
    page: str = ""
    named: str = ""
    """Why `run` and pytest name its cell as not compared."""


SAME, MOVED = saved("print(lib.SAME)", "7\n"), saved("print(lib.MOVED)", "33133.0\n")
NOISY = saved("import random\nprint(lib.NOISY + random.random())", "1.5123\n")
ROWS = {
    "live": Row("", MOVED, "fine", "passed", "changed", "Nothing that it depends on has changed"),
    "raising": Row(TESTED, saved("lib.works()"), "error", "failed", "failed"),
    "idle": Row('mode = "saved"', MOVED, "fine", "skipped", "not run", "are not checked"),
    "same": Row(TESTED, SAME, "fine", "passed", "same", "with the same results as then."),
    "moved": Row(TESTED, MOVED, "notice", "failed", "changed", "not what they were then"),
    "moved_notice": Row(
        f'{TESTED}\ndiverged = "notice"', MOVED, "notice", "passed", "changed", "not what they were"
    ),
    "moved_error": Row(f'{TESTED}\ndiverged = "error"', MOVED, "error", "failed", "changed"),
    "moved_ignore": Row(
        f'{TESTED}\ndiverged = "ignore"',
        *(MOVED, "fine", "passed", "changed", "it still runs there."),
        named='diverged = "ignore" looks only for errors',
    ),
    "marked": Row(
        TESTED,
        saved("# nbpress: varies\nprint(lib.MOVED)", "33133.0\n"),
        *("fine", "passed", "marked varies", "wherever they can be compared"),
        named="marked varies",
    ),
    "installing": Row(
        TESTED,
        saved("%pip install --no-index nothing\nprint(lib.SAME)", "Collecting nothing\n7\n"),
        *("fine", "passed", "same", "wherever they can be compared"),
        named="printed text, since a test passes over the cell's install line",
    ),
    "recorded_moved": Row(RECORDED, MOVED, "notice", "failed", "changed", "not what they were"),
    "recorded_noisy": Row(
        RECORDED,
        *(NOISY, "notice", "passed", "varies", "used has changed (docs/lib.py)"),
        named="the output varies from run to run",
    ),
    "stale": Row(RECORDED, SAME, "error", "failed", "failed"),
}
TOLERATED = Row(
    RECORDED,
    *(SAME, "notice", "passed", "its recording is stale", "its recording is out of date"),
    named="the recording is stale",
)


def policies(rows):
    return "".join(f'[[policy]]\nmatch = "docs/{n}.*"\n{row.policy}\n' for n, row in rows.items())


def changed_project(root, rows, settings=""):
    """Commit a project in which all is well, and then change its library and one recorded cell."""
    site = Folder(root).site(settings=settings + policies(rows))
    site.write("docs/lib.py", OLD_LIBRARY)
    for name, row in rows.items():
        site.write(f"docs/{name}.ipynb", notebook(f"# {name}", saved("import lib"), row.cell))
    site.call("record", *(f"docs/{n}.ipynb" for n, row in rows.items() if row.policy == RECORDED))
    site.commit()
    site.write("docs/lib.py", NEW_LIBRARY)
    site.edit("docs/stale.ipynb", "lib.SAME", "lib.SAME + 0")
    return site


def run_pytest(site, *arguments, **options):
    return site.run(sys.executable, "-m", "pytest", "--nbpress", *arguments, **options)


def check_every_command(site, rows):
    """Return what each command said of each notebook, and what it should have said."""
    log = site.build(strict=False, expect=None).text
    tests = run_pytest(site, "--junitxml=_build/tests.xml", expect=None).stdout
    cases = {c.get("classname"): c for c in ElementTree.parse(site / "_build/tests.xml").iter()}
    diff = json.loads(site.call("diff", "main", "--json", expect=None).stdout)
    published = Folder(shutil.copytree(site.root, site.root.with_name("published")))
    for name, row in rows.items():
        if row.build == "error":
            (published / f"docs/{name}.ipynb").unlink()
    kept = {name: row for name, row in rows.items() if row.build != "error"}
    published.write("nbpress.toml", site.read("nbpress.toml").partition("[[")[0] + policies(kept))
    notices = published.build().stdout

    said, expected = {}, {}
    for name, row in rows.items():
        file = f"docs/{name}.ipynb"
        run = site.call("run", file, expect=None)
        check = site.call("check", file, expect=None)
        status = site.status(file)
        case = cases[f"docs.{name}.ipynb"]
        is_in_error = any(line.startswith(f"{file},") for line in errors_in(log))
        said[name] = {
            "build": level(is_in_error, f"with a notice: {file}" in notices),
            "check": level(check.status, f"warning: {file}" in check.stderr),
            "status": bool(status["problems"] or status["notices"]),
            "run": run.status,
            "pytest": {"failure": "failed", "skipped": "skipped"}.get(ending(case), "passed"),
            "diff": in_diff(diff, name),
            "named": [named_in(text, file) for text in (run.stdout, tests)],
            "page": not row.page or row.page in words(published.body(name)),
        }
        # `check` and `status` run nothing, and a failed run leaves nothing in the cache.
        without_a_kernel = "fine" if name == "raising" else row.build
        expected[name] = {
            "build": row.build,
            "check": without_a_kernel,
            "status": without_a_kernel != "fine",
            "run": int(row.test != "passed"),
            "pytest": row.test,
            "diff": row.diff,
            "named": [row.named, row.named],
            "page": True,
        }
    return said, expected


def errors_in(log):
    return [line.partition("ERROR: ")[2].removeprefix("nbpress: ") for line in log.splitlines()]


def level(is_error, is_notice):
    if is_error:
        return "error"
    return "notice" if is_notice else "fine"


def ending(case):
    return next((child.tag for child in case if child.tag in ("failure", "skipped")), "")


def named_in(text, file):
    for line in text.splitlines():
        if line.startswith("not compared (") and file in line:
            return line.removeprefix("not compared (").partition("): ")[0]
    return ""


def in_diff(diff, page):
    if any(each["page"] == page for each in diff["failures"]):
        return "failed"
    if any(each["page"] == page for each in diff["changes"]):
        return "changed"
    return next((each["reason"] for each in diff["not_compared"] if each["page"] == page), "same")


def test_all_commands_agree_on_a_pass_a_divergence_and_a_stale_recording(tmp_path):
    rows = {name: ROWS[name] for name in ("live", "moved", "stale")}
    said, expected = check_every_command(changed_project(tmp_path / "project", rows), rows)
    assert said == expected


@pytest.mark.slow
def test_all_commands_agree_on_each_state(tmp_path):
    said, expected = check_every_command(changed_project(tmp_path / "project", ROWS), ROWS)
    assert said == expected


@pytest.mark.slow
def test_all_commands_agree_on_a_stale_recording_that_is_tolerated(tmp_path):
    rows = {"stale": TOLERATED}
    site = changed_project(tmp_path / "project", rows, 'stale = "warn"\n')
    said, expected = check_every_command(site, rows)
    assert said == expected
    site.edit("docs/stale.ipynb", "+ 0", "+ 1")
    assert "+ 8" in site.call("diff", "main", expect=1).stdout


def test_no_command_passes_if_it_tested_nothing(site):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/a.*"\nmode = "saved"')
    site.write("docs/a.ipynb", notebook(saved("import mylib")))
    site.write("docs/prose.ipynb", notebook("# Prose"))
    site.write("docs/mylib.py", "1 / 0")
    site.write("test_other.py", "def test_other(): pass")
    site.commit()
    cure = "add `rehearse = {}`"
    assert cure in site.call("diff", "HEAD", expect=2).stderr
    assert cure in site.call("run", expect=1).stderr
    assert "FAILED: no notebook was tested" in run_pytest(site, expect=1).stdout
    assert "FAILED: no notebook was tested" in run_pytest(site, "-n1", expect=1).stdout
    site.call("run", "--shard", "1/2")
    run_pytest(site, "test_other.py")


def test_a_branch_that_is_ahead_of_the_working_tree_is_no_old_side(site):
    site.write("docs/a.ipynb", notebook(code("print(1)")))
    site.commit()
    site.git("checkout", "-qb", "proposal")
    site.edit("docs/a.ipynb", "print(1)", "print(2)")
    site.commit()
    site.git("checkout", "-q", "main")
    refusal = site.call("diff", "proposal", expect=2).stderr
    assert "the working tree is itself the merge base" in refusal
    assert "check it out" in refusal
    assert "itself the merge base" in site.call("diff", "main").stderr
    site.write("notes.txt", "")
    assert "only your uncommitted changes" in site.call("diff", "proposal").stderr


def test_a_warning_fails_a_rehearsal_but_a_bar_or_a_removed_one_does_not(site):
    site.write("nbpress.toml", f'stderr = "fail"\n[[policy]]\nmatch = "docs/a.*"\n{TESTED}')
    site.write("docs/a.ipynb", notebook(code(BAR), code(WARNING, ["remove-stderr"])))
    site.call("run")
    site.write("docs/a.ipynb", notebook(code(BAR), code(WARNING)))
    failure = site.call("run", expect=1)
    assert "cell 2: the cell wrote to stderr in a test run;" in failure.stderr
    assert "running docs/a.ipynb (test run): " in failure.stdout
    assert "rehearsal" not in failure.stdout + failure.stderr
    site.write("docs/a.ipynb", notebook(code(BAR.replace("pass", WARNING.replace("\n", "; ")))))
    assert "overflow" in site.call("run", expect=1).stderr


def test_a_notebook_is_rehearsed_before_it_is_recorded(site):
    site.write("nbpress.toml", f'[[policy]]\nmatch = "docs/a.*"\n{RECORDED}')
    site.write("docs/a.ipynb", notebook(code("1 / 0")))
    outcome = site.call("run", expect=1)
    assert "ZeroDivisionError" in outcome.stderr
    assert "can be recorded" not in outcome.stdout
    site.write("docs/a.ipynb", notebook(code("1 / 1")))
    outcome = site.call("run", expect=1)
    assert "its code runs here without an error, so it can be recorded" in outcome.stdout
    assert "is missing; run `nbpress record docs/a.ipynb`" in outcome.stderr
    site.call("record", "docs/a.ipynb")
    site.call("run")


def test_a_cell_that_installs_is_compared_and_saved_by_what_it_displays(site):
    shown = {"output_type": "execute_result", "metadata": {}, "data": {"text/plain": "1"}}
    cell = saved("%pip install --no-index nothing\n1", "Collecting nothing\n")
    cell["outputs"].append(shown | {"execution_count": 1})
    before = site.write("docs/a.ipynb", notebook(cell)).read_bytes()
    site.write("nbpress.toml", f'[[policy]]\nmatch = "docs/a.*"\n{TESTED}')
    assert "is not compared differs: cell 1" in site.call("run", "--save", "docs").stdout
    assert (site / "docs/a.ipynb").read_bytes() == before
    site.edit("docs/a.ipynb", "nothing\\n1", "nothing\\n2")
    assert "has diverged" in site.call("run", expect=1).stderr
    site.call("run", "--save", "docs")
    assert "not compared" not in site.call("run").stdout


def test_diff_names_ignored_files_that_both_sides_read_once_code_has_changed(site):
    site.write(".gitignore", "_build/\n__pycache__/\n*.pkl\n")
    site.write("docs/fit.pkl", "1")
    site.write("docs/tracked.txt", "")
    site.write("docs/lib.py", "def fit(): return 1")
    load = "print(open('fit.pkl').read() if os.path.exists('fit.pkl') else lib.fit())"
    site.write(
        "docs/a.ipynb", notebook(code(f"import os, lib\nopen('tracked.txt').read()\n{load}"))
    )
    site.commit()
    assert "fit.pkl" not in site.call("diff", "main").stdout
    site.write("docs/lib.py", "def fit(): return 22")
    report = site.call("diff", "main", "--html", "_build/report.html").stdout
    assert report.startswith("No output differs in 1 notebook.")
    for text in (report, site.read("_build/report.html")):
        assert "hides a change: a (docs/fit.pkl)." in text
    found = json.loads(site.call("diff", "main", "--json").stdout)
    assert found["ignored_inputs"] == {"a": ["docs/fit.pkl"]}


@pytest.mark.posix
def test_diff_names_files_beyond_a_committed_link_too(site, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    (scratch / "fit.txt").write_text("1")
    (site / "docs/results").symlink_to(scratch)
    site.write("docs/lib.py", "def fit(): return 1")
    site.write("docs/a.ipynb", notebook(code("import lib\nopen('results/fit.txt').read()")))
    site.commit()
    site.write("docs/lib.py", "SCALE = 2\ndef fit(): return SCALE")
    assert "hides a change: a (docs/results/fit.txt)." in site.call("diff", "main").stdout
