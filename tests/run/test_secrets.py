"""The value of a secret variable is masked wherever outputs come in, and the user is told."""

import json
import sys
import zipfile

import pytest

from nbpress._base.files import digest
from support import code, notebook, stream, words
from support.hardware import GPU_SETTINGS, mock_gpus
from support.machines import RECORDING, Machine
from support.searching import found_in

KEY = "zzkey4f9a81c2d7e6b503aa19x7rt5yw2"
OTHER = "zzkey0b77e1d4c9a2f8635e10q3mn8vb6"
ANY = r"zzkey[a-z0-9]{4}"
SHOW = "import os\nprint('key', os.environ['SERVICE_API_KEY'])"
WARNING = "docs/a.ipynb, cell 2: an output holds the value of the secret variable SERVICE_API_KEY"
SAVED = '[[policy]]\nmatch = "docs/a.ipynb"\nmode = "saved"\n'


@pytest.fixture
def keyed(site):
    site.env["SERVICE_API_KEY"] = KEY
    site.write("docs/a.ipynb", notebook("# A", code(SHOW)))
    return site


def test_every_command_warns_and_so_does_a_build_from_the_cache(keyed):
    assert WARNING in keyed.call("run").stderr
    for _ in range(2):
        built = keyed.build(expect=1)
        assert WARNING in built.stderr
        assert "running docs" not in built.stdout
    assert "key [masked SERVICE_API_KEY]" in words(keyed.body("a"))
    assert WARNING in keyed.run(sys.executable, "-m", "pytest", "--nbpress").stdout
    assert found_in(keyed.root, ANY) == {}
    keyed.build("-D", "suppress_warnings=nbpress.secret")


def test_a_secret_that_no_output_shows_changes_nothing(keyed):
    source = "import os\nprint(len(os.environ['SERVICE_API_KEY']), os.environ['DB_PASSWORD'])"
    keyed.write("docs/a.ipynb", notebook("# A", code(source)))
    keyed.build(DB_PASSWORD="postgres")
    assert f"{len(KEY)} postgres" in words(keyed.body("a"))


@pytest.mark.parametrize(
    "source",
    [
        "raise OSError(f'401 for https://host/?key={key}')",
        "os.write(2, key.encode())\nimport pytest\npytest.skip(key)",
        "import sys\nprint(key, file=sys.__stderr__, flush=True)\nraise SystemExit(key)",
    ],
)
def test_a_failure_is_masked(keyed, source):
    cell = code(f"import os\nkey = os.environ['SERVICE_API_KEY']\n{source}")
    keyed.write("docs/a.ipynb", notebook(cell))
    said = keyed.call("run", expect=1).text
    assert "[masked SERVICE_API_KEY]" in said
    assert "zzkey" not in said


@pytest.mark.parametrize("settings", ["", '[[policy]]\nmatch = "**"\ncache = false'])
@pytest.mark.parametrize("trace", ["1", "0"])
def test_a_variable_that_the_notebook_sets_is_masked_in_earlier_cells_too(site, settings, trace):
    site.write("nbpress.toml", settings)
    (site.root.parent / "key").write_text(KEY)
    cells = [
        code("key = open('../../key').read()\nprint(key[:9], end='', flush=True)\nprint(key[9:])"),
        code("%env LATE_TOKEN=$key\nimport os\ndel os.environ['LATE_TOKEN']"),
        code("import ipywidgets\nipywidgets.Text(key)"),
    ]
    site.write("docs/a.ipynb", notebook("# A", *cells))
    said = site.build(expect=1, NBPRESS_TRACE=trace).stderr
    for number in (2, 3, 4):
        assert f"cell {number}: an output holds the value of the secret variable LATE_TOKEN" in said
    assert found_in(site.root, ANY) == {}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("%store key", "a value of %store holds a secret"),
        ("os.path.exists(f'{key}.csv')", "the name of a file that it used holds a secret"),
    ],
)
def test_a_secret_that_cannot_be_masked_is_not_cached(keyed, source, reason):
    keyed.write("nbpress.toml", '[[policy]]\nmatch = "docs/b.*"\nafter = ["docs/a.ipynb"]')
    first = code(f"import os\nkey = os.environ['SERVICE_API_KEY']\n{source}")
    keyed.write("docs/a.ipynb", notebook(first))
    later = f"%store -r key\nassert len(key) == {len(KEY)}" if "store" in source else "1"
    keyed.write("docs/b.ipynb", notebook(code(later)))
    said = keyed.call("run").stdout
    assert said.count(f"not cached: {reason}") == (2 if "store" in source else 1)
    assert found_in(keyed.root, ANY) == {}


def test_saved_outputs_are_masked_on_the_page_and_run_save_takes_the_secret_out(keyed):
    keyed.write("nbpress.toml", SAVED)
    pieces = [stream(f"key {KEY[:8]}"), stream(f"{KEY[8:]}\n")]
    keyed.write("docs/a.ipynb", notebook("# A", code(SHOW, outputs=pieces)))
    assert WARNING in keyed.build(expect=1).stderr
    assert "key [masked SERVICE_API_KEY]" in words(keyed.body("a"))
    assert found_in(keyed / "_build", "zzkey") == {}
    assert WARNING in keyed.call("run", "--save", "docs/a.ipynb").stderr
    (output,) = json.loads(keyed.read("docs/a.ipynb"))["cells"][1]["outputs"]
    assert "".join(output["text"]) == "key [masked SERVICE_API_KEY]\n"


def test_a_copy_of_the_file_that_holds_a_secret_is_not_offered(keyed):
    keyed.write("docs/a.ipynb", notebook("# A", code("1", outputs=[stream(KEY)])))
    keyed.write("docs/b.rst", "B\n=\n\n:download:`a.ipynb`\n")
    keyed.build()
    assert list((keyed / "_build/html/_downloads").rglob("a.ipynb"))
    assert found_in(keyed / "_build", ANY) == {}


def test_a_recording_that_holds_a_secret_is_masked_on_the_page(site):
    site.write("docs/a.ipynb", notebook("# A", code(f"print({KEY[::-1]!r}[::-1])", ["needs-gpu"])))
    site.call("record", "docs/a.ipynb", **mock_gpus(site))
    assert KEY in site.read(RECORDING)
    assert WARNING in site.build(expect=1, SERVICE_API_KEY=KEY).stderr
    assert found_in(site / "_build", ANY) == {}


def test_another_machine_masks_its_own_secrets_and_this_one_masks_ours(keyed, tmp_path):
    machine = Machine(tmp_path / "machine")
    machine.variables["THERE_TOKEN"] = OTHER
    machine.write("home/late", OTHER[::-1])
    cells = [
        code(f"print({KEY[::-1]!r}[::-1])", ["needs-gpu"]),
        code(
            "import os\nfor letter in os.environ['THERE_TOKEN']: print(letter, end='', flush=True)"
        ),
        code("late = open(os.path.expanduser('~/late')).read()\nlate"),
        code("os.environ['LATE_TOKEN'] = late"),
    ]
    keyed.write("docs/a.ipynb", notebook("# A", *cells))
    keyed.commit()
    said = keyed.call("record", "docs/a.ipynb", "--on", machine.command).text
    for number, name in enumerate(("SERVICE_API_KEY", "THERE_TOKEN", "LATE_TOKEN"), 2):
        assert f"cell {number}: an output holds the value of the secret variable {name}" in said
    assert found_in(keyed / "docs/recordings", f"{ANY}|{OTHER[::-1]}") == {}

    keyed.edit("docs/a.ipynb", "os.environ['LATE_TOKEN'] = late", "int(os.environ['THERE_TOKEN'])")
    said = keyed.call("record", "docs/a.ipynb", "--on", machine.command, expect=1).text
    assert "base 10: '[masked THERE_TOKEN]'" in said
    keyed.write("nbpress.toml", f'{GPU_SETTINGS}setup = ["echo $THERE_TOKEN; false"]')
    said += keyed.call("record", "docs/a.ipynb", "--on", machine.command, expect=1).text
    assert said.endswith("[masked THERE_TOKEN]\n")
    assert "zzkey" not in said


def why_it_runs(site, **env):
    return site.status("docs/a.ipynb", **env)["jobs"][0]["reason"]


def test_a_separator_counts_and_of_an_address_all_but_its_password(site):
    separators = {"SEP_TOKEN": "SEP", "JOIN_TOKEN": "|", "MARK_TOKEN": "<sep>", "SORT_KEY": "name"}
    site.env |= separators | {"DB_URL": f"postgresql://app:{KEY}@db/app", "DB_PASSWORD": "app"}
    source = f"import os\nvalues = [os.environ[name] for name in {[*site.env]}]\nprint('app')"
    site.write("docs/a.ipynb", notebook(code(source)))
    site.call("run")
    for name in separators:
        for value in ("other", ";"):
            assert why_it_runs(site, **{name: value}) == f"${name} changed"
    assert why_it_runs(site, DB_URL=f"postgresql://app:{KEY}@db/other") == "$DB_URL changed"
    assert why_it_runs(site, DB_URL=f"postgresql://app:{OTHER}@db/app") == ""
    digests = "|".join(digest(site.env[name]) for name in ("DB_URL", "DB_PASSWORD"))
    assert found_in(site / ".nbpress-cache", digests) == {}


@pytest.mark.parametrize(
    ("settings", "source"), [('watch_env = ["DB_*"]', "1"), ("", "os.getenv('DB_PASSWORD');")]
)
def test_an_entry_that_depends_on_a_short_password_is_not_published(site, settings, source):
    site.write("nbpress.toml", f"publish_cache = true\n{settings}")
    site.write("docs/a.ipynb", notebook("# A", code(f"import os\n{source}")))
    for password, entries in (("hunter2", 0), (KEY, 1)):
        assert "running docs/a.ipynb" in site.build(DB_PASSWORD=password).stdout
        with zipfile.ZipFile(site / "_build/html/nbpress-cache.zip") as archive:
            assert len(archive.namelist()) == entries
