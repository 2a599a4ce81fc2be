"""Follow the getting-started page word for word: save its files, and run its commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support import REPOSITORY

PAGE = REPOSITORY / "docs/manual/start.md"
FILE_STEP = re.compile(r"(Save this as|Add this to) `([^`]+)`")


def as_pattern(shown):
    """A line of dots stands for any lines."""
    lines = shown.splitlines()
    return "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)


@pytest.mark.posix
def test_each_command_prints_what_the_page_shows(folder):
    # `nox -s windows` names a folder of programs that run under Wine.
    programs = os.environ.get("NBPRESS_TEST_PROGRAMS", Path(sys.executable).parent)
    env = folder.environment(PATH=f"{programs}{os.pathsep}{os.environ['PATH']}")
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}
    here, prose, commands = folder.root, "", []
    for token in MarkdownIt().parse(PAGE.read_text(encoding="utf-8")):
        if token.type == "inline":
            prose = " ".join(token.content.split())
        elif token.info == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", token.content, re.M):
                script = f'{command}; status=$?; pwd > "$0"; exit $status'
                done = subprocess.run(
                    ["sh", "-c", script, folder / "cwd"],
                    cwd=here,
                    env=env,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    encoding="utf-8",
                    check=False,
                )
                assert done.returncode == command.startswith("nbpress diff"), done.stdout
                assert re.match(as_pattern(shown), done.stdout), f"{command}\n{done.stdout}"
                here = Path(folder.read("cwd").strip())
                commands.append(command)
        elif token.type == "fence" and (step := FILE_STEP.search(prose)):
            with (here / step[2]).open("a", encoding="utf-8") as file:
                file.write(("\n" if step[1] == "Add this to" else "") + token.content)
    assert commands[-1] == "nbpress diff main"
    assert "standing in for a GPU" in (here / "docs/_build/html/hello.html").read_text(
        encoding="utf-8"
    )
