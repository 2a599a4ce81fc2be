import json
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from support import code, notebook
from support.hardware import GPU_SETTINGS

PERCENT = "# ---\n# jupyter:\n#   jupytext:\n#     formats: py:percent\n# ---\n\n# %%\n"


def run_pytest(site, *arguments, **options):
    return site.run(sys.executable, "-m", "pytest", "-rA", *arguments, **options).text


def test_without_the_flag_nothing_is_collected_or_imported(site):
    site.write("docs/a.ipynb", notebook(code("1 / 0")))
    site.write(
        "test_it.py",
        """
        import sys
        def test_it():
            assert {m for m in sys.modules if "nbpress" in m} == {"nbpress", "nbpress._pytest"}
        """,
    )
    assert "1 passed" in run_pytest(site, is_cold=True)


def test_each_notebook_is_a_test_that_shares_the_cache_of_the_build(site):
    site.write("pytest.ini", "[pytest]\ntestpaths = tests\n")
    site.write("tests/test_it.py", "def test_it(): pass")
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/old.*"\nmode = "saved"\nreason = "Slow."')
    site.write("docs/old.ipynb", notebook("# Old", code("1 / 0")))
    site.write("docs/bad.ipynb", notebook("# Bad", code("divisor = 0\n1 / divisor")))
    site.write("docs/gone.ipynb", notebook("# Gone", code("1", ["needs-gpu"])))
    site.write("docs/good.py", PERCENT + "%time print(1)\n")

    text = run_pytest(site, "--nbpress", "--junitxml=out.xml", expect=1)
    assert "2 failed, 2 passed, 1 skipped" in text
    assert 'mode = "saved": Slow.' in text
    assert "docs/bad.ipynb, cell 2: ZeroDivisionError was raised" in text
    assert "gpu.json is missing" in text
    assert "nbpress/_" not in text
    failures = ElementTree.parse(site / "out.xml").findall(".//failure")
    assert "1 / divisor" in failures[0].text

    site.write("docs/bad.ipynb", notebook("# Bad", code("1")))
    (site / "docs/gone.ipynb").unlink()
    assert "1 passed" in run_pytest(site, "--nbpress", "--lf")
    text = run_pytest(site, "--nbpress", "docs/good.py", "docs", "-k", "good")
    assert "1 passed, 2 deselected" in text
    assert "taken from the cache" in text
    assert "running" not in site.build().stdout


@pytest.fixture
def recorded(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    functions = (
        "def live():\n    return 1\ndef rehearsed():\n    return 2\ndef never():\n    return 3"
    )
    site.write("docs/mylib/__init__.py", functions)
    cells = code("import mylib\nmylib.live()"), code("mylib.rehearsed()", ["needs-gpu"])
    site.write("docs/a.ipynb", notebook("# A", *cells))
    site.call("record", "docs", "--stand-in")
    return site


@pytest.mark.slow
def test_a_divergence_warns_or_fails(recorded):
    recorded.edit("docs/mylib/__init__.py", "return 2", "return 20")
    assert "has diverged" in run_pytest(recorded, "--nbpress", expect=1)
    recorded.write("nbpress.toml", f'diverged = "notice"\n{GPU_SETTINGS}')
    assert "NotebookWarning: docs/a.ipynb, cell 3" in run_pytest(recorded, "--nbpress")


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--cov -Werror::coverage.exceptions.CoverageWarning", "source_dirs = docs/mylib"),
        pytest.param("--cov=docs/mylib", "", marks=pytest.mark.slow),
        pytest.param("--cov=mylib --cov-branch -n2", "", marks=pytest.mark.slow),
    ],
)
def test_coverage_counts_from_a_warm_cache(recorded, flags, settings):
    pytest.importorskip("pytest_cov")
    recorded.write(".coveragerc", f"[run]\n{settings}\n")
    recorded.call("run")
    run_pytest(recorded, "--nbpress", "--cov-report=json", *flags.split())
    files = json.loads(recorded.read("coverage.json"))["files"]
    assert {name: f["missing_lines"] for name, f in files.items()} == {
        "docs/mylib/__init__.py": [6]
    }
    assert all(job["cached"] for job in recorded.status("docs/a.ipynb")["jobs"])


def test_notebooks_run_side_by_side_and_a_changed_file_only_warns(site, tmp_path):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/*"\ncache = false\ntimeout = 60')
    for name, other in ("ab", "ba"):
        meeting = f"""
            import os, time
            open({str(tmp_path / name)!r}, "w").close()
            while not os.path.exists({str(tmp_path / other)!r}):
                time.sleep(0.05)
            """
        changes = "open('kept.txt', 'w').write('new')" * (name == "b")
        site.write(f"docs/{name}.ipynb", notebook(code(textwrap.dedent(meeting) + changes)))
    site.write("docs/kept.txt", "old")
    site.write("docs/c.ipynb", notebook(code("open('ran.txt', 'w').close()")))
    skip = "def pytest_collection_modifyitems(items):\n    items[-1].add_marker('skip')"
    site.write("conftest.py", skip)
    site.commit()

    strict = "-Werror::UserWarning"
    text = run_pytest(site, "--nbpress", strict, "docs", NBPRESS_JOBS="2")
    assert "2 passed, 1 skipped, 1 warning" in text
    assert "docs/b.ipynb changed the tracked file docs/kept.txt" in text
    assert not (site / "docs/ran.txt").exists()


def test_stopping_at_the_first_failure_runs_no_later_notebook(site):
    site.write("docs/a.ipynb", notebook(code("1 / 0")))
    site.write("docs/b.ipynb", notebook(code("open('ran.txt', 'w').close()")))
    assert "1 failed" in run_pytest(site, "--nbpress", "-x", expect=1, NBPRESS_JOBS="2")
    assert not (site / "docs/ran.txt").exists()


@pytest.mark.slow
def test_xdist_keeps_the_order_and_lets_an_exclusive_notebook_run_alone(site, tmp_path):
    entries = {"a": 'after = "docs/z.*"', "m": "exclusive = true", "z": "cache = false"}
    policy = (f'[[policy]]\nmatch = "docs/{name}.*"\n{rest}\n' for name, rest in entries.items())
    site.write("nbpress.toml", "".join(policy))
    log = tmp_path / "log"
    for name in "akmz":
        note = f"open({str(log)!r}, 'a').write"
        source = f"import time\n{note}('+{name} ')\ntime.sleep(1)\n{note}('-{name} ')"
        site.write(f"docs/{name}.ipynb", notebook(code(source)))
    assert "4 passed" in run_pytest(site, "--nbpress", "-n3")
    events = log.read_text().split()
    assert sorted(events) == sorted(sign + name for sign in "+-" for name in "akmz")
    assert events.index("-z") < events.index("+a")
    start = events.index("+m")
    assert events[start + 1] == "-m"
    assert sum(event[0] == "+" for event in events[:start]) * 2 == start


def test_wrong_settings_are_a_usage_error(site):
    site.write("nbpress.toml", "stael = 'warn'")
    assert 'did you mean "stale"' in run_pytest(site, "--nbpress", expect=4)
