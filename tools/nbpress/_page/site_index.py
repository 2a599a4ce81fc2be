"""`nbpress-pages.json`, at the top of a site: what `nbpress diff` needs to know of each page."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from nbpress._base import git
from nbpress._base.decoding import decode
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import absolute, dump_json
from nbpress._page.page import Page
from nbpress._project.project import Project

PAGES_INDEX = "nbpress-pages.json"
_DIGEST_LENGTH = 12
_MOST_FILES = 2000
"""For one page, code first. A notebook may read a whole data set."""


@dataclass
class Inputs:
    files: dict[str, str] = field(default_factory=dict)
    """The digest of each project file that the code used."""
    libraries: dict[str, str] = field(default_factory=dict)
    """The version of each library that it used."""


@dataclass
class IndexEntry:
    sources: list[str]
    """The notebook's files, from the project root."""
    address: str | None
    """From the top of the site. None if the page has no file of its own, as in `singlehtml`."""
    is_complete: bool
    """All of its code was run, or is guarded by a recording that nothing puts in doubt."""
    run: Inputs
    """What the page's runs and rehearsals used."""
    recorded: Inputs


def index_entry(page: Page, project: Project) -> IndexEntry:
    found = page.survey
    recordings = [freshness.recording for freshness in found.freshness if freshness.recording]
    return IndexEntry(
        sources=[project.name(path) for path in page.source.files],
        address=quote(f"{page.source.docname}.html") if page.source.is_page else None,
        is_complete=not page.outputs.is_in_doubt,
        run=_inputs((r.used | r.used_outside, r.versions | r.libraries) for _, r in found.results),
        recorded=_inputs((recording.used, recording.versions) for recording in recordings),
    )


def _inputs(parts: Iterable[tuple[dict[str, str], dict[str, str]]]) -> Inputs:
    inputs = Inputs()
    for files, libraries in parts:
        inputs.files |= {name: digest[:_DIGEST_LENGTH] for name, digest in sorted(files.items())}
        inputs.libraries |= dict(sorted(libraries.items()))
    return inputs


def dump_index(
    pages: Mapping[str, Page],
    digests: Mapping[str, str],
    project: Project,
    address_of: Callable[[str], str],
) -> bytes:
    """Return the content of the site's index.

    Files that git does not track are left out, since even their names may be private.
    """
    root = project.root.resolve()
    tracked = git.tracked_files(git.top_level(root) or root)
    entries = {}
    for docname, page in pages.items():
        entry, address = index_entry(page, project), address_of(docname)
        entry.address = None if "#" in address else address
        for inputs in (entry.run, entry.recorded):
            names = sorted(inputs.files, key=lambda name: not name.endswith(".py"))[:_MOST_FILES]
            public = (name for name in names if tracked is None or absolute(root / name) in tracked)
            inputs.files = {name: inputs.files[name] for name in public}
        entries[docname] = dataclasses.asdict(entry)
    return dump_json({"version": 1, "pages": digests, "entries": entries})


def read_index(data: bytes, site: str) -> tuple[dict[str, str], dict[str, IndexEntry]]:
    """Return the digest of each page's download, and its entry."""
    try:
        index = json.loads(data)
        if index["version"] != 1:
            raise ValueError("another version")
        digests = decode(dict[str, str], index["pages"])
        entries = decode(dict[str, IndexEntry], index.get("entries", {}))
    except (KeyError, TypeError, ValueError, RecursionError):
        cause = f"{PAGES_INDEX} is damaged, or comes from a later nbpress"
        raise UsageError(Problem(site, cause, "build the site again, or upgrade nbpress")) from None
    for entry in entries.values():
        if entry.address:  # Quoted anew, so that it can name neither a scheme nor a host.
            entry.address = quote(unquote(entry.address).lstrip("/"))
    return digests, entries
