"""Rules about links to local files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nbpress._base.files import absolute, relative
from nbpress._lint import spelling
from nbpress._lint.model import Fault, Repair, shown
from nbpress._lint.page import Link, Page
from nbpress._markdown.targets import is_remote, locate, nearest_file, split_target

_HOST = re.compile(r"www\.|[\w.-]+\.(com|org|net|edu|gov|io|dev|ai)(/|$)")
_FILE_SUFFIX = re.compile(
    r"\.(ipynb|md|rst|py|html|txt|csv|json|ya?ml|toml|pdf|png|jpe?g|gif|svg|zip|np[yz])$", re.I
)


def file_spelling(link: Link) -> Iterator[Fault]:
    """A link names an existing file in a way that nbsphinx does not follow.

    nbsphinx needs the relative path of the page's source, with its suffix and no query. So a link
    may not name the text file of a Jupytext pair, the built `.html`, or a path from the root.

    ```markdown
    wrong: [the next lesson](other)
    right: [the next lesson](other.ipynb)
    ```
    """
    if not (file := linked_file(link)) or not file.is_file():
        return
    typed, folder = unquote(link.href.partition("#")[0]), link.page.path.parent
    is_exact = not typed.startswith("/") and absolute(folder / typed) == file
    # MyST takes the title of a page for a link without text, and prefers a label to a page.
    if link.page.is_myst and (
        not link.span.children or (not is_exact and typed.lower() in link.page.site.labels)
    ):
        return
    source = link.page.site.page_source(file)
    # A project that builds the text file of a pair still leads there from the .ipynb's name.
    if is_exact and (file == source or file.suffix == ".ipynb") and not link.href.endswith("_"):
        return
    path = relative(source, folder)
    cause = f'nbsphinx does not take "{shown(typed)}" for "{shown(path)}"'
    yield Fault(cause, repair=Repair(path=spelling.path(path)))


def unpublished_file(link: Link) -> Iterator[Fault]:
    """A link leads to something that exists, but that nbsphinx does not copy to the site.

    That is a folder, a file outside Sphinx's source folder and nbpress's mounts, or a file other
    than a page with a `#fragment` after it. If the `repository` setting names a project on GitHub
    or GitLab, `--fix` links to the committed file there.

    ```markdown
    wrong: [the helpers](../lib.py)
    right: [the helpers](https://github.com/OWNER/NAME/blob/HEAD/lib.py)
    ```
    """
    site = link.page.site
    if not (file := linked_file(link)):
        return
    path, fragment = split_target(link.href)
    if file.is_dir():
        if may_be_label(link):
            return
        cause = f'"{shown(path)}" is a folder, which the site cannot show'
    elif site.publishes(link.page.path) and not site.publishes(site.page_source(file)):
        cause = f'"{shown(path)}" lies outside the folders that the site is built from'
    elif fragment and not site.is_page(file) and file.suffix != ".md":
        cause = f'nbsphinx does not copy "{shown(path)}" when a fragment follows it'
    else:
        return
    if address := site.repository_page(file):
        yield Fault(cause, repair=Repair(path=address))
    else:
        cure = 'link to its page in the repository, as --fix does given the "repository" setting'
        yield Fault(cause, cure)


def missing_file(link: Link) -> Iterator[Fault]:
    """A link leads to a local file that does not exist.

    The finding gives the nearest match. Not reported are a file that a code cell saves, `x.ipynb`
    for a page `x` in another format, and in a MyST notebook a target that could be a label.

    ```markdown
    wrong: [the next lesson](othr.ipynb)
    right: [the next lesson](other.ipynb)
    ```
    """
    path = "" if is_remote(link.href) else split_target(link.href)[0]
    if (
        not path
        or linked_file(link)
        or _stands_for_a_page(link)
        or is_made_by_code(link.page, path)
    ):
        return
    cause = f'"{shown(path)}" is not found'
    if _HOST.match(path):
        yield Fault(cause, f'did you mean "https://{shown(link.href)}"?')
    elif re.fullmatch(r"[\w.+-]+@[\w-]+(\.[a-z]+)+", path):
        yield Fault(cause, f'did you mean "mailto:{shown(path)}"?')
    elif not may_be_label(link):
        yield Fault(cause, nearest_cure(link, path))


def _stands_for_a_page(link: Link) -> bool:
    """nbsphinx takes "x.ipynb" for the page "x", whatever the format of its source."""
    path, fragment = split_target(link.href)
    if not path.endswith(".ipynb"):
        return False
    wanted, site = absolute(link.page.path.parent / path), link.page.site
    prefix = wanted.name.removesuffix("ipynb")
    files = (file for file in site.beside(wanted) if file.name.startswith(prefix))
    return any(site.pair(file) or (file.suffix == ".rst" and not fragment) for file in files)


def is_made_by_code(page: Page, path: str) -> bool:
    """A file that the notebook saves is there by the time that the page is built."""
    name = posixpath.basename(path)
    whole_name = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])")
    return bool(name) and any(whole_name.search(line) for line in page.lines_that_save)


def may_be_label(link: Link) -> bool:
    return link.page.is_myst and not _FILE_SUFFIX.search(split_target(link.href)[0])


def linked_file(link: Link) -> Path | None:
    return None if is_remote(link.href) else find(link.page, split_target(link.href)[0])


def find(page: Page, path: str) -> Path | None:
    if not path.startswith("/"):
        return locate(path, page.path.parent) if path else None
    # Sphinx starts such a path at its source folder, and GitHub at the repository.
    roots = (page.site.project.docs, page.site.repository_root or page.site.project.root)
    return next(filter(None, (locate(path.lstrip("/"), root) for root in roots)), None)


def nearest_cure(link: Link, path: str) -> str:
    match = nearest_file(path.lstrip("/"), link.page.path.parent, link.page.site.files)
    return f'did you mean "{shown(match)}"?' if match else "correct the path, or add the file"
