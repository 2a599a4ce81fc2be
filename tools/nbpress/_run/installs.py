"""Lines that install packages, which could replace the very library that a notebook tests."""

from __future__ import annotations

import re
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import Problem
from nbpress._run.libraries import Libraries

_OPTIONS = r"(?:\s+-\S+)*"
_INSTALLERS = (
    rf"(?:\S*[/\\])?pip[\d.]*{_OPTIONS}\s+(?:un)?install",
    rf"\S+\s+-m\s*(?:uv\s+)?pip{_OPTIONS}\s+(?:un)?install",
    rf"uv{_OPTIONS}\s+(?:pip\s+(?:install|uninstall|sync)|add|sync)",
    rf"(?:\S*/)?(?:conda|mamba|micromamba){_OPTIONS}\s+(?:env\s+)?(?:install|update|remove)",
    r"(?:poetry|pdm|pixi)\s+(?:add|install)",
    r"\S+\s+setup\.py\s+(?:install|develop)",
    rf"(?:apt|apt-get|brew){_OPTIONS}\s+(?:install|update)",
)
_ASSIGNMENT = r"""\w+=(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|"'])*"""
# A command that runs the rest of its line, with options as in "sudo -u me" and "timeout 60".
_WRAPPER = (
    r"(?:/[\w/]*/)?(?:command|env|exec|nice|nohup|stdbuf|sudo|time|timeout|xargs)"
    r"(?:[ \t]+(?:-[gu][ \t]+\w+|[-\d]\S*))*"
)
_INSTALLER = rf"(?:(?:{_ASSIGNMENT}|{_WRAPPER})[ \t]+)*(?:{'|'.join(_INSTALLERS)})(?![\w-])"
# Up to the end of the command, past quoted text, continued lines and redirections such as 2>&1.
_ARGUMENTS = r"""(?:"[^"\n]*"|'[^'\n]*'|\\\n|&(?!&)|[^;|&)\n])*"""
_IN_A_SHELL = re.compile(
    rf"((?:^|[;|(]|&&|\b(?:then|else|do) )[ \t]*){_INSTALLER}{_ARGUMENTS}", re.MULTILINE
)
_INSTALL_MAGIC = re.compile(rf"([ \t]*)(?:%time +[%!]|%)?{_INSTALLER}(?!\s*=).*", re.DOTALL)
_SHELL_LINE = re.compile(r"([ \t]*(?:[\w, ]+=\s*)?(?:!!?|%sx |%system ))(.*)", re.DOTALL)
_LOGICAL_LINE = re.compile(r"(?:\\\n|[^\n])+")
_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|shell|script +(?:ba|z)?sh|sx|system|!)(?!\S)")
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!capture|time|prun)")
_NOTHING = "cd ."
"""It succeeds and does nothing, in every shell."""


def without_installs(code: str) -> str:
    """Return a cell's code with each install command replaced by one that does nothing."""
    if _SHELL_CELL.match(code):
        return _shell_without_installs(code)
    if _OTHER_LANGUAGE.match(code):
        return code
    if not re.search(_INSTALLER, code):
        return code

    def line_without_installs(line: re.Match[str]) -> str:
        if _is_in_a_string(code, line.start()):
            return line[0]
        shell = _SHELL_LINE.fullmatch(line[0])
        if shell:  # As in "!pip install x".
            prefix, command = shell[1], shell[2]
            return prefix + _shell_without_installs(command)
        magic = _INSTALL_MAGIC.fullmatch(line[0])
        if magic:  # As in "%pip install x".
            indent = magic[1]
            return f"{indent}pass"
        return line[0]

    return _LOGICAL_LINE.sub(line_without_installs, code)


def has_installs(code: str) -> bool:
    return without_installs(code) != code


def _shell_without_installs(script: str) -> str:
    return _IN_A_SHELL.sub(rf"\1{_NOTHING} ", script)


def _is_in_a_string(code: str, position: int) -> bool:
    return any(code.count(quotes, 0, position) % 2 for quotes in ('"""', "'''"))


def replaced_library(notebook: str, root: Path, before: dict[str, Path]) -> Problem | None:
    """Return a failure if a run has replaced a library that was installed from this project.

    `before` is what `Libraries.origins` gave before the run.
    """
    now = Libraries()
    for name, origin in before.items():
        if now.origins.get(name) == origin:
            continue
        top = git.top_level(root) or root
        if origin.resolve().is_relative_to(top.resolve()):
            cause = f"{name}, which was installed from this project, was replaced while it ran"
            cure = "mark the cell that installs it `# nbpress: skip`, and install yours again"
            return Problem(notebook, cause, cure)
    return None
