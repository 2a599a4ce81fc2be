"""A local stand-in for the published site, which later builds download from."""

from __future__ import annotations

import contextlib
import functools
import http.server
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Host:
    address: str
    folder: Path

    def publish(self, site: Path, slug: str) -> None:
        shutil.copytree(site, self.folder / "en" / slug, dirs_exist_ok=True)


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        print(f"  asked for {self.path}: {int(code)}")

    def log_error(self, format: str, *arguments: Any) -> None:
        """The request's own line has its status."""


@contextlib.contextmanager
def serving() -> Iterator[Host]:
    with tempfile.TemporaryDirectory(prefix="rtd-site-") as folder:
        handler = functools.partial(_Handler, directory=folder)
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield Host(f"http://127.0.0.1:{server.server_port}", Path(folder))
            finally:
                server.shutdown()
