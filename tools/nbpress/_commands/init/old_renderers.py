"""Where nbsphinx and MyST-NB differ in what they run."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from nbpress._base.errors import Problem
from nbpress._base.files import read_text
from nbpress._commands.init.old_build import OldBuild
from nbpress._commands.init.old_options import (
    Option,
    all_members,
    is_flag,
    is_strings,
    is_timeout,
    least_running,
    longest,
)
from nbpress._notebook.model import Cell, Notebook
from nbpress._notebook.pairing import header_of
from nbpress._project.schema import Settings

_NAME_THE_KERNEL = "name the kernel in each notebook's kernelspec"


class NbsphinxBuild(OldBuild):
    renderer, extension, custom_formats = "nbsphinx", "nbsphinx", "nbsphinx_custom_formats"
    off = "never"
    options: ClassVar[dict[str, Option]] = {
        "mode": Option(
            ("nbsphinx_execute",),
            "auto",
            ("auto", "always", "never").__contains__,
            least_running,
            (off,),
        ),
        "timeout": Option(("nbsphinx_timeout",), None, is_timeout, longest, (None,)),
        "allow_errors": Option(("nbsphinx_allow_errors",), False, is_flag, any, (True,)),
        "arguments": Option(
            ("nbsphinx_execute_arguments",), [], is_strings, operator.itemgetter(0)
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
            least_running,
            (off,),
        ),
        "timeout": Option(
            ("execution_timeout", "nb_execution_timeout"), 30, is_timeout, longest, (None,)
        ),
        "allow_errors": Option(
            ("execution_allow_errors", "nb_execution_allow_errors"), False, is_flag, any, (True,)
        ),
        "excluded": Option(
            ("execution_excludepatterns", "nb_execution_excludepatterns"),
            [],
            is_strings,
            all_members,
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
        "mode": Option((), "never", lambda _: False, least_running),
        "timeout": Option((), Settings.timeout, lambda _: False, longest),
    }

    def losses(self) -> Iterator[Problem]:
        cause = "it names neither nbsphinx nor MyST-NB, so no notebook starts to run"
        cure = 'list each in a toctree, and change "saved" to "run" for those that should'
        yield Problem(self._conf_name, cause, cure)
