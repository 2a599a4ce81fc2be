"""Compare pictures by how they look."""

from __future__ import annotations

import base64
import functools
import io
import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nbpress._compare.matching import matches
from nbpress._compare.tokens import tokenise

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MOST_PIXELS = 50_000_000
# In levels of one colour, out of 255, after each pixel is averaged with its neighbours.
_FAINT, _STRONG = 6, 44
_FEWEST_PIXELS = 30
_LETTER_RADIUS = 3


@dataclass(frozen=True)
class Raster:
    encoded: str
    """The file, in base 64."""


@dataclass(frozen=True)
class Drawing:
    shapes: str
    """An SVG file, as `markup.read` gives it."""


Picture = Raster | Drawing


def difference(old: Picture, new: Picture, tolerance: float) -> str | None:
    """Return words that follow "the picture", such as "looks different"; None if it does not."""
    if old == new:
        return None
    if isinstance(old, Drawing) and isinstance(new, Drawing):
        is_same = matches(tokenise(old.shapes), tokenise(new.shapes), tolerance)
        return None if is_same else "looks different"
    if isinstance(old, Drawing) or isinstance(new, Drawing):
        return "has another format"
    try:
        with warnings.catch_warnings(action="ignore"):
            return _raster_difference(old, new)
    except Exception:  # Pillow's decoders raise errors of many kinds.
        return "has other bytes, and is damaged or too large to look at"


def _raster_difference(old: Raster, new: Raster) -> str | None:
    for one, other in itertools.zip_longest(_frames(old), _frames(new)):
        if one is None or other is None:
            return "has another number of frames"
        # A figure that is cropped to its labels may come out a pixel or two larger.
        lengths = list(zip(one.size, other.size, strict=True))
        if any(abs(a - b) > min(2, a // 100) for a, b in lengths):
            return f"is {other.width} x {other.height} pixels, not {one.width} x {one.height}"
        shared = (0, 0, min(lengths[0]), min(lengths[1]))
        if _look_different(one.crop(shared), other.crop(shared)):
            return "looks different"
    return None


def _frames(picture: Raster) -> Iterator[Image]:
    """Yield each frame as it appears on white paper."""
    from PIL import Image, ImageSequence

    file = Image.open(io.BytesIO(base64.b64decode(picture.encoded)), formats=_FORMATS)
    for count, frame in enumerate(ImageSequence.Iterator(file), 1):
        if count * frame.width * frame.height > _MOST_PIXELS:
            raise ValueError("too many pixels")
        if frame.mode.startswith("I"):  # 16 bits, which a conversion would clip.
            frame = frame.convert("I").point(lambda level: level * (1 / 256))
        paper = Image.new("RGBA", frame.size, "white")
        yield Image.alpha_composite(paper, frame.convert("RGBA")).convert("RGB")


def _look_different(old: Image, new: Image) -> bool:
    """Antialiasing and an edge that moved by one pixel do not count. All else does.

    A share of all pixels would be the wrong measure: a thin curve or a digit covers very few.
    """
    from PIL import ImageChops, ImageFilter

    changed = ImageChops.difference(old, new).getbbox()
    if changed is None:
        return False
    fewest = min(_FEWEST_PIXELS, old.width * old.height // 100 + 1)
    left, top, right, bottom = changed
    margin = 2 * _LETTER_RADIUS
    box = (
        max(0, left - margin),
        max(0, top - margin),
        min(old.width, right + margin),
        min(old.height, bottom + margin),
    )
    old, new = (image.crop(box).filter(ImageFilter.BoxBlur(1)) for image in (old, new))
    # Ink or colour that the other picture has nowhere within a pixel: a curve moved, say.
    for one, other in ((old, new), (new, old)):
        too_light = ImageChops.subtract(one, functools.reduce(ImageChops.lighter, _shifts(other)))
        too_dark = ImageChops.subtract(functools.reduce(ImageChops.darker, _shifts(other)), one)
        if _above(ImageChops.lighter(too_light, too_dark), _FAINT).histogram()[255] >= fewest:
            return True
    # A patch the size of a letter that no shift makes equal: a 6 became an 8, say.
    patches = (
        _above(ImageChops.difference(old, shifted), _STRONG).filter(
            ImageFilter.BoxBlur(_LETTER_RADIUS)
        )
        for shifted in _shifts(new)
    )
    return functools.reduce(ImageChops.darker, patches).getbbox() is not None


def _shifts(image: Image) -> Iterator[Image]:
    """Yield the image as it is, and moved by one pixel in each direction."""
    for across, down in itertools.product((0, -1, 1), repeat=2):
        moved = image.copy()
        moved.paste(image, (across, down))
        yield moved


def _above(image: Image, level: int) -> Image:
    """Return a mask of the pixels in which some colour is above the level."""
    from PIL import ImageChops

    brightest = functools.reduce(ImageChops.lighter, image.split())
    return brightest.point([0] * (level + 1) + [255] * (255 - level))
