"""Carry an existing conf.py over: a policy for its settings, and nbpress for its renderer."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Any

from nbpress._base import globs
from nbpress._base.errors import Problem, ProjectError, UsageError, counted
from nbpress._base.files import TextFile, relative
from nbpress._commands.init import added_notebooks, old_pages
from nbpress._commands.init.build_commands import command_lines
from nbpress._commands.init.conf_edits import ConfEditor
from nbpress._commands.init.old_build import (
    NO_LIMIT,
    MystNbBuild,
    NbsphinxBuild,
    NoRenderer,
    OldBuild,
)
from nbpress._commands.init.old_pages import OldPage, OldSite, notebooks_that_ran
from nbpress._commands.init.policy import PolicyWriter, Unseen, escaped, globs_for_just, text_globs
from nbpress._commands.init.proposal import PolicyEntry, Proposal, Setting, SettingsFile
from nbpress._notebook.model import Notebook
from nbpress._page.links import Linker
from nbpress._page.resolve import link_problems
from nbpress._project.project import Project
from nbpress._project.schema import Policy, Renderer
from nbpress._project.sphinx_conf import Conf

_RENDERERS = (MystNbBuild, NbsphinxBuild)  # Where both are loaded, MyST-NB takes the notebooks.
_EXCLUDE_PATTERNS = MystNbBuild.options["excluded"].names
_PATTERNS, _FORMATS = (list, '["GLOB", ...]'), (dict, '{".SUFFIX": "module.reader"}')
_KINDS: dict[str, tuple[type[list[Any] | dict[Any, Any]], str]] = {
    "exclude_patterns": _PATTERNS,
    "include_patterns": _PATTERNS,
    "nbsphinx_custom_formats": _FORMATS,
    "nb_custom_formats": _FORMATS,
}
_LAUNCH_ADDRESS = re.compile(
    r"colab\.research\.google\.com/(github|assets)|mybinder\.org/(v2|badge)"
    r"|kaggle\.com/(kernels/welcome|static)|colab_url|binderhub_url"
)


class Migration:
    def __init__(self, conf: Conf, settings: SettingsFile, proposal: Proposal) -> None:
        self._conf, self._settings, self._proposal = conf, settings, proposal
        self.conf_values = dict(conf.values)
        """As they will be once conf.py is edited."""
        self._conf_name = relative(proposal.docs / "conf.py", proposal.root)
        self._file = TextFile.read(proposal.docs / "conf.py", self._conf_name)
        self._listed = conf.extensions
        self._commands = command_lines(proposal.root, proposal.docs)
        self._editor = ConfEditor(self._file, conf)
        self.is_switching = "nbpress" not in self._listed
        """False where the project loads nbpress already, so that there is no old build to keep."""

    def run(self) -> None:
        self._check_kinds()
        old = self._old_build()
        removable = [name for name in old.carried if self._editor.can_remove(name)] if old else []
        if old and (removable or self.is_switching or not self._settings.exists):
            moved_comments = self._carry_over(old)
            for name in removable:
                self._editor.remove(name, moved_comments)
        elif not self._settings.exists:
            self._settings.set_default("renderer", "nbsphinx")
        if self.is_switching:
            self._editor.load_nbpress(instead_of=old.extension if old else None)
        self._proposal.change(self._file, self._editor.edited)

    def _project(self) -> Project:
        """Return the project under the settings as they stand now."""
        return Project(self._settings.located, self._proposal.docs, self.conf_values)

    def _check_kinds(self) -> None:
        """Refuse the values from which the project's notebooks could not be listed."""
        for name, (kind, example) in _KINDS.items():
            value = self._conf.values.get(name, kind())
            if not isinstance(value, kind) or not all(isinstance(item, str) for item in value):
                place = f"{self._conf_name}, line {self._conf.statements[name][-1].lineno}"
                raise UsageError(Problem(place, f"{name} cannot be {value!r}", f"write {example}"))

    def _old_build(self) -> OldBuild | None:
        conf = self._conf
        kinds: list[type[OldBuild]] = [k for k in _RENDERERS if k.extension in self._listed]
        kinds += [NbsphinxBuild] if "nbsphinx_link" in self._listed else []
        # Another extension may load the renderer, or nbpress may have replaced it by hand.
        for kind in _RENDERERS:
            names = {name for option in kind.options.values() for name in option.names}
            kinds += [kind] if names & conf.statements.keys() else []
        # With no renderer, nothing ran. But if nbpress has settings already, they say what runs.
        kinds += [NoRenderer] if self.is_switching and not self._settings.exists else []
        return kinds[0](conf, self._conf_name, self._commands) if kinds else None

    def _carry_over(self, old: OldBuild) -> list[str]:
        """Return the comments of conf.py that went along into the settings."""
        conf, proposal = self._conf, self._proposal
        self._write_limits(old)
        if self.is_switching:
            for setting in _settings_that_keep_the_look(conf, old.renderer):
                self._settings.set_default(*setting)
            self._set_disagreeing_twins_aside(old)
            self._hide_rivals(old)
        project = self._project()
        pages = list(OldSite(project, old, conf).pages())
        no_pages = text_globs([page.source for page in pages if not page.treatment], project)
        self._write(Setting("exclude", no_pages, "These made no pages before."))
        signs = added_notebooks.signs(project, conf, self._commands)
        if not added_notebooks.may_gain_outputs(project, signs):
            pages = [page.with_nothing_saved_as_none() for page in pages]
        elsewhere = list(added_notebooks.notebooks_elsewhere(project)) if signs or not pages else []
        notebooks = [page.notebook for page in pages if page.notebook]
        if self.is_switching:
            if _has_launch_buttons(project, conf, notebooks + elsewhere):
                self._settings.set_default("badges", [], "The site has its own.")
            self._keep_it_building(old, pages)
        if isinstance(old, NoRenderer) and not (pages or signs):
            return []  # The first notebook of the project is yet to be written, and may run.
        moved_comments = self._write_policy(old, pages, self._unseen(old, pages, signs, elsewhere))
        self._name_originals(project, elsewhere, "\n".join(sign.code for sign in signs))
        if self.is_switching and old.renderer == "nbsphinx":
            self._settings.set_default("lint", {"stock_nbsphinx": False})
        proposal.losses += [*old.losses(), *old_pages.losses_of_conf(conf, self._conf_name)]
        proposal.losses += [loss for page in pages for loss in old_pages.losses_of_page(page)]
        return moved_comments

    def _name_originals(self, project: Project, elsewhere: list[Notebook], code: str) -> None:
        """Give each notebook that is copied in the policy of its copy, under its own name."""
        policy = self._settings.located.settings.policy
        groups: dict[int, list[str]] = {}
        for name, copy in added_notebooks.originals(project, elsewhere, code).items():
            matching = (n for n, entry in enumerate(policy) if globs.matches(copy, entry.match))
            groups.setdefault(next(matching, -1), []).append(name)
        for index, names in groups.items():
            match = globs_for_just(names, [notebook.name for notebook in elsewhere])
            match = tuple(map(escaped, names)) if "**" in match else match
            entry = policy[index] if index >= 0 else Policy()
            entry = dataclasses.replace(entry, match=match, generated=True)
            self._settings.insert_entry(0, PolicyEntry(entry, "The build copies these in."))

    def _write_limits(self, old: OldBuild) -> None:
        timeout = old.usual.timeout
        self._write(Setting("renderer", old.renderer))
        if old.usual.mode == "run" or old.values["timeout"] != old.options["timeout"].default:
            comment = "The old build had no limit." if timeout == NO_LIMIT else ""
            self._write(Setting("timeout", timeout, comment))
        self._write(Setting("kernel_arguments", old.values.get("arguments")))

    def _write(self, setting: Setting) -> None:
        key, value, _ = setting
        if value and self._settings.table.get(key, value) != value:
            cause = f'"{key}" is set already, and the old build had {value!r}'
            loss = Problem(self._settings.name, cause, "keep the one that you want")
            self._proposal.losses.append(loss)
        elif value:
            self._settings.set_default(*setting)

    def _set_disagreeing_twins_aside(self, old: OldBuild) -> None:
        project = self._project()
        if twins := list(OldSite(project, old, self._conf).unread_twins()):
            names = [escaped(project.name(path)) for path in twins]
            self._write(Setting("unpaired", names, "They differ from the page's source."))
            cause = 'the build ignores the files in "unpaired", which disagree with their twins'
            cure = "take each off the list and run `nbpress sync`"
            self._proposal.chores.append(Problem(self._settings.name, cause, cure))

    def _hide_rivals(self, old: OldBuild) -> None:
        project = self._project()
        unread = OldSite(project, old, self._conf).unread_rivals()
        if patterns := [escaped(str(project.site_path(path))) for path in unread]:
            self._editor.add_to_list("exclude_patterns", patterns, "Another file makes the page.")
            hidden = self.conf_values.get("exclude_patterns", [])
            self.conf_values["exclude_patterns"] = [*hidden, *patterns]

    def _keep_it_building(self, old: OldBuild, pages: list[OldPage]) -> None:
        project, proposal = self._project(), self._proposal
        missing, replaced = old_pages.kernel_problems(pages, self._conf)
        proposal.chores += missing
        proposal.obstacles += [*replaced, *old_pages.linked_notebooks_that_run(project, old)]
        ran = notebooks_that_ran(pages)
        if ran and old.tolerates_failures:
            cause = "the cells after a failing one now run too, and a timeout now fails the build"
            cure = "see which notebooks pass with `nbpress run`"
            proposal.chores.append(Problem(self._settings.name, cause, cure))
        if old.is_strict:
            self._suppress_new_warnings(project, ran)

    def _suppress_new_warnings(self, project: Project, ran: list[Notebook]) -> None:
        notes = {}
        if links := _broken_links(project):
            notes["nbpress.link"] = (
                f"it now suppresses the warnings of {counted(len(links), 'broken link')}",
                "list them with `nbpress check`, fix them, and remove that line",
            )
        if name := old_pages.tracked_file_written(ran, project):
            notes["nbpress.tracked"] = (
                f"it now suppresses the warning that a notebook changes the tracked file {name}",
                "have git ignore what notebooks write, and remove that line",
            )
        if notes:
            reason = "Until the notebooks are fixed."
            self._editor.add_to_list("suppress_warnings", list(notes), reason)
        self._proposal.chores += [Problem(self._conf_name, *note) for note in notes.values()]

    def _unseen(
        self,
        old: OldBuild,
        pages: list[OldPage],
        signs: list[added_notebooks.Sign],
        elsewhere: list[Notebook],
    ) -> Unseen | None:
        project = self._project()
        if pages and not signs:  # A renderer with nothing to render is itself a sign.
            return None
        has_index = any(project.docs.glob("index.*"))
        is_elsewhere = any(line.has_other_source_folder for line in self._commands)
        folder = "." if is_elsewhere or not (pages or has_index) else project.name(project.docs)
        if old.usual.mode != old.unread.mode:
            place = signs[0].place if signs else self._conf_name
            cause = "the build may add notebooks, and only those that the policy lists will run"
            cure = "after a build, see in `nbpress status` that none lacks its outputs"
            self._proposal.chores.append(Problem(place, cause, cure))
        return Unseen(folder, added_notebooks.likely_notebooks(project, old, elsewhere, signs))

    def _write_policy(self, old: OldBuild, pages: list[OldPage], added: Unseen | None) -> list[str]:
        writer = PolicyWriter(self._project(), old, pages, added)
        lists = [name for name in old.carried if name in _EXCLUDE_PATTERNS]
        entries = writer.entries(self._editor.comments_by_string(lists[0]) if lists else {})
        written = [entry for entry in entries if self._settings.add_entry(entry)]
        for pattern in old.values.get("excluded", []):
            if not writer.globs_of_pattern(pattern):
                cause = f'the exclude pattern "{pattern}" matches no notebook, so it is left out'
                loss = Problem(self._conf_name, cause, "add it once it has a match")
                self._proposal.losses.append(loss)
        comments = (lines for entry in written for lines in entry.glob_comments.values())
        return [line for lines in comments for line in lines]


def _settings_that_keep_the_look(conf: Conf, renderer: Renderer) -> Iterator[Setting]:
    listed = conf.extensions
    if "myst_parser" not in listed and renderer != "myst-nb":
        yield Setting("markdown_pages", False, "MyST did not read .md files before.")
    has_button = "sphinx_copybutton" in listed
    reason = "conf.py loads its own." if has_button else "It would be added to every page."
    yield Setting("copy_button", False, reason)


def _has_launch_buttons(project: Project, conf: Conf, notebooks: Iterable[Notebook]) -> bool:
    return any(map(_LAUNCH_ADDRESS.search, _texts(project, conf, notebooks)))


def _texts(project: Project, conf: Conf, notebooks: Iterable[Notebook]) -> Iterator[str]:
    """Yield whatever may put a launch button on a notebook's page."""
    for name in ("nbsphinx_prolog", "nbsphinx_epilog", "html_theme_options"):
        yield from conf.strings_in(name)
    for notebook in notebooks:
        yield from (cell.source for cell in notebook.cells if cell.kind != "code")
    for path in project.files:
        if path.suffix == ".html" and "_templates" in path.parts:
            yield path.read_text("utf-8", "replace")


def _broken_links(project: Project) -> list[Problem]:
    linker = Linker(project)
    problems = []
    for source in project.all_sources:
        with contextlib.suppress(ProjectError):  # The survey of the new project reports it.
            if source.path in project.source_by_path:
                problems += link_problems(source.read(), linker, with_doubts=False)
    return problems
