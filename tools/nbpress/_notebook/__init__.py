"""Notebook files: reading, pairing, matching their cells, and writing them back."""
