"""Show our problems through Sphinx's log, and end a failed build without a traceback."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from sphinx.util import logging

from nbpress._base.errors import ProjectError, counted

logger = logging.getLogger("nbpress")


def say(message: str) -> None:
    logger.info("nbpress: %s", message)


def warn(message: str, subtype: str) -> None:
    logger.warning("%s", message, type="nbpress", subtype=subtype)


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Log the problems of a ProjectError that the block raises, and end the build."""
    try:
        yield
    except ProjectError as error:
        for problem in error.problems:
            logger.error("%s", problem)
        logger.error("nbpress stopped the build: %s", counted(len(error.problems), "problem"))
        # Sphinx shows any other exception as a crash, and asks for a bug report.
        raise SystemExit(error.exit_status) from None
