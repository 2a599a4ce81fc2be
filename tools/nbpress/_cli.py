"""The `nbpress` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Container, Sequence
from typing import Any

from nbpress import __version__
from nbpress._base.errors import ProjectError
from nbpress._base.scratch import remove_abandoned_folders

COMMANDS = {
    "status": "Show each notebook's mode, recordings and pair. Runs nothing.",
    "run": "Execute what the policy says, filling the cache.",
    "record": "Make recordings, here or on another machine.",
    "diff": "Show which outputs differ from those of a commit or a built site.",
    "lint": "Find broken links, and rewrite those that stock nbsphinx breaks.",
    "sync": "Bring the files of Jupytext pairs together.",
    "check": "Report all that would fail the build and needs no kernel.",
    "serve": "Build the site, serve it, and rebuild on each save.",
    "init": "Set up an empty folder or an existing Sphinx project.",
}
_PACKAGES = ("record", "diff", "lint", "sync", "serve", "init")
_MODULES = {name: f"{name}.command" for name in _PACKAGES}
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def build_parser(wanted: Container[str] = COMMANDS) -> argparse.ArgumentParser:
    """Only the `wanted` commands are imported, which keeps start-up short."""
    parser = argparse.ArgumentParser(
        prog="nbpress",
        description="Publish Jupyter notebooks with Sphinx.",
        epilog="Exit status: 0 fine, 1 findings or a failed notebook, 2 wrong usage or settings.",
    )
    parser.add_argument("--version", action="version", version=f"nbpress {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in wanted:
            module = importlib.import_module(f"nbpress._commands.{_MODULES.get(name, name)}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        _speed_up_this_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For consoles without Unicode.
    options = build_parser(arguments[:1]).parse_args(arguments)
    try:
        remove_abandoned_folders()
        status: int = options.run(options)
        sys.stdout.flush()
    except ProjectError as error:
        for problem in error.problems:
            print(f"error: {problem}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # As in `nbpress status | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"error: {error}; check the path, its permissions and the disk", file=sys.stderr)
        return 1
    return status


def _speed_up_this_process() -> None:
    """Only for when nbpress is the program, and not a guest in another one."""
    # Python's default of 700 has it search the same modules and tokens for garbage again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # And once more as it exits.
    # Jupytext imports the whole server for its plugin, but does without one that is not installed.
    modules: dict[str, Any] = sys.modules
    modules.setdefault("jupyter_server", None)
