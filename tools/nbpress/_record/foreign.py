"""Make what another machine produced read as if it had been produced here."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.files import Json, absolute
from nbpress._notebook.privacy import Scrubber
from nbpress._record.record import Recordable

_COLAB_TYPES = ("application/vnd.google.colaboratory", "application/vnd.colab")
# Colab puts pandas' own HTML between the start of a container and its buttons.
_COLAB_TABLE = re.compile(
    r'class="colab-df-container">\s*(.*?)\s*<(?:div|button) class="colab-df-(?:buttons|convert)"',
    re.DOTALL,
)


@dataclass(frozen=True)
class Origin:
    """Folders on the other machine."""

    top: str
    """The copy of the repository."""
    root: str
    """The project root in that copy."""
    home: str

    def as_if_here(self, text: str, root: Path) -> str:
        top = absolute(root / posixpath.relpath(self.top, self.root))
        for there, here in ((self.root, root), (self.top, top)):
            text = text.replace(there, str(here))
            if there.startswith(f"{self.home}/"):  # As IPython spells it in a traceback.
                text = text.replace(f"~{there.removeprefix(self.home)}", str(here))
        if self.home.count("/") > 1:  # A cluster's homes lie anywhere.
            text = re.sub(rf"(?:(?<![\w/.-])|(?<=\dm)){re.escape(self.home)}(?![\w-])", "~", text)
        return text


class ForeignScrubber(Scrubber):
    def __init__(self, recordable: Recordable, origin: Origin | None) -> None:
        """Without an `origin`, folders are known only by their looks."""
        super().__init__(recordable.project.root, [s.code for s in recordable.segment.replay])
        self._origin = origin

    def text(self, text: str) -> str:
        return super().text(self._origin.as_if_here(text, self._root) if self._origin else text)

    def outputs(self, outputs: list[Json]) -> list[Json]:
        plain = [_without_colab(output) if "data" in output else output for output in outputs]
        return [self.value(output) for output in plain if output.get("data", True)]


def _without_colab(output: Json) -> Json:
    """Its buttons and scripts work only inside Colab, and their ids differ in every run."""
    data = {k: v for k, v in output["data"].items() if not k.startswith(_COLAB_TYPES)}
    html = data.get("text/html")
    if isinstance(html, str) and (table := _COLAB_TABLE.search(html)):
        data["text/html"] = table[1]
    metadata = {key: value for key, value in output["metadata"].items() if key != "colab"}
    return output | {"data": data, "metadata": metadata}
