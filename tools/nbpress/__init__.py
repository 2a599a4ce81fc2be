"""Publish Jupyter notebooks with Sphinx.

The public interface is the extension, the settings, the markers and the command line.
Every module whose name starts with an underscore is private.
"""

from __future__ import annotations

import functools
import gc
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata

__all__ = ["setup"]
__version__ = "0.3.0"


def setup(app: Sphinx) -> ExtensionMetadata:
    """Register the Sphinx extension."""
    _import_extension()(app)
    return {"version": __version__, "env_version": 3, "parallel_read_safe": True}


@functools.cache
def _import_extension() -> Callable[[Sphinx], None]:
    """Import it only now, so that the command line never pays for Sphinx."""
    # Modules are never garbage, so looking for some while they load only costs time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        from nbpress._sphinx import register
    finally:
        if not gc.get_freeze_count():  # This moves them to the oldest generation, unexamined.
            gc.freeze()
            gc.unfreeze()
        if was_collecting:
            gc.enable()
    return register
