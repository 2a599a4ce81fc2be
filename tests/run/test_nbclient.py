"""What `nbpress/_run/nbclient_internals.py` needs of nbclient and nbclient does not document."""

import collections
import inspect

import nbformat
import pytest
from nbclient.client import NotebookClient

MOVED = "nbclient has changed; adapt nbpress/_run/nbclient_internals.py"


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("process_message", ["self", "msg", "cell", "cell_index"]),
        ("async_execute_cell", ["self", "cell", "cell_index"]),
        ("set_widgets_metadata", ["self"]),
    ],
)
def test_methods(method, parameters):
    assert hasattr(NotebookClient, method), MOVED
    found = list(inspect.signature(getattr(NotebookClient, method)).parameters)
    assert found[: len(parameters)] == parameters, MOVED


def test_attributes():
    client = NotebookClient(nbformat.v4.new_notebook())
    assert isinstance(getattr(client, "output_hook_stack", None), collections.defaultdict), MOVED
    assert hasattr(client, "kc"), MOVED


def test_a_processed_stream_is_appended_to_the_cell_and_returned():
    cell = nbformat.v4.new_code_cell()
    client = NotebookClient(nbformat.v4.new_notebook(cells=[cell]))
    client.clear_before_next_output = False
    header = {"msg_type": "stream", "msg_id": "1"}
    message = {
        "header": header,
        "parent_header": header,
        "content": {"name": "stdout", "text": "a"},
    }
    assert client.process_message(message | header, cell, 0) is cell.outputs[0], MOVED
