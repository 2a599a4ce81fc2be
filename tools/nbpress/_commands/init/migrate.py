"""Carry an existing project over: a policy for its settings, and nbpress for its renderer."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from nbpress._base import git, globs
from nbpress._base.errors import Problem, ProjectError, counted
from nbpress._commands.init import obstacles, old_pages, unseen
from nbpress._commands.init.ask_sphinx import SphinxView
from nbpress._commands.init.conf_edits import ConfEditor
from nbpress._commands.init.for_commands import repeat_for_commands
from nbpress._commands.init.old_build import NoRenderer, custom_formats, old_build
from nbpress._commands.init.old_pages import OldPage, notebooks_that_ran
from nbpress._commands.init.policy import PolicyWriter, escaped, text_globs
from nbpress._commands.init.proposal import Proposal, SettingsFile
from nbpress._commands.init.scripts import Scripts
from nbpress._notebook.pairing import Pair
from nbpress._page.links import Linker
from nbpress._page.resolve import link_problems
from nbpress._project.copies import match_copies
from nbpress._project.project import CONF_DEFAULTS, Project
from nbpress._project.schema import NO_LIMIT
from nbpress._project.source import Source

_LAUNCH_ADDRESS = re.compile(
    r"colab\.research\.google\.com/(github|assets)|mybinder\.org/(v2|badge)"
    r"|kaggle\.com/(kernels/welcome|static)|colab_url|binderhub_url"
)


class Migration:
    """Works on Sphinx's copy of the project, which also holds the files that conf.py makes."""

    def __init__(
        self, view: SphinxView, editor: ConfEditor, settings: SettingsFile, proposal: Proposal
    ) -> None:
        self._view = view
        self._editor = editor
        self._settings = settings
        self._proposal = proposal
        self._conf_name = editor.file.name
        self.has_nothing_to_render = False
        """The site has neither a renderer of notebooks nor a notebook. `switch` finds that out."""
        self._files_read = set(view.documents.values())
        self._scripts = Scripts(proposal.root)
        self._old = old_build(view, self._scripts.may_fail_on_warnings)

        self._conf = {name: view.values.get(name, usual) for name, usual in CONF_DEFAULTS.items()}
        """The values of conf.py, as a build with nbpress will find them."""
        formats = custom_formats(view)
        # Jupytext stands in for a reader that only conf.py has.
        self._conf["custom_formats"] = {
            suffix: reader or "jupytext.reads" for suffix, reader in formats.items()
        }
        not_pages = (".ipynb", *formats)
        suffixes = view.values["source_suffix"]
        self._conf["source_suffix"] = [suffix for suffix in suffixes if suffix not in not_pages]

    def project(self) -> Project:
        """Return the copy as a build would see it, under the settings as they stand now."""
        settings = dataclasses.replace(self._settings.parsed, root=self._view.root)
        project = Project(settings, self._view.docs, self._conf, generated=[])
        project.cache_folder = self._view.root / ".nbpress-cache"
        return project

    def switch(self, overrides: Mapping[str, str]) -> None:
        """Propose settings that keep the old build's site, and load nbpress in conf.py."""
        self._write_limits()
        self._keep_the_look()
        obstacles.check_one_renderer(self._view, self._editor, self._proposal)
        obstacles.check_mode_is_known(
            self._old, self._editor, self._scripts, overrides, self._proposal
        )
        self._set_rival_files_aside()
        pages = self._pages_of_old_site()
        if self._has_launch_buttons(pages):
            self._settings.set_default("badges", [], "The site has its own.")
        elsewhere = unseen.notebooks_elsewhere(self.project())
        obstacles.check_nothing_is_unseen(
            self._old, self.project(), bool(pages), elsewhere, self._proposal
        )
        self._keep_it_building(pages)
        # With no renderer and no notebook, the first one is yet to be written, and may run.
        self.has_nothing_to_render = not pages and isinstance(self._old, NoRenderer)
        if not self.has_nothing_to_render:
            self._write_policy(pages, elsewhere)
        if self._old.renderer == "nbsphinx":
            self._settings.set_default("lint", {"stock_nbsphinx": False})
        self._proposal.losses += self._losses(pages)
        repeat_for_commands(
            self.project(), self._view, self._editor, self._settings, self._proposal
        )
        self._editor.load_nbpress(instead_of=self._old.extension)

    def update(self) -> None:
        """For a project that loads nbpress already, propose what its settings still lack."""
        names = [name for spellings in self._old.names.values() for name in spellings]
        has_old_settings = any(map(self._editor.statements, names))
        can_move_some = any(map(self._editor.can_remove, names))
        if can_move_some or (has_old_settings and not self._settings.exists):
            self._write_limits()
            project = self.project()
            pages = [
                old_pages.old_page(source, source.path, project, self._old)
                for source in project.sources
            ]
            self._write_policy(pages, unseen.notebooks_elsewhere(project))
        elif not self._settings.exists:
            self._settings.set_default("renderer", self._old.renderer)
        repeat_for_commands(
            self.project(), self._view, self._editor, self._settings, self._proposal
        )

    def _write_limits(self) -> None:
        """Write the old build's renderer, timeout and kernel arguments into the settings."""
        old = self._old
        self._write("renderer", old.renderer)
        if old.usual.mode == "run" or old.values["timeout"] != old.defaults["timeout"]:
            comment = "The old build had no limit." if old.usual.timeout == NO_LIMIT else ""
            self._write("timeout", old.usual.timeout, comment)
        if old.values.get("arguments"):
            self._write("kernel_arguments", old.values["arguments"])

    def _write(self, key: str, value: object, comment: str = "") -> None:
        """Set a key of the settings, or note a loss if it already has another value."""
        if self._settings.table.get(key, value) == value:
            self._settings.set_default(key, value, comment)
            return
        cause = f'"{key}" is set already, and the old build had {value!r}'
        loss = Problem(self._settings.name, cause, "keep the one that you want")
        self._proposal.losses.append(loss)

    def _keep_the_look(self) -> None:
        """Turn off the extensions that nbpress would add to pages that did not have them."""
        loaded = self._view.extensions
        if "myst_parser" not in loaded and "myst_nb" not in loaded:
            reason = "MyST did not read .md files before."
            self._settings.set_default("markdown_pages", False, reason)
        if "sphinx_copybutton" in loaded:
            self._settings.set_default("copy_button", False, "conf.py loads its own.")
        else:
            self._settings.set_default("copy_button", False, "It would be added to every page.")

    def _has_launch_buttons(self, pages: list[OldPage]) -> bool:
        names = ("nbsphinx_prolog", "nbsphinx_epilog", "html_theme_options")
        texts = [str(self._view.values.get(name)) for name in names]
        for page in pages:
            if page.notebook:
                texts += [cell.source for cell in page.notebook.cells if cell.kind != "code"]
        for path in globs.walk(self._view.docs):
            if path.suffix == ".html" and "_templates" in path.parts:
                texts.append(path.read_text("utf-8", "replace"))
        return any(map(_LAUNCH_ADDRESS.search, texts))

    def _file_read(self, source: Source) -> Path | None:
        """Return the file of this notebook that made a page in the old build."""
        for path in source.pair.paths:
            if path in self._files_read:
                return path
        return None

    def _set_rival_files_aside(self) -> None:
        """Where several files could make a page, keep the one that Sphinx chose."""
        project = self.project()
        twins, namesakes = [], []
        for source in project.all_sources:
            path = self._file_read(source)
            if path is None or not self._old.reads_as_notebook(path):
                continue
            twins += old_pages.disagreeing_twins(source, path, project)
            # sphinx-gallery puts a notebook for download beside each of its pages.
            if not project.is_excluded(source) or project.displacing_page(source):
                namesakes += project.namesakes(source)

        if twins:
            names = [escaped(project.name(path)) for path in twins]
            self._settings.add_to_list("unpaired", names, "They differ from the page's source.")
            cause = 'the build ignores the files in "unpaired", which disagree with their twins'
            cure = "take each off the list and run `nbpress sync`"
            self._proposal.chores.append(Problem(self._settings.name, cause, cure))
        visible = [path for path in namesakes if not project.is_hidden_from_sphinx(path)]
        if visible:
            patterns = [escaped(str(project.site_path(path))) for path in visible]
            self._editor.add_to_list("exclude_patterns", patterns, "A notebook makes the page.")
            self._conf["exclude_patterns"] = [*self._conf["exclude_patterns"], *patterns]

    def _pages_of_old_site(self) -> list[OldPage]:
        """Return the notebooks that need a policy, and exclude those that made no page."""
        project = self.project()
        pages, ignored = [], []
        for source in project.all_sources:
            path = self._file_read(source)
            if path is None and project.is_excluded(source):
                # Another build, in which conf.py takes another branch, may have this page.
                if not self._editor.hides_conditionally or project.rest_page_beside(source):
                    continue
                path = source.path
            elif path is None and isinstance(self._old, NoRenderer) and source.pair.ipynb:
                path = source.path
            if path is None:
                ignored.append(source)
            else:
                pages.append(old_pages.old_page(source, path, project, self._old))
        patterns = text_globs(ignored, project)
        self._settings.add_to_list("exclude", patterns, "These made no pages before.")
        return pages

    def _keep_it_building(self, pages: list[OldPage]) -> None:
        """Note what could fail the new build, and suppress the warnings that `-W` would fail on."""
        project, proposal = self.project(), self._proposal
        missing, replaced = old_pages.kernel_problems(pages, self._old)
        proposal.chores += missing
        proposal.obstacles += replaced
        proposal.obstacles += old_pages.linked_notebooks_that_run(project, self._old)
        ran = notebooks_that_ran(pages)
        if ran and self._old.tolerates_failures:
            cause = "the cells after a failing one now run too, and a timeout now fails the build"
            cure = "see which notebooks pass with `nbpress run`"
            proposal.chores.append(Problem(self._settings.name, cause, cure))
        if not self._scripts.may_fail_on_warnings:
            return

        suppressed = []
        links = _broken_links(project)
        if links:
            suppressed.append("nbpress.link")
            cause = f"it now suppresses the warnings of {counted(len(links), 'broken link')}"
            cure = "list them with `nbpress check`, fix them, and remove that line"
            proposal.chores.append(Problem(self._conf_name, cause, cure))
        written = old_pages.tracked_file_written(ran, project)
        if written:
            suppressed.append("nbpress.tracked")
            cause = f"it now suppresses the warning that a run changes the tracked file {written}"
            cure = "have git ignore what notebooks write, and remove that line"
            proposal.chores.append(Problem(self._conf_name, cause, cure))
        if suppressed:
            reason = "Until the notebooks are fixed."
            self._editor.add_to_list("suppress_warnings", suppressed, reason)

    def _write_policy(self, pages: list[OldPage], elsewhere: list[Pair]) -> None:
        """Write the policy, and take the settings that it replaces out of conf.py."""
        old, editor, project = self._old, self._editor, self.project()
        if not self._scripts.may_fill_notebooks:
            pages = [page.with_nothing_saved_as_none() for page in pages]
        generated = self._generated([page.source for page in pages])
        writer = PolicyWriter(project, old, pages, has_generated=bool(generated))

        pattern_comments: dict[str, list[str]] = {}
        for name in old.names.get("excluded", ()):
            pattern_comments |= editor.comments_by_string(name)
        entries = list(
            writer.entries_for_originals(match_copies(project, generated, elsewhere), elsewhere)
        )
        entries += writer.entries(pattern_comments)
        moved_comments = []
        for entry in entries:
            if self._settings.add_entry(entry):
                for lines in entry.glob_comments.values():
                    moved_comments += lines

        for pattern in old.values.get("excluded", []):
            if not writer.globs_of_pattern(pattern):
                cause = f'the exclude pattern "{pattern}" matches no notebook, so it is left out'
                loss = Problem(self._conf_name, cause, "add it once it has a match")
                self._proposal.losses.append(loss)
        for key, names in old.names.items():
            for name in names:
                if editor.can_remove(name):
                    editor.remove(name, moved_comments)
                elif editor.statements(name):
                    value = old.values.get(key)
                    cause = f"{name} no longer has an effect, and the policy has {value!r} for it"
                    cure = "correct the policy if need be, and remove it"
                    self._proposal.losses.append(Problem(editor.place(name), cause, cure))

    def _generated(self, sources: list[Source]) -> list[Source]:
        """Return the notebooks that a new clone would lack."""
        root = self._proposal.root
        tracked = git.tracked_files(root)
        if tracked and root / self._conf_name in tracked:
            # A notebook in a submodule or a linked folder is tracked through a folder above it.
            def is_kept(path: Path) -> bool:
                return not tracked.isdisjoint([path, *path.parents])

            return [source for source in sources if not is_kept(root / source.name)]
        return [source for source in sources if not (root / source.name).exists()]

    def _losses(self, pages: list[OldPage]) -> Iterator[Problem]:
        """Yield each thing that the old build did, and that nbpress will not."""
        if isinstance(self._old, NoRenderer) and pages:
            cause = "it loads neither nbsphinx nor MyST-NB, so no notebook starts to run"
            cure = 'list each in a toctree, and change "saved" to "run" for those that should'
            yield Problem(self._conf_name, cause, cure)
        for name, cure in self._old.unsupported.items():
            # Python notebooks get the build's Python, which is what "python3" means.
            if self._view.values.get(name) not in (None, False, "", {}, "python", "python3"):
                yield Problem(self._editor.place(name), f"{name} has no equivalent", cure)
        variables = sorted(filter(self._editor.has_string, self._view.variables))
        if variables:
            names = ", ".join(variables)
            cause = f"it sets {names}, and pytest, `nbpress run` and `nbpress diff` do not read it"
            cure = 'if an example needs that, set "env" in its [[policy]] entry'
            yield Problem(self._conf_name, cause, cure)
        for page in pages:
            yield from old_pages.losses_of_page(page)


def _broken_links(project: Project) -> list[Problem]:
    linker = Linker(project)
    problems = []
    for source in project.all_sources:
        with contextlib.suppress(ProjectError):  # The survey of the new project reports it.
            if source.path in project.source_by_path:
                problems += link_problems(source.read(), linker, with_doubts=False)
    return problems
