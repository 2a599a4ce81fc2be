"""Notebook Markdown, parsed as Jupyter shows it, with the source position of each piece."""
