"""nbpress may fork, but never where it was told not to, and never at the price of a build."""

import os
import time

import pytest

from nbpress._run import forking
from support import notebook

EXTENSION = """
    import gc, os
    MAIN, THRESHOLD, FROZEN = os.getpid(), gc.get_threshold(), gc.get_freeze_count()

    class Unloadable:
        def __reduce__(self):
            return int, ("pickles, but cannot be unpickled",)

    def note(app, docname, *_):
        assert gc.isenabled() and gc.get_threshold() == THRESHOLD
        assert os.getpid() != MAIN or gc.get_freeze_count() == FROZEN
        if os.getpid() != MAIN:
            with open(os.path.join(app.confdir, "..", "forked.txt"), "a") as file:
                file.write(docname + " ")
            if docname == os.environ.get("DIE_AT"):
                os._exit(9)

    def setup(app):
        app.connect("source-read", note)
        return {"parallel_read_safe": True}
"""
CONF = """
    import sys
    sys.path.insert(0, __file__.removesuffix("conf.py"))
    import watcher
    extensions.append("watcher")
"""
NAMES = [f"n{number}" for number in range(7)]


def build(site, *flags, conf="", **env):
    """Return the pages that were read in a forked process."""
    site.site(CONF + conf).write("docs/watcher.py", EXTENSION)
    site.write("docs/plain.rst", "Plain\n=====\n")
    for name in NAMES:
        site.write(f"docs/{name}.ipynb", notebook(f"# Title {name}"))
    log = site.write("forked.txt", "")
    site.build("-E", *flags, strict=False, NBPRESS_JOBS="2", **env)
    assert [site.body(name).h1.text for name in NAMES] == [f"Title {name}" for name in NAMES]
    return set(log.read_text().split())


def test_unasked_it_forks_only_for_notebooks(site):
    assert build(site) == set(NAMES)


@pytest.mark.parametrize(
    ("flags", "conf"), [(["-j1"], ""), (["-qj", "1"], ""), ([], "\n    def setup(app): pass")]
)
def test_it_forks_nothing_under_j1_or_beside_hooks_in_conf_py(site, flags, conf):
    assert build(site, *flags, conf=conf) == set()


@pytest.mark.parametrize("flags", [[], ["-j2"]])
def test_a_build_survives_its_workers(site, flags):
    unloadable = "\n    html_context = {'thing': watcher.Unloadable()}"
    assert "n3" in build(site, *flags, conf=unloadable, DIE_AT="n3")


def test_a_stuck_child_is_replaced(monkeypatch):
    monkeypatch.setattr(forking, "STUCK_SECONDS", 0)
    monkeypatch.setenv("NBPRESS_JOBS", "2")
    parent = os.getpid()

    def square(number):
        if number == 3 and os.getpid() != parent:
            time.sleep(600)
        return number**2

    assert forking.forked_map(square, range(8)) == [number**2 for number in range(8)]


def test_a_label_that_several_pages_define_leads_where_it_would_in_a_serial_build(site):
    site.site('extensions.append("sphinx.ext.autosectionlabel")')
    site.write("docs/a.rst", "Setup\n=====\n\n:ref:`setup` :ref:`end`\n")
    site.write("docs/z.rst", "End\n===\n")
    for name in NAMES:
        site.write(f"docs/{name}.ipynb", notebook(f"# {name}\n\n## Setup\n\n## End"))
    site.build(strict=False, NBPRESS_JOBS="2")
    targets = [link["href"].partition("#")[0] for link in site.body("a").select("p a")]
    assert targets == [f"{NAMES[-1]}.html", "z.html"]
