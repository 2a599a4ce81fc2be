"""The replay does what the file says, and notices a build that went wrong."""

import os
import shlex
import sys

import pytest

from hosted import checks
from hosted.measure import measure
from hosted.recipe import Unsupported, recipe_for

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The replay needs a POSIX shell.")

EMPTY_COMMIT = "git -c user.name=T -c user.email=t@example.org commit -qm More --allow-empty"
FILE = "example-owner/example-repository/blob/$REF/notebooks/a.ipynb"
# Stands in for Sphinx, and picks the ref as nbpress must.
BUILD = f"""
    test "$(git rev-parse --is-shallow-repository)" = true || exit 3
    test "$(git rev-parse HEAD)" = "$READTHEDOCS_GIT_COMMIT_HASH" || exit 4
    test -z "$CALLERS_VARIABLE" || exit 5
    REF=$READTHEDOCS_GIT_IDENTIFIER
    test $READTHEDOCS_VERSION_TYPE = external && REF=$READTHEDOCS_GIT_COMMIT_HASH
    mkdir -p "$READTHEDOCS_OUTPUT/html/notebooks" && cd "$READTHEDOCS_OUTPUT/html"
    touch index.html
    cat > notebooks/a.html <<END
    <a class="nbpress-colab" href="https://colab.research.google.com/github/{FILE}"></a>
    <a class="nbpress-kaggle"
       href="https://kaggle.com/kernels/welcome?src=https://github.com/{FILE}"></a>
    END
"""


def config(jobs=None, **keys):
    return {
        "version": 2,
        "build": {"os": "ubuntu-24.04", "tools": {"python": "3.0"}, "jobs": jobs or {}},
        "python": {"install": [{"method": "uv", "command": "sync"}]},
        "sphinx": {"configuration": "docs/conf.py", "fail_on_warning": True},
    } | keys


def replay(folder, script, *arguments, expect):
    jobs = {"create_environment": [], "install": [], "build": {"html": ["sh build.sh"]}}
    folder.write(".readthedocs.yaml", config(jobs))
    folder.write("build.sh", script)
    folder.write("notebooks/a.ipynb", "{}")
    folder.commit()
    # More history than Read the Docs fetches.
    folder.run("sh", "-c", "for _ in $(seq 50); do $COMMIT; done", COMMIT=EMPTY_COMMIT)
    command = [sys.executable, "-m", "hosted", *arguments]
    return folder.run(*command, expect=expect, CALLERS_VARIABLE="set").stdout


def test_replays_three_kinds_of_version_and_names_what_it_left_out(folder):
    printed = replay(folder, BUILD, expect=0)
    assert printed.count("badges of 1 pages point at") == 3
    assert "not reproduced: build.os: ubuntu-24.04" in printed
    assert "not reproduced: Python 3.0" in printed


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (BUILD.replace("$READTHEDOCS_GIT_IDENTIFIER", "$READTHEDOCS_VERSION"), "one colab badge"),
        (BUILD.replace("touch index.html", ""), "the html build left no index.html"),
        (BUILD.replace("notebooks/a.html", "b.html"), "notebooks/a.ipynb has no page"),
        (f"    echo >> notebooks/a.ipynb{BUILD}", "changed tracked files: notebooks/a.ipynb"),
        ("echo Broken; exit 2", "Broken\n  FAILED: html ended with status 2"),
    ],
    ids=["slug for a ref", "no index", "no page", "dirty checkout", "failed step"],
)
def test_fails_on_a_bad_build(folder, script, complaint):
    assert complaint in replay(folder, script, "--only=tag", expect=1)


def test_a_site_without_notebooks_does_not_pass_for_one_with_right_badges(tmp_path):
    assert list(checks.wrong_badges(tmp_path, [], "main"))


def test_steps_come_in_the_order_of_the_service(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    jobs = {name: ["true"] for name in ("post_build", "pre_install", "post_checkout")}
    steps = recipe_for(config(jobs, formats="all"), is_pull_request=False).steps
    assert [step.stage for step in steps] == [
        *("post_checkout", "create_environment", "pre_install", "install"),
        *("html", "htmlzip", "pdf", "latexmk", "epub", "post_build"),
    ]
    assert [step.stage for step in steps if " -W " in step.command] == ["html", "htmlzip", "epub"]


def test_a_pull_request_gets_html_alone():
    assert recipe_for(config(formats="all"), is_pull_request=True).formats == ["html"]


def test_missing_latexmk_and_unknown_keys_are_reported(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)
    recipe = recipe_for(config(formats=["pdf"], submodules={}), is_pull_request=False)
    assert recipe.steps[-1].stage == "pdf"
    assert "submodules" in recipe.not_reproduced
    assert "no latexmk" in recipe.not_reproduced[-1]


def test_another_way_to_install_is_refused():
    with pytest.raises(Unsupported, match="uv sync"):
        recipe_for(config(python={"install": [{"requirements": "r.txt"}]}), is_pull_request=False)


def test_memory_is_summed_over_the_process_tree(tmp_path):
    hold = "import time; held = b'x' * 100_000_000; time.sleep(2)"
    child = shlex.join([sys.executable, "-c", hold])
    done = measure(f"{child} & {child} & wait", tmp_path, dict(os.environ), tmp_path / "log")
    assert 200e6 < done.peak_bytes < 400e6
