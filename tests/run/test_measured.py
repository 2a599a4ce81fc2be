"""What a recording's run reports besides its outputs."""

import re

import pytest

from nbpress._base.files import file_digest
from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._run.job import make_job
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler
from support import code, notebook

SETTINGS = '[[policy]]\nmatch = "docs/*"\nmode = "recorded"\nwatch = "data/*"'


def record(site, source):
    site.write("nbpress.toml", SETTINGS)
    site.write("data/table.csv", "1")
    site.write("docs/a.ipynb", notebook(code(source)))
    project = Project.find(site.root)
    plan = survey(project.sources[0], project).plan
    job = make_job(plan, plan.segments[0], "recording", project.settings)
    ((_, result),) = Scheduler(project, Progress(print, print)).run([job])
    return result


def test_a_recording_tells_what_it_used_and_where_it_ran(site):
    site.write("docs/helper.py", "A = 1")
    site.write("docs/unused.py", "")
    made = "open('made.txt', 'w').close(); open('made.txt').read()"
    result = record(site, f"import helper, json\nopen('../data/table.csv').read()\n{made}")
    assert result.failure is None
    assert result.used == {n: file_digest(site / n) for n in ("data/table.csv", "docs/helper.py")}
    assert result.watched == {"data/table.csv": file_digest(site / "data/table.csv")}
    assert re.fullmatch(r".+, \d+ cores?", result.cpu)


@pytest.mark.posix
def test_a_watched_file_that_changes_under_a_recording_fails_it(site):
    result = record(site, "!echo 2 > ../data/table.csv")
    assert "the watched file data/table.csv changed while" in result.failure.cause
