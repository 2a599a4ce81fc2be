"""`nbpress run --into`: write each page's download, and the files that it refers to."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path
from urllib.parse import quote, unquote

from nbpress._base.errors import Problem, UsageError, counted, first_few
from nbpress._base.files import (
    OUTPUT_MARK,
    Json,
    digest,
    dump_json,
    is_inside,
    listed_outputs,
    write_atomically,
)
from nbpress._commands import console
from nbpress._markdown.scan import Document
from nbpress._markdown.targets import split_target
from nbpress._notebook.model import Cell
from nbpress._notebook.read import from_json
from nbpress._page.assemble import assemble
from nbpress._page.callouts import with_callouts
from nbpress._page.links import Address, FileLink, Linker, PageLink
from nbpress._page.pipeline import without_tests
from nbpress._page.resolve import Resolver
from nbpress._page.survey import Survey
from nbpress._page.verdict import verdict_of
from nbpress._project.project import Project


def check_folder(folder: Path, project: Project) -> None:
    """Refuse, before anything runs, a folder whose files would be taken for the author's."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(Problem(f"--into {folder}", "this is a file", "name a folder"))
    own = [project.docs, *project.mounts.values(), *(source.path for source in project.sources)]
    if any(is_inside(path, folder) for path in own):
        cause = "your own notebooks are in that folder"
        raise UsageError(Problem(f"--into {folder}", cause, "name a folder just for the results"))


def write_into(folder: Path, project: Project, surveys: list[Survey]) -> str:
    """Write the pages that a build would publish, and return a line that says so."""
    built = [without_tests(found) for found in surveys if found.source.is_page]
    built = [found for found in built if not verdict_of(found).build_errors]
    linker = Linker(project)
    files: dict[str, bytes] = {}
    for docname, page in assemble(project, built).items():
        download = with_callouts(page.download())
        resolver = Resolver(page.plan.notebook, linker)
        _point_at_copies(download, posixpath.dirname(docname), resolver)
        for problem in resolver.problems:
            console.warn(str(problem))
        files[f"{docname}.ipynb"] = dump_json(download)
        for name, original in resolver.files.items():
            if original.suffix != ".ipynb":  # It is no page, and may hold what a page removes.
                files[name] = original.read_bytes()

    try:
        _replace_files(folder, files, is_complete=len(surveys) == len(project.sources))
    except OSError as error:
        cause = f"{error.filename} cannot be written ({error.strerror})"
        raise UsageError(Problem(f"--into {folder}", cause, "name another folder")) from None
    return f"wrote {counted(len(built), 'notebook')} into {folder}"


def _replace_files(folder: Path, files: dict[str, bytes], is_complete: bool) -> None:
    """Change only what an earlier run wrote. If `is_complete`, delete the rest of that."""
    earlier = listed_outputs(folder)
    earlier = {name: earlier[name] for name in earlier if is_inside(folder / name, folder)}
    outdated = earlier.keys() - files.keys() if is_complete else set()
    in_the_way = [name for name in (*files, *outdated) if not _is_ours(folder, name, earlier)]
    if in_the_way:
        names = first_few(sorted(in_the_way))
        cause = f"it has files that were edited there, or that nbpress did not write ({names})"
        cure = "move or delete them, or name another folder"
        raise UsageError(Problem(f"--into {folder}", cause, cure))

    written = {name: [digest(content)] for name, content in files.items()}
    # List both versions of each file first, so that an interrupted run can be repeated.
    both = {name: earlier.get(name, []) + written.get(name, []) for name in earlier | written}
    _write_list(folder, both)
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in outdated:
        (folder / name).unlink(missing_ok=True)
    _write_list(folder, written if is_complete else earlier | written)


def _is_ours(folder: Path, name: str, earlier: dict[str, list[str]]) -> bool:
    """Return True if the name is free, or its file is still as an earlier run wrote it."""
    path = folder / name
    if not is_inside(path, folder) or path.is_symlink():
        return False
    if not path.exists():
        return True
    return path.is_file() and digest(path.read_bytes()) in earlier.get(name, [])


def _write_list(folder: Path, digests: dict[str, list[str]]) -> None:
    """No command takes the files in this list for the author's."""
    if digests:
        write_atomically(folder / OUTPUT_MARK, dump_json(dict(sorted(digests.items()))))
    else:  # An empty list would claim the whole folder.
        (folder / OUTPUT_MARK).unlink(missing_ok=True)


def _point_at_copies(download: Json, page_folder: str, resolver: Resolver) -> None:
    """Have the resolver note each file that the notebook names, and give those their new paths."""
    source = resolver.notebook
    shown = from_json(download, source.path, source.name)
    documents = resolver.linker.scan(shown).documents
    for cell in shown.cells:
        entry = download["cells"][cell.number - 1]
        for output in entry.get("outputs", []):
            if markup := output.get("data", {}).get("text/html"):
                moved = resolver.with_published_files(markup, page_folder)
                output["data"] = output["data"] | {"text/html": moved}
        if cell.number in documents:
            entry["source"] = _with_new_paths(cell, documents[cell.number], page_folder, resolver)


def _with_new_paths(cell: Cell, document: Document, page_folder: str, resolver: Resolver) -> str:
    """Return the cell's Markdown, with its links and images leading to their copies."""
    text = cell.source
    # The download has cells added for notices. Messages must give the number in the author's file.
    original = next((each for each in resolver.notebook.cells if each.source == text), cell)
    for token in document.inline_tokens():
        if token.type == "jupyter_image":
            target = str(token.attrs["src"])
            address = _image_address(target, original, page_folder, resolver)
        elif token.type == "jupyter_link_open":
            target = str(token.attrs["href"])
            address = _link_address(target, original, page_folder, resolver)
        else:
            continue
        if address and unquote(address) != unquote(target):
            text = _with_target_replaced(text, target, address)
    for block in document.blocks:
        text = text.replace(block.text, resolver.with_published_files(block.text, page_folder))
    return text


def _image_address(target: str, cell: Cell, page_folder: str, resolver: Resolver) -> str | None:
    file = resolver.image(target, cell)
    if not isinstance(file, Path) or not file.is_file():
        return None
    published = resolver.linker.place_in_site(file)
    resolver.files[published] = file
    return _way_to(published, page_folder)


def _link_address(target: str, cell: Cell, page_folder: str, resolver: Resolver) -> str | None:
    link = resolver.link(target, cell)
    notebooks = resolver.linker.notebooks
    path, fragment = split_target(target)
    if isinstance(link, Address):
        return link.href
    # "next.html" and "next" are written for the site, and stay as they are.
    names_a_source = posixpath.splitext(path)[1] not in ("", ".html")
    if isinstance(link, FileLink):
        published = link.published
    elif isinstance(link, PageLink) and names_a_source and link.docname in notebooks:
        published = f"{link.docname}.ipynb"
    else:
        return None
    address = _way_to(published, page_folder)
    return f"{address}#{fragment}" if fragment else address


def _way_to(published: str, page_folder: str) -> str:
    return quote(posixpath.relpath(f"/{published}", f"/{page_folder}"))


def _with_target_replaced(text: str, target: str, address: str) -> str:
    """Replace it where it follows "](" or the "]:" of a definition, and so not in prose."""
    spellings = "|".join(map(re.escape, {target, unquote(target)}))
    pattern = rf"(\](?:\(|:)\s*<?)(?:{spellings})(?=[\s)>]|$)"
    return re.sub(pattern, lambda found: found[1] + address, text)
