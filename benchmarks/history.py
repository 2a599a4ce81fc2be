"""Replay a library's commits, and hold `nbpress diff` against running every notebook each time.

At each commit the library is installed anew, as a CI job would do. That is not timed.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.sites import timed
from nbpress._compare import Rules, Run, compare
from nbpress._compare.excerpts import excerpt
from nbpress._notebook.outputs import normalise_output
from nbpress._run import resources

# As `jupyter execute` does, but it keeps the outputs, and goes on after an error.
_EXECUTE = """
import os, sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], 4)
folder = os.path.dirname(os.path.abspath(sys.argv[1]))
nbclient.execute(notebook, cwd=folder, kernel_name="python3", allow_errors=True)
nbformat.write(notebook, sys.argv[2])
"""
Outputs = dict[str, Run]
"""What each cell of a notebook gave, by its code."""


class Replay:
    def __init__(self, checkout: Path, notebooks: list[str], work: Path) -> None:
        self._clone, self._notebooks, self._work = work / "clone", notebooks, work
        subprocess.run(["git", "clone", "--quiet", checkout, self._clone], check=True)
        (self._clone / ".git/info/exclude").write_text("/nbpress.toml\n")
        settings = f"docs = {json.dumps(os.path.commonpath(Path(n).parent for n in notebooks))}\n"
        (self._clone / "nbpress.toml").write_text(settings)
        self._last: dict[str, Outputs] = {}
        self.baseline_seconds = self.diff_seconds = 0.0
        self.baseline_runs = self.diff_runs = 0

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self._clone, text=True).strip()

    def step(self, commit: str, before: str) -> None:
        self.git("checkout", "--quiet", "--force", commit)
        install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--editable=."]
        timed([sys.executable, "-m", "pip", *install], self._clone, self._work / "log")
        present = [name for name in self._notebooks if (self._clone / name).exists()]
        only = [f"--only={name}" for name in present]
        command = [sys.executable, "-m", "nbpress", "diff", before, "--json", *only]
        cost = timed(command, self._clone, self._work / "log", tolerated=(1, 2))
        runs = [line for line in cost.log.splitlines() if line.startswith("running ")]
        found = json.JSONDecoder().raw_decode(cost.log[cost.log.index("{\n") :])[0]
        self.diff_seconds += cost.cpu_seconds
        self.diff_runs += len(runs)
        counts = f"{len(runs)} runs, {len(found['changes'])} changes"
        print(f"{commit[:8]} {cost.cpu_seconds:5.1f} CPU s, {counts}", flush=True)
        print(*(f"    {line}" for line in runs), sep="\n", end="\n" if runs else "")
        for failure in found["failures"]:  # It runs on both sides each time, and spoils the ratio.
            print(f"    {failure['page']} fails; is a package that it needs missing?")
        named = {Path(each["page"]).name for each in found["changes"] + found["failures"]}
        for name in present:
            differences = self._run_plainly(name)
            if Path(name).stem in named:
                continue
            for difference in differences:
                print(f"    only the baseline saw a difference in {name}: {difference}")

    def _run_plainly(self, name: str) -> list[str]:
        """Run a notebook, and return how its outputs differ from those at the last commit."""
        executed = self._work / "executed.ipynb"
        command = [sys.executable, "-c", _EXECUTE, name, str(executed)]
        self.baseline_seconds += timed(command, self._clone, self._work / "log").cpu_seconds
        self.baseline_runs += 1
        cells = json.loads(executed.read_bytes())["cells"]
        outputs = {
            "".join(cell["source"]): Run(list(map(normalise_output, cell["outputs"])))
            for cell in cells
            if cell["cell_type"] == "code"
        }
        last, self._last[name] = self._last.get(name, {}), outputs
        comparisons = (compare([last[c]], [outputs[c]], Rules()) for c in outputs if c in last)
        excerpts = (excerpt(each.differences) for each in comparisons if each.differences)
        return [f"{each.old:.60} -> {each.new:.60}" for each in excerpts]


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s history --", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("first", help="the commit to start from, with an empty cache")
    parser.add_argument("last")
    parser.add_argument("notebooks", nargs="+", help="paths in the checkout")
    options = parser.parse_args()
    # A build backend may look for its program, as uv_build does.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    print(f"{resources.describe_cpu()}, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory() as work:
        replay = Replay(options.checkout, options.notebooks, Path(work))
        span = f"{options.first}..{options.last}"
        commits = [
            options.first,
            *replay.git("rev-list", "--first-parent", "--reverse", span).split(),
        ]
        for before, commit in zip([options.first, *commits], commits, strict=False):
            replay.step(commit, before)
    print(f"every notebook: {replay.baseline_runs} runs, {replay.baseline_seconds:.0f} CPU s")
    print(f"nbpress diff:   {replay.diff_runs} runs, {replay.diff_seconds:.0f} CPU s")
    ratio = replay.diff_seconds / replay.baseline_seconds
    print(f"=> {len(commits)} commits: {ratio:.2f} of the CPU time (target: 0.5)")


if __name__ == "__main__":
    main()
