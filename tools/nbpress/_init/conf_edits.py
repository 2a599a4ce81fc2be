"""Change conf.py's `extensions` and drop settings, leaving every other byte as it is."""

from __future__ import annotations

import ast
import codecs
import io
import tokenize
from collections.abc import Container, Iterable, Iterator

from nbpress._init.conf_values import ConfValues


def listed_extensions(conf: ConfValues) -> set[str]:
    """Return the extensions that conf.py may load, under whatever condition."""
    if "extensions" not in conf.computed:
        known = conf.values.get("extensions")
        return {str(name) for name in known} if isinstance(known, list) else set()
    displays = (node for node in ast.walk(conf.tree) if isinstance(node, ast.List | ast.Tuple))
    nodes = [*conf.statements["extensions"], *displays]
    return {str(string.value) for string in _strings(nodes)}


def _strings(roots: Iterable[ast.AST]) -> Iterator[ast.Constant]:
    for node in (node for root in roots for node in ast.walk(root)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node


class ConfEditor:
    def __init__(self, content: bytes, conf: ConfValues) -> None:
        self._conf = conf
        self._bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        # Edits replace items, so that the tree's line numbers stay true.
        self._lines = content.removeprefix(self._bom).splitlines(keepends=True)
        self._newline = b"\r\n" if b"\r\n" in content else b"\n"
        self._appended = b""
        text = b"\n".join(content.splitlines()).decode("utf-8-sig")
        tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
        self._comments = {t.start[0]: t.string for t in tokens if t.type == tokenize.COMMENT}
        quotes = [t.string[-1] for t in tokens if t.type == tokenize.STRING]
        self._quote = max("\"'", key=quotes.count)

    @property
    def content(self) -> bytes:
        body = b"".join(self._lines)
        is_open = self._appended and body and not body.endswith(b"\n")
        return self._bom + body + (self._newline if is_open else b"") + self._appended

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
        taken = {row for s in conf.tree.body if s not in own for row in _rows(s)}
        return (
            bool(own)
            and name not in conf.computed
            and not conf.is_read_elsewhere(name)
            and all(
                isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr)
                and taken.isdisjoint(_rows(statement))
                for statement in own
            )
        )

    def remove(self, name: str, moved: Container[str]) -> None:
        """Its comments stay, but for those that have `moved` to the settings."""
        for row in (row for statement in self._conf.statements[name] for row in _rows(statement)):
            comment = self._comments.get(row, "")
            stays = comment and comment not in moved
            self._lines[row - 1] = comment.encode() + self._newline if stays else b""

    def load_nbpress(self, instead_of: str | None) -> None:
        conf, name = self._conf, f"{self._quote}nbpress{self._quote}"
        statements = conf.statements.get("extensions", [])
        places = [string for string in _strings(statements) if string.value == instead_of]
        tests = (node for node in ast.walk(conf.tree) if isinstance(node, ast.Compare))
        is_tested = any(string.value == instead_of for string in _strings(tests))
        if len(places) == 1 and not is_tested and self._rename(places[0]):
            return
        match statements:
            case [ast.Assign(value=ast.List() as display)]:
                self._extend(display, name)
                return
            case [] if conf.has_star_import:
                inherited = f"globals().get({self._quote}extensions{self._quote}, [])"
                line = f"extensions = [*{inherited}, {name}]"
            case []:
                line = f"extensions = [{name}]"
            case _:
                line = f"extensions = [*extensions, {name}]"
        self._appended = line.encode() + self._newline

    def _rename(self, string: ast.Constant) -> bool:
        line, start = self._lines[string.lineno - 1], string.col_offset
        old = str(string.value).encode()
        if old not in line[start : string.end_col_offset]:
            return False
        self._lines[string.lineno - 1] = line[:start] + line[start:].replace(old, b"nbpress", 1)
        return True

    def _extend(self, display: ast.List, name: str) -> None:
        """Add a first member, which needs no comma after the present last one."""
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
