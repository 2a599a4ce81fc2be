"""Nothing leaves this machine but tracked files, the notebook's pair and watched files."""

import base64
import io
import json
import re
import tarfile

import pytest

from support import Folder, code, notebook
from support.machines import write_cells, write_tracked

SITE = {".gitignore", "docs/a.ipynb", "docs/conf.py", "docs/helper.py", "docs/index.rst"}
SITE |= {"nbpress.toml"}


def export(site, path="docs"):
    """Return the archive that an export holds, by name, and what the command said."""
    said = site.call("record", path, "--export", "up.ipynb").text
    source = "".join(json.loads(site.read("up.ipynb"))["cells"][1]["source"])
    packed = re.search(r"ExportSession\(folder, '([^']+)'", source)[1]
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as archive:
        members = {member.name.removeprefix("project/"): member for member in archive}
    return members, said


def watch(site, *patterns):
    site.write("nbpress.toml", f'[[policy]]\nmatch = "docs/a.*"\nwatch = {json.dumps(patterns)}')


def test_untracked_files_stay_and_are_listed(project):
    for name in (".env", "notes/patients.csv", "docs/draft.py", "_build/ignored.txt"):
        project.write(name, "")
    sent, said = export(project)
    assert set(sent) == SITE
    assert "untracked: .env, docs/draft.py, notes/patients.csv; to send a file, `git add`" in said
    assert "patients" not in project.read("up.ipynb")


def test_a_long_list_is_cut_short_and_an_earlier_export_is_not_on_it(project):
    export(project)
    assert "not sent" not in export(project)[1]
    for number in range(100):
        project.write(f"data/{number:02}.csv", "")
    assert "data/07.csv and 92 more; " in export(project)[1]


def test_the_untracked_twin_travels_and_another_notebook_does_not(project):
    cell = code("1", ["needs-gpu"])
    project.write("docs/a.ipynb", notebook(cell, jupytext={"formats": "ipynb,md:myst"}))
    project.call("sync")
    write_cells(project, "2", name="docs/b.ipynb")
    assert set(export(project, "docs/a.ipynb")[0]) == SITE | {"docs/a.md"}


def test_of_other_repositories_only_a_submodules_tracked_files_travel(project):
    for name in ("submodule", "clone"):
        inner = Folder(project / name)
        inner.write("tracked.txt", "")
        inner.commit()
        inner.write("private.txt", "")
    project.git("add", "submodule")
    sent, said = export(project)
    assert set(sent) == SITE | {"submodule/tracked.txt"}
    assert "clone/private.txt, clone/tracked.txt, submodule/private.txt" in said


@pytest.mark.posix
def test_a_link_takes_along_only_what_is_watched(project):
    for name in ("store/table.csv", "store/private.csv"):
        project.write(name, "")
    (project / "docs/data").symlink_to("../store")
    (project / "docs/tracked.csv").symlink_to("../store/private.csv")
    project.git("add", "docs/tracked.csv")
    watch(project, "docs/data/table.csv")
    sent, _ = export(project)
    assert set(sent) == SITE | {"docs/data", "docs/tracked.csv", "store/table.csv"}
    assert sent["docs/data"].issym() and sent["docs/tracked.csv"].issym()


@pytest.mark.posix
@pytest.mark.parametrize("is_repository", [False, True])
def test_a_linked_folder_goes_by_its_own_repository(project, tmp_path, is_repository):
    (project / "docs/a.ipynb").unlink()
    mounted = Folder(tmp_path / "mounted")
    mounted.write("table.csv", "")
    if is_repository:
        mounted.commit()
    mounted.write("private.csv", "")
    write_cells(mounted, "1", name="b.ipynb")
    (project / "docs/more").symlink_to(mounted.root)
    sent, said = export(project)
    expected = (
        {"docs/more/b.ipynb", "docs/more/table.csv"} if is_repository else {"docs/more/b.ipynb"}
    )
    assert {name for name in sent if name.startswith("docs/more/")} == expected
    assert "docs/more/private.csv" in said
    assert ("outside a git repository" in said) != is_repository


@pytest.mark.parametrize("flags", [["--export", "up.ipynb"], ["--on", "command:false"]])
@pytest.mark.parametrize(
    ("source", "library", "module"),
    [
        ("import os, new", "", "docs/new.py"),
        ("%matplotlib inline\nfiles = !ls\nfrom new import x", "", "docs/new.py"),
        ("import other as o", "", "src/other/__init__.py"),
        ("from mylib import new", "", "src/mylib/new.py"),
        ("import mylib", "from . import new", "src/mylib/new.py"),
        ("import mylib", "def f():\n    from .deep.new import x", "src/mylib/deep/new.py"),
    ],
)
def test_an_untracked_module_that_is_imported_stops_it(project, flags, source, library, module):
    write_tracked(project, "src/mylib/__init__.py", library)
    project.write(module, "")
    write_cells(project, "1", source)
    stderr = project.call("record", "docs", *flags, expect=1).stderr
    assert f"docs/a.ipynb, cell 3: it imports {module}, which would not travel" in stderr
    assert '`git add` it, or name it in "watch"' in stderr
    assert not (project / "up.ipynb").exists()


@pytest.mark.parametrize("cure", ["git add", "watch", "leave_behind"])
def test_each_cure_works(project, cure):
    project.write("docs/new.py", "")
    write_cells(project, "import new")
    if cure == "git add":
        project.git("add", "docs/new.py")
    elif cure == "watch":
        watch(project, "docs/new.py")
    else:
        project.write("nbpress.toml", 'leave_behind = ["docs/new.py"]')
    assert ("docs/new.py" in export(project)[0]) == (cure != "leave_behind")


def test_an_untracked_namesake_of_a_tracked_module_stops_nothing(project):
    project.write("helper.py", "")
    assert set(export(project)[0]) == SITE


def test_outside_git_the_cure_for_a_module_is_watch(site):
    site.write("docs/helper.py", "")
    write_cells(site, "import helper")
    stderr = site.call("record", "docs", "--export", "up.ipynb", expect=1).stderr
    assert 'since nothing is tracked outside a git repository; name it in "watch"' in stderr
