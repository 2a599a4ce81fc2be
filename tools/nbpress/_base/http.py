"""The HTTP client. Import this module only where it is used, since requests is slow to load."""

from __future__ import annotations

import contextlib
import datetime
import email.utils
import os
import queue
import ssl
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import requests
from requests.adapters import HTTPAdapter

from nbpress import __version__
from nbpress._base import git

_SILENCE_SECONDS = 15
_CHUNK_BYTES = 64 * 1024
_BUSY = (429, 503)
_SHORTEST_WAIT_SECONDS = 1
_MOST_RETRIES = 5


class DownloadFailed(Exception):
    pass


class Refused(DownloadFailed):
    def __init__(self, response: requests.Response) -> None:
        super().__init__(f"HTTP Error {response.status_code}: {response.reason}")
        self.status = response.status_code


class TooLarge(DownloadFailed):
    pass


class TooSlow(DownloadFailed):
    pass


def contact_address(folder: Path, repository: str | None) -> str:
    """Return the project's site or repository, or "". `repository` is the setting of that name."""
    address = git.public_address(folder, repository)
    page = f"https://{address.host}/{address.name}" if address else ""
    return os.environ.get("READTHEDOCS_CANONICAL_URL") or page


def tls_context() -> ssl.SSLContext:
    """Return a context that trusts the system's certificates and all that the environment names.

    Companies add theirs in either place. The `verify` option of requests takes only one path.
    """
    context = ssl.create_default_context()  # It obeys SSL_CERT_FILE and SSL_CERT_DIR.
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if bundle:
        with contextlib.suppress(OSError):  # An untrusted server is reported when it is met.
            context.load_verify_locations(bundle)
    return context


def _context_for_urllib3() -> ssl.SSLContext:
    context = tls_context()
    # urllib3 then checks the host's name by itself. Otherwise its version 1 fails on an IP address.
    context.check_hostname = False
    return context


class _Adapter(HTTPAdapter):
    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, ssl_context=_context_for_urllib3(), **options)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, ssl_context=_context_for_urllib3(), **options)


def root_cause(error: BaseException) -> BaseException:
    """Find the plain "Connection refused" that requests wraps in three layers of its own."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


class Client(requests.Session):
    def __init__(
        self,
        contact: str = "",
        uses_proxies: bool = True,
        before_request: Callable[[str], None] = lambda url: None,
    ) -> None:
        """Make a session whose User-Agent names `contact`, as Read the Docs asks of programs."""
        super().__init__()
        self._uses_proxies = uses_proxies
        self._before_request = before_request
        self.trust_env = False  # Otherwise it would send the passwords in ~/.netrc.
        self.mount("https://", _Adapter())
        comment = f" (+{requests.utils.requote_uri(contact)})" if contact else ""
        self.headers["User-Agent"] = f"nbpress/{__version__}{comment}"

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Send one request, with the proxy for its address. Each redirect comes here too."""
        url = request.url or ""
        self._before_request(url)
        if self._uses_proxies:
            options["proxies"] = requests.utils.get_environ_proxies(url)
        # On a redirect, requests puts the last proxy's password here, even if this request goes
        # to no proxy or to another. The adapter adds the right one by itself.
        request.headers.pop("Proxy-Authorization", None)
        return super().send(request, **options)

    def download(self, url: str, target: IO[bytes], most_bytes: int, seconds: float) -> None:
        """Raise DownloadFailed, or one of its kinds, unless the whole file was written.

        A busy server that says when to come back is asked again, if that is within `seconds`.
        """
        deadline = time.monotonic() + seconds
        outcome = queue.SimpleQueue[Exception | None]()

        def work() -> None:
            try:
                self._copy(url, target, most_bytes, deadline)
                outcome.put(None)
            except Exception as error:
                outcome.put(error)

        # requests can only time out on silence, so a thread is the way to give up on a trickle.
        threading.Thread(target=work, daemon=True).start()
        try:
            error = outcome.get(timeout=max(seconds, 0))
        except queue.Empty:
            raise TooSlow from None
        if isinstance(error, DownloadFailed):
            raise error
        if error:
            raise DownloadFailed(str(root_cause(error)) or type(error).__name__)

    def _copy(self, url: str, target: IO[bytes], most_bytes: int, deadline: float) -> None:
        with self._get_when_ready(url, deadline) as response:
            if response.status_code >= 300:
                raise Refused(response)
            for chunk in response.iter_content(_CHUNK_BYTES):
                if target.tell() + len(chunk) > most_bytes:
                    raise TooLarge
                if time.monotonic() > deadline:
                    raise TooSlow
                target.write(chunk)

    def _get_when_ready(self, url: str, deadline: float) -> requests.Response:
        retries = 0
        while True:
            response = self.get(url, stream=True, timeout=_SILENCE_SECONDS)
            wait = _seconds_to_wait(response)
            if wait is None or time.monotonic() + wait >= deadline or retries == _MOST_RETRIES:
                return response
            response.close()
            time.sleep(wait)
            retries += 1


def _seconds_to_wait(response: requests.Response) -> float | None:
    """Return the wait that a busy server asks for in Retry-After, as seconds or as a date."""
    if response.status_code not in _BUSY:
        return None
    value = response.headers.get("Retry-After", "").strip()
    try:
        if value.isdecimal():
            seconds = float(value)
        else:
            date = email.utils.parsedate_to_datetime(value)
            seconds = date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
    return max(seconds, _SHORTEST_WAIT_SECONDS)
