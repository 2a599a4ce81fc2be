"""Find broken links, and rewrite those that stock nbsphinx breaks so that they work anywhere."""

from nbpress._commands.lint.rules import RULES

__all__ = ["RULES"]
