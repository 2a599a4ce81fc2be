"""The project's tasks. `./nox --list` names them, and `./nox` alone runs those of CI.

Arguments after `--` go to the session's main program.
"""

from __future__ import annotations

import os
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "tests", "functions", "oldest", "docs", "docs_myst"]

BUILD = Path("docs", "_build")
PLAIN_KERNEL_TEST = ["--noconftest", "-m", "slow", "-s", "tests/tutorials/test_plain_kernel.py"]
# The versions in Colab's images of August 2026.
COLAB_PYTHON = "3.13"
COLAB_LIBRARIES = ["jax==0.7.2", "jaxlib==0.7.2", "ipython==7.34.0", "ipykernel==6.17.1"]
NEWEST_PYTHON = "3.13"
SERVICE_CLIENTS = ["kaggle", "six", "google-colab-cli"]  # kaggle 2.2.5 needs six, unsaid.
TORCH = "torch==2.13.0"
BOOK_PACKAGES = (
    "epubcheck fonts-freefont-otf latexmk poppler-utils tex-gyre texlive-fonts-recommended "
    "texlive-latex-extra texlive-xetex"
)
COMPARED_LIBRARIES = """
    absl-py altair astropy bokeh dask[array] duckdb emcee folium great-tables ipyleaflet ipywidgets
    itables lightgbm lmfit loguru networkx optuna pint plotnine polars pydeck pyinstrument rich
    scikit-learn seaborn shapely statsmodels structlog sympy tqdm treescope xarray zarr
"""


@nox.session
def docs(session: nox.Session) -> None:
    """Lint the notebooks, then build the site with nbsphinx into docs/_build/html."""
    install(session, "docs")
    build_site(session, "nbsphinx", BUILD)


@nox.session
def docs_myst(session: nox.Session) -> None:
    """Do the same with MyST-NB, into docs/_build/myst/html."""
    install(session, "docs")
    build_site(session, "myst-nb", BUILD / "myst")


@nox.session
def serve(session: nox.Session) -> None:
    """Serve the site. Each save syncs the pairs, rebuilds, and reloads the browser."""
    install(session, "docs", "serve")
    session.run("nbpress", "serve", "--watch=tools/nbpress", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the default tests."""
    install(session, "test", pandoc=True)
    run_tests(session)


@nox.session
def functions(session: nox.Session) -> None:
    """Test the cache on a Python that shows which functions a run enters, as 3.11 does not."""
    install(session, "checks")
    wanted = ["--compile-bytecode", "--editable=.", "--group=checks", "pytest-xdist", "joblib"]
    python = side_environment(session, "newer", NEWEST_PYTHON, *wanted)
    session.run(python, "-c", "import sys; sys.monitoring", external=True)
    tests = ["tests/run/cache/test_functions.py", "tests/run/cache/test_soundness.py"]
    tests += ["tests/commands/diff/test_named_functions.py"]
    memoizing = "test_what_the_new_side_memoizes_at_home_is_not_the_old_sides_result"
    tests += [f"tests/commands/diff/test_commit.py::{memoizing}"]
    session.run(python, "-m", "pytest", "--numprocesses=2", *tests, *session.posargs, external=True)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")


@nox.session
def slow(session: nox.Session) -> None:
    """Run every test that the default run leaves out."""
    install(session, "test", pandoc=True)
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session
def tutorials(session: nox.Session) -> None:
    """Test each tutorial as the build treats it, and then in a plain kernel, as Colab would."""
    install(session, "test")
    session.run("pytest", "--nbpress", "notebooks", *session.posargs)
    session.run("pytest", *PLAIN_KERNEL_TEST, *session.posargs)


@nox.session
def colab(session: nox.Session) -> None:
    """Run the tutorials and exported notebooks on Colab's versions, without nbpress."""
    install(session, "test")
    hosted = location(session) / "hosted"
    python = str(hosted / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    found = session.run("python", "-m", "hosted.interpreter", COLAB_PYTHON, silent=True)
    session.run("uv", "venv", "--clear", f"--python={str(found).strip()}", str(hosted))
    libraries = [*COLAB_LIBRARIES, "matplotlib", "tqdm", "nbclient", "pytest"]
    session.run("uv", "pip", "install", "--compile-bytecode", f"--python={python}", *libraries)
    session.run(python, "-m", "pytest", *PLAIN_KERNEL_TEST, external=True)
    session.run("pytest", "tests/record/test_hosted.py", env={"NBPRESS_TEST_HOSTED_PYTHON": python})


@nox.session
def machines(session: nox.Session) -> None:
    """Record on a bare Python 3.10 and a JupyterHub, and try Kaggle's and Colab's own parsers."""
    install(session, "test")
    bare = side_environment(session, "bare", "3.10", "ipykernel", "pickleshare", "tqdm")
    clients = side_environment(session, "clients", "3.12", *SERVICE_CLIENTS)
    hub = side_environment(session, "hub", "3.12", "jupyterhub", "jupyter-server", "ipykernel")
    proxy = ["install", "--no-save", f"--prefix={hub.parent}", "configurable-http-proxy"]
    session.run("npm", *proxy, external=True)
    variables = {
        "NBPRESS_TEST_REMOTE_PYTHON": str(bare),
        "NBPRESS_TEST_HOSTED_PYTHON": str(bare),
        "NBPRESS_TEST_CLIENTS_PYTHON": str(clients),
        "NBPRESS_TEST_JUPYTERHUB": str(hub.with_name("jupyterhub")),
    }
    tests = session.posargs or ["tests/record/remote", "tests/record/test_hosted.py"]
    session.run("pytest", "-m", "", *tests, env=variables)


@nox.session
def frameworks(session: nox.Session) -> None:
    """Measure the hardware under the real JAX, PyTorch and TensorFlow, on this CPU."""
    install(session, "test")
    python = side_environment(session, "frameworks", "3.11", "pip", "jax", "tensorflow-cpu")
    # By pip, whose settings can name a CPU build. The default one for Linux is several GB.
    session.run(python, "-m", "pip", "install", "--quiet", TORCH, external=True)
    variables = {"NBPRESS_TEST_FRAMEWORKS_PYTHON": str(python)}
    session.run("pytest", "-m", "slow", "tests/agent/test_probe.py", env=variables)


@nox.session
def libraries(session: nox.Session) -> None:
    """Count the comparison's false alarms and misses on the newest releases of 33 libraries."""
    prepare(session)
    wanted = ["--editable=.", "pytest", *COMPARED_LIBRARIES.split()]
    session.run_install("uv", "pip", "install", "--upgrade", "--compile-bytecode", *wanted)
    arguments = ["-m", "slow", "-s", "tests/compare/libraries", *session.posargs]
    session.run("pytest", *arguments, env={"NBPRESS_TEST_LIBRARIES": "1"})


@nox.session
def compiled(session: nox.Session) -> None:
    """Rehearse and diff packages that meson-python and scikit-build-core install as editable."""
    prepare(session)
    systems = ["pip", "meson-python", "ninja", "scikit-build-core", "cmake"]
    session.run_install("uv", "pip", "install", "--upgrade", "--editable=.", "pytest", *systems)
    arguments = ["-m", "slow", "tests/commands/diff/test_compiled.py", *session.posargs]
    session.run("pytest", *arguments, env={"NBPRESS_TEST_COMPILED": "1"})


@nox.session
def rtd(session: nox.Session) -> None:
    """Replay Read the Docs' build of the last commit, as a branch, a tag and a pull request."""
    install(session, "replay")
    session.run("python", "-u", "-m", "hosted", *session.posargs)


@nox.session
def windows(session: nox.Session) -> None:
    """Run the core tests and the getting-started page on Windows Python, under Wine."""
    if missing := [name for name in ("wine", "wineserver", "micromamba") if not shutil.which(name)]:
        cure = "install micromamba, and on Debian the packages wine and wine64"
        session.error(f"This needs {' and '.join(missing)} on PATH; {cure}.")
    install(session, "replay")
    session.run("python", "-m", "hosted.windows", location(session) / "windows", *session.posargs)


@nox.session
def books(session: nox.Session) -> None:
    """Compile this site and the kitchen-sink notebook as PDFs, and check their EPUBs."""
    if not all(map(shutil.which, ["latexmk", "xelatex", "pdftotext", "epubcheck"])):
        session.error(f"First: apt-get install --no-install-recommends {BOOK_PACKAGES}")
    install(session, "test")
    kept = f"--basetemp={location(session) / 'books'}"  # To look at afterwards.
    session.run("pytest", "-m", "slow", kept, "tests/sphinx/test_books.py", *session.posargs)


@nox.session
def packaging(session: nox.Session) -> None:
    """Install a wheel and a git URL into clean environments, and build with other themes."""
    install(session, "test")
    session.run("pytest", "-m", "slow", "tests/packaging", *session.posargs)


@nox.session(reuse_venv=False)
def minimums(session: nox.Session) -> None:
    """Run the default tests on the oldest versions that the package and its extras allow."""
    install_oldest(session, "test", *pandoc_groups())
    # The tests draw with pandas and xarray, which need later ones. `oldest` builds without them.
    session.run_install("uv", "pip", "install", "jinja2>=3.1.6", "xarray>=2025.7")
    expose_pandoc(session)
    run_tests(session)


@nox.session(reuse_venv=False)
def newest(session: nox.Session) -> None:
    """Run the default tests on the newest release of everything, whatever uv.lock says."""
    install(session, "checks", pandoc=True)
    wanted = ["--upgrade", "--compile-bytecode", "--editable=.", "--group=test"]
    # Libraries drop old Pythons, so their newest releases need a new one.
    python = side_environment(session, "newest", NEWEST_PYTHON, *wanted)
    session.run("uv", "pip", "freeze", f"--python={python}")
    run_tests(session, python.with_name("pytest"))


@nox.session(reuse_venv=False)
def oldest(session: nox.Session) -> None:
    """On those versions, build small sites, also with sphinx-multiversion, and serve one."""
    install_oldest(session, "oldest")
    chosen = ["tests/guest", "-m", "", "-k", "small_site or each_version or editors_that_save"]
    session.run("pytest", "--numprocesses=2", *chosen, *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time nbpress against stock nbsphinx and MyST-NB."""
    install(session, "docs", "serve", pandoc=True)
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def history(session: nox.Session) -> None:
    """Replay a library's commits with `nbpress diff`, and by running every notebook.

    Give it CHECKOUT FIRST LAST NOTEBOOK..., and in NBPRESS_BENCH_PACKAGES what those need.
    """
    install(session, "checks")
    needed = os.environ.get("NBPRESS_BENCH_PACKAGES", "").split()
    wanted = ["--compile-bytecode", "--editable=.", "pip", *needed]
    python = side_environment(session, "newer", NEWEST_PYTHON, *wanted)
    session.run(python, "-m", "benchmarks.history", *session.posargs, external=True)


def install(session: nox.Session, *groups: str, pandoc: bool = False) -> None:
    """Install the package and these dependency groups from the lock file.

    Only stock nbsphinx needs pandoc: the linter's tests and the benchmark compare with it.
    """
    prepare(session)
    options = [f"--group={group}" for group in (*groups, *(pandoc_groups() if pandoc else ()))]
    if session.venv_backend != "uv":
        options.append("--inexact")  # Or uv would remove itself.
    session.run_install("uv", "sync", "--locked", "--compile-bytecode", *options)
    if pandoc:
        expose_pandoc(session)


def install_oldest(session: nox.Session, *groups: str) -> None:
    prepare(session)
    lowest = str(location(session) / "lowest.txt")
    # Resolved by themselves, so that a test tool cannot quietly pull one of them up.
    resolve = ["--resolution=lowest-direct", "--all-extras", "--upgrade", "--quiet"]
    session.run_install("uv", "pip", "compile", *resolve, "pyproject.toml", "-o", lowest)
    wanted = ["--editable=.", f"--requirements={lowest}", *(f"--group={g}" for g in groups)]
    session.run_install("uv", "pip", "install", "--compile-bytecode", *wanted)


def side_environment(session: nox.Session, name: str, version: str, *packages: str) -> Path:
    """Return the Python of another environment, which has only these packages."""
    folder = location(session) / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    found = str(session.run("python", "-m", "hosted.interpreter", version, silent=True)).strip()
    session.run("uv", "venv", "--quiet", "--allow-existing", f"--python={found}", folder)
    session.run("uv", "pip", "install", "--quiet", f"--python={python}", *packages)
    return python


def prepare(session: nox.Session) -> None:
    """See that there is a uv, and that it installs into the session's environment."""
    if session.venv_backend == "none":
        session.error("The sessions need an environment of their own; drop --no-venv.")
    environment = str(location(session))
    session.env.update(UV_PROJECT_ENVIRONMENT=environment, UV_PYTHON=environment)
    # Installers do not compile an editable package, so each process would do it anew.
    session.env["PYTHONDONTWRITEBYTECODE"] = None
    if session.venv_backend != "uv":
        locked = {package["name"]: package for package in read_toml("uv.lock")["package"]}
        session.install(f"uv=={locked['uv']['version']}")


def location(session: nox.Session) -> Path:
    """Scratch files go here. `create_tmp` would move TMPDIR under this project's settings."""
    return Path(session.bin).parent


def pandoc_groups() -> list[str]:
    return [] if shutil.which("pandoc") else ["pandoc"]


def expose_pandoc(session: nox.Session) -> None:
    """The wheel keeps its pandoc inside the package, off PATH."""
    if pandoc_groups():
        found = location(session).glob("[Ll]ib/**/site-packages/pypandoc/files")
        session.env["PATH"] = os.pathsep.join([*map(str, found), *os.get_exec_path()])
        session.log("There is no pandoc on PATH; using the one in pypandoc-binary.")


def build_site(session: nox.Session, renderer: str, folder: Path) -> None:
    session.env["NBPRESS_RENDERER"] = renderer
    session.run("nbpress", "lint")
    # Sphinx repeats no warning for a page that it does not read again, so a second try would pass.
    flags = ["-W", "--fresh-env", "-j", "auto"]
    session.run("sphinx-build", *flags, *session.posargs, *sphinx_folders(folder))


def sphinx_folders(folder: Path) -> list[str]:
    return ["-d", str(folder / "doctrees"), "docs", str(folder / "html")]


def run_tests(session: nox.Session, pytest: str | Path = "pytest") -> None:
    # xdist's "auto" counts the machine's cores, not those that this process may use.
    # Two more workers fill the time that the others spend waiting for kernels.
    workers = len(os.sched_getaffinity(0)) + 2 if sys.platform == "linux" else "auto"
    options = [f"--numprocesses={workers}", "--dist=loadscope"]
    session.run(pytest, *options, *session.posargs, external=True)


def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(name).read_text(encoding="utf-8"))
