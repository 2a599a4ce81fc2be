"""Each private name that `nbpress._sphinx.compat` relies on. A failure says where to adapt."""

import inspect
import logging
import pkgutil

import pytest

from nbpress._sphinx.compat import fast_nbsphinx


@pytest.mark.parametrize(
    ("ours", "theirs", "name"),
    [
        ("mounts", "sphinx.project:Project", "_docname_to_path"),
        ("mounts", "sphinx.project:Project", "_path_to_docname"),
        ("parallel", "sphinx.builders:Builder.read", ".parallel > 1"),
        ("parsers", "sphinx.registry:SphinxComponentRegistry", "def get_source_parser"),
        ("parsers", "nbsphinx:NotebookParser.parse", "config.nbsphinx_custom_formats"),
        ("parsers", "myst_nb.core.read:create_nb_reader", "nb_config.custom_formats"),
        ("parsers", "myst_nb.sphinx_:Parser.parse", "env.mystnb_config"),
        ("nbsphinx_state", "nbsphinx:builder_inited", "env.nbsphinx_notebooks"),
        ("nbsphinx_state", "nbsphinx:builder_inited", "env.nbsphinx_thumbnails"),
        ("nbsphinx_state", "nbsphinx:builder_inited", "env.nbsphinx_widgets"),
        ("nbsphinx_state", "myst_nb.core.render:MditRenderMixin", "cell_metadata="),
        ("fast_nbsphinx", "nbsphinx:Exporter", "nbsphinx_save_notebook"),
        ("fast_nbsphinx", "nbconvert:Exporter", "def _validate_preprocessor"),
    ],
)
def test_name_is_still_there(ours, theirs, name):
    source = inspect.getsource(pkgutil.resolve_name(theirs))
    assert name in source, f"{theirs} no longer has {name!r}: adapt compat/{ours}.py"


def test_sphinx_still_reports_duplicates_through_its_project_logger():
    assert isinstance(pkgutil.resolve_name("sphinx.project:logger.logger"), logging.Logger)


def test_the_fast_path_applies():
    assert fast_nbsphinx.what_moved() is None
