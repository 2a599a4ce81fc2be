"""The files, folders and links that a run read, looked at or wrote."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nbpress._agent.ledger import NOT_TAKEN, kind, last_change, link_target, listing, signature
from nbpress._base.files import Json, digest
from nbpress._run.cache import named_files
from nbpress._run.cache.inputs.present import Present, States, Unsound
from nbpress._run.cache.path_kinds import from_home
from nbpress._run.cache.usage import BY_PRODUCTS, SHARED_MEMORY, Usage, content


def note_links(run: Usage) -> States:
    """Return a digest of the target of each link that is in the project or leads to an input."""
    inputs = [*run.contents, *filter(run.counts, run.seen.listed)]

    def leads_to_an_input(link: str) -> bool:
        target = os.path.realpath(link) + os.sep
        if f"{run.root}{os.sep}".startswith(target):
            return False  # How the project itself is reached differs from clone to clone.
        return link in run.read or any(f"{path}{os.sep}".startswith(target) for path in inputs)

    states = {}
    for path, target in run.seen.links.items():
        matters = run.is_in_root(path) or (run.counts(path) and leads_to_an_input(path))
        if matters and not run.is_own_work(path):
            states[run.name(path)] = _target_digest(target, run.root)
    return states


def check_link(now: Present, name: str, state: str) -> str | None:
    has_changed = now.differs(name, state, lambda path: _target_digest(link_target(path), now.root))
    return f"the link {name} points elsewhere" if has_changed else None


def _target_digest(target: str | None, root: Path) -> str | None:
    if not target:
        return target
    return digest(target.replace(str(root), "."))


def note_existence(run: Usage) -> States:
    """Return what was at each path that the run asked about and did not read, such as "file"."""
    states = {}
    for path, found in run.seen.probed.items():
        if path in run.read or not run.counts(path) or run.is_own_work(path):
            continue
        if Path(path).name in BY_PRODUCTS or path.endswith(SHARED_MEMORY):
            continue
        if found == "folder" and run.kinds.of(path) != "project":
            continue  # Every program looks at the folders above it, and at those on its PATH.
        states[run.name(path)] = None if found == "absent" else found
    return states


def check_existence(now: Present, name: str, state: str | None) -> str | None:
    def kind_now(path: str) -> str | None:
        found = kind(path)
        return None if found == "absent" else found

    if not now.differs(name, state, kind_now):
        return None
    return f"{name} is gone" if state else f"{name} appeared"


def note_sizes(run: Usage) -> States:
    """Return [size] or [size, time of change] for each file whose status the run asked for.

    The time differs in every clone, so it counts only if the code mentions such times.
    """
    timed = set(filter(run.counts, run.seen.sized)) - set(run.seen.modules.values())
    if timed and not run.asks_for_file_times():
        timed.clear()
    states = {}
    for path, state in run.seen.sized.items():
        if not state or not run.counts(path) or run.is_own_work(path):
            continue
        if path in timed:
            states[run.name(path)] = state[:2]
        elif path not in run.read:  # Otherwise its content counts, which covers its size.
            states[run.name(path)] = state[:1]
    return states


def check_size(now: Present, name: str, state: list[int]) -> str | None:
    def state_now(path: str) -> list[int] | None:
        found = signature(path)
        return found[: len(state)] if found else None

    return f"{name} changed" if now.differs(name, state, state_now) else None


def note_contents(run: Usage) -> States:
    """Return [digest, signature] for each file that the run read and that counts as a whole.

    The signature spares hashing an untouched file. Raises `Unsound` if a file has changed since
    the run read it.
    """
    states = {}
    for path, (file_digest, state) in run.contents.items():
        before = run.seen.read.get(path, state)
        if before != NOT_TAKEN:
            has_changed = before != state
        elif state:
            has_changed = last_change(state) > run.started_ns
        else:  # The file is gone, unless `open` was given a folder, and raised.
            has_changed = kind(path) != "folder"
        if has_changed:
            raise Unsound(f"{run.name(path)} changed after it was read")
        if path not in run.reach.parts and path not in run.version_files:
            states[run.name(path)] = [file_digest, state]
    return states


def check_content(now: Present, name: str, state: list[Any]) -> str | None:
    def content_now(path: str) -> str | None:
        found = signature(path)
        return state[0] if found == state[1] else content(path, found)

    return f"{name} changed" if now.differs(name, state[0], content_now) else None


def note_permissions(run: Usage) -> States:
    """Return the mode of each file that the run read, and of project paths that it asked about."""
    paths = list(run.contents)
    for path in run.seen.probed:
        if path not in run.contents and run.kinds.of(path) == "project":
            paths.append(path)
    states = {}
    for path in paths:
        rights = _rights(path)
        if rights and not run.is_own_work(path):
            states[run.name(path)] = rights
    return states


def check_permissions(now: Present, name: str, state: str) -> str | None:
    return f"the permissions of {name} changed" if now.differs(name, state, _rights) else None


def _rights(path: str) -> str | None:
    """Return a file's mode, without the group's right to write, in which clones differ."""
    try:
        mode = os.stat(path).st_mode  # noqa: PTH116 - quicker.
    except (OSError, ValueError):
        return None
    return f"{stat.S_IMODE(mode) & ~stat.S_IWGRP & ~stat.S_ISGID:o}"


def note_system_files(run: Usage) -> States:
    """Return [size, time of change] for each program, shared library or system file that was read.

    They differ between machines, so only the machine that made the entry checks them.
    """
    states = {}
    for path in run.read:
        if run.kinds.of(path) != "system":
            continue
        state = signature(path)
        if state:
            states[from_home(path)] = state[:2]
    return states


def check_system_file(now: Present, name: str, state: list[int]) -> str | None:
    if not now.is_same_machine:
        return None
    found = signature(str(Path(name).expanduser()))
    if found and found[:2] == state:
        return None
    return f"{name} changed"


def note_listings(run: Usage) -> States:
    """Return a digest of the names in each folder that the run listed, without those it made."""
    states = {}
    for path, names in run.listings.items():
        own_names = sorted(run.own_names.get(path, ()))
        states[run.name(path)] = {
            "names": _names_digest(names, own_names),
            "except": own_names,
            "is made": path in run.seen.made_folders,
        }
    return states


def check_listing(now: Present, name: str, state: Json) -> str | None:
    def names_now(path: str) -> str | None:
        names = listing(path)
        if names is None and state["is made"]:
            names = []  # The run would make the folder, and find it empty.
        return _names_digest(names, state["except"])

    if now.differs(name, state["names"], names_now):
        return f"the listing of {name} changed"
    return None


def _names_digest(names: list[str] | None, left_out: Iterable[str]) -> str | None:
    if names is None:
        return None
    counted = set(names) - set(left_out) - BY_PRODUCTS
    return digest("/".join(sorted(counted)))


def note_products(run: Usage) -> States:
    """Return [digest, whether it must match] for each file that the run left in the project."""
    # The run that follows a rehearsal writes the same files its own way, so any content will do.
    is_exact = run.job.purpose != "rehearsal" or run.job.keeps_files
    return {name: [content_of(run.root / name), is_exact] for name in run.products}


def check_product(now: Present, name: str, state: list[Any]) -> str | None:
    written, is_exact = state
    found = content_of(now.root / name)
    if found and (found == written or not is_exact):
        return None
    return f"{name}, which it writes, is missing or changed"


def note_named_files(run: Usage) -> States:
    """Return the data files that the code names, for a run that was not traced.

    They are all in one state, so that checking them takes one search of the project.
    """
    for name, (_, state) in run.named_contents.items():
        if state and last_change(state) > run.started_ns:
            raise Unsound(f"{name} changed while it ran")
    if not run.named:
        return {}
    files = {name: list(found) for name, found in run.named_contents.items()}
    return {"all": {"patterns": sorted(run.named), "files": files}}


def check_named_files(now: Present, _name: str, state: Json) -> str | None:
    """Say which data file that the code names has changed, come or gone, if any has."""
    written_by_the_run = now.inputs["products"].keys()
    absent = [None, None]  # No digest, and no signature.
    names = set(state["files"])
    for matches in named_files.files_named(state["patterns"], now.root).values():
        names |= matches
    for name in sorted(names - written_by_the_run):
        change = check_content(now, name, state["files"].get(name, absent))
        if change:
            return change
    return None


def content_of(path: Path) -> str | None:
    """Return the digest of a file, or None if there is none."""
    return content(str(path), signature(str(path)))
