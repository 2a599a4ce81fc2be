"""Projects as they really lie on disk, and the tools that they build with."""

import base64
import random
import shutil
import sys

import pytest
import sphinx
from bs4 import BeautifulSoup
from sphinx.util.matching import get_matching_files

from nbpress._project import settings
from nbpress._project.project import CONF_DEFAULTS, Project
from support import Folder, code, notebook, stream, words

SAVED = '[[policy]]\nmatch = "**"\nmode = "saved"\n'
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def html(site, name):
    return BeautifulSoup(site.read(name), "html.parser")


@pytest.mark.skipif(sphinx.version_info >= (9,), reason="sphinx-multiversion fails on Sphinx 9")
def test_each_version_shows_its_own_notebooks_under_its_own_settings(site):
    site.site('extensions.append("sphinx_multiversion")\nsmv_branch_whitelist = "main"')
    (site / "nbpress.toml").unlink()
    site.write("examples/a.ipynb", notebook("# A", code("1 / 0", outputs=[stream("before")])))
    site.commit()
    site.git("tag", "v0.9.0")
    mount = '[mount]\nexamples = "examples"\n'
    site.write("nbpress.toml", mount + '[[policy]]\nmatch = "examples/a.*"\nmode = "saved"')
    site.edit("examples/a.ipynb", "before", "saved in one")
    site.commit()
    site.git("tag", "v1.0.0")
    site.write("nbpress.toml", mount + '[[policy]]\nmatch = "examples/a.*"\nmode = "none"')
    site.write("examples/b.ipynb", notebook("# B", code("6 * 7")))
    site.commit()
    site.git("remote", "add", "origin", "git@github.com:o/n.git")
    site.run(sys.executable, "-m", "sphinx_multiversion", "docs", "_build")
    assert "is not run" in words(html(site, "_build/v0.9.0/examples/a.html"))
    assert "42" in words(html(site, "_build/main/examples/b.html"))
    tagged = html(site, "_build/v1.0.0/examples/a.html")
    assert "saved in one" in words(tagged)
    assert tagged.select_one(".nbpress-colab")["href"].endswith("o/n/blob/v1.0.0/examples/a.ipynb")
    assert not (site / "_build/v1.0.0/examples/b.html").exists()


def test_beside_sphinx_gallery_sphinx_design_and_autodoc(site):
    pytest.importorskip("sphinx_gallery")
    conf = """
        extensions = ["sphinx.ext.autodoc", "sphinx_design", "sphinx_gallery.gen_gallery"]
        extensions.append("nbpress")
        sphinx_gallery_conf = {"examples_dirs": "../examples", "gallery_dirs": "gallery"}
    """
    site.site(conf, "markdown_pages = false")
    site.write("docs/index.rst", "Home\n====\n\n.. toctree::\n\n   a\n   api\n   gallery/index\n")
    site.write("docs/api.rst", "API\n===\n\n.. autofunction:: json.loads\n\n.. card:: Card\n")
    site.write("docs/NOTES.md", "# No page\n")
    site.write("examples/README.rst", "Gallery\n=======\n")
    site.write("examples/data/README.md", "# About the data\n")
    site.write("examples/plot_it.py", '"""\nPlot\n====\n"""\nprint("from the gallery")\n')
    site.write("docs/a.ipynb", notebook("# A\n\n[loads](api.rst#json.loads)", code("6 * 7")))
    site.build()
    assert "from the gallery" in words(site.body("gallery/plot_it"))
    assert site.body("api").select_one(".sd-card")
    assert site.body("a").select_one('a[href="api.html#json.loads"]')
    assert not (site / "_build/html/NOTES.html").exists()


@pytest.mark.posix
def test_copied_linked_and_submodule_notebooks_with_the_output_above_the_source(folder, tmp_path):
    theirs = Folder(tmp_path / "theirs")
    theirs.write("lesson.ipynb", notebook("# Lesson"))
    theirs.commit()
    conf = 'import shutil\nshutil.copy("../../copied.ipynb", ".")\nextensions = ["nbpress"]'
    folder.write("docs/source/conf.py", conf)
    folder.write("docs/source/index.rst", "Home\n====\n\n.. toctree::\n   :glob:\n\n   **\n")
    folder.write("docs/source/nbpress.toml", 'badges = ["binder", "colab"]')
    folder.write("copied.ipynb", notebook("# Copied", code("6 * 7")))
    folder.write("examples/linked.ipynb", notebook("# Linked\n\n![dot](dot.gif)"))
    folder.write("examples/dot.gif", PIXEL)
    (folder / "docs/source/examples").symlink_to("../../examples")
    folder.commit()
    folder.git(
        "-c", "protocol.file.allow=always", "submodule", "add", theirs.root, "docs/source/sub"
    )
    folder.git("remote", "set-url", "origin", "https://github.com/o/sub", cwd="docs/source/sub")

    folder.run(sys.executable, "-m", "sphinx", "-W", "docs/source", "docs")
    assert "42" in words(html(folder, "docs/copied.html"))
    assert html(folder, "docs/examples/linked.html").select_one('img[src$="dot.gif"]')
    commit = theirs.git("rev-parse", "HEAD")
    assert [a["href"] for a in html(folder, "docs/sub/lesson.html").select(".nbpress-toolbar a")][
        :2
    ] == [
        f"https://mybinder.org/v2/gh/o/sub/{commit}?urlpath=lab/tree/lesson.ipynb",
        f"https://colab.research.google.com/github/o/sub/blob/{commit}/lesson.ipynb",
    ]
    assert "examples/linked" in folder.nbpress("status", "examples", cwd="docs/source").stdout


def test_a_copy_of_the_docs_takes_the_settings_from_where_the_build_starts(site, tmp_path):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/a.*"\nmode = "saved"\n')
    site.write("docs/a.ipynb", notebook("# A", code("1 / 0", outputs=[stream("saved")])))
    copy = shutil.copytree(site / "docs", tmp_path / "copy")
    site.run(sys.executable, "-m", "sphinx", "-W", copy, "_build/html")
    assert "saved" in words(site.body("a"))


def test_a_download_never_lands_on_its_own_source(site):
    site.write("nbpress.toml", '[mount]\nexamples = "examples"\n' + SAVED)
    before = site.write(
        "examples/a.ipynb", notebook("# A", code("# nbpress: skip\n1"))
    ).read_bytes()
    site.run(sys.executable, "-m", "sphinx", "docs", ".")
    assert (site / "examples/a.html").exists()
    assert (site / "examples/a.ipynb").read_bytes() == before


def test_patterns_in_conf_py_mean_what_they_mean_to_sphinx(site):
    names = [f"{folder}{stem}.ipynb" for folder in ("", "a/", "a/b/", "b/") for stem in "ab"]
    for name in names:
        site.write(f"docs/{name}", notebook())
    found = settings.load(site.root)
    rng = random.Random(5)
    pieces = ["a", "b", "*", "**", "**/", "/", "./", "?", "[!a]", ".ipynb", "*.ipynb"]
    for _ in range(150):
        excluded, included = ("".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in "ab")
        included = included if rng.random() < 0.3 else "**"
        conf = CONF_DEFAULTS | {"exclude_patterns": [excluded], "include_patterns": [included]}
        theirs = set(get_matching_files(str(site / "docs"), [included], [excluded]))
        ours = {f"{source.docname}.ipynb" for source in Project(found, conf=conf).sources}
        assert ours == theirs.intersection(names), (excluded, included)


def test_a_file_left_out_of_its_pair_is_neither_compared_nor_a_page(site):
    header = "---\njupytext:\n  formats: ipynb,md:myst\n---\n"
    site.write("docs/a.md", header + "# From the text\n")
    site.write("docs/a.ipynb", notebook("# From the notebook"))
    assert "disagrees" in site.call("check", expect=1).stderr
    site.write("nbpress.toml", 'unpaired = "docs/*.ipynb"')
    site.build()
    assert site.body("a").h1.text == "From the text"


@pytest.mark.posix
def test_a_notebook_in_a_linked_folder_finds_what_lies_beside_the_real_one(folder):
    folder.site()
    folder.write("ex/a.ipynb", notebook("# A\n\n![q](../shared/q.gif) [next](../more/b.ipynb)"))
    folder.write("more/b.ipynb", notebook("# B"))
    folder.write("shared/q.gif", PIXEL)
    (folder / "docs/examples").symlink_to("../ex")
    (folder / "docs/advanced").symlink_to("../more")
    folder.build()
    page = folder.body("examples/a")
    assert (folder / "_build/html/examples" / page.img["src"]).read_bytes() == PIXEL
    assert page.find("a", string="next")["href"] == "../advanced/b.html"
