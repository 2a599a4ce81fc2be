"""Each notebook as the old build saw it, and where a build with nbpress will differ."""

from __future__ import annotations

import ast
import dataclasses
import importlib.metadata
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

from nbpress._base import git
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import parse_json, read_text
from nbpress._commands.init.old_build import OldBuild, Treatment
from nbpress._notebook.agreement import disagreements
from nbpress._notebook.model import Notebook
from nbpress._notebook.read import read_notebook
from nbpress._project.project import MARKDOWN_PARSERS, Project, Source
from nbpress._project.sphinx_conf import Conf

_QUOTED_FILE = re.compile(r"""["'](?:(?!\w+://)[^"'\s]*/)?([\w.-]+\.[A-Za-z]\w{0,7})["']""")
_MAGIC_FILE = re.compile(r"^%%(?:write)?file +(?:-a +)?(?:\S*/)?(\S+)", re.MULTILINE)
_STORE = re.compile(r"^ *%store +(-r +)?(\w[\w ]*)$", re.MULTILINE)
_WRITES = re.compile(
    r"""["'][wax]b?\+?["']|\b(save\w*|write\w*|dump|urlretrieve|to_(?!numpy|list|dict)\w+)\("""
    r"|^%%(write)?file\b"
)


@dataclass(frozen=True)
class OldPage:
    source: Source
    treatment: Treatment | None
    """None for a file that made no page."""
    patterns: tuple[str, ...] = ()
    """MyST-NB's exclude patterns that matched it."""
    notebook: Notebook | None = None

    @property
    def has_code(self) -> bool:
        """Without code, every mode gives the same page."""
        return not self.notebook or any(cell.kind == "code" for cell in self.notebook.cells)

    def with_nothing_saved_as_none(self) -> OldPage:
        """Its page must not say that the author saved outputs, if there are none."""
        is_blank = self.notebook and not any(cell.outputs for cell in self.notebook.cells)
        if not (is_blank and self.treatment and self.treatment.mode == "saved"):
            return self
        return dataclasses.replace(self, treatment=dataclasses.replace(self.treatment, mode="none"))


def notebooks_that_ran(pages: list[OldPage]) -> list[Notebook]:
    """Return the notebooks that ran, in Sphinx's order, under their names in the new build."""
    return [
        dataclasses.replace(page.notebook, name=page.source.name)
        for page in sorted(pages, key=lambda page: page.source.docname)
        if page.notebook and page.has_code and page.treatment and page.treatment.mode == "run"
    ]


class OldSite:
    def __init__(self, project: Project, old: OldBuild, conf: Conf) -> None:
        self._project, self._old, self._conf = project, old, conf

    def pages(self) -> Iterator[OldPage]:
        for source in self._project.all_sources:
            if files := self._visible_files(source):
                try:
                    yield self._page(source, files)
                except ProjectError:  # The survey of the new project reports it.
                    patterns = tuple(self._old.excluding_patterns(files[0]))
                    is_notebook = any(map(self._old.reads_as_notebook, files))
                    has_no_outputs = files[0].suffix != ".ipynb" and not patterns
                    treatment = self._old.usual if has_no_outputs else self._old.unread
                    if patterns:
                        treatment = dataclasses.replace(treatment, mode="saved")
                    yield OldPage(source, treatment if is_notebook else None, patterns)

    def unread_twins(self) -> Iterator[Path]:
        """Of each pair that disagrees, yield the files that the old build did not read."""
        for source in self._project.all_sources:
            existing = [path for path in source.pair.paths if path.is_file()]
            read = next(filter(self._old.reads_as_notebook, self._visible_files(source)), None)
            if read and len(existing) > 1 and not self._agrees(source):
                yield from (path for path in existing if path != read)

    def unread_rivals(self) -> Iterator[Path]:
        """Where a notebook and a plain page share a name, yield the one that was not read."""
        project = self._project
        had_renderer = self._old.extension in self._conf.extensions
        # Since 7.2, Sphinx prefers "a.ipynb" to "a.rst". nbpress does the opposite.
        preferred_notebooks = had_renderer and _sphinx_version() >= (7, 2)
        for source in project.all_sources:
            page = source.path.with_suffix(".md")
            if not project.is_excluded(source) and project.rival_page(source) and page.is_file():
                is_read = self._reads_markdown
                yield self._in_order_of_preference([source.path, page])[1] if is_read else page
            if preferred_notebooks and (rest := project.displacing_page(source)):
                is_read = self._old.reads_as_notebook(source.path) and source.path < rest
                yield from [rest] if is_read else []

    def _agrees(self, source: Source) -> bool:
        try:
            return not disagreements(source.read(), source.pair, self._project.root)
        except ProjectError:
            return False

    def _visible_files(self, source: Source) -> list[Path]:
        """Return the files that Sphinx may have found, the one that it preferred first."""
        project, conf = self._project, self._conf
        existing = [path for path in source.pair.paths if path.is_file()]
        visible = [path for path in existing if not project.is_hidden_from_sphinx(path)]
        if not visible and any(map(conf.is_computed, ("exclude_patterns", "include_patterns"))):
            visible = [path for path in existing if project.site_path(path)]
        return self._in_order_of_preference(visible)

    def _in_order_of_preference(self, files: list[Path]) -> list[Path]:
        """Of several files for one page, Sphinx reads the first by name."""
        if self._old.renderer != "myst-nb" or _sphinx_version() >= (7, 2):
            return sorted(files, key=lambda path: path.name)
        # Old Sphinx tries the suffixes in order, and MyST-NB adds ".md" before ".ipynb".
        listed = self._conf.values.get("source_suffix")
        suffixes = [*(listed if isinstance(listed, list | dict) else ()), ".md", ".ipynb"]
        return sorted(files, key=lambda path: [*suffixes, path.suffix].index(path.suffix))

    def _page(self, source: Source, files: list[Path]) -> OldPage:
        old = self._old
        path = next(filter(old.reads_as_notebook, files), None)
        if path is None:
            was_prose = self._reads_markdown and any(path.suffix == ".md" for path in files)
            return OldPage(
                source, dataclasses.replace(old.usual, mode="none") if was_prose else None
            )
        is_twin = path != source.path
        notebook = read_notebook(path, self._project.name(path)) if is_twin else source.read()
        treatment, patterns = old.treatment(notebook), tuple(old.excluding_patterns(path))
        if patterns:
            treatment = dataclasses.replace(treatment, mode="saved")
        # The page came from the text twin, which has no outputs; now it comes from the .ipynb.
        if treatment.mode == "saved" and is_twin and any(c.outputs for c in source.read().cells):
            treatment = dataclasses.replace(treatment, mode="none")
        return OldPage(source, treatment, patterns, notebook)

    @property
    def _reads_markdown(self) -> bool:
        conf = self._conf
        return (
            self._old.renderer == "myst-nb"
            or not MARKDOWN_PARSERS.isdisjoint(conf.extensions)
            or ".md" in conf.strings_in("source_suffix") | conf.strings_in("source_parsers")
        )


def _sphinx_version() -> tuple[int, ...]:
    return tuple(map(int, importlib.metadata.version("sphinx").split(".")[:2]))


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
    """Find the .nblink notebooks that ran. They would still be rendered, but no longer be run."""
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


def earlier_writers(notebooks: list[Notebook]) -> dict[str, tuple[str, ...]]:
    """Map a notebook's name to the earlier ones whose code seems to write a file that it reads.

    The old build ran `notebooks` one at a time, in this order.
    """
    writers: dict[str, str] = {}
    found = {}
    for notebook in notebooks:
        needed = set()
        for name, is_written in _mentions(notebook):
            if is_written:
                writers[name] = notebook.name
            elif name in writers:
                needed.add(writers[name])
        if others := needed - {notebook.name}:
            found[notebook.name] = tuple(sorted(others))
    return found


def tracked_file_written(notebooks: list[Notebook], project: Project) -> str | None:
    tracked = {path.rpartition("/")[2]: path for path in git.listed_files(project.root)}
    written = (name for each in notebooks for name, is_written in _mentions(each) if is_written)
    return next(filter(None, map(tracked.get, written)), None)


def _mentions(notebook: Notebook) -> Iterator[tuple[str, bool]]:
    """Yield each file name and `%store` variable, and whether the code seems to write it there."""
    for code in (cell.source for cell in notebook.cells if cell.kind == "code"):
        for restores, names in _STORE.findall(code):
            yield from ((f"%store {name}", not restores) for name in names.split())
        cell_writes = bool(_WRITES.search(code))
        for line in code.split("\n"):
            # A line such as `path = "a.csv"` counts as writing if any line of its cell writes.
            is_written = bool(_WRITES.search(line)) if "(" in line else cell_writes
            for name in (*_QUOTED_FILE.findall(line), *_MAGIC_FILE.findall(line)):
                yield name, is_written
