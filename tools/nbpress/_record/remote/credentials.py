"""Keep the tokens with which a target signs in out of messages, and off the other machine."""

from __future__ import annotations

import os
import re

from nbpress._agent.masking import Masker
from nbpress._agent.remote.project import TOKENS
from nbpress._agent.secret_values import secrets_of

_LABELLED_TOKEN = re.compile(r"""(?i)(bearer |token["']? ?[=:] ?["']?)[\w.~+/-]{12,}""")


def token_values() -> list[str]:
    return list(secrets_of((name, os.environ.get(name, "")) for name in TOKENS))


def hide_credentials(message: str) -> str:
    """Mask secrets, and what looks like a token: a client may show one from its own files."""
    return _LABELLED_TOKEN.sub(r"\1[token]", Masker.of().mask(message))


def environment_without_tokens() -> dict[str, str]:
    """Return our environment without the tokens, since `srun` and the like pass all of it on."""
    return {name: value for name, value in os.environ.items() if name not in TOKENS}
