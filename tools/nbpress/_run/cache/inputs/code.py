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
    return dict(run.distributions)


def check_library(now: Present, name: str, version: str | None) -> str | None:
    installed = now.libraries.version(name)
    is_same = installed == version
    return None if is_same else f"{name} changed from {version} to {installed or 'absent'}"


def note_missing_modules(run: Usage) -> States:
    names = run.seen.imported - run.seen.modules.keys() - run.libraries.importable
    return dict.fromkeys(sorted(names))


def check_missing_module(now: Present, name: str, _state: None) -> str | None:
    return f"{name} is now installed" if name in now.libraries.importable else None


def note_installed_files(run: Usage) -> States:
    return {name: _installed(name, run.libraries) for name in run.unversioned_files}


def check_installed_file(now: Present, name: str, state: str | None) -> str | None:
    return None if _installed(name, now.libraries) == state else f"the installed {name} changed"


def _installed(name: str, libraries: Libraries) -> str | None:
    return next(filter(None, (content_of(folder / name) for folder in libraries.sites)), None)


def note_edited_libraries(run: Usage) -> States:
    """A version says nothing about a module that somebody has edited since it was installed."""
    modules = run.installed_modules
    edited = {name: _installed(name, run.libraries) for name in run.libraries.edited(modules)}
    return {"all": {"modules": modules, "edited": edited}}


def check_edited_libraries(now: Present, _name: str, state: Json) -> str | None:
    for name in (*state["edited"], *now.libraries.edited(state["modules"])):
        if changed := check_installed_file(now, name, state["edited"].get(name)):
            return changed
    return None


def note_modules(run: Usage) -> States:
    """The state is that of the whole file, and then the digests of the parts that count."""
    return {
        run.name(path): [*run.contents[path], parts]
        for path, parts in sorted(run.reach.parts.items())
        if path in run.contents and path not in run.version_files
    }


def check_module(now: Present, name: str, state: list[Any]) -> str | None:
    if not (changed := check_content(now, name, state)):
        return None
    if name in now.inputs["outside"] or not (found := parts_of(now.path(name), now.cache_folder)):
        return changed
    for part, expected in state[2].items():
        if found.digests.get(part) != expected:
            return f"{name}::{part} changed" if is_function(part) else changed
    return None


def note_module_searches(run: Usage) -> States:
    return {
        run.name(path): {"for": sorted(names), "found": _modules_in(path, names)}
        for path, names in run.seen.searched.items()
        if run.kinds.of(path) == "project"
    }


def check_module_search(now: Present, name: str, state: Json) -> str | None:
    for module in sorted({*_modules_in(now.path(name), state["for"])} ^ {*state["found"]}):
        return f"the module {relative(now.root / name / module, now.root)} came or went"
    return None


def _modules_in(folder: str, names: Iterable[str]) -> list[str]:
    wanted = set(names)
    found = [
        entry
        for entry in listing(folder) or []
        if entry.partition(".")[0] in wanted
        and ("." not in entry or entry.endswith((".py", ".pyc", ".so", ".pyd")))
    ]
    # A folder without this file is imported too, as a namespace.
    inits = (f"{entry}/__init__.py" for entry in found)
    return found + [name for name in inits if Path(folder, name).is_file()]
