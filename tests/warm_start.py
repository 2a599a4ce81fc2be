"""Run `python -m MODULE` in a new process that has the large libraries imported already.

Importing them is most of a small Sphinx build. Each of those processes imports this module, which
is why it lies outside `support`.
"""

import contextlib
import functools
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

IS_AVAILABLE = "forkserver" in multiprocessing.get_all_start_methods()


def run(command, *, cwd, env, timeout):
    """Like `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _server().Process(target=_be_the_command, args=(command, cwd, env, streams))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        texts = (path.read_text(encoding="utf-8") for path in streams)
        return subprocess.CompletedProcess(command, process.exitcode, *texts)


@functools.cache
def _server():
    from multiprocessing import forkserver

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warm_imports"])
    with contextlib.chdir(Path(__file__).parent):  # The server does not get our `sys.path`.
        forkserver.ensure_running()
    return context


def _be_the_command(command, cwd, env, streams):
    assert "warm_imports" in sys.modules, "the server passes over a module that fails to import"
    for number, path in enumerate(streams, 1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:] = [str(cwd), *(path for path in sys.path if path != str(Path(__file__).parent))]
    _python, _flag, *sys.argv = command
    if sys.argv[0] == "pytest":
        sys.argv.insert(1, "--assert=plain")  # Or it warns that its plugins are imported already.
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
