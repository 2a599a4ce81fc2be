"""A Sphinx extension that writes the manual's reference from the code."""

from __future__ import annotations

import argparse
import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin, get_type_hints

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.docutils import ReferenceRole
from sphinx.util.typing import ExtensionMetadata

from nbpress._base import limits
from nbpress._cli import COMMANDS, build_parser
from nbpress._commands.lint.rules import RULES
from nbpress._project import schema

_TABLES = {
    "Top level": schema.Settings,
    "`[[policy]]`": schema.Policy,
    "`[hardware.NAME]`": schema.Hardware,
    "`[lint]`": schema.Lint,
    "`[sphinx]`": schema.SphinxValues,
}


def settings() -> Iterator[str]:
    for title, table in _TABLES.items():
        yield f"### {title}\n\n| Key | Default | Meaning |\n|---|---|---|"
        for field in schema.keys_of(table):
            hint, meaning = get_type_hints(table)[field.name], field.metadata["description"]
            if choices := _choices(hint):
                meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
            has_default = field.default not in (dataclasses.MISSING, None, (), "")
            default = f"`{json.dumps(field.default)}`" if has_default else "none"
            yield f"| {_indexed(field.name, 'setting')} | {default} | {meaning} |"
        yield ""


def _indexed(name: str, kind: str) -> str:
    return f"{{indexed}}`{name} <{kind}>`"


class _Indexed(ReferenceRole):
    """``{indexed}`stale <setting>` `` shows the name as code, and lists it in the index."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        anchor = f"index-{self.env.new_serialno('index')}"
        name = self.title.removeprefix("# nbpress: ")
        entry = ("single", f"{name} ({self.target})", anchor, "", None)
        return [addnodes.index(entries=[entry]), nodes.literal("", self.title, ids=[anchor])], []


def _choices(hint: Any) -> tuple[str, ...]:
    literals = (kind for kind in (hint, *get_args(hint)) if get_origin(kind) is Literal)
    return get_args(next(literals, None))


def commands() -> Iterator[str]:
    group = next(a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, summary in COMMANDS.items():
        yield f"```{{index}} single: {name} (command)\n```\n"
        yield f"### `nbpress {name}`\n\n{summary}\n\n| Argument | Meaning |\n|---|---|"
        for action in group.choices[name]._actions[1:]:
            value = action.metavar or ", ".join(action.choices or ())
            meaning = re.sub(r"(?<![`\w])(--[a-z-]+)", r"`\1`", action.help or "")
            yield f"| `{' '.join([*action.option_strings, value]).strip()}` | {meaning} |"
        yield ""


def rules() -> Iterator[str]:
    for name, rule in RULES.items():
        yield f"### `{name}`\n\n{inspect.getdoc(rule)}\n"


def size_limits() -> Iterator[str]:
    yield "| What | Limit |\n|---|---|"
    yield from (f"| {what} | {limit} |" for what, limit in limits.DESCRIBED.items())


def _fill_in(app: Sphinx, _docname: str, source: list[str]) -> None:
    for part in (settings, commands, rules, size_limits):
        if (comment := f"<!-- generated: {part.__name__} -->") in source[0]:
            source[0] = source[0].replace(comment, "\n".join(part()))
            app.env.note_reread()


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_role("indexed", _Indexed())
    app.connect("source-read", _fill_in)
    return {"parallel_read_safe": True}
