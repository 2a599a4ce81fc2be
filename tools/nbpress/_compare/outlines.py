"""Draw a box around each place in which two pictures differ."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from nbpress._compare.model import Box

if TYPE_CHECKING:
    from PIL.Image import Image

_SQUARES = 24
"""Along the longer side. Changes in neighbouring squares are one place."""
_MOST_PLACES = 12

Pixels = tuple[int, int, int, int]
"""The left, top, right and bottom edge of a part of a picture."""


def places_in(mask: Image) -> list[Pixels]:
    """Return the separate places that a mask covers, or one around them all if they are many."""
    side = max(mask.size) // _SQUARES + 1
    places: list[Pixels] = []
    for top, left in itertools.product(range(0, mask.height, side), range(0, mask.width, side)):
        part = mask.crop((left, top, left + side, top + side)).getbbox()
        if not part:
            continue
        place = (part[0] + left, part[1] + top, part[2] + left, part[3] + top)
        while True:  # A place that has swallowed its neighbours may reach further ones.
            near = [other for other in places if _distance(place, other) < side]
            if not near:
                break
            places = [other for other in places if other not in near]
            place = _around([place, *near])
        places.append(place)
    return places if len(places) <= _MOST_PLACES else [_around(places)]


def _distance(one: Pixels, other: Pixels) -> int:
    """Return the gap between two rectangles, which is negative if they overlap."""
    return max(one[0] - other[2], other[0] - one[2], one[1] - other[3], other[1] - one[3])


def _around(places: list[Pixels]) -> Pixels:
    lefts, tops, rights, bottoms = zip(*places, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def boxes_on(picture: Image, places: list[Pixels], offset: tuple[int, int] = (0, 0)) -> list[Box]:
    """Return the places as shares of a picture whose corner lies at `offset` among them."""
    boxes = []
    for place in places:
        left, top, right, bottom = place
        box = Box(
            _share(left - offset[0], picture.width),
            _share(top - offset[1], picture.height),
            _share(right - offset[0], picture.width),
            _share(bottom - offset[1], picture.height),
        )
        if box.left < box.right and box.top < box.bottom:
            boxes.append(box)
    return boxes


def _share(pixels: int, length: int) -> float:
    """Return `pixels / length`, kept between 0 and 1."""
    return min(max(pixels / length, 0), 1)


def offsets(old: Image, new: Image) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return where to lay two pictures of other sizes on one sheet, so that they agree best.

    A figure that is cropped to its labels grows on the side where a label got wider.
    """
    across = _shifts(_profile(old, (old.width, 1)), _profile(new, (new.width, 1)))
    down = _shifts(_profile(old, (1, old.height)), _profile(new, (1, new.height)))
    return (across[0], down[0]), (across[1], down[1])


def _profile(picture: Image, size: tuple[int, int]) -> bytes:
    """Return the mean lightness of each column of pixels, or of each row."""
    from PIL.Image import Resampling

    return picture.convert("L").resize(size, Resampling.BOX).tobytes()


def _shifts(one: bytes, other: bytes) -> tuple[int, int]:
    """Return how far to shift each profile. Only the shorter one moves."""
    from PIL import Image, ImageChops, ImageStat

    if len(one) > len(other):
        shift_of_other, shift_of_one = _shifts(other, one)
        return shift_of_one, shift_of_other

    def disagreement(shift: int) -> float:
        strips = (Image.frombytes("L", (len(one), 1), each) for each in (one, other[shift:]))
        return ImageStat.Stat(ImageChops.difference(*strips)).sum[0]

    return min(range(len(other) - len(one) + 1), key=disagreement), 0
