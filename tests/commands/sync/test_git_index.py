"""A failure here means that `git ls-files --debug` has changed: adapt `sync/git_index.py`."""

from nbpress._commands.sync import git_index


def test_an_entry_shows_the_content_and_each_time_that_git_writes_the_file(folder):
    folder.write("a b.md", "one")
    assert git_index.entry(folder.root, "a b.md") == git_index.blob_of("") == ""
    folder.commit()
    committed = git_index.entry(folder.root, "a b.md")
    assert git_index.blob_of(committed) == folder.git("rev-parse", "HEAD:a b.md")
    assert not git_index.has_blank_times(committed)

    folder.write("a b.md", "edited")
    assert git_index.entry(folder.root, "a b.md") == committed
    folder.git("checkout", "--", "a b.md")
    assert git_index.entry(folder.root, "a b.md") != committed

    folder.write("a b.md", "edited")
    folder.git("add", "a b.md")
    folder.git("reset", "-q")
    assert git_index.has_blank_times(git_index.entry(folder.root, "a b.md"))


def test_an_entry_stays_the_same_while_git_works_on_other_files(folder):
    folder.write("a.md", "one")
    folder.commit()
    committed = git_index.entry(folder.root, "a.md")
    folder.write("a.md", "two")  # In the same second, and of the same size.
    folder.write("b.md", "")
    folder.git("add", "b.md")
    assert git_index.entry(folder.root, "a.md") == committed
