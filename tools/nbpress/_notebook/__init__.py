"""Notebooks as plain values: reading, pairing, markers and outputs."""
