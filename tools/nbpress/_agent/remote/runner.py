"""Run the manifest's jobs one after another, and pass on all that their kernels say.

nbpress judges the outputs at the other end. A job stops at an error only to save time.

Secrets are masked here, so that they never leave this machine. A later cell may be the first to set
one, so a job's events wait in a file until the job has ended.
"""

from __future__ import annotations

import base64
import importlib.util
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import probe
from ..ipython_internals import STORE
from ..masking import Masker
from ..secret_values import noted_secrets
from . import events
from .project import Manifest, Receipt, import_path, library_folders, tail

if TYPE_CHECKING:
    from .kernel import RemoteKernel

_REPORT_SECONDS = 300
# As in "TPU initialization failed: open(/dev/vfio/0): Device or resource busy".
_BUSY = re.compile(r"\b(TPU|vfio|CUDA)\b.*\b(busy|already in use)\b", re.IGNORECASE)
_BUSY_PAUSES = (2, 4, 8, 16, 30)

_KERNEL_SETTINGS = "profile_default/ipython_config.json"
# Colab's /etc/ipython asks for a kernel class and extensions that only its own Python has.
_PLAIN_KERNEL = {
    "IPKernelApp": {"kernel_class": "ipykernel.ipkernel.IPythonKernel"},
    "InteractiveShellApp": {
        "extensions": [],
        "extra_extensions": [],
        "exec_lines": [],
        "matplotlib": None,
    },
}


def main() -> None:
    folder = sys.argv[1]
    if not importlib.util.find_spec("ipykernel"):
        cure = f'run `{sys.executable} -m pip install ipykernel` there, or set "python" or "setup"'
        events.send_fault(events.CannotRun(f"{sys.executable} has no ipykernel there", cure))
        return
    manifest = Manifest.read(folder)
    folders = [*import_path(manifest), os.environ.get("PYTHONPATH", "")]
    env = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", "")])
    failed: set[str] = set()
    stored: dict[str, dict[str, str]] = {}
    for index, job in enumerate(manifest.jobs):
        broken = sorted(failed.intersection(job["after"]))
        if broken:
            stream = events.Stream()
            result: dict[str, Any] = {"blocked by": broken[0]}
        else:
            for earlier in job["after"]:
                job["inherited"] |= stored.get(earlier, {})
            stream, result = _run_when_free(manifest, index, folder, env)
        if "receipt" in result:
            stored.setdefault(job["notebook"], {}).update(result["stored"])
        else:
            failed.add(job["notebook"])
        stream.send("result", job=index, origin=manifest.origin(), **result)


def _run_when_free(
    manifest: Manifest, index: int, folder: str, env: dict[str, str]
) -> tuple[events.Stream, dict[str, Any]]:
    """Run a job, and again after a pause while an ended kernel still holds the accelerator."""
    for attempt, pause in enumerate((*_BUSY_PAUSES, 0)):
        run = _JobRun(manifest, index, Path(folder, f"{index}.{attempt}"), env)
        result = run.perform()
        if not pause or not _BUSY.search(run.error):
            break
        events.send_note("stage", text=f"the accelerator is busy; trying again in {pause} s")
        time.sleep(pause)
    return run.stream, result


def _with_streams_joined(waiting: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Make one event of what a cell printed in a row, since a flush can cut a secret in two."""

    def printing_cell(event: dict[str, Any]) -> int | None:
        is_stream = event["kind"] == "message" and event["message"]["type"] == "stream"
        return event["step"] if is_stream else None

    for cell, group in itertools.groupby(waiting, printing_cell):
        if cell is None:
            yield from group
            continue
        printed = list(group)
        contents = [event["message"]["content"] for event in printed]
        for name in dict.fromkeys(content["name"] for content in contents):
            text = "".join(content["text"] for content in contents if content["name"] == name)
            message = printed[0]["message"] | {"content": {"name": name, "text": text}}
            yield printed[0] | {"message": message}


class _JobRun:
    def __init__(
        self, manifest: Manifest, index: int, workspace: Path, env: dict[str, str]
    ) -> None:
        self._manifest, self._index, self._workspace = manifest, index, workspace
        self._job = manifest.jobs[index]
        self._waiting = workspace / "events.jsonl"
        """Events wait in this file until the run ends, when all secrets to mask are known."""
        self.stream = events.Stream()
        self.error = ""
        """The message of the error that ended the run, if one did."""
        self._env = env | {"IPYTHONDIR": str(workspace)} | self._job["env"]

    def perform(self) -> dict[str, Any]:
        """Run the job, send its events, and return its result."""
        from .kernel import Interrupted, RemoteKernel  # Only once ipykernel is known to be there.

        job, started = self._job, time.monotonic()
        self._prepare_workspace()
        kernel = RemoteKernel(job, str(self._workspace))
        receipt = Receipt(self._manifest, job)
        result: dict[str, Any] = {}
        try:
            with kernel.running(self._manifest.path(job["folder"]), self._env):
                has_passed = all(self._execute(kernel, n) for n in range(len(job["steps"])))
                # Wrong hardware explains a failure better than its traceback does.
                report = self._report(kernel)
            result |= {"hardware": report["hardware"], "versions": report["versions"]}
            if has_passed:
                ledger = report["audited"] or kernel.read_json("trace.json")
                result["receipt"] = receipt.close(ledger, report["modules"])
                result |= {"files": self._products(ledger["written"]), "stored": self._stored()}
        except Interrupted as error:
            result |= {"mishap": error.mishap, "log": tail(kernel.log)}
        result["seconds"] = round(time.monotonic() - started, 1)
        return self._send_masked(result)

    def _send_masked(self, result: dict[str, Any]) -> dict[str, Any]:
        """Send the waiting events with secrets masked, and return the result to send next."""
        code = "\n".join(step["code"] for step in self._job["steps"])
        masker = Masker.of(code, [*self._env.items(), *noted_secrets(str(self._workspace))])
        with self._waiting.open(encoding="utf-8") as lines:
            for event in _with_streams_joined(map(json.loads, lines)):
                self.stream.send(**masker.mask(event))
        # Later notebooks need `%store` values as they are, and files must arrive unchanged.
        files = {masker.mask(name): data for name, data in result.get("files", {}).items()}
        log = masker.mask(result.get("log", ""))
        is_private = masker.holds(result.get("stored"))
        return result | {"files": files, "log": log, "is private": is_private}

    def _prepare_workspace(self) -> None:
        store = self._workspace / STORE
        store.mkdir(parents=True)
        self._waiting.touch()
        (self._workspace / _KERNEL_SETTINGS).write_text(json.dumps(_PLAIN_KERNEL), encoding="utf-8")
        for name, value in self._job["inherited"].items():
            (store / name).write_bytes(base64.b64decode(value))
        request = self._job["request"] | {"libraries": library_folders()}
        (self._workspace / "request.json").write_text(json.dumps(request), encoding="utf-8")
        os.makedirs(self._manifest.path(self._job["folder"]), exist_ok=True)

    def _execute(self, kernel: RemoteKernel, position: int) -> bool:
        """Run one cell and keep its events. Return True if the job may go on."""
        step, place = self._job["steps"][position], {"job": self._index, "step": position}
        events.send_note("stage", text=f"running {self._job['title']}, cell {step['number']}")
        with self._waiting.open("a", encoding="utf-8") as waiting:

            def keep(kind: events.EventKind, content: dict[str, Any]) -> None:
                print(json.dumps({"kind": kind, kind: content, **place}, default=str), file=waiting)

            seconds = self._job["timeout"]
            reply = kernel.execute(step["code"], seconds, lambda message: keep("message", message))
            keep("reply", reply)
        if reply["status"] == "ok" or step["may raise"]:
            return True
        self.error = str(reply.get("evalue", ""))
        return False

    def _report(self, kernel: RemoteKernel) -> Any:
        if self._job["language"] == "python":
            kernel.execute("__import__('_nbpress_agent').report()", _REPORT_SECONDS)
            return kernel.read_json("report.json")
        command = [sys.executable, probe.__file__, self._job["request"]["measure"]]
        hardware = json.loads(subprocess.check_output(command, env=self._env))
        unwatched: dict[str, list[str]] = {"read": [], "written": [], "names": []}
        return {"hardware": hardware, "versions": {}, "modules": {}, "audited": unwatched}

    def _stored(self) -> dict[str, str]:
        """Return the values that the run gave to `%store`, without those that it inherited."""
        files = sorted(path for path in (self._workspace / STORE).iterdir() if path.is_file())
        values = {file.name: base64.b64encode(file.read_bytes()).decode() for file in files}
        return dict(values.items() - self._job["inherited"].items())

    def _products(self, written: list[str]) -> dict[str, str | None]:
        """Return the files that the run wrote in the project, each with its content or None.

        The content goes back if nbpress sent the file here or the notebook's prose names it.
        """
        sent_here = set(self._manifest.files)
        bytes_left = self._job["output limit"]
        products: dict[str, str | None] = {}
        for path in map(Path, written):
            name = self._manifest.name(str(path))
            if not path.is_file() or name.startswith("../"):
                continue
            products[name] = None
            is_wanted = name in sent_here or path.name in self._job["mentioned"]
            if is_wanted and path.stat().st_size <= bytes_left:
                bytes_left -= path.stat().st_size
                products[name] = base64.b64encode(path.read_bytes()).decode()
        return products
