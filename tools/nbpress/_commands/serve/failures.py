"""Show a failed build in the browser, over the page that it left out of date."""

from __future__ import annotations

import os
from pathlib import Path

from nbpress._base.files import write_atomically

LOG_NAME = "nbpress-build-log.txt"
_STOPPED = "nbpress stopped the build"
# Sphinx writes its errors to a file in the site, and each page looks there when it loads.
FAILURE_SCRIPT = f"""
fetch("/{LOG_NAME}", {{ cache: "no-store" }}).then((reply) => reply.text()).then((log) => {{
  if (!log.includes("{_STOPPED}")) return;
  const box = document.createElement("pre");
  box.id = "nbpress-build-error";
  box.setAttribute("role", "alert");
  box.textContent = "The build failed, so the page below is out of date.\\n\\n"
    + log.replace(/\\x1b\\[[0-9;]*m/g, "");
  box.style.cssText = "position: fixed; inset: 0 0 auto; z-index: 99999; max-height: 70vh; "
    + "overflow: auto; margin: 0; padding: 1rem; white-space: pre-wrap; "
    + "background: #4a1010; color: #fff; font: 0.85rem monospace";
  document.documentElement.append(box);
}});
"""
_BEFORE_THE_FIRST_BUILD = (
    f'<!doctype html><html lang="en"><title>Not built yet</title><script>{FAILURE_SCRIPT}</script>'
    "<p>The site is not built yet. The terminal says why.</p></html>"
)


def prepare(site: Path) -> None:
    """Have a page to show even if the first one fails."""
    page = site / "index.html"
    if not page.exists():
        write_atomically(page, _BEFORE_THE_FIRST_BUILD.encode())
        os.utime(page, (0, 0))  # Or Sphinx would take it for up to date.


def show(site: Path, reason: str) -> None:
    """See that the script finds a failure in the log, also one that is not about a notebook."""
    log = site / LOG_NAME
    text = log.read_bytes() if log.exists() else b""
    if _STOPPED.encode() not in text:
        write_atomically(log, text + f"{_STOPPED}: {reason}; see the terminal\n".encode())
