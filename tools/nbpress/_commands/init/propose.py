"""The steps of `init`, in order."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import relative
from nbpress._commands.init import sphinx_project
from nbpress._commands.init.migrate import Migration
from nbpress._commands.init.proposal import Proposal
from nbpress._commands.init.saved_outputs import record_saved
from nbpress._commands.init.scaffold import scaffold
from nbpress._commands.init.settings_file import SettingsFile
from nbpress._page.survey import survey
from nbpress._project import sphinx_conf
from nbpress._project.project import Project
from nbpress._project.settings import load as load_settings


def propose(folder: Path, with_recordings: bool) -> Proposal:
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
        _survey(project(), faults, proposal)
        if with_recordings:
            record_saved(project(), settings, proposal)
        proposal.modes.update(source.policy.mode for source in project().sources)
    except ProjectError as error:
        faults += error.problems
    proposal.change(settings.original, settings.edited)
    # conf.py goes last: while it is unchanged, a second run can work all this out again.
    proposal.changes.sort(key=lambda change: change.new.path.name == "conf.py")
    return proposal


def _survey(project: Project, faults: list[Problem], proposal: Proposal) -> None:
    """Collect what a build would stop at before it starts a kernel."""
    with tempfile.TemporaryDirectory() as scratch:
        project.cache_folder = Path(scratch)  # A survey leaves notes there.
        for source in project.sources:
            found = survey(source, project)
            # A custom reader may be one that can be imported only once conf.py has run.
            is_doubtful = source.converter and not found.plan
            (proposal.chores if is_doubtful else faults).extend(found.errors)
