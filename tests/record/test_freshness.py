import json
import random
import re
import shutil

import pytest

from nbpress._base.errors import ProjectError
from nbpress._record import storage
from support import REPOSITORY, Folder, code, notebook

RECORDING = "docs/recordings/a/gpu.json"


def change(site, **fields):
    site.write(RECORDING, json.loads(site.read(RECORDING)) | fields)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Title", "# Another title"),
        ("first_half = 1", "first_half = 2"),
        ("size * 21", "size*21  # a remark\\n"),
        ("nothing-at-all", "something"),
        ('"c5"', '"renamed"'),
    ],
)
def test_edits_that_leave_it_current(recorded, old, new):
    recorded.edit("docs/a.ipynb", old, new)
    recorded.call("check")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("docs/a.ipynb", "size * 21", "size * 22", "+print(size * 22"),
        ("docs/a.ipynb", "size = 2", "size = 3", "cell 3: the recording"),
        ("docs/a.ipynb", "raw=True)", "raw=True);", "cell 6: the recording"),
        ("docs/a.ipynb", "# nbpress: raises", "", "ZeroDivisionError that no marker allows"),
        ("docs/a.ipynb", "switch cpu", "switch gpu", "not among the recorded"),
        ("src/lib.py", "1", "2", "the watched src/lib.py changed"),
        (
            "nbpress.toml",
            "rehearse =",
            "min_devices = 2\nrehearse =",
            "made on 1 GPU device (Mock card)",
        ),
    ],
)
def test_edits_that_make_it_stale(recorded, name, old, new, message):
    recorded.edit(name, old, new)
    stderr = recorded.call("check", expect=1).stderr
    assert message in stderr
    assert "`nbpress record docs/a.ipynb`" in stderr
    assert recorded.status("docs/a.ipynb")["recordings"][0]["state"] == "stale"


def test_a_windows_checkout_is_current(recorded):
    for path in (
        recorded / "docs/a.ipynb",
        recorded / "src/lib.py",
        *recorded.root.glob("docs/recordings/a/*"),
    ):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    recorded.call("check")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda site: shutil.rmtree(site / "docs/recordings"), "is missing"),
        (lambda site: site.write(RECORDING, site.read(RECORDING)[:200]), "truncated"),
        (lambda site: next(site.root.glob("docs/recordings/a/*.svg")).unlink(), ".svg is missing"),
        (
            lambda site: next(site.root.glob("docs/recordings/a/*.svg")).write_text("x"),
            "was changed",
        ),
        (lambda site: site.edit(RECORDING, '"file": "', '"file": "../'), "not an image of this"),
        (lambda site: change(site, hardware=None), "is damaged"),
        (lambda site: change(site, version=3, cells="new"), "from a newer nbpress"),
    ],
)
def test_damage_names_the_cell_and_the_cause(recorded, damage, message):
    damage(recorded)
    stderr = recorded.call("check", expect=1).stderr
    assert "docs/a.ipynb, cell 5" in stderr
    assert message in stderr


def test_drift_is_shown_and_can_be_made_a_failure(recorded):
    change(recorded, date="2020-01-01", versions={"tqdm": "0.1"})
    recorded.call("check")
    (status,) = recorded.status("docs/a.ipynb")["recordings"]
    assert status["age_days"] > 365
    assert status["drift"]["tqdm"]["recorded"] == "0.1"
    assert "tqdm 0.1 then" in recorded.call("status").stdout
    settings = recorded.read("nbpress.toml")
    for setting, message in (
        ("max_age_days = 30", "days old"),
        ('match_versions = "*"', "with tqdm 0.1"),
    ):
        recorded.write("nbpress.toml", f"{setting}\n{settings}")
        assert message in recorded.call("check", expect=1).stderr


def test_status_as_a_table_keeps_markup_as_text(recorded):
    recorded.edit("nbpress.toml", "Needs a card.", "a|b <i>")
    _, _, row = recorded.call("status", "--markdown").stdout.splitlines()
    assert r"a\|b \<i\>" in row
    assert "gpu recording is current" in row


def test_version_1_opens_whole_and_is_written_as_version_2(tmp_path):
    """The sample is a released format: never change it."""
    sample = REPOSITORY / "tests/record/version-1"
    recording = storage.load(sample / "cpu.json", "cpu.json")
    assert recording.cells[1].outputs[0]["text"] == "one\ntwo\n"
    assert recording.kept_for.sources[0] == "renamed = 1"
    storage.save(recording, tmp_path / "cpu.json")
    before, after = (json.loads((at / "cpu.json").read_bytes()) for at in (sample, tmp_path))
    assert after == before | {"version": 2, "env": None, "used": {}, "accepted": None}
    assert storage.load(tmp_path / "cpu.json", "cpu.json") == recording


def test_version_2_opens_whole_and_is_written_back_unchanged(tmp_path):
    """`nbpress record` made the sample on a CPU. It is a released format: never change it."""
    sample = REPOSITORY / "tests/record/version-2"
    recording = storage.load(sample / "slow.json", "slow.json")
    assert (list(recording.used), list(recording.env)) == (["docs/mylib.py"], ["SIZE"])
    _, steady, smaller, varying = recording.cells
    assert steady.baseline.outputs == steady.outputs
    assert [o[0]["text"] for o in (smaller.outputs, smaller.baseline.outputs)] == ["100\n", "3\n"]
    assert varying.baseline.outputs != varying.baseline.second
    assert recording.accepted
    storage.save(recording, tmp_path / "slow.json")
    for file in sample.iterdir():
        assert (tmp_path / file.name).read_bytes() == file.read_bytes()


def test_a_hook_goes_by_the_projects_libraries_or_says_that_it_cannot(recorded, monkeypatch):
    recorded.write("nbpress.toml", 'match_versions = ["tqdm"]\n' + recorded.read("nbpress.toml"))
    recorded.env = {"PRE_COMMIT": "1", "PATH": "/usr/bin:/bin"}
    assert "cannot tell" not in recorded.call("check").stderr  # As with `language: system`.
    monkeypatch.setattr("sys.prefix", str(recorded / "cache/repo1/py_env-python3"))
    assert "cannot tell whether" in recorded.call("check").stderr

    for environment, name, version in [
        (".venv", "nbpress", "1"),
        (".venv", "tqdm", "0.1"),
        ("activated", "nbpress", "1"),
        ("activated", "tqdm", "0.2"),
    ]:
        path = f"{environment}/lib/python3.12/site-packages/{name}-{version}.dist-info/METADATA"
        recorded.write(path, f"Name: {name}\nVersion: {version}\n")
    assert "has 0.1;" in recorded.call("check", expect=1).stderr
    activated = f"{recorded / 'activated/bin'}:/usr/bin:/bin"
    assert "has 0.2;" in recorded.call("check", expect=1, PATH=activated).stderr


@pytest.mark.parametrize(
    ("platform", "devices", "offered"),
    [("tpu", 1, "Colab or Kaggle"), ("tpu", 2, "Kaggle"), ("gpu", 2, "Kaggle"), ("gpu", 4, "")],
)
def test_only_services_with_enough_devices_are_offered(site, platform, devices, offered):
    site.write("nbpress.toml", f"[hardware.{platform}]\nmin_devices = {devices}")
    site.write("docs/a.ipynb", notebook(code("1", [f"needs-{platform}"])))
    advice = site.call("check", expect=1).stderr
    for text in (advice, site.call("record", "docs", "--export", "up.ipynb").stdout):
        assert " or ".join(re.findall("Colab|Kaggle", text)) == offered


def test_a_mangled_recording_is_read_or_refused(recorded):
    rng, good = random.Random(7), recorded.read(RECORDING)
    junk = [None, 1, -1.5, "", "x", [], [1], {}, {"file": 1}, [[]], True, 10**400]
    refused = 0
    for _ in range(600):
        holder = document = json.loads(good)
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not holder[key] or not isinstance(holder[key], dict | list) or rng.random() < 0.2:
                break
            holder = holder[key]
        holder[key] = rng.choice(junk)
        try:
            recording = storage.load(recorded.write(RECORDING, document), RECORDING)
        except ProjectError:
            refused += 1
        else:
            assert all(isinstance(cell.source, str) for cell in recording.cells)
    assert refused > 100


def test_build_products_among_watched_files_make_no_difference(recorded):
    recorded.write(".gitignore", "_version.py\n")
    recorded.commit()
    recorded.write("src/_version.py", "generated on this machine")
    recorded.call("check")
    recorded.write("src/new.py", "")
    assert "src/new.py" in recorded.call("check", expect=1).stderr


@pytest.mark.parametrize("kind", ["submodule", "linked folder"])
def test_files_that_git_cannot_be_asked_about_do_not_make_build_products_count(recorded, kind):
    recorded.write(".gitignore", "_version.py\n")
    recorded.commit()
    if kind == "submodule":
        vendored = Folder(recorded.root / "src/vendored")
        vendored.write("helper.py", "")
        vendored.commit()
    else:
        recorded.write("elsewhere/helper.py", "")
        (recorded.root / "src/vendored").symlink_to("../elsewhere", target_is_directory=True)
    recorded.commit()
    recorded.write("src/_version.py", "generated on this machine")
    assert "the watched src/vendored/helper.py changed" in recorded.call("check", expect=1).stderr
