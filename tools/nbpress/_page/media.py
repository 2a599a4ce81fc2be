"""Local files that raw HTML refers to, such as a video or the target of a `FileLink`."""

from __future__ import annotations

import html
import posixpath
import re
from urllib.parse import quote

from nbpress._markdown.targets import PAGE_SUFFIXES, is_remote
from nbpress._page.links import Unresolved
from nbpress._page.resolve import Resolver

_TAG = re.compile(r"<(?:a|audio|embed|iframe|img|object|source|track|video)\s[^<>]*", re.IGNORECASE)
_TARGET = re.compile(
    r"""(\s(?:src|href|poster|data)\s*=\s*["'])([^"'<>#?]{1,1000})(?=["'#?])""", re.IGNORECASE
)


def with_published_files(markup: str, resolver: Resolver, folder: str) -> str:
    """Have the files copied, and point the HTML at the copies. `folder` is the page's own."""
    linker = resolver.linker

    def point_at_copy(found: re.Match[str]) -> str:
        target = html.unescape(found[2])
        try:
            file = None if is_remote(target) else linker.image(target, resolver.notebook.path)
        except Unresolved:  # It may be an example, or a page that Sphinx makes.
            file = None
        if file is None or file.suffix in PAGE_SUFFIXES or file in linker.project.source_by_path:
            return found[0]
        published = linker.place_in_site(file)
        resolver.files[published] = file
        return found[1] + quote(posixpath.relpath(f"/{published}", f"/{folder}"))

    return _TAG.sub(lambda tag: _TARGET.sub(point_at_copy, tag[0]), markup)
