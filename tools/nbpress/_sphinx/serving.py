"""What a build does only for `nbpress serve`."""

from __future__ import annotations

import os
from pathlib import Path

import jinja2
from sphinx.application import Sphinx

from nbpress._base.files import relative
from nbpress._commands.serve import COMPILED_TEMPLATES, SERVING_VARIABLE
from nbpress._commands.serve.failures import FAILURE_SCRIPT


def register(app: Sphinx) -> None:
    if os.environ.get(SERVING_VARIABLE):
        app.add_js_file(None, body=FAILURE_SCRIPT)
        app.connect("builder-inited", _keep_compiled_templates)


def own_folders(app: Sphinx) -> list[str]:
    """Return where the server builds, from the source folder. conf.py may not exclude that."""
    if not os.environ.get(SERVING_VARIABLE):
        return []
    return [relative(Path(folder), Path(app.srcdir)) for folder in (app.outdir, app.doctreedir)]


def _keep_compiled_templates(app: Sphinx) -> None:
    """Turn on Jinja's own cache, since compiling a theme's templates is a sixth of a rebuild.

    Jinja still reads each template, and compiles it again if its text has changed.
    """
    templates = getattr(app.builder, "templates", None)
    environment = getattr(templates, "environment", None)
    if isinstance(environment, jinja2.Environment) and environment.bytecode_cache is None:
        folder = Path(app.doctreedir, COMPILED_TEMPLATES)
        folder.mkdir(parents=True, exist_ok=True)
        environment.bytecode_cache = jinja2.FileSystemBytecodeCache(str(folder))
