"""What nbsphinx or MyST-NB did with each notebook, by their own rules."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from nbpress._base.errors import Problem
from nbpress._base.files import read_text
from nbpress._init.conf_values import ConfValues
from nbpress._notebooks.model import Cell, Notebook
from nbpress._notebooks.pairing import header_of
from nbpress._settings.schema import Mode, Renderer

NO_LIMIT = 24 * 60 * 60
"""Stands for a timeout that was switched off, which nbpress does not offer."""
_OFF = ("never", "off")
_NAME_THE_KERNEL = "name the kernel in each notebook's kernelspec"


@dataclass(frozen=True)
class Treatment:
    mode: Mode
    timeout: float
    allow_errors: bool


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_timeout(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and math.isfinite(value))


def _is_flag(value: Any) -> bool:
    return value in (True, False)


def _seconds(timeout: float | None) -> float:
    return timeout if timeout and timeout > 0 else NO_LIMIT


@dataclass(frozen=True)
class Option:
    names: tuple[str, ...]
    """In conf.py. An older spelling comes first, because it wins."""
    default: Any
    accepts: Callable[[Any], bool]


class OldBuild:
    renderer: ClassVar[Renderer]
    extension: ClassVar[str]
    custom_formats: ClassVar[str]
    options: ClassVar[dict[str, Option]]
    """The settings that a policy replaces."""
    unsupported: ClassVar[dict[str, str]]
    """Settings that have no equivalent, each with what to do instead."""

    def __init__(self, conf: ConfValues, conf_name: str) -> None:
        self._conf, self._conf_name = conf, conf_name
        self.values = {key: self._read(option) for key, option in self.options.items()}

    def _read(self, option: Option) -> Any:
        given = (self._conf.values[name] for name in option.names if name in self._conf.values)
        return next((value for value in given if option.accepts(value)), option.default)

    @property
    def carried(self) -> list[str]:
        """The names in conf.py whose value the policy takes over."""
        return [
            name
            for option in self.options.values()
            for name in option.names
            if name in self._conf.values
            and name not in self._conf.computed
            and option.accepts(self._conf.values[name])
        ]

    @property
    def usual(self) -> Treatment:
        """For a notebook that has no outputs and no metadata."""
        return self._treatment(self.values, is_complete=False)

    def _treatment(self, values: dict[str, Any], is_complete: bool) -> Treatment:
        is_run = not is_complete if values["mode"] == "auto" else values["mode"] not in _OFF
        timeout, allow_errors = _seconds(values["timeout"]), bool(values["allow_errors"])
        return Treatment("run" if is_run else "saved", timeout, allow_errors)

    def treatment(self, notebook: Notebook) -> Treatment:
        values = dict(self.values)
        for key, value in self._overrides(notebook):
            if key in self.options and self.options[key].accepts(value):
                values[key] = value
        code = [cell for cell in notebook.cells if cell.kind == "code"]
        # Without code there is nothing to tell the modes apart, so it needs no entry.
        if not any(cell.source.strip() for cell in code):
            return self.usual
        return self._treatment(values, self._is_complete(code))

    def excluding_patterns(self, path: Path) -> list[str]:
        patterns = self.values.get("excluded", [])
        return [p for p in patterns if p.strip("./") and PurePosixPath(path.as_posix()).match(p)]

    def reads_as_notebook(self, path: Path) -> bool:
        suffixes = self._conf.values.get(self.custom_formats)
        if self.custom_formats in self._conf.computed:
            return True
        return path.name.endswith((".ipynb", *(suffixes if isinstance(suffixes, dict) else ())))

    def losses(self) -> Iterator[Problem]:
        conf = self._conf
        for key, option in self.options.items():
            for name in option.names:
                if name in conf.statements and name not in self.carried:
                    fault = "is computed" if name in conf.computed else "has an invalid value"
                    cause = f"{name} {fault}, so the policy assumes {self.values[key]!r}"
                    yield self._loss(name, cause, "correct the policy if need be, and remove it")
        for name, cure in self.unsupported.items():
            if conf.values.get(name) or name in conf.computed:
                yield self._loss(name, f"{name} has no equivalent", cure)
        if self.custom_formats in conf.computed:
            cause = f"{self.custom_formats} is computed, so only Sphinx can find those notebooks"
            yield self._loss(
                self.custom_formats, cause, 'write it as {".x": ["module.reader", {}]}'
            )

    def _loss(self, name: str, cause: str, cure: str) -> Problem:
        line = self._conf.statements[name][-1].lineno
        return Problem(f"{self._conf_name}, line {line}", cause, cure)

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        """Yield the notebook's own values for `options`, the strongest last."""
        raise NotImplementedError

    def _is_complete(self, code: list[Cell]) -> bool:
        """Tell whether `auto` takes the notebook as it was saved."""
        raise NotImplementedError


class Nbsphinx(OldBuild):
    renderer, extension, custom_formats = "nbsphinx", "nbsphinx", "nbsphinx_custom_formats"
    options: ClassVar[dict[str, Option]] = {
        "mode": Option(("nbsphinx_execute",), "auto", ("auto", "always", "never").__contains__),
        "timeout": Option(("nbsphinx_timeout",), None, _is_timeout),
        "allow_errors": Option(("nbsphinx_allow_errors",), False, _is_flag),
        "arguments": Option(("nbsphinx_execute_arguments",), [], _is_strings),
    }
    unsupported: ClassVar[dict[str, str]] = {"nbsphinx_kernel_name": _NAME_THE_KERNEL}

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        for key, value in notebook.metadata.get("nbsphinx", {}).items():
            yield "mode" if key == "execute" else key, value

    def _is_complete(self, code: list[Cell]) -> bool:
        return any(cell.outputs or cell.execution_count for cell in code)


class MystNb(OldBuild):
    renderer, extension, custom_formats = "myst-nb", "myst_nb", "nb_custom_formats"
    options: ClassVar[dict[str, Option]] = {
        "mode": Option(
            ("jupyter_execute_notebooks", "nb_execution_mode"),
            "auto",
            ("auto", "force", "cache", "inline", "off").__contains__,
        ),
        "timeout": Option(("execution_timeout", "nb_execution_timeout"), 30, _is_timeout),
        "allow_errors": Option(
            ("execution_allow_errors", "nb_execution_allow_errors"), False, _is_flag
        ),
        "excluded": Option(
            ("execution_excludepatterns", "nb_execution_excludepatterns"), [], _is_strings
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

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        for key, value in notebook.metadata.get("mystnb", {}).items():
            yield key.removeprefix("execution_"), value
        if isinstance(execution := notebook.metadata.get("execution"), dict):
            yield from (item for item in execution.items() if item[0] != "mode")

    def _is_complete(self, code: list[Cell]) -> bool:
        return all(cell.outputs for cell in code)
