"""Fetch the files of a published site, politely and within limits."""

from __future__ import annotations

import http.client
import time
import urllib.error
import urllib.request
from urllib.parse import quote, urlsplit

from nbpress import __version__
from nbpress._base import limits
from nbpress._base.errors import Problem, UsageError

PAUSE_SECONDS = 0.3  # Read the Docs asks programs to stay under four requests a second.
SILENCE_SECONDS = 15
SITE_SECONDS = 240
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ABSENT = (403, 404, 410)  # Amazon S3 answers 403 for a file that it lacks.
_CURE = "check the address, or download the site and name its folder"


class _Pacer(urllib.request.BaseHandler):
    """As a handler, it also sees the requests that follow a redirect."""

    def __init__(self) -> None:
        self._next_turn = 0.0

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if urlsplit(request.full_url).hostname not in _LOOPBACK:
            time.sleep(max(0.0, self._next_turn - time.monotonic()))
            self._next_turn = time.monotonic() + PAUSE_SECONDS
        return request

    https_request = http_request


class Website:
    def __init__(self, address: str) -> None:
        scheme, _, rest = address.partition("#")[0].partition("?")[0].partition("://")
        if "@" in rest.partition("/")[0]:
            cause = "an address cannot hold a user name or password"
            raise UsageError(
                Problem(rest.rpartition("@")[2], cause, "download the site and name its folder")
            )
        self.address = f"{scheme}://{rest.removesuffix('index.html').rstrip('/')}/"
        self._deadline = time.monotonic() + SITE_SECONDS
        # Not urllib's default opener, which also has handlers for files and FTP.
        self._opener = urllib.request.OpenerDirector()
        self._opener.addheaders = [("User-Agent", f"nbpress/{__version__}")]
        for handler in (
            _Pacer,
            urllib.request.ProxyHandler,
            urllib.request.UnknownHandler,
            urllib.request.HTTPHandler,
            urllib.request.HTTPSHandler,
            urllib.request.HTTPRedirectHandler,
            urllib.request.HTTPDefaultErrorHandler,
            urllib.request.HTTPErrorProcessor,
        ):
            self._opener.add_handler(handler())

    def read(self, path: str) -> bytes | None:
        """Return None if the site has no such file."""
        url = self.address + quote(path)
        try:
            return self._download(url)
        except urllib.error.HTTPError as error:
            error.close()
            if error.code in _ABSENT:
                return None
            reason = f"HTTP status {error.code}"
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = str(getattr(error, "reason", error)) or type(error).__name__
        raise UsageError(Problem(url, f"cannot be reached ({reason})", _CURE))

    def _download(self, url: str) -> bytes:
        body = bytearray()
        with self._opener.open(url, timeout=SILENCE_SECONDS) as response:
            while time.monotonic() < self._deadline:
                if not (chunk := response.read1(limits.MEGABYTE)):
                    return bytes(body)
                body += chunk
                if len(body) > limits.FILE_BYTES:
                    raise ValueError(f"over {limits.FILE_BYTES // limits.MEGABYTE} MB")
        raise TimeoutError(f"reading the site took over {SITE_SECONDS} s")
