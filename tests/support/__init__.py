"""Small real projects for tests to work in."""

import contextlib
import io
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from bs4 import BeautifulSoup

import warm_start
from nbpress._cli import main
from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._run.job import build_jobs
from nbpress._run.progress import Progress
from nbpress._run.scheduler import Scheduler

REPOSITORY = Path(__file__).parents[2]
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
INDEX = "Home\n====\n\n.. toctree::\n   :glob:\n\n   **\n"
_PRELOADED = ("sphinx", "pytest", "nbpress")


def code(source, tags=(), outputs=(), **fields):
    metadata = {"tags": list(tags)} if tags else {}
    cell = {"cell_type": "code", "metadata": metadata, "source": source}
    return cell | {"execution_count": None, "outputs": list(outputs)} | fields


def markdown(source, **fields):
    return {"cell_type": "markdown", "metadata": {}, "source": source} | fields


def stream(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text}


def notebook(*cells, **metadata):
    """A string stands for a Markdown cell."""
    cells = [markdown(cell) if isinstance(cell, str) else cell for cell in cells]
    return {
        "cells": [{"id": f"c{number}"} | cell for number, cell in enumerate(cells, 1)],
        "metadata": {"kernelspec": KERNEL} | metadata,
        "nbformat": 4,
        "nbformat_minor": 5,
    }


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr


class Folder:
    """A project on disk, with the commands that a user would run in it."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = {}

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        elif isinstance(content, str):
            content = textwrap.dedent(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        (self.root / name).write_text(self.read(name).replace(old, new), encoding="utf-8")

    def environment(self, **extra):
        outside = ("READTHEDOCS", "NBPRESS", "JAX_", "GIT_DIR", "GIT_INDEX", "GITHUB_", "PYTEST")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(outside)}
        return inherited | {"NO_COLOR": "1"} | self.env | extra

    def run(self, *command, expect=0, cwd=".", is_cold=False, **env):
        """With `is_cold`, even Sphinx, pytest and nbpress get a new interpreter."""
        parts = [str(part) for part in command]
        options = {"cwd": self.root / cwd, "env": self.environment(**env), "timeout": 300}
        is_preloaded = parts[:2] == [sys.executable, "-m"] and parts[2] in _PRELOADED
        # Python reads its own variables only as it starts.
        sets_python = any(name.startswith("PYTHON") for name in self.env | env)
        if is_preloaded and warm_start.IS_AVAILABLE and not (sets_python or is_cold):
            done = warm_start.run(parts, **options)
        else:
            done = subprocess.run(
                parts, capture_output=True, encoding="utf-8", check=False, **options
            )
        outcome = Outcome(done.returncode, done.stdout, done.stderr)
        assert expect is None or outcome.status == expect, outcome.text
        assert not (f"nbpress{os.sep}_" in outcome.stderr and "Traceback" in outcome.stderr), (
            outcome.text
        )
        return outcome

    def nbpress(self, *arguments, **options):
        return self.run(sys.executable, "-m", "nbpress", *arguments, **options)

    def call(self, *arguments, expect=0, **env):
        """Like `nbpress`, in this process."""
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.root),
            mock.patch.dict(os.environ, self.environment(**env), clear=True),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            status = main([str(argument) for argument in arguments])
        outcome = Outcome(status, stdout.getvalue(), stderr.getvalue())
        assert expect is None or status == expect, outcome.text
        return outcome

    def status(self, name, **env):
        return json.loads(self.call("status", "--json", name, **env).stdout)["notebooks"][0]

    def git(self, *arguments, **options):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        no_upkeep = ["-c", "maintenance.auto=false"]  # Or each commit starts a second git.
        return self.run("git", *identity, *no_upkeep, *arguments, **options).stdout.strip()

    def commit(self, message="Change", **options):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, **options)

    def site(self, conf="", settings=""):
        self.write("docs/conf.py", 'extensions = ["nbpress"]\n' + textwrap.dedent(conf))
        self.write("docs/index.rst", INDEX)
        self.write("nbpress.toml", settings)
        self.write(".gitignore", "_build/\n__pycache__/\n")
        return self

    def build(self, *flags, builder="html", strict=True, **options):
        flags = [*flags, "-W", "--keep-going"] if strict else flags
        arguments = ["-b", builder, "-d", "_build/doctrees", "docs", f"_build/{builder}"]
        return self.run(sys.executable, "-m", "sphinx", *flags, *arguments, **options)

    def page(self, docname):
        return BeautifulSoup(self.read(f"_build/html/{docname}.html"), "html.parser")

    def body(self, docname):
        page = self.page(docname)
        for permalink in page.select("a.headerlink"):
            permalink.extract()
        return page.select_one("article") or page.select_one("[role=main]")


def words(tag):
    return " ".join(tag.get_text().split())


def results(site):
    """Run or recall the jobs of the project's first notebook, in this process."""
    project = Project.find(site.root)
    jobs = build_jobs(survey(project.sources[0], project).plan, project.settings)
    return [result for _, result in Scheduler(project, Progress(print, print)).run(jobs)]
