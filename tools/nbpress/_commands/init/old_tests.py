"""How nbmake or nbval tests the project's notebooks, and the rehearsal that does the same."""

from __future__ import annotations

import configparser
import contextlib
import posixpath
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git, globs
from nbpress._base.errors import Problem, ProjectError, first_few
from nbpress._base.files import Json
from nbpress._commands.init.build_commands import CommandLine, scripts_that_say
from nbpress._commands.init.policy import amend
from nbpress._commands.init.proposal import Proposal, SettingsFile
from nbpress._project.project import Project, Source

_FLAG = re.compile(r"--(nbmake|nbval-lax|nbval)(?![\w-])")
_TIMEOUT = re.compile(r"""--(?:nbmake|nbval-cell)-timeout[=\s"',]+(\d+)""")
_IGNORED = re.compile(r"""--(?:ignore|ignore-glob|deselect)[=\s"',]+([^\s"',]+)""")
_OPTION = re.compile(r"--[\w-]+=\S+|--(?:cov|ignore[\w-]*|deselect|rootdir) +[^-\s]\S*")
_SANITIZING = re.compile(r"""sanitize-with[\s"',]+\S+""")
_WORD = re.compile(r"""[^\s"',\[\]()]+""")
_DEFAULT_ARGUMENTS = re.compile(r"\{posargs:([^}]*)\}")  # As tox writes them.
_CHANGES_FOLDER = re.compile(r"""\bcd +["']?([\w.][\w./-]*).*pytest""")
_WORKING_FOLDER = re.compile(r"""working-directory: *["']?([\w.][\w./-]*)""")
_PYTEST_SECTIONS = {"pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}
_VARIABLE = re.compile(r"""\b([A-Z][A-Z0-9_]*)["']?(?:=|: +| = )["']?([\w.,/-]+)""")
_SECRET = re.compile("TOKEN|KEY|SECRET|PASSW|CREDENTIAL")
_DEFAULT_TIMEOUTS = {"nbmake": 300, "nbval": 2000, "nbval-lax": 2000}


@dataclass(frozen=True)
class OldTest:
    """One command that runs a tester."""

    tester: str
    line: CommandLine
    script: str
    """The text of the whole file."""

    def tested(self, project: Project) -> list[Source]:
        notebooks = {s.name: s for s in project.sources if s.path.suffix == ".ipynb"}
        return [notebooks[name] for name in self._among(notebooks, project.root)]

    def tested_elsewhere(self, project: Project) -> list[str]:
        """Return the committed notebooks that it tests, and that are no part of the site."""
        ours = {project.name(file) for source in project.sources for file in source.files}
        names = (name for name in git.listed_files(project.root) if name.endswith(".ipynb"))
        return self._among((name for name in names if name not in ours), project.root)

    def _among(self, names: Iterable[str], root: Path) -> list[str]:
        options, start = _pytest_options(root), self._start_folder(root)
        arguments = _SANITIZING.sub("", _OPTION.sub("", self.line.text)).rpartition("pytest")[2]
        words = _WORD.findall(_DEFAULT_ARGUMENTS.sub(r" \1 ", arguments))
        named = (word for word in words if _names_files(word, root / start))
        paths = [posixpath.normpath(f"{start}/{word}") for word in named]
        if not paths and (start != "." or any(word.startswith("$") for word in words)):
            paths = [start]  # A variable may name them, as in a matrix of jobs.
        paths = paths or options.get("testpaths", "").split() or ["."]
        left_out = _IGNORED.findall(f"{self.line.text} {options.get('addopts', '')}")
        left_out += [f"**/{folder}" for folder in options.get("norecursedirs", "").split()]
        # In pytest's patterns, "*" crosses folders.
        left_out = [posixpath.normpath(f"{start}/" + re.sub(r"\*+", "**", p)) for p in left_out]
        tested = (name for name in names if "." in paths or globs.matches(name, paths))
        return [name for name in tested if not globs.matches(name, left_out)]

    def _start_folder(self, root: Path) -> str:
        """Follow a `cd` in the command, or the `working-directory` of its step in a workflow."""
        steps = re.split(r"(?m)^ *- (?=[\w-]+:)", self.script)
        step = next((each for each in steps if self.line.text.strip(" -") in each), "")
        found = _CHANGES_FOLDER.search(self.line.text) or _WORKING_FOLDER.search(step)
        return posixpath.normpath(found[1]) if found and (root / found[1]).is_dir() else "."

    def rehearsal(self, sources: list[Source]) -> Json:
        """Return the keys of a policy entry that test these notebooks alike."""
        timeout = _TIMEOUT.search(self.line.text)
        variables = self._variables(sources)
        return {
            "rehearse": variables,
            "rehearse_in": "tests",
            "diverged": "error" if self.tester == "nbval" else "ignore",
            "timeout": (timeout and int(timeout[1])) or _DEFAULT_TIMEOUTS[self.tester],
        }

    def allows_errors(self, source: Source) -> bool:
        with contextlib.suppress(ProjectError):  # The survey of the new project reports it.
            match source.read().metadata:
                case {"execution": {"allow_errors": True}}:
                    return self.tester == "nbmake"
        return False

    def _variables(self, sources: list[Source]) -> dict[str, str]:
        """Take those before the command, and those of the script that a notebook asks for."""
        code = ""
        for source in sources:
            with contextlib.suppress(ProjectError):  # The survey of the new project reports it.
                code += "\n".join(c.source for c in source.read().cells if c.kind == "code")
        in_script = {"CI": "true"} if self.line.file.startswith(".") else {}
        in_script |= dict(_VARIABLE.findall(self.script))
        asked = {n: v for n, v in in_script.items() if re.search(f"[\"']{n}[\"']", code)}
        found = asked | dict(_VARIABLE.findall(self.line.text.rpartition("pytest")[0]))
        return {name: value for name, value in found.items() if not _SECRET.search(name)}


def _pytest_options(root: Path) -> dict[str, str]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        table = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["tool"]["pytest"]
        values = table.get("ini_options", table).items()
        return {k: " ".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in values}
    for name, section in _PYTEST_SECTIONS.items():
        with contextlib.suppress(configparser.Error, ValueError, KeyError):
            parser = configparser.ConfigParser(interpolation=None)
            parser.read(root / name, "utf-8")
            return dict(parser[section])
    return {}


def _names_files(word: str, root: Path) -> bool:
    return word[0] not in "-/~$" and ((root / word).exists() or any(globs.files(root, word)))


def carry_over_tests(project: Project, settings: SettingsFile, proposal: Proposal) -> None:
    """Have tests run what a tester runs today, and fail where it fails, whatever the build does."""
    tests = [
        OldTest(flag[1], line, "\n".join(each.text for each in lines))
        for lines in scripts_that_say(project.root, project.docs, "--nb").values()
        for line in lines
        if (flag := _FLAG.search(line.text))
    ]
    for test in tests:
        tested = test.tested(project)
        if idle := [source for source in tested if source.policy.is_idle]:
            amend(settings, project, idle, test.rehearsal(idle))
            project = project.with_settings(settings.located)
        proposal.tested.update(source.name for source in tested)
        if not tested:
            cause = f"{test.tester} tests no notebook of the site here"
            cure = "keep it, since `pytest --nbpress` tests only those"
            proposal.chores.append(Problem(test.line.place, cause, cure))
        elif others := test.tested_elsewhere(project):
            cause = f"{test.tester} also tests notebooks outside the site ({first_few(others)})"
            cure = "keep it for those, since `pytest --nbpress` tests only the site's"
            proposal.chores.append(Problem(test.line.place, cause, cure))
        if idle and "sanitize-with" in test.line.text:
            cause = "its patterns are not read, since nbpress measures what varies between runs"
            cure = 'put what differs only between machines in "varies"'
            proposal.losses.append(Problem(test.line.place, cause, cure))
        lenient = [source for source in test.tested(project) if source.policy.allow_errors is True]
        if strict := [source for source in lenient if not test.allows_errors(source)]:
            amend(settings, project, strict, {"allow_errors": "build"})
            project = project.with_settings(settings.located)
