"""Local files that raw HTML refers to, such as a video, which no renderer copies."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from pathlib import Path

from nbpress._markdown.targets import PAGE_SUFFIXES, is_remote
from nbpress._notebooks.model import Cell
from nbpress._page.links import Linker, Unresolved

_TAG = re.compile(r"<(?:audio|embed|iframe|img|object|source|track|video)\s[^<>]*", re.IGNORECASE)
_TARGET = re.compile(r"""\s(?:src|poster|data)\s*=\s*["']([^"'<>]{1,1000})["']""", re.IGNORECASE)


def embedded_files(cell: Cell, origin: Path, linker: Linker) -> Iterator[tuple[str, Path]]:
    """Yield each file with its place in the site, where the HTML's relative path finds it."""
    texts = [output.get("data", {}).get("text/html") for output in cell.outputs]
    texts.append(None if cell.kind == "code" else re.sub(r"(?i)<img\b", "", cell.source))
    tags = (tag for text in texts if isinstance(text, str) for tag in _TAG.findall(text))
    for target in (html.unescape(target) for tag in tags for target in _TARGET.findall(tag)):
        try:
            file = None if is_remote(target) else linker.image(target, origin)
        except Unresolved:  # It may be an example, or a page that Sphinx makes.
            continue
        if (
            file
            and (published := linker.project.site_path(file))
            and file.suffix not in PAGE_SUFFIXES
        ):
            yield published, file
