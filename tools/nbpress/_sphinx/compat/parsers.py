"""Have a renderer parse notebook JSON, whatever the suffix of the file that it came from."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
import nbsphinx
from docutils import nodes
from docutils.transforms.universal import SmartQuotes

from nbpress._base.files import dump_json, write_atomically
from nbpress._sphinx.compat import fast_nbsphinx
from nbpress._sphinx.reading import Reading


def parse(text: str, document: nodes.document, reading: Reading) -> None:
    env = document.settings.env
    suffix = Path(env.doc2path(env.docname)).suffix
    with contextlib.ExitStack() as patches:
        if reading.notebook and reading.is_myst:
            from myst_nb.sphinx_ import Parser

            parser: Any = Parser()
            # By name: MyST-NB validates this again for a notebook with settings of its own.
            formats: dict[str, Any] = {suffix: (f"{__name__}._read_json", {}, False)}
            patches.enter_context(replaced(env.mystnb_config, "custom_formats", formats))
        elif reading.notebook:
            parser = nbsphinx.NotebookParser()
            patches.enter_context(
                replaced(env.config, "nbsphinx_custom_formats", {suffix: _read_json})
            )
            if reading.is_fast:
                patches.enter_context(
                    fast_nbsphinx.converting(reading.linker.project.cache_folder, env.docname)
                )
        else:
            registry = getattr(env, "_registry", None) or env.app.registry
            parser = registry.get_source_parser(reading.filetype)()
            vars(parser).update(config=env.config, env=env, _config=env.config, _env=env)
        # nbsphinx adds docutils' SmartQuotes, which unlike Sphinx's puts dashes in addresses.
        transforms = [kind for kind in parser.get_transforms() if kind is not SmartQuotes]
        document.transformer.add_transforms(transforms)
        parser.parse(text, document)
    if reading.notebook and reading.is_myst:
        # `nb-download` serves MyST-NB's copy, which would be full of placeholders.
        copy = Path(env.mystnb_config.output_folder, f"{env.docname}.ipynb")
        write_atomically(copy, dump_json(reading.notebook.download()))


def _read_json(text: str) -> Any:
    return nbformat.from_dict(json.loads(text))


@contextlib.contextmanager
def replaced(holder: object, name: str, value: object) -> Iterator[None]:
    original = getattr(holder, name)
    setattr(holder, name, value)
    try:
        yield
    finally:
        setattr(holder, name, original)
