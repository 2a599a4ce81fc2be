"""Rehearsals of notebooks whose pages show saved outputs, no outputs, or a CPU's recording."""

import json
import shlex
import sys

import nbformat
import pytest

from nbpress._base.errors import ProjectError
from nbpress._commands import run
from nbpress._commands.pytest.runner import Runner
from nbpress._commands.pytest.xdist_locks import Turns
from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._run.errors import judge
from support import code, notebook, stream, words


def entry(site, *lines, mode="saved", match="docs/**"):
    site.write(
        "nbpress.toml", "\n".join(["[[policy]]", f'match = "{match}"', f'mode = "{mode}"', *lines])
    )


def saved(source, *outputs, **fields):
    outputs = [stream(output) if isinstance(output, str) else output for output in outputs]
    return code(source, outputs=outputs, execution_count=1, **fields)


def run_pytest(site, **options):
    return site.run(sys.executable, "-m", "pytest", "--nbpress", "-rA", **options).text


def rehearsal_code(site, *cells, **options):
    site.write("docs/a.ipynb", notebook(*cells))
    project = Project.find(site.root)
    found = survey(project.sources[0], project, **options)
    jobs = found.jobs(project.settings)
    return [*map(str, found.faults), *([step.code for step in job.steps] for job in jobs)]


def test_saved_outputs_are_compared_and_refreshed(site):
    site.write("docs/lib.py", "VALUE = 1\n")
    html = {"output_type": "display_data", "metadata": {}, "data": {"text/html": "<b>0.50001</b>"}}
    show = "display({'text/html': '<b>0.5</b>'}, raw=True)"
    cells = (
        saved(f"import lib, random\n{show}\nprint('value', lib.VALUE)", html, "value 1\n"),
        saved("print('noise', random.random())", "noise 0.123\n"),
        saved("# NBVAL_SKIP\n1 / 0", "kept\n"),
        saved("# NBVAL_RAISES_EXCEPTION\n# NBVAL_IGNORE_OUTPUT\n1 / 0"),
        code("print('never run')"),
    )
    site.write("docs/a.ipynb", notebook("# A", *cells))
    entry(site, "rehearse = {}", 'rehearse_in = "tests"', 'diverged = "error"')
    assert "test run" not in site.build().stdout
    assert "The project's tests are set up to run" in words(site.body("a"))
    assert "the next build runs none" in site.call("status").stdout
    assert site.call("run").stdout.splitlines()[-1].startswith("1 notebook passed")
    assert site.status("docs/a.ipynb")["diverged"] == []

    site.write("docs/lib.py", "VALUE = 22\n")
    text = run_pytest(site, expect=1)
    assert "cell 2: the saved output has diverged" in text
    assert "cell 3" not in text
    assert "value 22" in text
    assert "nbpress tested 1 of 1 notebook\n" in text
    assert "0 notebooks passed; 1 failed" in site.call("run", expect=1).stdout
    entry(site, "rehearse = {}")
    assert "running" not in site.build().stdout
    assert "The saved output below may be out of date" in words(site.body("a"))

    before = site.read("docs/a.ipynb")
    said = site.call("run", "--save", "docs").stdout
    assert "new outputs in 2 cells" in said
    expected = json.loads(before)
    expected["cells"][1]["outputs"][1]["text"] = ["value 22\n"]
    expected["cells"][5] |= {"execution_count": 2, "outputs": [stream(["never run\n"])]}
    assert json.loads(site.read("docs/a.ipynb")) == expected
    nbformat.validate(nbformat.read(site / "docs/a.ipynb", 4))
    assert "unchanged: docs/a.ipynb" in site.call("run", "--save", "docs").stdout
    site.call(*shlex.split(said.split("`")[1])[1:])
    assert site.read("docs/a.ipynb") == before


def test_save_runs_in_full_and_keeps_an_edit_made_meanwhile(site, monkeypatch):
    source = "import os\nprint(steps, os.environ.get('SMALL'))"
    site.write("docs/a.ipynb", notebook(saved("steps = 100"), saved(source, "old\n")))
    entry(site, 'rehearse = { SMALL = "1" }', "parameters = { steps = 3 }")
    execute = run.execute

    def edit_meanwhile(*arguments):
        site.edit("docs/a.ipynb", "old", "edited")
        return execute(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(run, "execute", edit_meanwhile)
        assert "changed while" in site.call("run", "--save", "docs", expect=1).stderr
    assert "edited" in site.read("docs/a.ipynb")
    site.call("run", "--save", "docs")
    assert "100 None" in site.read("docs/a.ipynb")

    assert "only what you name" in site.call("run", "--save", expect=2).stderr
    entry(site, 'needs = "gpu"')
    assert "outputs of a CPU" in site.call("run", "--save", "docs", expect=2).stderr
    entry(site, mode="run")
    assert 'for the mode "saved"' in site.call("run", "--save", "docs", expect=2).stderr


def test_where_parameters_are_set(site):
    entry(site, "rehearse = {}", "parameters = { steps = 3, name = ['a', true] }", mode="none")
    local, first = "def f():\n    steps = 1", "%time steps\n!ls\nsteps, other = 9, 9"
    cells = code(local), code(first), code("name: str = 'x'\nsteps = 8"), code("f()")
    assert rehearsal_code(site, *cells) == [
        [local, first, "steps = 3", cells[2]["source"], "name = ['a', True]", "f()"]
    ]
    assert rehearsal_code(site, code("steps = 9"), code("name = 1", ["parameters"])) == [
        ["steps = 9", "name = 1", "steps = 3\nname = ['a', True]"]
    ]
    (fault,) = rehearsal_code(site, code(local), code("step = name = 1"))
    assert 'no cell assigns the parameter "steps"; did you mean "step"?' in fault

    entry(site, "rehearse = {}")
    mocked = code("n = 9", metadata={"nbmake": {"mock": {"n": 2}, "post_cell_execute": ["m = 1"]}})
    cells = mocked, code("n", ["nbval-skip"]), code("m", ["switch-cpu"])
    assert rehearsal_code(site, *cells) == [["n = 9", "n = 2\nm = 1"], ["m"]]
    assert rehearsal_code(site, *cells, in_full=True) == [["n = 9"], ["m"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parameters = { n = 1 }", "set rehearse = {}"),
        ("parameters = { n = 2020-01-01 }", "use finite numbers"),
        ("rehearse = { CI = 1 }", "use a string"),
        ('rehearse_in = "test"', 'did you mean "tests"'),
    ],
)
def test_wrong_settings(site, line, message):
    entry(site, line)
    assert message in site.call("check", expect=2).stderr


@pytest.mark.slow
def test_parameters_call_for_a_new_baseline_and_reach_no_page(site):
    source = "open('model.txt', 'w').write(str(steps))\nprint('trained for', steps)"
    site.write("docs/a.ipynb", notebook("# A", code("steps = 100"), code(source)))
    hardware = "[hardware.cpu]\nrehearse = {}"
    entry(site, "parameters = { steps = 3 }", hardware, mode="recorded")
    site.call("record", "docs")
    assert site.read("docs/model.txt") == "100"
    (site / "docs/model.txt").unlink()
    site.call("run", "--force")
    assert not (site / "docs/model.txt").exists()
    assert site.status("docs/a.ipynb")["recordings"][0]["diverged"] == []

    entry(site, "parameters = { steps = 4 }", hardware, mode="recorded")
    assert "record docs/a.ipynb --accept" in site.call("check").stderr
    site.call("record", "--accept", "docs")
    (recording,) = site.status("docs/a.ipynb")["recordings"]
    assert (recording["state"], recording["diverged"]) == ("current", [])
    cell = json.loads(site.read("docs/recordings/a/cpu.json"))["cells"][1]
    assert cell["outputs"][0]["text"] == ["trained for 100\n"]
    assert cell["baseline"][0]["text"] == ["trained for 4\n"]


def test_diff_compares_rehearsals_that_are_shrunk_alike(site):
    site.write("nb/lib.py", "VALUE = 1\n")
    cells = saved("steps = 100"), saved("import lib\nprint(lib.VALUE * steps)", "100\n")
    site.write("nb/a.ipynb", notebook(*cells))
    lines = "rehearse = {}", 'rehearse_in = "tests"', "parameters = { steps = 3 }"
    entry(site, *lines, "generated = true", match="nb/*.ipynb")
    site.commit()
    site.write("docs/a.ipynb", notebook(*cells))  # The copy that a build leaves behind.
    site.write("nb/lib.py", "VALUE = 22\n")
    (change,) = json.loads(site.call("diff", "main", "--json", "--no-confirm", expect=1).stdout)[
        "changes"
    ]
    assert (change["old"], change["new"], change["causes"]) == ("3", "66", ["nb/lib.py"])
    site.edit("nbpress.toml", "steps = 3", "steps = 4")
    assert "Nothing was compared" in site.call("diff", "main", expect=2).stdout


def test_what_did_not_run_is_skipped_and_counted(site):
    site.write("docs/recorded.ipynb", notebook(saved("print(1 / 0)", "1\n")))
    entry(site, match="docs/recorded.*")
    site.call("init", "--record-saved", "--write")
    site.write("docs/prose.ipynb", notebook("# Prose"))
    site.write(
        "docs/key.ipynb", notebook(code("import pytest\npytest.skip('no key')"), code("1/0"))
    )
    more = '\n[[policy]]\nmatch = "docs/key.*"\nmode = "none"\nrehearse = {}\n'
    site.write("nbpress.toml", site.read("nbpress.toml") + more)
    text = run_pytest(site, expect=1)
    assert " 3 skipped" in text
    assert "docs/recorded.ipynb:1: recorded, with no test (to test it, add `rehearse" in text
    assert "pytest.skip was called: no key" in text
    reasons = "1 ended by pytest.skip, 1 with no code, 1 recorded, with no test"
    assert f"nbpress tested 0 of 3 notebooks; not run: {reasons}" in text
    assert "Nothing tests the code of 1 recorded" in site.call("check").stdout


@pytest.mark.slow
def test_outside_a_rehearsal_an_error_names_our_marker(site):
    site.write("docs/a.ipynb", notebook(code("1 / 0", ["nbval-skip"])))
    assert "so mark it `# nbpress: skip`" in site.call("run", expect=1).stderr
    entry(site, "rehearse = {}", mode="none")
    site.write("docs/a.ipynb", notebook(code("1 / 0", ["nbval-skip"]), code("1")))
    partly = "1 of them with cells that no test runs"
    assert f"1 notebook passed, {partly}" in site.call("run").stdout
    assert f"tested 1 of 1 notebook, {partly}" in run_pytest(site)


def test_under_ignore_only_cells_marked_for_nbval_are_compared(site):
    cells = saved("print(1)", "2\n"), saved("# NBVAL_CHECK_OUTPUT\nprint(1)", "2\n")
    site.write("docs/a.ipynb", notebook(*cells))
    entry(site, "rehearse = {}", 'diverged = "ignore"')
    said = site.call("run", expect=1).stderr
    assert "cell 2: the saved output has diverged" in said
    assert "cell 1" not in said


def test_seeing_no_notebook_is_said_with_its_likely_cause(site):
    site.write("nb/a.ipynb", notebook(code("1")))
    for command in ("check", "run", "status", "lint", "sync"):
        said = site.call(command)
        assert 'match = "nb/*.ipynb" and generated = true' in said.stderr
        assert "no problems" not in said.stdout
    assert "no notebook was found" in run_pytest(site, expect=5)


def test_a_shell_cell_fails_with_what_it_printed(site):
    """These are the outputs that bash_kernel gives for `ls nope`."""
    site.write("docs/a.ipynb", notebook(code("ls nope")))
    project = Project.find(site.root)
    (job,) = survey(project.sources[0], project).jobs(project.settings)
    error = {"output_type": "error", "ename": "", "evalue": "2", "traceback": []}
    said = str(judge(job, job.steps[0], [stream("ls: cannot access 'nope'\n"), error]))
    assert "cell 1: the cell failed (2)" in said
    assert "cannot access 'nope'" in said


def chain(site, made, shown):
    """One saved notebook writes a file, of which the author has a version, and another reads it."""
    tested = 'mode = "saved"\nrehearse = {}\ndiverged = "error"\n'
    later = f'[[policy]]\nmatch = "docs/read.*"\nafter = "docs/write.*"\n{tested}'
    site.write("nbpress.toml", f'{later}[[policy]]\nmatch = "docs/**"\n{tested}')
    site.write("docs/write.ipynb", notebook(saved(f"_ = open('model.txt', 'w').write({made})")))
    site.write("docs/read.ipynb", notebook(saved("print(open('model.txt').read())", shown)))
    site.write("docs/model.txt", shown.strip())


def test_a_later_rehearsal_reads_what_an_earlier_one_wrote_and_not_the_authors_file(site):
    chain(site, "'30'", "2\n")
    assert "+ 30" in site.call("run", expect=1).stderr
    assert "running" not in site.call("run", expect=1).stdout
    for kept in (site / ".nbpress-cache/runs").glob("*.product"):
        kept.unlink()
    site.call("run", "--save", "docs")
    assert '"30\\n"' in site.read("docs/read.ipynb")
    assert site.read("docs/model.txt") == "2"
    site.edit(
        "nbpress.toml", '"docs/**"\nmode = "saved"\nrehearse = {}', '"docs/**"\nmode = "saved"'
    )
    assert "+ 2" in site.call("run", expect=1).stderr


@pytest.mark.slow
def test_what_an_earlier_rehearsal_writes_by_chance_is_no_divergence(site):
    chain(site, "str(__import__('random').random())", "0.123456789\n")
    assert "2 notebooks passed" in site.call("run").stdout
    site.call("check")


def test_save_keeps_alternative_text_and_names_the_cells_that_it_leaves(site):
    def picture(colour):
        return f'<svg xmlns="http://www.w3.org/2000/svg"><rect fill="{colour}"/></svg>'

    data = {"image/svg+xml": picture("red")}
    old = {"output_type": "display_data", "metadata": {"alt": "A box"}, "data": data}
    draw = f"display({{'image/svg+xml': {picture('blue')!r}}}, raw=True)"
    cells = [
        saved(draw, old),
        saved("# nbpress: varies\nprint(2)", "1\n"),
        saved("print(3)", "3\n"),
    ]
    site.write("docs/a.ipynb", notebook(*cells))
    entry(site)
    assert "is not compared differs: cell 2; clear" in site.call("run", "--save", "docs").stdout
    (new,) = json.loads(site.read("docs/a.ipynb"))["cells"][0]["outputs"]
    assert ("blue" in str(new["data"]), new["metadata"]) == (True, {"alt": "A box"})

    site.write("docs/a.ipynb", notebook(code(cells[1]["source"])))
    assert "new outputs in 1 cell" in site.call("run", "--save", "docs").stdout


@pytest.mark.parametrize("marker", ["NBVAL_SKIP", "nbpress: no-rehearse", "nbpress: skip"])
def test_code_that_markers_leave_out_is_not_called_missing(site, marker):
    site.write("docs/a.ipynb", notebook(saved(f"# {marker}\nprint(1)")))
    entry(site, "rehearse = {}")
    assert (
        "no notebook ran: 1 with all code left out by markers" in site.call("run", expect=1).stdout
    )


@pytest.mark.parametrize(
    "tag", [pytest.param("remove-cell", marks=pytest.mark.slow), "remove-output"]
)
def test_a_notice_of_divergence_does_not_show_a_removed_output(site, tag):
    cell = saved("print('hidden' + '-value', 2)", "hidden-value 1\n") | {
        "metadata": {"tags": [tag]}
    }
    site.write("docs/a.ipynb", notebook("# A", cell))
    entry(site, "rehearse = {}")
    site.build()
    assert "a step whose output is not shown now gives another result" in words(site.body("a"))
    assert "hidden-value" not in site.read("_build/html/a.html")


def test_the_conventions_of_papermill_and_nbval(site):
    entry(site, "rehearse = {}", "parameters = { steps = 3 }")
    cells = code("steps = 100", ["parameters"]), code("steps = 50", ["injected-parameters"])
    assert rehearsal_code(site, *cells, code("## NBVAL_SKIP\n1 / 0"), code("steps")) == [
        ["steps = 100", "steps = 50", "steps = 3", "steps"]
    ]


@pytest.mark.parametrize(("own", "limit"), [(900, 900), (0.5, 0.5), (-1, 86400), (None, 86400)])
def test_a_notebooks_own_time_limit_wins_as_in_nbmake(site, own, limit):
    entry(site, "rehearse = {}", "timeout = 30")
    site.write("docs/a.ipynb", notebook(code("1"), execution={"timeout": own}))
    project = Project.find(site.root)
    (job,) = survey(project.sources[0], project).jobs(project.settings)
    assert job.timeout == limit


def test_pytest_fails_like_the_build_if_a_cell_of_the_page_skips(site):
    site.write("docs/a.ipynb", notebook(code("import pytest\npytest.skip('no key')")))
    project = Project.find(site.root)
    runner = Runner(project, Turns(site.root, "gw0", 1), site.root)
    with pytest.raises(ProjectError, match="no key; a page cannot end here"):
        runner.test(project.sources[0])
