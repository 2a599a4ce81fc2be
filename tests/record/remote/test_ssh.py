"""`--on ssh://`, against a real sshd."""

import getpass
import json
import signal

import pytest

from nbpress._record.remote import target
from support.hardware import GPU_SETTINGS
from support.machines import (
    PYTHON,
    RECORDING,
    SSHD,
    Machine,
    press_ctrl_c,
    recording_forever,
    sshd,
    wait_until,
    write_cells,
)

pytestmark = pytest.mark.skipif(not SSHD, reason="there is no sshd")


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("box"))
    with sshd(machine) as machine.client:
        yield machine


def test_one_command_records_there_and_the_site_builds(project, box):
    project.write("nbpress.toml", GPU_SETTINGS)
    stdout = project.call("record", "--stale", "--on", "ssh://box", **box.client).stdout
    assert "ssh://box: running docs/a.ipynb (gpu recording), cell 2" in stdout
    document = json.loads(project.read(RECORDING))
    assert (document["evidence"], document["hardware"]["device_kind"]) == ("measured", "Mock card")
    assert list(document["used"]) == ["docs/helper.py"]
    (cell,) = document["cells"]
    assert cell["outputs"][0]["text"] == ["42 there\n"]
    assert cell["baseline"][0]["text"] == ["42 rehearsal\n"]
    assert not box.leftovers()
    project.build()
    assert "42 there" in project.body("a").get_text()


@pytest.mark.parametrize(
    ("host", "said"), [("stranger", "Permission denied"), ("unknown", "Host key verification")]
)
def test_a_refused_login_and_an_unknown_host_key(project, box, host, said):
    stderr = project.call("record", "docs", "--on", f"ssh://{host}", expect=1, **box.client).stderr
    assert f"ssh could not connect or log in; check that `ssh {host}` works" in stderr
    assert said in stderr


def test_the_login_shell_expands_only_the_home_folder(project, box):
    script = box.write("home/my env; $(touch made)/python", f'#!/bin/sh\nexec "{PYTHON}" "$@"')
    script.chmod(0o755)
    project.write("nbpress.toml", '[hardware.gpu]\npython = "~/my env; $(touch made)/python"')
    address = f"ssh://{getpass.getuser()}@127.0.0.1:{box.port}"
    project.call("record", "docs", "--on", address, **box.client)
    project.edit("nbpress.toml", "/python", "/absent")
    stderr = project.call("record", "docs", "--on", "ssh://box", expect=1, **box.client).stderr
    assert "$(touch made)/absent is not found there" in stderr


def test_ssh_also_works_as_a_command_prefix(project, box):
    project.call("record", "docs", "--on", "command:ssh box", **box.client)
    assert "42 there" in project.read(RECORDING)


def test_ctrl_c_stops_everything_there(project, box):
    with recording_forever(project, "ssh://box", **box.client) as process:
        assert len(box.leftovers()) > 2
        press_ctrl_c(process)
    assert not box.leftovers()


def test_a_dropped_connection_ends_both_sides(project, box):
    with recording_forever(project, "ssh://box", **box.client) as process:
        for connection in box.server.children(recursive=True):
            if connection.name().startswith("sshd"):
                connection.kill()
        assert "the connection was lost" in process.communicate(timeout=60)[0]
    assert process.returncode == 1
    wait_until(lambda: not box.leftovers())


@pytest.mark.slow
def test_a_silent_connection_is_given_up(project, box, monkeypatch):
    monkeypatch.setattr(target, "SILENCE_SECONDS", 5)
    freeze = f"""
import psutil, time
for parent in psutil.Process().parents():
    if parent.name().startswith("sshd") and parent.pid != {box.server.pid}:
        parent.suspend()
        break
time.sleep(600)
"""
    write_cells(project, freeze)
    try:
        stderr = project.call("record", "docs", "--on", "ssh://box", expect=1, **box.client).stderr
    finally:
        for connection in box.server.children(recursive=True):
            if connection.status() == "stopped":
                connection.send_signal(signal.SIGCONT)
    assert "the connection was lost: nothing came for 5 s" in stderr
    wait_until(lambda: not box.leftovers())
