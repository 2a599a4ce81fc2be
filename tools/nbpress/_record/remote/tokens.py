"""Keep the keys to the targets out of bundles, child processes, messages and recordings."""

from __future__ import annotations

import os
import re

from nbpress._agent.remote.order import TOKENS

_SHORTEST = 12  # A shorter one, such as "secret", is also an ordinary word.
_LABELLED = re.compile(r"""(?i)(bearer |token["']? ?[=:] ?["']?)[\w.~+/-]{12,}""")


def token_values() -> list[str]:
    values = (os.environ.get(name, "").strip() for name in TOKENS)
    return [value for value in values if len(value) >= _SHORTEST]


def hide_tokens(text: str) -> str:
    for value in token_values():
        text = text.replace(value, "[token]")
    return text


def hide_credentials(message: str) -> str:
    """A client's error may also show a token from its own files, which we do not know."""
    return _LABELLED.sub(r"\1[token]", hide_tokens(message))


def environment_without_tokens() -> dict[str, str]:
    """`srun`, for one, hands its whole environment to the other machine."""
    return {name: value for name, value in os.environ.items() if name not in TOKENS}
