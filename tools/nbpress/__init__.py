"""Publish Jupyter notebooks with Sphinx.

The public interface is the extension, the settings, the markers and the command line.
Every module whose name starts with an underscore is private.
"""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata

__all__ = ["setup"]
__version__ = "0.1.0"


def setup(app: Sphinx) -> ExtensionMetadata:
    """Register the Sphinx extension."""
    # Imports make many objects and little garbage. Not looking for any saves a fifth of their time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        # Imported here so that the command line never pays for Sphinx.
        from nbpress._sphinx import register

        register(app)
    finally:
        if was_collecting:
            gc.enable()
    return {"version": __version__, "env_version": 1, "parallel_read_safe": True}
