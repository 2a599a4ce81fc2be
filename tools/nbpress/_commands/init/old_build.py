"""What nbsphinx or MyST-NB did with each notebook, by their own rules and settings."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from nbpress._base.files import Json, read_text
from nbpress._commands.init.ask_sphinx import SphinxView
from nbpress._notebook.model import Cell, Notebook
from nbpress._notebook.pairing import header_of
from nbpress._project.project import CONF_DEFAULTS
from nbpress._project.schema import NO_LIMIT, Mode, Renderer, Settings

_NAME_THE_KERNEL = "name the kernel in each notebook's kernelspec"
_NOT_SET = "--unset--"
"""The value that MyST-NB gives to the older name of a setting."""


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
    modes: ClassVar[tuple[str, ...]]
    """The first runs nothing."""
    names: ClassVar[dict[str, tuple[str, ...]]]
    """The settings that a policy replaces. An older name comes first, since it wins."""
    defaults: ClassVar[Json]
    unsupported: ClassVar[dict[str, str]]
    """Settings that have no equivalent, each with what to do instead."""

    def __init__(self, view: SphinxView, may_fail_on_warnings: bool) -> None:
        self.view = view
        self.values = dict(self.defaults)
        """The value of each key of `names`."""
        for key, names in self.names.items():
            for name in reversed(names):
                value = view.values.get(name, _NOT_SET)
                if value != _NOT_SET and self._accepts(key, value):
                    self.values[key] = value
        self.tolerates_failures = False
        """Whether a failing cell gave no more than a warning, though errors were not allowed."""
        if not self.values["allow_errors"] and self._only_warns(may_fail_on_warnings):
            self.tolerates_failures = self.values["allow_errors"] = True

    def _accepts(self, key: str, value: Any) -> bool:
        """Return True if the value is valid for this key of `names`."""
        if key == "mode":
            return value in self.modes
        if key == "timeout":
            return value is None or (type(value) in (int, float) and math.isfinite(value))
        if key == "allow_errors":
            return value in (True, False)
        return isinstance(value, list) and all(isinstance(item, str) for item in value)

    @property
    def usual(self) -> Treatment:
        """The treatment of a notebook that has no outputs and no metadata."""
        return self._treatment(self.values, is_complete=False)

    def treatment(self, notebook: Notebook) -> Treatment:
        """Return how the old build treated a notebook, going by conf.py and its own metadata."""
        values = dict(self.values)
        for key, value in self._overrides(notebook):
            if key in self.names and self._accepts(key, value):
                values[key] = value
        code = [cell for cell in notebook.cells if cell.kind == "code"]
        return self._treatment(values, self._is_complete(code))

    def _treatment(self, values: Json, is_complete: bool) -> Treatment:
        is_off = values["mode"] == self.modes[0]
        is_kept = values["mode"] == "auto" and is_complete
        timeout = values["timeout"]
        if not timeout or timeout < 0:
            timeout = NO_LIMIT
        mode: Mode = "saved" if is_off or is_kept else "run"
        return Treatment(mode, timeout, bool(values["allow_errors"]))

    def excluding_patterns(self, path: Path) -> list[str]:
        """Return those of MyST-NB's exclude patterns that match the file."""
        posix_path = PurePosixPath(path.as_posix())
        patterns = self.values.get("excluded", [])
        return [
            pattern for pattern in patterns if pattern.strip("./") and posix_path.match(pattern)
        ]

    def reads_as_notebook(self, path: Path) -> bool:
        return path.name.endswith((".ipynb", *custom_formats(self.view)))

    def _only_warns(self, may_fail_on_warnings: bool) -> bool:
        """Return True if the build passed with a failing cell."""
        return False

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        """Yield the notebook's own values for the keys of `names`, the strongest last."""
        raise NotImplementedError

    def _is_complete(self, code: list[Cell]) -> bool:
        """Return True if the mode `auto` takes the notebook as it was saved."""
        raise NotImplementedError


class NbsphinxBuild(OldBuild):
    renderer = "nbsphinx"
    extension = "nbsphinx"
    modes = ("never", "auto", "always")
    names: ClassVar[dict[str, tuple[str, ...]]] = {
        "mode": ("nbsphinx_execute",),
        "timeout": ("nbsphinx_timeout",),
        "allow_errors": ("nbsphinx_allow_errors",),
        "arguments": ("nbsphinx_execute_arguments",),
    }
    defaults: ClassVar[Json] = {"mode": "auto", "timeout": None, "allow_errors": False}
    unsupported: ClassVar[dict[str, str]] = {"nbsphinx_kernel_name": _NAME_THE_KERNEL}

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        for key, value in notebook.metadata.get("nbsphinx", {}).items():
            yield "mode" if key == "execute" else key, value

    def _is_complete(self, code: list[Cell]) -> bool:
        return any(cell.outputs or cell.execution_count for cell in code)


class MystNbBuild(OldBuild):
    renderer = "myst-nb"
    extension = "myst_nb"
    modes = ("off", "auto", "force", "cache", "inline")
    names: ClassVar[dict[str, tuple[str, ...]]] = {
        "mode": ("jupyter_execute_notebooks", "nb_execution_mode"),
        "timeout": ("execution_timeout", "nb_execution_timeout"),
        "allow_errors": ("execution_allow_errors", "nb_execution_allow_errors"),
        "excluded": ("execution_excludepatterns", "nb_execution_excludepatterns"),
    }
    defaults: ClassVar[Json] = {"mode": "auto", "timeout": 30, "allow_errors": False}
    unsupported: ClassVar[dict[str, str]] = {
        "nb_kernel_rgx_aliases": _NAME_THE_KERNEL,
        "nb_execution_in_temp": "a notebook runs in its own folder, so ignore its files in git",
    }

    def reads_as_notebook(self, path: Path) -> bool:
        if super().reads_as_notebook(path):
            return True
        if path.suffix != ".md":
            return False
        header = header_of(read_text(path, path.name))
        return bool(re.search(r"(file_format: *['\"]?mystnb|format_name: *['\"]?myst)\b", header))

    def _only_warns(self, may_fail_on_warnings: bool) -> bool:
        if self.view.values.get("nb_execution_raise_on_error"):
            return False
        suppressed = set(self.view.values["suppress_warnings"])
        is_silenced = bool(suppressed & {"mystnb", "mystnb.*", "mystnb.exec"})
        return is_silenced or not may_fail_on_warnings

    def _overrides(self, notebook: Notebook) -> Iterator[tuple[str, Any]]:
        for key, value in notebook.metadata.get("mystnb", {}).items():
            yield key.removeprefix("execution_"), value
        execution = notebook.metadata.get("execution")
        if isinstance(execution, dict):
            yield from (item for item in execution.items() if item[0] != "mode")

    def _is_complete(self, code: list[Cell]) -> bool:
        return all(cell.outputs for cell in code)


class NoRenderer(NbsphinxBuild):
    """A project that had neither renderer, so that none of its notebooks ran."""

    names: ClassVar[dict[str, tuple[str, ...]]] = {}
    defaults: ClassVar[Json] = {"mode": "never", "timeout": Settings.timeout, "allow_errors": False}


def old_build(view: SphinxView, may_fail_on_warnings: bool) -> OldBuild:
    for kind in (MystNbBuild, NbsphinxBuild):  # MyST-NB takes the notebooks if both are loaded.
        if kind.extension in view.extensions:
            return kind(view, may_fail_on_warnings)
    return NoRenderer(view, may_fail_on_warnings)


def custom_formats(view: SphinxView) -> Json:
    """Return the reader of each suffix. One that has no importable name is None."""
    formats: Json = {}
    for name in ("nbsphinx_custom_formats", "nb_custom_formats"):
        for suffix, reader in view.values.get(name, {}).items():
            is_unnamed = isinstance(reader, list) and reader[0] is None
            formats[suffix] = None if is_unnamed else reader
    return formats


def names_to_ask_for() -> list[str]:
    """Return every setting of conf.py that `init` looks at."""
    names = [*CONF_DEFAULTS, "nbsphinx_custom_formats", "nb_custom_formats"]
    names += ["nbsphinx_prolog", "nbsphinx_epilog", "html_theme_options"]
    names += ["nb_execution_raise_on_error", "suppress_warnings", "sphinx_gallery_conf"]
    for kind in (MystNbBuild, NbsphinxBuild):
        names += kind.unsupported
        for spellings in kind.names.values():
            names += spellings
    return names
