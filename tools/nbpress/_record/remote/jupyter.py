"""`http(s)://HOST/PATH`: a Jupyter server, or the user's server on a JupyterHub."""

from __future__ import annotations

import ast
import asyncio
import base64
import contextlib
import json
import os
import re
import ssl
import time
import uuid
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import quote, unquote, urlsplit

from tornado import httpclient, websocket

from nbpress._base import http
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import Json
from nbpress._record.remote import target
from nbpress._record.remote.bundle import Bundle, send_payload, start_relay
from nbpress._record.remote.target import stopping
from nbpress._record.remote.transcript import LineBuffer, Transcript

# What a browser's address bar adds to the server's address.
_PAGE = re.compile(r"/(lab|tree|notebooks)(?=/|$)")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_START_SECONDS = 120
_FAILURES = (OSError, httpclient.HTTPClientError, websocket.WebSocketError)


def _possible_bases(path: str) -> list[str]:
    """List where the server may lie, longest first: "/lab" can be a page, a base URL or a user."""
    user = re.search(r"/user/[^/]+", path)
    pages = _PAGE.finditer(path, user.end() if user else 0)
    return [path, *reversed([path[: page.start()] for page in pages])]


class Jupyter:
    starts_bare = False

    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(address)
            is_valid = bool(parts.hostname) and parts.port != 0 and not re.search(r"\s", address)
        except ValueError:
            is_valid = False
        if not is_valid:
            cure = "write it as https://HOST[:PORT]/PATH"
            raise UsageError(Problem("record", "the server's address is not valid", cure))
        if parts.query or "@" in parts.netloc:
            cause = "the server's address may not hold a token, a password or a query"
            raise UsageError(Problem("record", cause, "put the token in JUPYTER_TOKEN"))
        if not re.fullmatch(r"[ -~]*", os.environ.get("JUPYTER_TOKEN", "").strip()):
            cause = "JUPYTER_TOKEN holds characters that no token has"
            raise UsageError(Problem("record", cause, "copy the token again"))
        self._origin = f"{parts.scheme}://{parts.netloc}"
        self._paths = _possible_bases(parts.path.rstrip("/"))
        self._path = self._paths[-1]
        self._is_exposed = parts.scheme == "http" and parts.hostname not in _LOOPBACK
        self.name = self._origin + self._path

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        display = transcript.display
        if self._is_exposed:
            display.warn(f"{self.name} is not https, so the token and project travel unencrypted")
        display.stage("connecting")
        self._display = display
        with contextlib.ExitStack() as cleanup:
            self._server = cleanup.enter_context(contextlib.closing(Server(self.name)))
            base, specs = self._find_server(cleanup)
            wanted = {"name": self._python_kernel(specs)}
            response = self._server.request("POST", f"{base}/api/kernels", wanted)
            identity = self._server.expect(response, "start a kernel")["id"]
            kernel = f"{base}/api/kernels/{quote(identity, safe='')}"
            cleanup.enter_context(self._deleting("kernel", kernel))
            self._server.connect(kernel)
            self._converse(bundle, transcript)

    def _find_server(self, cleanup: contextlib.ExitStack) -> tuple[str, Json]:
        """Return its address and its kernels. On a hub, the user's server may need starting."""
        server = self._server
        for base in (self._origin + path for path in self._paths):
            response = server.request("GET", f"{base}/api/kernelspecs")
            if "kernelspecs" in response.body or response.status in (401, 403):
                break
        else:
            prefix = re.sub(r"/(hub|user)(/.*)?$", "", self._path)
            hub = f"{self._origin}{prefix}/hub/api"
            owner = server.request("GET", f"{hub}/user")
            if owner.status not in (200, 401, 403) or not owner.body:
                cause = f"no Jupyter server answers at this address (HTTP {response.status})"
                server.fail(cause, "give the address at which JupyterLab opens")
            name = server.expect(owner, "say who you are")["name"]
            own_path = f"{prefix}/user/{quote(name, safe='@')}"
            if "/user/" in self._path and unquote(self._path) != unquote(own_path):
                server.fail("this server is not running", "start it on the hub's home page")
            if not owner.body.get("server"):
                self._spawn(f"{hub}/users/{quote(name, safe='@')}", owner.body, cleanup)
            base = self._origin + own_path
            response = server.request("GET", f"{base}/api/kernelspecs")
        return base, server.expect(response, "list its kernels")

    def _spawn(self, user: str, model: Json, cleanup: contextlib.ExitStack) -> None:
        server = self._server
        self._display.stage("queued, while the hub starts your server")
        if not model.get("pending"):  # Otherwise somebody else started it, and will stop it.
            cleanup.enter_context(self._deleting("server", f"{user}/server"))
            # With any body, even {}, JupyterHub 5 forgets the profile that the user chose last.
            server.expect(server.request("POST", f"{user}/server"), "start your server")
        while True:
            model = server.expect(server.request("GET", user), "start it")
            if not model.get("pending"):
                break
            self._display.tick()
            time.sleep(1)
        if not model.get("server"):
            server.fail("the hub could not start your server", "start it on the hub's home page")

    def _python_kernel(self, specs: Json) -> str:
        kernels = specs.get("kernelspecs", {})
        for name in (specs.get("default"), *kernels):
            if name in kernels and kernels[name]["spec"].get("language", "").lower() == "python":
                return str(name)
        cause = "the server has no Python kernel"
        raise ProjectError(Problem(self.name, cause, "install ipykernel there"))

    def _deleting(self, what: str, url: str) -> contextlib.AbstractContextManager[None]:
        """Return a context manager that deletes the kernel or server at `url` when it exits."""

        def stop() -> Problem | None:
            with contextlib.suppress(ProjectError):
                status = self._server.request("DELETE", url).status
                if status < 300 or status == 404:
                    return None
            cause = f"the {what} at {url} could not be stopped"
            return Problem(self.name, cause, "stop it in the server's own pages")

        return stopping(stop, (delete, url), self._display.warn)

    def _converse(self, bundle: Bundle, transcript: Transcript) -> None:
        """Send the bundle through the kernel, and pass the agent's lines to the transcript."""
        server, buffer = self._server, LineBuffer()
        server.evaluate(start_relay(bundle), is_first=True)
        self._display.stage("sending the project")
        try:
            for code in self._display.uploading(send_payload(bundle), bundle.size):
                self._display.tick()
                server.evaluate(code)
            while (said := server.evaluate("", "relay.read()")) is not None:
                self._display.tick()
                for line in buffer.add(base64.b64decode(said)):
                    transcript.add(line)
        except (KeyboardInterrupt, OSError):
            # Let the agent clean up first: deleting the kernel may kill all its descendants.
            with contextlib.suppress(ProjectError):
                server.evaluate("relay.close()")
            raise


@dataclass(frozen=True)
class Response:
    status: int
    body: Json
    """Empty unless it was a JSON object."""


def delete(url: str) -> None:
    Server(url).request("DELETE", url)


class Server:
    """The REST and WebSocket interfaces of a Jupyter server, one blocking call at a time."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._client = http.Client(uses_proxies=False)  # The WebSocket could not use one.
        self._loop = asyncio.Runner()
        self._socket: websocket.WebSocketClientConnection | None = None
        self._session = uuid.uuid4().hex

    def request(self, method: str, url: str, body: Json | None = None) -> Response:
        seconds = _START_SECONDS if method == "POST" else target.SILENCE_SECONDS
        try:
            # A redirect is not followed, since the token would go along.
            response = self._client.request(
                method, url, json=body, headers=_headers(), timeout=seconds, allow_redirects=False
            )
        except OSError as wrapped:
            error = http.root_cause(wrapped)
            if isinstance(error, ssl.SSLCertVerificationError):
                cure = "if you trust its issuer, name the issuer's certificate in SSL_CERT_FILE"
                self.fail(f"the server's certificate is not trusted ({error.verify_message})", cure)
            self.fail(f"the server cannot be reached ({error})", "check the address and network")
        try:
            return Response(response.status_code, dict(response.json()))
        except (ValueError, TypeError):
            return Response(response.status_code, {})

    def expect(self, response: Response, doing: str) -> Json:
        """Return the body, or raise if the request was refused."""
        said = f"HTTP {response.status} {response.body.get('message') or ''}".strip()
        if response.status in (401, 403):
            has_token = bool(os.environ.get("JUPYTER_TOKEN"))
            cause = "the server refused the token" if has_token else "the server wants a token"
            self.fail(f"{cause} ({said})", "put a valid one in JUPYTER_TOKEN")
        if response.status >= 300:
            self.fail(f"the server could not {doing} ({said})", "check the address and your quota")
        return response.body

    def connect(self, kernel: str) -> None:
        async def open_socket() -> websocket.WebSocketClientConnection:
            request = httpclient.HTTPRequest(
                url,
                headers=_headers(),
                follow_redirects=False,
                request_timeout=_START_SECONDS,
                ssl_options=http.tls_context() if url.startswith("wss:") else None,
            )
            return await websocket.websocket_connect(request)

        url = f"ws{kernel.removeprefix('http')}/channels?session_id={self._session}"
        try:
            self._socket = self._loop.run(open_socket())
        except _FAILURES as error:
            cure = "check that any proxy before the server passes WebSockets"
            self.fail(f"the kernel cannot be reached ({error})", cure)

    def evaluate(self, code: str, expression: str = "None", is_first: bool = False) -> Any:
        """Run the code, and return the expression's value, which must be a literal.

        The value comes in the reply, since the server drops output that comes too quickly.
        """
        seconds = _START_SECONDS if is_first else target.SILENCE_SECONDS
        try:
            reply = self._loop.run(asyncio.wait_for(self._execute(code, expression), seconds))
        except TimeoutError:
            self._lose(f"nothing came for {seconds} s")
        except _FAILURES as error:
            self._lose(str(error) or "it was closed")
        outcome = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        if outcome["status"] != "ok":
            cause = (
                f"Python could not be run there ({outcome.get('ename')}: {outcome.get('evalue')})"
            )
            self.fail(cause, 'check "python" in the settings')
        return ast.literal_eval(outcome["data"]["text/plain"])

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._loop.close()
        self._client.close()

    def fail(self, cause: str, cure: str) -> NoReturn:
        raise ProjectError(Problem(self._name, cause, cure)) from None

    def _lose(self, how: str) -> NoReturn:
        self._socket = None
        self.fail(f"the connection was lost: {how}", "check the server, and record again")

    async def _execute(self, code: str, expression: str) -> Json:
        assert self._socket
        identity = uuid.uuid4().hex
        header = {"msg_id": identity, "msg_type": "execute_request", "version": "5.3"}
        request = {
            "channel": "shell",
            "header": header | {"session": self._session, "username": ""},
            "parent_header": {},
            "metadata": {},
            "content": {"code": code, "silent": True, "user_expressions": {"value": expression}},
        }
        await self._socket.write_message(json.dumps(request))
        while (text := await self._socket.read_message()) is not None:
            message = json.loads(text) if isinstance(text, str) else {}
            content: Json = message.get("content", {})
            if content.get("execution_state") in ("restarting", "dead"):
                raise ConnectionError("the server's kernel died")
            is_ours = message.get("parent_header", {}).get("msg_id") == identity
            if is_ours and message["header"]["msg_type"] == "execute_reply":
                return content
        raise ConnectionError("the server closed it")


def _headers() -> dict[str, str]:
    token = os.environ.get("JUPYTER_TOKEN", "").strip()
    if token:
        return {"Authorization": f"token {token}"}
    # Without a token, a server wants a header that repeats a cookie. Any value will do.
    return {"Cookie": "_xsrf=6e62", "X-XSRFToken": "6e62"}
