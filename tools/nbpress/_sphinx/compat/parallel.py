"""Obey `-j`; without it, read and write notebooks in parallel where that is safe.

Either way, work that fails in a forked process is done again in the main one.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import sphinx.builders
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

from nbpress._run.forking import Forks, processes_for
from nbpress._run.order import equal_shares

# With one, a core stands idle at the end. With more, the children spend long filling their caches.
_SHARES_PER_PROCESS = 2
_EMPTY_PAGE_COST = 10_000  # In characters of source.


def explicit_jobs(app: Sphinx) -> int | None:
    """Return the value of `-j`, if it was given. To Sphinx, `-j1` and no flag look the same."""
    command = sys.modules.get("sphinx.cmd.build")
    for frame, _ in traceback.walk_stack(None) if command and app.parallel == 1 else ():
        if command and frame.f_globals is vars(command) and "argv" in frame.f_locals:
            parser = command.get_parser()
            parser.set_defaults(jobs=None)
            return 1 if parser.parse_args(frame.f_locals["argv"]).jobs else None
    return app.parallel or None


def install(app: Sphinx, notebooks: Mapping[str, int]) -> None:
    """`notebooks` are the pages that may be forked for unasked, each with its length."""
    builder: Any = app.builder
    stock = type(builder)
    read, write = (functools.partial(f, builder) for f in (stock._read_serial, stock._write_serial))

    def write_resolved(pages: Sequence[tuple[str, Any]]) -> None:
        for docname, doctree in pages:
            builder.write_doc(docname, doctree)

    builder._read_parallel = _forgiving(functools.partial(stock._read_parallel, builder), read)
    builder._write_parallel = _forgiving(
        functools.partial(stock._write_parallel, builder), write_resolved
    )

    def in_shares(parallel: Callable[..., None], docnames: Sequence[str], nproc: int) -> None:
        """Sphinx would cut chunks by name, however long the pages are."""

        def deal(names: Sequence[str], _: int) -> list[list[str]]:
            longest_first = sorted(names, key=notebooks.__getitem__, reverse=True)
            weighed = [(notebooks[name] + _EMPTY_PAGE_COST, name) for name in longest_first]
            return [sorted(share) for share in equal_shares(weighed, nproc * _SHARES_PER_PROCESS)]

        with mock.patch.object(sphinx.builders, "make_chunks", deal):
            parallel(docnames, nproc=nproc)

    def write_in_shares(docnames: Sequence[str], nproc: int) -> None:
        highlighter, indexer = (getattr(builder, name, None) for name in ("highlighter", "indexer"))
        with _prepared(highlighter), _stemming_once(indexer):
            in_shares(builder._write_parallel, docnames, nproc)

    extensions = app.extensions.values()
    # Hooks in conf.py cannot declare themselves safe, and often gather pages in a global.
    is_safe = not app.config.setup and all(e.parallel_read_safe for e in extensions)
    if is_safe and notebooks:
        read_in_shares = functools.partial(in_shares, builder._read_parallel)
        split_read = _split(read, read_in_shares, notebooks)
        builder._read_serial = functools.partial(_with_labels_as_if_in_order, app, split_read)
        if builder.allow_parallel and all(e.parallel_write_safe for e in extensions):
            builder._write_serial = _split(write, write_in_shares, notebooks)


def _with_labels_as_if_in_order(
    app: Sphinx, read: Callable[[Sequence[str]], None], docnames: Sequence[str]
) -> None:
    """Where two pages define one label, the later one keeps it, as in a serial build."""
    position = {docname: index for index, docname in enumerate(docnames)}
    winners: dict[str, dict[str, Any]] = {"labels": {}, "anonlabels": {}}

    def note(env: BuildEnvironment) -> None:
        for table, best in winners.items():
            for label, target in env.domaindata["std"][table].items():
                to_beat = position[best[label][0]] if label in best else 0
                if position.get(target[0], -1) >= to_beat:
                    best[label] = target

    listener = app.connect("env-merge-info", lambda _app, _env, _names, child: note(child))
    read(docnames)
    app.disconnect(listener)
    note(app.env)
    for table, best in winners.items():
        app.env.domaindata["std"][table].update(best)


@contextlib.contextmanager
def _prepared(highlighter: Any) -> Iterator[None]:
    """Compile the usual lexers before forking, and make the usual formatter only once."""
    if not highlighter:
        yield
        return
    for language in ("ipython3", "python"):
        highlighter.highlight_block("%time", language, force=True)
    make, formatters = highlighter.get_formatter, dict[str, Any]()

    def get_formatter(**options: Any) -> Any:
        if (key := repr(options)) not in formatters:
            formatters[key] = make(**options)
        return formatters[key]

    with mock.patch.object(highlighter, "get_formatter", get_formatter):
        yield


def _stemming_once(indexer: Any) -> contextlib.AbstractContextManager[object]:
    """Sphinx stems each word anew for each page, in the main process, while the children wait."""
    if not indexer:
        return contextlib.nullcontext()
    return mock.patch.object(indexer.lang, "stem", functools.cache(indexer.lang.stem))


def _split(
    serial: Callable[..., None], parallel: Callable[..., None], notebooks: Collection[str]
) -> Callable[[Sequence[str]], None]:
    """Other pages stay in the main process, where the project's extensions expect them."""

    def handle(docnames: Sequence[str]) -> None:
        ours = [name for name in docnames if name in notebooks]
        if (count := processes_for(len(ours))) == 1:
            serial(docnames)
            return
        parallel(ours, nproc=count)
        serial([name for name in docnames if name not in notebooks])

    return handle


def _forgiving(method: Callable[..., None], redo: Callable[[Any], None]) -> Callable[..., None]:
    def run(docnames: Sequence[str], nproc: int) -> None:
        with (
            contextlib.closing(Forks(nproc)) as forks,
            mock.patch.object(sphinx.builders, "ParallelTasks", lambda _: _Tasks(forks, redo)),
        ):
            method(docnames, nproc=nproc)

    return run


class _Tasks:
    """Stands in for Sphinx's `ParallelTasks`, which can wait for a failed child for ever."""

    def __init__(self, forks: Forks, redo: Callable[[Any], None]) -> None:
        self._forks, self._redo = forks, redo
        self.join = forks.finish

    def add_task(self, task: Callable[..., Any], chunk: Any, merge: Callable[..., None]) -> None:
        def work() -> tuple[Any, list[Any]]:
            gc.freeze()  # Searching the parent's objects for garbage would copy all their memory.
            collector = logging.LogCollector()
            with collector.collect():
                answer = task(chunk)
            logging.convert_serializable(collector.logs)
            return answer, collector.logs

        def take(reply: tuple[Any, list[Any]]) -> None:
            answer, records = reply
            merge(chunk, answer)
            for record in records:
                logging.getLogger("sphinx.util.parallel").handle(record)

        self._forks.start(work, take, functools.partial(self._redo, chunk))
