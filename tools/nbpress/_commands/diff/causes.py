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
        """`numbers` are the cell's on the old and the new side. Either may have entered one."""
        if len(self._sides) < 2:
            return []
        runs = []
        for side, number in zip(self._sides, numbers, strict=True):
            for job, result in side.surveys[docname].results:
                if job.purpose == purpose:
                    runs.append((job, result, number))
        return functions_behind(runs, self._has_changed)

    def behind_failure(self, docname: str) -> list[str]:
        """Return those behind the cell at which the new side failed."""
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
        if problem.cure.startswith(f"{FIX_THE_CELL}, or mark") and problem.detail.startswith(
            sources
        ):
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
    entries = old.entries.get(docname), new.entries.get(docname)
    before, after = (
        (entry.recorded if is_recorded else entry.run) if entry else Inputs() for entry in entries
    )
    shared = before.files.keys() & after.files.keys()
    files = {name for name in shared if before.files[name] != after.files[name]}
    if isinstance(old, RunnableProject) and isinstance(new, RunnableProject):
        # Only one side's run read these, so the other's version is known only from its disk.
        one_sided = (n for n in before.files.keys() ^ after.files.keys() if not n.startswith("../"))
        files |= {name for name in one_sided if _on_disk(old, name) != _on_disk(new, name)}
        files.update(() if is_recorded else _came_or_went(docname, old, new))
        files -= {folder.as_posix() for name in files for folder in Path(name).parents}
    upgrades = [
        f"{name} {version} -> {after.libraries[name]}"
        for name, version in sorted(before.libraries.items())
        if after.libraries.get(name, version) != version
    ]
    return [*sorted(files), *upgrades]


def _came_or_went(docname: str, old: RunnableProject, new: RunnableProject) -> Iterator[str]:
    """Yield what only one side has, of the paths that the notebook asked about or saw listed."""
    roots = old.project.root, new.project.root
    surveys = filter(None, (side.surveys.get(docname) for side in (old, new)))
    for result in (result for found in surveys for _, result in found.results):
        for name in result.probed:
            if len({kind(str(root / name)) for root in roots}) > 1:
                yield name
        for folder in result.listed:
            before, after = ({*(listing(str(root / folder)) or ())} for root in roots)
            yield from (Path(folder, name).as_posix() for name in (before ^ after) - BY_PRODUCTS)


def _on_disk(side: RunnableProject, name: str) -> str | None:
    return file_digest(side.project.root / name)


def handing_over_the_same(old: RunnableProject, new: RunnableProject) -> set[str]:
    """Return the pages whose notebooks give later ones the same files and values on both sides."""
    awaited = (d for d, found in new.surveys.items() if any(j.is_awaited for j, _ in found.results))
    return {name for name in awaited if old.handed_over(name) == new.handed_over(name)}


def other_causes(docname: str, old: RunnableProject, new: RunnableProject) -> Iterator[str]:
    """Name what is no file that the notebook used: its settings, and earlier notebooks' causes."""
    before, after = (
        dataclasses.replace(side.surveys[docname].source.policy, match=(), reason="")
        for side in (old, new)
    )
    if before != after:
        yield "its [[policy]] entry"
    for earlier in _earlier(docname, new):
        page, name = earlier.source.docname, earlier.source.name
        if old.handed_over(page) != new.handed_over(page):
            found = causes_of(page, old, new)
            yield f"{first_few(found)} (through {name})" if found else f"what {name} makes"


def blind_spot(docname: str, old: RunnableProject, new: RunnableProject) -> str:
    """Say why a notebook may show the same though the change affects it, or return ""."""
    results = [result for _, result in new.surveys[docname].results]
    used = {name: content for result in results for name, content in result.used.items()}
    for earlier in _earlier(docname, new):
        page = earlier.source.docname
        then = {name: text for files in old.handed_over(page) for name, text in files.items()}
        for name, now in (item for _, result in earlier.results for item in result.kept.items()):
            if now not in (used.get(name, now), then.get(name)):
                return f"reads your {name}, and {earlier.source.name} now writes another"
    if (reused := [name for r in results for name in r.reused]) and causes_of(docname, old, new):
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
    made = {name for found in new.surveys.values() for _, r in found.results for name in r.made}
    shared = []
    for name in sorted(_read(new.surveys[docname]) - made):
        places = {(side.project.root / name).resolve() for side in (old, new)}
        if places & read_by_old and not BUILD_PRODUCT.search(name):
            shared.append(name)
    return sorted({*ignored_by_git(new.project, shared), *_beyond_links(new.project.root, shared)})


def _beyond_links(root: Path, names: list[str]) -> Iterator[str]:
    """Yield the project's files that a link leads out of the repository, so no commit has them."""
    for name in names:
        if name.startswith("../") or Path(name).is_absolute() or is_inside(root / name, root):
            continue
        if not is_inside(root / name, git.top_level(root) or root):
            yield name


def _read(found: Survey) -> set[str]:
    return {name for _, result in found.results for name in (*result.used, *result.used_outside)}


def _earlier(docname: str, side: RunnableProject) -> list[Survey]:
    return earlier_surveys(side.surveys[docname], side.surveys.values())
