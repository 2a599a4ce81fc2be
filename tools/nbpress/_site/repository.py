"""The public repository and the ref being built, for badges and source links."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from nbpress._base import git
from nbpress._base.files import relative
from nbpress._project import Project

NO_ADDRESS = (
    "no Colab or Kaggle badges, since no GitHub address is known; "
    'add a git remote, or set repository = "https://github.com/OWNER/NAME" in {settings}'
)
# Whatever stands before "@" may be a token, and is dropped.
_ADDRESS = re.compile(
    r"(?:[a-z+]+://)?(?:[^/]*@)?(?P<host>[\w-]+(?:\.[\w-]+)+)(?::\d+(?=/))?[:/]"
    r"(?P<name>[\w.~-]+(?:/[\w.~-]+?)+)(?:\.git)?/?"
)


@dataclass(frozen=True)
class Repository:
    host: str
    name: str
    ref: str
    is_branch: bool
    top: Path
    tracked: set[Path] | None
    """None outside a git checkout, where every file is taken to be committed."""

    def holds(self, path: Path) -> bool:
        path = path.resolve()  # GitHub does not follow symlinks.
        if self.tracked is None:
            return path.exists()
        return path in self.tracked or any(
            file.is_relative_to(path) for file in self.tracked if path.is_dir()
        )

    def url(self, path: Path, action: str = "blob") -> str:
        gitlab = "/-" if "gitlab" in self.host else ""
        location = f"{quote(self.ref)}/{quote(relative(path.resolve(), self.top))}"
        return f"https://{self.host}/{self.name}{gitlab}/{action}/{location}"

    def launchers(self, path: Path) -> dict[str, str]:
        """Both services fetch a committed .ipynb from GitHub."""
        if self.host != "github.com" or path.suffix != ".ipynb" or not self.holds(path):
            return {}
        page = self.url(path)
        return {
            "Colab": page.replace(
                "https://github.com/", "https://colab.research.google.com/github/", 1
            ),
            "Kaggle": f"https://kaggle.com/kernels/welcome?src={quote(page, safe=':/')}",
        }


def find_repository(project: Project) -> Repository | None:
    """Ask Read the Docs, then the settings, then git."""
    root, setting = project.root, project.settings.repository
    if setting and re.fullmatch(r"[\w-]+/[\w.-]+", setting):
        setting = f"github.com/{setting}"
    addresses = (os.environ.get("READTHEDOCS_GIT_CLONE_URL"), setting, _remote(root))
    found = next(filter(None, (_ADDRESS.fullmatch(address or "") for address in addresses)), None)
    ref, is_branch = _ref(project) if found else ("", False)
    if not found or not ref:
        return None
    top = git.top_level(root) or root
    host = found["host"].lower().removeprefix("www.").removeprefix("ssh.")
    return Repository(host, found["name"], ref, is_branch, top, git.tracked_files(top))


def release(project: Project) -> str | None:
    """Return the version whose tag is being built, if one is."""
    ref, is_branch = _ref(project)
    found = re.fullmatch(r"(?:[\w-]+[-/])?v?(\d+(?:\.\d+)+(?:[.-]?(?:a|b|rc|post|dev)\d+)*)", ref)
    return found[1] if found and not is_branch else None


def _remote(root: Path) -> str | None:
    names = (git.ask(root, "remote") or "").split()
    name = "origin" if "origin" in names else next(iter(names), None)
    return git.ask(root, "config", "--get", f"remote.{name}.url") if name else None


def _ref(project: Project) -> tuple[str, bool]:
    """Return the ref, and whether it is a branch."""
    kind, root = os.environ.get("READTHEDOCS_VERSION_TYPE"), project.root
    # For a pull request, the identifier is its number and no ref.
    variable = "GIT_IDENTIFIER" if kind in ("branch", "tag") else "GIT_COMMIT_HASH"
    if hosted := os.environ.get(f"READTHEDOCS_{variable}"):
        return hosted, kind == "branch"
    if ref := project.settings.ref:
        return ref, not re.fullmatch(
            r"[0-9a-f]{40}|(.*[-/])?v?\d+\.\d+\.\d.*", ref
        ) and not git.ask(root, "tag", "--list", "--", ref)
    if branch := git.ask(root, "symbolic-ref", "--quiet", "--short", "HEAD"):
        return branch, True
    tag = git.ask(root, "describe", "--tags", "--exact-match")
    return tag or git.ask(root, "rev-parse", "HEAD") or "HEAD", False
