"""Guess how long a job takes, so that no long one starts last and leaves the other cores idle."""

from __future__ import annotations

import re

from nbpress._run.job import Job

_SECONDS_TO_START = 1.0
_SECONDS_PER_CELL = 0.05
_SECONDS_PER_CHARACTER = 0.0002
# What takes time is repetition, however little code asks for it.
_SECONDS_PER_SIGN = [
    (r"%timeit\b(?!.* -n)", 6.0),  # It repeats for about that long, whatever it times.
    (r"%timeit\b.* -n|%time\b|\btimeit\.", 1.0),
    (r"^\s*(?:for|while)\b.*(?:epoch|step|batch|iter|tqdm|trange)", 3.0),
    (r"\.(?:fit|train|sample|minimize|solve)\(", 1.5),
    (r"^\s*[!%](?:pip|conda|uv|apt|wget|curl|git clone)\b|download|load_dataset|fetch_", 3.0),
    (r"^\s*(?:import|from) (?:tensorflow|torch|keras|jax|transformers|sklearn|pymc)\b", 0.5),
    (r"^\s*(?:for|while)\b|\bplt\.(?:show|subplots|figure)\(|\bjit\b", 0.2),
]
_SLEEP = re.compile(r"\bsleep[( ](\d+(?:\.\d+)?)")


def guess_seconds(job: Job) -> float:
    """Only the order of the answers matters."""
    code = job.code
    size = _SECONDS_PER_CELL * len(job.steps) + _SECONDS_PER_CHARACTER * len(code)
    signs = sum(s * len(re.findall(sign, code, re.MULTILINE)) for sign, s in _SECONDS_PER_SIGN)
    return _SECONDS_TO_START + size + signs + sum(map(float, _SLEEP.findall(code)))
