"""Read and write in parallel without the user passing `-j`."""

from __future__ import annotations

from sphinx.application import Sphinx

from nbpress._execution.forking import processes_for

# Sphinx deals out a few large, uneven chunks. With one process per core, cores stand idle.
_SPARE_PROCESSES = 2


class Parallelism:
    def __init__(self) -> None:
        self._asked_for: int | None = None

    def begin(self, app: Sphinx, notebooks: int) -> None:
        # Sphinx would warn of an extension that cannot take it.
        is_safe = all(extension.parallel_read_safe for extension in app.extensions.values())
        if is_safe and app.parallel <= 1 and (count := processes_for(notebooks)) > 1:
            self._asked_for, app.parallel = app.parallel, count + _SPARE_PROCESSES

    def end_reading(self, app: Sphinx) -> None:
        is_safe = all(extension.parallel_write_safe for extension in app.extensions.values())
        if self._asked_for is not None and not is_safe:
            app.parallel = self._asked_for
