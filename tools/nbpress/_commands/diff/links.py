"""Where the HTML report may link to: only pages of a built site that show the new side."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import quote, unquote

from nbpress._base.errors import UsageError
from nbpress._commands.diff.causes import causes_of
from nbpress._commands.diff.changes import SiteDiff
from nbpress._commands.diff.sides import DiffSide, RunnableProject
from nbpress._commands.diff.sites import BuiltSite, open_site
from nbpress._compare import Run, compare
from nbpress._page.site_index import PAGES_INDEX


def page_addresses(diff: SiteDiff, new: DiffSide, start: Path) -> dict[str, str]:
    """Return the way from the folder `start` to each changed page that can be linked to."""
    changed: dict[str, set[int | None]] = {}
    for change in (*diff.changes, *diff.accepted):
        if change.place.address is not None:
            changed.setdefault(change.place.page, set()).add(change.place.cell)
    if isinstance(new, BuiltSite):
        return {page: _address(new, page, start) for page in changed}

    assert isinstance(new, RunnableProject)
    addresses: dict[str, str] = {}
    usual = [new.project.docs / "_build/html", new.project.root / "_build/html"]
    for folder in (start, *start.parents, *usual):
        if not (folder / PAGES_INDEX).is_file():
            continue
        try:
            site = open_site(str(folder), start)
            for page in changed.keys() - addresses.keys():
                if _has_file(site, page, folder) and _is_current(site, new, page, changed[page]):
                    addresses[page] = _address(site, page, start)
        except UsageError:  # A damaged site costs only the links.
            continue
    return addresses


def _has_file(site: BuiltSite, page: str, folder: Path) -> bool:
    entry = site.entries.get(page)
    if not entry or entry.address is None:
        return False
    return (folder / unquote(entry.address)).exists()


def _is_current(site: BuiltSite, new: DiffSide, page: str, changed: set[int | None]) -> bool:
    """Return True if the site's page has today's code, and today's outputs in the changed cells."""
    built, now = site.outputs(page), new.outputs(page)
    if not built or not now or built.is_not_run or causes_of(page, site, new):
        return False
    built_code = [(cell.number, cell.source) for cell in built.code_cells]
    current_code = [(cell.number, cell.source) for cell in now.code_cells]
    if built_code != current_code:
        return False
    for there, here in zip(built.code_cells, now.code_cells, strict=True):
        if here.number in changed:
            shown = here.without(here.removes).runs
            if compare(shown, [Run(there.outputs)], now.rules, same_machine=True).differences:
                return False
    return True


def _address(site: BuiltSite, page: str, start: Path) -> str:
    """Return the address of a site's page, relative to the folder `start` where possible."""
    top, address = site.location, site.entries[page].address
    if isinstance(top, str):
        return f"{top}{address}"
    if top.anchor != start.anchor:  # Another drive.
        return f"{top.as_uri()}/{address}"
    return f"{quote(Path(os.path.relpath(top, start)).as_posix())}/{address}".removeprefix("./")
