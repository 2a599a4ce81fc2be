import contextlib
import http.client
import importlib.metadata
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import psutil
import pytest
from bs4 import BeautifulSoup

from nbpress._project.project import Project
from support import INDEX, Folder, code, notebook

pytest.importorskip("sphinx_autobuild")


def wait_for(condition, log):
    deadline = time.monotonic() + 200
    while True:
        with contextlib.suppress(OSError, http.client.IncompleteRead):
            if condition():
                return
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)


class Client:
    """Call it to get a page."""

    def __init__(self, server, port, log):
        self.server, self.port, self.log = server, port, log
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __call__(self, name):
        url = f"http://127.0.0.1:{self.port}/{name}"
        return self._opener.open(url, timeout=200).read().decode()

    @contextlib.contextmanager
    def reloading(self):
        """Be a browser, which is told to reload after what the block does."""
        from websockets.sync.client import connect

        connection = socket.create_connection(("127.0.0.1", self.port))
        with connect(f"ws://127.0.0.1:{self.port}/websocket-reload", sock=connection) as browser:
            yield
            assert browser.recv(timeout=200) == "refresh"

    def shows(self, name, text):
        wait_for(lambda: text in self(name), self.log)


@contextlib.contextmanager
def serving(site, log, *command, after=()):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *command, f"--port={port}", *after],
            cwd=site.root,
            env=site.environment(PYTHONUNBUFFERED="1"),
            stdout=output,
            stderr=output,
            start_new_session=True,
            # A shell makes its background jobs ignore Ctrl-C, and the tests may be one.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
    try:
        yield Client(server, port, log)
    finally:
        with contextlib.suppress(ProcessLookupError):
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


def replace(site, name, text):
    """Save as many editors do, by putting a new file in the old one's place."""
    site.write(".draft", text).replace(site / name)


@pytest.mark.skipif(
    importlib.metadata.version("sphinx-autobuild") < "2025", reason="It has no --post-build."
)
def test_a_prose_edit_syncs_its_own_pair_and_builds_once_with_libraries_imported_ahead(
    site, tmp_path
):
    site.site(
        conf="""
            import os, sys
            print("ahead:", "nbsphinx" in sys.modules)
            print("session:", os.environ.get("NBPRESS_SERVING"))
        """,
        settings='[[policy]]\nmatch = "**"\nmode = "none"',
    )
    for name in "ab":
        paired = notebook(f"# {name}", "First words.", jupytext={"formats": "ipynb,md:myst"})
        site.write(f"docs/{name}.ipynb", paired)
    site.call("sync")
    site.write("docs/_build/serve/html/copied.rst", "No page\n=======")
    log = tmp_path / "log"
    after = ["--", "--ignore=docs/*.txt", f"--post-build={sys.executable} -c 'print(6 * 7111)'"]
    with serving(site, log, "nbpress", "serve", after=after) as get:
        get.shows("a.html", "First words.")
        for old, new in (("First", "Second"), ("Second", "Third")):
            site.write("docs/notes.txt", new)
            with get.reloading():
                site.edit("docs/a.md", old, new)
            assert f"{new} words." in get("a.html")
            assert f"{new} words." in site.read("docs/a.ipynb")
        with get.reloading():
            site.edit("docs/b.ipynb", "First", "Last")
        assert "Last words." in site.read("docs/b.md")
        served = get("a.html")
    text = log.read_text()
    assert re.findall("rebuilding for (.*)", text) == ["docs/a.md", "docs/a.md", "docs/b.ipynb"]
    assert re.findall("ahead: (.*)", text) == ["False", "True", "True", "True"]
    (session,) = set(re.findall("session: (.*)", text))
    assert float(session) < time.time()
    assert text.count("1 notebook: 1 synced") == 3
    assert text.count("42666") == 4
    assert "copied" not in text
    (site / "docs/_build/serve/html/copied.rst").unlink()
    site.build()
    article = BeautifulSoup(served, "html.parser").select_one("[role=main]")
    assert article == site.page("a").select_one("[role=main]")


@pytest.mark.slow
def test_edits_to_conf_extensions_templates_the_library_and_the_settings_take_effect(
    site, tmp_path
):
    conf = """
        import os, sys
        sys.path.insert(0, os.path.abspath("_ext"))
        extensions.append("signed")
        project = "First name"
        templates_path = ["_templates"]
    """
    site.site(conf=conf)
    extension = """
        def sign(app, docname, template, context, doctree):
            context["body"] = context.get("body", "") + "<p>first signature</p>"

        def setup(app):
            app.connect("html-page-context", sign)
    """
    site.write("docs/_ext/signed.py", extension)
    template = '{% extends "!page.html" %}{% block body %}first frame {{ super() }}{% endblock %}'
    site.write("docs/_templates/page.html", template)
    site.write("mylib/__init__.py", "ANSWER = 6 * 7111")
    site.write("docs/a.ipynb", notebook("# A", code("import mylib; mylib.ANSWER")))
    site.write("later/b.ipynb", notebook("# B", "First words."))
    site.env["PYTHONPATH"] = str(site.root)
    with serving(site, tmp_path / "log", "nbpress", "serve") as get:
        get.shows("a.html", "42666")
        site.edit("mylib/__init__.py", "7111", "71111")
        get.shows("a.html", "426666")

        site.edit("docs/_ext/signed.py", "first signature", "a second signature")
        site.edit("docs/conf.py", "First name", "Second name")
        get.shows("a.html", "Second name")
        get.shows("a.html", "a second signature")

        site.edit("docs/conf.py", '"Second name"', "no_such_name")
        get.shows("nbpress-build-log.txt", "nbpress stopped the build")
        site.edit("docs/conf.py", "no_such_name", '"Third name"')
        get.shows("a.html", "Third name")
        assert "stopped the build" not in get("nbpress-build-log.txt")

        site.edit("docs/_templates/page.html", "first frame", "a second frame")
        get.shows("a.html", "a second frame")

        replace(site, "nbpress.toml", "no_such_setting = 1")
        get.shows("nbpress-build-log.txt", "no_such_setting")
        replace(site, "nbpress.toml", '[mount]\nlater = "later"')
        get.shows("later/b.html", "First words.")
        site.edit("later/b.ipynb", "First", "Second")
        get.shows("later/b.html", "Second words.")


def test_editors_that_save_by_way_of_another_file(site):
    from nbpress._commands.serve.watching import SavedFiles

    site.write("README.md", "First")
    site.write("docs/a.rst", "First")
    site.commit()
    root = site.root.resolve()
    with contextlib.closing(SavedFiles(Project.find(root), [], lambda _: False)) as saves:
        saves.restart()
        site.write("docs/a.rst.tmp", "Second").replace(site / "docs/a.rst")
        time.sleep(0.5)
        assert saves.wait() == {root / "docs/a.rst.tmp": True, root / "docs/a.rst": True}
        for text in ("Second", "Third"):
            replace(site, "README.md", text)
            assert saves.wait() == {root / "README.md": False}
            saves.restart()


@pytest.mark.parametrize(
    "place", ["upgraded", pytest.param("put first by conf.py", marks=pytest.mark.slow)]
)
def test_a_library_that_is_imported_ahead_is_never_the_wrong_one(site, tmp_path, place):
    libraries = Folder(tmp_path / "libraries")
    libraries.write("installed/furo.py", "NAME = 'Installed'")
    libraries.write("checkout/furo.py", "NAME = 'Checkout'")
    site.env["PYTHONPATH"] = str(libraries / "installed")
    first = libraries / ("installed" if place == "upgraded" else "checkout")
    site.site(conf=f"import sys; sys.path.insert(0, {str(first)!r}); import furo; print(furo.NAME)")
    log = tmp_path / "log"
    with serving(site, log, "nbpress", "serve") as get:
        get.shows("index.html", "Home")
        libraries.edit("installed/furo.py", "Installed", "Upgraded")
        with get.reloading():
            site.edit("docs/index.rst", "Home", "Hall")
        assert "Hall" in get("index.html")
    used = re.findall("Installed|Upgraded|Checkout", log.read_text())
    assert used == (["Installed", "Upgraded"] if place == "upgraded" else ["Checkout"] * 2)


@pytest.mark.parametrize(
    "ending",
    [
        pytest.param("Ctrl-C at rest", marks=pytest.mark.slow),
        "Ctrl-C in a cell",
        pytest.param("SIGTERM", marks=pytest.mark.slow),
        "SIGKILL",
    ],
)
def test_no_process_is_left(site, tmp_path, ending):
    log, started = tmp_path / "log", tmp_path / "started"
    with serving(site, log, "nbpress", "serve") as get:
        get.shows("index.html", "Home")
        if ending in ("Ctrl-C in a cell", "SIGTERM"):
            cell = code(f"import time; open({str(started)!r}, 'w').close(); time.sleep(600)")
            site.write("docs/a.ipynb", notebook("# A", cell))
            wait_for(started.exists, log)
        server = psutil.Process(get.server.pid)
        wait_for(server.children, log)
        processes = server.children(recursive=True)
        if ending.startswith("Ctrl-C"):
            os.killpg(server.pid, signal.SIGINT)
        else:
            server.send_signal(getattr(signal, ending))
        assert get.server.wait(60) == (-signal.SIGKILL if ending == "SIGKILL" else 0)
        wait_for(lambda: not any(map(is_alive, processes)), log)


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_port_that_is_taken_is_reported_before_the_build(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = site.nbpress("serve", f"--port={taken.getsockname()[1]}", expect=2)
    assert "choose another with --port" in outcome.stderr
    assert "Running Sphinx" not in outcome.stdout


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
