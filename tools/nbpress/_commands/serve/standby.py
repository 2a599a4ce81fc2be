"""The process for one build, which imports Sphinx and the other large libraries before the save.

Importing them is over half of a small rebuild. Each process is a new interpreter that builds once:
nothing is forked, and nothing that conf.py or an extension did lasts into the next build. The
project's own code runs only after the save.

The server runs this module with the path of a report, which each build leaves for the next one.
It then writes one request to standard input. If the server dies, that input ends, and so do we.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

from nbpress._agent.ledger import Signature, signature

OUTDATED = 75
"""The exit status if a library has changed since it was imported. Nothing was built."""

# Other packages may be meant to see what conf.py does first, such as a variable that it sets.
_IMPORTED_AHEAD = {
    *("sphinx", "sphinxcontrib", "docutils", "babel", "jinja2", "pygments", "snowballstemmer"),
    *("nbpress", "nbsphinx", "nbconvert", "nbformat", "jupytext", "bs4", "PIL"),
    *("myst_nb", "myst_parser", "markdown_it", "mdit_py_plugins", "ipython_pygments_lexers"),
    *("furo", "pydata_sphinx_theme", "sphinx_book_theme", "sphinx_rtd_theme", "a11y_pygments"),
}
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
"""So many that the rebuild of one page ends before the first garbage collection."""


@dataclass
class Request:
    sphinx_arguments: list[str]
    saved: list[str]
    """The notebooks that have one of these files are synced first."""


@dataclass
class Report:
    modules: dict[str, tuple[str, Signature]] = field(default_factory=dict)
    """The file of each module that the build had imported when it ended, and that file's state."""
    synced: dict[str, Signature] = field(default_factory=dict)
    """The state of each file of the synced notebooks, just before Sphinx started."""

    @classmethod
    def load(cls, path: Path) -> Report:
        """Return an empty report if there is none, as after a build that was killed."""
        try:
            return cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError):
            return cls()


def main(report_file: Path) -> None:
    """Import the libraries, wait for one request on standard input, build, and exit."""
    last = Report.load(report_file)
    gc.disable()  # Modules are never garbage.
    if last.modules:
        _import_ahead(list(last.modules))
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()

    line = sys.stdin.readline()
    if not line:
        return
    request = Request(**json.loads(line))
    report_file.unlink(missing_ok=True)
    module = _changed_module(last)
    if module:
        print(f"nbpress: the module {module} has changed, so Python starts afresh", flush=True)
        raise SystemExit(OUTDATED)

    report = Report()
    try:
        if request.saved:
            report.synced = _sync({Path(name) for name in request.saved})
        sys.argv[1:] = request.sphinx_arguments
        # They are passed too, since an old Sphinx has read `sys.argv` when it was imported.
        sphinx_build = importlib.import_module("sphinx.cmd.build")
        raise SystemExit(sphinx_build.main(request.sphinx_arguments))
    finally:
        report.modules = {name: (file, signature(file)) for name, file in _module_files().items()}
        with contextlib.suppress(OSError):  # The author may have deleted the build folder.
            report_file.write_text(json.dumps(vars(report)), encoding="utf-8")


def _import_ahead(names: list[str]) -> None:
    for name in ("sphinx.cmd.build", "nbpress._commands.sync.command", *names):
        if name.partition(".")[0] in _IMPORTED_AHEAD:
            with contextlib.suppress(Exception):  # The build will report it, if it matters.
                importlib.import_module(name)
    # These two compile their many regular expressions on first use.
    from bs4 import BeautifulSoup
    from pygments.lexers.python import PythonLexer

    BeautifulSoup("", "html.parser").select("ul.current > li, a[href]")
    PythonLexer()


def _module_files() -> dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        # Not by `getattr`, which would make a lazy module load.
        with contextlib.suppress(AttributeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                files[name] = file
    files.pop("__mp_main__", None)  # It is whatever was `__main__` when multiprocessing loaded.
    return files


def _changed_module(last: Report) -> str | None:
    """Return the name of an imported module whose file has changed since the last build, if any.

    A library may have been upgraded, or be the very one that the project documents. And conf.py
    may put another copy of it first on `sys.path`.
    """
    for name, file in _module_files().items():
        if name in last.modules and tuple(last.modules[name]) != (file, signature(file)):
            return name
    return None


def _sync(saved: set[Path]) -> dict[str, Signature]:
    """Sync the notebooks that have one of these files. Return the state of all of their files."""
    from nbpress._base.errors import ProjectError
    from nbpress._commands.sync import command
    from nbpress._project.project import Project

    files: list[Path] = []
    # The build then reports wrong settings or a pair that disagrees, also in the browser.
    with contextlib.suppress(ProjectError):
        for source in Project.find(Path.cwd()).sources:
            if any(path.resolve() in saved for path in source.pair.paths):
                files += source.pair.paths
        if files:
            parser = argparse.ArgumentParser()
            command.add_arguments(parser)
            command.run(parser.parse_args([str(path) for path in files if path.exists()]))
    return {str(path.resolve()): signature(str(path)) for path in files}


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except KeyboardInterrupt:  # Ctrl-C reaches every process of the terminal.
        raise SystemExit(130) from None
