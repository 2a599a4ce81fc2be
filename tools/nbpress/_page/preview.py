"""Show a failed build in the browser while `nbpress serve` runs.

Sphinx writes its warnings and errors to a file in the site, and each page looks there on loading.
"""

from __future__ import annotations

import os
from pathlib import Path

from nbpress._base.files import write_atomically

SERVING_VARIABLE = "NBPRESS_SERVING"
LOG_NAME = "nbpress-build-log.txt"
SCRIPT = f"""
fetch("/{LOG_NAME}", {{ cache: "no-store" }}).then((reply) => reply.text()).then((log) => {{
  if (!log.includes("nbpress stopped the build")) return;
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
    f'<!doctype html><html lang="en"><title>Not built yet</title><script>{SCRIPT}</script>'
    "<p>The site is not built yet. The terminal says why.</p></html>"
)


def prepare(site: Path) -> None:
    """Have builds add the script, and have a page to show even if the first one fails."""
    os.environ[SERVING_VARIABLE] = "1"
    if not (page := site / "index.html").exists():
        write_atomically(page, _BEFORE_THE_FIRST_BUILD.encode())
        os.utime(page, (0, 0))  # Or Sphinx would take it for up to date.
