"""The policy treats each notebook as the old build did."""

import itertools
import logging
import tomllib

import nbformat
import pytest
import sphinx
from myst_nb.core.config import NbParserConfig
from myst_nb.core.execute import NotebookClientBase, create_client

from support import code, notebook, stream

RAN = code("print(1)", outputs=[stream("1\n")], execution_count=1)
NOTEBOOKS = {
    "clean": notebook(code("print(1)")),
    "counted": notebook(code("x = 1", execution_count=1)),
    "partial": notebook(RAN, code("print(2)")),
    "complete": notebook(RAN),
}
UNRUN = {"clean": "none", "counted": "none", "partial": "saved", "complete": "saved"}
MYST = "---\nfile_format: mystnb\n---\n# T\n\n```{code-cell}\nprint(1)\n```\n"


def modes(policies):
    return {name: policy.mode for name, policy in policies().items()}


@pytest.mark.parametrize(
    ("setting", "run"),
    [
        ("", {"clean"}),
        ("nbsphinx_execute = 'always'", set(NOTEBOOKS)),
        ("nbsphinx_execute = 'never'", set()),
    ],
)
def test_nbsphinx_modes(folder, init, policies, setting, run):
    folder.write("docs/conf.py", f"extensions = ['nbsphinx']\n{setting}\n")
    for name, content in NOTEBOOKS.items():
        folder.write(f"docs/{name}.ipynb", content)
    folder.write("docs/always.ipynb", notebook(RAN, nbsphinx={"execute": "always"}))
    folder.write("docs/never [1].ipynb", notebook(code("1"), nbsphinx={"execute": "never"}))
    init("--write")
    wanted = {name: "run" if name in run else UNRUN[name] for name in NOTEBOOKS}
    assert modes(policies) == wanted | {"always": "run", "never [1]": "none"}


@pytest.mark.parametrize("mode", ["auto", "force", "off"])
def test_myst_nb_itself_agrees(folder, init, policies, mode):
    patterns = ["partial.*", "deep/*", "docs/top/clean.ipynb"]
    settings = f"nb_execution_mode = {mode!r}\nnb_execution_excludepatterns = {patterns}\n"
    folder.write("docs/conf.py", f"extensions = ['myst_nb']\n{settings}")
    config, wanted = NbParserConfig(execution_mode=mode, execution_excludepatterns=patterns), {}
    for place, name in itertools.product(["", "top/", "top/deep/", "deep/er/"], NOTEBOOKS):
        path = folder.write(f"docs/{place}{name}.ipynb", NOTEBOOKS[name])
        client = create_client(nbformat.read(path, 4), str(path), config, logging.getLogger())
        wanted[place + name] = UNRUN[name] if type(client) is NotebookClientBase else "run"
    init("--write")
    assert modes(policies) == wanted


@pytest.mark.parametrize(
    ("conf", "metadata"),
    [
        (
            "extensions = ['nbsphinx']\nnbsphinx_timeout = 7\nnbsphinx_allow_errors = True",
            {"nbsphinx": {"timeout": -1, "allow_errors": False}},
        ),
        (
            "extensions = ['myst_nb']\nnb_execution_timeout = 7\nnb_execution_allow_errors = True",
            {"mystnb": {"execution_timeout": -1, "execution_allow_errors": False}},
        ),
        (
            "extensions = ['myst_nb']\nexecution_timeout = 7\nexecution_allow_errors = True",
            {"execution": {"timeout": None, "allow_errors": False}},
        ),
    ],
)
def test_timeouts_and_errors(folder, init, policies, conf, metadata):
    folder.write("docs/conf.py", conf)
    folder.write("docs/usual.ipynb", notebook(code("1")))
    folder.write("docs/own.ipynb", notebook(code("1"), **metadata))
    init("--write")
    assert tomllib.loads(folder.read("docs/nbpress.toml"))["timeout"] == 7
    found = {name: (policy.timeout, policy.allow_errors) for name, policy in policies().items()}
    assert found == {"usual": (None, True), "own": (86400, False)}


@pytest.mark.skipif(sphinx.version_info < (7, 2), reason="It may read the excluded file of a pair.")
def test_the_file_of_a_pair_that_made_the_page_decides(folder, init, policies):
    folder.write(
        "docs/conf.py",
        """\
        extensions = ["myst_nb"]
        exclude_patterns = ["text.ipynb", "idle.ipynb", "json.md"]
        nb_execution_excludepatterns = ["text.ipynb", "idle.md"]
        """,
    )
    for name in ("text", "idle", "json"):
        folder.write(f"docs/{name}.ipynb", notebook("# T", RAN))
        folder.write(f"docs/{name}.md", MYST)
    init("--write")
    assert modes(policies) == {"text": "run", "idle": "none", "json": "saved"}


def test_what_was_no_notebook_does_not_start_to_run(folder, init, policies):
    folder.write("docs/conf.py", "extensions = ['nbsphinx', 'myst_parser']")
    folder.write("docs/prose.md", MYST)
    folder.write(
        "docs/script.py", "# ---\n# jupyter:\n#   kernelspec:\n#     name: python3\n# ---\n"
    )
    init("--write")
    assert modes(policies) == {"prose": "none"}


def test_losses_and_faults_name_their_cell(folder, init):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']\nnbsphinx_execute = 'always'")
    skipped = code("train()", ["skip-execution"], [stream("done\n")])
    folder.write("docs/a.ipynb", notebook("# T", skipped))
    folder.write("docs/broken.ipynb", "{")
    told = init()
    assert "docs/a.ipynb, cell 2: the saved output of this skipped cell will vanish" in told
    assert "docs/broken.ipynb: the JSON is invalid" in told


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("conf/nbpress.toml", '# Ours.\r\nstale = "warn"\r\n\r\n[lint]\r\nignore = []\r\n'),
        ("pyproject.toml", '[tool.nbpress]\nstale = "warn"\n\n[tool.other]\nx = 1\n'),
        ("pyproject.toml", "[tool.nbpress.lint]\nignore = []\n"),
        ("pyproject.toml", "[tool.nbpress]\nstale = 'warn'\n[a]\n[tool.nbpress.lint]\n"),
    ],
)
def test_existing_settings_are_added_to(folder, init, policies, name, text):
    folder.write(name, text.encode())
    folder.write("docs/conf.py", "extensions = ['nbpress']\nnbsphinx_execute = 'never'\n")
    folder.write("docs/a.ipynb", notebook(code("1")))
    init("--write")
    assert modes(policies) == {"a": "none"}
    lines = iter((folder / name).read_bytes().splitlines(keepends=True))
    assert all(line in lines for line in text.encode().splitlines(keepends=True))
    assert not (folder / "docs/nbpress.toml").exists()


def test_a_project_s_first_notebook_will_run(folder, init, policies):
    folder.write("docs/conf.py", "extensions = []")
    init("--write")
    folder.write("docs/a.ipynb", NOTEBOOKS["complete"])
    assert modes(policies) == {"a": "run"}


@pytest.mark.parametrize("reader", ["['jupytext.reads', {'fmt': 'py'}]", "lambda text: None"])
def test_a_custom_format_keeps_running_and_is_not_passed_over(folder, init, policies, reader):
    conf = f"extensions = ['nbsphinx']\nnbsphinx_custom_formats = {{'.nb': {reader}}}"
    folder.write("docs/conf.py", conf)
    folder.write("docs/a/custom.nb", "print(1)")
    for name in ("a/one", "a/b/two", "a/c/three"):
        folder.write(f"docs/{name}.ipynb", NOTEBOOKS["complete"])
    told = init("--write", twice=True)
    if "lambda" in reader:
        assert "has no name by which the commands could import it" in told
        assert "would pass over" in folder.call("run", expect=2).stderr
        named = '[sphinx]\ncustom_formats = {".nb" = "jupytext.reads"}\n'
        folder.write("docs/nbpress.toml", folder.read("docs/nbpress.toml") + named)
    assert [name for name, mode in modes(policies).items() if mode == "run"] == ["a/custom"]
