"""Change conf.py's `extensions` and drop settings, leaving every other byte as it is.

This module finds where a name is written. Only Sphinx knows its value.
"""

from __future__ import annotations

import ast
import io
import json
import tokenize
from collections.abc import Container, Iterable, Iterator

from nbpress._base.errors import Problem, UsageError
from nbpress._base.files import TextFile


def _strings(roots: Iterable[ast.AST]) -> Iterator[ast.Constant]:
    """Yield each string literal in these syntax trees."""
    for root in roots:
        for node in ast.walk(root):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node


class ConfEditor:
    def __init__(self, file: TextFile) -> None:
        self.file = file
        try:
            self._tree = ast.parse(file.text)
        except (SyntaxError, ValueError, RecursionError) as error:
            cause = f"not valid Python ({error})"
            raise UsageError(Problem(file.name, cause, "correct it")) from None
        # An edit replaces an item of this list and never adds one, so the syntax tree's line
        # numbers stay valid. The lines are bytes, since the tree counts columns in bytes.
        self._lines = file.saved_text.encode().splitlines(keepends=True)
        self._newline = file.newline.encode()
        self._appended = b""
        tokens = list(tokenize.generate_tokens(io.StringIO(file.text).readline))
        self._comments = {t.start[0]: t.string for t in tokens if t.type == tokenize.COMMENT}
        quotes = [t.string[-1] for t in tokens if t.type == tokenize.STRING]
        self._quote = max("\"'", key=quotes.count)

    @property
    def edited(self) -> TextFile:
        body = b"".join(self._lines)
        if self._appended and body and not body.endswith(b"\n"):
            body += self._newline
        return self.file.with_saved_text((body + self._appended).decode())

    def has_string(self, text: str) -> bool:
        return any(string.value == text for string in _strings([self._tree]))

    def statements(self, name: str) -> list[ast.stmt]:
        """Return the top-level statements in which the name occurs."""
        return [statement for statement in self._tree.body if name in _names_in(statement)]

    def place(self, name: str) -> str:
        statements = self.statements(name)
        if not statements:
            return self.file.name
        return f"{self.file.name}, line {statements[-1].lineno}"

    def is_spelled_out(self, name: str) -> bool:
        """Return True if the name occurs only in statements such as `name = ["a", "b"]`."""
        return all(_is_plain(statement, name) for statement in self.statements(name))

    @property
    def hides_conditionally(self) -> bool:
        """Which files Sphinx reads may depend on a branch that conf.py takes."""
        return any(map(self.has_condition, ("exclude_patterns", "include_patterns")))

    def has_condition(self, name: str) -> bool:
        """Return True if the name occurs in a statement that has several branches."""
        for statement in self.statements(name):
            for node in ast.walk(statement):
                if isinstance(node, ast.If | ast.IfExp | ast.Try | ast.Match):
                    return True
        return False

    def comments_by_string(self, name: str) -> dict[str, list[str]]:
        """Give each comment in a list to the string beside or below it, or else to the last."""
        statements = self.statements(name)
        strings = sorted(_strings(statements), key=lambda string: string.lineno)
        comments: dict[str, list[str]] = {}
        for row in _rows(statements):
            if strings and row in self._comments:
                owner = next((string for string in strings if string.lineno >= row), strings[-1])
                comments.setdefault(str(owner.value), []).append(self._comments[row])
        return comments

    def can_remove(self, name: str) -> bool:
        """Return True if the name is only set to constants, on lines that hold nothing else."""
        own = self.statements(name)
        if not own or not self.is_spelled_out(name):
            return False

        others = [statement for statement in self._tree.body if statement not in own]
        return set(_rows(own)).isdisjoint(_rows(others))

    def remove(self, name: str, moved: Container[str]) -> None:
        """Delete the statements that set `name`. Keep their comments, except the `moved` ones."""
        for row in _rows(self.statements(name)):
            comment = self._comments.get(row, "")
            stays = comment and comment not in moved
            self._lines[row - 1] = comment.encode() + self._newline if stays else b""

    def load_nbpress(self, instead_of: str) -> None:
        """Put "nbpress" in the renderer's place, or else beside it."""
        statements = self._statements_that_make("extensions")
        places = [string for string in _strings(statements) if string.value == instead_of]
        # Code such as `"nbsphinx" in extensions` must go on finding the old name.
        tests = [node for node in ast.walk(self._tree) if isinstance(node, ast.Compare)]
        is_tested = any(string.value == instead_of for string in _strings(tests))
        # From the right, so that one edit does not shift the next on its line.
        places.sort(key=lambda string: -string.col_offset)
        if places and not is_tested and all(map(self._rename, places)):
            return
        match statements:
            case [ast.Assign([ast.Name("extensions")], ast.List() as display)]:
                self._extend(display, self._quoted("nbpress"))
            case _:
                self.add_to_list("extensions", ["nbpress"])

    def _statements_that_make(self, name: str) -> list[ast.stmt]:
        """Return the statements that may change the name, since it was last set afresh."""
        found: list[ast.stmt] = []
        for statement in self.statements(name):
            if _assigns(statement, name) and _is_plain(statement, name):
                found = [statement]
            elif _assigns(statement, name) or not isinstance(statement, ast.Assign):
                found.append(statement)
        return found

    def add_to_list(self, name: str, members: list[str], reason: str = "") -> None:
        """Append a line such as `name = [*name, "member"]` to the end of conf.py."""
        items = [self._quoted(member) for member in members]
        if any(_assigns(statement, name) for statement in self._tree.body):
            items.insert(0, f"*{name}")
        else:  # A condition or an `import *` may still have set it.
            items.insert(0, f"*globals().get({self._quoted(name)}, [])")
        line = f"{name} = [{', '.join(items)}]" + (f"  # {reason}" if reason else "")
        self._appended += line.encode() + self._newline

    def _quoted(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=False) if self._quote == '"' else repr(text)

    def _rename(self, string: ast.Constant) -> bool:
        """Replace the text of a string literal with "nbpress". Return True if that worked."""
        line, start = self._lines[string.lineno - 1], string.col_offset
        old = str(string.value).encode()
        if old not in line[start : string.end_col_offset]:
            return False
        self._lines[string.lineno - 1] = line[:start] + line[start:].replace(old, b"nbpress", 1)
        return True

    def _extend(self, display: ast.List, name: str) -> None:
        """Insert the name at the front of the list, where no existing member needs a new comma."""
        first = display.elts[0] if display.elts else None
        if first:
            indent = self._lines[first.lineno - 1][: first.col_offset]
            if not indent.strip():  # The first member starts a line, so the new one gets its own.
                self._lines[display.lineno - 1] += indent + f"{name},".encode() + self._newline
                return
        line, inside = self._lines[display.lineno - 1], display.col_offset + 1
        added = (f"{name}, " if first else name).encode()
        self._lines[display.lineno - 1] = line[:inside] + added + line[inside:]


def _names_in(statement: ast.stmt) -> set[str]:
    """Return a statement's variables, imported names, and attributes as in `app.config.NAME`."""
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                names.add(name)
    return names


def _assigns(statement: ast.stmt, name: str) -> bool:
    match statement:
        case ast.Assign([ast.Name(target)]) | ast.AnnAssign(ast.Name(target), _, ast.expr()):
            return target == name
    return False


def _is_plain(statement: ast.stmt, name: str) -> bool:
    """Return True if the statement only sets or extends `name`, and with nothing but constants."""
    match statement:
        case (
            ast.Assign([ast.Name(target)], value)
            | ast.AnnAssign(ast.Name(target), _, ast.expr() as value)
            | ast.AugAssign(ast.Name(target), _, value)
            | ast.Expr(ast.Call(ast.Attribute(ast.Name(target), "append" | "extend"), [value]))
        ):
            has_variables = any(isinstance(node, ast.Name) for node in ast.walk(value))
            return target == name and not has_variables
    return False


def _rows(statements: Iterable[ast.stmt]) -> Iterator[int]:
    """Yield the number of each line of these statements."""
    for statement in statements:
        yield from range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
