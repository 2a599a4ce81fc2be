"""What counts as the same code, and what it imports."""

from __future__ import annotations

import ast
import functools
import re
import sys
import tokenize
import warnings
from collections.abc import Iterable

_IMPORT = re.compile(
    r"(?:^|;)[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import|import[ \t]+([^;#\n]+))", re.M
)
_LAYOUT = {tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT}


@functools.lru_cache(maxsize=4096)
def meaning(code: str, language: str = "python") -> str:
    """Return a key that ignores comments and layout; "" for a cell that does nothing.

    It depends on the Python version, so it is never stored.
    """
    as_text = "\n".join(line.rstrip() for line in code.strip().split("\n"))
    if language != "python":
        return as_text
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        lines = iter(code.splitlines(keepends=True))
        tokens = tokenize.generate_tokens(lambda: next(lines, ""))
        words = [token.string for token in tokens if token.string and token.type not in _LAYOUT]
        if not tree.body:
            return ""
        if words[-1:] == [";"]:  # A final semicolon hides the cell's result.
            return ast.dump(tree) + ";"
        return ast.dump(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError):
        return as_text


def imported_libraries(sources: Iterable[str]) -> list[str]:
    """Return the top-level modules that the code imports, other than the standard library's."""
    names = set()
    for source in sources:
        for module, modules in _IMPORT.findall(source):
            if module:  # As in "from a.b import c".
                names.add(module)
            else:  # As in "import a.b, c as d".
                names.update(re.findall(r"(?:^|,)\s*(\w+)", modules))
    if "jax" in names:
        names.add("jaxlib")
    return sorted(names - sys.stdlib_module_names)
