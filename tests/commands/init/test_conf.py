"""What `init` does to conf.py."""

import tomllib

import pytest

from support import code, notebook


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("extensions = ['a', 'nbsphinx']  # why\n", "extensions = ['a', 'nbpress']  # why\n"),
        ('extensions = ("é", "myst_nb")', 'extensions = ("é", "nbpress")'),
        (
            "project = 'nbsphinx'\nextensions = []\nextensions.append('nbsphinx')\n",
            "project = 'nbsphinx'\nextensions = []\nextensions.append('nbpress')\n",
        ),
        (
            "extensions = ['nbsphinx']\nif quick:\n    extensions.remove('nbsphinx')\n",
            "extensions = ['nbpress']\nif quick:\n    extensions.remove('nbpress')\n",
        ),
        ("extensions = []\n", 'extensions = ["nbpress"]\n'),
        ("extensions = ['a']\n", "extensions = ['nbpress', 'a']\n"),
        (
            "extensions = [\n    # why\n    'a'\n]\n",
            "extensions = [\n    'nbpress',\n    # why\n    'a'\n]\n",
        ),
        ("project = 'x'", "project = 'x'\nextensions = ['nbpress']\n"),
        ("", 'extensions = ["nbpress"]\n'),
        (
            "base = ['nbsphinx']\nextensions = base + other()\n",
            "base = ['nbsphinx']\nextensions = base + other()\n"
            "extensions = [*extensions, 'nbpress']\n",
        ),
        (
            "extensions = ['nbsphinx']\nshown = 'nbsphinx' in extensions\n",
            "extensions = ['nbpress', 'nbsphinx']\nshown = 'nbsphinx' in extensions\n",
        ),
        (
            "from shared import *\n",
            'from shared import *\nextensions = [*globals().get("extensions", []), "nbpress"]\n',
        ),
        (
            "\ufeffextensions = ['nbsphinx']\r\nnbsphinx_timeout = (\r\n  5  # slow\r\n)\r\n",
            "\ufeffextensions = ['nbpress']\r\n# slow\r\n",
        ),
        (
            "extensions = ['nbsphinx']; nbsphinx_timeout = 5\n",
            "extensions = ['nbpress']; nbsphinx_timeout = 5\n",
        ),
        (
            "extensions = ['nbsphinx']\nnbsphinx_timeout = 5\nother = nbsphinx_timeout\n",
            "extensions = ['nbpress']\nnbsphinx_timeout = 5\nother = nbsphinx_timeout\n",
        ),
    ],
)
def test_only_what_must_change_does(folder, init, before, after):
    folder.write("docs/conf.py", before.encode())
    init("--write")
    assert (folder / "docs/conf.py").read_bytes() == after.encode()


def test_without_write_it_shows_a_diff(folder, init):
    folder.write("docs/conf.py", 'extensions = ["nbsphinx"]\nnbsphinx_timeout = 5\n')
    shown = init().splitlines()
    assert {"+timeout = 5", "-nbsphinx_timeout = 5", '+extensions = ["nbpress"]'} <= set(shown)


def test_simple_expressions_are_followed_and_nothing_is_run(folder, init):
    folder.write(
        "docs/conf.py",
        """\
        open("ran", "w")
        MINUTE = 60
        extensions = ["nbsphinx"]
        nbsphinx_timeout: int = 5 * MINUTE
        nbsphinx_execute_arguments = ["--a"]
        nbsphinx_execute_arguments += ["--b='x'"]
        nbsphinx_execute_arguments.append("--c")
        """,
    )
    assert "Not carried over" not in init("--write")
    settings = tomllib.loads(folder.read("nbpress.toml"))
    assert (settings["timeout"], settings["kernel_arguments"]) == (300, ["--a", "--b='x'", "--c"])
    assert "nbsphinx" not in folder.read("docs/conf.py")
    assert not list(folder.root.rglob("ran"))


def test_what_cannot_be_read_is_named_and_left(folder, init, policies):
    rest = (
        'nbsphinx_execute = "never"\n'
        'if os.environ.get("CI"):\n    nbsphinx_execute = "always"\n'
        'nbsphinx_timeout = "long"\n'
        'nbsphinx_kernel_name = "special"\n'
        'os.environ["DATA"] = "small"\n'
    )
    folder.write("docs/conf.py", f'extensions = ["nbsphinx"]\n{rest}')
    folder.write("docs/a.ipynb", notebook(code("1")))
    told = init("--write")
    assert "line 3: nbsphinx_execute is computed, so the policy assumes 'never'" in told
    assert "line 5: nbsphinx_timeout has an invalid value" in told
    assert "line 6: nbsphinx_kernel_name has no equivalent" in told
    assert "kernels get DATA" in told
    assert folder.read("docs/conf.py").endswith(rest)
    assert policies()["a"].mode == "none"


def test_comments_follow_their_exclude_patterns(folder, init):
    folder.write(
        "docs/conf.py",
        """\
        extensions = ["myst_nb"]
        nb_execution_excludepatterns = [
            # Slow
            "a.*",
            "b.*",  # Needs a GPU
            "gone.*",  # Was broken
        ]
        """,
    )
    for name in "ab":
        folder.write(f"docs/{name}.ipynb", notebook(code("1")))
    assert '"gone.*" matches no notebook' in init("--write")
    assert '  # Slow\n  "docs/a.*",\n  # Needs a GPU\n  "docs/b.*",\n' in folder.read(
        "nbpress.toml"
    )
    assert folder.read("docs/conf.py") == 'extensions = ["nbpress"]\n# Was broken\n'


def test_a_variable_is_taken_to_be_unset(folder, init, policies):
    mode = 'nb_execution_mode = os.environ.get("MODE", "off")'
    folder.write("docs/conf.py", f'extensions = ["myst_nb"]\n{mode}\n')
    folder.write("docs/a.ipynb", notebook(code("1")))
    assert "nb_execution_mode is computed, so the policy assumes 'off'" in init("--write")
    assert policies()["a"].mode == "none"


@pytest.mark.parametrize(
    ("conf", "error"),
    [
        ("extensions = [", "not valid Python"),
        ("exclude_patterns = None", "line 1: exclude_patterns cannot be None"),
    ],
)
def test_a_broken_conf_is_an_error(folder, init, conf, error):
    folder.write("docs/conf.py", conf)
    assert error in init("--write", expect=2)
