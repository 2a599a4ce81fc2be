"""Which files the command takes, and what it says."""

import nbformat
import pytest

from nbpress._base.errors import ProjectError
from nbpress._commands.sync.notes import SyncNotes
from nbpress._commands.sync.plan import carry_out, plan_sync
from nbpress._notebook.pairing import find_pairs
from support import code, notebook


def test_check_shows_the_change_and_writes_not_even_notes(repo):
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    printed = repo.nbpress("sync", "--check", "nb.md", expect=1, is_cold=True).stdout
    assert "nb.md: would be updated (1 cell edited)" in printed and "+a = 10" in printed
    assert repo.git("status", "--short", "--ignored") == "M nb.ipynb"


def test_without_paths_it_syncs_the_sites_notebooks(work):
    work.site(settings='[mount]\nnotebooks = "notebooks"')
    work.write("jupytext.toml", 'formats = "ipynb,md:myst"')
    for name in ("docs/a b", "notebooks/größe", "scratch/c"):
        work.write(f"{name}.ipynb", notebook("# Title"))
    assert "2 notebooks: 2 synced" in work.sync(paths=[]).stdout
    assert sorted(path.name for path in work.root.rglob("*.md")) == ["a b.md", "größe.md"]


@pytest.mark.parametrize(
    ("config", "twin"),
    [
        ('formats = "ipynb,md:myst"', "nb/deep/x.md"),
        ('formats = "nb///ipynb,src///py:percent"', "src/deep/x.py"),
        ('[formats]\n"nb/" = "ipynb"\n"text/" = "md:myst"', "text/deep/x.md"),
        ('formats = "ipynb,md:myst"\nnotebook_metadata_filter = "-all"', "nb/deep/x.md"),
    ],
)
def test_a_missing_twin_is_made_where_the_pairing_says(work, config, twin):
    work.write("jupytext.toml", config)
    personal = {"executionInfo": {"user": {"displayName": "A Name"}}, "tags": ["slow"]}
    work.write("nb/deep/x.ipynb", notebook("# Title", code("%time a = 1", metadata=personal)))
    assert f"{twin}: created" in work.sync(paths=["nb"]).stdout
    assert "A Name" not in work.read(twin) and "slow" in work.read(twin)
    work.edit(twin, "a = 1", "a = 2")
    work.sync(paths=[twin])
    assert "%time a = 2" in work.read("nb/deep/x.ipynb")


def test_a_missing_ipynb_is_made_and_can_be_named(repo):
    sources = repo.sources()
    (repo / "nb.ipynb").unlink()
    repo.sync(paths=["nb.ipynb"])
    assert repo.sources() == sources
    assert repo.document()["metadata"]["jupytext"] == {"formats": "ipynb,md:myst"}
    nbformat.validate(repo.document())


def test_a_kernel_with_only_a_name_gives_a_valid_ipynb(work):
    work.write("jupytext.toml", 'formats = "ipynb,md:myst"')
    text = "---\nkernelspec:\n  name: python3\n---\n\n```{code-cell}\na = 1\n```\n"
    work.write("nb.md", text)
    work.sync()
    nbformat.validate(work.document())
    work.edit("nb.ipynb", "a = 1", "a = 2")
    work.sync()
    assert work.read("nb.md") == text.replace("a = 1", "a = 2")


def test_no_twin_is_made_outside_the_repository(repo):
    repo.write("x.ipynb", notebook("# Title", jupytext={"formats": "ipynb,../out//md:myst"}))
    assert "outside the repository" in repo.sync(expect=1).stderr
    assert not (repo.root.parent / "out").exists()


def test_a_wrong_path_is_a_usage_error_but_other_files_are_passed_over(repo):
    assert 'did you mean "nb.ipynb"?' in repo.sync(paths=["nb.ipnb"], expect=2).stderr
    repo.write("README.md", "# Read me")
    assert repo.sync(paths=["README.md", "nb.md", "nb.ipynb"]).stdout.startswith("1 notebook:")


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("nb.ipynb", lambda text: text[:200], "truncated"),
        ("nb.ipynb", lambda text: "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("nb.md", lambda text: "", "empty"),
        ("nb.md", lambda text: text[:60], "truncated"),
        ("nb.md", lambda text: text[:-8], "truncated"),
        ("nb.md", lambda text: f"{text}{'<' * 7} a\nx\n{'=' * 7}\ny\n{'>' * 7} b\n", "conflict"),
    ],
)
def test_a_damaged_pair_is_named_and_stops_no_other(repo, name, damage, cause):
    repo.write(name, damage(repo.read(name)))
    repo.write("z.ipynb", notebook("# Title", jupytext={"formats": "ipynb,md:myst"}))
    before = repo.snapshot()
    message = repo.sync(expect=1).stderr
    assert message.startswith(f"error: {name}: ") and cause in message
    assert repo.snapshot() == before and (repo / "z.md").exists()


def test_a_file_saved_during_the_sync_is_not_overwritten(repo):
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    notes = SyncNotes(repo / "cache")
    plan = plan_sync(find_pairs([repo / "nb.md"])[0], repo.root, notes, None)
    repo.edit("nb.md", "Title", "Heading")
    with pytest.raises(ProjectError, match="changed while"):
        carry_out(plan, notes)
    assert "Heading" in repo.read("nb.md")


def test_the_builds_message_shows_the_difference_and_the_cure(repo):
    repo.edit("nb.md", "b = 2", "b = 20")
    (problem,) = repo.disagreements()
    assert (problem.place, problem.cure) == ("nb.ipynb, cell 4", "run `nbpress sync nb.ipynb`")
    assert "\n-b = 2\n+b = 20\n" in problem.detail


def test_a_file_that_the_settings_call_unpaired_is_left_alone(work):
    work.write("nbpress.toml", 'unpaired = ["nb.md"]')
    work.pair().commit()
    work.edit("nb.md", "a = 1", "a = 10")
    for path in ("nb.md", "nb.ipynb", "."):
        assert "1 unpaired, nothing to change" in work.call("sync", path).stdout
    assert work.git("status", "--short") == "M nb.md"
