"""What a page takes from the project's repository.

That is its public address and the ref being built, for badges and source links; the date of a
file's last commit; and the release that an install cell is pinned to.
"""

from __future__ import annotations

import configparser
import contextlib
import functools
import os
import re
import subprocess
import tomllib
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from nbpress._base import git
from nbpress._base.files import relative
from nbpress._project.project import Project
from nbpress._project.schema import Badge

_VERSION = re.compile(r"(?:[\w-]+[-/])?v?(\d+(?:\.\d+)+(?:[.-]?(?:a|b|rc|post|dev)\d+)*)")
_INSTALL = re.compile(r"^(\s*[%!]?\s*(?:\S+ -m |uv )?pip3? install\b)([^#;&|\n]*)", re.MULTILINE)


@dataclass(frozen=True)
class Repository:
    """A git repository at one ref. A file in a submodule gets the submodule's address."""

    address: git.RepositoryAddress | None
    ref: str
    is_branch: bool
    top: Path
    _submodules: dict[Path, Repository] = field(default_factory=dict, repr=False, compare=False)

    @functools.cached_property
    def _tracked(self) -> set[Path] | None:
        """The files that git tracks. None outside a checkout, where all count as committed."""
        return git.tracked_files(self.top)

    def owner_of(self, path: Path) -> Repository:
        """Return the submodule in which the file lies, or else this repository."""
        for folder in path.resolve().parents:
            if folder == self.top or not folder.is_relative_to(self.top):
                break
            if folder not in self._submodules and (folder / ".git").exists():
                commit = git.ask(folder, "rev-parse", "HEAD") or "HEAD"
                self._submodules[folder] = Repository(
                    git.remote_address(folder), commit, False, folder
                )
            if folder in self._submodules:
                return self._submodules[folder]
        return self

    def holds(self, path: Path) -> bool:
        """Return True if the file has a public page."""
        owner, path = self.owner_of(path), path.resolve()  # GitHub does not follow symlinks.
        if not owner.address or not path.is_relative_to(owner.top):
            return False
        if owner._tracked is None:
            return path.exists()
        if path in owner._tracked:
            return True
        return path.is_dir() and any(file.is_relative_to(path) for file in owner._tracked)

    def is_on_github(self, path: Path) -> bool:
        address = self.owner_of(path).address
        return bool(address and address.host == "github.com")

    def url(self, path: Path, action: str = "blob") -> str:
        """Return the address of a file's page on GitHub or GitLab."""
        owner = self.owner_of(path)
        assert owner.address, "ask `holds` first"
        gitlab = "/-" if "gitlab" in owner.address.host else ""
        location = f"{quote(owner.ref)}/{quote(relative(path.resolve(), owner.top))}"
        return f"https://{owner.address.host}/{owner.address.name}{gitlab}/{action}/{location}"

    def launchers(self, path: Path, badges: Iterable[Badge]) -> dict[Badge, str]:
        """Return each badge's address. Colab, Kaggle and Binder need an .ipynb on GitHub."""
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


def wanted_badges(project: Project) -> tuple[Badge, ...]:
    badges = project.settings.badges
    return ("colab", "kaggle") if badges is None else badges


def find_repository(project: Project) -> Repository:
    address = git.public_address(project.checkout, project.settings.repository)
    ref, is_branch = _ref(project) if address else ("", False)
    top = git.top_level(project.checkout) or project.checkout
    # sphinx-multiversion builds from a copy that has the checkout's layout but no .git folder.
    depth = len(Path(relative(project.checkout, top)).parts)
    own_top = top if project.checkout == project.root else (project.root / "_").parents[depth]
    return Repository(address, ref, is_branch, own_top)


def release(project: Project) -> str | None:
    """Return the version whose tag is being built, if one is."""
    ref, is_branch = _ref(project)
    found = _VERSION.fullmatch(ref)
    return found[1] if found and not is_branch else None


def _ref(project: Project) -> tuple[str, bool]:
    """Return the ref, and whether it is a branch."""
    kind, root = os.environ.get("READTHEDOCS_VERSION_TYPE"), project.checkout
    # For a pull request, the identifier is its number and no ref.
    variable = "GIT_IDENTIFIER" if kind in ("branch", "tag") else "GIT_COMMIT_HASH"
    hosted = os.environ.get(f"READTHEDOCS_{variable}")
    if hosted:
        return hosted, kind == "branch"
    ref = os.environ.get("SPHINX_MULTIVERSION_NAME") or project.settings.ref
    if ref:
        is_fixed = re.fullmatch(r"[0-9a-f]{40}|(.*[-/])?v?\d+\.\d+\.\d.*", ref)
        return ref, not is_fixed and not git.ask(root, "tag", "--list", "--", ref)
    branch = git.ask(root, "symbolic-ref", "--quiet", "--short", "HEAD")
    if branch:
        return branch, True
    tag = git.ask(root, "describe", "--tags", "--exact-match")
    return tag or git.ask(root, "rev-parse", "HEAD") or "HEAD", False


def last_commit_dates(folder: Path, files: Iterable[Path]) -> dict[Path, str]:
    """Return the ISO date of each file's last commit, unless a shallow clone lacks that commit."""
    top = git.top_level(folder)
    if not top:
        return {}
    tracked = git.tracked_files(top) or set()
    wanted = {relative(file.resolve(), top): file for file in files if file.resolve() in tracked}
    if not wanted:
        return {}
    folders = sorted({name.partition("/")[0] for name in wanted})
    dates = {}
    with contextlib.closing(_changes(top, folders)) as changes:
        for name, date in changes:
            file = wanted.pop(name, None)
            if file and date:
                dates[file] = date
            if not wanted:  # The rest of a long history need not be read.
                break
    return dates


def _changes(top: Path, folders: list[str]) -> Generator[tuple[str, str], None, None]:
    """Yield the file and the date of each change, newest first. An unknown date is empty."""
    is_shallow = git.ask(top, "rev-parse", "--is-shallow-repository") == "true"
    command = ["git", "--literal-pathspecs", "log", "-z", "--name-only", "--no-renames"]
    command += ["--no-show-signature", "--format=%x01%cs %P", "--", *folders]
    date, unfinished = "", b""
    with subprocess.Popen(
        command, cwd=top, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as log:
        assert log.stdout
        try:
            while chunk := os.read(log.stdout.fileno(), 65536):
                *entries, unfinished = (unfinished + chunk).split(b"\0")
                for entry in entries:
                    text = os.fsdecode(entry).lstrip("\n")
                    if not text.startswith("\x01"):
                        yield text, date
                        continue
                    date, _, parents = text[1:].partition(" ")
                    if is_shallow and not parents.strip():
                        date = ""  # A shallow clone's oldest commit seems to add every file.
        finally:
            log.kill()


def pin(code: str, names: tuple[str, ...], version: str) -> str:
    """Add `==version` to each of these distributions that has no version of its own."""
    if not names:
        return code
    spellings = "|".join("[-_.]".join(map(re.escape, re.split(r"[-_.]", name))) for name in names)
    requirement = re.compile(
        rf"""(?<=\s)(?<!\s-[erct]\s)(['"]?)((?:{spellings})(?:\[[\w, .-]*\])?)\1(?=\s|$)""", re.I
    )
    return _INSTALL.sub(
        lambda line: line[1] + requirement.sub(rf"\1\2=={version}\1", line[2]), code
    )


def own_distributions(project: Project) -> list[str]:
    """Return the names under which the project itself is likely to be installed."""
    names = []
    for folder in {project.root, git.top_level(project.root) or project.root}:
        with contextlib.suppress(OSError, ValueError, KeyError):
            metadata = tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))
            names.append((metadata.get("project") or metadata["tool"]["poetry"])["name"])
        with contextlib.suppress(configparser.Error, ValueError):
            setup = configparser.ConfigParser()
            setup.read(folder / "setup.cfg", "utf-8-sig")
            names.append(setup.get("metadata", "name"))
    return sorted({str(name) for name in names}) or [project.checkout.name]
