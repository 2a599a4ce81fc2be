"""Take secrets out of a job's result, and say where that was done."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from nbpress._agent.masking import Masker, mask_for, masked_names
from nbpress._base.errors import Problem
from nbpress._base.files import Json
from nbpress._notebook.model import Cell, Notebook, widget_metadata, widget_state
from nbpress._notebook.outputs import settle
from nbpress._notebook.removal import widgets_shown
from nbpress._run.job import Job, Result
from nbpress._run.observations import Observations


def mask_result(result: Result, job: Job, masker: Masker) -> None:
    """Mask what is shown. A secret that cannot be masked keeps the result out of the cache."""
    result.outputs, result.widgets = masker.mask([result.outputs, result.widgets])
    failure = result.failure
    if failure:
        cause, detail = masker.mask([failure.cause, failure.detail])
        result.failure = dataclasses.replace(failure, cause=cause, detail=detail)
    seen, reason = result.observed, ""
    if seen and _drop_secret_paths(seen, masker):
        reason = "the name of a file that it used holds a secret"
    if masker.holds([result.stored, job.inherited]):
        reason = "a value of %store holds a secret"
    if reason:
        result.is_private = True
        if seen:
            seen.blind_spot = reason


def _drop_secret_paths(seen: Observations, masker: Masker) -> bool:
    """Drop the paths that hold a secret, so that no recording names them. True if any did."""
    tables = (seen.read, seen.listed, seen.probed, seen.sized, seen.links)
    paths = list(set[str]().union(*tables, seen.written, seen.made_folders))
    private = set()
    for path, masked in zip(paths, masker.mask(paths), strict=True):
        if path != masked:
            private.add(path)
    for table in tables:
        for path in private:
            table.pop(path, None)
    seen.written -= private
    seen.made_folders -= private
    return bool(private)


def with_masked_outputs(notebook: Notebook, masker: Masker) -> Notebook:
    """Mask the outputs and the widgets that are saved in a notebook."""
    metadata = notebook.metadata
    widgets = widget_state(metadata)
    if widgets and masker.holds(widgets):
        metadata = metadata | {"widgets": widget_metadata(masker.mask(widgets["state"]))}
    cells = tuple(_masked_cell(cell, masker) for cell in notebook.cells)
    return dataclasses.replace(notebook, cells=cells, metadata=metadata)


def _masked_cell(cell: Cell, masker: Masker) -> Cell:
    # Jupyter may have saved a stream in pieces, with a secret across two of them.
    printed = [output["text"] for output in cell.outputs if "text" in output]
    joined = "".join(printed) if len(printed) > 1 else ""
    if not masker.holds([cell.outputs, joined]):
        return cell
    return dataclasses.replace(cell, outputs=masker.mask(settle(cell.outputs)))


def shown_secrets(
    notebook: Notebook, outputs: Mapping[int, list[Json]], widgets: Json | None
) -> list[Problem]:
    """Return a problem for each variable that is masked in `outputs`, a map by cell number."""
    in_widgets = masked_names(widgets)
    found: list[tuple[int | None, str]] = []
    for number, shown in outputs.items():
        models = widgets_shown(widgets["state"], [shown]) if widgets and in_widgets else {}
        found += [(number, name) for name in sorted(masked_names([shown, models]))]
    found += [(None, name) for name in sorted(in_widgets - {name for _, name in found})]
    problems = []
    for cell, name in found:
        if mask_for(name) not in notebook.code:
            cause = f"an output holds the value of the secret variable {name}, which is masked"
            problems.append(Problem(notebook.name, cause, "change the code not to show it", cell))
    return problems
