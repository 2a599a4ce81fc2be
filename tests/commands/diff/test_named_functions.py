"""A change, a failure and a notice name the changed functions behind them. With real kernels."""

import json
import shutil
import sys

import pytest

from support import Folder, code, notebook
from support.hardware import GPU_SETTINGS, mock_gpus

pytestmark = pytest.mark.skipif(not hasattr(sys, "monitoring"), reason="It takes Python 3.12.")

FIT = """\
class Model:
    def step(self):
        return 1

def loss():
    return 20

def unused():
    return 300
"""
RECORDING = "docs/recordings/a/gpu.json"


def test_changes_and_failures_lead_with_the_functions_that_their_cells_entered(folder):
    site = folder.site()
    site.write("docs/base.py", "SIZE = 4")
    site.write("docs/fit.py", FIT)
    cells = ["import base, fit\nbase.SIZE", "x = fit.Model().step()", "x", "fit.loss()"]
    site.write("docs/a.ipynb", notebook(*map(code, cells)))
    site.write("docs/b.ipynb", notebook(code(cells[0]), code("assert fit.loss() == 20")))
    site.commit()
    site.write("docs/base.py", "SIZE = 5")
    site.write("docs/fit.py", FIT.replace("return ", "return 7"))
    site.write("docs/a.ipynb", notebook("# Every cell moves down", *map(code, cells)))

    found = json.loads(site.call("diff", "HEAD", "--no-confirm", "--json", expect=1).stdout)
    fit_first = ["docs/fit.py", "docs/base.py"]
    assert [(each["cell"], each["functions"], each["causes"]) for each in found["changes"]] == [
        (4, ["docs/fit.py::Model.step"], fit_first),
        (5, ["docs/fit.py::loss"], fit_first),
        (2, [], ["docs/base.py", "docs/fit.py"]),
    ]
    (failure,) = found["failures"]
    assert (failure["functions"], failure["causes"]) == (["docs/fit.py::loss"], fit_first)

    options = "--no-confirm", "--markdown", "--html", "report.html"
    markdown = site.call("diff", "HEAD", *options, expect=1).stdout
    assert markdown.count("what changed: `docs/fit.py::loss, docs/base.py`") == 2
    assert site.read("report.html").count("What changed: <code>docs/fit.py::loss</code>") == 2


@pytest.fixture(scope="module")
def _recorded(tmp_path_factory):
    site = Folder(tmp_path_factory.mktemp("reached")).site(settings=GPU_SETTINGS)
    site.write("docs/fit.py", FIT)
    rehearsed = code("# nbpress: needs gpu\nimport fit\nfit.loss()")
    unrehearsed = code("# nbpress: no-rehearse\nfit.Model().step()")
    site.write("docs/a.ipynb", notebook(rehearsed, unrehearsed))
    site.commit()
    site.call("record", "docs/a.ipynb", **mock_gpus(site))
    return site


@pytest.fixture
def recorded(_recorded, tmp_path):
    return Folder(shutil.copytree(_recorded.root, tmp_path / "project"))


def changed_files(site):
    return site.status("docs/a.ipynb")["recordings"][0]["changed_files"]


@pytest.mark.parametrize(
    ("old", "new", "is_in_doubt"),
    [
        ("return 300", "return 301", False),
        ("return 1", "return 1  # One.", False),
        ("return 1", "return 2", True),
        ("def unused()", "def unused(size=print())", True),
        ("return 300", "return (", True),
    ],
)
def test_only_code_that_a_recording_reached_puts_it_in_doubt(recorded, old, new, is_in_doubt):
    recorded.edit("docs/fit.py", old, new)
    assert changed_files(recorded) == (["docs/fit.py"] if is_in_doubt else [])


def test_whole_files_count_for_a_recording_that_does_not_say_what_it_reached(recorded):
    document = json.loads(recorded.read(RECORDING))
    del document["reached"]
    recorded.write(RECORDING, document)
    recorded.edit("docs/fit.py", "return 300", "return 301")
    assert changed_files(recorded) == ["docs/fit.py"]


def test_notices_name_the_function_and_an_accepted_change_may_reach_more(recorded):
    recorded.edit("docs/fit.py", "return 20", "return 21")
    recorded.edit("docs/fit.py", "return 1", "return unused()")
    said = recorded.call("run", expect=1).text
    assert "(changed since: docs/fit.py::loss)" in said
    assert "has changed (docs/fit.py::Model.step, docs/fit.py::loss)" in said

    recorded.call("record", "docs/a.ipynb", "--accept")
    assert changed_files(recorded) == []
    recorded.edit("docs/fit.py", "return 300", "return 301")
    assert changed_files(recorded) == ["docs/fit.py"]
