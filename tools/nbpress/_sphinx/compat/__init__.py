"""Each use of an undocumented part of Sphinx, docutils or a renderer: one module for each library.

tests/sphinx/test_private_apis.py checks what each module relies on, by building pages with it.
"""
