"""`kaggle`: a private Kaggle notebook, pushed and fetched with the `kaggle` program."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from nbpress._base import limits
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import Json, dump_json
from nbpress._project.schema import Hardware
from nbpress._record.model import check_service_can_meet
from nbpress._record.remote.bundle import Bundle, notebook_of, send_payload, start_relay
from nbpress._record.remote.target import Answer, require_client, run_client
from nbpress._record.remote.transcript import Transcript

_DEFAULTS = {"tpu": "TpuV5E8", "gpu": "NvidiaTeslaT4"}
_MAKERS = {"tpu": "Tpu", "gpu": "Nvidia"}
_EVENTS = "nbpress-events.txt"
_LONGEST_RUN_SECONDS = 9 * 3600
_UPLOAD_SECONDS = 1800
_SLOWEST_POLL_SECONDS = 20
_FAILED_POLLS = 4
_SURELY_FITS = 900_000  # Kaggle refuses a notebook of a megabyte or so.
_ENDED = ("COMPLETE", "ERROR", "CANCEL_ACKNOWLEDGED")
_STAGES = {"QUEUED": "queued", "NEW_SCRIPT": "queued", "CANCEL_REQUESTED": "being cancelled"}
# A run starts in the folder whose files Kaggle hands back.
_COLLECT = f"""
with open({_EVENTS!r}, "w", encoding="utf-8", buffering=1) as said:
    said.writelines(relay.lines())
"""
_FROM_DATASET = """
import glob
with open(glob.glob("../input/**/{}", recursive=True)[0], encoding="ascii") as payload:
    for line in payload:
        relay.write(line)
"""


class Kaggle:
    name, starts_bare = "kaggle", True

    def __init__(self, hardware: Hardware) -> None:
        usual = _DEFAULTS.get(hardware.platform)
        self._accelerator = None
        if usual:
            self._accelerator = hardware.accelerator or usual
        if self._accelerator == usual:
            check_service_can_meet("Kaggle", hardware)
        elif not re.fullmatch(rf"{_MAKERS[hardware.platform]}\w+", self._accelerator or ""):
            cause = f'Kaggle has no {hardware.platform.upper()} accelerator "{self._accelerator}"'
            raise UsageError(Problem(self.name, cause, f'use a name such as "{usual}"'))
        require_client("kaggle", "kaggle --with six")  # Version 2.2.5 does not declare it.
        # A name that was used before would report the earlier run's status.
        self._slug = f"nbpress-{uuid.uuid4().hex[:10]}"

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        self._display, self._may_be_running = transcript.display, False
        self._ref = f"{self._owner()}/{self._slug}"
        seconds = min(bundle.seconds, _LONGEST_RUN_SECONDS)
        with contextlib.ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nbpress-")))
            cleanup.callback(self._name_what_runs)
            self._send(bundle, seconds, folder, cleanup)
            status = self._wait(seconds)
            self._may_be_running = False
            said, log = self._fetch(folder / "output")
            self._delete("kernels", self._ref)
            transcript.add_log(said)
            if "COMPLETE" not in status or not said:
                self._fail("the run ended early", "record again", f"{status}\n{log}")

    def _owner(self) -> str:
        answer = run_client("kaggle", "config", "view")
        found = re.search(r"username: (?!None$)([\w.-]+)", answer.text, re.M)
        owner = found[1] if found else os.environ.get("KAGGLE_USERNAME")
        if not owner:
            cure = "set KAGGLE_API_TOKEN, and check that `kaggle config view` shows your name"
            self._fail("you are not signed in to Kaggle", cure, answer.text)
        return owner

    def _send(
        self, bundle: Bundle, seconds: int, folder: Path, cleanup: contextlib.ExitStack
    ) -> None:
        """Start the run, with the project inside its notebook, or else as a data set."""
        self._display.stage("sending the project")
        size, start = bundle.size, start_relay(bundle)
        answer = None
        if size < limits.EXPORT_BYTES:
            answer = self._push(folder, [start, *send_payload(bundle)], [], seconds)
        if not answer or (not self._may_be_running and size > _SURELY_FITS):
            dataset = cleanup.enter_context(self._dataset(bundle, folder / "dataset"))
            reading = _FROM_DATASET.format(f"{self._slug}.txt")
            answer = self._push(folder, [start, reading], [dataset], seconds)
        if "not valid dataset sources" in answer.text:  # The push succeeds all the same.
            cure = 'record again, or make the project smaller than 1 MB with "leave_behind"'
            self._fail("Kaggle did not attach the project to the run", cure, answer.text)
        if not answer.is_ok:
            self._fail("Kaggle refused the run", "check your login and your quota", answer.text)

    def _push(self, folder: Path, sources: list[str], datasets: list[str], seconds: int) -> Answer:
        """Push a private notebook of these code cells, which starts its run."""
        # With a docker image here, or Kaggle's own metadata in the notebook, a run can get a CPU.
        metadata: Json = {
            "id": self._ref,
            "title": self._slug,
            "code_file": "run.ipynb",
            "language": "python",
            "kernel_type": "notebook",
            "is_private": True,
            "enable_internet": True,
            "dataset_sources": datasets,
        }
        options = ["-t", str(seconds)]
        if self._accelerator:
            metadata["machine_shape"] = self._accelerator
            options += ["--accelerator", self._accelerator]
        (folder / "run.ipynb").write_bytes(notebook_of([*sources, _COLLECT]))
        (folder / "kernel-metadata.json").write_bytes(dump_json(metadata))
        self._may_be_running = True
        answer = run_client("kaggle", "kernels", "push", "-p", str(folder), *options, seconds=600)
        is_pushed = answer.is_ok and "successfully pushed" in answer.text  # A refusal exits 0.
        self._may_be_running = is_pushed or "timed out" in answer.text
        return Answer(is_pushed, answer.text)

    @contextlib.contextmanager
    def _dataset(self, bundle: Bundle, folder: Path) -> Iterator[str]:
        """Send the project as a private data set, for as long as it is needed."""
        self._display.stage("sending the project as a private data set")
        title = f"{self._slug}-project"
        ref = f"{self._ref}-project"
        folder.mkdir()
        with (folder / f"{self._slug}.txt").open("w", encoding="ascii", newline="\n") as file:
            file.writelines(bundle.payload())
        metadata = {"id": ref, "title": title, "licenses": [{"name": "unknown"}]}
        (folder / "dataset-metadata.json").write_bytes(dump_json(metadata))
        try:
            answer = run_client(
                "kaggle", "datasets", "create", "-p", str(folder), seconds=_UPLOAD_SECONDS
            )
            deadline = time.monotonic() + _UPLOAD_SECONDS
            is_pending = "is being created" in answer.text
            for _ in self._polls():
                if not is_pending or time.monotonic() > deadline:
                    cure = "check your login and your quota"
                    self._fail("Kaggle refused the project as a data set", cure, answer.text)
                answer = run_client("kaggle", "datasets", "status", ref)
                if answer.text.endswith("ready"):
                    break
                is_pending = not answer.text.endswith(("failed", "deleted"))
            yield ref
        finally:
            self._delete("datasets", ref)

    def _polls(self) -> Iterator[None]:
        """Yield for ever, with a growing pause between one yield and the next."""
        pause = 0.5
        while True:
            yield
            self._display.tick()
            time.sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_POLL_SECONDS)

    def _wait(self, seconds: int) -> str:
        """Return what Kaggle says of the run once it has ended."""
        self._display.say(f"pushed as {self._address}")
        failures = 0
        deadline: float | None = None  # Time in Kaggle's queue does not count.
        for _ in self._polls():
            answer = run_client("kaggle", "kernels", "status", self._ref, seconds=60)
            found = re.search(r'has status "(?:\w+\.)?(\w+)"', answer.text)
            failures = 0 if found else failures + 1
            if failures == _FAILED_POLLS:
                cure = "check the network and your login"
                self._fail("the run's status cannot be read", cure, answer.text)
            status = found[1].upper() if found else ""
            if status in _ENDED:
                break
            if status:
                self._display.stage(_STAGES.get(status, "running"))
            if status == "RUNNING" and deadline is None:
                deadline = time.monotonic() + seconds + _UPLOAD_SECONDS
            if deadline is not None and time.monotonic() > deadline:
                self._fail(f"the run timed out after {seconds} s", "record again", answer.text)
        return answer.text

    def _fetch(self, folder: Path) -> tuple[str, str]:
        """Return what the agent said, and the end of Kaggle's log."""
        self._display.stage("fetching the result")
        folder.mkdir()
        command = ("kaggle", "kernels", "output", self._ref, "-p", str(folder))
        answer = run_client(*command, seconds=_UPLOAD_SECONDS)
        if not answer.is_ok:
            cure = f"record again, and delete {self._address}"
            self._fail("the run's result cannot be fetched", cure, answer.text)
        return _text_of(folder, _EVENTS), _text_of(folder, "*.log")[-2000:]

    def _delete(self, kind: str, ref: str) -> None:
        if not run_client("kaggle", kind, "delete", ref, "-y").is_ok:
            self._display.warn(f"{ref} may be left; remove it with `kaggle {kind} delete {ref}`")

    @property
    def _address(self) -> str:
        return f"https://www.kaggle.com/code/{self._ref}"

    def _name_what_runs(self) -> None:
        """Warn that the run may go on, with the address at which to cancel it."""
        if self._may_be_running:
            self._display.warn(
                "Kaggle has no command that stops a run, and this one may still use your quota; "
                f"cancel it at {self._address}, then run `kaggle kernels delete {self._ref}`"
            )

    def _fail(self, cause: str, cure: str, detail: str) -> NoReturn:
        raise ProjectError(Problem(self.name, cause, cure, detail=detail))


def _text_of(folder: Path, pattern: str) -> str:
    """Return the text of the files that match a glob, or "" if there are none."""
    return "".join(path.read_text("utf-8", "replace") for path in folder.glob(pattern))
