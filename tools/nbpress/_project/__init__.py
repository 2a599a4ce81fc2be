"""A project: its settings, what its conf.py says, and the notebooks that become pages."""
