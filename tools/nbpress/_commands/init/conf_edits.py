"""Change conf.py's `extensions` and drop settings, leaving every other byte as it is."""

from __future__ import annotations

import ast
import io
import json
import tokenize
from collections.abc import Container, Iterable, Iterator

from nbpress._base.files import TextFile
from nbpress._project.sphinx_conf import UNSET, Conf


def _strings(roots: Iterable[ast.AST]) -> Iterator[ast.Constant]:
    for node in (node for root in roots for node in ast.walk(root)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node


class ConfEditor:
    def __init__(self, file: TextFile, conf: Conf) -> None:
        self._file, self._conf = file, conf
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
        is_open = self._appended and body and not body.endswith(b"\n")
        whole = body + (self._newline if is_open else b"") + self._appended
        return self._file.with_saved_text(whole.decode())

    def comments_by_string(self, name: str) -> dict[str, list[str]]:
        """Give each comment in a list to the string beside or below it, or else to the last."""
        statements = self._conf.statements[name]
        strings = sorted(_strings(statements), key=lambda string: string.lineno)
        comments: dict[str, list[str]] = {}
        for row in (row for statement in statements for row in _rows(statement)):
            if strings and row in self._comments:
                owner = next((string for string in strings if string.lineno >= row), strings[-1])
                comments.setdefault(str(owner.value), []).append(self._comments[row])
        return comments

    def can_remove(self, name: str) -> bool:
        conf = self._conf
        own = conf.statements.get(name, [])
        others = [statement for statement in conf.tree.body if statement not in own]
        taken = {row for statement in others for row in _rows(statement)}
        elsewhere = (node for statement in others for node in ast.walk(statement))
        return (
            bool(own)
            and not conf.is_computed(name)
            and not any(isinstance(node, ast.Name) and node.id == name for node in elsewhere)
            and all(
                isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr)
                and len(getattr(statement, "targets", ())) < 2
                and taken.isdisjoint(_rows(statement))
                for statement in own
            )
        )

    def remove(self, name: str, moved: Container[str]) -> None:
        """Delete the statements that set `name`. Keep their comments, except the `moved` ones."""
        for row in (row for statement in self._conf.statements[name] for row in _rows(statement)):
            comment = self._comments.get(row, "")
            stays = comment and comment not in moved
            self._lines[row - 1] = comment.encode() + self._newline if stays else b""

    def load_nbpress(self, instead_of: str | None) -> None:
        conf = self._conf
        statements = conf.statements.get("extensions", [])
        places = [string for string in _strings(statements) if string.value == instead_of]
        tests = (node for node in ast.walk(conf.tree) if isinstance(node, ast.Compare))
        is_tested = any(string.value == instead_of for string in _strings(tests))
        # From the right, so that one edit does not shift the next on its line.
        places.sort(key=lambda string: -string.col_offset)
        is_listed = instead_of in conf.extensions
        if places and is_listed and not is_tested and all(map(self._rename, places)):
            return
        match statements:
            case [ast.Assign(value=ast.List() as display)]:
                self._extend(display, self._quoted("nbpress"))
            case _:
                self.add_to_list("extensions", ["nbpress"])

    def add_to_list(self, name: str, members: list[str], reason: str = "") -> None:
        """Append a statement, which holds however conf.py arrived at the list."""
        before, items = self._conf.guess(name), [self._quoted(member) for member in members]
        if UNSET not in before.values:
            items.insert(0, f"*{name}")
        elif not before.is_certain:
            items.insert(0, f"*globals().get({self._quoted(name)}, [])")
        line = f"{name} = [{', '.join(items)}]" + (f"  # {reason}" if reason else "")
        self._appended += line.encode() + self._newline

    def _quoted(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=False) if self._quote == '"' else repr(text)

    def _rename(self, string: ast.Constant) -> bool:
        line, start = self._lines[string.lineno - 1], string.col_offset
        old = str(string.value).encode()
        if old not in line[start : string.end_col_offset]:
            return False
        self._lines[string.lineno - 1] = line[:start] + line[start:].replace(old, b"nbpress", 1)
        return True

    def _extend(self, display: ast.List, name: str) -> None:
        """Insert the name at the front of the list, where no existing member needs a new comma."""
        first = display.elts[0] if display.elts else None
        if first and not (indent := self._lines[first.lineno - 1][: first.col_offset]).strip():
            added = indent + f"{name},".encode() + self._newline
            self._lines[display.lineno - 1] += added
            return
        line, inside = self._lines[display.lineno - 1], display.col_offset + 1
        added = (f"{name}, " if first else name).encode()
        self._lines[display.lineno - 1] = line[:inside] + added + line[inside:]


def _rows(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
