"""A finished site as one side of a diff: a folder or an address."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

from nbpress._base import limits
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import absolute
from nbpress._commands.diff.sides import DiffSide
from nbpress._page.page_outputs import PageOutputs, read_download
from nbpress._page.site_index import PAGES_INDEX, read_index

# Returns a file by its path in the site, or None if there is none.
FileReader = Callable[[str], bytes | None]

_TOO_OLD = "a site of nbpress 0.1 has none, so build that again"


class BuiltSite(DiffSide):
    def __init__(self, name: str, location: Path | str, read: FileReader, index: bytes) -> None:
        self.name = name
        self.location = location
        self.failures = {}
        self._read = read
        self._digests, self.entries = read_index(index, name)
        for docname in self._digests:
            parts = docname.replace("\\", "/").split("/")
            if not docname.isprintable() or {"", ".", ".."} & set(parts) or Path(docname).drive:
                cause = f"the site lists {docname[:80]!r}, which is no page's name"
                raise UsageError(Problem(name, cause, "build the site again"))

    def has_page(self, docname: str) -> bool:
        return docname in self._digests

    def outputs(self, docname: str) -> PageOutputs | None:
        if not self.has_page(docname):
            return None
        data = self._read(f"{docname}.ipynb")
        if data is None:
            cause = f"{docname}.ipynb is missing, though {PAGES_INDEX} lists it"
            raise UsageError(Problem(self.name, cause, "publish the whole of the built site"))
        return read_download(data, f"{self.name.rstrip('/')}/{docname}.ipynb")

    def digest(self, docname: str) -> str | None:
        # Files on disk are cheap to read, and may have changed since the index was written.
        if isinstance(self.location, Path):
            return None
        return self._digests.get(docname)

    def source_files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {docname: [] for docname in self._digests}
        return files | {docname: entry.sources for docname, entry in self.entries.items()}


def open_site(location: str, start: Path) -> BuiltSite:
    """Open the built site at an http(s) address, or in a folder relative to `start`."""
    if location.lower().startswith(("http://", "https://")):
        return _from_web(location, start)
    return _from_folder(start / Path(location).expanduser(), location)


def _from_web(address: str, start: Path) -> BuiltSite:
    from nbpress._commands.diff.web import Website

    website = Website(address, start)
    index = website.read(PAGES_INDEX)
    # Some servers answer with a web page for any file that they lack.
    if index is None or index.lstrip().startswith(b"<"):
        cure = f"give the top of a public site, with its language and version; {_TOO_OLD}"
        raise UsageError(Problem(website.address, f"{PAGES_INDEX} cannot be read there", cure))
    return BuiltSite(website.address, website.address, website.read, index)


def _from_folder(folder: Path, name: str) -> BuiltSite:
    cure = "name the folder that Sphinx wrote, such as docs/_build/html, or an http(s) address"
    if not folder.is_dir():
        raise UsageError(Problem(name, "there is no such folder", cure))
    read = functools.partial(_read_file, folder)
    index = read(PAGES_INDEX)
    if index is None:
        cause = f"this is not a built site, since it has no {PAGES_INDEX}"
        cure += f"; {_TOO_OLD}; for a branch of that name, write heads/{name}"
        raise UsageError(Problem(name, cause, cure))
    return BuiltSite(name, absolute(folder), read, index)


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
