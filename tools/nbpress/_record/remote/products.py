"""Bring back the files that a recording wrote, such as a figure that its text shows."""

from __future__ import annotations

import base64
import mimetypes
from collections.abc import Iterator
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import counted
from nbpress._base.files import file_digest, is_inside, make_private_folder, write_atomically
from nbpress._project.project import Project


def write_products(project: Project, files: dict[str, str | None], sent_at: float) -> Iterator[str]:
    """Yield a line for each thing done. `files` is as in `Delivery`."""
    root = project.root
    wanted = {name: content for name, content in files.items() if content is not None}
    for name, content in sorted(wanted.items()):
        path, data = root / name, base64.b64decode(content)
        # The other machine chooses the names, so it gets no say over .git and its like.
        if not is_inside(path, root) or any(part[0] == "." for part in Path(name).parts):
            continue
        if path.is_file() and path.read_bytes() == data:
            continue
        if not path.exists() or _is_committed(path):
            write_atomically(path, data)
            yield f"wrote {name}"
        elif _is_earlier_figure(path, sent_at):
            saved = project.cache_folder / "replaced" / str(file_digest(path))[:8] / path.name
            make_private_folder(project.cache_folder)
            write_atomically(saved, path.read_bytes())
            write_atomically(path, data)
            yield f"wrote {name}; the one that was there is now {project.name(saved)}"
        else:
            yield f"the run wrote {name}; yours is kept, since git could not give it back"
    if left := sorted(files.keys() - wanted.keys()):
        names = ", ".join(left[:3]) + ", ..." * (len(left) > 3)
        yield f"not brought back: {counted(len(left), 'file')} that the run wrote ({names})"


def _is_earlier_figure(path: Path, sent_at: float) -> bool:
    """A figure from before the run is most likely an earlier run's."""
    is_figure = (mimetypes.guess_type(path)[0] or "").startswith(("image/", "video/", "audio/"))
    return is_figure and path.is_file() and path.stat().st_mtime < sent_at


def _is_committed(path: Path) -> bool:
    # One line with "H" means that git tracks it, looks for changes, and finds none.
    state = git.ask(path.parent, "ls-files", "-v", "--cached", "--modified", "--", path.name)
    return path.is_file() and bool(state and state.startswith("H ") and "\n" not in state)
