"""Sphinx settings. What runs, and where, is in conf/nbpress.toml."""

project = "nbpress"
author = "The nbpress authors"
copyright = "2026, the nbpress authors"

extensions = ["nbpress"]
exclude_patterns = ["_build"]

html_theme = "sphinx_book_theme"
html_title = "JAX tutorials, by nbpress"
html_theme_options = {"search_as_you_type": True, "navbar_persistent": []}
