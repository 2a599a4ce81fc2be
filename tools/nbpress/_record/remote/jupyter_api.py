"""The REST and WebSocket interfaces of a Jupyter server, one blocking call at a time."""

from __future__ import annotations

import ast
import asyncio
import json
import os
import ssl
import uuid
from dataclasses import dataclass
from typing import Any, NoReturn

from tornado import httpclient, websocket

from nbpress._base import http
from nbpress._base.errors import Problem, ProjectError
from nbpress._base.files import Json
from nbpress._record.remote import target

_START_SECONDS = 120
_FAILURES = (OSError, httpclient.HTTPClientError, websocket.WebSocketError)


@dataclass(frozen=True)
class Response:
    status: int
    body: Json
    """Empty unless it was a JSON object."""


def delete(url: str) -> None:
    Server(url).request("DELETE", url)


class Server:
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
            if isinstance(error := http.root_cause(wrapped), ssl.SSLCertVerificationError):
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
    if token := os.environ.get("JUPYTER_TOKEN", "").strip():
        return {"Authorization": f"token {token}"}
    # Without a token, a server wants a header that repeats a cookie. Any value will do.
    return {"Cookie": "_xsrf=6e62", "X-XSRFToken": "6e62"}
