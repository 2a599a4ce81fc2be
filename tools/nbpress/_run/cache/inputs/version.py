"""The project's own version, in a file that a build wrote or in a distribution's metadata.

A state is named by the file, or as in "the version of mylib".
"""

from __future__ import annotations

import re
import sys

from nbpress._base.files import digest
from nbpress._run.cache import versions
from nbpress._run.cache.inputs.present import Present, States
from nbpress._run.cache.usage import Usage
from nbpress._run.products import kept_file

_OF_DISTRIBUTION = "the version of "
_REQUIREMENT = re.compile(r"^Requires-Dist: *([\w.-]+)", re.MULTILINE)


def note_releases(run: Usage) -> States:
    """Return [whether the release counts, digest of what counts] for each version read."""
    texts = _texts(run)
    is_looked_at = bool(texts) and _may_look_at_versions(run)
    states = {}
    for name, text in texts.items():
        counts = is_looked_at or versions.shows_release(run.words, text)
        states[name] = [counts, _digest(text, counts)]
    return states


def check_release(now: Present, name: str, state: tuple[bool, str]) -> str | None:
    counts, expected = state
    return None if _digest(_text(now, name), counts) == expected else f"{name} changed"


def note_whole_numbers(run: Usage) -> States:
    """Return [number, digest of its text] for each version that may show in full."""
    # No search finds a version in a plot.
    may_be_hidden = run.has_rich_outputs and versions.names_a_version(run.job.code)
    states = {}
    for name, text in _texts(run).items():
        is_shown = may_be_hidden or versions.shows_whole_number(run.words, text)
        if is_shown or _is_handed_over(run, text):
            states[name] = [versions.number_in(text), digest(text)]
    return states


def check_whole_number(now: Present, name: str, state: tuple[str, str]) -> str | None:
    _, expected = state
    return None if digest(_text(now, name)) == expected else f"{name} changed"


def renumbering(now: Present) -> dict[str, str]:
    """Map each version number that the run may show to the one that it would show now."""
    new_numbers = {}
    for name, (number, _) in now.inputs["whole numbers"].items():
        if number:
            new_numbers[number] = versions.number_in(_text(now, name))
    return new_numbers


def _is_handed_over(run: Usage, text: str) -> bool:
    """Return True if a later notebook may get the version, in a file or by `%store`."""
    if not run.job.is_awaited or not _may_look_at_versions(run):
        return False
    if run.has_stored_values:
        return True
    files = [run.root / name for name in run.products]
    files += [kept_file(run.cache_folder, content) for content in run.seen.kept.values()]
    return any(versions.holds_whole_number(file, text) for file in files)


def _digest(text: str, with_release: bool) -> str:
    return versions.release_digest(text) if with_release else versions.template_digest(text)


def _texts(run: Usage) -> dict[str, str]:
    """Return each text from which the run read the project's version, by the state's name."""
    texts = {run.name(path): versions.version_text(path) for path in run.version_files}
    for name in run.own_versions:
        texts[_OF_DISTRIBUTION + name] = f"Version: {run.libraries.number(name)}"
    return texts


def _text(now: Present, name: str) -> str:
    """Return the present text of a version, given a name from `_texts`."""
    if name.startswith(_OF_DISTRIBUTION):
        return f"Version: {now.libraries.number(name.removeprefix(_OF_DISTRIBUTION))}"
    return versions.version_text(now.path(name))


def _may_look_at_versions(run: Usage) -> bool:
    """Return False if the run is known to have done no more than import and store a version."""
    if versions.names_a_version(run.job.code) or run.unversioned_files or _has_plugin(run):
        return True
    other_packages = run.installed_packages | sys.stdlib_module_names
    for path in run.contents:
        if not path.endswith(".py"):
            continue
        if run.reach.versions_used(path) - other_packages:
            return True
        if path in run.version_files and run.reach.has_entered(path):
            return True
    return False


def _has_plugin(run: Usage) -> bool:
    """Return True if the run used a library that depends on the project, and so may check it."""
    libraries = run.libraries
    for name in run.distributions.keys() & libraries.distributions.keys():
        metadata = libraries.distributions[name] / "METADATA"
        text = metadata.read_text("utf-8", "replace") if metadata.is_file() else ""
        required = {re.sub(r"[-.]", "_", each.lower()) for each in _REQUIREMENT.findall(text)}
        if name not in libraries.origins and required & libraries.origins.keys():
            return True
    return False
