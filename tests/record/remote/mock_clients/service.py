"""The mocks of `kaggle` and `colab` work in the folder MOCK_SERVICE, and fail by MOCK_FAULT."""

import json
import os
import sys
from pathlib import Path

FOLDER = Path(os.environ["MOCK_SERVICE"])
FAULT = os.environ.get("MOCK_FAULT", "")

with (FOLDER / "calls.jsonl").open("a") as calls:
    print(json.dumps([Path(sys.argv[0]).stem, *sys.argv[1:]]), file=calls)


def option(flag):
    return sys.argv[sys.argv.index(flag) + 1]


def enter_machine(folder):
    """Take on the variables of the service's machine."""
    variables = json.loads((FOLDER / "variables.json").read_text())
    os.environ.clear()
    os.environ.update(variables)
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
