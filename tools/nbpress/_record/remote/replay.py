"""Turn the messages of a kernel elsewhere into outputs, by the code that does it for one here."""

from __future__ import annotations

import asyncio
import base64
import contextlib
from typing import Any

from nbpress._base.files import Json
from nbpress._run.client import CellRunner


class _AbsentKernel:
    """Takes the answers that an Output widget sends, which come too late to matter."""

    manager = None

    def __getattr__(self, name: str) -> _AbsentKernel:
        return self

    def __call__(self, *arguments: object, **options: object) -> None:
        pass


class CellReplay(CellRunner):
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
        with contextlib.suppress(asyncio.CancelledError):  # `is_flooded` tells of that.
            self.process_message(message, self.nb.cells[index], index)

    def take_reply(self, index: int, reply: Json) -> None:
        self._note_reply(self.nb.cells[index], index, {"content": reply})
        self._size, self.clear_before_next_output = 0, False
