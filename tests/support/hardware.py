"""Hardware for tests: settings that need no JAX, and a mock of `nvidia-smi`."""

import os

import pytest

GPU_SETTINGS = """
[hardware.gpu]
rehearse = { WHERE = "rehearsal" }
"""
UNRECORDED = f'stale = "warn"\n{GPU_SETTINGS}'
"""Under these settings, `nbpress run` passes a rehearsal that has no recording yet."""


def mock_gpus(folder, count=1):
    """Return the variables under which the probe finds mock GPUs."""
    if os.name != "posix":
        pytest.skip("the mock of nvidia-smi needs a POSIX shell")
    program = folder.write("bin/nvidia-smi", "#!/bin/sh\n" + "echo Mock card\n" * count)
    program.chmod(0o755)
    visible = ",".join(map(str, range(count)))
    return {
        "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": visible,
    }
