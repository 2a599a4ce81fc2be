"""What is measured. Each scenario prints its timings and then its ratios."""

from __future__ import annotations

import concurrent.futures
import functools
import http.server
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jupytext
import nbformat

from benchmarks import corpus
from benchmarks.servers import Server
from benchmarks.sites import Cost, Site
from nbpress._page.survey import survey_all
from nbpress._project.project import Project

TOOLS = ("nbpress", "nbsphinx", "MyST-NB")
_REPOSITORY = Path(__file__).parents[1]


@dataclass
class Bench:
    work: Path
    folder: Path | None
    repeat: int

    def best(self, contenders: dict[str, Callable[[], Cost]], at_least: int = 1) -> dict[str, Cost]:
        """Take turns, so that a slow spell of the machine hits everyone, and keep the best."""
        rounds = [
            {name: run() for name, run in contenders.items()}
            for _ in range(max(self.repeat, at_least))
        ]
        costs = {name: min(found[name] for found in rounds) for name in contenders}
        for name, cost in costs.items():
            times = f"{cost.seconds:7.2f} s {cost.cpu_seconds:7.2f} CPU s"
            print(f"  {name:<28}{times} {cost.megabytes:6.0f} MB", flush=True)
        return costs

    def sites(self, executes: bool, **size: int) -> dict[str, Site]:
        notebooks = self.work / "notebooks"
        if self.folder:
            corpus.copy(self.folder, notebooks)
        else:
            corpus.generate(notebooks, **size)
        return {tool: Site(tool, notebooks, self.work / tool, executes) for tool in TOOLS}


def ratio(label: str, slower: Cost, faster: Cost, target: str) -> None:
    wall, cpu = slower.seconds / faster.seconds, slower.cpu_seconds / faster.cpu_seconds
    print(f"  => {label}: {wall:.2f}, in CPU time {cpu:.2f} (target: {target})", flush=True)


def render(bench: Bench) -> None:
    """A cold build from saved outputs, with -j1 and with -j2, `nbpress check` and rebuilds."""
    sites = bench.sites(executes=False, notebooks=35, sections=25)
    for flag in ("-j1", "-j2"):
        ours, nbsphinx, myst_nb = bench.best(
            {f"{tool} {flag}": functools.partial(sites[tool].cold_build, flag) for tool in TOOLS}
        ).values()
        ratio(f"times as fast as nbsphinx {flag}", nbsphinx, ours, "2")
        ratio(f"times as fast as MyST-NB {flag}", myst_nb, ours, "1.1")
    bench.best({"nbpress check": lambda: sites["nbpress"].run("nbpress", "check", tolerated=1)})
    _rebuilds(bench, sites)


def _rebuilds(bench: Bench, sites: dict[str, Site]) -> None:
    for change, rebuild in (("no change", Site.build), ("prose edit", _edit_prose)):
        ours, theirs = bench.best(
            {
                f"{tool}, {change}": functools.partial(rebuild, sites[tool])
                for tool in ("nbpress", "MyST-NB")
            },
            at_least=3,
        ).values()
        ratio("times as fast as MyST-NB", theirs, ours, "1")


def serve(bench: Bench) -> None:
    """From saving a prose edit until it is served: `nbpress serve` against sphinx-autobuild."""
    sites = bench.sites(executes=False, notebooks=35, sections=25)
    docs = sites["nbpress"].root / "docs"
    by_size = sorted(docs.rglob("*.ipynb"), key=lambda path: path.stat().st_size)
    names = [path.relative_to(docs) for path in by_size]
    # The notebooks in the middle of each third, by size.
    chosen = [names[len(names) * sixths // 6] for sixths in (1, 3, 5)]
    with (
        Server(sites["nbpress"], "nbpress", "serve") as ours,
        Server(sites["MyST-NB"], "sphinx_autobuild", "docs", "_build/html") as theirs,
    ):
        for name in dict.fromkeys(chosen):
            print(f"  {name}")
            took = bench.best(
                {
                    "nbpress serve": functools.partial(ours.save_edit, name),
                    "sphinx-autobuild, MyST-NB": functools.partial(theirs.save_edit, name),
                },
                at_least=3,
            )
            ratio("times as long as sphinx-autobuild", *took.values(), "at most 0.5")
            reloads = min(ours.seconds_to_reload[name]), min(theirs.seconds_to_reload[name])
            times = f"{reloads[0]:.2f} s against {reloads[1]:.2f} s"
            print(f"  => until the browser reloads: {reloads[0] / reloads[1]:.2f} ({times})")


def outputs(bench: Bench) -> None:
    """One saved text output of 12 MB, and one of 45 MB: a cold build, then one with no change."""
    for megabytes in (12, 45):
        notebooks = bench.work / f"notebooks{megabytes}"
        # Elsewhere, because a command inherits the peak memory of the process that starts it.
        with concurrent.futures.ProcessPoolExecutor(1) as other:
            other.submit(corpus.generate_log, notebooks, megabytes).result()
        site = Site("nbpress", notebooks, bench.work / str(megabytes), executes=False)
        bench.best({f"{megabytes} MB": site.cold_build, f"{megabytes} MB, no change": site.build})


def diff(bench: Bench) -> None:
    """`nbpress diff` of a log of 2 MB and of 20 MB, with its runs: all values change, or none."""
    for change, seed in (("all values", "2"), ("only timings", "01")):
        contenders = {}
        for megabytes in (2, 20):
            folder = bench.work / f"{seed}-{megabytes}"
            corpus.generate_trainer(folder / "notebooks", megabytes)
            site = Site("nbpress", folder / "notebooks", folder / "site", executes=True)
            site.commit()
            (site.root / "docs/seed.txt").write_text(seed)
            contenders[f"{megabytes} MB, {change}"] = functools.partial(_diff_afresh, site)
        small, large = bench.best(contenders).values()
        ratio("times as long", large, small, "at most 10")


def _diff_afresh(site: Site) -> Cost:
    shutil.rmtree(site.root / ".nbpress-cache", ignore_errors=True)
    return site.run("nbpress", "diff", "HEAD", tolerated=1)


def execute(bench: Bench) -> None:
    """A cold build that runs every cell, rebuilds, and a seeded clone."""
    sites = bench.sites(executes=True, notebooks=12, sections=12, steps=3_000_000)
    took = bench.best({tool: site.cold_build for tool, site in sites.items()})
    peer = min(took["nbsphinx"], took["MyST-NB"])
    ratio("times as fast as the faster peer", peer, took["nbpress"], "1.5")
    _rebuilds(bench, sites)

    ours = sites["nbpress"]
    published = shutil.copytree(ours.root / "_build/html", bench.work / "published")
    handler = functools.partial(_QuietHandler, directory=str(published))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ours.configure(f'cache_from = "http://127.0.0.1:{server.server_port}/nbpress-cache.zip"')
        (seeded,) = bench.best(
            {"nbpress, seeded": lambda: _without_kernels(ours.cold_build())}
        ).values()
        server.shutdown()
    ratio("times as fast as the faster peer, cold", peer, seeded, "5")


def watch(bench: Bench) -> None:
    """`nbpress run` against `jupyter execute`: the tutorials, and reading 100,000 small files."""
    project = Project.find(_REPOSITORY)
    jobs = [job for found in survey_all(project) for job in found.jobs(project.settings)]
    tutorials = [[step.code for step in job.steps] for job in jobs]
    reader = "import os\nsum(len(open(f'../data/{name}').read()) for name in os.listdir('../data'))"
    for label, notebooks, target in (("tutorials", tutorials, "1.05"), ("files", [[reader]], "2")):
        site = _to_be_run(bench.work / label, notebooks)
        if label == "files":
            (site.root / "data").mkdir()
            for number in range(100_000):
                (site.root / f"data/{number}.txt").write_text(f"{number}\n" * 20)
        names = sorted(str(path) for path in site.root.glob("docs/*.ipynb"))
        theirs = functools.partial(site.run, "jupyter", "execute", "--allow-errors", *names)
        took = bench.best(
            {
                f"{label}, jupyter execute": theirs,
                f"{label}, nbpress": functools.partial(_run_afresh, site),
                f"{label}, nbpress again": functools.partial(site.run, "nbpress", "run"),
            },
            at_least=3,
        )
        plain, watched, _ = took.values()
        ratio("times as long as jupyter execute", watched, plain, f"at most {target}")


def _to_be_run(folder: Path, notebooks: list[list[str]]) -> Site:
    """Both tools run them one at a time, on as many simulated devices as the tutorials need."""
    (folder / "notebooks").mkdir(parents=True)
    for number, sources in enumerate(notebooks):
        notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)])
        nbformat.write(notebook, folder / f"notebooks/{number}.ipynb")
    site = Site("nbpress", folder / "notebooks", folder / "site", executes=True)
    site.configure('[[policy]]\nmatch = "**"\nallow_errors = true')
    site.env = {"NBPRESS_JOBS": "1", "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "8"}
    return site


def _run_afresh(site: Site) -> Cost:
    shutil.rmtree(site.root / ".nbpress-cache", ignore_errors=True)
    cost = site.run("nbpress", "run")
    if "not cached" in cost.log:
        raise SystemExit(f"a run was not watched to its end:\n{cost.log}")
    return cost


def scale(bench: Bench) -> None:
    """Checking, assembling and reading 50 and 500 notebooks. The theme's writing is left out."""
    contenders = {}
    for count in (50, 500):
        corpus.generate(bench.work / f"notebooks{count}", notebooks=count, sections=8)
        site = Site("nbpress", bench.work / f"notebooks{count}", bench.work / str(count), False)
        contenders[f"{count} notebooks"] = functools.partial(site.cold_build, "-b", "dummy")
    took = bench.best(contenders)
    ratio("times as long", took["500 notebooks"], took["50 notebooks"], "at most 11")


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def _edit_prose(site: Site) -> Cost:
    notebooks = site.root.glob("docs/**/*.ipynb")
    path = min(path for path in notebooks if not path.with_suffix(".py").exists())
    notebook = jupytext.read(path)
    next(cell for cell in notebook.cells if cell.cell_type == "markdown").source += "\n\nMore."
    jupytext.write(notebook, path)
    if (twin := path.with_suffix(".md")).exists():
        jupytext.write(notebook, twin, fmt="md:myst")
    return _without_kernels(site.build())


def _without_kernels(cost: Cost) -> Cost:
    if "nbpress: running" in cost.log or "Executing notebook" in cost.log:
        raise SystemExit(f"a kernel was started:\n{cost.log}")
    return cost


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (render, serve, outputs, diff, execute, watch, scale)
}
