import json

import pytest

from nbpress._cli import main
from support import Outcome


@pytest.fixture
def lint(folder, monkeypatch, capsys):
    """Run `nbpress lint` in the folder, without the cost of a new process."""
    monkeypatch.chdir(folder.root)

    def run(*arguments, expect=None):
        outcome = Outcome(main(["lint", *arguments]), *capsys.readouterr())
        assert expect is None or outcome.status == expect, outcome.text
        return outcome

    return run


@pytest.fixture
def findings(lint):
    def run(*arguments):
        report = json.loads(lint("--json", *arguments).stdout)
        assert not report["errors"]
        return report["findings"]

    return run
