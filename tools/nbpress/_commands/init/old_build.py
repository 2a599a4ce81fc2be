"""What nbsphinx or MyST-NB did with each notebook, by their own rules and settings."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from nbpress._base.errors import Problem
from nbpress._base.files import read_text
from nbpress._commands.init.build_commands import CommandLine
from nbpress._notebook.model import Cell, Notebook
from nbpress._notebook.pairing import header_of
from nbpress._project.schema import Mode, Renderer, Settings
from nbpress._project.sphinx_conf import UNSET, Conf

NO_LIMIT = 24 * 60 * 60
"""Stands for a timeout that was switched off, which nbpress does not offer."""
_OFF_MODES = ("never", "off")
_NAME_THE_KERNEL = "name the kernel in each notebook's kernelspec"


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_timeout(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and math.isfinite(value))


def _is_flag(value: Any) -> bool:
    return value in (True, False)


def _seconds(timeout: float | None) -> float:
    return timeout if timeout and timeout > 0 else NO_LIMIT


def _least_running(modes: list[str]) -> str:
    return min(modes, key=lambda mode: 0 if mode in _OFF_MODES else 1 if mode == "auto" else 2)


def _longest(timeouts: list[float | None]) -> float | None:
    return max(timeouts, key=_seconds)


def _all_members(lists: list[list[str]]) -> list[str]:
    return list(dict.fromkeys(member for members in lists for member in members))


@dataclass(frozen=True)
class Option:
    """A setting of the old renderer that the policy replaces."""

    names: tuple[str, ...]
    """Its names in conf.py. An older spelling comes first, because it overrides the newer."""
    default: Any
    accepts: Callable[[Any], bool]
    safest: Callable[[list[Any]], Any]
    """Picks, of the values that it may have, the one that runs the least and fails the least."""
    if_unknown: tuple[Any, ...] = ()
    """The values to choose from as well when conf.py computes the setting."""


@dataclass(frozen=True)
class Treatment:
    """Whether a notebook is run, and under which limits."""

    mode: Mode
    timeout: float
    allow_errors: bool
    after: tuple[str, ...] = ()


class OldBuild:
    renderer: ClassVar[Renderer]
    extension: ClassVar[str]
    custom_formats: ClassVar[str]
    off: ClassVar[str]
    """The mode that runs nothing."""
    options: ClassVar[dict[str, Option]]
    """The settings that a policy replaces."""
    unsupported: ClassVar[dict[str, str]]
    """Settings that have no equivalent, each with what to do instead."""

    def __init__(self, conf: Conf, conf_name: str, commands: list[CommandLine]) -> None:
        self._conf, self._conf_name = conf, conf_name
        self.is_strict = any(line.is_strict for line in commands)
        """Whether some build of the project fails on a warning."""
        self._mode_flags = [
            (line, mode)
            for line in commands
            for name in self.options["mode"].names
            if (mode := line.override_of(name))
        ]
        self.values = {key: self._read(option) for key, option in self.options.items()}
        # A flag such as `$(MODE)` may stand for any mode.
        flagged = (mode for line, mode in self._mode_flags if line.is_main)
        modes = [mode if self.options["mode"].accepts(mode) else self.off for mode in flagged]
        self.values["mode"] = _least_running([self.values["mode"], *modes])
        if self._are_exclusions_unknown:
            self.values["mode"] = self.off
        self.tolerates_failures = self._tolerates_failures() and not self.values["allow_errors"]
        """Whether a failing cell gave no more than a warning, though errors were not allowed."""
        self.values["allow_errors"] = self.values["allow_errors"] or self.tolerates_failures

    def _read(self, option: Option) -> Any:
        possible = []
        for name in option.names:
            guess = self._conf.guess(name)
            possible += [v for v in guess.values if v is not UNSET and option.accepts(v)]
            possible += option.if_unknown if guess.is_open else ()
            if possible and UNSET not in guess.values:
                return option.safest(possible)
        return option.safest([*possible, option.default])

    @property
    def _are_exclusions_unknown(self) -> bool:
        names = self.options["excluded"].names if "excluded" in self.options else ()
        return any(n in self._conf.statements and self._conf.guess(n).is_open for n in names)

    @property
    def is_mode_certain(self) -> bool:
        is_computed = any(map(self._conf.is_computed, self.options["mode"].names))
        return not (is_computed or self._mode_flags or self._are_exclusions_unknown)

    @property
    def carried(self) -> list[str]:
        """The names in conf.py whose value the policy takes over."""
        return [
            name
            for option in self.options.values()
            for name in option.names
            if name in self._conf.values
            and not self._conf.is_computed(name)
            and option.accepts(self._conf.values[name])
        ]

    @property
    def usual(self) -> Treatment:
        """The treatment of a notebook that has no outputs and no metadata."""
        return self._treatment(self.values, is_complete=False)

    @property
    def unread(self) -> Treatment:
        """The treatment to assume for a notebook that we cannot read, and that may have outputs."""
        return self._treatment(self.values, is_complete=True)

    def _treatment(self, values: dict[str, Any], is_complete: bool) -> Treatment:
        is_run = not is_complete if values["mode"] == "auto" else values["mode"] not in _OFF_MODES
        timeout, allow_errors = _seconds(values["timeout"]), bool(values["allow_errors"])
        return Treatment("run" if is_run else "saved", timeout, allow_errors)

    def treatment(self, notebook: Notebook) -> Treatment:
        values = dict(self.values)
        for key, value in self._overrides(notebook):
            if key in self.options and self.options[key].accepts(value):
                values[key] = value
        code = [cell for cell in notebook.cells if cell.kind == "code"]
        return self._treatment(values, self._is_complete(code))

    def excluding_patterns(self, path: Path) -> list[str]:
        patterns = self.values.get("excluded", [])
        return [p for p in patterns if p.strip("./") and PurePosixPath(path.as_posix()).match(p)]

    @property
    def custom_suffixes(self) -> tuple[str, ...]:
        return tuple(s for s in self._conf.strings_in(self.custom_formats) if s.startswith("."))

    def reads_as_notebook(self, path: Path) -> bool:
        return path.name.endswith((".ipynb", *self.custom_suffixes))

    def losses(self) -> Iterator[Problem]:
        conf = self._conf
        for key, option in self.options.items():
            for name in option.names:
                if name not in conf.statements or name in self.carried:
                    continue
                fault = "is computed" if conf.is_computed(name) else "has an invalid value"
                is_unknown = key == "excluded" and self._are_exclusions_unknown
                assumed = "that nothing ran" if is_unknown else repr(self.values[key])
                cause = f"{name} {fault}, so the policy assumes {assumed}"
                yield self._loss(name, cause, "correct the policy if need be, and remove it")
        for line, mode in self._mode_flags:
            if mode in _OFF_MODES and not line.is_main:
                cause = "this command still runs no notebook, and shows cached outputs if any"
                yield Problem(line.place, cause, 'if it is your only build, use mode = "saved"')
            else:
                cause = (
                    f'this sets the mode to "{mode}"; the policy assumes {self.values["mode"]!r}'
                )
                yield Problem(line.place, cause, "correct the policy if need be, and drop the flag")
        for name, cure in self.unsupported.items():
            # Python notebooks get the build's Python, which is what "python3" means.
            is_set = conf.values.get(name) not in (None, False, "", {}, "python", "python3")
            if name in conf.statements and (is_set or conf.is_computed(name)):
                yield self._loss(name, f"{name} has no equivalent", cure)
        if self.custom_formats in conf.statements and conf.is_computed(self.custom_formats):
            cause = f"{self.custom_formats} is computed, so only Sphinx can find those notebooks"
            cure = 'write it as {".x": ["module.reader", {}]}'
            yield self._loss(self.custom_formats, cause, cure)

    def _loss(self, name: str, cause: str, cure: str) -> Problem:
        line = self._conf.statements[name][-1].lineno
        return Problem(f"{self._conf_name}, line {line}", cause, cure)

    def _tolerates_failures(self) -> bool:
        return False

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        """Yield the notebook's own values for `options`, the strongest last."""
        raise NotImplementedError

    def _is_complete(self, code: list[Cell]) -> bool:
        """Tell whether `auto` takes the notebook as it was saved."""
        raise NotImplementedError


class NbsphinxBuild(OldBuild):
    renderer, extension, custom_formats = "nbsphinx", "nbsphinx", "nbsphinx_custom_formats"
    off = "never"
    options: ClassVar[dict[str, Option]] = {
        "mode": Option(
            ("nbsphinx_execute",),
            "auto",
            ("auto", "always", "never").__contains__,
            _least_running,
            (off,),
        ),
        "timeout": Option(("nbsphinx_timeout",), None, _is_timeout, _longest, (None,)),
        "allow_errors": Option(("nbsphinx_allow_errors",), False, _is_flag, any, (True,)),
        "arguments": Option(
            ("nbsphinx_execute_arguments",), [], _is_strings, operator.itemgetter(0)
        ),
    }
    unsupported: ClassVar[dict[str, str]] = {"nbsphinx_kernel_name": _NAME_THE_KERNEL}

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        for key, value in notebook.metadata.get("nbsphinx", {}).items():
            yield "mode" if key == "execute" else key, value

    def _is_complete(self, code: list[Cell]) -> bool:
        return any(cell.outputs or cell.execution_count for cell in code)


class MystNbBuild(OldBuild):
    renderer, extension, custom_formats = "myst-nb", "myst_nb", "nb_custom_formats"
    off = "off"
    options: ClassVar[dict[str, Option]] = {
        "mode": Option(
            ("jupyter_execute_notebooks", "nb_execution_mode"),
            "auto",
            ("auto", "force", "cache", "inline", "off").__contains__,
            _least_running,
            (off,),
        ),
        "timeout": Option(
            ("execution_timeout", "nb_execution_timeout"), 30, _is_timeout, _longest, (None,)
        ),
        "allow_errors": Option(
            ("execution_allow_errors", "nb_execution_allow_errors"), False, _is_flag, any, (True,)
        ),
        "excluded": Option(
            ("execution_excludepatterns", "nb_execution_excludepatterns"),
            [],
            _is_strings,
            _all_members,
        ),
    }
    unsupported: ClassVar[dict[str, str]] = {
        "nb_kernel_rgx_aliases": _NAME_THE_KERNEL,
        "nb_execution_in_temp": "a notebook runs in its own folder, so ignore its files in git",
    }

    def reads_as_notebook(self, path: Path) -> bool:
        if super().reads_as_notebook(path):
            return True
        header = header_of(read_text(path, path.name)) if path.suffix == ".md" else ""
        return bool(re.search(r"(file_format: *['\"]?mystnb|format_name: *['\"]?myst)\b", header))

    def _tolerates_failures(self) -> bool:
        conf = self._conf
        names = ("nb_execution_raise_on_error", "execution_fail_on_error")
        raises = any(conf.values.get(name) and not conf.is_computed(name) for name in names)
        is_silenced = conf.strings_in("suppress_warnings") & {"mystnb", "mystnb.*", "mystnb.exec"}
        return not raises and (bool(is_silenced) or not self.is_strict)

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        for key, value in notebook.metadata.get("mystnb", {}).items():
            yield key.removeprefix("execution_"), value
        if isinstance(execution := notebook.metadata.get("execution"), dict):
            yield from (item for item in execution.items() if item[0] != "mode")

    def _is_complete(self, code: list[Cell]) -> bool:
        return all(cell.outputs for cell in code)


class NoRenderer(NbsphinxBuild):
    """A project that had neither renderer, so that none of its notebooks ran."""

    options: ClassVar[dict[str, Option]] = NbsphinxBuild.options | {
        "mode": Option((), "never", lambda _: False, _least_running),
        "timeout": Option((), Settings.timeout, lambda _: False, _longest),
    }

    def losses(self) -> Iterator[Problem]:
        cause = "it names neither nbsphinx nor MyST-NB, so no notebook starts to run"
        if self._conf.guess("extensions").is_open:
            cause = "its extensions are computed, so it may load nbsphinx or MyST-NB unseen"
        cure = 'list each in a toctree, and change "saved" to "run" for those that should'
        yield Problem(self._conf_name, cause, cure)
