"""What a project's Makefile, scripts and CI say about how its docs are built and tested."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git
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
_SCRIPTS = (".yml", ".yaml", ".toml", ".ini", ".cfg", ".sh", ".py", ".bat", "Makefile")
_TARGET = re.compile(r"([\w%. -]+):(?!=)")
_MAIN_TARGETS = {"%", "all", "build", "default", "dirhtml", "doc", "docs", "html"}
_ABOUT_SPHINX = re.compile(r"sphinx|^\s*(ALL)?(O|OPTS)\s*[?:+]?=|\bmake\b.*\bhtml\b", re.IGNORECASE)
_STRICT = re.compile(r"""(?<![^\s"'=])(-[a-zA-Z]*W[aEnqTv]*|--fail-on-warning)(?![^\s"'])""")


@dataclass(frozen=True)
class CommandLine:
    file: str
    """From the project root."""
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


def scripts_that_say(root: Path, docs: Path, word: str) -> dict[str, list[CommandLine]]:
    """Return the lines of each of the usual files, and of any committed script, with that word."""
    found = git.ask(root, "grep", "-lzIiF", "-e", word) or ""
    names = {name for name in found.split("\0") if name.endswith(_SCRIPTS)}
    names |= {line.file for line in command_lines(root, docs)}
    scripts = {name: list(_lines(root / name, name)) for name in sorted(names)}
    return {n: lines for n, lines in scripts.items() if any(word in x.text.lower() for x in lines)}


def script_that_builds_a_copy(root: Path, docs: Path) -> str | None:
    """Return the script, if any, that copies the docs folder and has Sphinx build the copy."""
    folder = rf"""[\s"'/(]{re.escape(docs.name)}/?[.*]?["')\s]"""
    copying = re.compile(
        rf"\b(cp|rsync)(\s+-\S+)+(?=\s)\s?\S*?{folder}|copytree(?=\()[^,]*{folder}"
    )
    for name, lines in scripts_that_say(root, docs, "sphinx").items():
        if docs != root and any(copying.search(line.text) for line in lines):
            return name
    return None


def build_command(root: Path, docs: Path) -> str:
    """Return, in words, how the project builds its docs."""
    if script := script_that_builds_a_copy(root, docs):
        return f"build them with {script}"
    lines = command_lines(root, docs)
    for line in lines:
        is_makefile = line.file.lower().endswith("makefile")
        if is_makefile and (target := re.match(r"(html|%|docs?):", line.text)):
            folder = relative((root / line.file).parent, Path.cwd())
            words = ["make", *["-C", folder] * (folder != "."), target[1].replace("%", "html")]
            return f"run `{shlex.join(words)}`"
    for line in lines:
        plain = re.search(r"(sphinx-build|python -m sphinx)( +[\w./=-]+){2,}$", line.text.rstrip())
        if (
            plain
            and Path.cwd() == root
            and relative(docs, root) in plain[0].replace("/ ", " ").split()
        ):
            return f"run `{plain[0]}`"
    folder = relative(docs, Path.cwd())
    return f"run `{shlex.join(['sphinx-build', folder, f'{folder}/_build/html'])}`"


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
        yield CommandLine(name, f"{name}, line {number}", line, is_main)
