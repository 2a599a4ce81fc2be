"""Follow the getting-started page word for word: save its files, and run its commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support import REPOSITORY, Folder

PAGE = REPOSITORY / "docs/manual/start.md"
FILE_STEP = re.compile(r"(Save this as|Add this to) `([^`]+)`")


def as_pattern(shown):
    """A line of dots stands for any lines."""
    lines = shown.splitlines()
    return "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)


def follow(text, folder, env):
    """Save the text's files and run its commands. Return the commands.

    The file "cwd" and the variables in `env` carry over to a later call.
    """
    prose, commands = "", []
    for token in MarkdownIt().parse(text):
        step = FILE_STEP.search(prose)
        if token.type == "inline":
            prose = " ".join(token.content.split())
        elif token.info == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", token.content, re.M):
                printed = run(command, folder, env)
                assert re.match(as_pattern(shown), printed), f"{command}\n{printed}"
                commands.append(command)
        elif token.type == "fence" and step:
            path = Path(folder.read("cwd").strip(), step[2])
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write(("\n" if step[1] == "Add this to" else "") + token.content)
    return commands


def run(command, folder, env):
    here = folder.read("cwd").strip()
    if command == 'export PYTHONPATH="$PWD"':
        env["PYTHONPATH"] = here
    done = subprocess.run(
        ["sh", "-c", f'{command}; status=$?; pwd > "$0"; exit $status', folder / "cwd"],
        cwd=here,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == command.startswith("nbpress diff"), done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """The folder, the variables and the commands of a reader who has followed the page."""
    folder = Folder(tmp_path_factory.mktemp("start"))
    folder.write("cwd", str(folder.root))
    # `nox -s windows` names a folder of programs that run under Wine.
    programs = os.environ.get("NBPRESS_TEST_PROGRAMS", Path(sys.executable).parent)
    env = folder.environment(PATH=f"{programs}{os.pathsep}{os.environ['PATH']}")
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}
    return folder, env, follow(PAGE.read_text(encoding="utf-8"), folder, env)


@pytest.mark.posix
def test_each_command_prints_what_the_page_shows(started):
    folder, _, commands = started
    assert {"nbpress init --test --write", "pytest --nbpress"} <= set(commands)
    assert commands[-1] == "nbpress diff main"
    assert "42" in folder.read("demo/docs/_build/html/hello.html")


def test_the_page_has_no_word_about_accelerators():
    text = PAGE.read_text(encoding="utf-8")
    assert not re.search(r"\b[GT]PU|accelerator|hardware", text, re.IGNORECASE)


@pytest.mark.slow
@pytest.mark.posix
def test_the_first_recording_goes_on_from_there(started):
    folder, env, _ = started
    text = PAGE.with_name("recordings.md").read_text(encoding="utf-8")
    section = text.partition("## Try it without the hardware")[2].partition("\n## ")[0]
    assert follow(section, folder, env)[-1] == "nbpress diff HEAD"
    assert "standing in for a GPU" in folder.read("demo/docs/_build/html/hello.html")
