"""A traced process speaks to its tracer by asking whether one of these paths exists."""

from __future__ import annotations

import os

TRIAL = "/nbpress/trial"
"""It exists only if the tracer can stop the call, read its path, and give it another."""
START_OF_RUN = "/nbpress/start-of-run"
END_OF_RUN = "/nbpress/end-of-run"
"""What comes before the start, or after the end, is not the notebook's doing."""
STARTED_BY_IMPORT = "/nbpress/started-by-import"
STARTED_BY_RUN = "/nbpress/started-by-run"
"""Python is about to start a program, while it imports a module or at another time."""


def tell_tracer(message: str) -> bool:
    return os.access(message, os.F_OK)
