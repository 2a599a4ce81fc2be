"""Make an install cell install the release that the docs describe."""

from __future__ import annotations

import re

_INSTALL = re.compile(r"^(\s*[%!]?\s*(?:\S+ -m |uv )?pip3? install\b)([^#;&|\n]*)", re.MULTILINE)


def pin(code: str, names: tuple[str, ...], version: str) -> str:
    """Add `==version` to each of these distributions that has no version of its own."""
    spellings = "|".join("[-_.]".join(map(re.escape, re.split(r"[-_.]", name))) for name in names)
    requirement = re.compile(
        rf"""(?<=\s)(?<!\s-[erct]\s)(['"]?)((?:{spellings})(?:\[[\w, .-]*\])?)\1(?=\s|$)""", re.I
    )
    return _INSTALL.sub(
        lambda line: line[1] + requirement.sub(rf"\1\2=={version}\1", line[2]), code
    )
