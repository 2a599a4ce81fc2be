"""`init --test` on notebooks outside the docs, and on the scripts of sphinx-gallery."""

import tomllib

from nbpress._project.project import Project
from support import INDEX, code, notebook, stream

SCRIPT = '"""\nTitle\n=====\n"""\n1 / 0\n'
GALLERY = """
extensions = ["sphinx_gallery.gen_gallery"]
sphinx_gallery_conf = {
    "gallery_dirs": "gallery",
    "ignore_pattern": "ignored",
    "expected_failing_examples": ["../examples/plot_fails.py"],
    "image_scrapers": (),
    "reset_modules": (),
}
"""


def modes(folder):
    return {source.name: source.policy.mode for source in Project.find(folder.root).sources}


def test_it_covers_the_scripts_that_sphinx_gallery_runs(folder, init):
    folder.write("docs/conf.py", GALLERY)
    folder.write("docs/index.rst", INDEX)
    for name in ("README.txt", "part/README.txt"):
        folder.write(f"examples/{name}", "Examples\n========\n")
    for name in ("plot_a", "plot_fails", "shown_only", "part/plot_b"):
        folder.write(f"examples/{name}.py", SCRIPT)
    folder.commit()

    said = init("--write")
    assert "Found 2 scripts of sphinx-gallery" in said
    assert "`nbpress init --test --write`" in said
    assert "`nbpress init --test --write`" in folder.call("check").stderr
    for name in ("plot_ignored", "no_header/plot_c"):
        folder.write(f"examples/{name}.py", SCRIPT)
    init("--test", "--write")
    assert folder.read("docs/conf.py") == GALLERY  # nbsphinx would add a script to every page.
    folder.write("examples/part/plot_later.py", SCRIPT)
    names = ("part/plot_b", "part/plot_later", "plot_a")
    assert modes(folder) == {f"examples/{name}.py": "none" for name in names}


def test_a_gallery_with_its_own_prefix_covers_later_scripts_and_names_generated_ones(folder, init):
    folder.write("docs/conf.py", GALLERY + 'sphinx_gallery_conf["filename_pattern"] = "demo_|made"')
    folder.write("docs/index.rst", INDEX)
    folder.write(".gitignore", "made/\n")
    folder.write("examples/made/README.txt", "Made\n====\n")
    folder.write("examples/README.txt", "Examples\n========\n")
    for name in ("demo_a", "demo_b", "shown_only", "made/c"):
        folder.write(f"examples/{name}.py", SCRIPT)
    folder.commit()

    said = init("--test", "--write")
    assert "- examples/made/c.py: no test covers" in said
    assert "only `nbpress diff main` notices a changed result" in said
    assert said.splitlines()[-1] == "No notebook in the docs. 1 note above."
    folder.write("examples/demo_later.py", SCRIPT)
    assert modes(folder) == {f"examples/demo_{name}.py": "none" for name in ("a", "b", "later")}


def test_it_covers_notebooks_outside_the_docs(site, init):
    saved = notebook(code("print(1)", outputs=[stream("1\n")]))
    site.write("nbpress.toml", '[[policy]]\nmatch = "**"\ntimeout = 5\n')
    site.write(".gitignore", "scratch/\n")
    for name in ("docs/page", "nb/a", "nb/deep/b", "top", "tests/fixture", "scratch/mine"):
        site.write(f"{name}.ipynb", saved)
    site.write("stripped/c.ipynb", notebook(code("print(1)")))
    site.commit()

    assert "Found 4 notebooks outside the docs" in init("--test", "--write", twice=True)
    entries = tomllib.loads(site.read("nbpress.toml"))["policy"]
    assert [entry["match"] for entry in entries] == [
        ["nb/**/*.ipynb", "top.ipynb"],
        "stripped/**/*.ipynb",
        "**",
    ]
    assert modes(site) == {
        "docs/page.ipynb": "run",
        "nb/a.ipynb": "saved",
        "nb/deep/b.ipynb": "saved",
        "stripped/c.ipynb": "none",
        "top.ipynb": "saved",
    }


def test_a_new_entry_stays_apart_from_the_table_below(site, init):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/**"\n\n[lint]\nstock_nbsphinx = false\n')
    site.write("nb/a.ipynb", notebook(code("1")))
    init("--test", "--write")
    assert "rehearse = {}\n\n[lint]" in site.read("nbpress.toml")


def test_a_renderer_without_notebooks_is_no_obstacle(folder, init):
    folder.write("docs/conf.py", 'extensions = ["nbsphinx"]\n')
    folder.write("docs/index.rst", INDEX)
    folder.write("nb/a.ipynb", notebook(code("1")))
    said = init("--test", "--write")
    assert "if a script of yours adds nb/a.ipynb there" in said
    assert modes(folder) == {"nb/a.ipynb": "none"}
