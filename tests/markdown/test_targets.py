"""Which file is suggested for a path that names none."""

import pytest

from nbpress._markdown.targets import nearest_file

FILES = ["expression-tree.png", "solvers.ipynb", "results.csv", "meshes.md"]


@pytest.mark.parametrize(
    ("typed", "suggested"),
    [
        ("expression-tree.ipynb", None),
        ("results.ipynb", None),
        ("solvers.png", None),
        ("expression-tree.pdf", None),
        ("solver.ipynb", "solvers.ipynb"),
        ("solvers.ipnb", "solvers.ipynb"),
        ("meshe.md", "meshes.md"),
        ("expression-tree.svg", "expression-tree.png"),
        ("result.csv", "results.csv"),
    ],
)
def test_a_suggestion_is_of_the_kind_that_was_asked_for(tmp_path, typed, suggested):
    files = [tmp_path / name for name in FILES]
    for file in files:
        file.touch()
    assert nearest_file(typed, tmp_path, files) == suggested
