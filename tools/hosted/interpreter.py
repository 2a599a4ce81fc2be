"""`python -m hosted.interpreter 3.13` prints that Python's path, or else this one's."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path


def find_python(version: str) -> Path | None:
    if not (program := shutil.which(f"python{version}")):
        return None
    asked = subprocess.run(
        [program, "-c", "import sys; print(sys.executable)"],
        # pyenv's shim refuses a version that is installed but not selected.
        env=os.environ | {"PYENV_VERSION": version},
        capture_output=True,
        text=True,
        check=False,
    )
    return Path(asked.stdout.strip()).resolve() if asked.returncode == 0 else None


def this_python() -> Path:
    return Path(sys.executable).resolve()


if __name__ == "__main__":
    print(find_python(sys.argv[1]) or this_python())
