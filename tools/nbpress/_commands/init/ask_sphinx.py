"""Learn a project's settings and documents by starting Sphinx on a copy of it.

conf.py may copy, generate and delete files, which is why it gets a copy. Sphinx stops before it
reads a document, and no Python kernel can start.
"""

from __future__ import annotations

import contextlib
import importlib.resources
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbpress._agent.secret_values import secrets_of
from nbpress._base import git
from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import Json, TextFile, relative
from nbpress._base.scratch import scratch_folder

_NEVER_COPIED = {".git", ".nbpress-cache", "__pycache__", "_build", "node_modules"}
_LARGEST_FILE = 100 * 2**20
_LINES_OF_AN_ERROR = 12
_NO_KERNEL = """\
import pathlib
pathlib.Path(__file__).with_name("kernel-wanted").touch()
raise SystemExit("nbpress init starts no kernel")
"""
"""It takes the place of the module that starts a Python kernel, in every child process too."""


@dataclass(frozen=True)
class SphinxView:
    """What Sphinx found. All paths lead into the copy."""

    root: Path
    docs: Path
    extensions: list[str]
    replaced: list[str]
    """The extensions that the project asked for, and for which stand-ins were loaded."""
    values: Json
    """The settings that were asked for, unless no extension has them."""
    documents: dict[str, Path]
    """The file that Sphinx would read for each page."""
    variables: list[str]
    """The environment variables that were set while Sphinx started."""


@contextlib.contextmanager
def ask_sphinx(
    root: Path,
    docs: Path,
    names: Sequence[str] = (),
    overrides: Mapping[str, str] | None = None,
    stand_ins: Mapping[str, list[str]] | None = None,
    edits: Sequence[TextFile] = (),
) -> Iterator[SphinxView]:
    """Yield what Sphinx finds. The copy of the project lasts until the block ends.

    `names` are the settings to report, and `overrides` are as for Sphinx's `-D`. `stand_ins` names
    extensions to load in place of another. The `edits` are made in the copy first.
    """
    top = git.top_level(root) or root
    with scratch_folder() as scratch:
        copy = scratch / "project" / top.name
        _copy_project(top, copy, docs)
        for file in edits:
            target = copy / file.path.relative_to(top)
            target.unlink(missing_ok=True)  # It may be a link to a file outside the copy.
            target.write_bytes(file.data)
        copied_docs = copy / docs.relative_to(top)
        request = {
            "docs": str(copied_docs),
            "real_project": str(top),
            "names": list(names),
            "overrides": dict(overrides or {}),
            "stand_ins": dict(stand_ins or {}),
        }
        answer = _run_probe(scratch, request, copy, relative(docs / "conf.py", root))
        yield SphinxView(
            root=copy / root.relative_to(top),
            docs=copied_docs,
            extensions=answer["extensions"],
            replaced=answer["replaced"],
            values=answer["values"],
            documents={name: Path(path) for name, path in answer["documents"].items()},
            variables=answer["variables"],
        )


def _run_probe(scratch: Path, request: Json, copy: Path, conf_name: str) -> Json:
    """Run `_sphinx/probe.py` on the copy of the project, and return its answer."""
    probe = importlib.resources.files("nbpress") / "_sphinx" / "probe.py"
    (scratch / "nbpress_probe.py").write_bytes(probe.read_bytes())
    (scratch / "ipykernel_launcher.py").write_text(_NO_KERNEL, encoding="utf-8")
    request_file, answer_file = scratch / "request.json", scratch / "answer.json"
    request_file.write_text(json.dumps(request), encoding="utf-8")

    search_path = [str(scratch)]
    for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep):
        if folder:
            search_path.append(str(Path(folder).resolve()))
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join(search_path),
        "PYTHONDONTWRITEBYTECODE": "1",
        "NBPRESS_CACHE": str(scratch / "cache"),
        "NO_COLOR": "1",
    }
    done = _run([sys.executable, "-m", "nbpress_probe", str(request_file)], scratch, env)

    if (scratch / "kernel-wanted").exists():
        cause = "it executes notebooks by itself, so init cannot see the build without running them"
        cure = "take that step out, since nbpress will run them, and run this again"
        raise UsageError(Problem(conf_name, cause, cure))
    if done.returncode or not answer_file.is_file():
        printed = done.stderr.replace(str(copy), request["real_project"])
        for secret, name in secrets_of(os.environ.items()).items():
            printed = printed.replace(secret, f"[{name}]")
        detail = "\n".join(printed.strip().splitlines()[-_LINES_OF_AN_ERROR:])
        cause = "Sphinx could not start on a copy of the project, so nothing was changed"
        cure = (
            "run init in the environment that builds your docs, "
            "and after any step of your build that makes a file which conf.py needs"
        )
        raise UsageError(Problem(conf_name, cause, cure, detail=detail))
    answer: Json = json.loads(answer_file.read_bytes())
    return answer


def _run(command: list[str], cwd: Path, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def _copy_project(top: Path, copy: Path, docs: Path) -> None:
    """Copy what conf.py may need: no environments, no builds, and no ignored folders of data."""
    copy.parent.mkdir()
    # conf.py may ask git for the version. This repository shares the real one's objects.
    if git.ask(top, "clone", "--quiet", "--shared", "--no-checkout", ".", str(copy)) is not None:
        index = top / str(git.ask(top, "rev-parse", "--git-path", "index"))
        if index.is_file():
            shutil.copy(index, copy / ".git")
    listed = git.listed_files(top, "--others", "--ignored", "--exclude-standard", "--directory")
    ignored = {top / name for name in listed}

    def is_wanted(folder: Path) -> bool:
        if (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists():
            return False
        if copy.is_relative_to(folder):  # The temporary folder lies in the project.
            return False
        return folder not in ignored or folder.is_relative_to(docs) or docs.is_relative_to(folder)

    waiting = [top]
    while waiting:
        folder = waiting.pop()
        (copy / folder.relative_to(top)).mkdir(exist_ok=True)
        for path in folder.iterdir():
            target = copy / path.relative_to(top)
            if path.name in _NEVER_COPIED or not os.access(path, os.R_OK):
                continue
            if path.is_symlink():
                real = path.resolve()
                if real.is_relative_to(top):
                    real = copy / real.relative_to(top)
                target.symlink_to(real, target_is_directory=path.is_dir())
            elif path.is_dir() and is_wanted(path):
                waiting.append(path)
            elif path.is_file() and (path.suffix == ".ipynb" or _is_small(path)):
                shutil.copy2(path, target)


def _is_small(path: Path) -> bool:
    return path.stat().st_size <= _LARGEST_FILE
