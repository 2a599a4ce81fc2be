"""What a run was seen to depend on, in a form that holds in another folder or clone."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from nbpress._base.files import Json, absolute, digest, file_digest, relative
from nbpress._kernel import agent
from nbpress._kernel.agent.watcher import kind, listing, signature
from nbpress._kernel.libraries import BY_CONTENT, Libraries

_BY_PRODUCTS = {"__pycache__", ".ipynb_checkpoints", ".nbpress-cache", ".git", "_build"}
_MODULE_SUFFIXES = (".py", ".pyc", ".so", ".pyd")


class Unsound(Exception):
    """A file changed between being read and being hashed, so the run cannot be reused."""


class Inspector:
    def __init__(self, root: Path, libraries: Libraries) -> None:
        self._root, self._libraries = root, libraries

    def summarise(self, observed: Json, is_rehearsal: bool) -> Json:
        """Turn the watcher's report into the inputs of a cache entry."""
        made = {path for path in observed["written"] if not _is_by_product(path)}
        replaced = set(observed["replaced"])
        # A file that was missing and then made is a product, not an input.
        read = {p for p in observed["read"] if p not in replaced or observed["before"].get(p)}
        modules = set(observed["modules"].values()) - replaced
        own = self._own_folders(observed["modules"])
        inputs: Json = {"files": {}, "libraries": {}, "installed files": {}}
        for path in sorted(read | modules):
            if inside := self._libraries.within_site(path):
                self._add_installed(inside, inputs)
            elif path.startswith(agent.__path__[0]):
                continue  # Ours, and read only because it is on every stack.
            elif self._is_own(path, own) or self._is_loose_code(path, modules):
                content = _content(Path(path))
                if observed["before"].get(path, signature(path)) != signature(path):
                    raise Unsound(self._name(path))
                inputs["files"][self._name(path)] = content
        written = {self._name(p): kind(p) for p in sorted(made) if self._is_own(p, own[:1])}
        inputs["written"] = {
            name: _content(self._root / name) for name, found in written.items() if found == "file"
        }
        if is_rehearsal:  # The run that follows it writes the same files its own way.
            inputs["written"] = dict.fromkeys(inputs["written"])
        inputs["probed"] = {
            self._name(path): found
            for path, found in observed["probed"].items()
            if self._is_own(path, own) and path not in made and not _is_by_product(path)
        }
        inputs["listed"] = {
            self._name(path): _listing_digest(self._name(path), names, inputs["written"])
            for path, names in observed["listed"].items()
            if self._is_own(path, own) and path not in made
        }
        inputs["searched"] = {
            self._name(folder): {"for": names, "found": _modules_in(Path(folder), names)}
            for folder, names in observed["searched"].items()
            if self._is_own(folder, own)
        }
        inputs["missing"] = sorted(set(observed["missing"]) - self._libraries.importable)
        return inputs

    def project_files(self, observed: Json) -> dict[str, str]:
        """Return digests of the project's modules and data that a run read and did not write."""
        paths = {*observed["read"], *observed["modules"].values()} - set(observed["written"])
        root = [os.path.join(self._root, "")]  # noqa: PTH118
        return {
            self._name(path): content
            for path in sorted(paths)
            if self._is_own(path, root) and not path.startswith(agent.__path__[0])
            if (content := _content(Path(path)))
        }

    def changes(self, inputs: Json) -> Iterator[str]:
        """Say, cheapest test first, what is no longer as the run found it."""
        root = self._root
        for name, version in inputs["libraries"].items():
            if (now := self._libraries.version(name)) != version:
                yield f"{name} changed from {version} to {now or 'absent'}"
        for name in self._libraries.importable.intersection(inputs["missing"]):
            yield f"{name} is now installed"
        for name, found in inputs["probed"].items():
            if kind(str(root / name)) != found:
                yield f"{name} {'appeared' if found == 'absent' else 'is gone'}"
        for name, content in inputs["files"].items():
            if _content(root / name) != content:
                yield f"{name} changed"
        for name, content in inputs["installed files"].items():
            if self._installed_content(name) != content:
                yield f"the installed {name} changed"
        for name, content in inputs["written"].items():
            if not (now := _content(root / name)) or now != (content or now):
                yield f"{name}, which it writes, is missing or changed"
        for name, names in inputs["listed"].items():
            if _listing_digest(name, listing(str(root / name)), inputs["written"]) != names:
                yield f"the listing of {name} changed"
        for name, search in inputs["searched"].items():
            for module in set(_modules_in(root / name, search["for"])) ^ set(search["found"]):
                yield f"the module {self._name(str(root / name / module))} came or went"

    def _name(self, path: str) -> str:
        return relative(Path(path), self._root)

    def _own_folders(self, modules: dict[str, str]) -> list[str]:
        """Return the project root, then packages imported from outside it but not installed."""
        outside = {
            str(Path(file).parent)
            for name, file in modules.items()
            if "." not in name and Path(file).stem == "__init__" and not self._is_library(file)
        }
        return [folder.rstrip(os.sep) + os.sep for folder in (str(self._root), *outside)]

    def _is_loose_code(self, path: str, modules: set[str]) -> bool:
        is_code = path.endswith(".py") or path in modules
        return is_code and not self._is_library(path)

    def _is_library(self, path: str) -> bool:
        return bool(self._libraries.within_site(path)) or self._libraries.is_standard(path)

    def _is_own(self, path: str, folders: list[str]) -> bool:
        path += os.sep
        return path.startswith(tuple(folders)) and not self._is_library(path + ".")

    def _add_installed(self, inside: str, inputs: Json) -> None:
        top = inside.partition("/")[0]
        is_metadata = top.endswith((".dist-info", ".egg-info"))
        if is_metadata and not inside.endswith("/METADATA"):
            return  # Plugin discovery opens a file of every distribution.
        versions = {n: self._libraries.version(n) for n in self._libraries.owners.get(top, ())}
        inputs["libraries"] |= versions
        if not is_metadata and (not versions or BY_CONTENT in versions.values()):
            inputs["installed files"][inside] = self._installed_content(inside)

    def _installed_content(self, inside: str) -> str | None:
        contents = (_content(folder / inside) for folder in self._libraries.sites)
        return next(filter(None, contents), None)


def _content(path: Path) -> str | None:
    state = signature(str(path))
    return _remembered_digest(absolute(path), *state) if state else None


@functools.lru_cache(maxsize=65536)
def _remembered_digest(path: Path, *_signature: int) -> str | None:
    return file_digest(path)


def _is_by_product(path: str) -> bool:
    return "__pycache__" in path


def _listing_digest(folder: str, names: list[str] | None, written: Iterable[str]) -> str | None:
    if names is None:
        return None
    prefix = "" if folder == "." else f"{folder}/"
    made = {name.removeprefix(prefix).split("/")[0] for name in written if name.startswith(prefix)}
    return digest("/".join(sorted(set(names) - made - _BY_PRODUCTS)))


def _modules_in(folder: Path, names: list[str]) -> list[str]:
    wanted = set(names)
    return [
        entry
        for entry in listing(str(folder)) or []
        if entry.partition(".")[0] in wanted
        and ("." not in entry or entry.endswith(_MODULE_SUFFIXES))
    ]
