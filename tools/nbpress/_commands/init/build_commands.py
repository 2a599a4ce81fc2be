"""What a project's Makefile, Read the Docs settings and CI say about how its docs are built."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.errors import ProjectError
from nbpress._base.files import read_text, relative

_FILES = (
    "[Mm]akefile",
    "make.bat",
    "make.py",
    "*.sh",
    "[Jj]ustfile",
    "*readthedocs.y*ml",
    "tox.ini",
    "noxfile.py",
    "pyproject.toml",
    "pixi.toml",
    ".gitlab-ci.yml",
    ".circleci/config.yml",
    ".github/workflows/*.y*ml",
)
_TARGET = re.compile(r"([\w%. -]+):(?!=)")
_MAIN_TARGETS = {"%", "all", "build", "default", "dirhtml", "doc", "docs", "html"}
_ABOUT_SPHINX = re.compile(r"sphinx|^\s*(ALL)?(O|OPTS)\s*[?:+]?=|\bmake\b.*\bhtml\b", re.IGNORECASE)
_STRICT = re.compile(r"""(?<![^\s"'=])(-[a-zA-Z]*W[aEnqTv]*|--fail-on-warning)(?![^\s"'])""")


@dataclass(frozen=True)
class CommandLine:
    place: str
    text: str
    is_main: bool
    """Part of the usual build, and not of a side target such as `make linkcheck`."""

    @property
    def is_strict(self) -> bool:
        """Tell whether it makes warnings fail the build."""
        is_hosted = re.search(r"fail_on_warning: *[Tt]rue", self.text)
        return bool(is_hosted or (_ABOUT_SPHINX.search(self.text) and _STRICT.search(self.text)))

    @property
    def has_other_source_folder(self) -> bool:
        """Tell whether it passes Sphinx `-c`, so that pages may lie outside conf.py's folder."""
        return bool(re.search(r"sphinx.*\s(-c|--conf-dir)\s", self.text, re.IGNORECASE))

    def override_of(self, setting: str) -> str | None:
        """Return the VALUE of `-D setting=VALUE`, as a shell or a list in Python would spell it."""
        found = re.search(rf"""(-D|--define)[\s"',=]*{setting}=["']?([^\s"',]+)""", self.text)
        return found[2] if found else None


def command_lines(root: Path, docs: Path) -> list[CommandLine]:
    folders = [folder for folder in (docs, *docs.parents) if folder.is_relative_to(root)]
    paths = {path for folder in folders for pattern in _FILES for path in folder.glob(pattern)}
    return [line for path in sorted(paths) for line in _lines(path, relative(path, root))]


def _lines(path: Path, name: str) -> Iterator[CommandLine]:
    try:
        text = read_text(path, name)
    except ProjectError:
        return
    is_makefile = path.name.lower() == "makefile"
    is_main = is_makefile or "readthedocs" in path.name
    for command in re.finditer(r"(?:.*\\\n)*.+", text):
        line = command[0].replace("\\\n", " ")
        if line.lstrip().startswith("#"):
            continue
        if is_makefile and not line[0].isspace():
            target = _TARGET.match(line)
            is_main = not target or not _MAIN_TARGETS.isdisjoint(target[1].split())
        number = text.count("\n", 0, command.start()) + 1
        yield CommandLine(f"{name}, line {number}", line, is_main)
