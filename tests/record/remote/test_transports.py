"""Whatever a transport does to the lines, a recording is whole or refused."""

import json
import random
import sys

import pytest

from nbpress._agent.remote import events
from support.machines import RECORDING, write_cells, write_tracked

# Slurm passes on at most 1,024 bytes at a time, and --label makes each piece a line.
LABEL = """
import sys
while piece := sys.stdin.buffer.readline(1024):
    sys.stdout.buffer.write(b"0: " + piece.rstrip(b"\\n") + b"\\r\\n")
    sys.stdout.flush()
"""
CHANGE_THIRD_LONG_LINE = """
import sys
count = 0
for line in sys.stdin:
    count += len(line) > 300
    print({} if count == 3 and len(line) > 300 else line, end="", flush=True)
"""
TEXT = random.Random(1).randbytes(3000).hex()


def record_through(project, machine, script, filter_, expect):
    machine.write("filter.py", filter_)
    machine.program("transport", script.format(f'"{sys.executable}" "{machine / "filter.py"}"'))
    return project.call("record", "docs", "--on", f"{machine.command} transport", expect=expect)


def test_lines_that_are_cut_and_labelled_as_by_srun(project, machine):
    write_cells(project, f"print({TEXT!r})")
    record_through(project, machine, '"$@" | {}', LABEL, expect=0)
    assert json.loads(project.read(RECORDING))["cells"][0]["outputs"][0]["text"] == [f"{TEXT}\n"]


def test_a_lost_line_refuses_only_its_own_recording(project, machine):
    write_cells(project, f"print({TEXT!r})")
    write_cells(project, "print('whole')", name="docs/b.ipynb")
    dropping = CHANGE_THIRD_LONG_LINE.format("''")
    stderr = record_through(project, machine, '"$@" | {}', dropping, expect=1).stderr
    assert "lost or damaged on the way" in stderr
    assert not (project / RECORDING).exists()
    assert "whole" in project.read("docs/recordings/b/gpu.json")


@pytest.mark.parametrize(
    ("filter_", "said"),
    [
        (CHANGE_THIRD_LONG_LINE.format("line[:99] + line[103:]"), "damaged on its way there"),
        (LABEL.replace("0: ", ""), "the project did not arrive there"),
    ],
    ids=["the project", "the first line"],
)
def test_damage_on_the_way_there(project, machine, filter_, said):
    write_tracked(project, "data.bin", random.Random(2).randbytes(200_000))
    assert said in record_through(project, machine, '{} | "$@"', filter_, expect=1).stderr
    assert not machine.leftovers()


def damaged(rng, lines, other):
    """Return the lines after a few accidents, and whether every one of them was harmless."""
    lines, is_harmless = list(lines), True
    for _ in range(rng.randrange(4)):
        n, m = rng.randrange(len(lines)), rng.randrange(len(lines))
        line = lines[n]
        at = rng.randrange(len(line) + 1)
        harmless = {
            "label": [f"12: {line}\r"],
            "chatter": ["Last login: today", line],
            "repeat": [line, lines[m]],
            "second agent": [rng.choice(other), line],
            "no newline": [line + lines[m]],
        }
        harmful = {
            "drop": [],
            "cut": [line[:at]],
            "fold": [line[:at], line[at:]],
            "interleave": [line[:at] + lines[m], line[at:]],
            "garble": [line[:at] + rng.choice("A0 .+é") + line[at + 1 :]],
        }
        accident = rng.choice([*harmless, *harmful, "swap"])
        is_harmless &= accident not in harmful
        if accident == "swap":
            lines[n], lines[m] = lines[m], line
        else:
            lines[n : n + 1] = (harmless | harmful)[accident]
    return lines, is_harmless


def test_no_event_is_decoded_unless_all_before_it_were(capsys):
    def lines_of(texts):
        stream = events.Stream()
        for text in texts:
            stream.send("message", text=text)
        return capsys.readouterr().out.splitlines()

    rng, refused = random.Random(3), 0
    for _ in range(1000):
        texts = [rng.randbytes(rng.choice([0, 9, 330, 900])).hex() for _ in range(4)]
        sent, other = lines_of(texts), lines_of(["another run"] * 4)
        assert max(map(len, sent)) < 500
        lines, is_harmless = damaged(rng, sent, other)
        decoder, name = events.Decoder(), sent[0].split()[1]
        decoded = [event for line in lines for event in decoder.decode(line)]
        got = [json.loads(event)["text"] for stream, event in decoded if stream == name]
        assert got == (texts if is_harmless else texts[: len(got)])
        refused += got != texts
    assert 200 < refused < 800
