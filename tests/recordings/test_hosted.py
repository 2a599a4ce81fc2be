"""The way through Colab or Kaggle. `nox -s colab` runs it in Colab's library versions."""

import copy
import json
import os
import shutil
import sys

import nbformat
import pytest

from support import Folder, code, notebook, stream
from support.hardware import mock_gpus

HOSTED_PYTHON = os.environ.get("NBPRESS_TEST_HOSTED_PYTHON", sys.executable)
RECORDING = "docs/recordings/a/gpu.json"
RUN_ALL = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], 4)
try:
    nbclient.NotebookClient(notebook, kernel_name="python3").execute()
except nbclient.exceptions.CellExecutionError:
    pass  # "Run all" stops here, and the file can still be downloaded.
for cell in notebook.cells:
    cell.metadata["executionInfo"] = {"user": {"displayName": "PERSONAL"}, "user_tz": 60}
nbformat.write(notebook, sys.argv[1])
"""


def run_all(site, document, **env):
    site.write("hosted/run.ipynb", document)
    spec = {"argv": [HOSTED_PYTHON, "-m", "ipykernel_launcher", "-f", "{connection_file}"]}
    site.write(
        "hosted/kernels/python3/kernel.json", spec | {"display_name": "P", "language": "python"}
    )
    site.run(HOSTED_PYTHON, "-c", RUN_ALL, "run.ipynb", cwd="hosted", JUPYTER_PATH=".", **env)
    return json.loads(site.read("hosted/run.ipynb"))


def take(site, document, *flags, expect=1):
    site.write("download.ipynb", document)
    return site.call(
        "record", "docs/a.ipynb", "--from", "download.ipynb", *flags, expect=expect
    ).text


@pytest.fixture(scope="module")
def trip(_recorded, tmp_path_factory):
    site = Folder(shutil.copytree(_recorded.root, tmp_path_factory.mktemp("trip") / "project"))
    site.call("record", "docs/a.ipynb", "--export", "upload.ipynb")
    exported = json.loads(site.read("upload.ipynb"))
    return exported, run_all(site, exported, **mock_gpus(site))


@pytest.fixture
def exported(trip):
    return copy.deepcopy(trip[0])


@pytest.fixture
def download(trip):
    return copy.deepcopy(trip[1])


def test_the_export_is_one_segment_that_needs_no_nbpress(exported):
    nbformat.validate(exported)
    sources = "\n".join(cell["source"] for cell in exported["cells"])
    assert "%pip install nothing-at-all" in sources
    assert "first_half" not in sources
    assert "import nbpress" not in sources
    assert "from nbpress" not in sources
    assert exported["metadata"]["accelerator"] == "GPU"


def test_an_export_never_overwrites_other_files(recorded):
    assert (
        "is not an export"
        in recorded.call("record", "docs", "--export", "docs/a.ipynb", expect=2).stderr
    )


def test_round_trip(recorded, download):
    shutil.rmtree(recorded / "docs/recordings")
    assert "1 GPU device (Mock card)" in take(recorded, download, expect=0)
    recorded.call("check")
    text = recorded.read(RECORDING)
    assert "PERSONAL" not in text
    assert "pytest-of" not in text
    document = json.loads(text)
    assert document["evidence"] == "measured"
    assert document["cells"][1]["outputs"][0]["text"][0].startswith("42 ")
    assert [output["ename"] for output in document["cells"][3]["outputs"]] == ["ZeroDivisionError"]


def test_code_that_differs_from_the_source(recorded, download):
    recorded.edit("docs/a.ipynb", "size * 21", "size * 22")
    assert "cell 5: download.ipynb holds code that differs" in take(recorded, download)
    # Editing the download to match does not help: the probe saw what ran.
    download["cells"][4]["source"] = "print(size * 22, os.getcwd())"
    assert "ran code that differs" in take(recorded, download)


def test_cells_not_run_or_out_of_order(recorded, exported, download):
    assert "was not run" in take(recorded, exported, "--trust")
    download["cells"][4]["execution_count"] = 99
    assert "out of order" in take(recorded, download)
    download["cells"][4]["execution_count"] = None
    assert "cell 5: download.ipynb has this cell not run" in take(recorded, download)


def test_the_order_is_known_even_without_counts(recorded, exported):
    cells = exported["cells"]
    cells[4], cells[5] = cells[5], cells[4]
    document = run_all(recorded, exported, **mock_gpus(recorded))
    cells = document["cells"]
    cells[4], cells[5] = cells[5], cells[4]
    for cell in cells[1:]:
        cell["execution_count"] = None
    assert "out of order" in take(recorded, document)


def test_an_unexpected_error(recorded):
    recorded.edit("docs/a.ipynb", "size * 21", "undefined")
    recorded.call("record", "docs/a.ipynb", "--export", "upload.ipynb")
    document = run_all(recorded, json.loads(recorded.read("upload.ipynb")))
    assert "cell 5: download.ipynb stopped at an unexpected error, NameError" in take(
        recorded, document
    )


def test_wrong_hardware_is_refused_even_with_trust(recorded, download):
    recorded.edit("nbpress.toml", "rehearse =", "min_devices = 2\nrehearse =")
    assert "wrong hardware" in take(recorded, download, "--trust", "--force")


def test_a_watched_file_changed_since_the_export(recorded, download):
    recorded.write("src/lib.py", "A = 2")
    assert "watched file changed" in take(recorded, download)


def test_a_notebook_without_the_probe_needs_trust(site):
    site.write(
        "docs/a.ipynb",
        notebook("# Title", code("cpu = 1"), code("# nbpress: switch gpu\nprint(1)")),
    )
    cell = code("print(1)", outputs=[stream("/home/someone/x\n")], execution_count=2)
    plain = notebook(code("cpu = 0", execution_count=1), cell)
    assert "--trust" in take(site, plain)
    assert "wrong hardware" in take(site, plain | {"metadata": {"accelerator": "TPU"}}, "--trust")
    take(site, plain, "--trust", expect=0)
    assert json.loads(site.read(RECORDING))["hardware"] is None
    assert "someone" not in site.read(RECORDING)
    site.build()
    assert "a GPU as stated by the author, not measured" in site.body("a").get_text()

    site.call("record", "docs/a.ipynb", **mock_gpus(site))
    assert "--force" in take(site, plain, "--trust")
