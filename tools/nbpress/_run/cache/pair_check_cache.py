"""Remember which pairs agreed, since parsing every text twin is most of a small rebuild."""

from __future__ import annotations

import contextlib
import functools
from pathlib import Path

from nbpress import __version__
from nbpress._base.errors import Problem
from nbpress._base.files import digest, file_digest, write_to_cache
from nbpress._notebook.agreement import disagreements
from nbpress._notebook.jupytext_internals import jupytext_config_file
from nbpress._notebook.model import Notebook
from nbpress._notebook.pairing import Pair
from nbpress._project.project import Project


def pair_problems(notebook: Notebook, pair: Pair, project: Project) -> list[Problem]:
    """Return how the files of a pair disagree. A pair that agreed is skipped until it changes."""
    if len(pair.paths) == 1:
        return []
    note = project.cache_folder / "agreed" / digest(notebook.name)
    state = _state(notebook, pair, project)
    with contextlib.suppress(OSError):
        if note.read_bytes() == state:
            return []
    problems = disagreements(notebook, pair, project.root)
    if not problems and _state(notebook, pair, project) == state:
        write_to_cache(project.cache_folder, note, state)
    return problems


def _state(notebook: Notebook, pair: Pair, project: Project) -> bytes:
    """Return a digest of everything that decides whether the pair agrees."""
    import jupytext

    twins = [twin.path for twin in pair.twins]
    configs = {_config_file(path.parent, project) for path in twins}
    files = [file_digest(path) for path in (*twins, *sorted(filter(None, configs)))]
    cells = [(cell.kind, cell.source, cell.metadata) for cell in notebook.cells]
    own = [cells, notebook.metadata.get("jupytext"), [twin.format for twin in pair.twins]]
    return digest(repr([__version__, jupytext.__version__, files, own])).encode()


@functools.lru_cache(maxsize=64)
def _config_file(folder: Path, _project: Project) -> Path | None:
    """Find the Jupytext config file for a folder, which takes a hundred tries.

    `_project` is only there to make the answer last for one command, which has one `Project`.
    """
    return jupytext_config_file(folder)
