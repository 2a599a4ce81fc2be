"""Make what another machine produced read as if it had been produced here."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from nbpress._base.files import Json, absolute, without_keys
from nbpress._notebook.outputs import is_stderr
from nbpress._notebook.privacy import Scrubber
from nbpress._record.recordable import Recordable

_COLAB_TYPES = ("application/vnd.google.colaboratory", "application/vnd.colab")
# Colab puts pandas' own HTML between the start of a container and its buttons.
_COLAB_TABLE = re.compile(
    r'class="colab-df-container">\s*(.*?)\s*<(?:div|button) class="colab-df-(?:buttons|convert)"',
    re.DOTALL,
)
# What JAX and libtpu write to stderr whenever a healthy TPU starts on Kaggle.
_TPU_START_UP = re.compile(
    r"^(?:.*UserWarning: Transparent hugepages are not enabled\..*(?:\n  warnings\.warn\(.*)?"
    r"|WARNING: Logging before InitGoogle\(\) is written to STDERR"
    r"|E0000 .* Could not set metric server port: .*"
    r"(?:\n=== Source Location Trace: === ?(?:\nlearning/\S+)*)?)$\n?",
    re.MULTILINE,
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
        """Rewrite the other machine's paths in the text to those of the project at `root`."""
        top = absolute(root / posixpath.relpath(self.top, self.root))
        for there, here in ((self.root, root), (self.top, top)):
            text = text.replace(there, str(here))
            if there.startswith(f"{self.home}/"):  # As IPython spells it in a traceback.
                text = text.replace(f"~{there.removeprefix(self.home)}", str(here))
        if self.home.count("/") > 1:  # On a cluster, a home folder need not be under /home.
            text = re.sub(rf"(?:(?<![\w/.-])|(?<=\dm)){re.escape(self.home)}(?![\w-])", "~", text)
        return text


class ForeignScrubber(Scrubber):
    def __init__(self, recordable: Recordable, origin: Origin | None) -> None:
        """Without an `origin`, only usual paths such as /home/NAME are recognised."""
        super().__init__(recordable.project.root, [s.code for s in recordable.segment.replay])
        self._origin = origin

    def text(self, text: str) -> str:
        if self._origin:
            text = self._origin.as_if_here(text, self._root)
        return super().text(text)

    def outputs(self, outputs: list[Json]) -> list[Json]:
        """Return the outputs scrubbed, and without what Colab and Kaggle add to them."""
        scrubbed = []
        for output in without_tpu_start_up(outputs):
            if "data" in output:
                output = _without_colab(output)
                if not output["data"]:
                    continue
            scrubbed.append(self.value(output))
        return scrubbed


def without_tpu_start_up(outputs: list[Json]) -> list[Json]:
    """Remove from standard error what a healthy TPU prints when it starts.

    Those lines are about the host and read like errors, and no cell can prevent them.
    """
    kept = []
    for output in outputs:
        if not is_stderr(output):
            kept.append(output)
            continue
        text = _TPU_START_UP.sub("", output["text"])
        if text.strip():
            kept.append(output | {"text": text})
    return kept


def _without_colab(output: Json) -> Json:
    """Remove Colab's buttons and scripts, which work only there and get new ids in every run."""
    data = {k: v for k, v in output["data"].items() if not k.startswith(_COLAB_TYPES)}
    html = data.get("text/html")
    if isinstance(html, str):
        table = _COLAB_TABLE.search(html)
        if table:
            data["text/html"] = table[1]
    metadata = without_keys(output["metadata"], {"colab"})
    return output | {"data": data, "metadata": metadata}
