"""Errors, limits, files and git: what every other layer stands on."""
