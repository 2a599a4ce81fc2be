"""Make a kernel behave as sphinx-gallery does. A script's first cell calls `start`."""

from __future__ import annotations

import importlib
import io
import os
import re
import sys
import warnings
from typing import Any

_DEFERS_FIGURES = re.compile(r"^[ \t]*#\s*sphinx_gallery_defer_figures", re.MULTILINE)


def start(file_name: str) -> None:
    """Set the kernel up for a script. It is in the script's folder and is `__main__` already."""
    shell = importlib.import_module("IPython").get_ipython()
    shell.user_ns["__doc__"] = ""
    shell.input_transformers_cleanup.clear()  # They would take ">>> " out of a string.
    sys.argv = [os.path.abspath(file_name)]
    # Jupyter's backend would close the figures in `plt.show()`, and crop them.
    os.environ["MPLBACKEND"] = "agg"
    # Matplotlib before 3.9 imports this table if it finds itself in IPython, which has dropped it.
    vars(importlib.import_module("IPython.core.pylabtools")).setdefault("backend2gui", {})
    warnings.filterwarnings("ignore", ".*(non-interactive|non-GUI backend)", UserWarning)
    shell.events.register("post_run_cell", _after_block)


def _after_block(result: Any) -> None:
    if _DEFERS_FIGURES.search(result.info.raw_cell):
        return
    try:
        _show_figures()
    except Exception as error:
        result.error_in_exec = error  # IPython would show the traceback, and let the cell pass.
        raise


def _show_figures() -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if not pyplot:
        return
    display = importlib.import_module("IPython.display")
    try:
        for number in pyplot.get_fignums():
            picture = io.BytesIO()
            pyplot.figure(number).savefig(picture, format="png")
            display.display(display.Image(picture.getvalue()))
    finally:
        pyplot.close("all")
