"""A branch, a tag and a pull request: how each is checked out, and what its build is told."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

from hosted.recipe import PROJECT

# Badges need a GitHub address. This one is only ever compared, never opened.
EXAMPLE_REPOSITORY = "example-owner/example-repository"


@dataclass(frozen=True)
class Version:
    kind: str
    identifier: str
    slug: str
    remote_ref: str
    local_ref: str

    @property
    def is_pull_request(self) -> bool:
        return self.kind == "external"

    def badge_ref(self, commit: str) -> str:
        return commit if self.is_pull_request else self.identifier


# No slug equals its ref, so a badge made from the wrong variable shows.
VERSIONS = {
    "branch": Version(
        "branch",
        "docs/next",
        "latest",
        "refs/heads/docs/next",
        "refs/remotes/origin/docs/next",
    ),
    "tag": Version("tag", "v9.8.7", "stable", "refs/tags/v9.8.7", "refs/tags/v9.8.7"),
    "pull-request": Version("external", "42", "42", "refs/pull/42/head", "external-42"),
}


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Replay", "-c", "user.email=replay@example.org"]
    command = ["git", *identity, *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def publish(repository: Path, origin: Path, version: Version) -> str:
    """Make a remote where `version` is one empty commit past HEAD, and return that commit."""
    git(repository, "clone", "--quiet", "--bare", ".", str(origin))
    commit = git(origin, "commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Replay")
    git(origin, "update-ref", version.remote_ref, commit)
    return commit


def check_out(origin: Path, checkout: Path, version: Version, commit: str) -> None:
    # Given a path instead of a URL, git ignores --depth.
    git(origin, "clone", "--quiet", "--depth=1", origin.as_uri(), str(checkout))
    options = ["--quiet", "--force", "--prune", "--prune-tags", "--depth=50"]
    git(checkout, "fetch", *options, "origin", f"{version.remote_ref}:{version.local_ref}")
    git(checkout, "checkout", "--quiet", "--force", commit)


def variables(
    version: Version, commit: str, checkout: Path, venv: Path, host: str
) -> dict[str, str]:
    service = {
        "PROJECT": PROJECT,
        "LANGUAGE": "en",
        "VERSION": version.slug,
        "VERSION_NAME": version.slug,
        "VERSION_TYPE": version.kind,
        "GIT_IDENTIFIER": version.identifier,
        "GIT_COMMIT_HASH": commit,
        "GIT_CLONE_URL": f"https://github.com/{EXAMPLE_REPOSITORY}.git",
        "CANONICAL_URL": f"{host}/en/{version.slug}/",
        "REPOSITORY_PATH": str(checkout),
        "OUTPUT": f"{checkout}/_readthedocs/",
        "VIRTUALENV_PATH": str(venv),
    }
    return {f"READTHEDOCS_{name}": value for name, value in service.items()} | {
        "READTHEDOCS": "True",
        "NO_COLOR": "1",
        "UV_PYTHON": str(venv / "bin" / "python"),
        "UV_PROJECT": str(checkout),
        "UV_PROJECT_ENVIRONMENT": str(venv),
    }
