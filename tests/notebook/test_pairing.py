"""Which files are notebooks, and which belong together."""

import pytest

from nbpress._base.errors import UsageError
from nbpress._base.files import relative
from nbpress._notebook.pairing import find_pairs
from support import code, notebook

MYST = "---\njupytext:\n  formats: ipynb,md:myst  # Reviewed as text.\n---\n\n# Title\n"
PAIRED = notebook("# Title", jupytext={"formats": "ipynb,md:myst"})
PLAIN = notebook("# Title")


def found(folder, *names):
    files = [folder / name for name in names] or folder.root.rglob("*")
    return [[relative(path, folder.root) for path in pair.paths] for pair in find_pairs(files)]


@pytest.mark.parametrize("given", ["a ö.ipynb", "a ö.md"])
@pytest.mark.parametrize("document", [PAIRED, PLAIN, '{"cells": ['])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_either_file_finds_the_pair_even_if_the_ipynb_forgot_it(folder, given, document, encoding):
    folder.write("a ö.ipynb", document)
    folder.write("a ö.md", MYST.replace("\n", "\r\n").encode(encoding))
    assert found(folder, given) == found(folder) == [["a ö.ipynb", "a ö.md"]]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
def test_a_text_notebook_that_is_not_utf_8_is_refused_and_not_passed_over(site, encoding):
    site.write("docs/a.md", "---\nfile_format: mystnb\n---\n\n# Größe\n".encode(encoding))
    assert "is not UTF-8 text; save the file as UTF-8" in site.call("check", expect=1).stderr


def test_a_twin_need_not_exist_and_is_found_behind_large_metadata(folder):
    bulk = "x" * 2_000_000
    folder.write("a.ipynb", notebook(bulk, jupytext={"formats": "ipynb,py:percent"}, widgets=bulk))
    (pair,) = find_pairs([folder / "a.ipynb"])
    assert [(twin.path.name, twin.format) for twin in pair.twins] == [("a.py", "py:percent")]


@pytest.mark.parametrize(
    ("file", "config", "twin"),
    [
        ("jupytext.toml", 'formats = "ipynb,md"', "nb/deep/a.md"),
        ("jupytext.toml", 'formats = "deep//ipynb,text//md:myst"', "nb/text/a.md"),
        ("jupytext.yml", "formats: nb///ipynb,src///py:percent", "src/deep/a.py"),
        ("pyproject.toml", '[tool.jupytext.formats]\n"nb/"="ipynb"\n"t/"="md"', "t/deep/a.md"),
    ],
)
def test_the_projects_pairing_applies_from_both_ends(folder, file, config, twin):
    folder.write(file, config)
    folder.write("nb/deep/a.ipynb", PLAIN)
    folder.write(twin, "# No header\n")
    folder.write(twin.replace("/a.", "/README."), "# Not a notebook\n")
    assert found(folder) == found(folder, twin) == [["nb/deep/a.ipynb", twin]]


def test_a_notebooks_own_pairing_beats_the_projects(folder):
    folder.write("jupytext.toml", 'formats = "ipynb,py:percent"')
    folder.write("a.ipynb", PAIRED)
    assert found(folder) == [["a.ipynb", "a.md"]]


def test_an_ordinary_page_of_the_same_name_is_no_twin(folder):
    folder.write("a.ipynb", PLAIN)
    folder.write("a.md", "---\ntitle: A page\n---\n")
    assert found(folder) == [["a.ipynb"]]


@pytest.mark.parametrize(
    ("header", "style"),
    [
        ("---\nfile_format: mystnb\n---\n", "md:myst"),
        ("---\nkernelspec:\n  name: python3\n---\n", "md:myst"),
        ("---\njupyter:\n  kernelspec:\n    name: python3\n---\n", "md"),
        ("<!--\n\n---\njupyter:\n  kernelspec:\n    name: python3\n---\n\n-->\n", "md"),
    ],
)
def test_a_header_makes_a_text_notebook(folder, header, style):
    (pair,) = find_pairs([folder.write("a.md", header)])
    assert (pair.ipynb, pair.twins[0].format) == (None, style)


@pytest.mark.parametrize("config", ["formats = ", 'formats = "ipynb,mdd"', 'fromats = "md"'])
def test_a_wrong_configuration_is_a_usage_error(folder, config):
    folder.write("jupytext.toml", config)
    with pytest.raises(UsageError, match="Jupytext configuration"):
        find_pairs([folder.write("a.ipynb", PLAIN)])


def test_plain_markdown_need_not_keep_prose_cells_apart(site):
    site.write("docs/a.ipynb", notebook("# Title", "One.\n\nTwo."))
    header = "---\njupyter:\n  jupytext:\n    formats: ipynb,md\n---\n\n"
    site.write("docs/a.md", f"{header}# Title\n\nOne.\n\nTwo.\n")
    site.call("check")
    site.call("sync")
    assert site.read("docs/a.ipynb").count('"cell_type"') == 2
    site.edit("docs/a.md", "One.\n\n", "One.\n")
    assert "the pair disagrees" in site.call("check", expect=1).stderr


JULIA = {"name": "julia-1.10", "display_name": "Julia", "language": "julia"}


@pytest.mark.parametrize("in_config", [False, True])
@pytest.mark.parametrize(
    ("language", "twin"),
    [
        ({"kernelspec": JULIA}, "a.jl"),
        ({"kernelspec": {}, "language_info": {"name": "R", "file_extension": ".r"}}, "a.R"),
        ({}, "a.py"),
    ],
)
def test_auto_stands_for_the_notebooks_language(folder, language, twin, in_config):
    pairing = {} if in_config else {"jupytext": {"formats": "ipynb,auto:percent"}}
    if in_config:
        folder.write("jupytext.toml", 'formats = "ipynb,auto:percent"')
    folder.write("a.ipynb", notebook("# Title", code("a = 1"), **pairing, **language))
    folder.call("sync", "a.ipynb")
    assert found(folder) == found(folder, twin) == [["a.ipynb", twin]]
    assert "language_info" not in folder.read(twin)
    folder.edit(twin, "a = 1", "a = 2")
    folder.call("sync", twin)
    assert "a = 2" in folder.read("a.ipynb")


def test_a_script_in_another_language_is_no_twin(folder):
    folder.write("jupytext.toml", 'formats = "ipynb,auto:percent"')
    folder.write("a.ipynb", notebook("# Title", kernelspec=JULIA))
    folder.write("a.py", "import os\n")
    assert found(folder) == [["a.ipynb", "a.jl"]]
