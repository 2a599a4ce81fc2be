"""nbclient, driven one cell at a time. Every use of what it does not document is here.

`tests/run/test_nbclient.py` fails when nbclient moves any of it.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
from typing import Any

import nbformat
import zmq
from nbclient.client import NotebookClient

from nbpress._base import limits
from nbpress._base.files import Json
from nbpress._notebook.model import widget_state
from nbpress._notebook.outputs import first_error, normalise_output, settle
from nbpress._run.kernel import QUIET, Kernel


class CellRunner(NotebookClient):
    """An nbclient that runs single cells, and stops one whose output passes the limit."""

    def __init__(self, sources: list[str], kernel: Kernel) -> None:
        cells = [{"cell_type": "code", "source": s, "metadata": {}, "outputs": []} for s in sources]
        super().__init__(
            nbformat.from_dict({"cells": cells, "metadata": {}}),
            kernel.manager,
            log=QUIET,
            allow_errors=True,
            record_timing=False,
            on_cell_executed=self._note_reply,
            iopub_timeout=24 * 60 * 60,  # The cell's own timeout covers it.
        )
        self.kc = self._channels = kernel.client
        self._size = 0
        self._first_shown_in: dict[str, int] = {}
        self.has_updated_an_earlier_cell = False
        self.is_flooded = False
        self.has_raised = self.has_asked_to_exit = False
        """Both describe the latest cell."""

    async def run_cell(self, index: int) -> None:
        self._size = 0
        await self.async_execute_cell(self.nb.cells[index], index)

    def wake(self) -> None:
        """Make ZeroMQ look for a reply. Answering an Output widget can swallow its signal."""
        self._channels.shell_channel.socket.get(zmq.EVENTS)

    def outputs(self, index: int) -> list[Json]:
        return settle([normalise_output(output) for output in self.nb.cells[index].outputs])

    def widgets(self) -> Json | None:
        self.set_widgets_metadata()
        return widget_state(self.nb.metadata)

    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        """Add a kernel's message to the cell's outputs, and cancel the cell at the size limit."""
        kind, content = msg["msg_type"], msg["content"]
        if kind == "clear_output" and not self.output_hook_stack[msg["parent_header"]["msg_id"]]:
            self._size = 0
        elif kind in ("stream", "display_data", "execute_result"):
            self._size += len(content["text"] if kind == "stream" else str(content["data"]))
        if self._size > limits.CELL_OUTPUT_BYTES or len(cell.outputs) > limits.CELL_OUTPUTS:
            self.is_flooded = True
            raise asyncio.CancelledError
        display = (content.get("transient") or {}).get("display_id")
        if display:
            first = self._first_shown_in.setdefault(display, cell_index)
            self.has_updated_an_earlier_cell |= first != cell_index
        output = super().process_message(msg, cell, cell_index)
        if kind == "stream" and output is not None:
            _join_last_stream(cell.outputs, output)
        return output

    def _note_reply(self, cell: Any, cell_index: int, execute_reply: dict[str, Any]) -> None:
        """Note whether the cell raised or asked to exit, and add what only its reply shows.

        A cell can fail and show no traceback, as with an unknown magic, or the reverse.
        """
        reply = execute_reply["content"]
        self.has_raised = reply["status"] == "error"
        for item in reply.get("payload", []):
            if item.get("source") == "page":  # As for `len?`.
                shown = {"output_type": "display_data", "data": item["data"]}
                cell.outputs.append(nbformat.from_dict(normalise_output(shown)))
            elif item.get("source") == "ask_exit":
                self.has_asked_to_exit = not item.get("keepkernel")
        if self.has_raised and not first_error(cell.outputs):
            error = {"output_type": "error", "ename": "Error"} | reply | {"traceback": []}
            cell.outputs.append(nbformat.from_dict(normalise_output(error)))


def _join_last_stream(outputs: list[Any], last: Any) -> None:
    """Join the newest output to the stream that it continues, so that flushes make no new ones."""
    last.text = [last.text]
    for earlier in reversed(outputs[-3:-1]):  # The other stream may stand between the two.
        if earlier.output_type != "stream":
            return
        if earlier.name == last.name:
            earlier.text += outputs.pop().text
            return


class _AbsentKernel:
    """Takes the answers that an Output widget sends, which come too late to matter."""

    manager = None

    def __getattr__(self, name: str) -> _AbsentKernel:
        return self

    def __call__(self, *arguments: object, **options: object) -> None:
        pass


class CellReplay(CellRunner):
    """Turns a remote kernel's messages into outputs, by the code that does so for a local one."""

    def __init__(self, sources: list[str]) -> None:
        kernel: Any = _AbsentKernel()
        super().__init__(sources, kernel)
        self.clear_before_next_output = False

    def take_message(self, index: int, sent: Json) -> None:
        message = {
            "msg_type": sent["type"],
            "header": {"msg_type": sent["type"]},
            "parent_header": {"msg_id": sent["to"]},
            "content": sent["content"],
            "buffers": [base64.b64decode(buffer) for buffer in sent["buffers"]],
        }
        with contextlib.suppress(asyncio.CancelledError):  # Too much output: see `is_flooded`.
            self.process_message(message, self.nb.cells[index], index)

    def take_reply(self, index: int, reply: Json) -> None:
        self._note_reply(self.nb.cells[index], index, {"content": reply})
        self._size, self.clear_before_next_output = 0, False
