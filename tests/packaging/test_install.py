"""The package works by itself, however it was installed."""

import json
import tomllib
import zipfile

import pytest

from support import REPOSITORY, words

pytestmark = pytest.mark.slow

DISTRIBUTIONS = "import importlib.metadata as m; print(*(d.name for d in m.distributions()))"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_builds_a_site_in_a_clean_environment(source, wheel, new_environment, site):
    requirement = wheel if source == "wheel" else f"git+{REPOSITORY.as_uri()}"
    environment = new_environment().install(requirement)

    installed = environment.run(site, "python", "-c", DISTRIBUTIONS).stdout
    names = set(installed.lower().replace("_", "-").split())
    assert "nbpress" in names
    assert not names & {"jax", "sphinx-book-theme", "myst-nb", "distributed"}
    location = environment.run(site, "python", "-c", "import nbpress; print(nbpress.__file__)")
    assert location.stdout.startswith(str(environment.folder.root))
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    version = environment.run(site, "nbpress", "--version").stdout
    assert version.split() == ["nbpress", project["version"]]

    environment.run(site, "nbpress", "check")
    environment.build(site)
    assert "42" in words(site.body("guide/first").select_one(".nboutput"))
    download = json.loads(site.read("_build/html/guide/first.ipynb"))
    assert "".join(download["cells"][-1]["outputs"][0]["text"]) == "42\n"


def test_myst_nb_extra_brings_the_other_renderer(wheel, new_environment, site):
    environment = new_environment().install(f"{wheel}[myst-nb]")
    site.env["NBPRESS_RENDERER"] = "myst-nb"
    environment.build(site)
    assert words(site.body("guide/first").select_one(".cell_output")) == "42"


def test_wheel_holds_the_package_and_nothing_else(wheel):
    tools = REPOSITORY / "tools"
    source = {
        path.relative_to(tools).as_posix()
        for path in (tools / "nbpress").rglob("*")
        if path.is_file() and not {"__pycache__", ".ruff_cache"} & {*path.parts}
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == source
