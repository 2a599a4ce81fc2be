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
    elif not statuses and not options.markdown:
        for remark in remarks:
            print(f"note: {remark}")
        print(f"no notebooks in {project.docs}")
    else:
        shown = [status for status in statuses if status.needs_attention]
        folded = [status for status in statuses if not status.needs_attention]
        if options.all or len(statuses) <= _SHOWN_UNFOLDED:
            shown, folded = shown + folded, []
        if options.markdown:
            print(_markdown(shown, folded))
        else:
            lines = [*map(_paragraph, shown), *_folded(folded)]
            lines += [f"note: {remark}" for remark in remarks]
            print(*lines, _summary(statuses), sep="\n")
    return 0


def _status(found: Survey, project: Project, cache: Cache) -> Status:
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
    lines = [*map(_job, status.jobs), *(_recording(r, status.path) for r in status.recordings)]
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
    state = f"diverged at {cells_in_words(status.diverged)}" if status.diverged else status.state
    facts = [f"{status.needs} recording {'has' if status.diverged else 'is'} {state}"]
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
    facts += [
        f"{name} {v['recorded']} then, {v['installed']} now" for name, v in status.drift.items()
    ]
    return "; ".join(facts)


def _but_for(excused: int) -> str:
    return f", but for {counted(excused, 'difference')} within the tolerance" if excused else ""


def _left_out(status: Status | RecordingStatus) -> list[str]:
    facts = []
    if status.not_compared:
        facts.append(f"not compared: {cells_in_words(status.not_compared)}")
    if status.partly_compared:
        facts.append(f"compared only in part: {cells_in_words(status.partly_compared)}")
    return facts


def _folded(statuses: list[Status]) -> list[str]:
    groups = collections.Counter(f"{status.mode}, by {_why(status)}" for status in statuses)
    lines = [f"{counted(count, 'notebook')} in order: {group}" for group, count in groups.items()]
    return [*lines, "(add --all to list them)"] if lines else []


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
    parts = [_table(shown)] if shown or not folded else []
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
        rows.append(f"| {' | '.join('<br>'.join(map(_as_text, cell)) for cell in cells)} |")
    return "\n".join(rows)


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~@#])", r"\\\1", " ".join(text.split()))
