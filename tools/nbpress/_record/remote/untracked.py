"""Say which files stay here because git does not track them, and stop if a notebook imports one."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, first_few
from nbpress._base.files import absolute, is_inside, relative
from nbpress._record.remote.project_files import Tree, search_path
from nbpress._run.code import imported_libraries
from nbpress._run.job import Job

_MOST_NAMED = 8
_MAGIC_LINE = re.compile(r"^([ \t]*)(?:[\w, ]+=[ \t]*)?[%!].*", re.MULTILINE)


def describe_untracked(tree: Tree) -> Iterator[str]:
    """Yield a line for the untracked files in a repository, and one for those outside any."""
    inside, outside = [], []
    for path in sorted(tree.untracked, key=lambda path: len(path.parts)):
        if tree.is_outside_git(path):
            outside.append(relative(path, tree.root))
        else:
            inside.append(relative(path, tree.root))
    if inside:
        yield (
            f"not sent, because untracked: {first_few(inside, _MOST_NAMED)}; "
            'to send a file, `git add` it or name it in "watch"'
        )
    if outside:
        yield (
            "not sent, because nothing is tracked outside a git repository: "
            f'{first_few(outside, _MOST_NAMED)}; to send a file, name it in "watch"'
        )


def check_imports_travel(job: Job, tree: Tree) -> None:
    """Raise if the job imports an untracked module, directly or through the project's others.

    The run would fail there after a queue and a setup, or import an installed release instead.
    """
    untracked = {path for path in tree.untracked if path.suffix == ".py"}
    if not untracked:
        return
    known = untracked | set(tree.files)
    beside = absolute(tree.root / job.folder)
    if is_inside(beside, tree.top):
        beside = beside.resolve()
    folders = [beside, *search_path(tree, imported_libraries([job.code]))]

    seen: set[Path] = set()
    for step in job.steps:
        cell_code = _MAGIC_LINE.sub(r"\1pass", step.code)
        waiting = list(_imported_files(cell_code, beside, folders, known))
        missing = []
        while waiting:
            module = waiting.pop()
            if module in seen:
                continue
            seen.add(module)
            if module in untracked:
                missing.append(module)
            waiting += _imported_files(module.read_bytes(), module.parent, folders, known)
        if missing:
            raise ProjectError(_would_not_travel(job, step.number, sorted(missing), tree))


def _would_not_travel(job: Job, cell: int, modules: list[Path], tree: Tree) -> Problem:
    names = first_few([relative(path, tree.root) for path in modules], _MOST_NAMED)
    if tree.is_outside_git(modules[0]):
        reason = "nothing is tracked outside a git repository"
        cure = 'name it in "watch"'
    else:
        reason = "git does not track it"
        cure = '`git add` it, or name it in "watch"'
    cause = f"it imports {names}, which would not travel, since {reason}"
    return Problem(job.notebook, cause, f'{cure} (or in "leave_behind", to go without)', cell)


def _imported_files(
    code: str | bytes, package: Path, folders: list[Path], known: set[Path]
) -> Iterator[Path]:
    """Yield the `known` files that the code imports. A relative import starts at `package`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            syntax = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return  # Another language, or a fault that the run will report.
    for node in ast.walk(syntax):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, folders, known)
        elif isinstance(node, ast.ImportFrom):
            starts = folders
            if node.level:  # One dot is the package itself, and each further dot goes up a folder.
                starts = [package, *package.parents][node.level - 1 : node.level]
            for alias in node.names:  # In `from a import b`, b may be a module too.
                yield from _files_of(f"{node.module or ''}.{alias.name}", starts, known)


def _files_of(module: str, folders: list[Path], known: set[Path]) -> list[Path]:
    """Return the files that importing "a.b" runs, from the first folder that has any of them."""
    for folder in folders:
        candidates = []
        parent = folder
        for name in module.strip(".").split("."):
            candidates += [parent / name / "__init__.py", parent / f"{name}.py"]
            parent = parent / name
        found = [path for path in candidates if path in known]
        if found:
            return found
    return []
