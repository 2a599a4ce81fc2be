"""Each notebook as the old build saw it, and what will be missing from its page."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError
from nbpress._init.old_build import OldBuild, Treatment
from nbpress._notebooks.model import Notebook
from nbpress._notebooks.read import read_notebook
from nbpress._project import Project, Source

_EVAL = re.compile(r"\{eval(:figure)?\}")


@dataclass(frozen=True)
class OldPage:
    source: Source
    treatment: Treatment | None
    """None for a file that made no page."""
    patterns: tuple[str, ...] = ()
    """MyST-NB's exclude patterns that matched it."""
    losses: tuple[Problem, ...] = ()


def old_pages(project: Project, old: OldBuild) -> Iterator[OldPage]:
    for source in project.all_sources:
        existing = (path for path in source.pair.paths if path.is_file())
        if visible := [path for path in existing if not project.is_hidden_from_sphinx(path)]:
            try:
                yield _old_page(source, visible, project, old)
            except ProjectError:  # The survey of the new project reports it.
                yield OldPage(source, old.usual, tuple(old.excluding_patterns(visible[0])))


def _old_page(source: Source, visible: list[Path], project: Project, old: OldBuild) -> OldPage:
    path = next(filter(old.reads_as_notebook, visible), None)
    if path is None:
        was_prose = any(path.suffix == ".md" for path in visible)
        return OldPage(source, dataclasses.replace(old.usual, mode="none") if was_prose else None)
    notebook = source.read() if path == source.path else read_notebook(path, project.name(path))
    treatment, patterns = old.treatment(notebook), tuple(old.excluding_patterns(path))
    if patterns:
        treatment = dataclasses.replace(treatment, mode="saved")
    # The page came from the text twin, which has no outputs; now it comes from the .ipynb.
    is_twin = path != source.path and any(cell.outputs for cell in source.read().cells)
    if treatment.mode == "saved" and is_twin:
        treatment = dataclasses.replace(treatment, mode="none")
    return OldPage(source, treatment, patterns, tuple(_losses(notebook, treatment)))


def _losses(notebook: Notebook, treatment: Treatment) -> Iterator[Problem]:
    for cell in notebook.cells:
        if treatment.mode == "run" and cell.outputs and "skip-execution" in cell.tags:
            cure = (
                "to keep it, replace the tag with `# nbpress: needs cpu only` and record the cell"
            )
            yield notebook.problem("the saved output of this skipped cell will vanish", cure, cell)
        if cell.kind == "code" and "load" in cell.metadata:
            yield notebook.problem(":load: is not supported", "put the code in the cell", cell)
        if treatment.mode == "run" and cell.kind == "markdown" and _EVAL.search(cell.source):
            yield notebook.problem("{eval} needs a kernel while rendering", "use glue", cell)
