import pytest

from nbpress._base import globs
from nbpress._project.project import Project
from support import code, notebook


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("nbpress.toml", "timeout = 7"),
        ("conf/nbpress.toml", "timeout = 7"),
        ("pyproject.toml", "[tool.nbpress]\ntimeout = 7"),
        ("nbpress.toml", b"\xef\xbb\xbf# Windows\r\ntimeout = 7\r\n"),
    ],
)
@pytest.mark.parametrize("start", [".", "docs/deep", "conf"])
def test_found_by_searching_upward(folder, name, text, start):
    folder.write(name, text)
    folder.write("docs/pyproject.toml", "[tool.other]\nx = 1")
    (folder / start).mkdir(parents=True, exist_ok=True)
    project = Project.find(folder / start)
    assert (project.root, project.settings.timeout) == (folder.root, 7)


@pytest.mark.parametrize("mark", [".git/HEAD", "pyproject.toml", "docs/conf.py"])
def test_a_project_may_itself_be_named_conf(folder, mark):
    folder.write("conf/nbpress.toml", "timeout = 7")
    folder.write(f"conf/{mark}", "")
    project = Project.find(folder / "conf")
    assert (project.root, project.settings.timeout) == (folder / "conf", 7)
    folder.write("neighbour/.git/HEAD", "")
    assert Project.find(folder / "neighbour").root == folder / "neighbour"


@pytest.mark.parametrize("docs", ["docs", "docsrc", "site/en"])
@pytest.mark.parametrize("start", [".", "examples", "DOCS"])
def test_settings_beside_conf_py_may_start_their_paths_above_it(folder, docs, start):
    folder.write(f"{docs}/nbpress.toml", f'docs = "{docs}"')
    for name in (f"{docs}/conf.py", "examples/a.txt", "pyproject.toml"):
        folder.write(name, "")
    project = Project.find(folder / start.replace("DOCS", docs))
    assert (project.root, project.docs) == (folder.root, folder / docs)
    assert project.settings_file == f"{docs}/nbpress.toml"


def test_without_settings_the_root_is_above_the_docs(folder):
    folder.write("docs/source/conf.py", "")
    assert Project.find(folder / "docs/source").root == folder.root


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timout = 3", 'did you mean "timeout"?'),
        ('renderer = "mystnb"', 'did you mean "myst-nb"?'),
        ('timeout = "3"', "use a number above 0"),
        ("fast_render = true", "no longer a setting; delete that line"),
        ("timeout = true", "use a number above 0"),
        ("timeout = nan", "use a number above 0"),
        ("timeout = ", "not valid TOML"),
        ('[policy]\nmatch = "a"', "write [[policy]]"),
        ('[[policy]]\nmode = "none"', 'has no "match"'),
        ('[[policy]]\nmatch = "docs/a.*"\nmode = "record"', 'did you mean "recorded"?'),
        ('[[policy]]\nmatch = "docs/a.*"\nneeds = "tpu"', 'add mode = "recorded"'),
        (
            '[[policy]]\nmatch = "docs/a.*"\nmode = "recorded"\nneeds = "tpus"',
            'did you mean "tpu"?',
        ),
        ('[[policy]]\nmatch = "doc/a.ipynb"', 'matches no notebook; did you mean "docs/a.ipynb"?'),
        ('[[policy]]\nmatch = "docs/a.*"\nenv = { N = 8 }', "use a string in quotes"),
        ("[hardware.big]\nmin_devices = 2", "has no platform"),
        ('[mount]\nnb = "doc"', 'did you mean "docs"?'),
        ('[mount]\nnb = ".."', "outside the project root"),
        ('[mount]\n"../nb" = "docs"', "outside the site"),
        ('cache_from = "example"', "not a URL"),
        ('[sphinx]\ncustom_formats = { ".x" = [] }', "write custom_formats = {"),
    ],
)
def test_wrong_settings_exit_2_with_a_cure(site, text, message):
    site.write("docs/a.ipynb", notebook(code("1")))
    site.write("nbpress.toml", text)
    stderr = site.call("status", expect=2).stderr
    assert "nbpress.toml" in stderr
    assert message in stderr


def test_first_match_wins_and_saved_outputs_decide_nothing(site):
    site.write(
        "nbpress.toml",
        '[[policy]]\nmatch = "docs/a*"\nmode = "none"\n'
        '[[policy]]\nmatch = ["**/a*"]\nmode = "saved"',
    )
    saved = notebook(code("1", execution_count=1), nbsphinx={"execute": "never"})
    for name in ("a", "b", "sub/a"):
        site.write(f"docs/{name}.ipynb", saved)
    assert [site.status(f"docs/{name}.ipynb")["mode"] for name in ("a", "b", "sub/a")] == [
        "none",
        "run",
        "saved",
    ]


def test_outputs_environments_and_excluded_files_are_no_sources(site):
    site.write("nbpress.toml", 'exclude = "docs/drafts"')
    site.write("docs/env/pyvenv.cfg", "")
    site.write("docs/out/.buildinfo", "")
    for name in ("a", "_build/html/a", ".ipynb_checkpoints/a", "drafts/b", "env/c", "out/a"):
        site.write(f"docs/{name}.ipynb", notebook(code("1")))
    assert [source.name for source in Project.find(site.root).sources] == ["docs/a.ipynb"]


@pytest.mark.parametrize(
    ("pattern", "name", "is_match"),
    [
        ("docs/*.ipynb", "docs/a.ipynb", True),
        ("docs/*.ipynb", "docs/sub/a.ipynb", False),
        ("docs/**/*.ipynb", "docs/a.ipynb", True),
        ("./docs/", "docs/sub/a.ipynb", True),
        ("docs/[a-c].*", "docs/b.md", True),
        ("docs/x [1].ipynb", "docs/x [1].ipynb", True),
        ("docs/caf\u00e9.*", "docs/cafe\u0301.ipynb", True),
    ],
)
def test_globs(pattern, name, is_match):
    assert globs.matches(name, [pattern]) == is_match
