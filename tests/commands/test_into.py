"""`nbpress run --into`."""

import json
import shutil

import nbformat

from support import code, notebook, stream

SAVED = '[[policy]]\nmatch = "**"\nmode = "saved"\n'


def written(folder):
    files = [path for path in (folder / "out").rglob("[!.]*") if path.is_file()]
    return sorted(path.relative_to(folder / "out").as_posix() for path in files)


def test_it_writes_what_the_site_offers_for_download(site):
    policy = '[[policy]]\nmatch = "docs/saved.*"\nmode = "saved"\nrehearse = {}\n'
    site.write("nbpress.toml", f'badges = []\n{policy}rehearse_in = "tests"\n')
    cells = code("print(6 * 7)"), code("print('private')", ["remove-output"])
    site.write("docs/deep/run.ipynb", notebook("# Run", *cells))
    site.write("docs/saved.ipynb", notebook("# Saved", code("print(2)", outputs=[stream("1\n")])))
    said = site.call("run", "--into", "out", expect=1)
    assert "wrote 2 notebooks into out" in said.stdout
    assert "has diverged" in said.stderr
    site.build()
    for name in ("deep/run.ipynb", "saved.ipynb"):
        assert site.read(f"out/{name}") == site.read(f"_build/html/{name}")
        nbformat.validate(nbformat.read(site / "out" / name, 4))
    assert '"42\\n"' in site.read("out/deep/run.ipynb")
    assert "private\\n" not in site.read("out/deep/run.ipynb")


def test_files_come_along_and_no_conf_py_is_needed(folder):
    folder.write("nbpress.toml", f'docs = "nb"\n{SAVED}')
    prose = (
        "![a](img/a%20b.png) ![b](../art/b.png) [data](data.csv) [next](text.md#part)\n\n"
        '<img src="../art/c.png"> and `../art/b.png`, ![gone](gone.png) [site](text.html)\n\n'
        '```html\n<img src="secret.png">\n```'
    )
    video = {"text/html": '<video src="film.mp4"></video>'}
    shown = code("1", outputs=[{"output_type": "display_data", "data": video, "metadata": {}}])
    folder.write("nb/a.ipynb", notebook(prose, shown))
    folder.write("nb/text.md", "---\nkernelspec:\n  name: python3\n---\n\n# Text\n\n## Part\n")
    for name in ("img/a b.png", "../art/b.png", "../art/c.png", "data.csv", "film.mp4"):
        folder.write(f"nb/{name}", name)
    folder.write("nb/secret.png", "")

    said = folder.call("run", "--into", "out", expect=1)
    assert "no notebook was tested" in said.stderr
    assert 'nb/a.ipynb, cell 1: "gone.png" not found' in said.stderr
    moved = ["_files/art/b.png", "_files/art/c.png"]
    others = ["a.ipynb", "data.csv", "film.mp4", "img/a b.png", "text.ipynb"]
    assert written(folder) == moved + others
    assert "".join(json.loads(folder.read("out/a.ipynb"))["cells"][0]["source"]) == (
        prose.replace("(../art", "(_files/art")
        .replace('"../art', '"_files/art')
        .replace("text.md", "text.ipynb")
    )


def test_it_changes_only_what_it_wrote(folder):
    folder.write("nb/a.ipynb", notebook(code("1")))
    folder.write("nb/b.ipynb", notebook("# Title"))
    for place in (".", "nb"):
        assert "your own notebooks" in folder.call("run", "--into", place, expect=2).stderr
    folder.write("out/index.md", "Mine")
    folder.call("run", "--into", "out")
    folder.call("run", "--into", "out", "nb/a.ipynb")
    assert written(folder) == ["index.md", "nb/a.ipynb", "nb/b.ipynb"]

    shutil.move(folder / "nb/b.ipynb", folder / "nb/c.ipynb")
    folder.write("out/nb/c.ipynb", "Mine")
    assert "your own notebooks" in folder.call("run", "--into", "out", expect=2).stderr
    folder.write("nbpress.toml", 'exclude = ["out"]')
    assert "did not write (nb/c.ipynb)" in folder.call("run", "--into", "out", expect=2).stderr
    (folder / "out/nb/c.ipynb").unlink()
    folder.call("run", "--into", "out")
    assert written(folder) == ["index.md", "nb/a.ipynb", "nb/c.ipynb"]


def test_a_file_that_was_edited_there_is_neither_replaced_nor_deleted(folder):
    folder.write("nbpress.toml", 'docs = "nb"')
    folder.write("nb/a.ipynb", notebook(code("1")))
    folder.write("nb/b.ipynb", notebook("# Title"))
    folder.call("run", "--into", "out")
    (folder / "nb/b.ipynb").unlink()
    for name in ("a", "b"):
        folder.write(f"out/{name}.ipynb", "A day's work")
    assert "(a.ipynb, b.ipynb)" in folder.call("run", "--into", "out", expect=2).stderr
    assert folder.read("out/a.ipynb") == folder.read("out/b.ipynb") == "A day's work"


def test_the_author_s_files_beside_the_results_are_still_seen(folder):
    folder.write("nbpress.toml", '[[policy]]\nmatch = "**"\nmode = "run"\nwatch = ["**/*.csv"]')
    folder.write("nb/a.ipynb", notebook(code("1")))
    for data in ("1", "2"):
        folder.write("out/data/table.csv", data)
        said = folder.call("run", "--into", "out")
    assert "out/data/table.csv changed" in said.stdout
    folder.write("out/mine.ipynb", notebook(code("1 / 0")))
    assert "1 notebook passed; 1 failed" in folder.call("run", expect=1).stdout


def test_the_switch_for_tests_makes_no_sphinx_project(folder):
    folder.write("nbpress.toml", SAVED)
    folder.write("nb/a.ipynb", notebook(code("1")))
    folder.call("init", "--test", "--write")
    assert "rehearse = {}" in folder.read("nbpress.toml")
    assert not (folder / "docs").exists()
