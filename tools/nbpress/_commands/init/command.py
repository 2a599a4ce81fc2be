"""`nbpress init`."""

from __future__ import annotations

import argparse
import difflib
import tempfile
from pathlib import Path
from typing import Any

from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError, UsageError, counted
from nbpress._base.files import check_changes, relative, write_changes
from nbpress._commands.init import sphinx_project
from nbpress._commands.init.build_commands import build_command
from nbpress._commands.init.migrate import Migration
from nbpress._commands.init.old_tests import carry_over_tests
from nbpress._commands.init.proposal import Proposal, SettingsFile
from nbpress._commands.init.requirements import unmet_requirements
from nbpress._commands.init.saved_outputs import record_saved
from nbpress._commands.init.sphinx_project import scaffold
from nbpress._page.survey import survey
from nbpress._project import sphinx_conf
from nbpress._project.project import Project
from nbpress._project.schema import Mode
from nbpress._project.settings import load as load_settings

_MODES: dict[Mode, str] = {
    "run": "run in the build",
    "recorded": "recorded",
    "saved": "with saved outputs",
    "none": "without outputs",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="FOLDER",
        help="The project, or the folder of its conf.py. Default: the working directory.",
    )
    parser.add_argument(
        "--write", action="store_true", help="Apply the changes instead of only showing them."
    )
    parser.add_argument(
        "--record-saved",
        action="store_true",
        help="Turn saved outputs into unverified recordings, which go stale if the code changes.",
    )


def run(options: argparse.Namespace) -> int:
    if not options.folder.is_dir():
        cure = "give the folder of the project, or create it"
        raise UsageError(Problem(str(options.folder), "this is not a folder", cure))
    proposal = _propose(options.folder.resolve(), options.record_saved)
    if not options.write:
        _show(proposal)
    elif not proposal.obstacles:
        _apply(proposal)
    _list("Not carried over", proposal.losses)
    _list("To do", proposal.chores)
    _list("To fix before the switch", proposal.obstacles)
    print(f"\n{_next_step(proposal, options.write)}\n{_summary(proposal)}")
    return 0


def _propose(folder: Path, with_recordings: bool) -> Proposal:
    conf_file = sphinx_project.find_conf(folder)
    if conf_file:
        docs, located = conf_file.parent, sphinx_project.find_settings(conf_file.parent, folder)
    else:
        located = load_settings(folder)
        located = located if located.root == folder else sphinx_project.blank_settings(folder)
        docs = folder / (located.settings.docs or "docs")
    proposal, settings = Proposal(located.root, docs), SettingsFile(located)
    conf = sphinx_conf.Conf(conf_file) if conf_file else None
    conf_values: dict[str, Any]
    if conf is None:
        scaffold(settings, proposal)
        is_switching, conf_values = False, {}
    else:
        if sphinx_conf.find_docs(located.root) != docs:
            settings.set_default("docs", relative(docs, located.root))
        migration = Migration(conf, settings, proposal)
        migration.run()
        is_switching, conf_values = migration.is_switching, migration.conf_values

    def project() -> Project:
        return Project(settings.located, docs, conf_values)

    faults = proposal.obstacles if is_switching else proposal.chores
    try:
        if is_switching:
            carry_over_tests(project(), settings, proposal)
        _survey(project(), faults, proposal)
        if with_recordings:
            record_saved(project(), settings, proposal)
        proposal.modes.update(source.policy.mode for source in project().sources)
    except ProjectError as error:
        faults += error.problems
    proposal.chores += unmet_requirements(located.root, docs) if conf else []
    proposal.change(settings.original, settings.edited)
    # Write conf.py last: while it is unchanged, an interrupted `init` can simply be run again.
    proposal.changes.sort(key=lambda change: change.new.path.name == "conf.py")
    return proposal


def _survey(project: Project, faults: list[Problem], proposal: Proposal) -> None:
    """Collect what a build would stop at before it starts a kernel."""
    with tempfile.TemporaryDirectory() as scratch:
        project.cache_folder = Path(scratch)  # A survey leaves notes there.
        for source in project.sources:
            found = survey(source, project)
            proposal.untested += found.lacks_rehearsal
            # A custom reader may be one that can be imported only once conf.py has run.
            is_doubtful = source.converter and not found.plan
            (proposal.chores if is_doubtful else faults).extend(found.errors)


def _list(heading: str, problems: list[Problem]) -> None:
    if problems:
        print(f"\n{heading}:", *(f"- {problem}" for problem in problems), sep="\n")


def _summary(proposal: Proposal) -> str:
    summary = counted(proposal.modes.total(), "notebook") if proposal.modes else "No notebook yet"
    if modes := [
        f"{proposal.modes[m]} {words}" for m, words in _MODES.items() if proposal.modes[m]
    ]:
        summary += f": {', '.join(modes)}"
    if notes := len(proposal.losses) + len(proposal.chores):
        summary += f". {counted(notes, 'note')} above"
    return f"{summary}."


def _next_step(proposal: Proposal, is_writing: bool) -> str:
    if proposal.obstacles:
        problems = counted(len(proposal.obstacles), "problem")
        return f"Nothing was changed: {problems} would fail the build. Fix that and run this again."
    if not (proposal.changes or proposal.recordings):
        return "There is nothing to change."
    if not is_writing:
        return "Nothing was changed; add --write to apply this."
    top = git.top_level(proposal.root) or proposal.root
    steps = [
        f"Add nbpress to the requirements of your docs, and {build_command(top, proposal.docs)}."
    ]
    if proposal.tested:
        tested = counted(len(proposal.tested), "notebook")
        steps.append(f"`pytest --nbpress` can now test the {tested} that nbmake or nbval tested.")
    elif proposal.untested:
        steps.append(
            f"To test the {counted(proposal.untested, 'notebook')} that nothing runs, add "
            '`rehearse = {}` and `rehearse_in = "tests"` to their [[policy]] entry, '
            "and run `pytest --nbpress`."
        )
    return "\n".join(steps)


def _show(proposal: Proposal) -> None:
    for change in proposal.changes:
        name, new = change.new.name, change.new.text.splitlines()
        old = change.old.text.splitlines() if change.old else []
        lines = difflib.unified_diff(old, new, name if old else "/dev/null", name, lineterm="")
        print(*lines, sep="\n")
    for target, recording in proposal.recordings:
        print(f"would write {target.name} ({recording.hardware_text})")


def _apply(proposal: Proposal) -> None:
    check_changes(proposal.changes)
    for target, recording in proposal.recordings:
        print(target.write(recording))
    write_changes(proposal.changes)
    for change in proposal.changes:
        print(f"wrote {change.new.name}")
