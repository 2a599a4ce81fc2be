"""Answers as kaggle 2.2.5 does, and runs a pushed notebook on this machine."""

import json
import shutil
import sys
from pathlib import Path

from service import FAULT, FOLDER, enter_machine, option

WORKING, STATUSES = FOLDER / "kaggle/working", FOLDER / "statuses"
LARGEST_NOTEBOOK = 2**20


def push(folder):
    metadata = json.loads((folder / "kernel-metadata.json").read_text())
    source = (folder / metadata["code_file"]).read_text()
    if FAULT == "quota":
        return print("Kernel push error: Maximum weekly GPU quota of 30.00 hours reached.")
    if len(source) > LARGEST_NOTEBOOK:
        sys.exit("400 Client Error: The kernel source must be less than 1 megabytes in size.")
    shutil.copytree(folder, FOLDER / "pushed")
    enter_machine(WORKING)
    if FAULT == "dataset":
        print("The following are not valid dataset sources and could not be added to the kernel:")
    if FAULT not in ("error", "slow", "offline", "dataset"):
        names = {}
        for cell in json.loads(source)["cells"]:
            exec("".join(cell["source"]), names)
    last = {"error": "ERROR", "slow": "RUNNING"}.get(FAULT, "COMPLETE")
    STATUSES.write_text(f"QUEUED RUNNING {last}")
    return print("Kernel version 1 successfully pushed.")


def status(ref):
    if FAULT == "offline":
        sys.exit("503 Server Error: Service Unavailable")
    now, *later = STATUSES.read_text().split()
    STATUSES.write_text(" ".join(later or [now]))
    print(f'{ref} has status "KernelWorkerStatus.{now}"')


print("Warning: Looks like you're using an outdated `kaggle` version")
if FAULT == "login":
    sys.exit("Authentication required to call the Kaggle API.")
match sys.argv[1:3]:
    case ["config", "view"]:
        print("Configuration values from ~/.kaggle\n- username: ada\n- path: None")
    case ["kernels", "push"]:
        push(Path(option("-p")))
    case ["kernels", "status"]:
        status(sys.argv[3])
    case ["kernels", "output"]:
        shutil.copytree(WORKING, option("-p"), dirs_exist_ok=True)
        Path(option("-p"), "run.log").write_text("Out of memory" if FAULT else "")
    case ["datasets", "create"]:
        shutil.copytree(option("-p"), FOLDER / "kaggle/input/project")
        print("Your private Dataset is being created.")
    case ["datasets", "status"]:
        print("ready", end="")
    case [_, "delete"]:
        print("deleted successfully")
    case _:
        sys.exit(2)
