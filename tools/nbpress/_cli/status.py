"""`nbpress status`."""

from __future__ import annotations

import argparse
import dataclasses
import json
import re
from pathlib import Path

from nbpress._cache.store import Cache
from nbpress._cli import console
from nbpress._kernel.job import build_jobs
from nbpress._project import Project, Source
from nbpress._site.status import JobStatus, Status, describe_job, describe_recording, status_of
from nbpress._site.survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser)
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="Print JSON, for programs.")
    style.add_argument("--markdown", action="store_true", help="Print a table for a pull request.")


def run(options: argparse.Namespace) -> int:
    project = Project.find(Path.cwd())
    cache = Cache(project)
    statuses = [_status(source, project, cache) for source in project.select(options.paths)]
    if options.json:
        print(json.dumps({"notebooks": [dataclasses.asdict(s) for s in statuses]}, indent=2))
    elif options.markdown:
        print(_table(statuses))
    else:
        print("\n".join(map(_paragraph, statuses)) or f"no notebooks in {project.docs}")
    return 0


def _status(source: Source, project: Project, cache: Cache) -> Status:
    found = survey(source, project)
    jobs = build_jobs(found.plan, project.settings) if found.plan else []
    lookups = [(job, cache.look_up(job)) for job in jobs]
    results = [
        seen.result for job, seen in lookups if job.purpose == "run" and seen.hit and seen.result
    ]
    status = status_of(found, project, results)
    status.jobs = [JobStatus(j.purpose, j.part, bool(seen.hit), seen.reason) for j, seen in lookups]
    return status


def _why(status: Status) -> str:
    return f"{status.why}: {status.reason}" if status.reason else status.why


def _paragraph(status: Status) -> str:
    lines = [*map(describe_job, status.jobs), *map(describe_recording, status.recordings)]
    if status.pair != "unpaired":
        wording = {"disagrees": "pair disagrees", "missing": "a file of the pair is missing"}
        lines.append(wording.get(status.pair, f"pair is {status.pair}"))
    lines += [f"! {problem.splitlines()[0]}" for problem in status.problems]
    return "\n  ".join([f"{status.path}: {status.mode}, by {_why(status)}", *lines])


def _table(statuses: list[Status]) -> str:
    rows = ["| Notebook | Mode | Why | Recordings | Pair | Problems |", "|---|---|---|---|---|---|"]
    for status in statuses:
        cells = [
            [status.path],
            [status.mode],
            [_why(status)],
            list(map(describe_recording, status.recordings)),
            [status.pair],
            [problem.splitlines()[0] for problem in status.problems],
        ]
        rows.append(f"| {' | '.join('<br>'.join(map(_as_text, cell)) for cell in cells)} |")
    return "\n".join(rows)


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~@#])", r"\\\1", " ".join(text.split()))
