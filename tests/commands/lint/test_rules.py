"""Each rule's fixtures.

A file in fixtures/ holds cases. One starts with "=== pass", or "=== fail" and the findings in
order. "+++" starts a new cell, and "--- fixed" what --fix makes of it, if that is anything new.
"""

import inspect
import json
import re
from pathlib import Path

import pytest

from nbpress._commands.lint.rules import RULES
from support import code, notebook

FIXTURES = Path(__file__).parent / "fixtures"
CASES = [
    pytest.param(*case.split("\n", 1), id=f"{file.stem}-{number}")
    for file in sorted(FIXTURES.iterdir())
    for number, case in enumerate(file.read_text(encoding="utf-8").split("=== ")[1:], 1)
]
CONTEXT = [
    "# Title\n\n## 1. Set up\n\n## Results",
    code('load("loaded.csv")\ntable.to_csv("saved.csv")'),
]


@pytest.fixture(autouse=True)
def surroundings(folder):
    folder.write("docs/conf.py", "")
    folder.write("docs/other.ipynb", notebook("# Other\n\n## Part"))
    header = "---\njupyter:\n  jupytext:\n    formats: ipynb,md\n---\n\n"
    folder.write("docs/other.md", header + "# Other\n\n## Part\n")
    folder.write("docs/api.rst", "API\n===\n\n.. _a-label:\n\nFunctions\n---------\n")
    for name in ("docs/loss.png", "docs/badge.svg", "docs/my notes.txt", "logo.png", "lib.py"):
        folder.write(name, "")


def cells(text):
    return text.rstrip("\n").split("\n+++\n")


@pytest.mark.parametrize(("verdict", "body"), CASES)
def test_fixture(folder, lint, findings, verdict, body):
    typed, _, fixed = body.partition("--- fixed\n")
    folder.write("docs/case.ipynb", notebook(*CONTEXT, *cells(typed)))
    found = findings("docs/case.ipynb")
    assert [finding["rule"] for finding in found] == verdict.split()[1:]
    assert all(finding["cure"] and finding["fixable"] == bool(fixed) for finding in found)

    lint("--fix", "docs/case.ipynb", expect=int(bool(found) and not fixed))
    written = json.loads(folder.read("docs/case.ipynb"))["cells"][len(CONTEXT) :]
    assert [cell["source"] for cell in written] == cells(fixed or typed)


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_has_fixtures_that_pass_and_fail(rule):
    text = (FIXTURES / f"{rule}.txt").read_text(encoding="utf-8")
    assert "=== pass" in text
    assert re.search(rf"^=== fail .*{rule}", text, re.MULTILINE)


@pytest.mark.parametrize("rule", RULES)
def test_the_examples_in_an_explanation_are_true(folder, lint, findings, rule):
    explanation = lint("--explain", rule, expect=0).stdout
    assert inspect.getdoc(RULES[rule]) in explanation
    earlier = "![plot](loss.png)\n\n[issues]: https://example.org/issues"
    for kind, expected in (("wrong", True), ("right", False)):
        example = re.search(rf"^{kind}: (.*)", explanation, re.MULTILINE)[1]
        folder.write("docs/new.ipynb", notebook(*CONTEXT, earlier, example))
        rules = {finding["rule"] for finding in findings("docs/new.ipynb")}
        assert rule in rules if expected else not rules, example


@pytest.mark.parametrize(
    ("link", "cure"),
    [
        ("[a](othr.ipynb)", "other.ipynb"),
        ("[a](old/logo.ipynb)", "deep/logo.ipynb"),
        ("![a](Loss.PNG)", "loss.png"),
        ("[a](#Resuts)", "#Results"),
        ("[a](other.ipynb#Prat)", "#Part"),
        ("[a](e.org/b)", "https://e.org/b"),
    ],
)
def test_the_cure_for_something_missing_is_the_nearest_match(folder, findings, link, cure):
    folder.write("docs/deep/logo.ipynb", notebook("# Deep"))
    folder.write("docs/case.ipynb", notebook(*CONTEXT, link))
    assert [f["cure"] for f in findings("docs/case.ipynb")] == [f'did you mean "{cure}"?']
