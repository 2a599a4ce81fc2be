import contextlib
import functools
import http.server
import json
import threading

import pytest

from nbpress._base.files import digest


@pytest.fixture
def built(folder):
    """Write what `nbpress diff` reads of a built site: the notebooks, and their index."""

    def write(name, pages):
        files = {page: folder.write(f"{name}/{page}.ipynb", nb) for page, nb in pages.items()}
        digests = {page: digest(file.read_bytes()) for page, file in files.items()}
        folder.write(f"{name}/nbpress-pages.json", {"version": 1, "pages": digests})
        return folder / name

    return write


@pytest.fixture
def changes(folder):
    def run(*sites):
        outcome = folder.call("diff", "--json", *sites, expect=None)
        found = json.loads(outcome.stdout)["changes"]
        assert outcome.status == bool(found)
        return [(change["page"], change["cell"], change["kind"]) for change in found]

    return run


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        if self.path in self.server.answers:
            status, location = self.server.answers[self.path]
            self.send_response(status)
            self.send_header("Location", location)
            self.end_headers()
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(folder):
    """Serves the project's folder, except for the paths in `answers`."""
    handler = functools.partial(Handler, directory=folder.root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        running.requests, running.answers = [], {}
        running.address = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        with contextlib.closing(running.socket):
            yield running
            running.shutdown()
