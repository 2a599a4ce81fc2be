"""What a project's conf.py sets, told without running it.

Literals, `+=` and `append` are read from its text. For a value that conf.py computes, the commands
use what the last build found.
"""

from __future__ import annotations

import ast
import contextlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import dump_json, file_digest, read_text, write_to_cache

DOCS_FOLDERS = ("docs", "doc", "docs/source", "doc/source", "source")

UNSET = object()
"""Among a name's values, stands for a way through conf.py that does not assign it."""
_ANY_NAME = "*"
"""After `exec`, or `import *` from a module that we cannot read, any name may have been set."""
_MOST_VALUES = 16
_LONGEST = 10_000  # A few lines of `a = a + a` would otherwise fill the memory.


def find_docs(root: Path) -> Path | None:
    folders = (root / name for name in (*DOCS_FOLDERS, "."))
    return next((folder for folder in folders if (folder / "conf.py").is_file()), None)


def patterns(conf: Mapping[str, Any], name: str, default: Sequence[str] = ()) -> list[str]:
    value = conf.get(name)
    return [str(item) for item in (value if isinstance(value, list | tuple | set) else default)]


def known_values(path: Path, note: Path) -> dict[str, Any]:
    """Return the literals of conf.py, and the computed values in the `note` of the last build."""
    values = Conf(path).values if path.is_file() else {}
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        noted = json.loads(note.read_bytes())
        if noted["conf.py"] == file_digest(path):
            values |= noted["values"]
    return values


def note_computed(path: Path, note: Path, found: Mapping[str, Any]) -> None:
    """Save those of the values that a build `found` which the text of conf.py does not tell."""
    with contextlib.suppress(ProjectError):  # With `sphinx-build -c`, conf.py is elsewhere.
        conf = Conf(path)
        # Sorted, so that a list which was made from a set is the same in the next build.
        values = {
            name: sorted(map(str, value)) if isinstance(value, Collection) else bool(value)
            for name, value in found.items()
            if conf.is_computed(name)
        }
        if values:
            data = dump_json({"conf.py": file_digest(path), "values": values})
            write_to_cache(note.parent, note, data)


@dataclass(frozen=True)
class Guess:
    values: tuple[Any, ...]
    """One for each way through the conditions, the likeliest first."""
    is_open: bool = False
    """Only running conf.py could tell: the value may be another, or have more members."""

    @property
    def is_certain(self) -> bool:
        return len(self.values) == 1 and not self.is_open

    def opened(self) -> Guess:
        return Guess(self.values, is_open=True)


_UNKNOWN = Guess((), is_open=True)
_Names = dict[str, Guess]


class Conf:
    def __init__(self, path: Path, follows_imports: bool = True) -> None:
        self._path, self._follows_imports = path, follows_imports
        self._names: _Names = {}
        self.statements: dict[str, list[ast.stmt]] = {}
        """The top-level statements that may change each name."""
        try:
            self.tree = ast.parse(read_text(path, str(path)))
            for statement in self.tree.body:
                before = dict(self._names)
                self._follow(statement, self._names)
                for name in {*_names_changed_in(statement), *self._names.keys() - before.keys()}:
                    self.statements.setdefault(name, []).append(statement)
        except (SyntaxError, ValueError, RecursionError) as error:
            cause = f"not valid Python ({error})"
            raise UsageError(Problem(str(path), cause, "correct it")) from None
        for statement in self.tree.body:
            for name in set(_names_changed_by_functions(statement)):
                self._names[name] = self.guess(name).opened()
                self.statements.setdefault(name, []).append(statement)
        self.values: dict[str, Any] = {
            name: guess.values[0]
            for name, guess in self._names.items()
            if guess.values and guess.values[0] is not UNSET
        }
        """The likeliest value of each name."""

    def guess(self, name: str) -> Guess:
        return _look_up(name, self._names)

    def is_computed(self, name: str) -> bool:
        return not self.guess(name).is_certain

    @property
    def may_set_any_name(self) -> bool:
        return _ANY_NAME in self._names

    def strings_in(self, name: str) -> set[str]:
        """Return every string that may be part of a value, under whatever condition."""
        nodes = (node for line in self.statements.get(name, []) for node in ast.walk(line))
        found = [node.value for node in nodes if isinstance(node, ast.Constant)]
        for value in self.guess(name).values:
            found += value if isinstance(value, list | dict) else [value]
        return {member for member in found if isinstance(member, str)}

    @property
    def extensions(self) -> set[str]:
        """The extensions that conf.py may load, under whatever condition."""
        if self.is_computed("extensions"):
            return {name for text in self.strings_in("extensions") for name in text.split()}
        return set(patterns(self.values, "extensions"))

    def _follow(self, statement: ast.stmt, names: _Names) -> None:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                names[name] = _evaluate(value, names)
            case ast.AugAssign(ast.Name(name) as target, ast.Add(), value) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(name) as target, "extend"), [value])
            ):
                names[name] = _added(_evaluate(target, names), _evaluate(value, names))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name) as target, "append"), [value])):
                names[name] = _added(_evaluate(target, names), _evaluate(ast.List([value]), names))
            case ast.If(_, body, otherwise):
                # Most conditions test for a variable or a tag, so `else` is the likelier branch.
                self._follow_any([otherwise, body], names)
            case ast.Try(body, handlers, otherwise, []):
                self._follow_any([body + otherwise, *(handler.body for handler in handlers)], names)
            case ast.ImportFrom(str(module), aliases) if other := self._own_module(module):
                for alias in aliases:
                    if alias.name == "*":
                        names.update(other._names)
                    else:
                        names[alias.asname or alias.name] = other._names.get(alias.name, _UNKNOWN)
            case _:
                changed = set(_names_changed_in(statement))
                for name in changed | (names.keys() if _ANY_NAME in changed else set()):
                    names[name] = _look_up(name, names).opened()

    def _follow_any(self, branches: list[list[ast.stmt]], names: _Names) -> None:
        outcomes = [dict(names) for _ in branches]
        for branch, outcome in zip(branches, outcomes, strict=True):
            for statement in branch:
                self._follow(statement, outcome)
        for name in {name for outcome in outcomes for name in outcome}:
            names[name] = _either(*(_look_up(name, outcome) for outcome in outcomes))

    def _own_module(self, module: str) -> Conf | None:
        """Shared settings lie beside conf.py, or one folder up in a project with several sites."""
        for folder in self._path.parents[:2] if self._follows_imports else ():
            with contextlib.suppress(ProjectError):
                return Conf(folder / f"{module.replace('.', '/')}.py", follows_imports=False)
        return None


def _look_up(name: str, names: _Names) -> Guess:
    return names.get(name, Guess((UNSET,), is_open=_ANY_NAME in names))


def _either(*guesses: Guess) -> Guess:
    values: list[Any] = []
    for guess in guesses:
        values += [value for value in guess.values if value not in values]
    is_open = len(values) > _MOST_VALUES or any(guess.is_open for guess in guesses)
    return Guess(tuple(values[:_MOST_VALUES]), is_open)


def _evaluate(expression: ast.expr, names: _Names) -> Guess:
    """Lists, tuples and sets all become lists. Members that are not literals are left out."""
    match expression:
        case ast.Constant(value):
            return Guess((value,))
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return Guess((-number,))
        case ast.Name(name):
            guess = names.get(name, _UNKNOWN)
            return Guess(tuple(v for v in guess.values if v is not UNSET), guess.is_open)
        case ast.IfExp(_, body, otherwise):
            return _either(_evaluate(otherwise, names), _evaluate(body, names))
        case ast.BinOp(left, ast.Add(), right):
            return _added(_evaluate(left, names), _evaluate(right, names))
        case ast.BinOp(left, ast.Mult(), right):  # As in `timeout = 5 * 60`.
            match _evaluate(left, names), _evaluate(right, names):
                case Guess((int(a),), False), Guess((int(b),), False) if abs(a * b) < 1e9:
                    return Guess((a * b,))
        case ast.Starred(members):
            return _evaluate(members, names)
        case ast.List(members) | ast.Tuple(members) | ast.Set(members):
            whole = Guess(([],))
            for member in members:
                part = _evaluate(member, names)
                if not isinstance(member, ast.Starred):
                    part = Guess(tuple([value] for value in part.values), part.is_open)
                whole = _added(whole, part)
            return whole
        case ast.Dict(keys, members):
            # An entry counts whole or not at all: a custom format needs its reader.
            known = {
                key.value: guess.values[0]
                for key, member in zip(keys, members, strict=True)
                if isinstance(key, ast.Constant) and (guess := _evaluate(member, names)).is_certain
            }
            return Guess((known,), is_open=len(known) < len(keys))
    return _UNKNOWN


def _added(left: Guess, right: Guess) -> Guess:
    """Join two lists. If one is unknown, the members of the other still count."""
    lefts, rights = ([v for v in side.values if isinstance(v, list)] for side in (left, right))
    if not (lefts or rights):
        return _UNKNOWN
    sums = [one + other for one in lefts or [[]] for other in rights or [[]]]
    is_open = left.is_open or right.is_open or not (lefts and rights)
    return _either(*(Guess((v,), is_open) if len(v) <= _LONGEST else _UNKNOWN for v in sums))


def _names_changed_in(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef() | ast.Lambda():
            return
        case (
            ast.Name(id=name, ctx=ast.Store() | ast.Del())
            | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del())
            | ast.Expr(ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
        ):
            yield name
        # Many a conf.py runs a file such as version.py, which holds no settings.
        case ast.Call(ast.Name(id="exec"), [code]) if "version" not in ast.unparse(code).lower():
            yield _ANY_NAME
        case ast.Call(ast.Name(id="globals" | "locals")):
            yield _ANY_NAME
        case ast.alias(name=name, asname=alias):
            yield alias or name
    for child in ast.iter_child_nodes(node):
        yield from _names_changed_in(child)


def _names_changed_by_functions(statement: ast.stmt) -> Iterator[str]:
    """Find changes such as `app.config.NAME = ...` in `setup`, which Sphinx calls later."""
    for node in ast.walk(statement):
        match node:
            case ast.Global(names):
                yield from names
            case (
                ast.Attribute(owner, name, ast.Store())
                | ast.Subscript(owner, ast.Constant(str(name)), ast.Store())
                | ast.Call(ast.Attribute(ast.Attribute(owner, name), "append" | "extend"))
            ) if ast.unparse(owner).endswith(("config", "cfg", "globals()")):
                yield name
            case ast.Call(ast.Attribute(ast.Name(id=name), "append" | "extend")) if isinstance(
                statement, ast.FunctionDef
            ):
                yield name
