"""What the server of `warm_start` does once, so that no command has to.

Tests that are about what a process imports start a new interpreter instead.
"""

import contextlib
import functools
import gc
import importlib
import tempfile

import jinja2
import pygments.lexers
import sphinx.application
from jinja2.sandbox import SandboxedEnvironment

from nbpress._run import workspace
from nbpress._run.libraries import Libraries

# Not sphinx.cmd.build: in old versions, it takes the arguments as it is imported.
MODULES = [
    *sphinx.application.builtin_extensions,
    *("sphinx.ext.doctest", "sphinx.ext.mathjax", "sphinx_copybutton", "jinja2.ext"),
    *("jupytext", "nbsphinx", "myst_parser.sphinx_ext.main", "myst_nb.sphinx_ext"),
    *("filelock", "requests", "nbpress._run.session", "nbpress._sphinx"),
    *("pytest", "nbpress._commands.pytest.collection", "nbpress._commands.run"),
]

for name in MODULES:
    with contextlib.suppress(ImportError):  # Some sessions install only one renderer.
        importlib.import_module(name)

# The first lexer of each class compiles its patterns.
for language in ("python", "ipython3"):
    pygments.lexers.get_lexer_by_name(language)

# What nbpress learns once in a process: whether tracing works, and which files are installed.
workspace._can_trace()
assert Libraries().owners

# Jinja's own cache, which goes by a template's text. Compiling the theme is a third of a build.
_templates = tempfile.TemporaryDirectory(prefix="templates-")
SandboxedEnvironment.__init__ = functools.partialmethod(
    SandboxedEnvironment.__init__, bytecode_cache=jinja2.FileSystemBytecodeCache(_templates.name)
)
tempfile.tempdir = None  # A build may have its own TMPDIR.

gc.freeze()  # Or a fifth of a small build goes to collecting among the libraries' objects.
