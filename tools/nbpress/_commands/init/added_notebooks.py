"""Signs that a build adds notebooks to the docs folder, so that `init` may not see them all.

`init` comes before the first build with nbpress, so it can only look for code that makes files,
and for pages that are expected but missing. A false alarm costs a longer policy, while a miss lets
a notebook run that never ran. So these checks lean towards an alarm.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbpress._base import git, globs
from nbpress._base.errors import ProjectError
from nbpress._base.files import read_text, relative
from nbpress._commands.init.build_commands import CommandLine, scripts_that_say
from nbpress._commands.init.old_build import OldBuild, Treatment
from nbpress._commands.init.policy import escaped
from nbpress._notebook.model import Notebook
from nbpress._notebook.pairing import TEXT_SUFFIXES, find_pairs
from nbpress._notebook.read import read_notebook
from nbpress._project import sphinx_conf
from nbpress._project.project import Project
from nbpress._project.sphinx_conf import Conf

_ADDING_EXTENSION = re.compile(r"collections|myst_sphinx_gallery|notebook|tutorial")
_COPYING_FUNCTION = re.compile(r"\b(copy_?(2|file|tree)?|move|rename|(sym|hard)?link(_to)?)$")
_MAKING_FUNCTION = re.compile(
    r"\b(os\.system|subprocess\.\w+|check_call|Popen|urlretrieve|extractall|unpack_archive"
    r"|write(_text|_bytes)?|dump|\w*(notebook|tutorial|example)\w*)$"
)
_LISTS_NOTEBOOKS = re.compile(r"glob\(.*ipynb")
_DESCENDS = re.compile(r"\*[*/]|rglob|walk|tree|iterdir|listdir|\bfind\b|\s-\w*[rRa]")
_NOTEBOOK = re.compile(r"ipynb|notebook|nbformat|nbconvert|jupytext|papermill", re.IGNORECASE)
_OTHER_FILE = re.compile(
    r"\.(rst|txt|png|svg|css|js|html|bib|json|csv|stdout|stderr)\b"
    r"|README|CHANGE|apidoc|doxygen|intersphinx|'git"
)
_COPY_COMMAND = re.compile(r"\b(cp|ln|rsync|xcopy)\s.*(ipynb|notebook|tutorial|example)", re.I)
_CONVERT_COMMAND = re.compile(
    r"\bjupytext\s.*--to\b|\bnbconvert\s.*--(inplace|to notebook)|papermill "
)
_TOCTREE = re.compile(
    r"^ *\.\. (?:toctree|nbgallery)::.*\n((?:[ \t]+.*\n|\n)*)"
    r"|^[`:]{3,}\{(?:toctree|nbgallery)\}.*\n((?:(?![`:]{3}).*\n)*)",
    re.MULTILINE,
)
_EXAMPLE = re.compile(
    r"^( *)(?:\.\. (?:code|code-block|sourcecode)::.*|(?!\.\. )\S.*::)\n(?:\1[ \t]+.*\n|\s*?\n)*"
    r"|^(`{4,})(?:\w+|\{code-block\}.*)?\n(?:.*\n)*?\2$",
    re.MULTILINE,
)
_MADE_FROM_CODE = re.compile(
    r"(\b|_|auto)api(\b|_|doc)|autosummary|^(self|genindex|(py-)?modindex|search|modules)$"
)


@dataclass(frozen=True)
class Sign:
    place: str
    is_plain_copy: bool = False
    """The notebooks arrive as they are elsewhere in the repository, and so can be read there."""
    code: str = ""


def signs(project: Project, conf: Conf, commands: list[CommandLine]) -> list[Sign]:
    listed, conf_name = conf.extensions, project.name(project.docs / "conf.py")
    found = [*_in_code(conf.tree, conf_name)]
    for path in _own_modules(project, conf, listed):
        try:
            found += _in_code(sphinx_conf.Conf(path).tree, project.name(path))
        except ProjectError:
            continue
    found += [
        Sign(f"{conf_name}, {name}") for name in sorted(filter(_ADDING_EXTENSION.search, listed))
    ]
    for line in commands:
        if _CONVERT_COMMAND.search(line.text) or line.has_other_source_folder:
            found.append(Sign(line.place))
        elif _COPY_COMMAND.search(line.text):
            found.append(Sign(line.place, is_plain_copy=True, code=f"{line.text}\n"))
    return found or [*_in_gitignore(project), *_missing_pages(project, conf)]


def may_gain_outputs(project: Project, found: list[Sign]) -> bool:
    """Tell whether a script may put outputs into the notebooks just before the build."""
    is_edited = not all(sign.is_plain_copy for sign in found)
    return is_edited or bool(scripts_that_say(project.root, project.docs, "--execute"))


def likely_notebooks(
    project: Project, old: OldBuild, elsewhere: list[Notebook], found: list[Sign]
) -> dict[str, Treatment]:
    """Return a glob for each notebook that may be copied in, with how the old build treated it."""
    with_outputs = {n.path.name for n in elsewhere if any(cell.outputs for cell in n.cells)}
    stays_blank = bool(found) and not may_gain_outputs(project, found)
    seen = {source.path.name for source in project.all_sources}
    are_copied_unchanged = all(sign.is_plain_copy for sign in found)
    treatments: dict[str, Treatment] = {}
    for notebook in elsewhere:
        path = notebook.path
        treatment, glob = old.treatment(notebook), f"**/{escaped(path.name)}"
        is_blank = stays_blank and treatment.mode == "saved" and path.name not in with_outputs
        if is_blank or not old.reads_as_notebook(path):
            treatment = dataclasses.replace(treatment, mode="none")
        is_run = treatment.mode == "run"
        # The glob matches by name alone. Of two notebooks with one name, both run or neither does.
        if path.name not in seen and (
            not is_run or (are_copied_unchanged and glob not in treatments)
        ):
            treatments[glob] = treatment
    return treatments


def originals(project: Project, elsewhere: list[Notebook], code: str) -> dict[str, str]:
    """Return the notebooks that the build copies in, each with the likely name of its copy.

    A copy from an earlier build shows it. Before any, the `code` that copies must name its folder.
    """
    tracked = git.tracked_files(project.root) or set()
    in_site = {source.path.name: source for source in project.all_sources}
    is_built = any(
        n.path.name in in_site and in_site[n.path.name].path not in tracked for n in elsewhere
    )
    found = {}
    for notebook in elsewhere:
        copy = in_site.get(notebook.path.name)
        if copy and copy.path not in tracked:
            found[notebook.name] = copy.name
        elif not (copy or is_built) and _reaches(code, notebook.name):
            found[notebook.name] = project.name(project.docs / notebook.path.name)
    return found


def _reaches(code: str, name: str) -> bool:
    """Tell whether the code names the notebook's folder, or one above it that it takes whole."""
    parts = name.split("/")
    takes_one_level = "*.ipynb" in code and not _DESCENDS.search(code)
    needed = parts[:-1] if takes_one_level and len(parts) > 1 else parts[:1]
    return all(re.search(rf"""[\s"'/]{re.escape(part)}[\s"'/]""", code) for part in needed)


def notebooks_elsewhere(project: Project) -> Iterator[Notebook]:
    outside = (path for path in globs.walk(project.root) if not project.site_path(path))
    for pair in find_pairs(p for p in outside if p.suffix in TEXT_SUFFIXES | {".ipynb"}):
        with contextlib.suppress(ProjectError):
            yield read_notebook(pair.source, project.name(pair.source))


def _in_code(tree: ast.Module, name: str) -> Iterator[Sign]:
    """Find the statements that copy or make files, unless they name only files of other kinds."""
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    may_edit_notebooks = any(_NOTEBOOK.search(ast.unparse(node)) for node in imports)
    for statement in tree.body:
        code = ast.unparse(statement)
        if _OTHER_FILE.search(code) and not (may_edit_notebooks or _NOTEBOOK.search(code)):
            continue
        calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
        place = f"{name}, line {statement.lineno}"
        # `table.copy()` has no argument.
        if any(_COPYING_FUNCTION.search(ast.unparse(call.func)) for call in calls if call.args):
            yield Sign(place, not may_edit_notebooks, _with_definitions(statement, tree))
        elif any(_MAKING_FUNCTION.search(ast.unparse(call.func)) for call in calls):
            yield Sign(place)
        elif _LISTS_NOTEBOOKS.search(code):
            yield Sign(place, is_plain_copy=not may_edit_notebooks)


def _with_definitions(statement: ast.stmt, tree: ast.Module) -> str:
    """Return a statement's code, with the assignments and calls that share a name with it."""

    def names(code: ast.stmt) -> set[str]:
        own = {code.name} if isinstance(code, ast.FunctionDef) else set()
        return own | {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}

    shared = names(statement) - {"os", "Path", "pathlib", "str", "__file__"}
    others = (s for s in tree.body if isinstance(s, ast.Assign | ast.Expr) and names(s) & shared)
    return "\n".join(map(ast.unparse, (statement, *others)))


def _in_gitignore(project: Project) -> Iterator[Sign]:
    """A notebook that git is to ignore in the docs folder is one that something puts there."""
    for folder in {project.root, project.docs}:
        path, docs = folder / ".gitignore", relative(project.docs, folder)
        lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
        for number, line in enumerate(lines, 1):
            is_in_docs = docs == "." or line.lstrip("/").startswith(docs)
            if is_in_docs and line.rstrip().endswith(".ipynb") and line[0] not in "#!":
                yield Sign(f"{project.name(path)}, line {number}")


def _own_modules(project: Project, conf: Conf, listed: set[str]) -> list[Path]:
    """Return the Python files near conf.py that it imports or lists as extensions."""
    names = set(listed)
    for node in ast.walk(conf.tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {alias.name for alias in node.names} | {getattr(node, "module", "") or ""}
    parts = {part for name in names for part in name.split(".")} - {"conf"}
    nearby = [
        *project.files,
        *project.docs.parent.glob("*.py"),
        *project.docs.parent.glob("*ext*/*.py"),
    ]
    return [
        path
        for path in sorted(set(nearby))
        if path.suffix == ".py"
        and (path.parent.name if path.stem == "__init__" else path.stem) in parts
    ]


def _missing_pages(project: Project, conf: Conf) -> Iterator[Sign]:
    """Find the toctree entries that have no file yet, but for those made from source code."""
    gallery = conf.values.get("sphinx_gallery_conf")
    galleries = gallery.get("gallery_dirs", "auto_examples") if isinstance(gallery, dict) else ()
    made_by_gallery = (galleries,) if isinstance(galleries, str) else tuple(map(str, galleries))
    pages = {str(project.site_path(path)): path for path in project.files}
    stems = {name.rpartition(".")[0] for name in pages}
    for path in project.files:
        if path.suffix not in (".rst", ".md") or project.is_hidden_from_sphinx(path):
            continue
        for entry in _toctree_entries(path):
            folder = posixpath.dirname(project.site_path(path) or "")
            page = posixpath.normpath(posixpath.join(folder, entry)).lstrip("/")
            if page in stems or _MADE_FROM_CODE.search(page) or page.startswith(made_by_gallery):
                continue
            names = [page, f"{page}.*"]
            if not any(globs.matches(name, names) for name, file in pages.items() if file != path):
                yield Sign(f'{project.name(path)}, "{entry}"')


def _toctree_entries(path: Path) -> Iterator[str]:
    try:
        text = read_text(path, path.name) + "\n"
    except ProjectError:
        return
    for toctree in _TOCTREE.finditer(_EXAMPLE.sub("", text)):
        for line in (toctree[1] or toctree[2] or "").splitlines():
            entry = re.sub(r".*<(.+)>$", r"\1", line.strip())
            if entry and ":" not in entry and not entry.startswith(("---", "#", "..  ", ".. ")):
                yield entry
