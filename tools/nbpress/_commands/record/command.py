"""`nbpress record`."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from nbpress._base import globs
from nbpress._base.errors import Problem, ProjectError, UsageError, suggest
from nbpress._base.files import Json, dump_json, read_text, write_atomically
from nbpress._commands import console
from nbpress._commands.record import recorder
from nbpress._commands.record.recorder import Recorder, Saver
from nbpress._notebook.read import parse_notebook
from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._record.intake import FINISH, Intake, read_report
from nbpress._record.model import export_destination
from nbpress._record.recordable import Recordable
from nbpress._record.remote.export import export
from nbpress._record.remote.target import HERE
from nbpress._run.scheduler import Scheduler


def add_arguments(parser: argparse.ArgumentParser) -> None:
    console.add_paths(parser, "Required unless --stale is given.")
    parser.add_argument(
        "--on",
        metavar="TARGET",
        help="Record there: ssh://HOST, command:PREFIX, https://HOST/PATH, kaggle, colab or here. "
        "Default: `on` of the hardware's settings, or here.",
    )
    way = parser.add_mutually_exclusive_group()
    way.add_argument(
        "--stand-in", action="store_true", help="Record under `rehearse` on this CPU, labelled so."
    )
    way.add_argument(
        "--export",
        type=Path,
        metavar="FILE",
        help="Write a notebook that holds the project, to run by hand on Colab or Kaggle.",
    )
    way.add_argument(
        "--from", type=Path, dest="run_file", metavar="FILE", help="Take that notebook once it ran."
    )
    way.add_argument(
        "--keep-outputs",
        action="store_true",
        help="Keep the old outputs under changed code. The page says so.",
    )
    way.add_argument(
        "--accept",
        action="store_true",
        help="Keep the outputs, and take today's rehearsal as the baseline. The page says so.",
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="With --from: take a notebook that --export did not write.",
    )
    parser.add_argument(
        "--stale",
        action="store_true",
        help="Only recordings that are not current, or have diverged.",
    )
    parser.add_argument(
        "--segment", metavar="LABEL", help="Only this recording of the notebook, such as tpu-2."
    )
    parser.add_argument(
        "--force",
        action="store_true",
        help="Replace a recording with a weaker kind, or an export that has been run.",
    )
    console.add_scheduler(parser)


def run(options: argparse.Namespace) -> int:
    if not options.paths and not options.stale:
        raise UsageError(Problem("record", "no notebook is named", "give a PATH, or --stale"))
    if options.trust and not options.run_file:
        raise UsageError(Problem("record", "--trust needs a file", "add --from FILE"))
    _check_on(options)
    project = Project.find(Path.cwd())
    problems: list[Problem] = []
    recordables = _recordables(project, options, problems)
    has_recordings = bool(recordables)
    saver = Saver(project, problems)
    unfinished: list[Recordable] = []
    if options.stale:
        recordables, unfinished = recorder.outdated_and_unfinished(project, recordables)
    for recordable in unfinished:
        assert recordable.freshness.recording
        address = options.on or recordable.segment.hardware.on or HERE
        # A run on another machine has a list of the files read there, though it is lost by now.
        read_there: list[str] | None = None if address == HERE else []
        saver.save(recordable, recordable.freshness.recording, read_there)
    if not recordables:
        if not problems and not unfinished:
            print("every recording is current" if has_recordings else "nothing here is recorded")
    elif options.export:
        _export(_only(recordables), options.export, options.force)
    elif options.run_file:
        _take(recordables, options.run_file, options.trust, saver)
    elif options.accept:
        recorder.accept(project, recordables, problems)
    else:
        scheduler = Scheduler(project, console.progress(), options.scheduler)
        if options.keep_outputs:
            recorder.keep_outputs(recordables, scheduler, problems)
        else:
            on = HERE if options.stand_in or options.scheduler else options.on
            Recorder(scheduler, on, options.stand_in, saver, problems).record(recordables)
    saver.add_baselines()
    if problems:
        raise ProjectError(*problems)
    return 0


def _check_on(options: argparse.Namespace) -> None:
    """Refuse `--on` together with an option that runs nothing on another machine."""
    rivals = {
        "--stand-in": options.stand_in,
        "--export": options.export,
        "--from": options.run_file,
        "--keep-outputs": options.keep_outputs,
        "--accept": options.accept,
        "--scheduler": options.scheduler,
    }
    for flag, is_given in rivals.items():
        if is_given and options.on not in (None, HERE):
            raise UsageError(Problem("record", f"--on does not go with {flag}", "leave one out"))


def _recordables(
    project: Project, options: argparse.Namespace, problems: list[Problem]
) -> list[Recordable]:
    """Return the segments that the arguments name. Faulty notebooks add to `problems`."""
    recordables = []
    for source in project.select(options.paths):
        found = survey(source, project)
        problems += found.faults
        if found.freshness:
            for pattern in source.policy.watch:
                if not globs.digests(project.root, [pattern]):
                    console.warn(f'{source.name}: the watch pattern "{pattern}" matches no file')
        if found.plan and not found.faults:
            for freshness in found.freshness:
                recordables.append(Recordable(project, found.plan, freshness, options.force))
    if not recordables and not problems and not options.stale:
        cure = 'give it mode = "recorded" in a [[policy]] entry, or a `needs` or `switch` marker'
        raise UsageError(Problem(str(options.paths[0]), "no cell is recorded", cure))
    if options.segment and recordables:
        labels = {recordable.segment.label for recordable in recordables}
        if options.segment not in labels:
            cause = f'there is no segment "{options.segment}"'
            raise UsageError(Problem("record", cause, suggest(options.segment, labels)))
        recordables = [r for r in recordables if r.segment.label == options.segment]
    return recordables


def _only(recordables: list[Recordable]) -> Recordable:
    """Return the only segment, or the only one that is not current. Raises if there is a choice."""
    outdated = [recordable for recordable in recordables if recordable.freshness.problem]
    if len(recordables) > 1 and len(outdated) != 1:
        choices = ", ".join(
            f"{r.plan.source.name} --segment {r.segment.label}" for r in recordables
        )
        raise UsageError(Problem("record", "a file holds one segment", f"choose from: {choices}"))
    return (outdated or recordables)[0]


def _export(recordable: Recordable, file: Path, force: bool) -> None:
    if file.exists() and file.stat().st_size:
        if FINISH.encode() not in file.read_bytes():
            cure = "choose a new name, or delete the file"
            raise UsageError(Problem(str(file), "this file exists and is not an export", cure))
        if not force and re.search(rb'"output_type"|"execution_count":\s*\d', file.read_bytes()):
            cure = "take it with --from, choose a new name, or add --force to overwrite it"
            raise UsageError(Problem(str(file), "this export has been run", cure))
    write_atomically(file, dump_json(export(recordable, console.warn)))
    where = export_destination(recordable.segment.hardware)
    print(f"wrote {file}: upload it to {where}, run all, download it, and then run")
    print(f"  {recordable.plan.command('record', '--from', str(file))[1:-1]}")


def _take(recordables: list[Recordable], file: Path, trust: bool, saver: Saver) -> None:
    """Save the notebook that `--from` names as the recording of the segment that it is for."""
    if not file.is_file():
        raise UsageError(Problem(str(file), "there is no such file", "give the downloaded .ipynb"))
    # Browsers and Kaggle save it under other suffixes too.
    notebook = parse_notebook(read_text(file, str(file)), file.with_suffix(".ipynb"), str(file))
    report = read_report(notebook)
    if report:
        recordables = _named_by(report, recordables)
    recordable = _only(recordables)
    recording = Intake(recordable, notebook).take(trust)
    saver.save(recordable, recording, report["read"] if report else None)


def _named_by(report: Json, recordables: list[Recordable]) -> list[Recordable]:
    """Narrow the segments to those with the report's label and notebook, as far as any match."""
    same_label = [each for each in recordables if each.segment.label == report["label"]]
    same_notebook = [each for each in same_label if each.plan.source.name == report["notebook"]]
    return same_notebook or same_label or recordables
