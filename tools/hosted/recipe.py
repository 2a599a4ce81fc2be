"""The commands that Read the Docs derives from a .readthedocs.yaml, in its order.

They follow readthedocs/doc_builder in the service's source of August 2026.
"""

from __future__ import annotations

import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

PROJECT = "example-project"
FORMATS = ("htmlzip", "pdf", "epub")
_BUILDERS = {"htmlzip": "singlehtml", "pdf": "latex", "epub": "epub"}
_REPLAYED = {
    "": {"version", "build", "python", "sphinx", "formats"},
    "build": {"os", "tools", "apt_packages", "jobs"},
    "build.tools": {"python"},
}


class Unsupported(Exception):
    pass


@dataclass(frozen=True)
class Step:
    stage: str
    command: str
    """For a new shell, in `folder` of the checkout."""
    folder: str = "."


@dataclass
class Recipe:
    steps: list[Step] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)
    not_reproduced: list[str] = field(default_factory=list)


def recipe_for(config: dict[str, Any], *, is_pull_request: bool) -> Recipe:
    build = config["build"]
    if "commands" in build or "sphinx" not in config:
        raise Unsupported("only builds by the `sphinx` key are replayed")
    jobs = build.get("jobs", {})

    def job(stage: str, *default: Step) -> list[Step]:
        commands = (jobs.get("build", {}) if stage in ("html", *FORMATS) else jobs).get(stage)
        return list(default) if commands is None else [Step(stage, line) for line in commands]

    def with_hooks(stage: str, *steps: Step) -> list[Step]:
        return [*job(f"pre_{stage}"), *steps, *job(f"post_{stage}")]

    recipe = Recipe(not_reproduced=_not_replayed(config))
    wanted = [] if is_pull_request else config.get("formats", [])
    recipe.formats = ["html", *(name for name in FORMATS if wanted == "all" or name in wanted)]
    outputs = [
        step for name in recipe.formats for step in job(name, *_sphinx(config["sphinx"], name))
    ]
    if not shutil.which("latexmk") and (last := _latexmk()) in outputs:
        outputs.remove(last)
        recipe.formats.remove("pdf")
        recipe.not_reproduced.append(f"`{last.command}`: there is no latexmk on PATH")
    # UV_PYTHON points into the environment that is about to be made.
    create = Step("create_environment", 'env -u UV_PYTHON uv venv "$READTHEDOCS_VIRTUALENV_PATH"')
    recipe.steps = [
        *job("post_checkout"),
        *with_hooks("system_dependencies"),
        *with_hooks("create_environment", *job("create_environment", create)),
        *with_hooks("install", *job("install", _sync(config))),
        *with_hooks("build", *outputs),
    ]
    return recipe


def _not_replayed(config: dict[str, Any]) -> list[str]:
    build = config["build"]
    sections = {"": config, "build": build, "build.tools": build["tools"]}
    return [
        f"build.os: {build['os']}; the commands run on this machine",
        *(
            f"build.apt_packages: {name}; whatever this machine has is used"
            for name in build.get("apt_packages", [])
        ),
        *(
            f"{section}.{key}".lstrip(".")
            for section, keys in sections.items()
            for key in keys
            if key not in _REPLAYED[section]
        ),
    ]


def _sync(config: dict[str, Any]) -> Step:
    # Read the Docs allows no other entry beside one for uv.
    entry: dict[str, Any] = next(iter(config.get("python", {}).get("install", [])), {})
    if entry.get("command") != "sync" or entry.get("path", ".") != ".":
        raise Unsupported("python.install: only `uv sync` in the root is replayed")
    words = ["uv", "sync"]
    for option in ("group", "extra"):
        names = entry.get(f"{option}s", [])
        words += [f"--all-{option}s"] if names == "all" else [f"--{option}={n}" for n in names]
    return Step("install", shlex.join(words))


def _sphinx(settings: dict[str, Any], output: str) -> list[Step]:
    builder = _BUILDERS.get(output) or settings.get("builder", "html")
    strict = " -W --keep-going" if settings.get("fail_on_warning") and output != "pdf" else ""
    command = (
        f"uv run --no-sync --no-dev sphinx-build -T{strict} -b {builder}"
        f' -d _build/doctrees -D language=en . "$READTHEDOCS_OUTPUT/{output}"'
    )
    step = Step(output, command, str(PurePosixPath(settings["configuration"]).parent))
    return [step, _latexmk()] if output == "pdf" else [step]


def _latexmk() -> Step:
    """Its status counts here. The service would publish a PDF with characters missing."""
    options = f"-r latexmkrc -pdf -f -dvi- -ps- -jobname={PROJECT} -interaction=nonstopmode"
    return Step("latexmk", f"latexmk {options}", "_readthedocs/pdf")
