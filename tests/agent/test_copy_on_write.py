import os

import pytest

from nbpress._agent.copy_on_write import unfold_link


@pytest.mark.posix
def test_a_linked_folder_is_unfolded_where_only_folders_can_be_linked(folder, monkeypatch):
    """So it is with Windows's junctions, which Wine cannot make."""
    symlink = os.symlink

    def junction(target, place, _is_folder):
        if not os.path.isdir(target):  # noqa: PTH112
            raise OSError(1314, "A required privilege is not held by the client")
        symlink(target, place)

    for name in ("real/a.txt", "real/deep/b.txt"):
        folder.write(name, "real")
    (folder / "copy").symlink_to(folder / "real")
    monkeypatch.setattr(os, "symlink", junction)
    unfold_link(str(folder / "copy"), str(folder / "real"))
    folder.edit("copy/a.txt", "real", "by a CPU")
    assert folder.read("real/a.txt") == "real"
    assert (folder / "copy/deep").readlink() == folder / "real/deep"
