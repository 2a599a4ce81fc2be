"""From `init` to a built site."""

import pytest

from nbpress._project.project import Project
from support import INDEX, code, notebook, stream, words


def saved(text, **fields):
    return code("print(train())", outputs=[stream(text)], execution_count=1, **fields)


def test_an_empty_folder_builds(folder, init):
    assert init("--write", twice=True).splitlines()[-1] == "1 notebook: 1 run in the build."
    folder.build()
    assert "45" in words(folder.body("example"))


def test_notebooks_that_are_there_get_mounted(folder, init, policies):
    folder.write("tutorials/a.ipynb", notebook("# A"))
    folder.write("loose.ipynb", notebook("# B"))
    folder.write("docs/index.md", "# Ours\n")
    assert "loose.ipynb: it is outside the site" in init()
    init("--write")
    assert list(policies()) == ["tutorials/a"]
    assert not (folder / "docs/index.rst").exists()


@pytest.mark.parametrize(
    ("docs", "cwd"), [("doc/source", "."), ("docs", "docs"), ("site/en", "."), (".", ".")]
)
def test_the_project_is_found(folder, init, policies, docs, cwd):
    folder.write(f"{docs}/conf.py", "extensions = ['nbsphinx']")
    folder.write(f"{docs}/index.rst", INDEX)
    folder.write(f"{docs}/a.ipynb", notebook(saved("1\n")))
    init("--write", cwd=cwd)
    assert (folder / docs / "nbpress.toml").is_file()
    assert Project.find(folder.root).root == folder.root
    assert policies()["a"].mode == "saved"


@pytest.mark.parametrize("first", ["en", "docs"])
def test_one_of_several_projects_must_be_named(folder, init, first):
    for name in (first, "fr"):
        folder.write(f"{name}/conf.py", "")
        folder.write(f"{name}/index.rst", INDEX)
    assert f"name one: {first}, fr" in init(expect=2)
    assert "not a folder" in init("de", expect=2)
    assert "conf.py" in init("fr")


@pytest.mark.parametrize("is_later", [False, True])
def test_saved_outputs_become_recordings(folder, init, policies, is_later):
    folder.write("docs/conf.py", "extensions = ['nbsphinx']\nnbsphinx_execute = 'never'\n")
    error = {"output_type": "error", "ename": "Oops", "evalue": "", "traceback": []}
    folder.write("docs/good.ipynb", notebook("# Good", saved("loss 0.1\n")))
    folder.write("docs/bare.ipynb", notebook(code("1")))
    folder.write("docs/failed.ipynb", notebook(code("f()", outputs=[error])))
    folder.write("docs/skips.ipynb", notebook(saved("1\n"), saved("2\n", tags=["skip-execution"])))
    if is_later:
        init("--write")
    assert "would write docs/recordings/good/cpu.json" in init("--record-saved")
    told = init("--write", "--record-saved", twice=True)
    assert 'docs/failed.ipynb, cell 1: stays in mode "saved"' in told
    assert 'docs/skips.ipynb, cell 2: stays in mode "saved"' in told
    others = {name: policy.mode for name, policy in policies().items() if policy.mode != "saved"}
    assert others == {"bare": "none", "good": "recorded"}


@pytest.mark.slow
def test_a_recording_shows_its_outputs_and_guards_them(folder, init):
    folder.write("docs/conf.py", "extensions = ['myst_nb']\n")
    folder.write("docs/index.rst", INDEX)
    folder.write("docs/a.ipynb", notebook("# A", saved("loss 0.1\n")))
    init("--write", "--record-saved")
    assert '"saved"' not in folder.read("docs/nbpress.toml")
    folder.build()
    assert "loss 0.1" in words(folder.body("a"))
    assert "unverified" in words(folder.body("a"))
    folder.edit("docs/a.ipynb", "train()", "evaluate()")
    assert "evaluate()" in folder.nbpress("check", expect=1).stderr
