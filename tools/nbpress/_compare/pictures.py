"""Compare pictures by how they look."""

from __future__ import annotations

import base64
import dataclasses
import functools
import io
import itertools
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from nbpress._base.files import digest
from nbpress._compare import markup
from nbpress._compare.matching import Matcher
from nbpress._compare.model import (
    MOST_RUNS,
    Box,
    Comparison,
    Picture,
    PictureDifference,
    Rules,
)
from nbpress._compare.outlines import Pixels, boxes_on, offsets, places_in
from nbpress._compare.tokens import tokenise

if TYPE_CHECKING:
    from PIL.Image import Image

_SVG = "image/svg+xml"
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MATPLOTLIB = re.compile(rb"[Mm]atplotlib v(?:ersion)? ?(\d[\w.+]{0,40}),")  # In a PNG or an SVG.
_MOST_PIXELS = 50_000_000
# In levels of one colour, out of 255, after each pixel is averaged with its neighbours.
_FAINT, _STRONG = 6, 44
_FEWEST_PIXELS = 30
_LETTER_RADIUS = 3
# Under this blur, a redrawn label differs by up to 19 levels, and other tick labels by 30 or more.
_LETTER_BLUR, _LETTER_LEVEL = 1.5, 24
_MOST_MARGIN_CHANGE = 12  # In pixels, for a figure that is cropped to its labels.
# Between pictures that vary, the size or the mean colour has changed if the sides are this far
# apart, and `_TIMES_THE_SPREAD` times as far as the runs of one side are from each other.
_SIZE_SHARE, _COLOUR_LEVELS, _TIMES_THE_SPREAD = 0.15, 64, 10

Versions = tuple[Picture, ...]
"""One picture, as each run of a side drew it."""


class _Traits(NamedTuple):
    """What tends to stay the same in a picture of random data."""

    size: tuple[float, ...]
    colour: tuple[float, ...]
    """The mean of red, green and blue. Empty for a drawing."""


def compare_pictures(
    old: list[list[Picture]], new: list[list[Picture]], rules: Rules
) -> Comparison:
    """Compare the pictures of a cell, given those of each run.

    Of a picture that varies, only the size and the mean colour are compared, since random points
    fall elsewhere in a third run.
    """
    if any(len(set(map(len, side))) > 1 for side in (old, new)):
        return Comparison(varied=["the number of pictures"], is_compared=False)
    differ = functools.cache(functools.partial(_difference, rules=rules.across_machines))

    def varies(versions: Versions) -> bool:
        return any(differ(versions[0], other) for other in versions[1:])

    def changed(before: Versions, after: Versions) -> PictureDifference | None:
        # A picture that repeated byte for byte and now varies has changed: it has lost its seed.
        was_fixed = len(before) > 1 and len(set(before)) == 1
        if varies(before) or (varies(after) and not was_fixed):
            return _difference_in_traits(before, after)
        found = differ(before[0], after[0])
        always_differs = all(differ(*pair) for pair in itertools.product(before, after))
        return found if always_differs else None

    before, after = list(zip(*old, strict=True)), list(zip(*new, strict=True))
    tail = _unchanged_at_end(before, after, changed)

    found = Comparison(is_compared=False)
    heads = before[: len(before) - tail], after[: len(after) - tail]
    for number, (one, other) in enumerate(itertools.zip_longest(*heads), 1):
        difference: PictureDifference | None
        if one and other:
            difference = changed(one, other)
            is_steady = not (varies(one) or varies(other))
            if not difference and is_steady and _differs_faintly(one, other):
                if rules.is_exact and not rules.leeway:
                    how = "looks the same, but is not drawn exactly alike"
                    difference = PictureDifference(one[0], other[0], how, kind="pixels")
                else:
                    found.excused += 1
        elif one:
            difference = PictureDifference(one[0], None, "is gone")
        else:
            difference = PictureDifference(None, other[0], "is new")
        if difference:
            found.differences.append(
                dataclasses.replace(
                    difference, number=number, count=len(after), old_count=len(before)
                )
            )
            # Runs that differ faintly, as error bars may, can look alike by chance.
            repeats = all(len(set(versions)) == 1 for versions in (one, other) if versions)
            is_sure = repeats and difference.kind != "pixels"
            found.runs_needed = max(found.runs_needed, 2 if is_sure else MOST_RUNS)
        elif varies(one) or varies(other):
            found.varied.append(f"picture {number}" if len(after) > 1 else "the picture")
        else:
            found.is_compared = True
    return found


def _unchanged_at_end(
    before: list[Versions],
    after: list[Versions],
    changed: Callable[[Versions, Versions], PictureDifference | None],
) -> int:
    """Count the last pictures that still correspond, where an earlier picture came or went."""
    if len(before) == len(after):
        return 0
    count = 0
    for one, other in zip(reversed(before), reversed(after), strict=False):
        if changed(one, other):
            break
        count += 1
    if count and not any(map(changed, before, after)):
        return 0  # They correspond from the start too, so it is the last that came or went.
    return count


def _differs_faintly(before: Versions, after: Versions) -> bool:
    """Return True if each side always draws exactly the same, and the two sides do not."""
    if {*before} & {*after}:
        return False
    old = {_drawn(picture) for picture in set(before)}
    new = {_drawn(picture) for picture in set(after)}
    return len(old) == len(new) == 1 and old != new


def _drawn(picture: Picture) -> str:
    """Return what tells a picture from any other, without its file's date, ids or compression."""
    if picture.mime == _SVG:
        return _shapes(picture)
    try:
        with warnings.catch_warnings(action="ignore"):
            return " ".join(f"{frame.size} {digest(frame.tobytes())}" for frame in _frames(picture))
    except Exception:  # Pillow's decoders raise errors of many kinds.
        return picture.encoded


def _difference_in_traits(before: Versions, after: Versions) -> PictureDifference | None:
    """Compare the size and the mean colour of a picture that varies, where those are steady."""
    if len({picture.mime for picture in (*before, *after)}) > 1:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            old, new = list(map(_traits, before)), list(map(_traits, after))
    except Exception:  # Pillow's decoders raise errors of many kinds.
        return None
    old_sizes, new_sizes = [each.size for each in old], [each.size for each in new]
    least = [_SIZE_SHARE * length for length in map(max, old_sizes[0], new_sizes[0])]
    if _are_apart(old_sizes, new_sizes, least):
        now = "{:g} x {:g}".format(*new_sizes[0])
        then = "{:g} x {:g}".format(*old_sizes[0])
        return PictureDifference(before[0], after[0], f"is {now} in size, not {then}")
    old_colours, new_colours = [each.colour for each in old], [each.colour for each in new]
    if _are_apart(old_colours, new_colours, [_COLOUR_LEVELS] * len(old_colours[0])):
        return PictureDifference(before[0], after[0], "has other colours")
    return None


def _traits(picture: Picture) -> _Traits:
    """Return the size and mean colour. Raises for a damaged picture, or an SVG with no size."""
    from PIL import ImageStat

    if picture.mime == _SVG:
        root = re.findall(r"<svg [^<>]*+>", _shapes(picture))[0]
        lengths = (re.findall(rf" {name}= *([\d.]+)", root)[0] for name in ("width", "height"))
        return _Traits(tuple(map(float, lengths)), ())
    frame = next(_frames(picture))
    return _Traits(frame.size, tuple(ImageStat.Stat(frame).mean))


def _are_apart(
    old: list[tuple[float, ...]], new: list[tuple[float, ...]], least: Sequence[float]
) -> bool:
    """Return True if, in some measure, the sides are further apart than `least` and chance."""
    for index, least_gap in enumerate(least):
        before, after = [run[index] for run in old], [run[index] for run in new]
        gap = max(min(before) - max(after), min(after) - max(before))
        spread = max(max(before) - min(before), max(after) - min(after))
        if gap > max(least_gap, _TIMES_THE_SPREAD * spread):
            return True
    return False


def _difference(old: Picture, new: Picture, rules: Rules) -> PictureDifference | None:
    """Return how two pictures differ, or None if they look the same."""
    differs = functools.partial(PictureDifference, old, new)
    if old.encoded == new.encoded:
        return None
    if old.mime == new.mime == _SVG:
        one, other = (tokenise(_shapes(picture).split("\n")) for picture in (old, new))
        if Matcher(rules).matches(one, other):
            return None
        return _with_upgrade_named(differs("looks different"), old, new)
    if _SVG in (old.mime, new.mime):
        return differs("has another format")
    try:
        with warnings.catch_warnings(action="ignore"):
            found = _raster_difference(old, new)
            return _with_upgrade_named(found, old, new) if found else None
    except Exception:  # Pillow's decoders raise errors of many kinds.
        return differs("has other bytes, and is damaged or too large to look at")


def _with_upgrade_named(found: PictureDifference, old: Picture, new: Picture) -> PictureDifference:
    """Another Matplotlib moves labels and legends, so it is the first suspect."""
    then, now = _matplotlib_version(old), _matplotlib_version(new)
    if not then or not now or then == now:
        return found
    how = f"{found.how}, and was drawn by Matplotlib {now}, not {then}"
    return dataclasses.replace(found, how=how)


def _matplotlib_version(picture: Picture) -> str:
    signature = _MATPLOTLIB.search(base64.b64decode(picture.encoded))
    return signature[1].decode() if signature else ""


def _shapes(drawing: Picture) -> str:
    """Return an SVG drawing as text, with a line for each shape."""
    read = markup.read(base64.b64decode(drawing.encoded).decode(errors="replace"))
    return f"{read.styled_text or read.text}\n{read.scripts}"


def _raster_difference(old: Picture, new: Picture) -> PictureDifference | None:
    """Return how the first frame that looks different differs, or None if none does."""
    differs = functools.partial(PictureDifference, old, new)
    for one, other in itertools.zip_longest(_frames(old), _frames(new)):
        if one is None or other is None:
            return differs("has another number of frames")
        # A figure that is cropped to its labels may come out a pixel or two larger.
        lengths = list(zip(one.size, other.size, strict=True))
        shared = (0, 0, min(lengths[0]), min(lengths[1]))
        if any(abs(a - b) > min(2, a // 100) for a, b in lengths):
            size = f"is {other.width} x {other.height} pixels, not {one.width} x {one.height}"
            found = differs(size, *_boxes_at_other_sizes(one, other))
        else:
            places = _changed_places(one.crop(shared), other.crop(shared))
            if not places:
                continue
            found = differs("looks different", boxes_on(one, places), boxes_on(other, places))
        if _differs_only_in_lettering(one, other):
            return differs("differs only in how its text is drawn", kind="lettering")
        return found
    return None


def _boxes_at_other_sizes(old: Image, new: Image) -> tuple[list[Box], list[Box]]:
    """Return boxes around what differs in pictures of unequal size, or none if one was scaled."""
    from PIL import Image

    size = max(old.width, new.width), max(old.height, new.height)
    if size[0] * size[1] > _MOST_PIXELS:
        return [], []
    old_offset, new_offset = offsets(old, new)
    sheets = []
    for picture, offset in ((old, old_offset), (new, new_offset)):
        sheets.append(Image.new("RGB", size, picture.getpixel((0, 0))))
        sheets[-1].paste(picture, offset)
    places = _changed_places(*sheets)
    covered = sum((right - left) * (bottom - top) for left, top, right, bottom in places)
    if 2 * covered > size[0] * size[1]:
        return [], []
    return boxes_on(old, places, old_offset), boxes_on(new, places, new_offset)


def _frames(picture: Picture) -> Iterator[Image]:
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


def _changed_places(old: Image, new: Image) -> list[Pixels]:
    """Return the rectangles in which two pictures of one size look different.

    Antialiasing and an edge that moved by one pixel do not count. All else does.

    A share of all pixels would be the wrong measure: a thin curve or a digit covers very few.
    """
    from PIL import Image, ImageChops, ImageFilter

    size = new.size
    changed = ImageChops.difference(old, new).getbbox()
    if changed is None:
        return []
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
    # A patch the size of a letter that no shift makes equal: a 6 became an 8, say.
    patches = (
        _above(ImageChops.difference(old, shifted), _STRONG).filter(
            ImageFilter.BoxBlur(_LETTER_RADIUS)
        )
        for shifted in _shifts(new)
    )
    mask = functools.reduce(ImageChops.darker, patches)
    # Ink or colour that the other picture has nowhere within a pixel: a curve moved, say.
    for one, other in ((old, new), (new, old)):
        too_light = ImageChops.subtract(one, functools.reduce(ImageChops.lighter, _shifts(other)))
        too_dark = ImageChops.subtract(functools.reduce(ImageChops.darker, _shifts(other)), one)
        ink = _above(ImageChops.lighter(too_light, too_dark), _FAINT)
        if ink.histogram()[255] >= fewest:
            mask = ImageChops.lighter(mask, ink)
    whole = Image.new("L", size)
    whole.paste(mask, box)
    return places_in(whole)


def _differs_only_in_lettering(old: Image, new: Image) -> bool:
    """Return True if another font engine would explain all that differs.

    Another font engine redraws all labels, moves them by a few pixels, and leaves the rest.

    Nothing reads the labels, so one digit that changes with the engine passes too.
    """
    from PIL import ImageChops, ImageFilter

    if any(abs(a - b) > _MOST_MARGIN_CHANGE for a, b in zip(old.size, new.size, strict=True)):
        return False
    old = _laid_over(old, new)
    # Labels reach a plot's left and lower edges, which its data do not.
    drawn = _above(ImageChops.invert(new), _STRONG).getbbox()
    changed = _above(ImageChops.difference(old, new), _STRONG).getbbox()
    if not drawn or not changed:
        return False
    from_left_edge = changed[0] - drawn[0]
    from_lower_edge = drawn[3] - changed[3]
    if max(from_left_edge, from_lower_edge) > _LETTER_RADIUS:
        return False
    if _changed_places(_colours(old), _colours(new)):
        return False
    old, new = (i.convert("L").filter(ImageFilter.GaussianBlur(_LETTER_BLUR)) for i in (old, new))
    patches = (
        ImageChops.difference(old, shifted).filter(ImageFilter.BoxBlur(_LETTER_RADIUS))
        for shifted in _shifts(new, _LETTER_RADIUS)
    )
    return not _above(functools.reduce(ImageChops.darker, patches), _LETTER_LEVEL).getbbox()


def _laid_over(old: Image, new: Image) -> Image:
    """Return `old` at the size of `new`, moved to where the two agree best."""
    from PIL import Image, ImageChops, ImageStat

    def moved(offset: tuple[int, int]) -> Image.Image:
        paper = Image.new("RGB", new.size, old.getpixel((0, 0)))
        paper.paste(old, offset)
        return paper

    def disagreement(offset: tuple[int, int]) -> float:
        return sum(ImageStat.Stat(ImageChops.difference(moved(offset), new)).sum)

    def offsets_to_try(growth: int) -> range:
        return range(min(0, growth) - 1, max(0, growth) + 2)

    left = min(offsets_to_try(new.width - old.width), key=lambda x: disagreement((x, 0)))
    top = min(offsets_to_try(new.height - old.height), key=lambda y: disagreement((left, y)))
    return moved((left, top))


def _colours(image: Image) -> Image:
    """Return the picture with its black, grey and white taken out."""
    from PIL import ImageChops

    grey = functools.reduce(ImageChops.darker, image.split())
    return ImageChops.subtract(image, grey.convert("RGB"))


def _shifts(image: Image, most: int = 1) -> Iterator[Image]:
    """Yield the image as it is, and moved by up to `most` pixels in each direction."""
    for across, down in itertools.product(range(-most, most + 1), repeat=2):
        moved = image.copy()
        moved.paste(image, (across, down))
        yield moved


def _above(image: Image, level: int) -> Image:
    """Return a mask of the pixels in which some colour is above the level."""
    from PIL import ImageChops

    brightest = functools.reduce(ImageChops.lighter, image.split())
    return brightest.point([0] * (level + 1) + [255] * (255 - level))
