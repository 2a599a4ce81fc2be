"""Find the published site, for a build on Read the Docs to start from and to compare with."""

from __future__ import annotations

import re


def latest_version(canonical_url: str) -> str:
    """A pull request's own address, `https://NAME--12.org.readthedocs.build/en/12/`, is empty."""
    url = re.sub(r"--\d+\.org\.readthedocs\.build/", ".readthedocs.io/", canonical_url)
    return url.rstrip("/").rpartition("/")[0] + "/latest/"
