"""A failure here means that Jupytext or nbformat has moved: adapt `jupytext_internals.py`."""

import nbformat
import pytest

from nbpress._notebook import jupytext_internals as internals


def test_the_configuration_is_found_and_has_the_fields_that_we_read(folder):
    file = folder.write("jupytext.toml", 'formats = "ipynb,md"\ncell_metadata_filter = "-all"')
    path = folder.write("deep/a.md", "")
    assert internals.default_formats(path) == "ipynb,md"
    assert internals.cell_metadata_filter(path) == "-all"
    assert internals.notebook_metadata_filter(path) == ""
    assert internals.jupytext_config_file(path.parent) == file
    file.write_text('formats = "ipynb,md:myst"')
    internals.forget_configs()
    assert internals.default_formats(path) == "ipynb,md:myst"


def test_formats_give_the_files_of_a_pair(folder):
    ipynb, formats = folder / "nb/a.ipynb", "nb//ipynb,src//py:percent"
    assert internals.paired_files(ipynb, formats, {}) == {ipynb: "", folder / "src/a.py": "percent"}
    assert internals.paired_files(folder / "elsewhere/a.ipynb", formats, {}) == {}
    assert internals.script_suffix({"kernelspec": {"language": "julia"}}) == ".jl"


def test_myst_cells_are_located():
    text = "One.\n\n+++\n\nTwo.\n\n```{code-cell}\na = 1\n```\n"
    assert internals.myst_source_map(text) == [("markdown", 0), ("markdown", 3), ("code", 7)]


def test_script_cells_are_located(folder):
    header = "# ---\n# jupyter:\n#   kernelspec:\n#     name: python3\n# ---\n\n"
    text = header + "# %%\na = 1\n\n# %% [markdown]\n# Prose.\n"
    assert internals.first_lines_of_cells(text, folder / "a.py", "percent") == [6, 9]


def test_schema_checks_are_off_only_inside_the_block():
    with internals.without_schema_checks():
        nbformat.v4.new_code_cell(execution_count="no number")
    with pytest.raises(nbformat.ValidationError):
        nbformat.v4.new_code_cell(execution_count="no number")
