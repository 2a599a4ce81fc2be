"""MyST-NB's renderer of code cells, given a client that runs nothing, and its glued values."""

from __future__ import annotations

import abc
import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from myst_nb.core.execute.base import NotebookClientBase
from myst_nb.core.loggers import SphinxDocLogger
from myst_nb.core.render import load_renderer
from myst_nb.ext.glue.utils import PendingGlueReference
from myst_nb.sphinx_ import BytesEncoder, NbMetadataCollector, Parser, SphinxNbRenderer

from nbpress._base.files import Json, write_atomically
from nbpress._sphinx.compat.myst_parser_internals import MystRenderer

GLUE_TYPES = "application/papermill.record/"
"""How the MIME types of a value begin that is glued but not displayed."""


class NotebookRenderer(MystRenderer, SphinxNbRenderer):  # type: ignore[misc]
    @abc.abstractmethod
    def value_of(self, expression: str) -> list[Json]:
        """Return the outputs that `{eval}` shows."""

    @abc.abstractmethod
    def note_image(self, image: nodes.image, mime: str, metadata: Json, index: int | None) -> None:
        """Called for each picture. `index` is that of its output, or None if it is pasted."""

    @contextlib.contextmanager
    def rendering(self, notebook: Json, metadata: Json, download: bytes) -> Iterator[None]:
        """Do what MyST-NB's parser does around its renderer, except reading and executing.

        `metadata` is the notebook's own, which may hold settings for MyST-NB.
        """
        env, options, logger = self.sphinx_env, self.md.options, SphinxDocLogger(self.document)
        options["nb_config"] = config = _config(env, metadata, logger)
        self._elements = load_renderer(config.render_plugin)(self, logger)
        self._render_image, self._elements.render_image = self._elements.render_image, self._image
        with (
            NotebookClientBase(nbformat.from_dict(notebook), None, config, logger) as client,
            self.with_variables(self.document),
        ):
            options["nb_client"], client.eval_variable = client, self._evaluate
            yield
        # `nb-download` and the book theme serve this copy.
        write_atomically(output_folder(env) / f"{env.docname}.ipynb", download)
        if client.glue_data:
            glued = json.dumps(client.glue_data, cls=BytesEncoder).encode()
            write_atomically(_glue_file(env, env.docname), glued)
            NbMetadataCollector.set_doc_data(env, env.docname, "glue", list(client.glue_data))
        for key, (address, attributes) in self.document.attributes.pop("nb_js_files", {}).items():
            NbMetadataCollector.add_js_file(env, env.docname, key, address, attributes)

    @contextlib.contextmanager
    def with_variables(self, document: nodes.document) -> Iterator[None]:
        """Let `{eval}` and `{glue}` find the notebook, but only for now: it cannot be pickled."""
        document["nb_renderer"] = self._elements
        try:
            yield
        finally:
            del document["nb_renderer"]

    def note_execution(self, timestamp: float, method: str, seconds: float | None) -> None:
        """Give the notebook its row in `{nb-exec-table}`. One that fails has no page."""
        row: Any = {"mtime": timestamp, "runtime": seconds, "method": method, "succeeded": True}
        env = self.sphinx_env
        NbMetadataCollector.set_exec_data(
            env, env.docname, row | {"error": None, "traceback": None}
        )

    def start_notebook(self) -> None:
        self.render_nb_initialise(self.new_token("nb_initialise"))

    def finish_notebook(self) -> None:
        self.render_nb_finalise(self.new_token("nb_finalise"))

    def code_cell_nodes(self, index: int, source: str, metadata: Json) -> list[nodes.Node]:
        """Render a code cell, with the outputs at this index of the notebook in `rendering`."""
        meta = {"index": index, "metadata": metadata}
        return self.rendered([self.new_token("nb_cell_code", content=source, meta=meta)])

    def _evaluate(self, expression: str) -> list[Any]:
        return [nbformat.from_dict(output) for output in self.value_of(expression)]

    def _image(self, data: Any) -> list[nodes.Element]:
        made: list[nodes.Element] = self._render_image(data)
        for node in made:
            if isinstance(node, nodes.image):
                self.note_image(node, data.mime_type, data.output_metadata, data.output_index)
        return made


def _config(env: Any, metadata: Json, logger: Any) -> Any:
    """Return the project's settings for MyST-NB, with the notebook's own on top."""
    config = env.mystnb_config
    stated = metadata.get(config.metadata_key, {})
    try:
        wanted = {k: v for k, v in stated.items() if not re.match("execution|output_folder", k)}
        return config.copy(**wanted) if wanted else config
    except (AttributeError, TypeError, ValueError) as error:
        logger.warning(f"The notebook's MyST-NB settings are wrong: {error}", subtype="config")
        return config


def transforms() -> list[Any]:
    return list(Parser().get_transforms())


def output_folder(env: Any) -> Path:
    return Path(env.mystnb_config.output_folder)


def pasted_from(doctree: nodes.document) -> set[str]:
    """Return the other pages whose glued values this page shows."""
    return {node.refdoc for node in doctree.findall(PendingGlueReference)}


def forget_glued_values(env: Any, docname: str) -> None:
    _glue_file(env, docname).unlink(missing_ok=True)


def _glue_file(env: Any, docname: str) -> Path:
    return output_folder(env) / f"{docname}.glue.json"
