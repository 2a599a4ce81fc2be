"""`nbpress serve`: build the site, serve it, and rebuild on each save."""

SERVING_VARIABLE = "NBPRESS_SERVING"
"""Tells a build that the server started it. It holds the time at which the server started."""
COMPILED_TEMPLATES = "nbpress/templates"
"""A folder among the doctrees. The server empties it when a file that is no page changes."""
