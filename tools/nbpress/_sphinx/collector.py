"""Collect garbage less often during a build, whose document trees mostly stay alive anyway."""

from __future__ import annotations

import atexit
import gc

from sphinx.application import Sphinx

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def relax_until_finished(app: Sphinx) -> None:
    usual = gc.get_threshold()
    if 0 < usual[0] < _ALLOCATIONS_BETWEEN_COLLECTIONS:
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, *usual[1:])
        app.connect("build-finished", lambda *_: gc.set_threshold(*usual), priority=999)
        atexit.register(gc.freeze)  # Python would walk it all once more on its way out.
