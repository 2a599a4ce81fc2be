import os
from unittest import mock

import pytest

from nbpress._page.repository import find_repository, last_commit_dates, pin
from nbpress._project.project import Project
from support import Folder

SHA = "a" * 40
URL = {
    "READTHEDOCS_GIT_CLONE_URL": "https://github.com/hosted/name.git",
    "READTHEDOCS_GIT_COMMIT_HASH": SHA,
}


def colab(site, name="a.ipynb", **env):
    with mock.patch.dict(os.environ, site.environment(**env), clear=True):
        repository = find_repository(Project.find(site.root))
    address = repository.launchers(site / name, ["colab"]).get("colab")
    return address and address.removeprefix("https://colab.research.google.com/github/")


@pytest.fixture
def checkout(site):
    site.write("a.ipynb", "")
    site.commit()
    return site


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("git@github.com:owner/name.git", "owner/name/blob/main/a.ipynb"),
        ("ssh://git@github.com:22/owner/name.js", "owner/name.js/blob/main/a.ipynb"),
        ("https://user:token@github.com/owner/name/", "owner/name/blob/main/a.ipynb"),
        ("https://gitlab.com/owner/name", None),
        ("/srv/git/name.git", None),
        ("file:///srv/git/name.git", None),
    ],
)
def test_the_address_comes_from_git(checkout, remote, expected):
    checkout.git("remote", "add", "origin", remote)
    assert colab(checkout) == expected


def test_the_ref_comes_from_git_and_an_uncommitted_file_has_no_badge(checkout):
    checkout.git("remote", "add", "origin", "git@github.com:o/n")
    checkout.git("checkout", "-q", "--detach")
    assert colab(checkout) == f"o/n/blob/{checkout.git('rev-parse', 'HEAD')}/a.ipynb"
    checkout.git("tag", "v1.0")
    assert colab(checkout) == "o/n/blob/v1.0/a.ipynb"
    checkout.write("new.ipynb", "")
    assert colab(checkout, "new.ipynb") is None


@pytest.mark.parametrize(
    ("kind", "identifier", "ref"),
    [("branch", "dev", "dev"), ("tag", "v2", "v2"), ("external", "17", SHA)],
)
def test_read_the_docs_beats_the_setting_which_beats_git(checkout, kind, identifier, ref):
    checkout.git("remote", "add", "origin", "git@github.com:o/n")
    checkout.write("nbpress.toml", 'repository = "set/name"\nref = "stable"')
    assert colab(checkout) == "set/name/blob/stable/a.ipynb"
    hosted = URL | {"READTHEDOCS_VERSION_TYPE": kind, "READTHEDOCS_GIT_IDENTIFIER": identifier}
    assert colab(checkout, **hosted) == f"hosted/name/blob/{ref}/a.ipynb"


def test_a_shallow_clone_gives_no_date_rather_than_a_wrong_one(folder, tmp_path):
    names = ["docs/old é.md", "docs/edge.md", "docs/new.md"]
    for year, name in enumerate(names, 2020):
        folder.write(name, "text")
        folder.commit(GIT_COMMITTER_DATE=f"{year}-01-02T12:00:00Z")
    folder.git("clone", "-q", "--depth=2", folder.root.as_uri(), tmp_path / "shallow")
    for checkout, expected in (
        (folder, ["2020-01-02", "2021-01-02", "2022-01-02"]),
        (Folder(tmp_path / "shallow"), [None, None, "2022-01-02"]),
    ):
        dates = last_commit_dates(checkout.root, [checkout / name for name in names])
        assert [dates.get(checkout / name) for name in names] == expected


@pytest.mark.parametrize(
    ("cell", "pinned"),
    [
        ("%pip install -q my-lib", "%pip install -q my-lib==1.2"),
        (
            '!python -m pip install "My_Lib[tpu]" x  # my-lib',
            '!python -m pip install "My_Lib[tpu]==1.2" x  # my-lib',
        ),
        ("%pip install my-lib>=1 my-lib-extra -e my-lib", None),
        ("print('pip install my-lib')", None),
    ],
)
def test_pinning(cell, pinned):
    assert pin(cell, ("my-lib",), "1.2") == (pinned or cell)


@pytest.mark.posix
def test_a_badge_follows_a_symlink_to_the_real_file(checkout):
    (checkout / "docs/link.ipynb").symlink_to("../a.ipynb")
    checkout.git("remote", "add", "origin", "git@github.com:o/n")
    assert colab(checkout, "docs/link.ipynb") == "o/n/blob/main/a.ipynb"
