"""Other machines for tests: real servers on this one's loopback, each with a mock GPU."""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import Folder, code, notebook

PYTHON = os.environ.get("NBPRESS_TEST_REMOTE_PYTHON", sys.executable)
"""`nox -s machines` names a Python 3.10 that has only ipykernel."""
RECORDING = "docs/recordings/a/gpu.json"
TOKEN = "throwaway-0123456789abcdef"
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Machine(Folder):
    """The folders and variables that make a process look as if it ran somewhere else."""

    def __init__(self, root):
        if os.name != "posix":
            pytest.skip("the other machine needs a POSIX shell")
        super().__init__(root)
        self.program("nvidia-smi", "echo Mock card")
        self.program("python3", f'exec "{PYTHON}" "$@"')
        for name in ("tmp", "home"):
            (self / name).mkdir()
        self.variables = {
            "PATH": f"{self / 'bin'}:/usr/bin:/bin",
            "TMPDIR": str(self / "tmp"),
            "HOME": str(self / "home"),
            "WHERE": "there",
        }

    def program(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    @property
    def command(self):
        """A `command:` target that leads here."""
        self.program("enter", f'exec env -i {self.assignments} "$@"')
        return f"command:{self / 'bin/enter'}"

    @property
    def assignments(self):
        return " ".join(f'{name}="{value}"' for name, value in self.variables.items())

    def leftovers(self):
        """The agent's folders, and the processes that work in them."""
        processes = [
            process
            for process in psutil.process_iter(["cwd"])
            if (process.info["cwd"] or "").startswith(str(self / "tmp/tmp-nbpress-"))
        ]
        return [*(self / "tmp").glob("tmp-nbpress-*"), *processes]


@contextlib.contextmanager
def serving(command, port, log, **options):
    def is_listening():
        assert server.poll() is None, log.read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with log.open("wb") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        wait_until(is_listening)
        yield server
    finally:
        server.terminate()
        server.wait()


@contextlib.contextmanager
def sshd(machine):
    """Yield variables under which `ssh box` leads to the machine."""
    port = free_port()
    for name in ("host", "user", "stranger"):
        machine.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Debian makes it when the service starts.
    config = machine.write(
        "sshd_config",
        f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {machine / "host"}
        AuthorizedKeysFile {machine / "user.pub"}
        PidFile none
        StrictModes no
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        SetEnv {machine.assignments}
        """,
    )
    machine.write("known_hosts", f"[127.0.0.1]:{port} {machine.read('host.pub')}")
    machine.write(
        "ssh_config",
        f"""
        Host stranger
            IdentityFile {machine / "stranger"}
        Host unknown
            UserKnownHostsFile /dev/null
        Host * !stranger
            IdentityFile {machine / "user"}
        Host *
            HostName 127.0.0.1
            Port {port}
            User {getpass.getuser()}
            IdentitiesOnly yes
            BatchMode yes
            UserKnownHostsFile {machine / "known_hosts"}
        """,
    )
    # ssh finds its config by the password file, whatever HOME says.
    script = f'#!/bin/sh\nexec {shutil.which("ssh")} -F "{machine / "ssh_config"}" "$@"\n'
    machine.write("client/ssh", script).chmod(0o755)
    with serving([SSHD, "-D", "-e", "-f", config], port, machine / "sshd.log") as server:
        machine.server, machine.port = psutil.Process(server.pid), port
        yield {"PATH": f"{machine / 'client'}{os.pathsep}{os.environ['PATH']}"}


@contextlib.contextmanager
def jupyter_server(machine, *options):
    """Yield the server's address, without its scheme."""
    port = free_port()
    spec = {"argv": [PYTHON, "-m", "ipykernel_launcher", "-f", "{connection_file}"]}
    machine.write(
        "jupyter/kernels/python3/kernel.json", spec | {"display_name": "P", "language": "python"}
    )
    command = [sys.executable, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", "--ServerApp.base_url=/lab/", *options]
    env = machine.variables | {"JUPYTER_TOKEN": TOKEN, "JUPYTER_PATH": str(machine / "jupyter")}
    with serving(command, port, machine / "server.log", env=env, cwd=machine / "home") as server:
        machine.server = psutil.Process(server.pid)
        yield f"127.0.0.1:{port}/lab"


def write_tracked(site, name, content):
    """Write a file that travels."""
    site.write(name, content)
    site.git("add", name)


def write_cells(site, *sources, name="docs/a.ipynb"):
    """The first cell, and so all the others, need a GPU."""
    first, *rest = sources
    site.write(name, notebook("# Title", code(first, ["needs-gpu"]), *map(code, rest)))


@contextlib.contextmanager
def recording_forever(site, target, has_started=None, **env):
    """Yield `nbpress record` as a process, once its second cell runs, or once it `has_started`."""
    started = site / "started"
    has_started = has_started or started.exists
    write_cells(
        site,
        "import subprocess, time\nchild = subprocess.Popen(['sleep', '600'])",
        f"open({str(started)!r}, 'w').close()\ntime.sleep(600)",
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "nbpress", "record", "docs", "--on", target],
        cwd=site.root,
        env=site.environment(**env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=_heed_signals,
    )
    try:
        wait_until(lambda: has_started() or process.poll() is not None)
        assert process.poll() is None, process.communicate()[0]
        yield process
    finally:
        process.kill()
        process.wait()
        process.stdout.close()


def _heed_signals():
    """A test run that was started in the background passes on its deafness to these."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def press_ctrl_c(process):
    """Return all that it printed. A terminal signals the whole group."""
    os.killpg(process.pid, signal.SIGINT)
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == 130, printed
    assert "Traceback" not in printed
    return printed
