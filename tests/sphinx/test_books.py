"""PDF and EPUB. The slow tests compile and check them: run those with `nox -s books`."""

import base64
import io
import shutil
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from support import REPOSITORY, Folder, code, notebook

RENDERERS = ["nbsphinx", "myst-nb"]
CONF = 'project, version, author, copyright = "book", "1", "Us", "Us"\nlatex_engine = "xelatex"\n'
WIDGET = "application/vnd.jupyter.widget-"
PROSE = """<font color=red>red</font> a<br>b &nbsp; <!-- a -- b -->
<hr>

<svg viewBox="0 0 2 2"><circle r="1"/></svg>

<p><a href="film.gif">A file</a></p>

Itself[^a], each other[^b][^c], ![a film](film.gif).

[^a]: Again[^a].
[^b]: There[^c].
[^c]: And back[^b].
"""
TABLE = """<style>#T_1 td { color: red }</style><table border=1><tr><th>metal<th>melts
<tr><td>tin<td>232</table>"""


def gif():
    first, second = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=[second])
    return file.getvalue()


@pytest.fixture(scope="module", params=RENDERERS)
def saved(request, tmp_path_factory):
    settings = (
        f'renderer = "{request.param}"\nfold_code = true\n[[policy]]\nmatch = "**"\nmode = "saved"'
    )
    site = Folder(tmp_path_factory.mktemp("book")).site(CONF, settings)
    outputs = [
        {"text/html": TABLE, "text/plain": "<Styler at 0x7f>"},
        {"image/gif": base64.b64encode(gif()).decode(), "text/plain": "<Image object>"},
        {
            "text/html": "<b>Some</b> words<img src='film.gif' alt='raw'>",
            "text/plain": "<HTML object>",
        },
        {"application/vnd.plotly.v1+json": {"data": []}},
        {"text/html": "<div></div><script>1 < 2</script>", "text/plain": "alt.Chart(...)"},
        {f"{WIDGET}view+json": {"model_id": "m"}, "text/plain": "IntSlider(value=7)"},
        {
            "image/svg+xml": '<svg xmlns="http://www.w3.org/2000/svg"/>',
            "text/plain": "<SVG object>",
        },
    ]
    cells = [
        code("folded_code", outputs=[{"output_type": "display_data", "data": data, "metadata": {}}])
        for data in outputs
    ]
    widgets = {f"{WIDGET}state+json": {"state": {"m": {}}}}
    site.write("docs/a.ipynb", notebook(f"# A\n\n{PROSE}", *cells, widgets=widgets))
    site.write(
        "docs/index.rst", "Home\n====\n\n.. nbgallery::\n\n   a\n\n.. nblinkgallery::\n\n   a"
    )
    site.write("docs/film.gif", gif())
    return site


def cells_with_notices(text):
    return [number for number in range(1, 9) if f"Cell {number} shows something" in text]


def test_latex_gets_the_nearest_thing_or_a_notice(saved):
    saved.build(builder="latex")
    tex = saved.read("_build/latex/book.tex")
    assert "metal  melts\ntin    232" in tex
    assert "Some words" in tex
    assert cells_with_notices(tex) == [5, 6, 7, 8]
    assert not [word for word in ("Styler", "object", "Chart", "Slider", ".gif") if word in tex]
    frames = [Image.open(path) for path in saved.root.glob("_build/latex/*.png")]
    assert [frame.getpixel((0, 0))[:3] for frame in frames] == [(255, 0, 0)] * 2
    assert all(note in tex for note in ("Again", "There", "And back"))


def test_an_epub_page_is_xml_and_needs_no_script(saved):
    saved.build(builder="epub")
    with zipfile.ZipFile(saved / "_build/epub/book.epub") as book:
        body = ElementTree.fromstring(book.read("a.xhtml")).find("{*}body")
        assert ElementTree.fromstring(book.read("index.xhtml")).find(".//{*}img") is not None
        assert b'href="a.xhtml"' in book.read("nav.xhtml")
    text = "".join(body.itertext())
    assert cells_with_notices(text) == [5, 6, 7]
    assert text.count("folded_code") == 7
    assert "Show" not in text
    assert body.find(".//{*}span[@style='color: red']").text == "red"
    assert body.find(".//{http://www.w3.org/2000/svg}svg").get("viewBox") == "0 0 2 2"
    assert body.find(".//{*}td").text == "tin"
    assert body.find(".//{*}script") is None
    assert body.find(".//{*}img[@alt='raw']").get("src").startswith("data:image/gif;base64,")
    assert "A file" in text
    assert body.find(".//{*}a[@href='film.gif']") is None


@pytest.fixture(scope="module", params=RENDERERS)
def sink(request, tmp_path_factory):
    settings = f'renderer = "{request.param}"\nfold_code = true'
    site = Folder(tmp_path_factory.mktemp("sink")).site(CONF + "latex_use_xindy = False", settings)
    site.write("docs/sink.md", Path(REPOSITORY, "tests/browser/kitchen-sink.md").read_bytes())
    return site


def build(folder, source, builder):
    flags = ["-W"] if builder == "epub" else []  # As on Read the Docs.
    folder.run(
        sys.executable, "-m", "sphinx", *flags, "-b", builder, "-d", "trees", source, builder
    )


def compiled_text(folder, source):
    if not shutil.which("latexmk"):
        pytest.skip("needs TeX Live; see the nox session `books`")
    build(folder, source, "latex")
    (tex,) = folder.root.glob("latex/*.tex")
    folder.run("latexmk", "-pdf", "-halt-on-error", "-interaction=nonstopmode", tex, cwd="latex")
    return folder.run("pdftotext", "-layout", tex.with_suffix(".pdf"), "-").stdout


def check_epub(folder, source):
    if not (checker := shutil.which("epubcheck")):
        pytest.skip("needs epubcheck; see the nox session `books`")
    build(folder, source, "epub")
    folder.run("java", "-jar", checker, *folder.root.glob("epub/*.epub"))


@pytest.mark.slow
def test_the_kitchen_sink_compiles(sink):
    text = " ".join(compiled_text(sink, "docs").split())
    for expected in ("import plotly.graph_objects", "lead 327", "only the web page can"):
        assert expected in text
    assert not [word for word in (" at 0x", " object>", "IntSlider(value") if word in text]


@pytest.mark.slow
def test_the_kitchen_sink_is_a_valid_epub(sink):
    check_epub(sink, "docs")


@pytest.mark.slow
def test_this_site_compiles_and_is_a_valid_epub(folder):
    assert "JAX quickstart" in compiled_text(folder, REPOSITORY / "docs")
    check_epub(folder, REPOSITORY / "docs")
