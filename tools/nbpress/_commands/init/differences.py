"""Where a build with nbpress will differ from the old one, and where it would fail."""

from __future__ import annotations

import ast
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import parse_json, read_text
from nbpress._commands.init.old_build import OldBuild
from nbpress._commands.init.old_pages import OldPage
from nbpress._notebook.read import read_notebook
from nbpress._project.project import Project
from nbpress._project.sphinx_conf import Conf


def losses_of_page(page: OldPage) -> Iterator[Problem]:
    if not (page.notebook and page.treatment and page.treatment.mode == "run"):
        return
    for cell in page.notebook.cells:
        if cell.outputs and "skip-execution" in cell.tags:
            cause = "the saved output of this skipped cell will vanish"
            cure = (
                "to keep it, replace the tag with `# nbpress: needs cpu only` and record the cell"
            )
            yield page.notebook.problem(cause, cure, cell)


def losses_of_conf(conf: Conf, conf_name: str) -> Iterator[Problem]:
    if conf.may_set_any_name:
        cause = "settings that come from `import *` or `exec` were not read"
        yield Problem(conf_name, cause, "compare the policy with them")
    if names := sorted(set(_environment_variables(conf.tree))):
        cause = (
            f"kernels get {', '.join(names)} from it in a Sphinx build, but not in `nbpress run`"
        )
        yield Problem(conf_name, cause, 'set "env" in the policy if a notebook needs that')


def _environment_variables(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case (
                ast.Subscript(value=table, slice=ast.Constant(value=str(name)), ctx=ast.Store())
                | ast.Call(
                    func=ast.Attribute(value=table, attr="setdefault"),
                    args=[ast.Constant(value=str(name)), _],
                )
            ) if ast.unparse(table) in ("os.environ", "environ"):
                yield name


def kernel_problems(pages: list[OldPage], conf: Conf) -> tuple[list[Problem], list[Problem]]:
    """Return the kernels that are missing here, and those that nbpress would not use."""
    installed, chosen = KernelSpecManager(), conf.values.get("nbsphinx_kernel_name")
    missing: dict[str, Problem] = {}
    replaced: dict[str, Problem] = {}
    for page in pages:
        notebook = page.notebook
        if not (notebook and page.has_code and page.treatment and page.treatment.mode == "run"):
            continue
        name = str(chosen or notebook.metadata.get("kernelspec", {}).get("name", "python3"))
        if name in ("python", "python3"):
            continue
        try:
            program = installed.get_kernel_spec(name).argv[0]
        except NoSuchKernel:
            if notebook.language == "python":
                cause = f'it will run on the build\'s Python, and not on the kernel "{name}"'
                missing.setdefault(name, notebook.problem(cause, "install there what it imports"))
            else:
                cause = f'its kernel "{name}" is not installed here'
                missing.setdefault(name, notebook.problem(cause, "install it where you build"))
            continue
        is_this_python = (
            Path(shutil.which(program) or program).parent == Path(sys.executable).parent
        )
        if notebook.language == "python" and Path(program).is_absolute() and not is_this_python:
            cause = f'its kernel "{name}" is {program}, but nbpress uses the build\'s Python'
            cure = 'install there what it imports, and change its kernel to "python3"'
            replaced.setdefault(name, notebook.problem(cause, cure))
    return list(missing.values()), list(replaced.values())


def linked_notebooks_that_run(project: Project, old: OldBuild) -> Iterator[Problem]:
    """nbsphinx-link goes on rendering its notebooks, but nbsphinx no longer runs them."""
    for link in project.files:
        if link.suffix != ".nblink" or project.is_hidden_from_sphinx(link):
            continue
        name = project.name(link)
        try:
            target = link.parent / parse_json(read_text(link, name), name)["path"]
            treatment = old.treatment(read_notebook(target, name))
        except (ProjectError, KeyError, TypeError):
            continue
        if treatment.mode == "run":
            cause = (
                "nbpress does not run the notebook of an .nblink file, so it would lose its outputs"
            )
            yield Problem(name, cause, "replace the file with a symbolic link to the notebook")
