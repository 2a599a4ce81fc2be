"""Bring back the files that a recording wrote, such as a figure that its text shows."""

from __future__ import annotations

import base64
import mimetypes
from collections.abc import Iterator
from pathlib import Path

from nbpress._base import git
from nbpress._base.errors import counted
from nbpress._base.files import is_inside, write_atomically


def write_products(root: Path, files: dict[str, str | None], sent_at: float) -> Iterator[str]:
    """Yield a line for each thing done. `files` is as in `Delivery`."""
    wanted = {name: content for name, content in files.items() if content is not None}
    for name, content in sorted(wanted.items()):
        path, data = root / name, base64.b64decode(content)
        # The other machine chooses the names, so it gets no say over .git and its like.
        if not is_inside(path, root) or any(part[0] == "." for part in Path(name).parts):
            continue
        if not path.exists() or _may_replace(path, sent_at):
            if write_atomically(path, data):
                yield f"wrote {name}"
        elif not path.is_file() or path.read_bytes() != data:
            yield f"the run wrote {name}; yours is kept, since git could not give it back"
    if left := sorted(files.keys() - wanted.keys()):
        names = ", ".join(left[:3]) + ", ..." * (len(left) > 3)
        yield f"not brought back: {counted(len(left), 'file')} that the run wrote ({names})"


def _may_replace(path: Path, sent_at: float) -> bool:
    """A figure from before the run is an earlier run's. Any other file may be the author's work."""
    if not path.is_file():
        return False
    kind = mimetypes.guess_type(path)[0] or ""
    if kind.startswith(("image/", "video/", "audio/")) and path.stat().st_mtime < sent_at:
        return True
    # One line with "H" means that git tracks it, looks for changes, and finds none.
    state = git.ask(path.parent, "ls-files", "-v", "--cached", "--modified", "--", path.name)
    return bool(state and state.startswith("H ") and "\n" not in state)
