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


def test_an_error_can_be_caught_and_open_replaced(site):
    source = """import io
from _nbpress_agent.ipython_internals import replace_open, run_catching
run_catching(get_ipython(), "1 / 0", lambda error: print(error["ename"]))
replace_open(io.open, lambda *_: print("replaced"))
_ = print("replaced") if open is io.open else open("x")"""
    site.write("docs/a.ipynb", notebook(code(source)))
    ((output,),) = results(site)[0].outputs
    assert output["text"] == "ZeroDivisionError\nreplaced\n", MOVED


def test_the_kernel_answers_the_request_to_shut_down_before_it_exits(site, tmp_path):
    source = f"""import atexit, pathlib, time
kernel, events = get_ipython().kernel, []
publish = kernel._publish_status
def publish_late(status, *arguments):
    if status == "idle" and get_ipython().exit_now:
        time.sleep(0.5)
        events.append("answered")
    publish(status, *arguments)
kernel._publish_status = publish_late
atexit.register(lambda: pathlib.Path({str(tmp_path / "events")!r}).write_text(str(events)))"""
    site.write("docs/a.ipynb", notebook(code(source)))
    results(site)
    assert (tmp_path / "events").read_text() == "['answered']", MOVED


def test_files_that_are_left_open_are_flushed_as_the_kernel_exits(site):
    site.write("docs/mylib.py", "log = open('by a module', 'w')\nlog.write('kept')")
    source = "import mylib\nlog = open('by a cell', 'w')\nlog.write('kept')"
    site.write("docs/a.ipynb", notebook(code(source)))
    results(site)
    assert (site.read("docs/by a module"), site.read("docs/by a cell")) == ("kept", "kept"), MOVED
