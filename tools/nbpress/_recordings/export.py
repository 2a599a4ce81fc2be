"""Write a segment as a notebook that measures itself on Colab or Kaggle."""

from __future__ import annotations

import inspect
import json
import re
import textwrap

from nbpress._base.files import Json, digest
from nbpress._kernel.agent import probe, witness
from nbpress._notebooks.model import Cell, to_json
from nbpress._plan import Step
from nbpress._plan.code import imported_libraries
from nbpress._recordings.model import wanted_text
from nbpress._recordings.record import Recordable

START = "# @title nbpress start: notes which cells run"
FINISH = "# nbpress finish: measures the hardware. Keep this cell's output."
MAY_RAISE = "%%nbpress_may_raise\n"
_SHELL_LINE = re.compile(r"^\s*(!|%(pip|conda|uv|cd|env)\b|%%(bash|sh)\b|pip install\b)", re.M)


def install_steps(recordable: Recordable) -> list[Step]:
    """A hosted runtime starts bare, so it needs the install cells of earlier segments too."""
    last = recordable.segment.replay[-1].number
    skipped = (step for step in recordable.plan.steps if step.markers.skip and step.number < last)
    return [step for step in skipped if _SHELL_LINE.search(step.code)]


def ticket(recordable: Recordable) -> Json:
    return {
        "notebook": recordable.plan.source.name,
        "label": recordable.segment.label,
        "watch": digest(json.dumps(recordable.watched)),
    }


def export(recordable: Recordable) -> Json:
    plan, segment = recordable.plan, recordable.segment
    if plan.notebook.language != "python":
        recordable.refuse(
            "only Python notebooks can be exported", "run it there and use --from --trust"
        )
    installs = install_steps(recordable)
    instructions = (
        "# Make a recording for nbpress\n\n"
        f"1. Choose a runtime with {wanted_text(segment.hardware)}.\n"
        "2. In a fresh session, run all cells once, from the top. Change nothing.\n"
        "3. Download this notebook as `.ipynb`, and in your checkout run:\n\n"
        f"       {plan.command('record', '--from', 'FILE')[1:-1]}"
    )
    cells = [
        Cell("markdown", instructions),
        Cell("code", _start(recordable), metadata={"cellView": "form"}),
    ]
    for step in sorted([*installs, *segment.replay], key=lambda step: step.number):
        may_raise = step.allows_error(plan.policy)
        cells.append(Cell("code", MAY_RAISE * (may_raise and not step.markers.skip) + step.code))
    cells.append(Cell("code", _finish(recordable)))
    metadata: Json = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
    }
    if segment.hardware.platform != "cpu":
        metadata["accelerator"] = segment.hardware.platform.upper()
    return to_json(cells, metadata)


def _start(recordable: Recordable) -> str:
    # The agent's source becomes the body of a function, to keep its names out of the notebook.
    sources = (inspect.getsource(module) for module in (probe, witness))
    body = "\n".join(source.partition("\nif __name__")[0] for source in sources)
    body = body.replace("from __future__ import annotations\n", "")
    env = recordable.segment.hardware.env | recordable.plan.policy.env
    body += (
        f"\n\nos.environ.update({env!r})\n"
        "witness = Witness(get_ipython())\n"
        f"needs = {recordable.segment.hardware.platform!r}\n"
        "return lambda ticket, names: witness.report(ticket, measure(needs), versions(names))\n"
    )
    indented = textwrap.indent(body, "    ")
    return f"{START}\ndef _nbpress_start():\n{indented}\n\n_nbpress_finish = _nbpress_start()"


def _finish(recordable: Recordable) -> str:
    modules = imported_libraries(step.code for step in recordable.segment.replay)
    return f"{FINISH}\n_nbpress_finish({ticket(recordable)!r}, {modules!r})"
