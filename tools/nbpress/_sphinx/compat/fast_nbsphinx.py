"""Give nbsphinx one long-lived pandoc, and one exporter whose templates are compiled once."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import nbsphinx
from pygments.lexers import find_lexer_class_by_name

from nbpress._page.pandoc import Conversions, Pandoc, PandocFailed
from nbpress._sphinx.reporting import say

EXPECTED = {
    "pandoc": ["source", "fmt", "to", "filter_func"],
    "markdown2rst": ["text"],
    "Exporter": [
        "execute",
        "kernel_name",
        "execute_arguments",
        "allow_errors",
        "timeout",
        "codecell_lexer",
    ],
}
_COLUMNS = "--columns=500"


@dataclass
class _Ready:
    pandoc: Pandoc
    exporter: Any


_ready: _Ready | None = None


def what_moved() -> str | None:
    for name, parameters in EXPECTED.items():
        found = getattr(nbsphinx, name, None)
        if not callable(found) or list(inspect.signature(found).parameters) != parameters:
            return f"nbsphinx.{name} has changed"
    try:
        return (
            None
            if _COLUMNS in inspect.getsource(nbsphinx.pandoc)
            else "nbsphinx.pandoc has changed"
        )
    except OSError:
        return "the source of nbsphinx is not available"


def prepare(env: Any) -> None:
    """Do the one-off work before Sphinx forks, or say why the plain path is taken."""
    global _ready
    try:
        if moved := what_moved():
            raise PandocFailed(moved)
        pandoc = Pandoc()
    except PandocFailed as error:
        say(f"rendering through nbsphinx's plain, slower path: {error}")
        return

    class Exporter(nbsphinx.Exporter):  # type: ignore[misc]
        def from_notebook_node(self, nb: Any, resources: Any = None, **options: Any) -> Any:
            resources.pop("nbsphinx_save_notebook", None)  # We publish our own.
            return super().from_notebook_node(nb, resources, **options)

        def _validate_preprocessor(self, *_: Any) -> None:
            """The notebook is of our own making, and this would check it a dozen times."""

    exporter = Exporter(execute="never", codecell_lexer=env.config.nbsphinx_codecell_lexer)
    templates = Path(env.doctreedir, "nbpress-templates")
    templates.mkdir(parents=True, exist_ok=True)
    exporter.environment.bytecode_cache = jinja2.FileSystemBytecodeCache(str(templates))
    exporter.from_notebook_node(nbsphinx.nbformat.v4.new_notebook(), {})
    find_lexer_class_by_name("ipython3")  # Or every forked process would import IPython.
    _ready = _Ready(pandoc, exporter)


def stop() -> None:
    global _ready
    if _ready:
        _ready.pandoc.close()
    _ready = None


@contextlib.contextmanager
def converting(cache_folder: Path, docname: str) -> Iterator[None]:
    if not (ready := _ready):
        yield
        return
    conversions = Conversions(ready.pandoc, cache_folder, docname)
    plain_pandoc, plain_exporter = nbsphinx.pandoc, nbsphinx.Exporter

    def pandoc(
        source: str, fmt: str, to: str, filter_func: Callable[[str], str] | None = None
    ) -> Any:
        try:
            tree = conversions.convert(source, fmt, "json")
        except PandocFailed:
            return plain_pandoc(source, fmt, to, filter_func)
        tree = filter_func(tree) if filter_func else tree
        try:
            return conversions.convert(tree, "json", to).rstrip("\n")
        except PandocFailed:
            return plain_pandoc(tree, "json", to)

    nbsphinx.pandoc, nbsphinx.Exporter = pandoc, _handing_out(plain_exporter, ready.exporter)
    try:
        yield
    finally:
        nbsphinx.pandoc, nbsphinx.Exporter = plain_pandoc, plain_exporter
    conversions.save()


def _handing_out(plain: type, exporter: Any) -> Any:
    """Return a stand-in for the class that hands out the one instance."""

    def hand_out(**_: Any) -> Any:
        nbsphinx.Exporter = plain  # Its methods call super() by this name.
        return exporter

    return hand_out
