import pytest

pytest.register_assert_rewrite("support")

from support import Folder  # noqa: E402


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "project")


@pytest.fixture
def site(folder):
    return folder.site()
