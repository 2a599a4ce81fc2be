"""Hints for the author that fail no build. Notebooks that need the same hint share one line."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator

from nbpress._base import globs
from nbpress._base.errors import Problem, ProjectError, first_few, nearest
from nbpress._markdown.scan import scan_cells
from nbpress._notebook.model import Notebook
from nbpress._page.repository import find_repository, own_distributions, pin, release, wanted_badges
from nbpress._page.survey import Survey
from nbpress._project.project import Project
from nbpress._run.plan import Plan

_OPENS_WITH_A_HEADING = re.compile(r"(?:\(\S+\)=\n|\n)*#{1,6} +\S")


def notices(project: Project, surveys: Iterable[Survey]) -> list[Problem]:
    plans = [found.plan for found in surveys if found.plan and found.source.is_page]
    return [
        *_unmatched_globs(project),
        *_displaced(project),
        *_nothing_saved(plans),
        *_other_kernel(plans),
        *_no_badge(project, plans),
        *_no_title(plans),
        *_unpinned(project, plans),
    ]


def no_notebook(project: Project) -> Problem:
    """Give the likely reason why the project has no notebook."""
    cause = f"no notebook was found in {project.docs}, so nothing was checked"
    if project.conf_mentions("gen_gallery"):
        cure = "to test the scripts of sphinx-gallery, run `nbpress init --test --write`"
        return Problem("", cause, cure)
    others = "`nbpress init --test --write` sets up tests for notebooks outside the docs"
    if project.all_sources:
        cause = f"every notebook in {project.docs} is left out, so nothing was checked"
        cure = f'look at "exclude" in the settings, and at exclude_patterns; {others}'
        return Problem("", cause, cure)
    outside = (path for path in globs.walk(project.root) if path.suffix == ".ipynb")
    names = sorted(map(project.name, outside))
    if not names:
        cure = f'if the docs are elsewhere, name their folder in "docs"; {others}'
        return Problem("", cause, cure)
    glob = posixpath.join(posixpath.dirname(names[0]), "*.ipynb")
    cure = (
        f"to test {first_few(names, 1)} in place, run `nbpress init --test --write`; "
        f'if the build copies that in, add a [[policy]] entry with match = "{glob}" and '
        "generated = true; or publish that folder with [mount]"
    )
    return Problem("", cause, cure)


def _about(plans: Iterable[Plan], cause: str, cure: str) -> Iterator[Problem]:
    """Yield one notice that names these notebooks, unless there are none."""
    names = [plan.source.name for plan in plans]
    if names:
        yield Problem(first_few(names), cause, cure)


def _unmatched_globs(project: Project) -> Iterator[Problem]:
    settings, notebooks = project.settings, [source.name for source in project.all_sources]
    lists = {}
    watched: list[str] = []
    for number, policy in enumerate(settings.policy, 1):
        watched += policy.watch
        if not policy.generated:
            lists[f"policy[{number}]"] = policy.match
    lists |= {"exclude": settings.exclude, "unpaired": settings.unpaired}
    for place, patterns in lists.items():
        for pattern in patterns:
            if not project.is_matched(pattern):
                yield _unmatched(project, pattern, f"{place} matches no notebook", notebooks)
    for pattern in dict.fromkeys(watched):
        if not any(globs.files(project.root, pattern)):
            files = map(project.name, globs.walk(project.root))
            yield _unmatched(project, pattern, "watch matches no file", files)


def _unmatched(project: Project, pattern: str, what: str, names: Iterable[str]) -> Problem:
    match = nearest(pattern, names, 0.5)
    cure = f'did you mean "{match}"?' if match else "write it from the project root, or remove it"
    return Problem(project.settings_file, f'"{pattern}" in {what}', cure)


def _displaced(project: Project) -> Iterator[Problem]:
    names = [source.name for source in project.all_sources if project.displacing_page(source)]
    if names:
        cause = "left out, since an .rst file of the same name makes the page"
        yield Problem(first_few(names), cause, "rename one, or put one in exclude_patterns")


def _nothing_saved(plans: list[Plan]) -> Iterator[Problem]:
    def is_blank(plan: Plan) -> bool:
        has_code = any(step.code.strip() for step in plan.steps)
        return has_code and not any(cell.outputs for cell in plan.notebook.cells)

    yield from _about(
        (plan for plan in plans if plan.policy.mode == "saved" and is_blank(plan)),
        'the mode is "saved", but no outputs are saved in the file',
        'fill it with `nbpress run --save`, or choose the mode "run" or "none"',
    )


def _other_kernel(plans: list[Plan]) -> Iterator[Problem]:
    by_kernel: dict[str, list[Plan]] = {}
    for plan in plans:
        name = plan.notebook.metadata.get("kernelspec", {}).get("name", "python3")
        is_replaced = plan.notebook.language == "python" and name not in ("python", "python3")
        if is_replaced and plan.segments and not plan.is_only_rehearsed:
            by_kernel.setdefault(name, []).append(plan)
    for name, asking in by_kernel.items():
        cause = f'the build\'s own Python takes the place of the kernel "{name}"'
        cure = 'install what it needs there, and name the kernel "python3"'
        yield from _about(asking, cause, cure)


def _no_badge(project: Project, plans: list[Plan]) -> Iterator[Problem]:
    if not wanted_badges(project):
        return
    repository, opt_out = find_repository(project), "or set badges = []"
    hosted = [plan for plan in plans if repository.is_on_github(plan.source.path)]
    if project.settings.badges and len(hosted) < len(plans):  # Only if the project asked for them.
        services = " or ".join(badge.title() for badge in project.settings.badges)
        setting = f'repository = "https://github.com/OWNER/NAME" in {project.settings_file}'
        cause = f"no {services} badges, since no GitHub address is known"
        yield Problem("", cause, f"add a git remote, or set {setting}, {opt_out}")
    paths = [(plan, plan.source.path) for plan in hosted]
    yield from _about(
        (plan for plan, path in paths if path.suffix != ".ipynb"),
        "no badges, since those services open only .ipynb files",
        f"pair it with `jupytext --set-formats`, {opt_out}",
    )
    yield from _about(
        (plan for plan, path in paths if path.suffix == ".ipynb" and not repository.holds(path)),
        "no badges, since git does not track the file",
        f"commit it, {opt_out}",
    )


def _no_title(plans: list[Plan]) -> Iterator[Problem]:
    yield from _about(
        (plan for plan in plans if not _has_title(plan.notebook)),
        "there is no heading, so the page is titled after the file",
        'begin it with "# Title"',
    )


def _has_title(notebook: Notebook) -> bool:
    """Return True if the notebook has a heading, or a title in its metadata.

    Try regular expressions before parsing Markdown, since every build asks this.
    """
    for cell in notebook.cells:
        if cell.kind == "markdown" and _OPENS_WITH_A_HEADING.match(cell.source):
            return True
        if cell.kind == "raw" and re.search(r"^([=*#~^-])\1{2,}\s*$", cell.source, re.MULTILINE):
            return True
        try:
            documents = scan_cells([cell], notebook.name).values()
        except ProjectError:  # The renderer will report the broken cell.
            return True
        if any(block.kind == "heading" for document in documents for block in document.blocks):
            return True
    return bool(notebook.metadata.get("title"))


def _unpinned(project: Project, plans: list[Plan]) -> Iterator[Problem]:
    """Yield a notice if the docs of a release install the project without its version."""
    installing = [plan for plan in plans if "install" in plan.notebook.code]
    if not installing:
        return
    version = release(project)
    if not version:
        return
    for name in own_distributions(project):
        yield from _about(
            [plan for plan in installing if _installs_any_version(plan, name, version, project)],
            f"the docs of {version} install whichever {name} is the latest",
            f'set pin = ["{name}"], and mark that cell `# nbpress: skip`',
        )


def _installs_any_version(plan: Plan, name: str, version: str, project: Project) -> bool:
    """Return True if the page shows a line that installs `name` without naming a version."""
    for step in plan.steps:
        shown = pin(step.code, project.settings.pin, version) if step.skip else step.code
        if pin(shown, (name,), version) != shown:
            return True
    return False
