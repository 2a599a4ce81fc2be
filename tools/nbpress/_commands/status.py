"""`nbpress status`."""

from __future__ import annotations

import argparse
import collections
import dataclasses
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from nbpress._base.errors import counted
from nbpress._commands import console
from nbpress._page.notices import notices
from nbpress._page.pipeline import execute
from nbpress._page.status import JobStatus, RecordingStatus, Status, status_of
from nbpress._page.survey import Survey, survey
from nbpress._page.verdict import cells_in_words, count_untested
from nbpress._project.project import Project
from nbpress._run.cache.store import Cache, Lookup
from nbpress._run.job import Job, JobKey, Result

_SHOWN_UNFOLDED = 10
"""With more notebooks than this, those that need no attention are only counted."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser)
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="Print JSON, for programs.")
    style.add_argument("--markdown", action="store_true", help="Print a table for a pull request.")
    parser.add_argument("--all", action="store_true", help="Also list what needs no attention.")


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    console.warn_if_empty(project)
    cache = Cache(project)
    surveys = [survey(source, project) for source in project.select(options.paths)]
    statuses = [_status(found, project, cache) for found in surveys]
    remarks = [str(notice) for notice in notices(project, surveys)]
    if options.json:
        notebooks = [dataclasses.asdict(status) for status in statuses]
        print(json.dumps({"notebooks": notebooks, "notices": remarks}, indent=2))
        return 0
    if not statuses and not options.markdown:
        for remark in remarks:
            print(f"note: {remark}")
        print(f"no notebooks in {project.docs}")
        return 0

    shown = [status for status in statuses if status.needs_attention]
    folded = [status for status in statuses if not status.needs_attention]
    if options.all or len(statuses) <= _SHOWN_UNFOLDED:
        shown, folded = shown + folded, []
    if options.markdown:
        print(_markdown(shown, folded))
        return 0

    for status in shown:
        print(_paragraph(status))
    for line in _folded(folded):
        print(line)
    for remark in remarks:
        print(f"note: {remark}")
    print(_summary(statuses))
    return 0


def _status(found: Survey, project: Project, cache: Cache) -> Status:
    """Return a notebook's status from what the cache holds. No job is run."""
    lookups: dict[JobKey, Lookup] = {}

    def look_up(jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        for job in jobs:
            seen = lookups[job.key] = cache.look_up(job)
            if seen.hit and seen.result:
                yield job, seen.result

    status = status_of(execute(project, [found], look_up)[0], project)
    for job in found.jobs(project.settings):
        seen = lookups[job.key]
        is_cached = bool(seen.hit)
        status.jobs.append(
            JobStatus(job.purpose, job.part, is_cached, seen.reason, job.is_in_build)
        )
    return status


def _why(status: Status) -> str:
    return f"{status.why}: {status.reason}" if status.reason else status.why


def _messages(status: Status) -> list[str]:
    return [message.splitlines()[0] for message in (*status.problems, *status.notices)]


def _paragraph(status: Status) -> str:
    """Describe one notebook for the terminal, with an indented line for each fact."""
    lines = [_job(job) for job in status.jobs]
    lines += [_recording(recording, status.path) for recording in status.recordings]
    if status.diverged == []:
        lines.append("same as its saved outputs" + _but_for(status.excused))
    lines += _left_out(status)
    if status.pair != "unpaired":
        wording = {"disagrees": "pair disagrees", "missing": "a file of the pair is missing"}
        lines.append(wording.get(status.pair, f"pair is {status.pair}"))
    lines += [f"! {message}" for message in _messages(status)]
    return "\n  ".join([f"{status.path}: {status.mode}, by {_why(status)}", *lines])


def _job(status: JobStatus) -> str:
    if status.purpose != "run":
        name = f"{status.part} rehearsal"
    elif status.part != "1":
        name = f"run of part {status.part}"
    else:
        name = "run"
    if not status.in_build:
        name += " (in tests only)"
    return f"{name} is cached" if status.cached else f"{name} is due: {status.reason}"


def _recording(status: RecordingStatus, notebook: str) -> str:
    """Describe one recording in a line, such as "tpu recording is fresh; rehearsed"."""
    if status.diverged:
        facts = [f"{status.needs} recording has diverged at {cells_in_words(status.diverged)}"]
    else:
        facts = [f"{status.needs} recording is {status.state}"]
    if status.hardware and status.age_days is not None:
        age = counted(status.age_days, "day")
        facts += [f"made on {status.hardware}", f"{status.date}, {age} old"]
    if status.code_changed:
        facts.append("the code changed after the outputs were made")
    if status.accepted:
        facts.append(f"accepted on {status.accepted}")
    facts.append("rehearsed" if status.rehearsed else "not rehearsed")
    if status.lacks_baseline:
        accept = shlex.join(["nbpress", "record", "--accept", notebook])
        facts.append(f"no baseline, so a changed result goes unnoticed: add one with `{accept}`")
    elif status.diverged == []:
        facts.append("same as its baseline" + _but_for(status.excused))
    facts += _left_out(status)
    for library, versions in status.drift.items():
        facts.append(f"{library} {versions['recorded']} then, {versions['installed']} now")
    return "; ".join(facts)


def _but_for(excused: int) -> str:
    if not excused:
        return ""
    return f", but for {counted(excused, 'difference')} within the tolerance"


def _left_out(status: Status | RecordingStatus) -> list[str]:
    """Return a phrase for the cells that were not compared, and for those compared in part."""
    facts = []
    if status.not_compared:
        facts.append(f"not compared: {cells_in_words(status.not_compared)}")
    if status.partly_compared:
        facts.append(f"compared only in part: {cells_in_words(status.partly_compared)}")
    return facts


def _folded(statuses: list[Status]) -> list[str]:
    """Return lines that count the notebooks that need no attention, by mode and reason."""
    groups = collections.Counter(f"{status.mode}, by {_why(status)}" for status in statuses)
    lines = [f"{counted(count, 'notebook')} in order: {group}" for group, count in groups.items()]
    if lines:
        lines.append("(add --all to list them)")
    return lines


def _summary(statuses: list[Status]) -> str:
    modes = collections.Counter(status.mode for status in statuses)
    kinds = ", ".join(f"{count} {mode}" for mode, count in modes.most_common())
    needy = sum(status.needs_attention for status in statuses)
    verb = "need" if needy > 1 else "needs"
    attention = f"{needy or 'none'} {verb} attention"
    due = 0
    for status in statuses:
        if any(job.in_build and not job.cached for job in status.jobs):
            due += 1
    running = f"the next build runs {due or 'none'}"
    idle = count_untested(status.untested for status in statuses)
    if idle:
        running += f"; nothing runs {idle}"
    return f"{counted(len(statuses), 'notebook')} ({kinds}): {attention}; {running}"


def _markdown(shown: list[Status], folded: list[Status]) -> str:
    parts = []
    if shown or not folded:
        parts.append(_table(shown))
    if folded:
        summary = f"<summary>{counted(len(folded), 'notebook')} in order</summary>"
        parts.append(f"<details>{summary}\n\n{_table(folded)}\n\n</details>")
    return "\n\n".join(parts)


def _table(statuses: list[Status]) -> str:
    rows = ["| Notebook | Mode | Why | Recordings | Pair | Problems |", "|---|---|---|---|---|---|"]
    for status in statuses:
        cells = [
            [status.path],
            [status.mode],
            [_why(status)],
            [_recording(recording, status.path) for recording in status.recordings],
            [status.pair],
            _messages(status),
        ]
        texts = ["<br>".join(map(_as_text, lines)) for lines in cells]
        rows.append(f"| {' | '.join(texts)} |")
    return "\n".join(rows)


def _as_text(text: str) -> str:
    """Put the text on one line, and escape what GitHub's Markdown would take for markup."""
    return re.sub(r"([\\`*_\[\]<>|$&~@#])", r"\\\1", " ".join(text.split()))
