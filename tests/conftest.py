import gc
import os

import pytest

pytest.register_assert_rewrite("support")

from support import Folder  # noqa: E402


def pytest_configure():
    gc.set_threshold(50_000)  # As the command does, which most tests call in this process.


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("needs a POSIX shell, signals or symbolic links")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "project")


@pytest.fixture
def site(folder):
    return folder.site()
