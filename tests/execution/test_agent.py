"""The agent is sent to other machines, which may have an older Python and no nbpress."""

import ast
import sys
from pathlib import Path

from nbpress._kernel import agent


def test_it_needs_only_the_standard_library_of_python_3_10():
    imported = set()
    for file in Path(agent.__path__[0]).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes(), feature_version=(3, 10))):
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert "os" in imported
    assert imported <= sys.stdlib_module_names - {"tomllib"}
