"""The smallest Sphinx project, for a folder that has none."""

from __future__ import annotations

import json
from pathlib import Path

from nbpress._base import globs
from nbpress._base.errors import Problem
from nbpress._base.files import TextFile, dump_json, relative
from nbpress._commands.init.proposal import Proposal
from nbpress._commands.init.settings_file import SettingsFile
from nbpress._notebook.model import Cell, to_json

_CONF = """\
project = {name}
extensions = ["nbpress"]
exclude_patterns = ["_build"]
"""
_INDEX = """\
Contents
========

.. toctree::
   :glob:
   :maxdepth: 1

   **
"""
_EXAMPLE = [
    Cell("markdown", "# Example\n\nThe build runs this notebook and shows its outputs."),
    Cell("code", "sum(range(10))"),
]
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def scaffold(settings: SettingsFile, proposal: Proposal) -> None:
    root, docs = proposal.root, proposal.docs
    settings.set_default("renderer", "nbsphinx")
    notebooks = [path for path in globs.walk(root) if path.suffix == ".ipynb"]
    loose = [path for path in notebooks if path.parent == root != docs]
    outside = (path for path in notebooks if not path.is_relative_to(docs) and path not in loose)
    if folders := sorted({path.relative_to(root).parts[0] for path in outside}):
        settings.set_default("mount", {folder: folder for folder in folders})
    for path in loose:
        cure = f"move it to {relative(docs, root)}/ or to a mounted folder"
        proposal.chores.append(Problem(path.name, "it is outside the site", cure))
    if notebooks == loose:
        example = dump_json(to_json(_EXAMPLE, {"kernelspec": _KERNEL}))
        _create(proposal, docs / "example.ipynb", example)
        proposal.modes["run"] += 1  # It is not on disk yet when the others are counted.
    if not any(docs.glob("index.*")):
        _create(proposal, docs / "index.rst", _INDEX.encode())
    name = json.dumps(root.name, ensure_ascii=False)
    _create(proposal, docs / "conf.py", _CONF.format(name=name).encode())


def _create(proposal: Proposal, path: Path, content: bytes) -> None:
    if not path.exists():
        proposal.change(None, TextFile(path, relative(path, proposal.root), content))
