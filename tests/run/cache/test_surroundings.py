"""Inputs that no cell names: what a library reads, the time zone, the locale and permissions."""

import os
import shutil
import sys
import time

import pytest

from support import Folder, code, notebook, words

LIBRARY = """\
import os, pathlib
FINITE = os.environ.get("MYLIB_ASSUME_FINITE")
SETTINGS = {name: value for name, value in os.environ.items() if name.startswith("MYLIB_")}
NOISE = [os.environ.get(name) for name in ("TERM", "CI", "GITHUB_RUN_ID", "USER", "https_proxy")]
STRICT = os.getenv("STRICT_MODE")
DATA = pathlib.Path.home().joinpath(".cache", "mylib", "uv", "table").read_text()
"""


@pytest.fixture(scope="module", params=["1", "0"])
def ran(request, tmp_path_factory):
    """A project whose one notebook has run, on a library that is installed from an index."""
    top = tmp_path_factory.mktemp("surroundings")
    installed, site = Folder(top / "site-packages"), Folder(top / "project").site()
    installed.write("mylib/__init__.py", LIBRARY)
    installed.write("mylib-1.0.dist-info/RECORD", "mylib/__init__.py,,\n")
    Folder(top / "home").write(".cache/mylib/uv/table", "1")
    site.write("docs/data.txt", "1")
    site.write("docs/a.ipynb", notebook(code("import mylib, numpy\nopen('data.txt').read()")))
    site.env = {"PYTHONPATH": str(installed.root), "NBPRESS_TRACE": request.param}
    site.env |= dict.fromkeys(["HOME", "USERPROFILE"], str(top / "home"))
    assert "not cached" not in site.nbpress("run").stdout
    return site


@pytest.fixture
def reason(ran, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, ran.env["PYTHONPATH"]])
    return lambda site=ran, **env: site.status("docs/a.ipynb", **env)["jobs"][0]["reason"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("MYLIB_ASSUME_FINITE", "$MYLIB_ASSUME_FINITE changed"),
        ("STRICT_MODE", "$STRICT_MODE changed"),
        ("MYLIB_FOUND_BY_ITS_PREFIX", "$MYLIB_FOUND_BY_ITS_PREFIX changed"),
        ("NUMPY_READ_BY_C", "$NUMPY_READ_BY_C changed"),
        ("OMP_SCHEDULE", "$OMP_SCHEDULE changed"),
        ("TZ", "the time zone changed"),
        ("LC_ALL", "$LC_ALL changed"),
    ],
)
def test_a_variable_that_only_a_library_reads_counts(reason, name, said):
    assert (reason(), reason(**{name: "other"})) == ("", said)


def test_data_in_a_hidden_folder_counts(ran, reason):
    table = ran / "../home/.cache/mylib/uv/table"
    table.write_text("2")
    assert reason() == "../home/.cache/mylib/uv/table changed"
    table.unlink()
    assert reason() == "../home/.cache/mylib/uv/table changed"
    table.write_text("1")
    assert reason() == ""


@pytest.mark.posix
def test_a_permission_counts_but_not_the_umask(ran, reason):
    for mode, said in ((0o755, "the permissions of docs/data.txt changed"), (0o664, "")):
        (ran / "docs/data.txt").chmod(mode)
        assert reason() == said


def test_an_edit_inside_an_installed_library_counts(ran, reason):
    module = ran / "../site-packages/mylib/__init__.py"
    installed = module.stat().st_mtime_ns
    module.write_text(LIBRARY + "# An edit.")
    os.utime(module, (time.time() + 5,) * 2)
    assert reason() == "the installed mylib/__init__.py changed"
    module.write_text(LIBRARY)
    os.utime(module, ns=(installed, installed))


def test_another_job_with_an_empty_home_still_hits(ran, reason, tmp_path):
    clone = Folder(shutil.copytree(ran.root, tmp_path / "deep/clone"))
    clone.env = ran.env | dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))
    job = {"TERM": "dumb", "CI": "1", "GITHUB_RUN_ID": "7", "USER": "runner", "JOB_NAME": "docs"}
    assert reason(clone, **job) == ""
    Folder(tmp_path).write(".cache/mylib/uv/table", "2")
    assert reason(clone, **job) == "../home/.cache/mylib/uv/table changed"


@pytest.mark.posix
def test_a_run_is_not_cached_if_a_full_disk_lost_one_of_its_inputs(site):
    source = """import os, resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
before = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
os.getenv("SC" + "ALE")
resource.setrlimit(resource.RLIMIT_FSIZE, before)"""
    site.write("docs/a.ipynb", notebook(code(source)))
    assert "not cached: the temporary folder had no room" in site.call("run").stdout


def test_the_page_warns_of_a_file_that_an_earlier_run_made_from_other_code(site):
    source = """import lib, os
if not os.path.exists("fit.pkl"):
    open("fit.pkl", "w").write(str(lib.X))
print("fit", open("fit.pkl").read())"""
    site.write("docs/a.ipynb", notebook("# A", code(source)))
    site.write("docs/lib.py", "X = 1")
    site.call("run")
    site.call("run", "--force")
    site.build()
    assert "out of date" not in words(site.body("a"))
    site.write("docs/lib.py", "X = 22")
    site.build()
    page = words(site.body("a"))
    assert "fit 1" in page and "loaded fit.pkl, which an earlier run made from code" in page
    assert "Nothing that it depends on" not in page
    (site / "docs/fit.pkl").unlink()
    site.build()
    assert "fit 22" in words(site.body("a")) and "out of date" not in words(site.body("a"))
