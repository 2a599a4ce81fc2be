"""Choose alt texts that keep images apart.

pandoc names an image by its alt text, and numbers those whose text is empty or taken. It starts
afresh in each cell, whereas the names must be unique in the notebook.
"""

from __future__ import annotations

import collections
import itertools
from pathlib import PurePosixPath

from nbpress._markdown.spans import Span
from nbpress._markdown.targets import split_target

_NUMBERED = ""


def alt_text(image: Span) -> str:
    return " ".join(image.attrs.get("alt", "").split())


def substitutes(images: list[tuple[int, Span, str]]) -> dict[tuple[int, int], str]:
    """Take each image with its cell and its link's target. Only linked ones are given new texts."""
    taken = {alt_text(image).casefold() for _, image, _ in images}
    counters: dict[str, itertools.count[int]] = collections.defaultdict(lambda: itertools.count(2))
    cells_by_name: dict[str, set[int]] = collections.defaultdict(set)
    first_in_cell: dict[tuple[int, str], tuple[str, str]] = {}
    chosen = {}
    for cell, image, href in sorted(images, key=lambda entry: bool(entry[2])):
        alt, shows = alt_text(image), (image.attrs["src"], href)
        is_repeat = first_in_cell.setdefault((cell, alt), shows) != shows
        names = {alt, _NUMBERED} if is_repeat else {alt}
        if href and any(other != cell for name in names for other in cells_by_name[name]):
            new = stem = alt or _name_of_file(image)
            while new.casefold() in taken:
                new = f"{stem} ({next(counters[stem])})"
            taken.add(new.casefold())
            chosen[cell, image.start] = new
        else:
            for name in names:
                cells_by_name[name].add(cell)
    return chosen


def _name_of_file(image: Span) -> str:
    source = "" if image.attrs["src"].startswith("data:") else split_target(image.attrs["src"])[0]
    return " ".join(PurePosixPath(source).stem.split()) or "image"
