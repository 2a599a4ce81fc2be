"""Proxies and busy servers, played by servers on the loopback."""

import base64
import contextlib
import email.utils
import io
import os
import shutil
import ssl
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from nbpress._base import http
from nbpress._base.files import digest
from nbpress._commands.diff.web import Website
from nbpress._run.cache import archive

CERTIFICATE_VARIABLES = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"]


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `answers` one by one, and then its `body`."""

    def do_GET(self):
        self.server.passwords.append(self.headers["Proxy-Authorization"])
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.body if status == 200 else b"not this")

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)

    def start(*answers, body=b"content", tls=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.answers, server.body, server.passwords = list(answers), body, []
        server.address = f"http://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.address = server.address.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with contextlib.ExitStack() as stack:
        yield start


def download(url, seconds=30):
    body = io.BytesIO()
    with http.Client() as client:
        client.download(url, body, 1000, seconds)
    return body.getvalue()


@pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl")
@pytest.mark.parametrize("variable", CERTIFICATE_VARIABLES)
def test_a_companys_certificate_is_trusted_once_it_is_named(serve, folder, monkeypatch, variable):
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    files = ["-keyout", "key", "-out", "cert.pem"]
    folder.run("openssl", *request, "-addext", "subjectAltName=IP:127.0.0.1", *files)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert.pem", folder / "key")
    server = serve(tls=tls)
    for name in CERTIFICATE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    # Environments such as conda's set one of the variables already.
    taken = "REQUESTS_CA_BUNDLE" if variable.startswith("SSL") else "SSL_CERT_FILE"
    monkeypatch.setenv(taken, requests.certs.where())
    with pytest.raises(http.DownloadFailed, match="certificate verify failed"):
        download(server.address)

    if variable == "SSL_CERT_DIR":
        folder.run("openssl", "rehash", ".")
        monkeypatch.setenv(variable, str(folder.root))
    else:
        monkeypatch.setenv(variable, str(folder / "cert.pem"))
    assert download(server.address) == b"content"
    with pytest.raises(http.DownloadFailed, match="'localhost' doesn't match"):
        download(server.address.replace("127.0.0.1", "localhost"))


def test_only_the_proxy_gets_its_password(serve, monkeypatch):
    direct, proxied = serve(), serve()
    to_direct = 302, {"Location": f"http://localhost:{direct.server_port}/"}
    to_proxied = 302, {"Location": proxied.address}
    direct.answers = [to_proxied]
    proxy = serve(to_proxied, to_direct, to_direct)
    monkeypatch.setenv("http_proxy", proxy.address.replace("//", "//me:secret@"))
    monkeypatch.setenv("no_proxy", "localhost")
    assert download(proxied.address) == b"content"
    assert direct.passwords == [None, None]
    assert proxy.passwords == 3 * ["Basic " + base64.b64encode(b"me:secret").decode()]
    assert not proxied.passwords


@pytest.mark.parametrize(("status", "form"), [(429, "seconds"), (503, "date")])
def test_a_busy_server_is_asked_again_when_it_says(serve, status, form):
    start = time.time()
    when = "2" if form == "seconds" else email.utils.formatdate(start + 3, usegmt=True)
    server = serve((status, {"Retry-After": when}))
    assert download(server.address) == b"content"
    assert time.time() - start >= 2
    assert len(server.passwords) == 2


@pytest.mark.parametrize(
    ("status", "when"),
    [(503, "3600"), (503, "9" * 400), (429, "soon"), (429, "-1"), (429, None), (500, "1")],
    ids=["too late", "huge", "no time", "negative", "absent", "not busy"],
)
def test_any_other_refusal_is_final(serve, status, when):
    server = serve((status, {"Retry-After": when} if when else {}))
    with pytest.raises(http.Refused, match=str(status)):
        download(server.address)
    assert len(server.passwords) == 1


def test_a_server_that_stays_busy_is_left_alone(serve, monkeypatch):
    monkeypatch.setattr(http, "_SHORTEST_WAIT_SECONDS", 0)
    server = serve(*100 * [(503, {"Retry-After": "0"})])
    with pytest.raises(http.Refused):
        download(server.address)
    assert len(server.passwords) == 6


def test_a_site_and_a_cache_archive_are_both_retried(serve, tmp_path):
    busy = 429, {"Retry-After": "0"}
    assert Website(serve(busy).address, tmp_path).read("a.ipynb") == b"content"

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as entries:
        entries.writestr(f"{digest('job')}-{digest(b'{}')}.json", b"{}")
    assert archive.seed(serve(busy, body=packed.getvalue()).address, tmp_path, room=1000) == 1
