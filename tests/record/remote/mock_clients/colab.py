"""Answers as google-colab-cli 0.7.5 does, and runs a notebook on this machine."""

import json
import sys
from pathlib import Path

from service import FAULT, FOLDER, enter_machine, option

SESSION = FOLDER / "billed"


def execute(path):
    """It goes on after an error, exits 0, and saves the outputs beside the notebook."""
    import IPython.display

    def display(data, raw):
        cell["outputs"].append({"output_type": "display_data", "data": data, "metadata": {}})

    IPython.display.display = display
    notebook, names = json.loads(path.read_text()), {}
    enter_machine(FOLDER / "content")
    for cell in notebook["cells"]:
        try:
            exec("".join(cell["source"]), names)
        except Exception as error:
            shown = {"ename": type(error).__name__, "evalue": str(error), "traceback": []}
            cell["outputs"].append({"output_type": "error", **shown})
    path.with_name(f"{path.stem}_output.ipynb").write_text(json.dumps(notebook))


history = Path.home() / ".config/colab-cli/history" / f"{option('-s')}.jsonl"
history.parent.mkdir(parents=True, exist_ok=True)
history.touch()

match sys.argv[1], FAULT:
    case "new", "quota":
        sys.exit("[colab] Backend rejected accelerator 'T4'.")
    case "new", _:
        SESSION.touch()
    case "exec", "lost":
        sys.exit("[colab] Session appears to be lost (404/401). token=ya29.a0AfB_byC1234567890")
    case "exec", _:
        execute(Path(option("-f")))
    case "stop", "unstoppable":
        sys.exit("503 Service Unavailable")
    case "stop", _:
        print("[colab] Session terminated." if SESSION.exists() else "[colab] Session not found.")
        SESSION.unlink(missing_ok=True)
    case _:
        sys.exit(2)
