"""`nbpress init`."""

from __future__ import annotations

import argparse
import difflib
import shlex
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError, counted, first_few
from nbpress._base.files import TextFile, check_changes, relative, write_changes
from nbpress._base.scratch import scratch_folder
from nbpress._commands.init import sphinx_project
from nbpress._commands.init.ask_sphinx import SphinxView, ask_sphinx
from nbpress._commands.init.conf_edits import ConfEditor
from nbpress._commands.init.migrate import Migration
from nbpress._commands.init.old_build import names_to_ask_for
from nbpress._commands.init.proposal import Proposal, SettingsFile
from nbpress._commands.init.requirements import unmet_requirements
from nbpress._commands.init.saved_outputs import record_saved
from nbpress._commands.init.testing import Untested, rehearse_pages
from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._project.schema import Mode, Settings
from nbpress._project.settings import defaults as default_settings
from nbpress._project.settings import find_docs
from nbpress._project.settings import load as load_settings

_MODES: dict[Mode, str] = {
    "run": "run in the build",
    "recorded": "recorded",
    "saved": "with saved outputs",
    "none": "without outputs",
}
_HOW_TO_TEST = (
    "Commit the settings, and run `pytest --nbpress`. It fails if a cell raises an error, or no "
    "longer gives its saved output.\n"
    "Where no outputs are saved, only `nbpress diff main` notices a changed result."
)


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
        "--test",
        action="store_true",
        help="Have pytest, `run` and `diff` test the notebooks that the build does not run, "
        "those outside the docs, and the scripts of sphinx-gallery.",
    )
    parser.add_argument(
        "-D",
        dest="overrides",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="Override a setting of conf.py, as the command that builds your site does.",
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
    proposal = _propose(options.folder.resolve(), options)
    if not options.write:
        _show(proposal)
    elif not proposal.obstacles:
        _apply(proposal)
    _list("Not carried over", proposal.losses)
    _list("To do", proposal.chores)
    _list("To fix before the switch", proposal.obstacles)
    if proposal.outside:
        print(f"\n{_about_outside(proposal, options)}")
    print(f"\n{_next_step(proposal, options)}\n{_summary(proposal)}")
    return 0


def _propose(folder: Path, options: argparse.Namespace) -> Proposal:
    """Work out every change for the project in this folder. Nothing is written."""
    conf_file = sphinx_project.find_conf(folder)
    if conf_file:
        docs = conf_file.parent
        found = sphinx_project.find_settings(docs, folder)
    else:
        found = load_settings(folder)
        if found.root != folder:
            found = default_settings(folder)
        docs = folder / (found.docs or "docs")
    # Settings without a conf.py are those of a site that another generator builds.
    wants_only_tests = options.test and found.has_file and not conf_file
    if wants_only_tests:
        docs = Project(found).docs
    proposal = Proposal(found.root, docs)
    settings = SettingsFile(found)

    if conf_file:
        _adopt(conf_file, settings, proposal, options)
    else:
        if not wants_only_tests:
            sphinx_project.scaffold(settings, proposal)
        _finish(Project(settings.parsed, docs), settings, proposal, options)
    proposal.change(settings.original, settings.edited)
    # Write conf.py last: while it is unchanged, an interrupted `init` can simply be run again.
    proposal.changes.sort(key=lambda change: change.new.path.name == "conf.py")
    return proposal


def _adopt(
    conf_file: Path, settings: SettingsFile, proposal: Proposal, options: argparse.Namespace
) -> None:
    """Propose the changes for a project that has a conf.py."""
    root, docs = proposal.root, proposal.docs
    editor = ConfEditor(TextFile.read(conf_file, relative(conf_file, root)))
    overrides = _overrides(options.overrides)
    if docs != root and (settings.path.parent == docs or find_docs(root) != docs):
        settings.set_default("docs", relative(docs, root))
    is_switched = settings.exists and editor.has_string("nbpress")
    needs_gallery = options.test and "gen_gallery" in editor.file.text
    if is_switched and (options.test or options.record_saved) and not needs_gallery:
        _finish(Project(settings.parsed, docs), settings, proposal, options)
        return

    print(f"Starting Sphinx on a copy of the project. {editor.file.name} runs, and no notebook.")
    # Loaded, nbpress would overwrite the renderer's settings, and refuse what init is to mend.
    stand_ins = {"nbpress": _extensions_of_nbpress(settings.parsed)}
    with ask_sphinx(root, docs, names_to_ask_for(), overrides, stand_ins) as view:
        migration = Migration(view, editor, settings, proposal)
        proposal.is_switching = "nbpress" not in view.replaced
        try:
            if proposal.is_switching:
                migration.switch(overrides)
            else:
                migration.update()
        except ProjectError as error:
            proposal.obstacles += error.problems
        else:
            _finish(migration.project(), settings, proposal, options, view)
    if migration.has_nothing_to_render and proposal.has_outside:
        proposal.is_switching = False
        print(
            f"{editor.file.name} stays as it is, since it publishes no notebook. "
            'To publish one later, add "nbpress" to its extensions.'
        )
        return
    proposal.change(editor.file, editor.edited)
    proposal.chores += unmet_requirements(root, docs)
    if proposal.is_switching and not proposal.obstacles:
        proposal.obstacles += _try_out(view, editor, settings, proposal)


def _overrides(arguments: list[str]) -> dict[str, str]:
    overrides = {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if not equals:
            raise UsageError(Problem(f"-D {argument}", "it has no value", "write -D NAME=VALUE"))
        overrides[name] = value
    return overrides


def _extensions_of_nbpress(settings: Settings) -> list[str]:
    """Return the extensions that nbpress loads under these settings."""
    extensions = ["nbsphinx"]
    if settings.renderer == "myst-nb":
        extensions.insert(0, "myst_nb")
    elif settings.markdown_pages:
        extensions.insert(0, "myst_parser")
    if settings.copy_button:
        extensions.append("sphinx_copybutton")
    return extensions


def _finish(
    project: Project,
    settings: SettingsFile,
    proposal: Proposal,
    options: argparse.Namespace,
    view: SphinxView | None = None,
) -> None:
    """Find what a build would stop at before it starts a kernel, and apply the options."""
    faults = proposal.obstacles if proposal.is_switching else proposal.chores
    with scratch_folder() as scratch:
        project.cache_folder = scratch  # A survey leaves notes there.
        try:
            outside = Untested(Project(settings.parsed, proposal.docs), view)
            proposal.outside = outside.in_words()
            proposal.has_outside = bool(proposal.outside) or outside.has_tested_ones
            if options.test:
                rehearse_pages(settings)
                outside.add_entries(settings)
                proposal.chores += outside.left_untested()
            for source in project.pages:
                proposal.modes[source.policy.mode] += 1
                found = survey(source, project)
                if found.lacks_rehearsal and source.policy.shows_no_run:
                    proposal.untested += 1
                if source.converter and not found.plan:  # Its reader may need conf.py.
                    proposal.chores += found.errors
                else:
                    faults += found.errors
            if options.record_saved:
                real = Project(settings.parsed, proposal.docs)
                real.cache_folder = scratch
                record_saved(real, settings, proposal)
        except ProjectError as error:
            faults += error.problems


def _try_out(
    old: SphinxView, editor: ConfEditor, settings: SettingsFile, proposal: Proposal
) -> list[Problem]:
    """Start Sphinx on a copy with the proposed changes, and report what went wrong."""
    conf_name = editor.file.name
    try:
        edits = [editor.edited, settings.edited]
        with ask_sphinx(proposal.root, proposal.docs, edits=edits) as new:
            lost = sorted(old.documents.keys() - new.documents.keys())
    except UsageError as error:
        cause = "Sphinx starts now, but would not with nbpress"
        return [Problem(conf_name, cause, "see its error", detail=error.problems[0].detail)]
    if "nbpress" not in new.extensions:
        cure = 'add "nbpress" to its extensions yourself, and run this again'
        return [Problem(conf_name, "init found no way to make it load nbpress", cure)]
    if lost:
        cause = f"the site would lose {counted(len(lost), 'page')} ({first_few(lost)})"
        return [Problem(conf_name, cause, "see that only one file makes each of them")]
    return []


def _list(heading: str, problems: list[Problem]) -> None:
    if problems:
        print(f"\n{heading}:", *(f"- {problem}" for problem in problems), sep="\n")


def _about_outside(proposal: Proposal, options: argparse.Namespace) -> str:
    found = " and ".join(proposal.outside)
    if options.test:
        return f"Found {found}. They will be tested where they lie, and nbpress publishes none."
    return f"Found {found}. To test them too: `nbpress init --test --write`."


def _summary(proposal: Proposal) -> str:
    summary = counted(proposal.modes.total(), "notebook")
    if not proposal.modes:
        summary = "No notebook" if proposal.has_outside else "No notebook yet"
    if proposal.has_outside:
        summary += " in the docs"
    modes = []
    for mode, words in _MODES.items():
        if proposal.modes[mode]:
            modes.append(f"{proposal.modes[mode]} {words}")
    if modes:
        summary += f": {', '.join(modes)}"
    notes = len(proposal.losses) + len(proposal.chores)
    if notes:
        summary += f". {counted(notes, 'note')} above"
    return f"{summary}."


def _next_step(proposal: Proposal, options: argparse.Namespace) -> str:
    if proposal.obstacles:
        problems = counted(len(proposal.obstacles), "problem")
        return f"Nothing was changed, because of {problems}. Fix that and run this again."
    if not (proposal.changes or proposal.recordings):
        return "There is nothing to change."
    if not options.write:
        return "Nothing was changed; add --write to apply this."
    steps = []
    if any(change.old is None and change.new.path.name == "conf.py" for change in proposal.changes):
        folder = relative(proposal.docs, Path.cwd())
        command = shlex.join(["sphinx-build", folder, f"{folder}/_build/html"])
        steps.append(f"Add nbpress to the requirements of your docs, and run `{command}`.")
    elif proposal.is_switching:
        steps.append("Add nbpress to the requirements of your docs, and build them as before.")
    untested = counted(proposal.untested, "notebook")
    if options.test:
        steps.append(_HOW_TO_TEST)
    elif proposal.untested:
        steps.append(f"To test the {untested} that nothing runs: `nbpress init --test --write`.")
    return "\n".join(steps) or "Commit these changes."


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
