"""Write a segment and the project as one notebook, to be run by hand on Colab or Kaggle."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable

from nbpress._agent.remote import arrival
from nbpress._base import limits
from nbpress._base.errors import counted
from nbpress._base.files import Json
from nbpress._notebook.model import Cell, to_json
from nbpress._record.intake import FINISH, MAY_RAISE, START, ticket
from nbpress._record.model import wanted_text
from nbpress._record.recordable import Recordable
from nbpress._record.remote.bundle import KERNELSPEC, Bundle, RemoteJob, make_bundle


def export(recordable: Recordable, warn: Callable[[str], None]) -> Json:
    plan, segment = recordable.plan, recordable.segment
    if plan.notebook.language != "python":
        recordable.refuse("only Python notebooks can be exported", "use --on TARGET")
    remote_job = RemoteJob(recordable, recordable.job("recording"), installs=True)
    bundle = make_bundle([remote_job], print, warn)
    if len(bundle.project) > limits.EXPORT_BYTES:
        bundle.tree.refuse_for_size(
            f"the project, compressed, is over the limit of "
            f"{limits.EXPORT_BYTES // limits.MEGABYTE} MB for an export"
        )
    instructions = (
        "# Make a recording for nbpress\n\n"
        f"1. Choose a runtime with {wanted_text(segment.hardware)}.\n"
        "2. In a fresh session, run all cells once, from the top. Change nothing.\n"
        "3. Download this notebook as `.ipynb`, and in your checkout run:\n\n"
        f"       {plan.command('record', '--from', 'FILE')[1:-1]}\n\n"
        f"The next cell holds {counted(len(bundle.tree.files), 'file')} of your project, "
        "so keep this notebook as private as they are."
    )
    hidden = {"cellView": "form", "jupyter": {"source_hidden": True}}
    cells = [Cell("markdown", instructions), Cell("code", _start(bundle), metadata=hidden)]
    for step in remote_job.steps:
        may_raise = step.allows_error(plan.policy) and not step.skip
        cells.append(Cell("code", MAY_RAISE * may_raise + step.code))
    cells.append(Cell("code", f"{FINISH}\n_nbpress_finish({ticket(recordable)!r})"))
    metadata: Json = {"kernelspec": KERNELSPEC}
    if segment.hardware.platform != "cpu":
        metadata["accelerator"] = segment.hardware.platform.upper()
    return to_json(cells, metadata)


def _start(bundle: Bundle) -> str:
    # As the body of a function, it leaves no names in the notebook.
    body = (
        f"{inspect.getsource(arrival)}\n"
        f'folder, export = arrive({bundle.agent!r}, "remote.export")\n'
        f"return export.ExportSession(folder, {bundle.project!r}, get_ipython()).finish\n"
    )
    indented = textwrap.indent(body, "    ")
    return f"{START}\ndef _nbpress_start():\n{indented}\n\n_nbpress_finish = _nbpress_start()"
