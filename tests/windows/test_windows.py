"""What only Windows does differently. `nox -s windows` runs these under Wine."""

import json
import sys
import threading

import pytest

from nbpress._base import files
from support import code, notebook, results
from support.hardware import GPU_SETTINGS

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def reasons(site):
    return [job["reason"] for job in site.status("docs/a.ipynb")["jobs"]]


def test_a_file_is_replaced_once_another_program_has_closed_it(folder):
    path = folder.write("a.md", "old")
    with path.open() as held:
        with pytest.raises(PermissionError):
            files.write_atomically(path, b"new")
        assert {file: file.read_text() for file in folder.root.iterdir()} == {path: "old"}
        threading.Timer(0.1, held.close).start()
        files.write_atomically(path, b"new")
    assert path.read_text() == "new"


def test_a_command_with_backslashes_is_started(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    site.write("docs/a.ipynb", notebook(code("1", ["needs-gpu"])))
    script = site.write("my tools/run.py", "import sys\nsys.exit('started as ' + sys.argv[0])")
    target = f'command:"{sys.executable}" "{script}"'
    assert f"started as {script}" in site.call("record", "docs", "--on", target, expect=1).stderr


def test_a_run_warns_of_nothing_and_is_cached_however_it_spells_a_path(site):
    names = ["data/slash.txt", "data/backslash.txt", "data/case.txt", "data/by uri.db"]
    for name in names:
        site.write(name, "")
    # In upper case, since a file that a cell names counts even if nobody saw it being read.
    source = r"""import os, pathlib, platform, sqlite3
open("../DATA/SLASH.TXT".lower()), open(r"..\DATA\BACKSLASH.TXT".lower())
open(os.path.abspath("../DATA/CASE.TXT").swapcase())
sqlite3.connect(pathlib.Path("../DATA/BY URI.DB".lower()).resolve().as_uri(), uri=True).close()
open(os.devnull, "w").write(platform.system())
print("π")"""
    site.write("docs/a.ipynb", notebook(code(source)))
    assert site.nbpress("run").stderr == ""
    (result,) = results(site)
    assert result.outputs[0][0]["text"] == "π\n"
    assert "ipykernel" in result.libraries
    for name in names:
        assert reasons(site) == [""]
        site.write(name, "changed")
        assert reasons(site)[0].lower().endswith(f"{name} changed")
        site.write(name, "")


def test_a_file_that_is_edited_in_place_during_a_run_is_noticed(site):
    """Its ctime stays, since that is the time of creation. Python's `open` is never called."""
    site.write("docs/table.h5", "1")
    source = """import ctypes
c = ctypes.cdll.msvcrt
c._write(file := c._open("table.h5".encode(), 1), b"2", 1), c._close(file)"""
    site.write("docs/a.ipynb", notebook(code(source)))
    assert "docs/table.h5 changed while it ran" in site.call("run").text


def test_a_rehearsal_copies_only_the_project_and_hides_where(site, capsys, monkeypatch):
    site.write("nbpress.toml", GPU_SETTINGS)
    for name in ("../data/table.csv", "../private.txt", "docs/kept.txt", "src/lib.py"):
        site.write(name, "1")
    site.commit()
    # Editors spell the drive in lower case.
    monkeypatch.setenv("PYTHONPATH", str(site / "src").lower())
    source = """import lib, os, pathlib
open("kept.txt", "w").write("by a CPU")
open(os.path.dirname(lib.__file__) + "/made.txt", "w").close()
print(open("../../data/table.csv").read(), os.path.isfile("../../priv" + "ate.txt"))
print(os.path.abspath("a"), [os.path.abspath("b")], pathlib.Path("c").absolute().as_posix())"""
    site.write("docs/a.ipynb", notebook(code(source, ["needs-gpu"])))
    (result,) = results(site)
    assert "left src/made.txt for later notebooks" in capsys.readouterr().out
    assert site.read("docs/kept.txt") == "1"
    assert result.outputs[0][0]["text"] == "1 False\ndocs\\a ['docs\\\\b'] docs/c\n"
    (site / "../private.txt").unlink()
    assert reasons(site) == [""]
    site.write("../data/table.csv", "2")
    assert reasons(site) == ["../data/table.csv changed"]


def test_a_diff_of_a_crlf_checkout_shares_ignored_data_and_leaves_nothing(site, tmp_path):
    site.write("nbpress.toml", GPU_SETTINGS)
    site.write(".gitignore", "data/\n__pycache__/\n")
    site.write("data/scale.txt", "2")
    site.write("src/lib.py", b"LOSS = 1.5\r\n")
    site.write("src/same.py", b"A = 1\r\n")
    source = "import lib, same\nprint(lib.LOSS * int(open('../data/scale.txt').read()))"
    site.write("docs/a.ipynb", notebook(code(source)))
    site.git("init", "-q", "-b", "main")
    site.git("config", "core.autocrlf", "true")
    site.commit()
    site.write("src/lib.py", b"LOSS = 2.5\r\n")
    (scratch := tmp_path / "scratch").mkdir()
    env = {"TEMP": str(scratch), "TMP": str(scratch), "TMPDIR": str(scratch), "PYTHONPATH": "src"}
    outcome = site.nbpress("diff", "main", "--json", "--no-confirm", expect=1, **env)
    (change,) = json.loads(outcome.stdout)["changes"]
    assert (change["old"], change["new"], change["causes"]) == ("3.0", "5.0", ["src/lib.py"])
    assert (list(scratch.iterdir()), site.read("data/scale.txt")) == ([], "2")


def test_pytest_measures_the_coverage_of_a_rehearsal_under_the_real_paths(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    site.write("docs/mylib/__init__.py", "def used():\n    return 1\ndef never():\n    return 2")
    site.write("docs/a.ipynb", notebook(code("import mylib\nmylib.used()", ["needs-gpu"])))
    flags = "--nbpress", "--cov=docs/mylib", "--cov-report=json"
    site.call("record", "docs", "--stand-in")
    assert "1 passed" in site.run(sys.executable, "-m", "pytest", *flags).stdout
    (measured,) = json.loads(site.read("coverage.json"))["files"].values()
    assert measured["missing_lines"] == [4]
