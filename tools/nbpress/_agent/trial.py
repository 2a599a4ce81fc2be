"""Learn whether tracing works here by tracing a child. Exit status 0 says that it does."""

from __future__ import annotations

import os
import socket
import sys

from .ledger import Ledger
from .messages import START_OF_RUN, tell_tracer
from .notes import Notes
from .supervisor import SOCKET_VARIABLE, ask_to_be_traced, attach


def main() -> None:
    ours, theirs = socket.socketpair()
    if not os.fork():
        ours.close()
        os.environ[SOCKET_VARIABLE] = str(theirs.detach())
        if ask_to_be_traced():
            tell_tracer(START_OF_RUN)
        os._exit(0)
    theirs.close()
    tracer = attach(ours, Ledger([]), Notes(os.devnull), {"copy": None})
    if tracer:
        tracer.trace()
    sys.exit(0 if tracer and tracer.has_started else 1)
