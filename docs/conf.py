"""Sphinx settings. What runs, and where, is in conf/nbpress.toml."""

import os
import sys
from pathlib import Path

from nbpress import __version__

sys.path.insert(0, str(Path(__file__).parents[1] / "conf"))
from published import latest_version

if html_baseurl := os.environ.get("READTHEDOCS_CANONICAL_URL", ""):
    published = latest_version(html_baseurl)
    os.environ["NBPRESS_CACHE_FROM"] = published + "nbpress-cache.zip"
    if os.environ.get("READTHEDOCS_VERSION_TYPE") == "external":  # A pull request.
        os.environ["NBPRESS_COMPARE_WITH"] = published

project = "nbpress"
author = "The nbpress authors"
copyright = "2026, the nbpress authors"
version = release = __version__

extensions = ["nbpress", "reference"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
myst_enable_extensions = ["colon_fence"]

html_theme = "sphinx_book_theme"
html_title = "JAX tutorials, by nbpress"
html_theme_options = {"search_as_you_type": True, "navbar_persistent": []}
html_static_path = ["_static"]
html_css_files = ["site.css"]
# By itself, nbpress adds its search to notebooks only.
html_js_files = ["nbpress-search.js", ("site.js", {"defer": "defer"})]

# The tutorials print characters that pdfLaTeX lacks, such as a progress bar's blocks.
latex_engine = "xelatex"
latex_use_xindy = False  # makeindex comes with TeX Live, and does for English.

epub_css_files = []  # site.css is too modern for e-book readers.
epub_exclude_files = ["_static/site.css", "_static/site.js"]
