"""`ssh://[USER@]HOST[:PORT]`, through the user's own ssh: its config, keys and known hosts."""

from __future__ import annotations

import re
import shlex

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._record.remote.bundle import BOOT, Bundle
from nbpress._record.remote.command import check_ending
from nbpress._record.remote.pipe import Pipe
from nbpress._record.remote.transcript import Transcript

# ssh pastes the host and the user into a ProxyCommand, so they hold nothing that a shell reads.
_ADDRESS = re.compile(
    r"ssh://(?P<user>\w[\w.@+-]*@)?"
    r"(?:(?P<host>\w[\w.+-]*)|\[(?P<ipv6>[0-9a-fA-F:.]+)\])(?::(?P<port>[0-9]{1,5}))?/?"
)
# A terminal would echo and rewrite the bundle, and a config's RemoteCommand would replace ours.
_OPTIONS = ("-T", "-o", "RemoteCommand=none", "-o", "ConnectTimeout=20")
_SSH_ITSELF_FAILED = 255


class Ssh:
    starts_bare = False

    def __init__(self, address: str) -> None:
        if not (found := _ADDRESS.fullmatch(address)):
            cure = "write ssh://[USER@]HOST[:PORT], and put anything else in ~/.ssh/config"
            raise UsageError(Problem("record", "the ssh address is not valid", cure))
        self.name = address
        port = ["-p", found["port"]] if found["port"] else []
        self._destination = [*port, (found["user"] or "") + (found["host"] or found["ipv6"])]

    def run(self, bundle: Bundle, transcript: Transcript) -> None:
        transcript.display.stage("connecting")
        python = bundle.first_python
        home = "~/" if python.startswith("~/") else ""  # The one thing left to the login shell.
        remote = home + shlex.join([python.removeprefix(home), *BOOT])
        command = ["ssh", *_OPTIONS, *self._destination, remote]
        status = Pipe(command, transcript).run(bundle)
        if status == _SSH_ITSELF_FAILED and not transcript.has_started:
            cure = f"check that `{shlex.join(['ssh', *self._destination])}` works"
            cause = "ssh could not connect or log in"
            raise ProjectError(Problem(self.name, cause, cure, detail=transcript.chatter))
        check_ending(transcript, status, python)
