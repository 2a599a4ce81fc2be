"""Charts that are printed as text, such as a histogram with bars of "█" or "#".

A chart of random data is like a picture that varies. Two runs agree on the start of each bar, and
on some short bars altogether, though none of that is a result.
"""

from __future__ import annotations

import re

VARYING_BARS = "the bars of a text chart"

_BLOCKS_AND_DOTS = "\u2580-\u259f\u2800-\u28ff"
_BOX_LINES = "\u2500-\u257f"
_PLAIN_BAR = r"(?<![\w#*])[#*]++(?!\w)"
_BAR = re.compile(rf"[{_BLOCKS_AND_DOTS}]++|{_PLAIN_BAR}")
# Box lines alone are more often a table. Beside blocks, they draw further bars.
_DRAWING = re.compile(rf"[{_BLOCKS_AND_DOTS}{_BOX_LINES}]++|{_PLAIN_BAR}|<ansi [\d;:]*+>")
_FEWEST_VARYING_LINES = 3


def has_varying_bars(old: list[str], new: list[str]) -> bool:
    """Take the text of each run of each side. Bars that repeated and now vary are a change."""
    return _bars_vary(old if len(old) > 1 else new)


def without_bars(text: str) -> str:
    """Keep the labels and numbers. The padding goes too, since it follows the bars."""
    lines = [_DRAWING.sub(" ", line) for line in text.split("\n")]
    return "\n".join(" ".join(line.split()) for line in lines)


def _bars_vary(runs: list[str]) -> bool:
    if len(set(runs)) == 1:
        return False
    first, *others = map(_bars_by_line, runs)
    for other in others:
        # If lines come and go, or only change places, there is no telling which bar is which.
        if len(other) != len(first) or sorted(other) == sorted(first):
            continue
        varying = sum(one != twin for one, twin in zip(first, other, strict=True))
        if varying >= _FEWEST_VARYING_LINES:
            return True
    return False


def _bars_by_line(text: str) -> list[list[str]]:
    """Leave out tqdm's progress bars, which `noise` knows."""
    return [_BAR.findall(line) for line in text.split("\n") if "%|" not in line]
