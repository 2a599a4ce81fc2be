"""List and read the notebooks of a site: a folder, an address, or the project as it runs now."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import limits
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import digest, dump_json
from nbpress._page.assemble import PAGES_INDEX, Page

# Returns a file by its path in the site, or None if there is none.
FileReader = Callable[[str], bytes | None]

_SEARCH_INDEX = "searchindex.js"
_NOT_PAGES = ("_downloads", "_images", "_sources", "_static", "doctrees", "jupyter_execute")


@dataclass(frozen=True)
class BuiltSite:
    name: str
    digests: Mapping[str, str | None]
    """Every page that may offer a notebook, with the notebook's digest where that is known."""
    read: FileReader

    def notebook(self, docname: str) -> bytes | None:
        found = self.read(f"{docname}.ipynb") if docname in self.digests else None
        if found is None and self.digests.get(docname):
            cause = f"{docname}.ipynb is missing, though {PAGES_INDEX} lists it"
            raise UsageError(Problem(self.name, cause, "publish the whole of the built site"))
        return found


def open_site(location: str, start: Path) -> BuiltSite:
    """A folder is looked for from `start`."""
    if location.lower().startswith(("http://", "https://")):
        return _from_web(location, start)
    return _from_folder(start / Path(location).expanduser(), location)


def from_published(published: Mapping[str, Page], name: str) -> BuiltSite:
    def read(path: str) -> bytes:
        return dump_json(published[path.removesuffix(".ipynb")].download())

    return BuiltSite(
        name, {docname: digest(read(f"{docname}.ipynb")) for docname in published}, read
    )


def _from_web(address: str, start: Path) -> BuiltSite:
    from nbpress._commands.diff.web import Website

    website = Website(address, start)
    digests = _listed_pages(website.read, website.address)
    if digests is None:
        cause = f"neither {PAGES_INDEX} nor {_SEARCH_INDEX} can be read there"
        cure = "give the address of the top of a public site, with its language and version"
        raise UsageError(Problem(website.address, cause, cure))
    return BuiltSite(website.address, digests, website.read)


def _from_folder(folder: Path, name: str) -> BuiltSite:
    cure = "name the folder that Sphinx wrote, such as docs/_build/html, or an http(s) address"
    if not folder.is_dir():
        raise UsageError(Problem(name, "there is no such folder", cure))
    read = functools.partial(_read_file, folder)
    listed = _listed_pages(read, name)
    docnames = list(listed) if listed is not None else _notebooks_in(folder)
    if listed is None and not docnames:
        raise UsageError(Problem(name, "this is not a built site", cure))
    # Files on disk are cheap to read, and may have changed since the index was written.
    return BuiltSite(name, dict.fromkeys(docnames), read)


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


def _listed_pages(read: FileReader, name: str) -> dict[str, str | None] | None:
    """Go by our index. Sites of nbpress 0.1.0 lack it, but Sphinx's search lists every page."""
    pages: dict[str, str | None] | None = None
    index = read(PAGES_INDEX)
    # Some servers answer with a web page for any file that they lack.
    if index is not None and not index.lstrip().startswith(b"<"):
        pages = _parse_index(index, name)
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
    return pages


def _parse_index(data: bytes, name: str) -> dict[str, str | None]:
    with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError, RecursionError):
        index = json.loads(data)
        if index["version"] == 1:
            return {docname: str(value) for docname, value in index["pages"].items()}
    cause = f"{PAGES_INDEX} is damaged, or comes from a later nbpress"
    raise UsageError(Problem(name, cause, "build the site again, or upgrade nbpress"))


def _notebooks_in(folder: Path) -> list[str]:
    """For a site without search, such as a single page. Sources and their parents are no site."""
    if (folder / "conf.py").exists() or any(folder.glob(f"**/{_SEARCH_INDEX}")):
        return []
    paths = (file.relative_to(folder) for file in folder.glob("**/*.ipynb"))
    return [
        path.with_suffix("").as_posix()
        for path in paths
        if not any(part in _NOT_PAGES or part.startswith(".") for part in path.parts)
    ]
