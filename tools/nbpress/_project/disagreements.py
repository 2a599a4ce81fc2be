"""Where the commands see another project than the build does, and the settings that cure it.

Only a build knows what conf.py says. The commands take every notebook that the settings do not
leave out, so they usually see too many, which costs time and is worth a notice. If they would pass
over a notebook of the site, the build stops.
"""

from __future__ import annotations

import json
from typing import Any

from nbpress._base.errors import Problem, first_few
from nbpress._base.files import Json, absolute, relative
from nbpress._project.project import Project
from nbpress._project.schema import SphinxValues
from nbpress._project.settings import CUSTOM_FORMAT_EXAMPLE
from nbpress._project.source import Source

_NOT_READ = "the commands do not read conf.py"


def report(build: Project) -> tuple[list[Problem], list[Problem]]:
    """Return the errors and the notices for a build."""
    if not build.all_sources:
        return [], []
    file = build.settings_file
    their_docs = Project(build.settings).docs
    if their_docs != build.docs:
        cause = f'the commands look for notebooks in "{build.name(their_docs)}"'
        cure = f'to have them test this site, set docs = "{build.name(build.docs)}"'
        return [], [Problem(file, cause, cure)]

    errors, notices = [], []
    hidden = [source.name for source in left_out_by_conf(build)]
    if hidden:
        cause = f"conf.py leaves it out, but {_NOT_READ}, and so they check and run it"
        cure = f'add it to "exclude" in {file}, as `nbpress init --write` does'
        notices.append(Problem(first_few(hidden), cause, cure))
    for key, value in values_to_repeat(build).items():
        cure = f"add {key} = {_as_toml(value)} under [sphinx], as `nbpress init --write` does"
        notices.append(Problem(file, f"{_NOT_READ}, and need its {key}", cure))
    for source in _passed_over(build):
        if source.converter:
            cure = f"name its format under [sphinx], as in custom_formats = {CUSTOM_FORMAT_EXAMPLE}"
        else:
            cure = "make the patterns and paths under [sphinx] agree with conf.py"
        cause = "the build has this notebook, but the commands would pass over it"
        problem = Problem(source.name, cause, f"in {file}, {cure}")
        if source.converter and build.lacks_custom_formats():
            notices.append(problem)  # The commands stop by themselves.
        else:
            errors.append(problem)
    if errors:
        return errors + notices, []
    return [], notices


def hints_after_failure(commands: Project) -> list[Problem]:
    """Return a hint if a command may have failed only for what it does not know of conf.py."""
    if commands.settings.exclude or commands.settings.sphinx != SphinxValues():
        return []  # The author knows of these settings.
    names = ("exclude_patterns", "include_patterns", "html_extra_path", "html_static_path")
    if not commands.conf_mentions(*names, "myst_all_links_external"):
        return []
    cure = "if the build passes, `nbpress init --write` repeats in the settings what they need"
    return [Problem("", _NOT_READ, cure)]


def left_out_by_conf(build: Project) -> list[Source]:
    """Return the notebooks that the commands take, and that the build does not."""
    theirs = _notebooks(build.without_conf())
    return [source for source in theirs if source.path not in build.source_by_path]


def _passed_over(build: Project) -> list[Source]:
    """Return the notebooks that the build takes, and that the commands do not."""
    seen = {path for source in _notebooks(build.without_conf()) for path in source.files}
    return [source for source in build.sources if source.path not in seen]


def _notebooks(project: Project) -> list[Source]:
    """Return the notebooks that are not excluded, without the checks of `Project.sources`."""
    return [source for source in project.all_sources if not project.is_excluded(source)]


def values_to_repeat(build: Project) -> Json:
    """Return what the `[sphinx]` table should say, and does not say yet."""
    commands = build.without_conf()
    values: Json = {}

    flags = ["myst_all_links_external", "nb_output_stderr", "nb_remove_code_outputs"]
    if build.settings.renderer == "nbsphinx" and build.settings.lint.stock_nbsphinx is not False:
        flags.append("smartquotes")
    for name in flags:
        if build.conf[name] != commands.conf[name]:
            is_word = isinstance(build.conf[name], str)
            values[name] = build.conf[name] if is_word else bool(build.conf[name])

    for name in ("html_extra_path", "html_static_path"):
        paths = _own_paths(build, name)
        if not set(paths) <= {"_static", *_own_paths(commands, name)}:
            values[name] = paths

    rivals = []
    for source in build.sources:
        for page in build.namesakes(source):
            if build.is_hidden_from_sphinx(page) and not commands.is_hidden_from_sphinx(page):
                rivals.append(build.site_path(page))
    if rivals:
        values["exclude_patterns"] = [*commands.conf["exclude_patterns"], *rivals]
    return values


def _own_paths(project: Project, setting: str) -> list[str]:
    """Return the setting's paths from the docs folder, without those that extensions add."""
    paths = []
    for entry in project.conf[setting]:
        path = absolute(project.docs / entry)
        is_installed = "site-packages" in path.parts or not path.is_relative_to(project.root)
        if not is_installed and not project.is_build_output(path):
            paths.append(relative(path, project.docs))
    return paths


def _as_toml(value: Any) -> str:
    """Spell a boolean, a string or a list of strings, which JSON spells as TOML does."""
    return json.dumps(value, ensure_ascii=False)
