"""`nbpress init`."""

from __future__ import annotations

import argparse
import difflib
import shlex
from pathlib import Path

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import decode, relative, write_atomically
from nbpress._init.proposal import Proposal
from nbpress._init.propose import propose


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="FOLDER",
        help="The project, or the folder of its conf.py. Default: the working directory.",
    )
    parser.add_argument(
        "--write", action="store_true", help="Apply the changes instead of only showing them."
    )
    parser.add_argument(
        "--record-saved",
        action="store_true",
        help="Turn saved outputs into unverified recordings, which go stale if the code changes.",
    )


def run(options: argparse.Namespace) -> int:
    if not options.folder.is_dir():
        cure = "give the folder of the project, or create it"
        raise UsageError(Problem(str(options.folder), "this is not a folder", cure))
    proposal = propose(options.folder.resolve(), options.record_saved)
    has_changes = bool(proposal.files or proposal.recordings)
    if options.write:
        _apply(proposal)
    else:
        _show(proposal)
    for heading, problems in (("Not carried over", proposal.losses), ("To do", proposal.chores)):
        if problems:
            print(f"\n{heading}:", *(f"- {problem}" for problem in problems), sep="\n")
    docs = relative(proposal.docs, Path.cwd())
    if not has_changes:
        print("nothing to change")
    elif options.write:
        build = shlex.join(["sphinx-build", docs, f"{docs}/_build/html"])
        print(f"\nAdd nbpress to the requirements of your docs, and run `{build}`.")
    else:
        print("\nNothing was changed; add --write to apply this.")
    return 0


def _show(proposal: Proposal) -> None:
    for path, content in proposal.files.items():
        name = relative(path, proposal.root)
        old = decode(path.read_bytes(), name).splitlines() if path.is_file() else []
        new = decode(content, name).splitlines()
        lines = difflib.unified_diff(old, new, name if old else "/dev/null", name, lineterm="")
        print(*lines, sep="\n")
    for target, recording in proposal.recordings:
        print(f"would write {target.name} ({recording.hardware_text})")


def _apply(proposal: Proposal) -> None:
    for target, recording in proposal.recordings:
        print(target.write(recording))
    for path, content in proposal.files.items():
        write_atomically(path, content)
        print(f"wrote {relative(path, proposal.root)}")
