"""`nbpress serve`."""

from __future__ import annotations

import argparse
import importlib.util
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from nbpress._base import git, globs
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import make_private_folder, write_atomically
from nbpress._project.project import Project

# Besides caches, hidden files are editors' drafts and writes still in progress.
_NEVER_WATCHED = r"/(__pycache__|\.ipynb_checkpoints|jupyter_execute)(/|$)|/\.[^/]*$|~$"
# Its exit status is dropped: the build then reports a pair that disagrees, also in the browser.
_SYNC = "from nbpress._cli import main; main(['sync'])"

SERVING_VARIABLE = "NBPRESS_SERVING"
_LOG_NAME = "nbpress-build-log.txt"
# Sphinx writes its errors to a file in the site, and each page looks there when it loads.
FAILURE_SCRIPT = f"""
fetch("/{_LOG_NAME}", {{ cache: "no-store" }}).then((reply) => reply.text()).then((log) => {{
  if (!log.includes("nbpress stopped the build")) return;
  const box = document.createElement("pre");
  box.id = "nbpress-build-error";
  box.setAttribute("role", "alert");
  box.textContent = "The build failed, so the page below is out of date.\\n\\n"
    + log.replace(/\\x1b\\[[0-9;]*m/g, "");
  box.style.cssText = "position: fixed; inset: 0 0 auto; z-index: 99999; max-height: 70vh; "
    + "overflow: auto; margin: 0; padding: 1rem; white-space: pre-wrap; "
    + "background: #4a1010; color: #fff; font: 0.85rem monospace";
  document.documentElement.append(box);
}});
"""
_BEFORE_THE_FIRST_BUILD = (
    f'<!doctype html><html lang="en"><title>Not built yet</title><script>{FAILURE_SCRIPT}</script>'
    "<p>The site is not built yet. The terminal says why.</p></html>"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="Default: 8000; 0 finds a free one.")
    parser.add_argument("--host", default="127.0.0.1", help="Default: 127.0.0.1.")
    parser.add_argument(
        "--open-browser", action="store_true", help="Open the site once it is built."
    )
    parser.add_argument(
        "--watch",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="Also rebuild when this changes, such as data that git ignores.",
    )
    parser.add_argument(
        "extra", nargs="*", metavar="OPTION", help="After `--`: options for sphinx-autobuild."
    )


def run(options: argparse.Namespace) -> int:
    if not importlib.util.find_spec("sphinx_autobuild"):
        cure = 'install nbpress with its "serve" extra'
        raise UsageError(Problem("serve", "sphinx-autobuild is not installed", cure))
    project = Project.find(Path.cwd())
    if not (project.docs / "conf.py").is_file():
        cure = 'run `nbpress init`, or set "docs" to the folder that holds it'
        raise UsageError(Problem(project.name(project.docs), "there is no conf.py", cure))
    for path in options.watch:
        if not path.exists():
            raise UsageError(Problem(str(path), "no such file or folder", "check --watch"))
    output = project.docs / "_build" / "serve"
    make_private_folder(output)
    _show_failed_builds(output / "html")
    ignored = [output.parent, project.cache_folder]
    arguments = [
        *(f"--watch={path}" for path in (*_watched(project), *options.watch)),
        *(f"--re-ignore=^{re.escape(path.resolve().as_posix())}(/|$)" for path in ignored),
        f"--re-ignore={_NEVER_WATCHED}",
        f"--pre-build={shlex.join([sys.executable, '-c', _SYNC])}",
        f"--port={options.port}",
        f"--host={options.host}",
        *(["--open-browser", "--delay=1"] if options.open_browser else []),
        *("-w", str(output / "html" / _LOG_NAME), "-d", str(output / "doctrees")),
        *options.extra,
        *(str(project.docs), str(output / "html")),
    ]
    from sphinx_autobuild.__main__ import main

    main(arguments)
    return 0


def _show_failed_builds(site: Path) -> None:
    """Have builds add the script, and have a page to show even if the first one fails."""
    os.environ[SERVING_VARIABLE] = str(time.time())
    page = site / "index.html"
    if not page.exists():
        write_atomically(page, _BEFORE_THE_FIRST_BUILD.encode())
        os.utime(page, (0, 0))  # Or Sphinx would take it for up to date.


def _watched(project: Project) -> Iterator[Path]:
    """sphinx-autobuild watches the docs folder by itself, but follows no symbolic link."""
    root = project.root
    files = [path for source in project.all_sources for path in source.pair.paths]
    files += [*root.glob("*/__init__.py"), *root.glob("src/*/__init__.py")]
    patterns = {pattern for policy in project.settings.policy for pattern in policy.watch}
    files += [path for pattern in patterns for path in globs.files(root, pattern)]
    files += [root / project.settings_file, *root.glob("*.py")]
    # A notebook may read any of these.
    files += [root / name for name in git.unignored_files(root) if not name.startswith(".")]
    # The root itself may hold environments, which are too large to watch.
    places = {path if path.parent == root else path.parent for path in files if path.exists()}
    places = {place.resolve() for place in (*places, *project.mounts.values())}
    covered = places | {project.docs}
    yield from sorted(p for p in places - {project.docs} if covered.isdisjoint(p.parents))
