"""What an entry keeps of an environment variable's value.

A secret that is masked reaches no output, so it does not count and may be renewed. One that is too
short or ordinary to mask counts. Since it could be guessed from a plain digest, it gets a slow one.
"""

from __future__ import annotations

import functools
import hashlib
import os
from pathlib import Path

from nbpress._agent.secret_values import has_unmasked_part, without_private_parts
from nbpress._base.files import digest

_SLOW = "salted:"
_ROUNDS = 200_000


def state_of(name: str, root: Path, code: str = "") -> str | None:
    """Return a digest of the variable's value, or None if it is not set."""
    value = os.environ.get(name)
    if value is None:
        return None
    if has_unmasked_part(name, value, code):
        return _slow_digest(_portable(value, root), salt=os.urandom(16).hex())
    return digest(_portable(without_private_parts(name, value), root))


def still_holds(name: str, root: Path, state: str | None) -> bool:
    """Return True if the variable's present value is the one that `state_of` noted."""
    if state and is_guessable(state) and name in os.environ:
        salt = state.split(":")[1]
        return state == _slow_digest(_portable(os.environ[name], root), salt)
    return state == state_of(name, root)


def is_guessable(state: str | None) -> bool:
    """Return True if enough tries would find a secret from this state. Do not publish it."""
    return state is not None and state.startswith(_SLOW)


def _portable(value: str, root: Path) -> str:
    """Replace the project's root and the home folder, which differ between machines."""
    return value.replace(str(root), ".").replace(f"{Path.home()}{os.sep}", "~/")


@functools.cache
def _slow_digest(value: str, salt: str) -> str:
    found = hashlib.pbkdf2_hmac("sha256", os.fsencode(value), salt.encode(), _ROUNDS)
    return f"{_SLOW}{salt}:{found.hex()}"
