"""A development version changes with each commit, but is the same on both sides of a diff."""

import json

from support import code, notebook


def test_an_earlier_version_s_run_may_show_that_nothing_differs_but_never_a_change(site):
    site.write(".gitignore", "_version.py\n__pycache__/")
    site.write("docs/lib.py", "from _version import version\nSIZE = 1.25\nOTHER = 0")
    cells = ["import lib\nprint(lib.version)", "print(lib.SIZE, lib.version[-4:])"]
    site.write("docs/plain.ipynb", notebook(code(cells[0])))
    site.write("docs/in_pieces.ipynb", notebook(*map(code, cells)))
    site.commit()

    def diff(commits, expect=0):
        """Return the changes, and the notebooks that ran."""
        site.write("docs/_version.py", f"version = '1.2.dev{commits}+g0a1b2c{commits}'")
        done = site.call("diff", "HEAD", "--json", "--no-confirm", expect=expect)
        lines = [line for line in done.stderr.splitlines() if line.startswith("running ")]
        runs = sorted(line.partition(":")[0].removeprefix("running ") for line in lines)
        return json.loads(done.stdout)["changes"], runs

    diff(1)
    assert diff(2) == ([], [])
    assert not site.status("docs/plain.ipynb")["jobs"][0]["cached"]  # A page must be exact.

    site.write("docs/lib.py", "from _version import version\nSIZE = 7.75\nOTHER = 0")
    changes, runs = diff(3, expect=1)
    assert runs == ["docs/in_pieces.ipynb", "docs/plain.ipynb", "the old docs/in_pieces.ipynb"]
    (change,) = changes
    assert "1.25 b2c3" in json.dumps(change)
    assert "b2c1" not in json.dumps(change)
