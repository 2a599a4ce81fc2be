import io
import random
import re
import shutil
import sys

import pytest

from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._run import resources
from nbpress._run.job import build_jobs
from nbpress._run.order import shard
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler
from support import Folder, code, notebook


def meet(own, other):
    """Code that ends only if the other cell runs at the same time."""
    return f"""import os, time
open("{own}", "w").close()
while not os.path.exists("{other}"): time.sleep(0.02)"""


def events(outcome):
    return re.findall(r"^(running|finished|failed) docs/(\w+)", outcome.stdout, re.MULTILINE)


def test_the_parts_of_a_notebook_run_side_by_side(site):
    site.write("docs/a.ipynb", notebook(code(meet("1", "2")), code(meet("2", "1"), ["switch-cpu"])))
    assert [kind for kind, _ in events(site.call("run", NBPRESS_JOBS="2"))][:2] == ["running"] * 2


def test_exclusive_runs_alone_after_waits_and_the_longest_starts_first(site):
    site.write(
        "nbpress.toml",
        """
        [[policy]]
        match = "docs/alone.*"
        exclusive = true
        [[policy]]
        match = "docs/reader.*"
        after = "docs/writer.*"
    """,
    )
    site.write("docs/alone.ipynb", notebook(code("1")))
    site.write("docs/brief.ipynb", notebook(code("1")))
    site.write("docs/reader.ipynb", notebook(code("open('made.txt').read()")))
    site.write("docs/writer.ipynb", notebook(code("open('made.txt', 'w').write('one')")))
    seen = events(site.call("run", NBPRESS_JOBS="8"))
    assert seen[:3] == [("running", "alone"), ("finished", "alone"), ("running", "writer")]
    assert seen.index(("finished", "writer")) < seen.index(("running", "reader"))

    site.edit("docs/writer.ipynb", "'one'", "'two'")
    assert (
        "running docs/reader.ipynb: docs/made.txt changed"
        in site.call("run", "docs/reader.ipynb").stdout
    )
    site.edit("docs/writer.ipynb", "'two'", "undefined")
    assert "comes after docs/writer.ipynb, which failed" in site.call("run", expect=1).stderr


def test_a_cycle_is_an_error(site):
    entry = '[[policy]]\nmatch = "docs/{}.*"\nafter = "docs/{}.*"\n'
    site.write("nbpress.toml", entry.format("a", "b") + entry.format("b", "a"))
    for name in "ab":
        site.write(f"docs/{name}.ipynb", notebook(code("1")))
    for command in ("run", "check"):
        assert "cycle: docs/a.ipynb -> docs/b.ipynb" in site.call(command, expect=2).stderr


def test_shards_cover_everything_once_and_keep_dependants_together():
    rng = random.Random(4)
    for _ in range(200):
        names = [f"n{number}" for number in range(rng.randint(1, 12))]
        weights = {name: rng.randint(0, 9) for name in names}
        waits = {
            name: set(rng.sample(names[:n], min(n, rng.choice([0, 0, 1]))))
            for n, name in enumerate(names)
        }
        total = rng.randint(1, 5)
        shares = [shard(weights, waits, index + 1, total) for index in range(total)]
        assert sorted(name for share in shares for name in share) == sorted(names)
        assert all(waits[name] <= share for share in shares for name in share)


def test_the_caches_of_shards_merge_by_copying(site, tmp_path):
    for name in "ab":
        site.write(f"docs/{name}.ipynb", notebook(code("1")))
    other = Folder(shutil.copytree(site.root, tmp_path / "other"))
    ran = events(site.call("run", "--shard", "1/2")) + events(other.call("run", "--shard", "2/2"))
    assert sorted(ran) == [(kind, name) for kind in ("finished", "running") for name in "ab"]
    shutil.copytree(other / ".nbpress-cache", site / ".nbpress-cache", dirs_exist_ok=True)
    assert events(site.call("run")) == []


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000", "memory.max": "2000000000"},
        {
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "2000000000",
        },
    ],
)
def test_a_containers_limits_are_honoured(folder, monkeypatch, files):
    monkeypatch.delenv("NBPRESS_JOBS", raising=False)
    for name, content in files.items():
        folder.write(name, content)
    assert resources.workers(folder.root) == 1
    assert resources.free_memory(folder.root) < 2_000_000_000


def test_wrong_worker_count(site):
    site.write("docs/a.ipynb", notebook(code("1")))
    assert "NBPRESS_JOBS" in site.call("run", expect=2, NBPRESS_JOBS="many").stderr


@pytest.mark.parametrize("is_terminal", [False, True])
def test_long_work_shows_progress(site, monkeypatch, is_terminal):
    site.write("docs/[bold]a.ipynb", notebook("# Title", code("1"), code("2")))
    project = Project.find(site.root)
    (job,) = build_jobs(survey(project.sources[0], project).plan, project.settings)
    monkeypatch.setattr("nbpress._run.progress._HEARTBEAT_SECONDS", -1)
    monkeypatch.setattr(sys, "stdout", screen := io.StringIO())
    monkeypatch.setenv("TERM", "xterm")
    screen.isatty = lambda: is_terminal
    progress = Progress(print, print)
    progress.started(job, "")
    progress.advanced([(job, 1)])
    progress.close()
    assert (
        "1/2" if is_terminal else "still running docs/[bold]a.ipynb, at cell 3"
    ) in screen.getvalue()
    assert ("\x1b" in screen.getvalue()) == is_terminal


@pytest.mark.slow
def test_the_notebook_that_took_longest_last_time_starts_first(site):
    site.write("docs/timed.ipynb", notebook(code("import time; time.sleep(3)")))
    site.write("docs/wordy.ipynb", notebook(code("total = 1 + 1  # " + "word " * 50)))
    assert events(site.call("run", NBPRESS_JOBS="2"))[0] == ("running", "wordy")
    assert events(site.call("run", "--force", NBPRESS_JOBS="2"))[0] == ("running", "timed")


def test_stored_variables_reach_later_notebooks(site, tmp_path):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/a.*"\nafter = "docs/b.*"')
    site.write("docs/a.ipynb", notebook(code("%store -r x\nassert x < 3")))
    site.write("docs/b.ipynb", notebook(code("x, y = 1, 1\n%store x y")))
    site.call("run")
    assert site.status("docs/a.ipynb")["jobs"][0]["cached"]
    site.edit("docs/b.ipynb", "1, 1", "1, 2")
    assert events(site.call("run")) == [("running", "b"), ("finished", "b")]

    shutil.rmtree(site / ".nbpress-cache/stored")  # Entries are all that a seeded cache has.
    assert events(site.call("run")) == []
    site.edit("docs/a.ipynb", "x < 3", "x < 2")
    assert events(site.call("run")) == [("running", "a"), ("finished", "a")]
    site.edit("docs/b.ipynb", "1, 2", "2, 2")
    assert "docs/a.ipynb: the stored variable x changed" in site.call("run", expect=1).stdout


def test_a_second_run_is_independent_cached_and_leaves_the_first_ones_files(site):
    site.write("docs/helper.py", "import tqdm")
    source = (
        "import helper, uuid\nopen('out.txt', 'w').write(text := uuid.uuid4().hex)\nprint(text)"
    )
    site.write("docs/a.ipynb", notebook(code(source)))
    project, lines = Project.find(site.root), []
    jobs = build_jobs(plan_of(project), project.settings)
    scheduler = Scheduler(project, Progress(lines.append, lines.append))
    rounds = [
        [result for run in (scheduler.run, scheduler.run_again) for _, result in run(jobs)]
        for _ in range(2)
    ]
    assert sum(line.startswith("running") for line in lines) == 2
    for first, second in rounds:
        assert first.outputs[0][0]["text"].strip() == site.read("docs/out.txt")
        assert second.outputs != first.outputs
        assert list(first.used) == list(second.used) == ["docs/helper.py"]
        assert "tqdm" in first.libraries


def plan_of(project):
    return survey(project.sources[0], project).plan
