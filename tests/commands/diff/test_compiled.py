"""Editable installs of meson-python and scikit-build-core, whose finders build as they import."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import Folder, code, notebook

# `nox -s compiled` makes an environment that has both build systems, and may be installed into.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.environ.get("NBPRESS_TEST_COMPILED"), reason="It installs packages."),
]

EXTENSION = """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_c"};
PyMODINIT_FUNC PyInit__c(void) { return PyModule_Create(&module); }
"""
MESON = """project('mylib', 'c')
python = import('python').find_installation(pure: false)
python.install_sources('src/mylib/__init__.py', subdir: 'mylib')
python.extension_module('_c', 'c.c', install: true, subdir: 'mylib')
folder = python.get_install_dir() / 'mylib'
configure_file(input: 'table.in', output: 'table.txt', copy: true, install_dir: folder)
"""
CMAKE = """cmake_minimum_required(VERSION 3.18)
project(mylib C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(_c MODULE c.c WITH_SOABI)
configure_file(table.in table.txt)
install(TARGETS _c DESTINATION mylib)
install(FILES ${CMAKE_BINARY_DIR}/table.txt DESTINATION mylib)
"""
BUILDS = {
    "mesonpy": ("meson.build", MESON, ""),
    "scikit_build_core.build": (
        "CMakeLists.txt",
        CMAKE,
        '[tool.scikit-build]\nbuild-dir = "build"\neditable = {rebuild = true, verbose = false}',
    ),
}
CELL = """import importlib.resources, mylib
print(mylib.LOSS, importlib.resources.files("mylib").joinpath("table.txt").read_text())"""


@pytest.fixture(scope="module", params=BUILDS)
def project(request, tmp_path_factory):
    rehearsed = '[[policy]]\nmatch = "docs/b.*"\nmode = "none"\nrehearse = {}'
    site = Folder(tmp_path_factory.mktemp("compiled")).site(settings=rehearsed)
    file, recipe, options = BUILDS[request.param]
    system = f'[build-system]\nrequires = []\nbuild-backend = "{request.param}"\n'
    site.write("pyproject.toml", f'{system}[project]\nname = "mylib"\nversion = "1"\n{options}')
    site.write(file, recipe)
    site.write("c.c", EXTENSION)
    site.write("table.in", "built")
    site.write("src/mylib/__init__.py", "from . import _c\nLOSS = 1.5")
    site.write(".gitignore", "build/\n__pycache__/")
    for name in "ab":
        site.write(f"docs/{name}.ipynb", notebook(code(CELL)))
    site.commit()
    pip = [sys.executable, "-m", "pip", "--quiet"]
    site.run(*pip, "install", "--no-build-isolation", "--no-deps", "--editable=.")
    site.edit("src/mylib/__init__.py", "1.5", "2.5")
    yield site
    subprocess.run([*pip, "uninstall", "--yes", "mylib"], check=True)


@pytest.mark.parametrize("trace", ["1", "0"])
def test_a_rehearsal_and_the_old_side_find_a_built_file(project, trace):
    shutil.rmtree(project / ".nbpress-cache", ignore_errors=True)
    arguments = "diff", "main", "--json", "--no-confirm"
    found = json.loads(project.nbpress(*arguments, expect=1, NBPRESS_TRACE=trace).stdout)
    assert found["failures"] == []
    assert [(each["old"], each["new"]) for each in found["changes"]] == [
        ("1.5 built", "2.5 built")
    ] * 2


@pytest.mark.parametrize("trace", ["1", "0"])
def test_an_edit_to_a_source_that_an_import_compiles_is_a_miss(project, trace):
    project.write("c.c", EXTENSION + "// One.\n")
    shutil.rmtree(project / ".nbpress-cache", ignore_errors=True)
    for _ in range(2):  # The first run compiles.
        project.nbpress("run", "docs/a.ipynb", NBPRESS_TRACE=trace)
    project.write("c.c", EXTENSION + "// Two.\n")
    assert "running docs/a" in project.nbpress("run", "docs/a.ipynb", NBPRESS_TRACE=trace).stdout


def test_the_old_side_compiles_nothing_and_so_a_changed_source_is_refused(project):
    project.write("c.c", EXTENSION + "// A change.\n")
    stderr = project.nbpress("diff", "main", expect=2).stderr
    assert "c.c changed, but both sides load one build of" in stderr
