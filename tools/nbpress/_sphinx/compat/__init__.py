"""Every use of a private part of Sphinx, nbsphinx or MyST-NB.

tests/sphinx/test_private_apis.py names each one, and fails when a library moves it.
"""
