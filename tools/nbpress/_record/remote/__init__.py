"""Make recordings on another machine.

A target takes a bundle, runs it there, and yields what the agent says; see `target.py`. The agent's
side is `_agent/remote`.
"""
