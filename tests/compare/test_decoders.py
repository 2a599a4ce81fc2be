"""Packed payloads, widgets and logs. `libraries/` tries the same on the real libraries."""

import base64
import cProfile
import gzip
import io
import json
import pstats
import struct
import tracemalloc
import uuid
import zlib

import pytest

from nbpress._compare import Rules, Run, compare, with_widgets
from support import stream
from support.comparing import edits, shown

VIEW = "application/vnd.jupyter.widget-view+json"


def once(old, new):
    return compare([Run(old)], [Run(new)], Rules())


def packed(source):
    encoded = base64.b64encode(zlib.compress(source.encode())).decode()
    return f'<script type="application/octet-stream" >{encoded}</script>'


def test_a_packed_display_is_read_with_its_deferred_arrays():
    def display(rate, value):
        container, part = (uuid.uuid4().hex for _ in range(2))
        data = base64.b64encode(struct.pack("<2f", 0.1, value)).decode()
        array = json.dumps({"arrayBase64": data, "arrayDtype": "float32"})
        tree = f'w: <span id="deferred_{part}"></span>, rate: {rate}'
        later = f'<div style="display: none" id="for_deferred_{part}">f32<script>{array}</script>'
        frame = f'<div class="treescope_out_{container}"></div>'
        return [*shown(html=frame + packed(tree)), *shown(html=frame + packed(later))]

    assert not once(display(1, 2.5), display(1, 2.500001)).differences
    assert once(display(1, 2.5), display(2, 2.5)).differences[0].new == ["w: f32, rate: 2"]
    assert edits(once(display(1, 2.5), display(1, 2.7))) == [("2.5", "2.7")]


@pytest.mark.parametrize("path", ["/home/a b/lib/x.py", r"C:\lib\x.py", "lib/x.py"])
def test_the_place_where_a_function_is_defined_is_no_change(path):
    def display(name, place):
        return shown(html=packed(f"{name} # Defined at <span>line {place}</span>"))

    old = display("relu", "54 of /srv/lib/x.py")
    assert not once(old, display("relu", f"57 of {path}")).differences
    assert edits(once(old, display("gelu", f"57 of {path}"))) == [("relu", "gelu")]


def test_a_compressed_array_is_read_unless_it_is_a_bomb():
    def chart(*values, padding=0):
        data = struct.pack("<2d", *values) + bytes(padding)
        encoded = base64.b64encode(gzip.compress(data)).decode()
        script = f'{{"array":{{"data":"{encoded}"}},"shape":[2],"dtype":"float64"}}'
        return shown(**{"application/javascript": script})

    assert not once(chart(1, 2.5), chart(1, 2.500001)).differences
    assert edits(once(chart(1, 2.5), chart(1, 2.7))) == [("2.5", "2.7")]
    (found,) = once(chart(1, 2.5), chart(1, 2.5, padding=8_000_000)).differences
    assert len("".join(found.new)) < 20_000


def test_a_bomb_or_a_damaged_payload_stays_packed():
    bomb = packed("a" * 30_000_000)
    tracemalloc.start()
    found = once(shown(html=bomb), shown(html=bomb + "<p>more"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert edits(found) == [("", "more")]
    assert peak < 25_000_000
    assert once(shown(html=packed("a")), shown(html=packed("b").replace(">eJ", ">eA"))).differences


def test_a_page_in_a_frame_is_read():
    def area(latitude):
        name = f"map_{uuid.uuid4().hex}"
        page = f"<style>#{name} {{}}</style><div id='{name}'></div>"
        return shown(html=f'<iframe srcdoc="{page}<script>{name}.add([{latitude}])</script>">')

    assert not once(area(45.3), area(45.3)).differences
    assert edits(once(area(45.3), area(45.9))) == [("45.3", "45.9")]


def test_html_beside_a_picture_and_latex_are_readable():
    def both(text):
        return shown(html=f"<b>{text}</b>", png="aGVsbG8=", plain="<Thing>")

    (found,) = once(both("good"), both("bad")).differences
    assert (found.source, found.new) == ("HTML", ["bad"])
    (found,) = once(
        *(shown(**{"text/latex": f"$x^{n}$"}, plain="<Math>") for n in "23")
    ).differences
    assert (found.source, found.new) == ("LaTeX", ["$x^3$"])


def test_merged_headings_and_cells_keep_their_columns():
    def table(value):
        return shown(
            html="<table><tr><th><th colspan=2>loss<tr><th>set<th>mean<th>max"
            f"<tr><th rowspan=2>a<td>1<td>2<tr><td>3<td>{value}</table>"
        )

    (found,) = once(table(4), table(5)).differences
    assert found.new == ["set\tloss / mean\tloss / max", "a\t1\t2", "a\t3\t5"]
    assert found.edits[0].heading == "loss / max"


def widget(rate, loss, captured="fine", has_state=True):
    box, label, output = (uuid.uuid4().hex for _ in range(3))
    children = [f"IPY_MODEL_{name}" for name in (label, output, box)]  # It even holds itself.
    value = f"\u20075/5\u2007[00:00&lt;00:00,\u2007{rate}it/s,\u2007loss={loss}]"
    models = {
        box: {"model_name": "HBoxModel", "state": {"children": children}},
        label: {"model_name": "HTMLModel", "state": {"value": value}},
        output: {"model_name": "OutputModel", "state": {"outputs": [stream(captured)]}},
    }
    view = shown(**{VIEW: {"model_id": box}}, plain="0%| | 0/5 [00:00<?, ?it/s]")
    return with_widgets(view, {"state": models} if has_state else None)


def test_a_widget_is_compared_by_its_state():
    assert not once(widget(82.9, 0.5), widget(7.1, 0.5)).differences
    assert edits(once(widget(82.9, 0.5), widget(7.1, 0.7))) == [("0.5", "0.7")]
    assert edits(once(widget(1, 1), widget(1, 1, "failed"))) == [("fine", "failed")]
    assert not once(widget(1, 1, has_state=False), widget(1, 1)).differences


@pytest.mark.parametrize("models", [None, 3, [3], [{"Output": 3}], [{"Output": {"outputs": [3]}}]])
def test_malformed_widget_state_is_no_error(models):
    view = shown(**{VIEW: {"model_id": "a", "nbpress_models": models}})
    assert once(view, widget(1, 1)).differences
    assert with_widgets(view, {"state": {"a": models}})


def test_log_records_count_without_their_time_and_place():
    def logged(line):
        return [stream(line, "stderr")]

    absl = "I1229 06:12:{0}.109717 1402847366746{0} train.py:{0}] loss {1}"
    assert not once(logged(absl.format(11, 0.5)), logged(absl.format(22, 0.5))).differences
    assert edits(once(logged(absl.format(11, 0.5)), logged(absl.format(22, 0.7)))) == [
        ("0.5", "0.7")
    ]
    named = once(logged("INFO:root:model: resnet"), logged("INFO:root:model: vit"))
    assert (edits(named), named.differences[0].source) == ([("resnet", "vit")], "stderr")
    native = "I0000 00:00:1735.1 77 service.cc:148] {} threads"
    assert not once(logged(native.format(2)), logged(native.format(8))).differences


def test_timings_of_well_known_forms_are_noise_even_in_one_run():
    def profile(size):
        text, profiler = io.StringIO(), cProfile.Profile()
        profiler.runcall(sorted, (str(n) for n in range(size)))
        pstats.Stats(profiler, stream=text).sort_stats("tottime").print_stats(2)
        return text.getvalue()

    def report(size, score):
        scores = {"fit_time": [size / 7], "mean_score_time": [size / 9], "test_score": [score]}
        return [stream(f"{profile(size)}ms/batch {size / 8}\n{scores}")]

    assert not once(report(10, 0.5), report(9000, 0.5)).differences
    assert edits(once(report(10, 0.5), report(9000, 0.7))) == [("0.5", "0.7")]
