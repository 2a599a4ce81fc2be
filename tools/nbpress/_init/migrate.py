"""Carry an existing conf.py over: a policy for its settings, and nbpress for its renderer."""

from __future__ import annotations

from collections.abc import Iterator

from nbpress._base.errors import Problem
from nbpress._init import policy
from nbpress._init.conf_edits import ConfEditor, listed_extensions
from nbpress._init.conf_values import ConfValues
from nbpress._init.old_build import NO_LIMIT, MystNb, Nbsphinx, OldBuild
from nbpress._init.pages import OldPage, old_pages
from nbpress._init.proposal import Proposal
from nbpress._init.settings_file import SettingsFile
from nbpress._project import Project
from nbpress._settings.schema import Policy

_RENDERERS = (MystNb, Nbsphinx)  # Where both are loaded, MyST-NB takes the notebooks.
_EXCLUDE_PATTERNS = MystNb.options["excluded"].names


def migrate(conf: ConfValues, settings: SettingsFile, proposal: Proposal) -> None:
    path, listed = proposal.docs / "conf.py", listed_extensions(conf)
    project = Project(settings.located, proposal.docs, conf.values)
    conf.check_kinds(project.name(path))
    editor = ConfEditor(path.read_bytes(), conf)
    old = _old_build(conf, listed, project.name(path))
    removable = [name for name in old.carried if editor.can_remove(name)] if old else []
    is_set_up = "nbpress" in listed and settings.exists
    if old and (removable or not is_set_up):
        pages = list(old_pages(project, old))
        _write_values(pages, old, settings, proposal)
        moved = _write_policy(pages, old, project, editor, settings, proposal)
        proposal.losses += [*old.losses(), *_conf_losses(conf, listed, project.name(path))]
        proposal.losses += [loss for page in pages for loss in page.losses]
        for name in removable:
            editor.remove(name, moved)
    elif not settings.exists:
        settings.set_default("renderer", "nbsphinx")
    if "nbpress" not in listed:
        editor.load_nbpress(instead_of=old.extension if old else None)
    proposal.change(path, editor.content)


def _old_build(conf: ConfValues, listed: set[str], conf_name: str) -> OldBuild | None:
    for kind in _RENDERERS:
        if kind.extension in listed:
            return kind(conf, conf_name)
    # Another extension may load the renderer, or nbpress may have replaced it by hand.
    for kind in _RENDERERS:
        names = {name for option in kind.options.values() for name in option.names}
        if names & conf.statements.keys():
            return kind(conf, conf_name)
    return None


def _write_values(
    pages: list[OldPage], old: OldBuild, settings: SettingsFile, proposal: Proposal
) -> None:
    timeout = old.usual.timeout
    values = {
        "renderer": old.renderer,
        "timeout": timeout,
        "kernel_arguments": old.values.get("arguments"),
        "exclude": list(policy.literal_globs([p.source for p in pages if not p.treatment])),
    }
    comments = {
        "timeout": "The old build had no limit." if timeout == NO_LIMIT else "",
        "exclude": "These made no pages before.",
    }
    for key, value in values.items():
        if value and settings.table.get(key, value) != value:
            cause = f'"{key}" is set already, and the old build had {value!r}'
            proposal.losses.append(Problem(settings.name, cause, "keep the one that you want"))
        elif value:
            settings.set_default(key, value, comments.get(key, ""))


def _write_policy(
    pages: list[OldPage],
    old: OldBuild,
    project: Project,
    editor: ConfEditor,
    settings: SettingsFile,
    proposal: Proposal,
) -> list[str]:
    """Return the comments of conf.py that went along into the settings."""
    for entry in policy.exceptions(pages, old.usual):
        settings.add_entry(entry)
    lists = [name for name in old.carried if name in _EXCLUDE_PATTERNS]
    remarks = editor.comments_by_string(lists[0]) if lists else {}
    comments: dict[str, list[str]] = {}
    for pattern, globs in policy.exclusions(pages, project, old).items():
        comments |= {glob: [] for glob in globs if glob not in comments}
        if globs:
            comments[globs[0]] += remarks.get(pattern, [])
        else:
            cause = f'the exclude pattern "{pattern}" matches no notebook, so it is left out'
            proposal.losses.append(Problem(settings.name, cause, "add it once it has a match"))
    is_added = bool(comments) and settings.add_entry(Policy(tuple(comments), "saved"), comments)
    if (rule := policy.rule(old.usual, project)) and project.all_sources:
        settings.add_entry(rule)
    elif rule:
        cause = "with no notebook to match, the project-wide mode and allowed errors are left out"
        proposal.losses.append(Problem(settings.name, cause, "add a [[policy]] entry later"))
    return [line for lines in comments.values() for line in lines] if is_added else []


def _conf_losses(conf: ConfValues, listed: set[str], conf_name: str) -> Iterator[Problem]:
    if conf.has_star_import:
        cause = "settings that come from `import *` were not read"
        yield Problem(conf_name, cause, "compare the policy with them")
    if names := sorted(set(conf.environment_variables())):
        cause = (
            f"kernels get {', '.join(names)} from it in a Sphinx build, but not in `nbpress run`"
        )
        yield Problem(conf_name, cause, 'set "env" in the policy if a notebook needs that')
    if "nbsphinx_link" in listed:
        cause = "nbpress does not run the notebooks of .nblink files"
        yield Problem(conf_name, cause, "replace those files with a [mount] of their folder")
