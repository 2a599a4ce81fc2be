"""What `init` does to conf.py."""

import textwrap
import tomllib

import pytest

from nbpress._base.files import TextFile
from nbpress._commands.init.conf_edits import ConfEditor
from support import code, notebook


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("extensions = ['a', 'nbsphinx']  # why\n", "extensions = ['a', 'nbpress']  # why\n"),
        ('extensions = ("é", "nbsphinx")', 'extensions = ("é", "nbpress")'),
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
        (
            "project = 'x'",
            "project = 'x'\nextensions = [*globals().get('extensions', []), 'nbpress']\n",
        ),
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
def test_only_what_must_change_does(tmp_path, before, after):
    editor = ConfEditor(TextFile(tmp_path / "conf.py", "conf.py", before.encode()))
    if editor.can_remove("nbsphinx_timeout"):
        editor.remove("nbsphinx_timeout", moved=[])
    editor.load_nbpress(instead_of="nbsphinx")
    assert editor.edited.data == after.encode()


def test_without_write_it_shows_a_diff(folder, init):
    folder.write("docs/conf.py", 'extensions = ["nbsphinx"]\nnbsphinx_timeout = 5\n')
    shown = init().splitlines()
    assert {"+timeout = 5", "-nbsphinx_timeout = 5", '+extensions = ["nbpress"]'} <= set(shown)


def test_plain_settings_move_and_computed_ones_are_named_and_left(folder, init, policies):
    plain = """\
        nbsphinx_timeout: int = 5 * 60
        nbsphinx_execute_arguments = ["--a"]
        nbsphinx_execute_arguments += ["--b='x'"]
        nbsphinx_execute_arguments.append("--c")
        """
    rest = (
        "import os\n"
        'nbsphinx_execute = os.environ.get("NO_SUCH_MODE", "always")\n'
        'nbsphinx_kernel_name = "special"\n'
        'os.environ["DATA"] = "small"\n'
    )
    folder.write("docs/conf.py", f'extensions = ["nbsphinx"]\n{rest}{textwrap.dedent(plain)}')
    folder.write("docs/a.ipynb", notebook(code("1", execution_count=1)))
    told = init("--write", twice=True)
    assert "line 3: nbsphinx_execute no longer has an effect, and the policy has 'always'" in told
    assert "line 4: nbsphinx_kernel_name has no equivalent" in told
    assert "it sets DATA, and pytest" in told
    assert folder.read("docs/conf.py") == f'extensions = ["nbpress"]\n{rest}'
    settings = tomllib.loads(folder.read("docs/nbpress.toml"))
    assert (settings["timeout"], settings["kernel_arguments"]) == (300, ["--a", "--b='x'", "--c"])
    assert policies()["a"].mode == "run"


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
        "docs/nbpress.toml"
    )
    assert folder.read("docs/conf.py") == 'extensions = ["nbpress"]\n# Was broken\n'


@pytest.mark.parametrize(
    ("conf", "error"),
    [
        ("extensions = [", "not valid Python"),
        ("import mylib", "No module named 'mylib'"),
        ("extensions = ['not_installed']", "run init in the environment that builds your docs"),
    ],
)
def test_a_broken_conf_is_an_error(folder, init, conf, error):
    folder.write("docs/conf.py", conf)
    assert error in init("--write", expect=2)
