"""The one way to read and rewrite a user's text file."""

import pytest

from nbpress._base.errors import ProjectError
from nbpress._base.files import FileChange, TextFile, write_changes


def change(folder, name, text):
    old = TextFile.read(folder / name, name)
    return FileChange(old, old.with_text(text))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_a_rewrite_keeps_the_bom_and_line_endings(folder, bom, newline):
    def saved(text):
        return (bom + text.replace("\n", newline)).encode()

    path = folder.write("a.md", saved("Größe\n1\n"))
    assert TextFile.read(path, "a.md").text == "Größe\n1\n"
    write_changes([change(folder, "a.md", "Größe\n2\n")])
    assert path.read_bytes() == saved("Größe\n2\n")


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [(lambda path: path.chmod(0o444), "read-only"), (lambda path: path.write_text("x"), "changed")],
)
def test_one_file_that_may_not_be_replaced_keeps_all_as_they_are(folder, obstacle, message):
    for name in "ab":
        folder.write(name, "old")
    changes = [change(folder, name, "new") for name in "ab"]
    obstacle(folder / "b")
    with pytest.raises(ProjectError, match=f"^b: .*{message}"):
        write_changes(changes)
    assert "new" not in (folder.read("a"), folder.read("b"))


def test_a_failed_write_puts_back_the_files_before_it(folder):
    folder.write("a", "old")
    inside_a_file = FileChange(None, TextFile(folder / "a/b", "a/b", b"new"))
    with pytest.raises(ProjectError, match="a/b: cannot be written"):
        write_changes([change(folder, "a", "new"), inside_a_file])
    assert folder.read("a") == "old"
