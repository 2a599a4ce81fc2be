"""Start Sphinx on a project, and write down its settings and its documents. None is read.

`nbpress init` runs a copy of this file as a program, so it imports nothing of nbpress. Its one
argument is a JSON file with the request, and it writes `answer.json` beside that.
"""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

# What these extensions do as Sphinx starts is slow or runs examples, and makes no notebook page.
_SWITCHED_OFF = {"plot_gallery": "False", "autosummary_generate": False, "intersphinx_mapping": {}}
_CHANGING_EVENTS = {
    *("os.chmod", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "os.utime"),
    "shutil.rmtree",
}


def main(request_file: Path) -> None:
    request = json.loads(request_file.read_bytes())
    docs, output = request["docs"], request_file.with_name("build")
    _protect(Path(request["real_project"]))
    os.chdir(docs)
    sys.path.insert(0, docs)  # As `python -m sphinx` does.
    variables_before = dict(os.environ)
    replaced = []

    class Probe(Sphinx):
        def setup_extension(self, extname: str) -> None:
            if extname not in request["stand_ins"]:
                super().setup_extension(extname)
                return
            replaced.append(extname)
            for name in request["stand_ins"][extname]:
                super().setup_extension(name)

    overrides = _SWITCHED_OFF | request["overrides"]
    app = Probe(docs, docs, output / "html", output / "doctrees", "html", overrides, status=None)
    app.env.find_files(app.config, app.builder)

    values = {}
    for name in request["names"]:
        if name in app.config:
            values[name] = app.config[name]
    answer = {
        "extensions": list(app.extensions),
        "replaced": replaced,
        "values": values,
        "documents": {name: str(app.env.doc2path(name)) for name in app.env.found_docs},
        "variables": [name for name, _ in os.environ.items() - variables_before.items()],
    }
    text = json.dumps(answer, default=_plain, skipkeys=True)
    request_file.with_name("answer.json").write_text(text, encoding="utf-8")


def _plain(value: Any) -> Any:
    """Return a value for JSON. A function becomes its name, or None if it cannot be imported."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, re.Pattern):
        return value.pattern
    if not callable(value):
        return str(value)
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    name = getattr(value, "__name__", "")
    if module and getattr(module, name, None) is value:
        return f"{module.__name__}:{name}"
    return None


def _protect(project: Path) -> None:
    """Refuse writes to the real project, which conf.py can reach through an editable install."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            paths = arguments[:1]
        elif event in ("os.link", "os.symlink"):
            paths = arguments[1:2]
        elif event in _CHANGING_EVENTS:
            paths = arguments[:2]
        else:
            return
        for path in paths:
            if isinstance(path, str | bytes | os.PathLike) and _is_protected(path, project):
                raise PermissionError(f"nbpress init may not change {os.fsdecode(path)}")

    sys.addaudithook(hook)


def _is_protected(path: Any, project: Path) -> bool:
    real = Path(os.path.realpath(os.fsdecode(path)))
    if not real.is_relative_to(project):
        return False
    # The temporary folder, the environment and its caches may lie in the project.
    scratch = Path(__file__).parent
    is_ours = real.is_relative_to(scratch) or real.is_relative_to(os.path.realpath(sys.prefix))
    return not is_ours and "__pycache__" not in real.parts


if __name__ == "__main__":
    main(Path(sys.argv[1]))
