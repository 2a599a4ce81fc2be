"""Each private name that `nbpress._sphinx.compat` relies on. A failure says where to adapt."""

import inspect
import logging
import pkgutil

import pytest


@pytest.mark.parametrize(
    ("ours", "theirs", "name"),
    [
        ("mounts", "sphinx.project:Project", "def path2doc"),
        ("mounts", "sphinx.project:Project", "def restore"),
        ("parsers", "sphinx.registry:SphinxComponentRegistry", "def get_source_parser"),
        ("nbsphinx_state", "nbsphinx:builder_inited", "env.nbsphinx_thumbnails"),
        ("nbsphinx_state", "nbsphinx:builder_inited", "env.nbsphinx_widgets"),
        ("nbsphinx_state", "nbsphinx:setup", "add_transform(RewriteLocalLinks)"),
        ("nbsphinx_state", "nbsphinx:setup", "add_transform(CreateDomainObjectLabels)"),
        ("nbsphinx_state", "nbsphinx:setup", "add_post_transform(GetSizeFromImages)"),
        ("nbsphinx_state", "nbsphinx:setup", "add_latex_package('nbsphinx')"),
        ("nbsphinx_cells", "nbsphinx:builder_inited", "env.nbsphinx_auxdir"),
        ("nbsphinx_cells", "nbsphinx:html_page_context", "'nbsphinx_code_css'"),
        ("nbsphinx_cells", "nbsphinx:_create_code_nodes", "CodeAreaNode("),
        ("nbsphinx_cells", "nbsphinx:_create_code_nodes", "FancyOutputNode("),
        ("nbsphinx_cells", "nbsphinx:_get_output_type", "DISPLAY_DATA_PRIORITY_LATEX"),
        ("myst_nb_cells", "myst_nb.sphinx_:Parser.parse", "env.mystnb_config"),
        ("myst_nb_cells", "myst_nb.sphinx_:Parser.parse", 'options["nb_client"]'),
        ("myst_nb_cells", "myst_nb.sphinx_:Parser.parse", 'options["nb_config"]'),
        ("myst_nb_cells", "myst_nb.sphinx_:Parser.parse", 'attributes["nb_renderer"]'),
        ("myst_nb_cells", "myst_nb.sphinx_:Parser.parse", '"nb_js_files"'),
        ("myst_nb_cells", "myst_nb.sphinx_:Parser.parse", '".glue.json"'),
        ("myst_nb_cells", "myst_nb.core.render:MditRenderMixin", "def render_nb_cell_code"),
        ("myst_nb_cells", "myst_nb.core.render:NbElementRenderer", "self.render_image(data)"),
        ("myst_nb_cells", "myst_nb.ext.eval:retrieve_eval_data", "nb_client.eval_variable("),
    ],
)
def test_name_is_still_there(ours, theirs, name):
    source = inspect.getsource(pkgutil.resolve_name(theirs))
    assert name in source, f"{theirs} no longer has {name!r}: adapt compat/{ours}.py"


def test_sphinx_still_reports_duplicates_through_its_project_logger():
    assert isinstance(pkgutil.resolve_name("sphinx.project:logger.logger"), logging.Logger)
