"""The code that starts the agent inside a service's kernel."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator

from nbpress._agent.remote import relay
from nbpress._project.schema import Hardware
from nbpress._record.remote.bundle import BOOT, Bundle

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
_LINES_PER_CELL = 8  # Half a megabyte: servers and proxies limit the size of a message.


def start_relay(bundle: Bundle) -> str:
    """Return code that leaves a `Relay` in the variable `relay`."""
    python = "" if bundle.first_python == Hardware().python else bundle.first_python
    return f"{inspect.getsource(relay)}\nrelay = Relay({python!r}, {list(BOOT)!r})\n"


def send_payload(bundle: Bundle) -> Iterator[str]:
    lines = bundle.payload()
    while piece := "".join(itertools.islice(lines, _LINES_PER_CELL)):
        yield f"relay.write({piece!r})"
