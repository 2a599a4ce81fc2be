"""`python -m hosted.windows FOLDER [PYTEST ARGUMENTS]` tests nbpress on Windows Python, under Wine.

Python and git for Windows come from conda-forge. To use another git, set NBPRESS_TEST_WINDOWS_GIT
to the folder of its git.exe. It must be a MinGW build, as Git for Windows is.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

PYTHON = "3.11"
CORE_TESTS = [
    "tests/windows",
    "tests/base",
    "tests/notebook",
    "tests/commands/sync/test_command.py",
    "tests/commands/lint/test_files.py",
    "--deselect=tests/commands/lint/test_files.py::test_any_markdown",  # It takes minutes.
    "tests/commands/init/test_projects.py::test_the_project_is_found",
    "tests/run/cache/test_soundness.py",
    "tests/commands/diff/test_project.py::test_a_refactoring_changes_nothing",
]
# What the core tests use, and what the others import as they are collected.
TEST_LIBRARIES = "axe-playwright-python matplotlib pandas plotly pytest-cov tqdm uv"
# Wine 8 cannot load what recent versions of Rust build.
OLDER_LIBRARIES = {"rpds-py": "==0.18.0", "jsonschema": "<4.24"}
PROGRAMS = {"pytest": "pytest", "nbpress": "nbpress", "sphinx-build": "sphinx"}


class Wine:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, folder / "python"
        self.python = ["wine", str(self.home / "python.exe")]
        self.has_failed = False
        self._own_git = os.environ.get("NBPRESS_TEST_WINDOWS_GIT")
        self._git = Path(self._own_git or self.home / "Library/bin").absolute()
        self.env = os.environ | {
            "WINEPREFIX": str(folder / "wine"),
            "WINEPATH": f"Z:{self._git}",
            "WINEDEBUG": "-all",
            # No offer to install Mono or Gecko. NumPy needs Microsoft's C library, not Wine's.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=;ucrtbase=n,b",
            "LC_ALL": "C.UTF-8",
        }

    def install_python(self) -> None:
        if (self.home / "python.exe").exists():
            return
        shutil.rmtree(self.home, ignore_errors=True)  # micromamba refuses what a failure left.
        options = ["--yes", "--platform=win-64", "--channel=conda-forge", f"--prefix={self.home}"]
        packages = [f"python={PYTHON}", *([] if self._own_git else ["git"])]
        if subprocess.run(["micromamba", "create", *options, *packages], check=False).returncode:
            sys.exit("micromamba failed. If it found no git, set NBPRESS_TEST_WINDOWS_GIT.")
        shutil.rmtree(self.home / "lib", ignore_errors=True)  # To Windows, that would be Lib.

    def install_libraries(self) -> None:
        """Install nbpress and the locked versions of the rest."""
        export = ["uv", "export", "--frozen", "--no-hashes", "--no-emit-project", "--group=test"]
        lines = subprocess.check_output(export, text=True).splitlines(keepends=True)
        locked = self.folder / "locked.txt"
        locked.write_text("".join(x for x in lines if x.partition("==")[0] not in OLDER_LIBRARIES))
        site = self.home / "Lib/site-packages"
        where = ["--python-platform=windows", f"--python-version={PYTHON}", f"--target={site}"]
        wanted = [".[myst-nb]", "--reinstall-package=nbpress", "--group=checks"]
        wanted += [*TEST_LIBRARIES.split(), *map("".join, OLDER_LIBRARIES.items())]
        install = ["uv", "pip", "install", "--quiet", f"--constraints={locked}"]
        subprocess.run([*install, *where, *wanted], check=True)
        shutil.copytree(site / "share", self.home / "share", dirs_exist_ok=True)
        # Some tests import this package, which is not in the wheel.
        (site / "hosted.pth").write_text(f"Z:{Path(__file__).parents[1]}\n")
        shutil.copy(Path(__file__).with_name("wine_sitecustomize.py"), site / "sitecustomize.py")

    def write_programs(self) -> Path:
        """Return a folder of scripts by which this machine's shell runs the Windows programs."""
        python, git = shlex.join(self.python), shlex.quote(str(self._git / "git.exe"))
        scripts = {name: f'exec {python} -P -m {module} "$@"' for name, module in PROGRAMS.items()}
        # Git crashes under Wine when it asks for the name of a Unix pipe, so it writes to a file.
        scripts["git"] = f'wine {git} "$@" </dev/null >"$0.log" 2>&1; s=$?; cat "$0.log"; exit $s'
        (programs := self.folder / "programs").mkdir(exist_ok=True)
        for name, script in scripts.items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        return programs

    def run(self, *command: str, hide: str | None = None, **env: str) -> None:
        """Show the output, less the lines that match `hide`."""
        print(f"$ {shlex.join(command)}", flush=True)
        # Through a pipe, since Python under Wine cannot start with its output sent to a file.
        with subprocess.Popen(
            command,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                if not (hide and re.search(hide, line)):
                    print(line, end="", flush=True)
        self.has_failed |= process.returncode != 0

    def boot(self) -> None:
        """Keep Wine running between commands, with none of their pipes open in its services."""
        Path(self.env["WINEPREFIX"]).mkdir(exist_ok=True)
        for command in ("wineserver --persistent", "wine winecfg -v win10"):
            quiet = subprocess.DEVNULL
            subprocess.run(command.split(), env=self.env, stdout=quiet, stderr=quiet, check=True)

    def shut_down(self) -> None:
        subprocess.run(["wineserver", "--kill"], env=self.env, check=False)


def main(folder: str, *arguments: str) -> None:
    wine = Wine(Path(folder).absolute())
    wine.folder.mkdir(exist_ok=True)
    wine.install_python()
    wine.install_libraries()
    pytest = [*wine.python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    try:
        wine.boot()
        wine.run("wine", "--version")
        wine.run(*wine.python, "-VV")
        wine.run(*pytest, *(arguments or CORE_TESTS))
        if not arguments:
            wine.run(*pytest, "--collect-only", "-m", "slow or not slow", hide="::")
            page = "tests/tutorials/test_getting_started.py"
            programs = str(wine.write_programs())
            wine.run(sys.executable, "-m", "pytest", "-q", page, NBPRESS_TEST_PROGRAMS=programs)
    finally:
        wine.shut_down()
    sys.exit(wine.has_failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
