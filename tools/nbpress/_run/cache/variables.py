"""Which environment variables a run depends on."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable

from nbpress._run.cache.usage import Usage
from nbpress._run.job import Job

# Python itself and the C library read these, before or below anything that could be watched.
_ALWAYS = (
    *("LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY"),
    *("LC_NUMERIC", "LC_TIME", "PYTHONPATH", "PYTHONDEVMODE", "PYTHONHASHSEED", "PYTHONOPTIMIZE"),
    *("PYTHONUTF8", "PYTHONWARNINGS"),
)
_DEFAULT_LOCALE = ("c.utf-8", "c.utf8")  # Python takes it where none is set.
# Native libraries that no Python package is named after.
_NATIVE_PREFIXES = (
    *("ARROW_", "GDAL_", "HDF5_", "MKL_", "NPY_", "OMP_", "OPENBLAS_", "PROJ_", "TF_", "VECLIB_"),
)
# These describe the user, the terminal or the CI job. If they counted when a library reads them,
# no entry would hold on another machine.
_OF_THE_MACHINE = re.compile(
    r"HOME\w*|USER\w*|LOGNAME|LNAME|HOSTNAME|COMPUTERNAME|SHELL|COMSPEC|PATH|PATHEXT|(OLD)?PWD"
    r"|TMP|TE?MPDIR|TEMP|(LOCAL)?APPDATA|PROGRAM\w+|SYSTEM\w+|WINDIR|(DY)?LD_\w+|MPLCONFIGDIR"
    r"|\w*TERM(_\w+)?|(NO_|FORCE_|CLI)COLOR\w*|(WAYLAND_)?DISPLAY|PAGER|EDITOR|MPLBACKEND"
    r"|\w+_PROXY|SSL_CERT_\w+|\w+_CA_BUNDLE|CI|TF_BUILD|VIRTUAL_ENV\w*|PYTHON\w*|IPYTHON\w*"
    r"|(ACTIONS|BUILD|BUILDKITE|CI|CIRCLE|GITHUB|GITLAB|JENKINS|RUNNER|TRAVIS)(_\w+)?"
    r"|READTHEDOCS\w*|(CONDA|COV|COVERAGE|GIT|JPY|JUPYTER|NBPRESS|PIP|PYTEST|SSH|UV|VSCODE|XDG)_\w+",
    re.IGNORECASE,
)
_IN_SHELL = re.compile(r"(?:\$\{?|%env +|printenv +)([A-Za-z_]\w*)")
_COPIES_ENVIRONMENT = re.compile(r"\benviron\b(?:\.(?:copy|items|keys)\(|(?![.\[]))")
_QUOTED_NAME = re.compile(r"""["']([A-Z][A-Z\d_]+)["']""")
_SET_BY_SHELLS = {"PWD", "OLDPWD", "SHLVL", "_"}
_COMPILED = (".so", ".pyd")


def watched_variables(job: Job) -> dict[str, str]:
    """Return the variables that count for the job whether or not it is seen to read them."""
    patterns = [*job.watch_env, *_ALWAYS]
    watched = {}
    for name, value in os.environ.items():
        is_watched = any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
        if is_watched and value.lower() not in _DEFAULT_LOCALE:
            watched[name] = value
    return watched


def variables_read(run: Usage) -> set[str]:
    """Return the names of the variables that the run read, or may have read unseen."""
    names = set(run.seen.variables)
    of_libraries = run.seen.library_variables.difference(_ALWAYS)
    names.update(name for name in of_libraries if not _OF_THE_MACHINE.fullmatch(name))
    # No hook sees a read by a shell, or from a copy of `os.environ`, so go by the text.
    for code in (run.job.code, *run.texts((".sh", "Makefile"))):
        mentioned = set(_IN_SHELL.findall(code))
        if _COPIES_ENVIRONMENT.search(code):
            mentioned.update(_QUOTED_NAME.findall(code))
        names |= mentioned - _SET_BY_SHELLS
    names.update(starting_with(unseen_prefixes(run)))
    return names - run.job.env.keys()


def unseen_prefixes(run: Usage) -> list[str]:
    """Return the prefixes, such as "POLARS_", of variables that the run may have read unseen.

    No hook sees what a compiled package reads, or what one picks from the whole environment.
    """
    prefixes = {*_NATIVE_PREFIXES, *run.seen.variable_prefixes}
    for name, file in run.seen.modules.items():
        if "." in name and file.endswith(_COMPILED):
            package = name.partition(".")[0]
            prefixes.add(f"{package.upper()}_")
    return sorted(prefixes)


def starting_with(prefixes: Iterable[str]) -> list[str]:
    """Return the variables that are set now and begin with one of the prefixes."""
    wanted = tuple(prefixes)
    return [n for n in os.environ if n.startswith(wanted) and not _OF_THE_MACHINE.fullmatch(n)]
