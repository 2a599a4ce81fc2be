"""The public repository and the ref being built, for badges and source links."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from nbpress._base import git
from nbpress._base.files import relative
from nbpress._project.project import Project
from nbpress._project.schema import Badge

# Whatever stands before "@" may be a token, and is dropped.
_ADDRESS = re.compile(
    r"(?:[a-z+]+://)?(?:[^/]*@)?(?P<host>[\w-]+(?:\.[\w-]+)+)(?::\d+(?=/))?[:/]"
    r"(?P<name>[\w.~-]+(?:/[\w.~-]+?)+)(?:\.git)?/?"
)
_VERSION = re.compile(r"(?:[\w-]+[-/])?v?(\d+(?:\.\d+)+(?:[.-]?(?:a|b|rc|post|dev)\d+)*)")


@dataclass(frozen=True)
class Address:
    host: str
    name: str
    """As in "owner/repository"."""


def parse_address(text: str | None) -> Address | None:
    """Take a web or clone address, or GitHub's short OWNER/NAME."""
    if text and re.fullmatch(r"[\w-]+/[\w.-]+", text):
        text = f"github.com/{text}"
    if not (found := _ADDRESS.fullmatch(text or "")):
        return None
    return Address(found["host"].lower().removeprefix("www.").removeprefix("ssh."), found["name"])


@dataclass(frozen=True)
class Repository:
    """Its methods answer for a file in a submodule with that submodule's address and commit."""

    address: Address | None
    ref: str
    is_branch: bool
    top: Path
    _submodules: dict[Path, Repository] = field(default_factory=dict, repr=False, compare=False)

    @functools.cached_property
    def _tracked(self) -> set[Path] | None:
        """None outside a git checkout, where every file is taken to be committed."""
        return git.tracked_files(self.top)

    def owner_of(self, path: Path) -> Repository:
        """Return the submodule in which the file lies, or else this repository."""
        for folder in path.resolve().parents:
            if folder == self.top or not folder.is_relative_to(self.top):
                break
            if folder not in self._submodules and (folder / ".git").exists():
                commit = git.ask(folder, "rev-parse", "HEAD") or "HEAD"
                self._submodules[folder] = Repository(_remote(folder), commit, False, folder)
            if folder in self._submodules:
                return self._submodules[folder]
        return self

    def holds(self, path: Path) -> bool:
        """Tell whether the file has a public page."""
        owner, path = self.owner_of(path), path.resolve()  # GitHub does not follow symlinks.
        if not owner.address or not path.is_relative_to(owner.top):
            return False
        if owner._tracked is None:
            return path.exists()
        return path in owner._tracked or (
            path.is_dir() and any(file.is_relative_to(path) for file in owner._tracked)
        )

    def is_on_github(self, path: Path) -> bool:
        address = self.owner_of(path).address
        return bool(address and address.host == "github.com")

    def url(self, path: Path, action: str = "blob") -> str:
        owner = self.owner_of(path)
        assert owner.address, "ask `holds` first"
        gitlab = "/-" if "gitlab" in owner.address.host else ""
        location = f"{quote(owner.ref)}/{quote(relative(path.resolve(), owner.top))}"
        return f"https://{owner.address.host}/{owner.address.name}{gitlab}/{action}/{location}"

    def launchers(self, path: Path, badges: Iterable[Badge]) -> dict[Badge, str]:
        """These services fetch a committed .ipynb from GitHub."""
        if path.suffix != ".ipynb" or not (self.is_on_github(path) and self.holds(path)):
            return {}
        owner, page = self.owner_of(path), self.url(path)
        assert owner.address
        in_lab = quote(f"lab/tree/{quote(relative(path.resolve(), owner.top))}")
        binder = f"{owner.address.name}/{quote(owner.ref, safe='')}?urlpath={in_lab}"
        addresses: dict[Badge, str] = {
            "colab": page.replace("//github.com/", "//colab.research.google.com/github/", 1),
            "kaggle": f"https://kaggle.com/kernels/welcome?src={quote(page, safe=':/')}",
            "binder": f"https://mybinder.org/v2/gh/{binder}",
        }
        return {badge: addresses[badge] for badge in badges}


def find_repository(project: Project) -> Repository:
    """Ask Read the Docs, then the settings, then git."""
    address = (
        parse_address(os.environ.get("READTHEDOCS_GIT_CLONE_URL"))
        or parse_address(project.settings.repository)
        or _remote(project.checkout)
    )
    ref, is_branch = _ref(project) if address else ("", False)
    top = git.top_level(project.checkout) or project.checkout
    # A copy of one version has the checkout's layout, and no git folder of its own.
    depth = len(Path(relative(project.checkout, top)).parts)
    own_top = top if project.checkout == project.root else (project.root / "_").parents[depth]
    return Repository(address, ref, is_branch, own_top)


def release(project: Project) -> str | None:
    """Return the version whose tag is being built, if one is."""
    ref, is_branch = _ref(project)
    found = _VERSION.fullmatch(ref)
    return found[1] if found and not is_branch else None


def _remote(folder: Path) -> Address | None:
    names = (git.ask(folder, "remote") or "").split()
    name = "origin" if "origin" in names else next(iter(names), None)
    url = git.ask(folder, "config", "--get", f"remote.{name}.url") if name else None
    return parse_address(url) if url and ":" in url else None  # Without one, it is a local path.


def _ref(project: Project) -> tuple[str, bool]:
    """Return the ref, and whether it is a branch."""
    kind, root = os.environ.get("READTHEDOCS_VERSION_TYPE"), project.checkout
    # For a pull request, the identifier is its number and no ref.
    variable = "GIT_IDENTIFIER" if kind in ("branch", "tag") else "GIT_COMMIT_HASH"
    if hosted := os.environ.get(f"READTHEDOCS_{variable}"):
        return hosted, kind == "branch"
    if ref := os.environ.get("SPHINX_MULTIVERSION_NAME") or project.settings.ref:
        is_fixed = re.fullmatch(r"[0-9a-f]{40}|(.*[-/])?v?\d+\.\d+\.\d.*", ref)
        return ref, not is_fixed and not git.ask(root, "tag", "--list", "--", ref)
    if branch := git.ask(root, "symbolic-ref", "--quiet", "--short", "HEAD"):
        return branch, True
    tag = git.ask(root, "describe", "--tags", "--exact-match")
    return tag or git.ask(root, "rev-parse", "HEAD") or "HEAD", False
