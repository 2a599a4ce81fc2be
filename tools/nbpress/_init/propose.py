"""The steps of `init`, in order."""

from __future__ import annotations

import shutil
from pathlib import Path

from nbpress import _settings
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import relative
from nbpress._init import locate
from nbpress._init.conf_values import ConfValues
from nbpress._init.migrate import migrate
from nbpress._init.proposal import Proposal
from nbpress._init.saved_outputs import record_saved
from nbpress._init.scaffold import scaffold
from nbpress._init.settings_file import SettingsFile
from nbpress._project import Project
from nbpress._settings import sphinx_conf
from nbpress._site.survey import survey


def propose(folder: Path, with_recordings: bool) -> Proposal:
    conf_file = locate.find_conf(folder)
    if conf_file:
        docs, located = conf_file.parent, locate.find_settings(conf_file.parent, folder)
    else:
        located = _settings.load(folder)
        located = located if located.root == folder else locate.blank_settings(folder)
        docs = folder / (located.settings.docs or "docs")
    proposal, settings = Proposal(located.root, docs), SettingsFile(located)
    conf = ConfValues(sphinx_conf.parse(conf_file)) if conf_file else None
    if conf is None:
        scaffold(settings, proposal)
    else:
        if sphinx_conf.find_docs(located.root) != docs:
            settings.set_default("docs", relative(docs, located.root))
        migrate(conf, settings, proposal)
    project = Project(settings.located, docs, conf.values if conf else {})
    try:
        proposal.chores += [f for source in project.sources for f in survey(source, project).faults]
    except ProjectError as error:
        proposal.chores += error.problems
    else:
        if with_recordings:
            record_saved(project, settings, proposal)
    if project.settings.renderer == "nbsphinx" and not shutil.which("pandoc"):
        proposal.chores.append(Problem("", "nbsphinx needs pandoc on PATH", "install it"))
    proposal.change(settings.path, settings.content)
    # conf.py goes last: while it is unchanged, a second run can work all this out again.
    proposal.files = dict(sorted(proposal.files.items(), key=lambda f: f[0].name == "conf.py"))
    return proposal
