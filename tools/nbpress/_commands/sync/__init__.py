"""Bring the files of a Jupytext pair together, by content and never by time."""
