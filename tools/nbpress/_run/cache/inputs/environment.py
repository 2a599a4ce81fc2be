"""The environment variables that a run read, or may have looked for."""

from __future__ import annotations

from nbpress._base.files import Json
from nbpress._run.cache import variable_states, variables
from nbpress._run.cache.inputs.present import Present, States
from nbpress._run.cache.usage import Usage


def note_variables(run: Usage) -> States:
    states = {}
    for name in sorted(variables.variables_read(run)):
        states[name] = variable_states.state_of(name, run.real_root, run.job.code)
    return states


def check_variable(now: Present, name: str, state: str | None) -> str | None:
    if variable_states.still_holds(name, now.real_root, state):
        return None
    return f"${name} changed"


def note_unset_variables(run: Usage) -> States:
    """Return the prefixes, such as "OMP_", of variables that the run may have sought unseen."""
    return {"all": {"prefixes": variables.unseen_prefixes(run), "except": sorted(run.job.env)}}


def check_unset_variables(now: Present, _name: str, state: Json) -> str | None:
    """Name a variable with one of the prefixes that is set now, and was not during the run."""
    known = {*now.inputs["variables"], *state["except"]}
    new = sorted(set(variables.starting_with(state["prefixes"])) - known)
    return f"${new[0]} changed" if new else None
