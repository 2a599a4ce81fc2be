"""What is wanted of the other machine, as `order.json` in its temporary folder says it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

TOKENS = (
    "JUPYTER_TOKEN",
    "JUPYTERHUB_API_TOKEN",
    "JPY_API_TOKEN",
    "KAGGLE_API_TOKEN",
    "KAGGLE_KEY",
)
"""Variables that hold the keys to a target. No notebook gets to see them."""


@dataclass
class Order:
    top: str
    """The copy of the repository. In the file, it and `root` are relative."""
    root: str
    """The project root, which all other paths start from."""
    files: list[str]
    import_folders: dict[str, list[str]]
    """Each folder from which the project's own library is imported, with its top-level names."""
    python: str
    setup: list[str]
    jobs: list[dict[str, Any]]

    @classmethod
    def read(cls, folder: str) -> Order:
        with open(os.path.join(folder, "order.json"), encoding="utf-8") as file:
            order = cls(**json.load(file))
        order.top = os.path.join(folder, order.top)
        order.root = os.path.normpath(os.path.join(order.top, order.root))
        return order

    def origin(self) -> dict[str, str]:
        """The folders that nbpress takes out of outputs."""
        return {"top": self.top, "root": self.root, "home": os.path.expanduser("~")}

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.root, name))

    def name(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self.root)
