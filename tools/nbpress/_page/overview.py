"""A notebook's status in a few words, for a reader of the site."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from nbpress._page.status import RecordingStatus, Status

_WITHOUT_A_RUN = {
    "saved": ("not checked", "The file, as its author saved it."),
    "none": ("not run", "It shows no outputs."),
}


@dataclass(frozen=True)
class Overview:
    state: str
    origins: list[str]
    """A sentence for what ran in the build, one for each recording, and the author's reason."""
    seconds: float | None
    is_alarming: bool


def overview(status: Status) -> Overview:
    origins = [_origin(recording) for recording in status.recordings]
    alarms = [alarm for recording in status.recordings for alarm in _alarms(recording)]
    is_stand_in = any(recording.evidence == "stand-in" for recording in status.recordings)
    state = "current (stand-in)" if is_stand_in else "current"
    if status.date:
        place = f"a CPU ({status.cpu})" if status.cpu else "a CPU"
        origins.insert(0, f"A run on {place}, on {status.date}.")
    elif not origins:
        state, origin = _WITHOUT_A_RUN.get(status.mode, ("not run", "No code ran in this build."))
        origins.append(origin)
    times = [status.seconds, *(recording.seconds for recording in status.recordings)]
    known_times = [seconds for seconds in times if seconds is not None]
    return Overview(
        state=", ".join(dict.fromkeys(alarms)) or state,
        origins=[*origins, status.reason] if status.reason else origins,
        seconds=sum(known_times) if known_times else None,
        is_alarming=bool(alarms),
    )


def _alarms(recording: RecordingStatus) -> Iterator[str]:
    if recording.state != "current":
        yield recording.state
    if recording.diverged:
        yield "diverged"
    if recording.changed_files or recording.changed_env:
        yield "may be out of date"
    if recording.code_changed:
        yield "code changed since"


def _origin(recording: RecordingStatus) -> str:
    if not recording.date:
        return f"A recording on {recording.needs}, which is {recording.state}."
    check = " Its code is rehearsed on a CPU." if recording.rehearsed else ""
    return f"Outputs recorded on {recording.hardware}, on {recording.date}.{check}"
