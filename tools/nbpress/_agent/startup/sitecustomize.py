"""Start the watcher in a Python process that a notebook started. Found through PYTHONPATH."""

import os
import sys


def _start():  # type: ignore[no-untyped-def]  # Any version of Python may load this file.
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    workspace = os.environ.get("NBPRESS_WORKSPACE")
    if workspace and sys.version_info[:2] >= (3, 10):
        from importlib.machinery import SourceFileLoader

        # Load ../start.py by its path, so that nbpress stays off sys.path.
        start = type(sys)("start")  # An empty module.
        start.__file__ = os.path.join(os.path.dirname(here), "start.py")
        SourceFileLoader("start", start.__file__).exec_module(start)
        start.load("child").prepare(workspace)
    # This file hides the environment's own, which must still run.
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


_start()  # type: ignore[no-untyped-call]
