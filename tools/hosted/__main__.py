"""Replay Read the Docs' build of the last commit, from its .readthedocs.yaml."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import yaml
from uv import find_uv_bin

from hosted import checks, versions
from hosted.host import Host, serving
from hosted.interpreter import find_python, this_python
from hosted.measure import measure
from hosted.recipe import Step, Unsupported, recipe_for

LIMIT_SECONDS, LIMIT_GIGABYTES = 15 * 60, 7
# All that a build takes from the caller's environment is its way to the network.
_INHERITED = ("SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "UV_HTTP_", "UV_NATIVE_TLS")
_LOG_LINES = 60


class Replay:
    """One build in an empty folder, with an empty home and so with no cache of any kind."""

    def __init__(self, version: versions.Version, folder: Path, host: Host) -> None:
        self.version, self.folder, self.host = version, folder, host
        self.checkout = folder / "checkout"
        self.peak_bytes = 0

    def run(self, repository: Path) -> list[str]:
        """Print the steps as they end, and return what went wrong."""
        origin = self.folder / "origin.git"
        commit = versions.publish(repository, origin, self.version)
        start = time.perf_counter()
        versions.check_out(origin, self.checkout, self.version, commit)
        config = yaml.safe_load((self.checkout / ".readthedocs.yaml").read_bytes())
        recipe = recipe_for(config, is_pull_request=self.version.is_pull_request)
        wanted = config["build"]["tools"]["python"]
        if not (python := find_python(wanted)):
            recipe.not_reproduced.append(f"Python {wanted}; {sys.version.split()[0]} is used")
        recipe.not_reproduced.append("the latest uv; the locked one is used")
        for gap in recipe.not_reproduced:
            print(f"  not reproduced: {gap}")

        env = self._environment(python or this_python(), commit)
        for number, step in enumerate(recipe.steps, 1):
            log = self.folder / f"{number}-{step.stage}.log"
            if status := self._run_step(step, env, log):
                print(*log.read_text(errors="replace").splitlines()[-_LOG_LINES:], sep="\n")
                return [f"{step.stage} ended with status {status}"]
        seconds, gigabytes = time.perf_counter() - start, self.peak_bytes / 1e9
        print(f"  {seconds:5.0f} s {gigabytes:5.2f} GB  in all")

        output = self.checkout / "_readthedocs"
        notebooks = versions.git(self.checkout, "ls-files", "notebooks/*.ipynb").splitlines()
        problems = [
            *checks.missing_formats(output, recipe.formats),
            *checks.wrong_badges(output / "html", notebooks, self.version.badge_ref(commit)),
        ]
        if changed := versions.git(self.checkout, "diff", "--name-only").splitlines():
            problems.append(f"the build changed tracked files: {', '.join(changed)}")
        if seconds > LIMIT_SECONDS or gigabytes > LIMIT_GIGABYTES:
            problems.append(f"over the limits of {LIMIT_SECONDS} s and {LIMIT_GIGABYTES} GB")
        if not problems:
            self.host.publish(output / "html", self.version.slug)
            print(f"  badges of {len(notebooks)} pages point at {self.version.badge_ref(commit)}")
        return problems

    def _environment(self, python: Path, commit: str) -> dict[str, str]:
        venv, home, tools = (self.folder / name for name in ("venv", "home", "tools"))
        home.mkdir()
        tools.mkdir()
        uv = Path(find_uv_bin())
        for name, program in {"python": python, "python3": python, "uv": uv}.items():
            (tools / name).symlink_to(program)
        system = [path for path in os.get_exec_path() if Path(path) != Path(sys.prefix, "bin")]
        return {
            **{name: value for name, value in os.environ.items() if _is_inherited(name)},
            **versions.variables(self.version, commit, self.checkout, venv, self.host.address),
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PATH": os.pathsep.join([str(venv / "bin"), str(tools), *system]),
        }

    def _run_step(self, step: Step, env: dict[str, str], log: Path) -> int:
        done = measure(step.command, self.checkout / step.folder, env, log)
        self.peak_bytes = max(self.peak_bytes, done.peak_bytes)
        print(f"  {done.seconds:5.0f} s {done.peak_bytes / 1e9:5.2f} GB  {step.command}")
        return done.status


def _is_inherited(variable: str) -> bool:
    return variable.upper().startswith(_INHERITED)


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s rtd --", description=__doc__)
    parser.add_argument(
        "--only", action="append", choices=versions.VERSIONS, help="Leave out the other kinds."
    )
    parser.add_argument("--keep", action="store_true", help="Keep the logs and the outputs.")
    options = parser.parse_args()
    with serving() as host:
        return _replay_each(options, host)


def _replay_each(options: argparse.Namespace, host: Host) -> int:
    repository, failed = Path.cwd(), False
    if versions.git(repository, "status", "--porcelain"):
        print("Changes that are not committed are no part of the replay.")
    for name in options.only or versions.VERSIONS:
        print(f"As a {name.replace('-', ' ')}:")
        folder = Path(tempfile.mkdtemp(prefix="rtd-")).resolve()
        try:
            problems = Replay(versions.VERSIONS[name], folder, host).run(repository)
        except Unsupported as error:
            problems = [f".readthedocs.yaml: {error}"]
        finally:
            if options.keep:
                print(f"  kept in {folder}")
            else:
                shutil.rmtree(folder)
        for problem in problems:
            print(f"  FAILED: {problem}")
        failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
