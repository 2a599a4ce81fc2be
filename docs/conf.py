"""Sphinx settings. What runs, and where, is in conf/nbpress.toml."""

import sys
from pathlib import Path

from nbpress import __version__

sys.path.insert(0, str(Path(__file__).parents[1] / "conf"))

project = "nbpress"
author = "The nbpress authors"
copyright = "2026, the nbpress authors"
version = release = __version__

extensions = ["nbpress", "reference"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3

html_theme = "sphinx_book_theme"
html_title = "JAX tutorials, by nbpress"
html_theme_options = {"search_as_you_type": True, "navbar_persistent": []}

# The tutorials print characters that pdfLaTeX lacks, such as a progress bar's blocks.
latex_engine = "xelatex"
