"""What a cache entry depends on: one kind of input after another, as noted and as checked.

A state is a plain value that holds in any clone, and None stands for "not there". To add a kind,
write its two functions and enter them in `KINDS`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from nbpress._base.files import Json
from nbpress._run.cache.inputs import code, environment, files, version
from nbpress._run.cache.inputs.present import Present, States, Unsound
from nbpress._run.cache.path_kinds import from_home, this_machine
from nbpress._run.cache.usage import Usage


class Kind(NamedTuple):
    note: Callable[[Usage], States]
    check: Callable[[Present, str, Any], str | None]
    """Given the present, a name and its noted state, returns the change in words, or None."""
    is_shared: bool
    """Whether a worker of a cluster must agree with this machine on it."""


# The first change that is found is the one shown, so the quick and telling kinds come first.
KINDS = {
    "libraries": Kind(code.note_libraries, code.check_library, True),
    "missing modules": Kind(code.note_missing_modules, code.check_missing_module, True),
    "variables": Kind(environment.note_variables, environment.check_variable, False),
    "unset variables": Kind(
        environment.note_unset_variables, environment.check_unset_variables, False
    ),
    "links": Kind(files.note_links, files.check_link, True),
    "existence": Kind(files.note_existence, files.check_existence, True),
    "sizes": Kind(files.note_sizes, files.check_size, True),
    "contents": Kind(files.note_contents, files.check_content, True),
    "modules": Kind(code.note_modules, code.check_module, True),
    "releases": Kind(version.note_releases, version.check_release, False),
    "whole numbers": Kind(version.note_whole_numbers, version.check_whole_number, False),
    "permissions": Kind(files.note_permissions, files.check_permissions, False),
    "listings": Kind(files.note_listings, files.check_listing, False),
    "installed files": Kind(code.note_installed_files, code.check_installed_file, True),
    "edited libraries": Kind(code.note_edited_libraries, code.check_edited_libraries, False),
    "system files": Kind(files.note_system_files, files.check_system_file, False),
    "products": Kind(files.note_products, files.check_product, False),
    "module searches": Kind(code.note_module_searches, code.check_module_search, False),
    "named files": Kind(files.note_named_files, files.check_named_files, False),
}


def inputs_of(run: Usage) -> Json:
    """Return the states of all the run's inputs, by kind.

    Raises `Unsound` if no later run could be known to give the same outputs.
    """
    if run.seen.blind_spot:
        raise Unsound(run.seen.blind_spot)
    sign = run.sign_of_unseen_server()
    if sign:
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
        for input_name, state in now.inputs[name].items():
            change = KINDS[name].check(now, input_name, state)
            if change:
                yield change
