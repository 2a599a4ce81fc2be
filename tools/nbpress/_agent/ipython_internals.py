"""Every use of what IPython and ipykernel do not document.

`tests/agent/test_ipython_internals.py` fails when they move any of it.
"""

from __future__ import annotations

import gc
import importlib
import sys
from collections.abc import Callable
from typing import Any

STORE = "profile_default/db/autorestore"
"""Where, in IPYTHONDIR, `%store` keeps its pickles."""
_LAST_MESSAGE_SECONDS = 2


def make_kernel() -> Any:
    """Return ipykernel's application, ready to be started."""
    # No debugger will attach, and importing one is a good part of a kernel's start-up.
    modules: dict[str, Any] = sys.modules
    modules["debugpy"] = None
    gc.disable()
    kernelapp = importlib.import_module("ipykernel.kernelapp")
    # Modules are never garbage, so spare the collector these. The shell and the notebook's
    # variables must come later, or `gc.get_referrers` would not find them.
    gc.freeze()
    gc.enable()
    kernel = kernelapp.IPKernelApp.instance()
    kernel.initialize()
    del modules["debugpy"]
    shell = kernel.shell

    def tell_of_exit() -> None:
        """Only report `exit()` in the reply. IPython would stop in the middle of a later cell."""
        payload = {"source": "ask_exit", "keepkernel": bool(shell.keepkernel_on_exit)}
        shell.payload_manager.write_payload(payload)

    shell.ask_exit = tell_of_exit
    return kernel


def run_kernel(kernel: Any) -> None:
    """Serve requests until one asks to shut down, and that one has been answered in full."""
    kernel.start()
    # ipykernel's exit handler stops the thread through which this one sends its last message.
    # If that comes first, each waits for the other.
    if kernel.control_thread:
        kernel.control_thread.join(_LAST_MESSAGE_SECONDS)


def replace_open(original: object, replacement: object) -> None:
    """Replace the `open` that cells get. From IPython 8 on, that wraps a saved original."""
    names = vars(sys.modules["IPython.core.interactiveshell"])
    if names.get("io_open") is original:
        names["io_open"] = replacement


def run_catching(shell: Any, cell: str, on_error: Callable[[dict[str, Any]], None]) -> None:
    """Run a cell, and give its error to `on_error` instead of showing it."""

    def catch(kind: type, value: BaseException, traceback: Any) -> None:
        lines = getattr(traceback, "stb", traceback)  # Colab wraps those of an ImportError.
        on_error({"ename": kind.__name__, "evalue": str(value), "traceback": lines})

    shell._showtraceback = catch
    try:
        shell.run_cell(cell)
    finally:
        del shell._showtraceback
