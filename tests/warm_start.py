"""Run `python -m MODULE` in a new process that has the large libraries imported already.

Importing them is over half of a small Sphinx build. Nothing of nbpress is imported ahead, which is
why this module lies outside `support`.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

IS_AVAILABLE = "forkserver" in multiprocessing.get_all_start_methods()
# Not sphinx.cmd.build: in old versions, it takes the arguments as it is imported.
PRELOADED = [
    *("sphinx.application", "sphinx.builders.epub3", "sphinx.builders.latex", "requests"),
    *("sphinx.domains.c", "sphinx.domains.cpp", "sphinx.domains.python"),
    *("jupytext", "nbsphinx", "myst_parser.sphinx_ext.main", "myst_nb.sphinx_ext"),
]


def run(command, *, cwd, env, timeout):
    """Like `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        process = context.Process(target=_be_the_command, args=(command, cwd, env, streams))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        texts = (path.read_text(encoding="utf-8") for path in streams)
        return subprocess.CompletedProcess(command, process.exitcode, *texts)


def _be_the_command(command, cwd, env, streams):
    gc.freeze()  # Or a fifth of a small build goes to collecting among the libraries' objects.
    for number, path in enumerate(streams, 1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:] = [str(cwd), *(path for path in sys.path if path != str(Path(__file__).parent))]
    _python, _flag, *sys.argv = command
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
