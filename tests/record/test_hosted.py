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
    site.run(sys.executable, "-c", RUN_ALL, "run.ipynb", cwd="hosted", JUPYTER_PATH=".", **env)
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


def test_a_missing_library_is_named_before_the_hardware(recorded, download):
    missing = {"ename": "ModuleNotFoundError", "evalue": "No module named 'tqdm'", "traceback": []}
    download["cells"][2]["outputs"] = [{"output_type": "error", **missing}]
    recorded.edit("nbpress.toml", "[hardware.gpu]", "[hardware.gpu]\nmin_devices = 8")
    said = take(recorded, download)
    assert 'ModuleNotFoundError; install what is missing with "setup"' in said


def test_wrong_hardware_is_refused_even_with_trust(recorded, download):
    recorded.edit("nbpress.toml", "rehearse =", "min_devices = 2\nrehearse =")
    assert "wrong hardware" in take(recorded, download, "--trust", "--force")


def test_a_watched_file_changed_since_the_export(recorded, download):
    recorded.write("src/lib.py", "A = 2")
    assert "watched file changed" in take(recorded, download)


def test_a_download_without_outputs(recorded, download):
    for cell in download["cells"][1:]:
        cell["outputs"] = []
    assert "download.ipynb was saved without outputs" in take(recorded, download)


def test_an_export_of_the_first_release_is_refused_with_the_cure(recorded, download):
    outputs = download["cells"][-1]["outputs"]  # A busy kernel may flush the line in two parts.
    prefix, _, text = "".join("".join(output["text"]) for output in outputs).partition(" ")
    report = {k: v for k, v in json.loads(text).items() if k not in ("receipt", "origin")}
    outputs[:] = [outputs[0] | {"text": f"{prefix} {json.dumps(report)}\n"}]
    assert "another version of nbpress; export it again" in take(recorded, download)


def test_the_project_travels_and_what_it_read_is_checked(site, tmp_path):
    site.write("nbpress.toml", '[hardware.cpu]\nsetup = ["echo 2 > docs/built.txt"]')
    site.write("src/mylib/__init__.py", "ANSWER = 40")
    source = "import mylib\nprint(mylib.ANSWER + int(open('built.txt').read()), mylib.__file__)"
    site.write("docs/a.ipynb", notebook(code(source, ["needs-cpu"])))
    site.commit()
    site.call("record", "docs", "--export", "up.ipynb")
    first = site.read("up.ipynb")
    site.call("record", "docs", "--export", "up.ipynb")
    assert site.read("up.ipynb") == first  # It does not hold the earlier export.

    service = Folder(tmp_path / "service")
    service.write("release/mylib/__init__.py", "ANSWER = 0")
    document = run_all(service, json.loads(first), PYTHONPATH=str(service / "release"))
    take(site, document, expect=0)
    assert '"42 src/mylib/__init__.py\\n"' in site.read("docs/recordings/a/cpu.json")
    site.write("src/mylib/__init__.py", "ANSWER = 41")
    assert "src/mylib/__init__.py is not as it was" in take(site, document)


def test_a_watched_file_that_differed_in_the_run(site, tmp_path):
    site.write(
        "nbpress.toml",
        '[hardware.cpu]\nsetup = ["echo 2 > data.txt"]\n'
        '[[policy]]\nmatch = "docs/a.*"\nmode = "recorded"\nwatch = ["data.txt"]',
    )
    site.write("data.txt", "1")
    site.write("docs/a.ipynb", notebook(code("1")))
    site.call("record", "docs", "--export", "up.ipynb")
    document = run_all(Folder(tmp_path / "service"), json.loads(site.read("up.ipynb")))
    assert "a watched file changed: data.txt" in take(site, document)


def test_colabs_own_traceback_and_table(site, tmp_path):
    as_on_colab = """
import types
shell = get_ipython()
shell.showtraceback = lambda *_, **__: shell._showtraceback(
    ImportError, ImportError("absent"), types.SimpleNamespace(stb=["ImportError: absent"])
)
"""
    table = '<div>\n<table class="dataframe"><td>1</td></table>\n</div>'
    wrapped = (
        f'\n  <div id="df-5e1" class="colab-df-container">\n    {table}\n'
        '    <div class="colab-df-buttons"><button onclick="convertToInteractive(\'df-5e1\')">'
        "</button><script>google.colab.kernel.invokeFunction()</script></div></div>"
    )
    cells = (
        code(as_on_colab, ["needs-cpu"]),
        code("import absent", ["raises-exception"]),
        code("'frame'"),
    )
    site.write("docs/a.ipynb", notebook(*cells))
    site.call("record", "docs", "--export", "up.ipynb")
    document = run_all(Folder(tmp_path / "service"), json.loads(site.read("up.ipynb")))
    document["cells"][-2]["outputs"][0]["data"] |= {
        "text/html": wrapped,
        "application/vnd.google.colaboratory.intrinsic+json": {"type": "dataframe"},
    }
    take(site, document, expect=0)
    _, raising, frame = json.loads(site.read("docs/recordings/a/cpu.json"))["cells"]
    assert raising["outputs"][0]["traceback"] == ["ImportError: absent"]
    data = frame["outputs"][0]["data"]
    assert (list(data), "".join(data["text/html"])) == (["text/html", "text/plain"], table)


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
