import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from support import INDEX, code, notebook

pytest.importorskip("sphinx_autobuild")


def wait_for(condition, log):
    deadline = time.monotonic() + 200
    while True:
        with contextlib.suppress(OSError):
            if condition():
                return
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)


@contextlib.contextmanager
def serving(site, log, *command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *command, f"--port={port}"],
            cwd=site.root,
            env=site.environment(PYTHONUNBUFFERED="1"),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        yield lambda name: opener.open(f"http://127.0.0.1:{port}/{name}").read().decode()
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_an_edited_twin_in_a_mount_is_synced_and_run_and_an_error_stays_in_view(site, tmp_path):
    site.write("nbpress.toml", '[mount]\nlessons = "lessons"')
    paired = {"jupytext": {"formats": "ipynb,md:myst"}}
    site.write("lessons/a.ipynb", notebook("# A", code("6 * 7 / 0"), **paired))
    site.write("lessons/b.ipynb", notebook("# B", code("open('../data/n.txt').read()")))
    site.write("data/n.txt", "first reading")
    site.call("sync")
    site.commit()
    log = tmp_path / "log"
    with serving(site, log, "nbpress", "serve") as get:
        wait_for(lambda: "ZeroDivisionError" in get("nbpress-build-log.txt"), log)
        assert "nbpress-build-log.txt" in get("")
        site.edit("lessons/a.md", "6 * 7 / 0", "6 * 7111")
        wait_for(lambda: "42666" in get("lessons/a.html") and "Home" in get(""), log)
        assert "nbpress-build-log.txt" in get("lessons/a.html")
        assert "stopped the build" not in get("nbpress-build-log.txt")
        assert log.read_text().count("running lessons/b.ipynb") == 1
        site.write("data/n.txt", "second reading")
        wait_for(lambda: "second reading" in get("lessons/b.html"), log)
    assert "6 * 7111" in site.read("lessons/a.ipynb")


@pytest.mark.slow
def test_plain_sphinx_autobuild_comes_to_rest_with_the_root_as_source(folder, tmp_path):
    folder.write("conf.py", 'extensions = ["nbpress"]\nexclude_patterns = ["_build"]')
    folder.write("index.rst", INDEX)
    folder.write("a.ipynb", notebook("# A", code("6 * 7")))
    log = tmp_path / "log"
    with serving(folder, log, "sphinx_autobuild", ".", "_build") as get:
        wait_for(lambda: "42" in get("a.html"), log)
        folder.edit("a.ipynb", "# A", "# Edited")
        wait_for(lambda: log.read_text().count("Serving on") == 2, log)
        assert "Edited" in get("a.html")
        time.sleep(2)
    assert log.read_text().count("Rebuilding") == 1, log.read_text()
