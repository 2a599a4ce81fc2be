"""Make an install cell install the release that the docs describe."""

from __future__ import annotations

import configparser
import contextlib
import re
import tomllib

from nbpress._base import git
from nbpress._project.project import Project

_INSTALL = re.compile(r"^(\s*[%!]?\s*(?:\S+ -m |uv )?pip3? install\b)([^#;&|\n]*)", re.MULTILINE)


def pin(code: str, names: tuple[str, ...], version: str) -> str:
    """Add `==version` to each of these distributions that has no version of its own."""
    if not names:
        return code
    spellings = "|".join("[-_.]".join(map(re.escape, re.split(r"[-_.]", name))) for name in names)
    requirement = re.compile(
        rf"""(?<=\s)(?<!\s-[erct]\s)(['"]?)((?:{spellings})(?:\[[\w, .-]*\])?)\1(?=\s|$)""", re.I
    )
    return _INSTALL.sub(
        lambda line: line[1] + requirement.sub(rf"\1\2=={version}\1", line[2]), code
    )


def own_distributions(project: Project) -> list[str]:
    """Return the names under which the project itself is likely to be installed."""
    names = []
    for folder in {project.root, git.top_level(project.root) or project.root}:
        with contextlib.suppress(OSError, ValueError, KeyError):
            metadata = tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))
            names.append((metadata.get("project") or metadata["tool"]["poetry"])["name"])
        with contextlib.suppress(configparser.Error, ValueError):
            setup = configparser.ConfigParser()
            setup.read(folder / "setup.cfg", "utf-8-sig")
            names.append(setup.get("metadata", "name"))
    return sorted({str(name) for name in names}) or [project.checkout.name]
