"""Local files that raw HTML refers to, such as a video or the target of a `FileLink`."""

from __future__ import annotations

import html
import posixpath
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from nbpress._markdown.targets import PAGE_SUFFIXES, is_remote
from nbpress._page.links import Broken
from nbpress._page.resolve import Resolver

_TAG = re.compile(r"<(?:a|audio|embed|iframe|img|object|source|track|video)\s[^<>]*", re.IGNORECASE)
_TARGET = re.compile(
    r"""(\s(?:src|href|poster|data)\s*=\s*["'])([^"'<>#?]{1,1000})(?=["'#?])""", re.IGNORECASE
)


def with_targets(markup: str, new_target: Callable[[str], str | None]) -> str:
    """Replace each local path in the HTML for which `new_target` gives an address."""

    def replace(found: re.Match[str]) -> str:
        target = html.unescape(found[2])
        address = None if is_remote(target) else new_target(unquote(target))
        return found[1] + address if address else found[0]

    return _TAG.sub(lambda tag: _TARGET.sub(replace, tag[0]), markup)


def with_published_files(markup: str, resolver: Resolver, folder: str) -> str:
    """Have the files copied, and point the HTML at the copies. `folder` is the page's own."""
    linker = resolver.linker

    def copy_of(path: str) -> str | None:
        file = linker.image(quote(path), resolver.notebook.path)
        if isinstance(file, Broken):  # It may be an example, or a page that Sphinx makes.
            return None
        if file.suffix in PAGE_SUFFIXES or file in linker.project.source_by_path:
            return None
        published = linker.place_in_site(file)
        resolver.files[published] = file
        return quote(posixpath.relpath(f"/{published}", f"/{folder}"))

    return with_targets(markup, copy_of)
