"""Find the links that stock nbsphinx breaks, and rewrite them so that they work everywhere."""

from nbpress._lint.model import Finding
from nbpress._lint.rules import RULES

__all__ = ["RULES", "Finding"]
