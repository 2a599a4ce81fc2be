"""What differed under a notebook on the two sides, and what may hide a difference from it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from nbpress._agent.ledger import kind, listing
from nbpress._base import git
from nbpress._base.errors import Problem, first_few
from nbpress._base.files import file_digest, is_inside
from nbpress._commands.diff.sides import DiffSide, RunnableProject
from nbpress._page.pipeline import earlier_surveys
from nbpress._page.site_index import Inputs
from nbpress._page.survey import Survey
from nbpress._record.freshness import BUILD_PRODUCT, ignored_by_git
from nbpress._run.cache.module_parts import changed_functions, parts_of
from nbpress._run.cache.usage import BY_PRODUCTS
from nbpress._run.entered import file_and_name, functions_behind
from nbpress._run.errors import FIX_THE_CELL
from nbpress._run.job import Purpose


class ChangedFunctions:
    """The functions that differ between two sides. They are known only if both sides run here."""

    def __init__(self, old: DiffSide, new: DiffSide) -> None:
        self._sides = [side for side in (old, new) if isinstance(side, RunnableProject)]
        self._by_file: dict[str, set[str]] = {}

    def behind_change(self, docname: str, purpose: Purpose, numbers: tuple[int, int]) -> list[str]:
        """Return the changed functions that may explain a cell's output, on either side.

        `numbers` are the cell's number on the old side and on the new side.
        """
        if len(self._sides) < 2:
            return []
        runs = []
        for side, number in zip(self._sides, numbers, strict=True):
            for job, result in side.surveys[docname].results:
                if job.purpose == purpose:
                    runs.append((job, result, number))
        return functions_behind(runs, self._has_changed)

    def behind_failure(self, docname: str) -> list[str]:
        """Return the changed functions that may explain the new side's failure."""
        if len(self._sides) < 2:
            return []
        runs = []
        for job, result in self._sides[1].surveys[docname].failed_runs:
            if result.failure and result.failure.cell:
                runs.append((job, result, result.failure.cell))
        return functions_behind(runs, self._has_changed)

    def _has_changed(self, function: str) -> bool:
        file, name = file_and_name(function)
        if file not in self._by_file:
            self._by_file[file] = self._changed_in(file)
        return name in self._by_file[file]

    def _changed_in(self, file: str) -> set[str]:
        """Return the names of the functions in a file that differ between the sides."""
        old, new = self._sides
        digests = _on_disk(old, file), _on_disk(new, file)
        if digests[0] == digests[1]:
            return set()
        before = parts_of(old.project.root / file, new.project.cache_folder)
        after = parts_of(new.project.root / file, new.project.cache_folder)
        if before and after:
            return changed_functions(before, after)
        only_version = before or after
        if only_version and None in digests:  # The module came or went, with all its functions.
            return set(only_version.digests)
        return set()


def without_blame_on_cells(problems: list[Problem], docname: str, old: DiffSide) -> list[Problem]:
    """Take back the advice to fix or mark a cell, if the old side has the very same cell."""
    before = old.outputs(docname)
    sources = tuple(f"{cell.source}\n\n" for cell in before.code_cells) if before else ()
    reworded = []
    for problem in problems:
        blames_the_cell = problem.cure.startswith(f"{FIX_THE_CELL}, or mark")
        if blames_the_cell and problem.detail.startswith(sources):
            cure = "the cell itself has not changed, so look at what it calls and what it reads"
            problem = dataclasses.replace(problem, cure=cure)
        reworded.append(problem)
    return reworded


def with_files_first(functions: list[str], causes: list[str]) -> list[str]:
    """Return the causes, with the files of these functions at the front."""
    files = [file_and_name(function)[0] for function in functions]
    return list(dict.fromkeys([*files, *causes]))


def causes_of(docname: str, old: DiffSide, new: DiffSide, is_recorded: bool = False) -> list[str]:
    """Name the project files that the notebook used and that differ, and then the libraries."""
    before = _inputs(old, docname, is_recorded)
    after = _inputs(new, docname, is_recorded)
    shared = before.files.keys() & after.files.keys()
    files = {name for name in shared if before.files[name] != after.files[name]}
    if isinstance(old, RunnableProject) and isinstance(new, RunnableProject):
        # Only one side's run read these, so the other's version is known only from its disk.
        for name in before.files.keys() ^ after.files.keys():
            if not name.startswith("../") and _on_disk(old, name) != _on_disk(new, name):
                files.add(name)
        if not is_recorded:
            files.update(_came_or_went(docname, old, new))
        # A folder need not be named beside a file in it.
        for name in list(files):
            files -= {folder.as_posix() for folder in Path(name).parents}
    upgrades = [
        f"{name} {version} -> {after.libraries[name]}"
        for name, version in sorted(before.libraries.items())
        if after.libraries.get(name, version) != version
    ]
    return [*sorted(files), *upgrades]


def _inputs(side: DiffSide, docname: str, is_recorded: bool) -> Inputs:
    """Return the files and libraries that a page's recordings used, or else its runs."""
    entry = side.entries.get(docname)
    if not entry:
        return Inputs()
    return entry.recorded if is_recorded else entry.run


def _came_or_went(docname: str, old: RunnableProject, new: RunnableProject) -> Iterator[str]:
    """Yield what only one side has, of the paths that the notebook asked about or saw listed."""
    old_root, new_root = old.project.root, new.project.root
    results = []
    for side in (old, new):
        if docname in side.surveys:
            results += side.surveys[docname].results
    for _, result in results:
        for name in result.probed:
            if kind(str(old_root / name)) != kind(str(new_root / name)):
                yield name
        for folder in result.listed:
            before = set(listing(str(old_root / folder)) or ())
            after = set(listing(str(new_root / folder)) or ())
            for name in (before ^ after) - BY_PRODUCTS:
                yield Path(folder, name).as_posix()


def _on_disk(side: RunnableProject, name: str) -> str | None:
    return file_digest(side.project.root / name)


def handing_over_the_same(old: RunnableProject, new: RunnableProject) -> set[str]:
    """Return the pages whose notebooks give later ones the same files and values on both sides."""
    pages = set()
    for docname, found in new.surveys.items():
        is_awaited = any(job.is_awaited for job, _ in found.results)
        if is_awaited and old.handed_over(docname) == new.handed_over(docname):
            pages.add(docname)
    return pages


def other_causes(docname: str, old: RunnableProject, new: RunnableProject) -> Iterator[str]:
    """Yield the causes other than the notebook's own files: its policy, and earlier notebooks."""
    before = dataclasses.replace(old.surveys[docname].source.policy, match=(), reason="")
    after = dataclasses.replace(new.surveys[docname].source.policy, match=(), reason="")
    if before != after:
        yield "its [[policy]] entry"
    for earlier in _earlier(docname, new):
        page, name = earlier.source.docname, earlier.source.name
        if old.handed_over(page) != new.handed_over(page):
            found = causes_of(page, old, new)
            yield f"{first_few(found)} (through {name})" if found else f"what {name} makes"


def blind_spot(docname: str, old: RunnableProject, new: RunnableProject) -> str:
    """Say why a notebook may show the same though the change affects it, or return ""."""
    used: dict[str, str] = {}
    reused: list[str] = []
    for _, result in new.surveys[docname].results:
        used |= result.used
        reused += result.reused

    # A test run leaves the author's copy of a file in place, so its own version goes unread.
    for earlier in _earlier(docname, new):
        written_before: dict[str, str | None] = {}
        for files in old.handed_over(earlier.source.docname):
            written_before |= files
        for _, result in earlier.results:
            for name, written in result.kept.items():
                reads_another = name in used and used[name] != written
                if reads_another and written != written_before.get(name):
                    return f"reads your {name}, and {earlier.source.name} now writes another"

    if reused and causes_of(docname, old, new):
        return f"reads {first_few(reused, 1)}, which an earlier run made; delete that first"
    return ""


def ignored_inputs(
    docname: str, old: RunnableProject, new: RunnableProject, is_edited: bool
) -> list[str]:
    """Name the files that git ignores and that both sides read, if the notebook's code changed.

    Most are data. But one may be a saved result, which the notebook loads instead of computing it.
    `is_edited` says that a cell changed. A change to a module is found here.
    """
    is_module_changed = any(name.endswith(".py") for name in causes_of(docname, old, new))
    if not is_edited and not is_module_changed:
        return []
    read_by_old = {(old.project.root / name).resolve() for name in _read(old.surveys[docname])}
    made: set[str] = set()
    for found in new.surveys.values():
        for _, result in found.results:
            made.update(result.made)
    shared = []
    for name in sorted(_read(new.surveys[docname]) - made):
        places = {(side.project.root / name).resolve() for side in (old, new)}
        if places & read_by_old and not BUILD_PRODUCT.search(name):
            shared.append(name)
    return sorted({*ignored_by_git(new.project, shared), *_beyond_links(new.project.root, shared)})


def _beyond_links(root: Path, names: list[str]) -> Iterator[str]:
    """Yield each project file that lies behind a symlink out of the repository."""
    for name in names:
        if name.startswith("../") or Path(name).is_absolute() or is_inside(root / name, root):
            continue
        if not is_inside(root / name, git.top_level(root) or root):
            yield name


def _read(found: Survey) -> set[str]:
    """Return the name of each file that the notebook's runs read."""
    names: set[str] = set()
    for _, result in found.results:
        names.update(result.used, result.used_outside)
    return names


def _earlier(docname: str, side: RunnableProject) -> list[Survey]:
    return earlier_surveys(side.surveys[docname], side.surveys.values())
