"""The agent is sent to other machines, which may have an older Python and no nbpress."""

import ast
import sys
from pathlib import Path

from nbpress import _agent as agent


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_bytes(), feature_version=(3, 10))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_it_needs_only_the_standard_library_of_python_3_10_and_what_ipykernel_brings():
    folder, standard = Path(agent.__path__[0]), sys.stdlib_module_names - {"tomllib"}
    others = {
        (file.relative_to(folder).as_posix(), name)
        for file in folder.rglob("*.py")
        for name in imports_of(file)
        if name not in standard
    }
    assert others == {("remote/kernel.py", "jupyter_client")}
