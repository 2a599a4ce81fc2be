"""nbpress starts no process for reading or writing pages. Sphinx's own `-j` does."""

import shutil

import pytest

from support import code, notebook

EXTENSION = """
    import gc, os
    MAIN, THRESHOLD, FROZEN = os.getpid(), gc.get_threshold(), gc.get_freeze_count()

    def note(app, step, docname):
        assert gc.isenabled() and gc.get_threshold() == THRESHOLD
        assert gc.get_freeze_count() <= FROZEN  # It falls as frozen objects are freed.
        if os.getpid() != MAIN:
            with open(os.path.join(app.confdir, "..", "forked.txt"), "a") as file:
                file.write(f"{step}:{docname} ")

    def setup(app):
        app.connect("source-read", lambda app, docname, *_: note(app, "read", docname))
        app.connect("html-page-context", lambda app, docname, *_: note(app, "write", docname))
        return {"parallel_read_safe": True}
"""
CONF = """
    import sys
    sys.path.insert(0, __file__.removesuffix("conf.py"))
    import watcher
    extensions.append("watcher")
"""
SETTINGS = '[[policy]]\nmatch = "**"\nmode = "saved"\n'
NAMES = [f"n{number}" for number in range(7)]
PICTURE = {"output_type": "display_data", "data": {"image/svg+xml": "<svg/>"}, "metadata": {}}
MARKDOWN = [
    "## Heading\n\nSome *emphasis*, `code`, a\ttab, é and a [link](https://example.org).",
    "- one\n  - two\n\n\tindented with a tab\n\n1. three\n\n> quoted",
    "| a | b |\n|---|--:|\n| " + "long cell " * 7 + "| 2 |",
    "Text[^1] and [data](data.csv) and [a section](n0.ipynb#heading).\n\n[^1]: A footnote.",
    "```python\ndef f():\n\treturn 1\n```",
    "$x$ and\n$$y$$\n\\begin{align}z\\end{align}",
    '<div class="alert alert-info">\n\nNote\n\nText\n\n</div>',
]


def build(site, *flags):
    """Return the site's files, and what was read or written in a forked process."""
    log = site.write("forked.txt", "")
    site.build(*flags, PATH="")  # With no PATH there is no pandoc.
    html = site / "_build/html"
    wanted = (".html", ".ipynb", ".csv", ".svg")
    files = {path: path.read_bytes() for path in html.rglob("*") if path.suffix in wanted}
    shutil.rmtree(site / "_build")
    return files, set(log.read_text().split())


@pytest.mark.parametrize("renderer", ["nbsphinx", pytest.param("myst-nb", marks=pytest.mark.slow)])
def test_only_j_forks_and_the_pages_are_the_same(site, renderer):
    site.site(CONF, SETTINGS).write("docs/watcher.py", EXTENSION)
    site.env["NBPRESS_RENDERER"] = renderer
    site.write("docs/data.csv", "1,2")
    for name, text in zip(NAMES, MARKDOWN, strict=True):
        plot = code("plot()", outputs=[PICTURE])
        site.write(f"docs/{name}.ipynb", notebook(f"# Title {name}", text, plot))

    serial, forked = build(site)
    assert len(serial) > 2 * len(NAMES)
    assert forked == set()

    parallel, forked = build(site, "-j2")
    assert forked >= {f"{step}:{name}" for step in ("read", "write") for name in NAMES}
    assert parallel == serial


def test_with_j_a_broken_link_is_still_reported(site):
    for name in NAMES:
        site.write(f"docs/{name}.ipynb", notebook(f"# Title {name}", f"[gone]({name}.csv)"))
    log = site.build("-j2", expect=1).stderr
    assert all(f'{name}.ipynb, cell 2: "{name}.csv" not found' in log for name in NAMES)
