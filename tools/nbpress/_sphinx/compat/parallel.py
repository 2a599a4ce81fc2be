"""Read and write in parallel without the user passing `-j`."""

from __future__ import annotations

import sys

from sphinx.application import Sphinx

from nbpress._execution import resources

_WORTH_FORKING = 6


class Parallelism:
    def __init__(self) -> None:
        self._asked_for: int | None = None

    def begin(self, app: Sphinx, notebooks: int) -> None:
        # Forking is unsafe on macOS, and Sphinx warns of an extension that cannot take it.
        is_safe = sys.platform == "linux" and all(
            e.parallel_read_safe for e in app.extensions.values()
        )
        if is_safe and app.parallel <= 1 and notebooks >= _WORTH_FORKING:
            self._asked_for, app.parallel = app.parallel, resources.workers()

    def end_reading(self, app: Sphinx) -> None:
        is_safe = all(extension.parallel_write_safe for extension in app.extensions.values())
        if self._asked_for is not None and not is_safe:
            app.parallel = self._asked_for
