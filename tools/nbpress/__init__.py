"""Publish Jupyter notebooks with Sphinx.

The public interface is the extension, the settings, the markers and the command line.
Every module whose name starts with an underscore is private.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata

__all__ = ["setup"]
__version__ = "0.4.0"


def setup(app: Sphinx) -> ExtensionMetadata:
    """Register the Sphinx extension."""
    # Imported only now, so that the command line never pays for Sphinx.
    from nbpress._sphinx import register

    register(app)
    return {"version": __version__, "env_version": 4, "parallel_read_safe": True}
