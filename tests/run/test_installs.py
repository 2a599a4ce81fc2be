"""A test never installs over the library that it tests."""

import json
import random
import sys

import pytest

from nbpress._run.installs import without_installs
from support import Folder, code, notebook

REHEARSED = '[[policy]]\nmatch = "**"\nmode = "none"\nrehearse = {}\n'
PASSED_OVER = {
    "%pip install -q mylib": "pass",
    "pip install mylib": "pass",
    "%conda install -y mylib": "pass",
    "if colab:\n    %uv pip install a \\\n  b\nx = 1": "if colab:\n    pass\nx = 1",
    "!pip install 'mylib@git+https://example.org/a;b' 2>&1 | tail": "!cd . | tail",
    "!{sys.executable} -m pip -q install a>=1 && python run.py": "!cd . && python run.py",
    "said = !cd .. ; CC=gcc pip3 install -e .": "said = !cd .. ; cd . ",
    "!time pip install mylib": "!cd . ",
    "%time !pip install mylib": "pass",
    "!A='b c' sudo -H -u me /usr/bin/env B=1 nice -n 5 timeout 9m pip install a": "!cd . ",
    "%%bash\nA=1\nenv\npip install a": "%%bash\nA=1\nenv\ncd . ",
    "%%capture\n!sudo apt-get -y install graphviz\nimport a": "%%capture\n!cd . \nimport a",
    "%%bash\nif true; then pip uninstall -y a; fi\nls": "%%bash\nif true; then cd . ; fi\nls",
}
LEFT_ALONE = [
    "!pip list | grep install",
    "!echo pip install mylib",
    "!time -p echo pip install mylib",
    "print('run pip install mylib')",
    "# !pip install mylib",
    "%%writefile setup.sh\npip install mylib",
    'text = """\n!pip install mylib\n"""',
    "!pip install-tools",
]


@pytest.mark.parametrize(("cell", "result"), PASSED_OVER.items())
def test_an_install_command_becomes_one_that_does_nothing(cell, result):
    assert without_installs(cell) == result


@pytest.mark.parametrize("cell", LEFT_ALONE)
def test_other_code_stays(cell):
    assert without_installs(cell) == cell


def test_in_any_mixture_each_line_is_treated_as_it_is_alone():
    lines = [line for line in (*PASSED_OVER, *LEFT_ALONE) if not line.startswith("%%")]
    chance = random.Random(12)
    for _ in range(200):
        chosen = chance.choices(lines, k=6)
        expected = "\n".join(PASSED_OVER.get(line, line) for line in chosen)
        assert without_installs("\n".join(chosen)) == expected


@pytest.mark.posix
def test_a_rehearsal_calls_no_pip_and_says_so_when_an_import_fails(site, tmp_path):
    site.write("nbpress.toml", REHEARSED)
    site.write("tools/pip/__main__.py", f"open('{tmp_path}/called', 'a').write('!')")
    cells = [
        "import subprocess, sys\n%pip install mylib\n!{sys.executable} -m pip install mylib",
        "subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'mylib'])",
        "subprocess.check_call([sys.executable, '-m', 'pip', 'list'])",
        "import mylib",
    ]
    site.write("docs/a.ipynb", notebook(*map(code, cells)))
    stderr = site.call("run", expect=1, PYTHONPATH="tools").stderr
    assert "cell 4: ModuleNotFoundError was raised in a test run, after the install line" in stderr
    assert (tmp_path / "called").read_text() == "!"


@pytest.mark.parametrize("origin", ["the project", "elsewhere"])
def test_a_run_fails_if_it_replaces_the_projects_own_library(site, tmp_path, monkeypatch, origin):
    installed = Folder(tmp_path / "site-packages")
    folder = site.root if origin == "the project" else tmp_path
    direct_url = json.dumps({"url": folder.as_uri(), "dir_info": {"editable": True}})
    info = installed.write("mylib-1.0.dist-info/direct_url.json", direct_url).parent
    monkeypatch.setattr(sys, "path", [*sys.path, str(installed.root)])
    site.write("docs/a.ipynb", notebook(code(f"import shutil\nshutil.rmtree(r'{info}')")))
    outcome = site.call("run", expect=int(origin == "the project"))
    said = "mylib, which was installed from this project, was replaced" in outcome.stderr
    assert said == (origin == "the project")
