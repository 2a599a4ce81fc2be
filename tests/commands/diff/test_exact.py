"""Against a commit, whatever repeats and differs is a change. With real kernels."""

import json

import pytest

from support import code, notebook, stream
from support.hardware import GPU_SETTINGS, mock_gpus

LIBRARY = """\
import logging, warnings
import rich.console, rich.progress

G, ACCURACY, DONE, LAST, INDENT = 9.80665, 0.9991, 3, "f", "    "


def log():
    logging.basicConfig(level="INFO", format="%(levelname)s %(module)s:%(lineno)d %(message)s")
    logging.info("fitted")
    warnings.warn("slow")
    rich.console.Console().log("fitted", __file__)


def fail():
    try:
        raise ValueError("no rows")
    except ValueError:
        rich.console.Console().print_exception()


def exp():
    return 1


def progress():
    with rich.progress.Progress() as bar:
        bar.update(bar.add_task("fit", total=10), completed=DONE, refresh=True)
"""
CELLS = [
    "import mylib\nprint(mylib.G)",
    "print('acc', mylib.ACCURACY)",
    "mylib.exp()",
    "print(list({*'abcde', mylib.LAST}))",
    "print(f'root\\n  a\\n{mylib.INDENT}b')",
    "mylib.progress()",
    "mylib.log()",
    "mylib.fail()",
]


@pytest.fixture
def project(site):
    site.write("docs/mylib.py", LIBRARY)
    site.write("docs/a.ipynb", notebook(*map(code, CELLS)))
    site.commit()
    return site


def diff(site, expect):
    return json.loads(site.call("diff", "HEAD", "--json", expect=expect).stdout)


def test_small_changes_are_reported_last_and_in_one_entry(project):
    project.edit(
        "docs/mylib.py", '9.80665, 0.9991, 3, "f", "    "', '9.81155, 0.9983, 4, "g", "  "'
    )
    project.edit("docs/mylib.py", "    return 1", "    warnings.warn('overflow')\n    return 1")
    found = diff(project, expect=1)
    cells = [change["cell"] for change in found["changes"]]
    assert (sorted(cells[:3]), cells[3:]) == ([3, 4, 6], [5, 1, 2])
    assert {change["group"] for change in found["changes"][4:]} == {"only tiny moves of numbers"}
    assert found["excused"] == 0

    printed = project.call("diff", "HEAD", "--html", "changes.html", expect=1).stdout
    assert "2 cells: only tiny moves of numbers" in printed
    assert "a, cell 2: 0.9991 -> 0.9983" in printed
    assert "6 changes in 1 of 1 notebook." in printed
    in_view, _, folded = project.read("changes.html").partition("Show the numbers")
    assert "9.81155" in folded
    assert "9.81155" not in in_view


def test_lines_that_only_move_change_nothing(project):
    project.write("docs/mylib.py", "# A comment.\n" * 95 + LIBRARY)
    project.edit("docs/mylib.py", "    try:\n", "    try:\n        # Another.\n")
    assert diff(project, expect=0)["changes"] == []


@pytest.mark.parametrize("table", ["", '[[policy]]\nmatch = "docs/a.ipynb"\n'])
def test_a_tolerance_applies_if_it_is_set_and_the_summary_counts_its_work(site, table):
    site.write("nbpress.toml", f"{table}tolerance = 1e-3")
    site.write("docs/mylib.py", "G = 9.80665")
    site.write("docs/a.ipynb", notebook(code(CELLS[0])))
    site.commit()
    site.write("docs/mylib.py", "G = 9.81155")
    assert site.call("diff", "HEAD").stdout == (
        "No output differs in 1 notebook. The tolerance excused 1 small difference.\n"
    )


def test_rehearsals_are_exact_against_a_commit_but_not_against_the_baseline(site):
    site.write("nbpress.toml", GPU_SETTINGS)
    site.write("docs/mylib.py", "G = 9.80665")
    site.write("docs/a.ipynb", notebook(code(f"# nbpress: needs gpu\n{CELLS[0]}")))
    site.call("record", "docs/a.ipynb", **mock_gpus(site))
    site.commit()
    site.write("docs/mylib.py", "G = 9.81155")
    (change,) = diff(site, expect=1)["changes"]
    assert (change["rehearsal"], change["old"], change["new"]) == (True, "9.80665", "9.81155")
    assert "1 notebook passed; the tolerance excused 1 small difference" in site.call("run").stdout
    assert "but for 1 difference within the tolerance" in site.call("status").stdout


def test_saved_outputs_keep_the_tolerance_and_may_come_from_another_hash_seed(site):
    def save(value):
        letters = list("abcdefgh")
        cells = [
            code("print(9.80665)", outputs=[stream(f"{value}\n")]),
            code(f"print(list(set({letters})))", outputs=[stream(f"{letters}\n")]),
        ]
        site.write("docs/a.ipynb", notebook(*cells))

    policy = '[[policy]]\nmatch = "docs/a.ipynb"\nmode = "saved"\nrehearse = {}'
    site.write("nbpress.toml", f'diverged = "error"\n{policy}')
    save(9.80665)
    site.commit()
    save(9.80666)
    assert diff(site, expect=0)["excused"] == 1
    site.call("run")


def test_a_run_has_a_fixed_hash_seed_unless_the_user_sets_one(site):
    check = "import os\nassert os.environ['PYTHONHASHSEED'] == {!r}"
    site.write("docs/a.ipynb", notebook(code(check.format("0"))))
    site.call("run")
    site.write("docs/a.ipynb", notebook(code(check.format("7"))))
    site.call("run", PYTHONHASHSEED="7")


def test_a_saved_picture_diverges_if_a_random_one_of_another_size_takes_its_place(site):
    policy = '[[policy]]\nmatch = "docs/a.ipynb"\nmode = "saved"\nrehearse = {}'
    site.write("nbpress.toml", f'diverged = "error"\n{policy}')
    site.write(
        "docs/mylib.py", "from PIL import Image\npicture = Image.new('RGB', (40, 40), 'red')"
    )
    site.write("docs/a.ipynb", notebook(code("import mylib\nmylib.picture")))
    site.call("run", "--save", "docs/a.ipynb")
    unseeded = "picture = Image.frombytes('RGB', (200, 80), os.urandom(48_000))"
    site.write("docs/mylib.py", f"import os\nfrom PIL import Image\n{unseeded}")
    assert "is 200 x 80 in size, not 40 x 40" in site.call("run", expect=1).stderr


@pytest.mark.slow
def test_so_does_a_recorded_picture_that_was_random_already(site):
    site.write("nbpress.toml", f'diverged = "error"\n{GPU_SETTINGS}')
    site.write("docs/mylib.py", "WIDTH = 40")
    draw = "Image.frombytes('L', (mylib.WIDTH, 40), os.urandom(mylib.WIDTH * 40))"
    source = f"# nbpress: needs gpu\nimport os, mylib\nfrom PIL import Image\n{draw}"
    site.write("docs/a.ipynb", notebook(code(source)))
    site.call("record", "docs/a.ipynb", **mock_gpus(site))
    assert "diverged" not in site.call("run").stdout
    site.write("docs/mylib.py", "WIDTH = 200")
    assert "is 200 x 40 in size, not 40 x 40" in site.call("run", expect=None).stderr
