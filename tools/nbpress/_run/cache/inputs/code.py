"""The code that a run used: libraries, and the project's modules."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nbpress._agent.ledger import listing
from nbpress._base.files import Json, relative
from nbpress._run.cache.inputs.files import check_content, content_of
from nbpress._run.cache.inputs.present import Present, States
from nbpress._run.cache.module_parts import is_function, parts_of
from nbpress._run.cache.usage import Usage
from nbpress._run.libraries import Libraries


def note_libraries(run: Usage) -> States:
    """Return the version of each distribution that the run used."""
    return dict(run.distributions)


def check_library(now: Present, name: str, version: str | None) -> str | None:
    installed = now.libraries.version(name)
    if installed == version:
        return None
    return f"{name} changed from {version} to {installed or 'absent'}"


def note_missing_modules(run: Usage) -> States:
    """Return the top-level modules that the run tried to import and did not find."""
    names = run.seen.imported - run.seen.modules.keys() - run.libraries.importable
    return dict.fromkeys(sorted(names))


def check_missing_module(now: Present, name: str, _state: None) -> str | None:
    return f"{name} is now installed" if name in now.libraries.importable else None


def note_installed_files(run: Usage) -> States:
    """Return the digest of each installed file whose version number says nothing about it."""
    return {name: _installed(name, run.libraries) for name in run.unversioned_files}


def check_installed_file(now: Present, name: str, state: str | None) -> str | None:
    if _installed(name, now.libraries) == state:
        return None
    return f"the installed {name} changed"


def _installed(name: str, libraries: Libraries) -> str | None:
    """Return the digest of a file, from the first site-packages folder that has it."""
    for folder in libraries.sites:
        found = content_of(folder / name)
        if found:
            return found
    return None


def note_edited_libraries(run: Usage) -> States:
    """Return the installed modules that the run used, with digests of those edited by hand."""
    modules = run.installed_modules
    edited = {name: _installed(name, run.libraries) for name in run.libraries.edited(modules)}
    return {"all": {"modules": modules, "edited": edited}}


def check_edited_libraries(now: Present, _name: str, state: Json) -> str | None:
    for name in (*state["edited"], *now.libraries.edited(state["modules"])):
        change = check_installed_file(now, name, state["edited"].get(name))
        if change:
            return change
    return None


def note_modules(run: Usage) -> States:
    """Return [digest, signature, digests of the parts that count] for each project module."""
    states = {}
    for path, parts in sorted(run.reach.parts.items()):
        if path in run.contents and path not in run.version_files:
            states[run.name(path)] = [*run.contents[path], parts]
    return states


def check_module(now: Present, name: str, state: list[Any]) -> str | None:
    """Name the change to a module, unless it lies only in parts that the run did not reach."""
    file_change = check_content(now, name, state)
    if not file_change:
        return None
    if name in now.inputs["outside"]:
        return file_change
    parts_now = parts_of(now.path(name), now.cache_folder)
    if not parts_now:
        return file_change
    for part, expected in state[2].items():
        if parts_now.digests.get(part) != expected:
            return f"{name}::{part} changed" if is_function(part) else file_change
    return None


def note_module_searches(run: Usage) -> States:
    """Return the modules that imports sought in each folder of the project, and those there."""
    states = {}
    for path, names in run.seen.searched.items():
        if run.kinds.of(path) == "project":
            states[run.name(path)] = {"for": sorted(names), "found": _modules_in(path, names)}
    return states


def check_module_search(now: Present, name: str, state: Json) -> str | None:
    found_now = set(_modules_in(now.path(name), state["for"]))
    differing = found_now.symmetric_difference(state["found"])
    if not differing:
        return None
    module = relative(now.root / name / min(differing), now.root)
    return f"the module {module} came or went"


def _modules_in(folder: str, names: Iterable[str]) -> list[str]:
    """Return the folder's entries that could be imported under one of these module names."""
    wanted = set(names)
    found = []
    for entry in listing(folder) or []:
        is_importable = "." not in entry or entry.endswith((".py", ".pyc", ".so", ".pyd"))
        if is_importable and entry.partition(".")[0] in wanted:
            found.append(entry)
    # A folder without this file is imported too, as a namespace.
    inits = (f"{entry}/__init__.py" for entry in found)
    return found + [name for name in inits if Path(folder, name).is_file()]
