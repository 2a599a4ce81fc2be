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
    def leads_to_an_input(link: str) -> bool:
        target = os.path.realpath(link) + os.sep
        if f"{run.root}{os.sep}".startswith(target):
            return False  # How the project itself is reached differs from clone to clone.
        return link in run.read or any(f"{path}{os.sep}".startswith(target) for path in inputs)

    inputs = [*run.contents, *filter(run.counts, run.seen.listed)]
    return {
        run.name(path): _link(target, run.root)
        for path, target in run.seen.links.items()
        if run.is_in_root(path) or (run.counts(path) and leads_to_an_input(path))
        if not run.is_own_work(path)
    }


def check_link(now: Present, name: str, state: str) -> str | None:
    has_changed = now.differs(name, state, lambda path: _link(link_target(path), now.root))
    return f"the link {name} points elsewhere" if has_changed else None


def _link(target: str | None, root: Path) -> str | None:
    return target and digest(target.replace(str(root), "."))


def note_existence(run: Usage) -> States:
    return {
        run.name(path): None if found == "absent" else found
        for path, found in run.seen.probed.items()
        if path not in run.read and run.counts(path) and not run.is_own_work(path)
        if Path(path).name not in BY_PRODUCTS and not path.endswith(SHARED_MEMORY)
        # Every program looks at the folders above it, and at those on its PATH.
        if found != "folder" or run.kinds.of(path) == "project"
    }


def check_existence(now: Present, name: str, state: str | None) -> str | None:
    if now.differs(name, state, lambda path: None if (found := kind(path)) == "absent" else found):
        return f"{name} is gone" if state else f"{name} appeared"
    return None


def note_sizes(run: Usage) -> States:
    """A time of change holds in no other clone, so it counts only if the code asks for it."""
    timed = set(filter(run.counts, run.seen.sized)) - {*run.seen.modules.values()}
    if timed and not run.asks_for_file_times():
        timed.clear()
    return {
        run.name(path): state[: 2 if path in timed else 1]
        for path, state in run.seen.sized.items()
        if state and (path in timed or path not in run.read)
        if run.counts(path) and not run.is_own_work(path)
    }


def check_size(now: Present, name: str, state: list[int]) -> str | None:
    has_changed = now.differs(name, state, lambda p: (s := signature(p)) and s[: len(state)])
    return f"{name} changed" if has_changed else None


def note_contents(run: Usage) -> States:
    """The state is the digest and then the signature, which spares hashing an untouched file."""
    states = {}
    for path, (text, state) in run.contents.items():
        before = run.seen.read.get(path, state)
        if before != NOT_TAKEN:
            has_changed = before != state
        else:  # `open` can also have been given a folder, and raised.
            has_changed = last_change(state) > run.started_ns if state else kind(path) != "folder"
        if has_changed:
            raise Unsound(f"{run.name(path)} changed after it was read")
        if path not in run.reach.parts and path not in run.version_files:
            states[run.name(path)] = [text, state]
    return states


def check_content(now: Present, name: str, state: list[Any]) -> str | None:
    def content_now(path: str) -> str | None:
        found = signature(path)
        return state[0] if found == state[1] else content(path, found)

    return f"{name} changed" if now.differs(name, state[0], content_now) else None


def note_permissions(run: Usage) -> States:
    asked = (path for path in run.seen.probed if path not in run.contents)
    paths = [*run.contents, *(path for path in asked if run.kinds.of(path) == "project")]
    states = {}
    for path in paths:
        if (rights := _rights(path)) and not run.is_own_work(path):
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
    """Programs, shared libraries and their data differ between machines, so only an edit counts."""
    paths = (path for path in run.read if run.kinds.of(path) == "system")
    return {from_home(path): state[:2] for path in paths if (state := signature(path))}


def check_system_file(now: Present, name: str, state: list[int]) -> str | None:
    found = signature(str(Path(name).expanduser())) if now.is_same_machine else state
    return None if found and found[:2] == state else f"{name} changed"


def note_listings(run: Usage) -> States:
    return {
        run.name(path): {
            "names": _names(names, own := sorted(run.own_names.get(path, ()))),
            "except": own,
            "is made": path in run.seen.made_folders,
        }
        for path, names in run.listings.items()
    }


def check_listing(now: Present, name: str, state: Json) -> str | None:
    def names_now(path: str) -> str | None:
        names = listing(path)
        return _names([] if names is None and state["is made"] else names, state["except"])

    return (
        f"the listing of {name} changed" if now.differs(name, state["names"], names_now) else None
    )


def _names(names: list[str] | None, own: Iterable[str]) -> str | None:
    return None if names is None else digest("/".join(sorted({*names} - {*own} - BY_PRODUCTS)))


def note_products(run: Usage) -> States:
    # The run that follows a rehearsal writes the same files its own way, so any content will do.
    is_exact = run.job.purpose != "rehearsal" or run.job.keeps_files
    return {name: [content_of(run.root / name), is_exact] for name in run.products}


def check_product(now: Present, name: str, state: list[Any]) -> str | None:
    found, (written, is_exact) = content_of(now.root / name), state
    is_same = found and (found == written or not is_exact)
    return None if is_same else f"{name}, which it writes, is missing or changed"


def note_named_files(run: Usage) -> States:
    """Without tracing, the files that the code names. They share a state, to share one search."""
    for name, (_, state) in run.named_contents.items():
        if state and last_change(state) > run.started_ns:
            raise Unsound(f"{name} changed while it ran")
    files = {name: list(found) for name, found in run.named_contents.items()}
    return {"all": {"patterns": sorted(run.named), "files": files}} if run.named else {}


def check_named_files(now: Present, _name: str, state: Json) -> str | None:
    matched = set(state["files"]).union(
        *named_files.files_named(state["patterns"], now.root).values()
    )
    names = sorted(matched - now.inputs["products"].keys())
    states = ((name, state["files"].get(name, [None, None])) for name in names)
    return next(filter(None, (check_content(now, *each) for each in states)), None)


def content_of(path: Path) -> str | None:
    return content(str(path), signature(str(path)))
