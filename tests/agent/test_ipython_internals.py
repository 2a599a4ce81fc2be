"""What `nbpress/_agent/ipython_internals.py` needs of IPython and ipykernel."""

from support import code, notebook, results

MOVED = "IPython has changed; adapt nbpress/_agent/ipython_internals.py"


def test_stored_values_are_found_and_exit_is_reported_without_ending_the_kernel(site):
    cells = [code("import debugpy\nx = 1\n%store x"), code("exit(keep_kernel=True)"), code("x")]
    site.write("docs/a.ipynb", notebook(*cells, code("exit()")))
    (result,) = results(site)
    assert result.failure is None, MOVED
    assert list(result.stored) == ["x"], MOVED
    assert result.outputs[2][0]["data"] == {"text/plain": "1"}, MOVED
