"""The loop of `nbpress serve`: wait for a save, build, and reload the browser."""

from __future__ import annotations

import contextlib
import json
import shlex
import shutil
import subprocess
import sys
import threading
import webbrowser
from pathlib import Path

from nbpress._agent.ledger import Signature, signature
from nbpress._base.errors import Problem, UsageError
from nbpress._base.scratch import scratch_folder
from nbpress._commands.serve import COMPILED_TEMPLATES, failures, standby
from nbpress._commands.serve.autobuild_internals import Options, WebServer
from nbpress._commands.serve.watching import SavedFiles
from nbpress._project.project import Project

_SECONDS_TO_END = 2
_MOST_NAMES = 5


def say(message: str) -> None:
    print(f"nbpress: {message}", flush=True)


def serve(project: Project, options: Options) -> None:
    """Run until interrupted."""
    try:
        server = WebServer(options.site, options.host, options.port)
    except (OSError, OverflowError) as error:
        place = f"{options.host}:{options.port}"
        cure = "choose another with --port or --host"
        raise UsageError(Problem(place, f"cannot serve here ({error})", cure)) from None
    url = f"http://{server.address}"
    saves = SavedFiles(project, options.watched, options.is_ignored)
    with (
        scratch_folder() as folder,
        contextlib.closing(saves),
        contextlib.closing(Builder(options, folder / "report.json")) as builder,
    ):
        saves.restart()
        if options.builds_at_start:
            builder.build(saved_pages=None)
        server.start()
        say(f"serving on {url}")
        if options.opens_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

        while True:
            builder.stand_by()
            is_page = saves.wait()
            changed = {path for path in is_page if not builder.has_built(path)}
            if not changed:
                continue
            names = sorted(project.name(path) for path in changed)
            say(f"rebuilding for {', '.join(names[:_MOST_NAMES])}")
            if all(is_page[path] for path in changed):
                builder.build(saved_pages=changed)
            else:
                saves.restart()
                builder.build(saved_pages=None)
            server.reload_browsers()
            say(f"serving on {url}")


class Builder:
    """Runs each build in a process of its own, and keeps the next one waiting."""

    def __init__(self, options: Options, report_file: Path) -> None:
        self._options = options
        self._report_file = report_file
        self._process: subprocess.Popen[bytes] | None = None
        self._built: dict[str, Signature] = {}

    def stand_by(self) -> subprocess.Popen[bytes]:
        """Return the process for the next build, and start it if there is none."""
        if self._process is None or self._process.poll() is not None:
            command = [sys.executable, "-m", standby.__name__, str(self._report_file)]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE)
        return self._process

    def has_built(self, path: Path) -> bool:
        """Return True if the last build synced this file, and it has not changed since.

        Otherwise each twin that a sync writes would bring on a second build.
        """
        name = str(path)
        return name in self._built and self._built[name] == signature(name)

    def build(self, saved_pages: set[Path] | None) -> None:
        """Sync and build. Without `saved_pages`, anything may have changed, such as conf.py."""
        self._built = {}
        if not self._run_commands(self._options.pre_build):
            return
        status = standby.OUTDATED
        if saved_pages:
            status = self._run_sphinx(saved_pages)
        if status == standby.OUTDATED:
            status = self._run_from_scratch()
        if status != 0:
            self._fail(f"Sphinx exited with status {status}")
            return
        self._built = standby.Report.load(self._report_file).synced
        self._run_commands(self._options.post_build)

    def close(self) -> None:
        """End the process that is waiting or building."""
        process, self._process = self._process, None
        if process is None:
            return
        with process:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)
            process.kill()

    def _run_from_scratch(self) -> int:
        """Sync every notebook, and build in a process that has imported nothing ahead."""
        self.close()
        self._report_file.unlink(missing_ok=True)
        shutil.rmtree(self._options.doctrees / COMPILED_TEMPLATES, ignore_errors=True)
        # Its exit status is dropped: the build reports a pair that disagrees, also in the browser.
        subprocess.run([sys.executable, "-m", "nbpress", "sync"], check=False)
        return self._run_sphinx(saved_pages=set())

    def _run_sphinx(self, saved_pages: set[Path]) -> int:
        saved = [str(path) for path in saved_pages]
        request = standby.Request(self._options.sphinx_arguments, saved)
        process = self.stand_by()
        process.communicate(json.dumps(vars(request)).encode() + b"\n")
        return process.returncode

    def _run_commands(self, commands: list[list[str]]) -> bool:
        """Run the author's commands until one fails. Return True if none did."""
        for command in commands:
            say(f"running `{shlex.join(command)}`")
            try:
                subprocess.run(command, check=True)
            except (OSError, subprocess.CalledProcessError) as error:
                self._fail(f"`{shlex.join(command)}` failed ({error})")
                return False
        return True

    def _fail(self, reason: str) -> None:
        say(f"{reason}; the site is out of date until that is fixed")
        failures.show(self._options.site, reason)
