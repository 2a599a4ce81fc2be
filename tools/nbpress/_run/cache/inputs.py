"""What a cache entry depends on: one kind of input after another, as noted and as checked.

A state is a plain value that holds in any clone, and None stands for "not there". To add a kind,
write its two functions and enter them in `KINDS`.
"""

from __future__ import annotations

import functools
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from nbpress._agent.ledger import NOT_TAKEN, kind, last_change, link_target, listing, signature
from nbpress._base.files import Json, digest, relative
from nbpress._run.cache import named_files, variable_states, variables
from nbpress._run.cache.module_parts import NOT_FUNCTIONS, parts_of
from nbpress._run.cache.path_kinds import from_home, this_machine
from nbpress._run.cache.usage import BY_PRODUCTS, SHARED_MEMORY, Usage, content, version_text
from nbpress._run.cache.versions import version_digest
from nbpress._run.libraries import Libraries

States = dict[str, Any]


class Unsound(Exception):
    """Says why the run cannot be reused."""


@dataclass
class Present:
    """The project as it is now, against which one entry's `inputs` are checked."""

    root: Path
    real_root: Path
    """Differs from `root` in the checkout of another commit."""
    libraries: Libraries
    inputs: Json
    cache_folder: Path

    @property
    def is_same_machine(self) -> bool:
        return bool(self.inputs["machine"] == this_machine())

    def path(self, name: str) -> str:
        return f"{self.root}{os.sep}{name}" if name[1:2] != ":" else name

    def differs(self, name: str, state: Any, state_of: Callable[[str], Any]) -> bool:
        if name in self.inputs["hidden"]:
            path = Path(self.inputs["hidden"][name]).expanduser()
            # A build server starts with an empty home folder, which says nothing about the data.
            is_elsewhere = not self.is_same_machine and not os.path.lexists(path)
            return not is_elsewhere and bool(state_of(str(path)) != state)
        if name not in self.inputs["outside"]:
            return bool(state_of(self.path(name)) != state)
        # There is no telling if the code said "../data" or "/data", and in another clone the two
        # may part. Then one of them must be there, and neither may differ.
        paths = self.path(name), str(Path(self.inputs["outside"][name]).expanduser())
        found = [state_of(path) for path in paths]
        return state not in found or any(now not in (state, None) for now in found)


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


def note_variables(run: Usage) -> States:
    states = {}
    for name in sorted(variables.variables_read(run)):
        states[name] = variable_states.state_of(name, run.real_root, run.job.code)
    return states


def note_unset_variables(run: Usage) -> States:
    """The run may have looked, unseen, for any variable that has one of these prefixes."""
    return {"all": {"prefixes": variables.unseen_prefixes(run), "except": sorted(run.job.env)}}


def check_unset_variables(now: Present, _name: str, state: Json) -> str | None:
    known = {*now.inputs["variables"], *state["except"]}
    new = sorted(set(variables.starting_with(state["prefixes"])) - known)
    return f"${new[0]} changed" if new else None


def check_variable(now: Present, name: str, state: str | None) -> str | None:
    return None if variable_states.still_holds(name, now.real_root, state) else f"${name} changed"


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
            return f"{name}::{part} changed" if part not in NOT_FUNCTIONS else changed
    return None


def note_version_files(run: Usage) -> States:
    return {
        run.name(path): [extent, version_digest(version_text(path), extent)]
        for path, extent in run.version_files.items()
    }


def check_version_file(now: Present, name: str, state: list[Any]) -> str | None:
    is_same = version_digest(version_text(now.path(name)), state[0]) == state[1]
    return None if is_same else f"{name} changed"


def note_own_versions(run: Usage) -> States:
    return {
        name: [extent, version_digest(run.libraries.number(name), extent)]
        for name, extent in run.own_versions.items()
    }


def check_own_version(now: Present, name: str, state: list[Any]) -> str | None:
    is_same = version_digest(now.libraries.number(name), state[0]) == state[1]
    return None if is_same else f"the version of {name} changed"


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


def note_installed_files(run: Usage) -> States:
    return {name: _installed(name, run.libraries) for name in run.unversioned_files}


def check_installed_file(now: Present, name: str, state: str | None) -> str | None:
    return None if _installed(name, now.libraries) == state else f"the installed {name} changed"


def _installed(name: str, libraries: Libraries) -> str | None:
    return next(filter(None, (_content(folder / name) for folder in libraries.sites)), None)


def note_products(run: Usage) -> States:
    # The run that follows a rehearsal writes the same files its own way, so any content will do.
    is_exact = run.job.purpose != "rehearsal" or run.job.keeps_files
    return {name: [_content(run.root / name), is_exact] for name in run.products}


def check_product(now: Present, name: str, state: list[Any]) -> str | None:
    found, (written, is_exact) = _content(now.root / name), state
    is_same = found and (found == written or not is_exact)
    return None if is_same else f"{name}, which it writes, is missing or changed"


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


def _content(path: Path) -> str | None:
    return content(str(path), signature(str(path)))


class Kind(NamedTuple):
    note: Callable[[Usage], States]
    check: Callable[[Present, str, Any], str | None]
    """Returns what has changed, in the words of the log."""
    is_shared: bool
    """Whether a worker of a cluster must agree with this machine on it."""


# The first change that is found is the one shown, so the quick and telling kinds come first.
KINDS = {
    "libraries": Kind(note_libraries, check_library, True),
    "missing modules": Kind(note_missing_modules, check_missing_module, True),
    "variables": Kind(note_variables, check_variable, False),
    "unset variables": Kind(note_unset_variables, check_unset_variables, False),
    "links": Kind(note_links, check_link, True),
    "existence": Kind(note_existence, check_existence, True),
    "sizes": Kind(note_sizes, check_size, True),
    "contents": Kind(note_contents, check_content, True),
    "modules": Kind(note_modules, check_module, True),
    "version files": Kind(note_version_files, check_version_file, False),
    "own versions": Kind(note_own_versions, check_own_version, False),
    "permissions": Kind(note_permissions, check_permissions, False),
    "listings": Kind(note_listings, check_listing, False),
    "installed files": Kind(note_installed_files, check_installed_file, True),
    "edited libraries": Kind(note_edited_libraries, check_edited_libraries, False),
    "system files": Kind(note_system_files, check_system_file, False),
    "products": Kind(note_products, check_product, False),
    "module searches": Kind(note_module_searches, check_module_search, False),
    "named files": Kind(note_named_files, check_named_files, False),
}


def inputs_of(run: Usage) -> Json:
    """Raises `Unsound` if no later run could be known to give the same outputs."""
    if run.seen.blind_spot:
        raise Unsound(run.seen.blind_spot)
    if sign := run.sign_of_unseen_server():
        raise Unsound(f"it may read from {sign} by native code, which cannot be watched here")
    inputs: Json = {name: kind.note(run) for name, kind in KINDS.items()}
    inputs["machine"] = this_machine()
    inputs["outside"], inputs["hidden"] = {}, {}
    for name, path in run.outside.items():
        inputs[run.kinds.of(path)][name] = from_home(path)
    return inputs


def changes(now: Present, kinds: Iterable[str] = KINDS) -> Iterator[str]:
    """Say what is no longer as the run found it."""
    for name in kinds:
        check = functools.partial(KINDS[name].check, now)
        yield from filter(None, (check(*item) for item in now.inputs[name].items()))
