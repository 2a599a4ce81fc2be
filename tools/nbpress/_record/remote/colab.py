"""`colab`: a session of Google Colab, through the `colab` program. It is billed until stopped."""

from __future__ import annotations

import contextlib
import json
import tempfile
import uuid
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError, suggest
from nbpress._notebook.outputs import joined
from nbpress._project.schema import Hardware
from nbpress._record.model import check_service_can_meet
from nbpress._record.remote.bundle import Bundle, notebook_of, send_payload, start_relay
from nbpress._record.remote.command import Pipe
from nbpress._record.remote.target import Answer, require_client, run_client, stopping
from nbpress._record.remote.transcript import Display, Transcript

# The first is the default. We check the name, since for an unknown one `colab` rents a costly one.
_ACCELERATORS = {"tpu": ("v5e1", "v6e1"), "gpu": ("T4", "L4", "G4", "A100", "H100")}
_MIME = "application/vnd.nbpress.events"
# Colab limits the rate of printed text, so only progress is printed, and the rest is displayed.
_COLLECT = f"""
from IPython.display import display
said = []
for line in relay.lines():
    said.append(line)
    if any(f'{{{{"kind": "{{kind}}"' in line[:40] for kind in ("hello", "alive", "stage")):
        print(line, end="", flush=True)
said = "".join(said)
for start in range(0, len(said), 2**19):
    display({{{_MIME!r}: said[start : start + 2**19]}}, raw=True)
    print(flush=True)  # Silence would pass for a lost connection.
"""


class Colab:
    name, starts_bare = "colab", True

    def __init__(self, hardware: Hardware) -> None:
        check_service_can_meet("Colab", hardware)
        self._machine = []
        known = _ACCELERATORS.get(hardware.platform)
        if known:
            wanted = hardware.accelerator or known[0]
            names = [name for name in known if name.lower() == wanted.lower()]
            if not names:
                cause = f'Colab has no {hardware.platform.upper()} accelerator "{wanted}"'
                raise UsageError(Problem(self.name, cause, suggest(wanted, known)))
            self._machine = [f"--{hardware.platform}", names[0]]
        require_client("colab", "google-colab-cli")
        self._session = f"nbpress-{uuid.uuid4().hex[:10]}"
        self._was_refused = self._has_started = False

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        display = transcript.display
        with (
            tempfile.TemporaryDirectory(prefix="nbpress-") as folder,
            stopping(lambda: self._stop(display), (end_session, self._session), display.warn),
        ):
            notebook = Path(folder, "run.ipynb")
            sources = [start_relay(bundle), *send_payload(bundle), _COLLECT]
            notebook.write_bytes(notebook_of(sources))
            self._start(display)
            self._execute(notebook, bundle, transcript)

    def _start(self, display: Display) -> None:
        display.stage(f"starting the session {self._session}")
        answer = run_client("colab", "new", "-s", self._session, *self._machine, seconds=600)
        if not answer.is_ok:
            self._was_refused = "timed out" not in answer.text
            cure = "check your login with `colab sessions`, and your quota for this accelerator"
            cause = "Colab gave no session"
            raise ProjectError(Problem(self.name, cause, cure, detail=answer.text))
        self._has_started = True

    def _execute(self, notebook: Path, bundle: Bundle, transcript: Transcript) -> None:
        """Run the notebook in the session, and give the agent's saved lines to the transcript."""
        transcript.display.stage("sending the project")
        command = ["colab", "exec", "-s", self._session, "-f", str(notebook)]
        # What the program prints only shows progress. It saves all the lines in a notebook.
        Pipe([*command, "--timeout", str(bundle.seconds)], transcript).run(None)
        try:
            saved = json.loads(notebook.with_name("run_output.ipynb").read_bytes())
        except (OSError, ValueError):
            saved = {"cells": []}
        outputs = []
        for cell in saved["cells"]:
            outputs += cell.get("outputs", [])
        said = "".join(joined(output.get("data", {}).get(_MIME, "")) for output in outputs)
        if not said:
            errors = [f"{o['ename']}: {o['evalue']}" for o in outputs if "ename" in o]
            cause = "the session was lost or timed out, or could not start Python"
            detail = "\n".join([*errors[:1], transcript.chatter]).strip()
            raise ProjectError(Problem(self.name, cause, "record again", detail=detail))
        transcript.add_log(said)

    def _stop(self, display: Display) -> Problem | None:
        answer = end_session(self._session)
        if self._was_refused:
            return None
        # If `colab new` was interrupted, "not found" may hide a machine that it had just rented.
        if answer.is_ok and (self._has_started or "not found" not in answer.text):
            display.say(answer.text.rpartition("\n")[2] or f"stopped {self._session}")
            return None
        cause = f"the session {self._session} could not be stopped, and may still be billed"
        cure = (
            f"run `colab stop -s {self._session}`, or end it at https://colab.research.google.com"
        )
        return Problem(self.name, cause, cure, detail=answer.text)


def end_session(session: str) -> Answer:
    """Stop a session, and remove the client's log of it, which holds a copy of the project."""
    answer = run_client("colab", "stop", "-s", session)
    with contextlib.suppress(OSError):
        Path.home().joinpath(".config/colab-cli/history", f"{session}.jsonl").unlink()
    return answer
