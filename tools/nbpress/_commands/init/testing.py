"""`init --test`: the policy that tests what the build does not run with nbpress.

That is the `saved` and `none` pages, notebooks outside the site, and sphinx-gallery's scripts.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from nbpress._base import git, globs
from nbpress._base.errors import Problem, ProjectError, counted, first_few
from nbpress._base.files import Json, absolute, relative
from nbpress._commands.init import unseen
from nbpress._commands.init.ask_sphinx import SphinxView
from nbpress._commands.init.policy import escaped, tree_glob
from nbpress._commands.init.proposal import PolicyEntry, SettingsFile
from nbpress._notebook.pairing import Pair
from nbpress._notebook.read import read_notebook
from nbpress._project.outside import has_gallery_header
from nbpress._project.project import Project
from nbpress._project.schema import NO_LIMIT, Mode, Policy

_FIXTURE_FOLDERS = {"test", "tests", "testing"}
_FIRST_WORD = re.compile(r"[A-Za-z]+[_-]")  # The "example_" of "example_fit".
_ABOUT_SCRIPTS = "The scripts that sphinx-gallery runs. It has no time limit, and makes the pages."
_ABOUT_NOTEBOOKS = "These are tested where they lie, and are not published."


class Untested:
    """What lies outside the site, and is named by no entry yet."""

    def __init__(self, project: Project, view: SphinxView | None) -> None:
        """Find the notebooks and gallery scripts that no entry names.

        `project` is the real one, as the commands see it.
        """
        self._project = project
        self._known = {path.resolve() for source in project.all_sources for path in source.files}
        self.has_tested_ones = any(not source.is_page for source in project.all_sources)
        self._unignored = set(git.unignored_files(project.root) or ())

        self._scripts: list[str] = []
        self._failing: list[str] = []
        """The scripts that sphinx-gallery expects to fail."""
        self._generated: list[str] = []
        """The scripts that sphinx-gallery runs, and that a new clone would lack."""
        if view and "sphinx_gallery.gen_gallery" in view.extensions:
            self._find_scripts(view)

        self._notebooks: dict[Mode, list[str]] = {"saved": [], "none": []}
        self._linked: list[str] = []
        """Pages are links to these. They are tested already, but a glob may match them."""
        for pair in unseen.notebooks_elsewhere(project):
            self._add_notebook(pair)

    def _is_ignored_by_git(self, name: str) -> bool:
        return bool(self._unignored) and name not in self._unignored

    def _is_new(self, name: str) -> bool:
        if self._is_ignored_by_git(name):
            return False
        if globs.matches(name, self._project.settings.exclude):
            return False
        return (self._project.root / name).resolve() not in self._known

    def _find_scripts(self, view: SphinxView) -> None:
        conf = view.values["sphinx_gallery_conf"]
        project = self._project
        failing = {absolute(view.docs / path) for path in conf["expected_failing_examples"]}
        # Sphinx's copy has what conf.py makes, and lacks the folders that git ignores.
        names = {relative(script, view.root) for script in _gallery_scripts(view.docs, conf)}
        names |= {relative(script, project.root) for script in _gallery_scripts(project.docs, conf)}
        for name in sorted(names):
            real = project.root / name
            if not re.search(conf["filename_pattern"], str(real)):
                continue
            if name.startswith("../"):
                continue
            if not real.is_file() or self._is_ignored_by_git(name):
                self._generated.append(name)
            elif not self._is_new(name):
                continue
            elif view.root / name in failing:
                self._failing.append(name)
            else:
                self._scripts.append(name)

    def _add_notebook(self, pair: Pair) -> None:
        project = self._project
        name = project.name(pair.source)
        if pair.source not in project.source_by_path and pair.source.resolve() in self._known:
            self._linked.append(name)
        if not any(self._is_new(project.name(path)) for path in pair.paths):
            return
        is_fixture = not _FIXTURE_FOLDERS.isdisjoint(PurePosixPath(name).parts)
        if is_fixture or name in self._scripts or unseen.is_in_another_site(pair.source, project):
            return
        mode: Mode = "saved"
        with contextlib.suppress(ProjectError):  # Its test will say what is wrong with it.
            if not any(cell.outputs for cell in read_notebook(pair.source, name).cells):
                mode = "none"
        self._notebooks[mode].append(name)

    def in_words(self) -> list[str]:
        """Return phrases such as "2 scripts of sphinx-gallery (a.py, b.py)"."""
        notebooks = sorted([*self._notebooks["saved"], *self._notebooks["none"]])
        phrases = []
        if self._scripts:
            count = counted(len(self._scripts), "script")
            phrases.append(f"{count} of sphinx-gallery ({first_few(self._scripts, 2)})")
        if notebooks:
            count = counted(len(notebooks), "notebook")
            phrases.append(f"{count} outside the docs ({first_few(notebooks, 2)})")
        return phrases

    def left_untested(self) -> list[Problem]:
        if not self._generated:
            return []
        cause = "no test covers the gallery's scripts that are generated, or that git ignores"
        cure = "to test the files that they are made from, give those a [[policy]] entry"
        return [Problem(first_few(self._generated, 2), cause, cure)]

    def add_entries(self, settings: SettingsFile) -> None:
        if self._scripts:
            policy = Policy(self._globs(self._scripts), "none", timeout=NO_LIMIT, rehearse={})
            _insert(settings, PolicyEntry(policy, _ABOUT_SCRIPTS), self._scripts)
            failing = [escaped(name) for name in self._failing]
            settings.add_to_list("exclude", failing, "sphinx-gallery expects these to fail.")
        for mode, names in self._notebooks.items():
            if names:
                policy = Policy(self._globs(names), mode, rehearse={})
                _insert(settings, PolicyEntry(policy, _ABOUT_NOTEBOOKS), names)

    def _globs(self, names: list[str]) -> tuple[str, ...]:
        """Return globs for just these files. They are as wide as can be, for files added later."""
        project = self._project
        harmless = {*names, *self._failing, *self._linked}
        others = []
        for path in globs.walk(project.root):
            if path.name != "__init__.py" and project.name(path) not in harmless:
                others.append(project.name(path))
        # The site may get its first notebook later.
        others.append(project.name(project.docs / "any.ipynb"))

        found: list[str] = []
        for name in names:
            if not globs.matches(name, found):
                found.append(_widest_glob(name, others))
        return tuple(found)


def _widest_glob(name: str, others: Collection[str]) -> str:
    """Return a glob that matches the file and none of the others."""
    path = PurePosixPath(name)
    file_globs = [f"*{path.suffix}"]
    first_word = _FIRST_WORD.match(path.stem)
    if path.match("plot*.py"):
        file_globs.insert(0, "plot*.py")
    elif first_word:
        file_globs.append(f"{first_word[0]}*{path.suffix}")
    below_the_root = reversed(path.parents[:-1])
    for folder in below_the_root:
        for file_glob in file_globs:
            glob = f"{tree_glob(str(folder))}/{file_glob}"
            if not any(globs.matches(other, [glob]) for other in others):
                return glob
    return escaped(name)


def _gallery_scripts(docs: Path, conf: Json) -> list[Path]:
    """Return the scripts of each gallery, and of its sections: the subfolders with a header."""
    folders = conf["examples_dirs"]
    scripts: list[Path] = []
    if not isinstance(folders, list):
        folders = [folders]
    for folder in folders:
        top = absolute(docs / folder)
        scripts += top.glob("*.py")
        has_own_index = (top / "index.rst").is_file()
        for script in top.glob("*/*.py"):
            if has_own_index or has_gallery_header(script.parent):
                scripts.append(script)
    return sorted(path for path in scripts if not re.search(conf["ignore_pattern"], str(path)))


def _insert(settings: SettingsFile, entry: PolicyEntry, names: list[str]) -> None:
    """Add the entry at the end, or else above the first that would take its files away."""
    known = settings.parsed.policy
    for index, policy in enumerate(known):
        if any(globs.matches(name, policy.match) for name in names):
            settings.insert_entry(index, entry)
            return
    settings.insert_entry(len(known), entry)


def rehearse_pages(settings: SettingsFile) -> None:
    """Have pytest, `run` and `diff` test the pages of which the build runs nothing."""
    for index, entry in enumerate(settings.parsed.policy):
        if not entry.shows_no_run or entry.rehearse is False:
            continue
        values: Json = {}
        if entry.rehearse is True:
            values["rehearse"] = {}
            values["rehearse_in"] = "tests"
        is_test_only = entry.rehearse is True or entry.rehearse_in == "tests"
        if entry.mode == "saved" and entry.diverged is None and is_test_only:
            values["diverged"] = "error"
        settings.update_entry(index, values)
