"""How a published site is asked, and what its refusals mean."""

import io
import socket
import sys
import threading
import time

import pytest

from nbpress._base import http
from nbpress._base.errors import UsageError
from nbpress._commands.diff.web import Website


def test_a_403_is_a_refusal(folder, server):
    server.answers = {"/a.ipynb": (403, "")}
    with pytest.raises(UsageError, match=r"refused the request \(HTTP status 403\)"):
        Website(server.address, folder.root).read("a.ipynb")


def test_the_user_agent_names_the_project_and_no_password(folder, server, monkeypatch):
    def user_agent():
        Website(server.address, folder.root).read("absent")
        return server.requests[-1][1].partition(" ")[2]

    for name in ("READTHEDOCS_CANONICAL_URL", "READTHEDOCS_GIT_CLONE_URL"):
        monkeypatch.delenv(name, raising=False)
    assert user_agent() == ""
    folder.commit()
    folder.git("remote", "add", "origin", "https://me:secret@example.org/owner/fork.git")
    assert user_agent() == "(+https://example.org/owner/fork)"
    folder.site(settings='repository = "owner/lib"')
    assert user_agent() == "(+https://github.com/owner/lib)"
    monkeypatch.setenv("READTHEDOCS_CANONICAL_URL", "https://example.org/en/latest/")
    assert user_agent() == "(+https://example.org/en/latest/)"


def test_a_trickle_is_given_up():
    def trickle():
        with listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            while not has_given_up.is_set():
                connection.sendall(b".")
                time.sleep(0.01)

    has_given_up = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(http.TooSlow):
            http.Client().download(url, io.BytesIO(), 10_000, seconds=0.2)
        has_given_up.set()


def test_commands_load_the_client_only_to_use_it(folder):
    modules = "nbpress._commands.diff.command, nbpress._commands.record.command"
    folder.run(sys.executable, "-c", f"import sys, {modules}; assert 'requests' not in sys.modules")
