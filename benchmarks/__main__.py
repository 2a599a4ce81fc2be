from __future__ import annotations

import argparse
import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

from benchmarks.scenarios import SCENARIOS, Bench
from nbpress._run import resources

parser = argparse.ArgumentParser(prog="nox -s bench --")
parser.add_argument(
    "folder", nargs="?", type=Path, help="notebooks to use instead of generated ones"
)
parser.add_argument(
    "--only", action="append", choices=SCENARIOS, help="default: all, or `render` for a folder"
)
parser.add_argument("--repeat", type=int, default=1, help="rounds, of which the best counts")
options = parser.parse_args()
if options.folder and not any(options.folder.rglob("*.ipynb")):
    parser.error(f"there is no .ipynb file in {options.folder}")

versions = [
    f"{name} {importlib.metadata.version(name)}" for name in ("sphinx", "nbsphinx", "myst-nb")
]
pandoc = subprocess.check_output(["pandoc", "--version"], text=True).splitlines()[0]
print(f"{resources.workers()} cores, {', '.join(versions)}, {pandoc}; MB is the largest process")
for name in options.only or (["render"] if options.folder else SCENARIOS):
    print(f"\n{name}: {SCENARIOS[name].__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as work:
        SCENARIOS[name](Bench(Path(work), options.folder, options.repeat))
