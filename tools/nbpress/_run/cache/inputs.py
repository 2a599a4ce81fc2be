"""Check whether the inputs of a cache entry are still as its run found them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from nbpress._agent.ledger import kind, link_target, listing, signature
from nbpress._base.files import Json, relative
from nbpress._run.cache import named, states, variables
from nbpress._run.libraries import Libraries

PathAspect = Literal["link", "kind", "size", "content", "listing"]

_CHANGED: dict[PathAspect, str] = {
    "link": "the link {} points elsewhere",
    "kind": "{} is gone",
    "size": "{} changed",
    "content": "{} changed",
    "listing": "the listing of {} changed",
}


class Inspector:
    def __init__(self, root: Path, libraries: Libraries) -> None:
        self._root, self._libraries = root, libraries

    def changes(self, inputs: Json) -> Iterator[str]:
        """Say, cheapest test first, what is no longer as the run found it."""
        root = self._root
        for name, version in inputs["libraries"].items():
            if (now := self._libraries.version(name)) != version:
                yield f"{name} changed from {version} to {now or 'absent'}"
        for name in self._libraries.importable.intersection(inputs["missing"]):
            yield f"{name} is now installed"
        for name, value in inputs["variables"].items():
            if variables.state(name, root) != value:
                yield f"${name} changed"
        yield from self._changed_paths(inputs)
        for name, content in inputs["installed files"].items():
            if states.installed_content(name, self._libraries.sites) != content:
                yield f"the installed {name} changed"
        for name, content in inputs["written"].items():
            if not (now := states.content(root / name)) or now != (content or now):
                yield f"{name}, which it writes, is missing or changed"
        for name, search in inputs["searched"].items():
            for module in set(states.modules_in(root / name, search["for"])) ^ set(search["found"]):
                yield f"the module {relative(root / name / module, root)} came or went"
        if inputs["patterns"]:
            matched = set(inputs["named"]).union(
                *named.files_named(inputs["patterns"], root).values()
            )
            for name in sorted(matched - inputs["written"].keys()):
                if states.content(root / name) != inputs["named"].get(name):
                    yield f"{name} changed"

    def _changed_paths(self, inputs: Json) -> Iterator[str]:
        for aspect, name, elsewhere, state in inputs["paths"]:
            # Outside the root a path has two spellings, and in another clone they may part.
            # Then one of them must be there, and neither may differ.
            paths = [self._root / name, *([Path(elsewhere).expanduser()] if elsewhere else [])]
            now = [self._state(aspect, path, name, state, inputs) for path in paths]
            if state not in now or any(found not in (state, None) for found in now):
                has_appeared = aspect == "kind" and state is None
                yield f"{name} appeared" if has_appeared else _CHANGED[aspect].format(name)

    def _state(self, aspect: PathAspect, path: Path, name: str, earlier: Any, inputs: Json) -> Any:
        if aspect == "link":
            return states.link(link_target(str(path)), self._root)
        if aspect == "kind":
            return None if (found := kind(str(path))) == "absent" else found
        if aspect == "size":
            return states.size(signature(str(path)), with_time=len(earlier) > 1)
        if aspect == "content":
            is_untouched = (
                name in inputs["stamps"] and signature(str(path)) == inputs["stamps"][name]
            )
            return earlier if is_untouched else states.content(path)
        names = listing(str(path))
        if names is None and name in inputs["folders"]:
            names = []  # The run would make it.
        return states.names_in(name, names, [*inputs["written"], *inputs["folders"]])
