"""A finished site as one side of a diff: a folder or an address."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable
from pathlib import Path

from nbpress._base import limits
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import absolute
from nbpress._commands.diff.sides import Download, Side, read_download
from nbpress._page.site_index import PAGES_INDEX, IndexEntry, read_index

# Returns a file by its path in the site, or None if there is none.
FileReader = Callable[[str], bytes | None]

_SEARCH_INDEX = "searchindex.js"
_NOT_PAGES = ("_downloads", "_images", "_sources", "_static", "doctrees", "jupyter_execute")


Listing = tuple[dict[str, str | None], dict[str, IndexEntry]]
"""A site's `digests` and `entries`."""


class BuiltSite(Side):
    def __init__(self, name: str, location: Path | str, read: FileReader, listing: Listing) -> None:
        self.name, self.location, self._read = name, location, read
        (self.digests, self.entries), self.failures = listing, {}

    def download(self, docname: str) -> Download | None:
        data = self._read(f"{docname}.ipynb") if docname in self.digests else None
        if data is not None:
            return read_download(data, f"{self.name.rstrip('/')}/{docname}.ipynb")
        if self.digests.get(docname):
            cause = f"{docname}.ipynb is missing, though {PAGES_INDEX} lists it"
            raise UsageError(Problem(self.name, cause, "publish the whole of the built site"))
        return None


def open_site(location: str, start: Path) -> BuiltSite:
    """A folder is looked for from `start`."""
    if location.lower().startswith(("http://", "https://")):
        return _from_web(location, start)
    return _from_folder(start / Path(location).expanduser(), location)


def _from_web(address: str, start: Path) -> BuiltSite:
    from nbpress._commands.diff.web import Website

    website = Website(address, start)
    listing = _listed_pages(website.read, website.address)
    if listing is None:
        cause = f"neither {PAGES_INDEX} nor {_SEARCH_INDEX} can be read there"
        cure = "give the address of the top of a public site, with its language and version"
        raise UsageError(Problem(website.address, cause, cure))
    return BuiltSite(website.address, website.address, website.read, listing)


def _from_folder(folder: Path, name: str) -> BuiltSite:
    cure = "name the folder that Sphinx wrote, such as docs/_build/html, or an http(s) address"
    if not folder.is_dir():
        raise UsageError(Problem(name, "there is no such folder", cure))
    read = functools.partial(_read_file, folder)
    listing = _listed_pages(read, name)
    docnames, entries = listing or (_notebooks_in(folder), {})
    if listing is None and not docnames:
        cure += f"; for a branch of that name, write heads/{name}"
        raise UsageError(Problem(name, "this is not a built site", cure))
    # Files on disk are cheap to read, and may have changed since the index was written.
    return BuiltSite(name, absolute(folder), read, (dict.fromkeys(docnames), entries))


def _read_file(folder: Path, path: str) -> bytes | None:
    file = folder / path
    try:
        if file.stat().st_size > limits.FILE_BYTES:
            raise OSError(0, f"over {limits.FILE_BYTES // limits.MEGABYTE} MB")
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
        raise UsageError(Problem(str(file), cause, "check the file and its permissions")) from None


def _listed_pages(read: FileReader, name: str) -> Listing | None:
    """Go by our index. Sites of nbpress 0.1.0 lack it, but Sphinx's search lists every page."""
    pages: dict[str, str | None] | None = None
    entries: dict[str, IndexEntry] = {}
    index = read(PAGES_INDEX)
    # Some servers answer with a web page for any file that they lack.
    if index is not None and not index.lstrip().startswith(b"<"):
        digests, entries = read_index(index, name)
        pages = dict(digests)
    elif search := read(_SEARCH_INDEX):
        with contextlib.suppress(KeyError, TypeError, ValueError, RecursionError):
            listing = json.loads(search.partition(b"(")[2].rpartition(b")")[0])
            files = zip(listing["docnames"], listing["filenames"], strict=True)
            pages = {str(docname): None for docname, file in files if file[-4:] != ".rst"}
    for docname in pages or ():
        parts = docname.replace("\\", "/").split("/")
        if not docname.isprintable() or {"", ".", ".."} & set(parts) or Path(docname).drive:
            cause = f"the site lists {docname[:80]!r}, which is no page's name"
            raise UsageError(Problem(name, cause, "build the site again"))
    return None if pages is None else (pages, entries)


def _notebooks_in(folder: Path) -> list[str]:
    """List a site that has no search index. A folder of sources, or of sites, gives nothing."""
    if (folder / "conf.py").exists() or any(folder.glob(f"**/{_SEARCH_INDEX}")):
        return []
    paths = (file.relative_to(folder) for file in folder.glob("**/*.ipynb"))
    return [
        path.with_suffix("").as_posix()
        for path in paths
        if not any(part in _NOT_PAGES or part.startswith(".") for part in path.parts)
    ]
