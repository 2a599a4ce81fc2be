"""Turn the text after `--on` into a target."""

from __future__ import annotations

import re

from nbpress._base.errors import Problem, UsageError
from nbpress._project.schema import Hardware
from nbpress._record.remote.colab import Colab
from nbpress._record.remote.command import Command
from nbpress._record.remote.kaggle import Kaggle
from nbpress._record.remote.ssh import Ssh
from nbpress._record.remote.target import Target


def choose_target(address: str, hardware: Hardware) -> Target:
    if address.startswith("ssh://"):
        return Ssh(address)
    if address.startswith(("http://", "https://")):
        from nbpress._record.remote.jupyter import Jupyter  # Its network libraries load slowly.

        return Jupyter(address)
    if address.startswith("command:"):
        return Command(address)
    if address == "kaggle":
        return Kaggle(hardware)
    if address == "colab":
        return Colab(hardware)
    start = re.split(r"[?\s]", address)[0]  # The rest may hold a token.
    cure = "use ssh://HOST, command:PREFIX, https://HOST/PATH, kaggle, colab or here"
    raise UsageError(Problem("record", f'"{start}" is no target', cure))
