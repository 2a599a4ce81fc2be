"""A cell as a kernel gets it: its code, and what its markers ask for."""

from __future__ import annotations

from dataclasses import dataclass, field

from nbpress._notebook.removal import Removal
from nbpress._project.schema import Policy


@dataclass(frozen=True)
class Step:
    number: int
    code: str
    """Without its marker comments."""
    is_recorded: bool = False
    """Whether the page shows no run of this cell, but recorded or saved outputs, or none."""
    is_added: bool = False
    """Whether it is no cell, but sets a rehearsal's parameters after the cell with its number."""
    removal: Removal = field(default_factory=Removal)

    # Its markers.
    needs: str | None = None
    only: bool = False
    """Set by "needs tpu only": the cells after it are not recorded."""
    switch: str | None = None
    skip: bool = False
    must_raise: bool = False
    may_raise: bool = False
    no_rehearse: bool = False
    varies: bool = False

    # nbval's markers were written for tests, so they count only in a rehearsal.
    nbval_skip: bool = False
    nbval_raises: bool = False
    nbval_check: bool = False

    def allows_error(self, policy: Policy) -> bool:
        return self.must_raise or self.may_raise or bool(policy.allow_errors)
