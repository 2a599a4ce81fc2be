"""Record on other machines, with one login, queue and setup for all that can share them."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import mimetypes
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError, UsageError, counted
from nbpress._base.files import file_digest, is_inside, make_private_folder, write_atomically
from nbpress._base.signals import as_interrupts
from nbpress._project.project import Project
from nbpress._project.schema import Hardware
from nbpress._record.recordable import Recordable
from nbpress._record.remote.bundle import RemoteJob, make_bundle
from nbpress._record.remote.colab import Colab
from nbpress._record.remote.command import Command, Ssh
from nbpress._record.remote.credentials import hide_credentials
from nbpress._record.remote.kaggle import Kaggle
from nbpress._record.remote.target import LeftRunning, Target
from nbpress._record.remote.transcript import Delivery, Display, Transcript
from nbpress._run.job import Job
from nbpress._run.order import prerequisites
from nbpress._run.progress import Progress


@dataclass(frozen=True)
class Batch:
    """The jobs that one connection to one machine runs."""

    target: Target
    remote_jobs: list[RemoteJob]

    def run(
        self, progress: Progress, inherit: Callable[[Job], Job], deliver: Callable[[Delivery], None]
    ) -> None:
        """Call `deliver` with each result as it arrives. Raise if the batch itself fails.

        `inherit` gives a job what earlier notebooks gave to `%store`.
        """
        remote_jobs = [
            dataclasses.replace(remote_job, job=inherit(remote_job.job))
            for remote_job in self.remote_jobs
        ]
        display = Display(self.target.name, progress)
        transcript = Transcript(remote_jobs, display, deliver)
        try:
            bundle = make_bundle(remote_jobs, display.say, display.warn)
            with as_interrupts(), contextlib.closing(display):
                self.target.run(bundle, transcript)
            transcript.check_complete()
        except ProjectError as error:
            problems = error.problems
            # The agent's own words explain more than the way in which the connection ended.
            if transcript.fault:
                problems = (transcript.fault,)
                if isinstance(error, LeftRunning):
                    problems += error.problems
            raise ProjectError(*map(_without_tokens, problems)) from None


def plan_batches(wanted: Sequence[tuple[str, Recordable, Job]]) -> list[Batch]:
    """Group the jobs by the machine that they can share. Each comes with its target's address.

    Raises for a wrong address, before anything runs.
    """
    if not wanted:
        return []
    _, first_recordable, _ = wanted[0]
    waits_for = prerequisites(first_recordable.project)

    def number_of_prerequisites(item: tuple[str, Recordable, Job]) -> int:
        _, _, job = item
        return len(waits_for[job.notebook])

    batches: dict[object, Batch] = {}
    for address, recordable, job in sorted(wanted, key=number_of_prerequisites):
        hardware = job.hardware
        target = choose_target(address, hardware)
        machine = (hardware.platform, hardware.accelerator) if target.starts_bare else None
        key = address, machine, hardware.python, hardware.setup
        batch = batches.setdefault(key, Batch(target, []))
        batch.remote_jobs.append(RemoteJob(recordable, job, installs=target.starts_bare))
    return list(batches.values())


def _without_tokens(problem: Problem) -> Problem:
    cause, detail = hide_credentials(problem.cause), hide_credentials(problem.detail)
    return dataclasses.replace(problem, cause=cause, detail=detail)


def choose_target(address: str, hardware: Hardware) -> Target:
    if address.startswith("ssh://"):
        return Ssh(address)
    if address.startswith(("http://", "https://")):
        from nbpress._record.remote.jupyter import Jupyter  # Its network libraries load slowly.

        return Jupyter(address)
    if address.startswith("command:"):
        return Command(address)
    if address == "kaggle":
        return Kaggle(hardware)
    if address == "colab":
        return Colab(hardware)
    start = re.split(r"[?\s]", address)[0]  # The rest may hold a token.
    cure = "use ssh://HOST, command:PREFIX, https://HOST/PATH, kaggle, colab or here"
    raise UsageError(Problem("record", f'"{start}" is no target', cure))


def write_products(project: Project, files: dict[str, str | None], sent_at: float) -> Iterator[str]:
    """Save the `Delivery.files` that a run wrote, such as a figure. Yield what to tell the user."""
    root = project.root
    wanted = {name: content for name, content in files.items() if content is not None}
    for name, content in sorted(wanted.items()):
        path, data = root / name, base64.b64decode(content)
        # The other machine chooses the names, so it must not reach .git or other hidden files.
        if not is_inside(path, root) or any(part[0] == "." for part in Path(name).parts):
            continue
        if path.is_file() and path.read_bytes() == data:
            continue
        if not path.exists() or _is_committed(path):
            write_atomically(path, data)
            yield f"wrote {name}"
        elif _is_earlier_figure(path, sent_at):
            saved = project.cache_folder / "replaced" / str(file_digest(path))[:8] / path.name
            make_private_folder(project.cache_folder)
            write_atomically(saved, path.read_bytes())
            write_atomically(path, data)
            yield f"wrote {name}; the one that was there is now {project.name(saved)}"
        else:
            yield f"the run wrote {name}; yours is kept, since git could not give it back"
    left = sorted(files.keys() - wanted.keys())
    if left:
        names = ", ".join(left[:3])
        if len(left) > 3:
            names += ", ..."
        yield f"not brought back: {counted(len(left), 'file')} that the run wrote ({names})"


def _is_earlier_figure(path: Path, sent_at: float) -> bool:
    """Return True for a picture, video or sound from before the run, likely an earlier run's."""
    is_figure = (mimetypes.guess_type(path)[0] or "").startswith(("image/", "video/", "audio/"))
    return is_figure and path.is_file() and path.stat().st_mtime < sent_at


def _is_committed(path: Path) -> bool:
    # One line with "H" means that git tracks it, looks for changes, and finds none.
    state = git.ask(path.parent, "ls-files", "-v", "--cached", "--modified", "--", path.name)
    return path.is_file() and bool(state and state.startswith("H ") and "\n" not in state)
