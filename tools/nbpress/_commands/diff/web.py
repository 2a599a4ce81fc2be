"""Fetch the files of a published site, politely and within limits."""

from __future__ import annotations

import contextlib
import io
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

from nbpress._base import http, limits
from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._project.project import Project

PAUSE_SECONDS = 0.3  # Read the Docs asks programs to stay under four requests a second.
SITE_SECONDS = 240
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ABSENT = (404, 410)
_DENIED = (401, 403, 429)
_CURE = "download the site and name its folder"


class Website:
    def __init__(self, address: str, folder: Path = Path()) -> None:
        """Prepare to read the site at this address.

        The project around `folder`, if there is one, is named to the site as the contact.
        """
        without_fragment = address.partition("#")[0]
        without_query = without_fragment.partition("?")[0]
        scheme, _, rest = without_query.partition("://")
        if "@" in rest.partition("/")[0]:
            cause = "an address cannot hold a user name or password"
            raise UsageError(Problem(rest.rpartition("@")[2], cause, _CURE))
        self.address = f"{scheme}://{rest.removesuffix('index.html').rstrip('/')}/"
        self._deadline = time.monotonic() + SITE_SECONDS
        self._next_turn = 0.0
        repository = None
        with contextlib.suppress(ProjectError):
            repository = Project.find(folder.absolute()).settings.repository
        contact = http.contact_address(folder, repository)
        self._client = http.Client(contact, before_request=self._wait_for_turn)

    def read(self, path: str) -> bytes | None:
        """Return a file of the site, or None if the site has no such file."""
        body = io.BytesIO()
        cure = f"check the address, or {_CURE}"
        url = self.address + quote(path)
        seconds_left = self._deadline - time.monotonic()
        try:
            self._client.download(url, body, limits.FILE_BYTES, seconds_left)
            return body.getvalue()
        except http.Refused as error:
            if error.status in _ABSENT:
                return None
            cause = f"cannot be reached (HTTP status {error.status})"
            if error.status in _DENIED:
                cause = f"the site refused the request (HTTP status {error.status})"
                cure = f"if it needs a login or turns programs away, {_CURE}"
        except http.TooLarge:
            cause = f"cannot be read (over {limits.FILE_BYTES // limits.MEGABYTE} MB)"
        except http.TooSlow:
            cause = f"reading the site took over {SITE_SECONDS} s"
        except http.DownloadFailed as error:
            cause = f"cannot be reached ({error})"
        raise UsageError(Problem(url, cause, cure))

    def _wait_for_turn(self, url: str) -> None:
        if urlsplit(url).hostname not in _LOOPBACK:
            time.sleep(max(0.0, self._next_turn - time.monotonic()))
            self._next_turn = time.monotonic() + PAUSE_SECONDS
