"""Tables, charts and pictures, as the real libraries make them."""

import base64
import io
import json

import matplotlib.figure
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from PIL import Image

from nbpress._compare import Rules, Run, compare
from support import stream
from support.comparing import changes, shown, steadiness

X = np.linspace(0, 6, 200)


def differs(old, new):
    return changes(old, new, 1e-3) is not None


def table(value=1.198, when="2019-03-23 20:21:09"):
    return pd.DataFrame({"when": pd.to_datetime([when] * 2), "loss": [value, 2.5]})


def test_a_table():
    def html(**changes):
        return shown(html=table(**changes)._repr_html_())

    assert not differs(html(), html(value=1.1980004))
    assert differs(html(), html(when="2019-03-23 20:27:24"))
    found = changes(html(), html(value=1.392), 1e-3)
    assert found.new.endswith("| 1.392")


def test_a_styled_table_has_random_ids_and_meaningful_colours():
    pytest.importorskip("jinja2", "3.1.5")  # Which pandas asks for.

    def styled(colour="red", **changes):
        styler = table(**changes).style.highlight_max("loss", color=colour)
        return shown(html=styler._repr_html_(), plain=repr(styler))

    assert not differs(styled(), styled())
    assert differs(styled(), styled(value=1.392))
    assert differs(styled(), styled(colour="blue"))


def test_ids_in_html_do_not_count_wherever_they_are_used():
    def foldable(name, text):
        return shown(
            html=f"<style>#{name} {{color: red}}</style><input id='{name}' type='checkbox'>"
            f"<label for='{name}'>{text}</label><script>fold('{name}')</script><![odd]>"
        )

    assert not differs(foldable("sk-id-1", "Ridge"), foldable("sk-id-7", "Ridge"))
    assert differs(foldable("sk-id-1", "Ridge"), foldable("sk-id-7", "Lasso"))


def test_an_id_may_be_used_before_its_element_but_a_number_is_no_id():
    def chart(name, value=1):
        return shown(html=f"<script>draw('{name}', {value})</script><p id='{name}' form='{name}'>")

    assert not differs(chart("fig_c8f3"), chart("7e1b-0"))
    assert differs(chart("1", value=1), chart("2", value=2))


def test_a_widget_is_compared_by_its_text():
    def slider(model, value):
        view = {"application/vnd.jupyter.widget-view+json": {"model_id": model}}
        return shown(**view, plain=f"IntSlider(value={value})")

    assert not differs(slider("a1", 3), slider("b2", 3))
    assert differs(slider("a1", 3), slider("b2", 4))


@pytest.mark.parametrize("form", ["json", "html"])
def test_plotly_with_binary_arrays(form):
    def chart(y):
        figure = go.Figure(go.Scatter(x=X, y=y))
        assert "bdata" in figure.to_json()
        if form == "html":
            return shown(html=figure.to_html(include_plotlyjs=False, full_html=False))
        return shown(**{"application/vnd.plotly.v1+json": json.loads(figure.to_json())})

    assert not differs(chart(X + 1), chart(X + 1 + 1e-9))
    assert differs(chart(X + 1), chart(np.where(X > 5.9, 0, X + 1)))


def test_vega_names_its_data_by_a_digest():
    def chart(digest, value):
        name = f"data-{digest * 32}"
        spec = {"data": {"name": name}, "datasets": {name: [{"y": value}]}}
        return shown(**{"application/vnd.vegalite.v5+json": spec})

    assert not differs(chart("a", 1.5), chart("b", 1.5000001))
    assert differs(chart("a", 1.5), chart("b", 1.7))


def plot(form, y=None, title="loss 1.168", colour="C0", width=0.5, **saving):
    figure = matplotlib.figure.Figure(figsize=(12, 8))
    axes = figure.subplots()
    axes.plot(X, np.sin(X) if y is None else y, color=colour, linewidth=width)
    axes.set(title=title, ylim=(-2, 2))
    file = io.BytesIO()
    figure.savefig(file, format=form, dpi=72, **saving)
    data = file.getvalue()
    return shown(**{form: data.decode() if form == "svg" else base64.b64encode(data).decode()})


@pytest.mark.parametrize("form", ["png", "svg"])
def test_plots(form):
    old = plot(form)
    assert not differs(old, plot(form, np.sin(X) + 1e-7, metadata={"Title": "another"}))
    assert differs(old, plot(form, np.sin(X) + 0.04))
    assert differs(old, plot(form, np.sin(X) + 0.1 * np.exp(-100 * (X - 1.5) ** 2)))
    assert differs(old, plot(form, title="loss 1.188"))
    assert differs(old, plot(form, colour="C2"))


def test_antialiasing_is_no_change():
    old, new = plot("png", width=1.5), plot("png", np.sin(X) + 0.003, width=1.5)
    assert old != new
    assert not differs(old, new)


def picture(pixels, form="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, form)
    return base64.b64encode(file.getvalue()).decode()


def test_images():
    ramp = np.tile(np.arange(40, 140, dtype=np.uint8), (100, 1))
    old = shown(png=picture(ramp))
    speckle = np.random.default_rng(0).integers(0, 3, ramp.shape, dtype=np.uint8)
    assert not differs(old, shown(png=picture(ramp + speckle)))
    assert not differs(old, shown(**{"image/jpeg": picture(ramp, "JPEG")}))
    assert differs(old, shown(png=picture(ramp + 15)))
    assert changes(old, shown(png=picture(ramp[:50])), 1e-3).diff == (
        "! the picture is 100 x 50 pixels, not 100 x 100"
    )
    assert changes(old, old + old, 1e-3).new == "2 pictures"
    deep = ramp.astype(np.uint16) * 256
    assert differs(shown(png=picture(deep)), shown(png=picture(deep + 9000)))

    def embedded(pixels):
        return shown(html=f'<img src="data:image/png;base64,{picture(pixels)}">')

    assert not differs(embedded(ramp), embedded(ramp + speckle))
    assert differs(embedded(ramp), embedded(ramp + 15))


@pytest.mark.parametrize("damaged", ["", "not base 64!", "aGVsbG8=", "cut"])
def test_a_damaged_picture_is_a_difference_and_no_error(damaged):
    whole = picture(np.random.default_rng(0).integers(0, 255, (40, 40), dtype=np.uint8))
    broken = shown(png=whole[:400] if damaged == "cut" else damaged)
    assert "damaged" in changes(shown(png=whole), broken, 1e-3).diff
    assert not differs(broken, [*broken, stream("\n")])


def test_a_random_picture_excuses_only_itself():
    def run(seed, level):
        dots = np.random.default_rng(seed).integers(0, 255, (40, 40), dtype=np.uint8)
        flat = np.full((40, 40), level, np.uint8)
        return [*shown(png=picture(dots), plain="<Figure>"), *shown(png=picture(flat))]

    assert changes(run(0, 9), run(2, 9), 1e-3, run(1, 9)) is None
    assert changes(run(0, 9), run(2, 99), 1e-3, run(1, 9)).old == "picture 2"
    assert steadiness(run(0, 9), run(1, 9), 1e-3) == "partly"
    assert steadiness(run(0, 9)[:1], run(1, 9)[:1], 1e-3) == "not at all"


def only_difference(old, new):
    (found,) = compare([Run(old)], [Run(new)], Rules()).differences
    return found


def dots(moved=0.0, **settings):
    with matplotlib.rc_context(settings):
        figure = matplotlib.figure.Figure(figsize=(4, 3))
        axes = figure.subplots()
        axes.scatter([1, 5, 8 + moved], [1, 5, 8], color="black")
        axes.set(xlim=(0, 10), ylim=(0, 10), title="Three dots", xlabel="width")
        file = io.BytesIO()
        figure.savefig(file, format="png", bbox_inches="tight")
    return shown(png=base64.b64encode(file.getvalue()).decode())


def test_the_changed_picture_and_the_place_in_it_are_given():
    same = dots()
    found = only_difference(same * 3, [*same, *dots(moved=0.3), *same])
    assert (found.kind, found.number, found.count) == ("picture", 2, 3)
    assert 0.7 < found.new_boxes[0].left < found.new_boxes[0].right < 0.9
    assert 0.15 < found.new_boxes[0].top < found.new_boxes[0].bottom < 0.35
    found = only_difference(same * 2, [*same, *dots(moved=1), *same])
    assert (found.old, found.number) == (None, 2)


def test_text_that_is_only_drawn_otherwise_is_a_kind_of_its_own():
    redrawn = {"text.antialiased": False}
    assert only_difference(dots(), dots(**redrawn)).kind == "lettering"
    assert only_difference(dots(), dots(moved=0.3, **redrawn)).kind == "picture"


def test_a_picture_that_varies_is_named_unless_it_had_been_fixed():
    first, second, third = (Run(dots(moved)) for moved in (0, 0.5, 1))
    found = compare([first, second], [third, first], Rules())
    assert (found.differences, found.varied) == ([], ["the picture"])
    assert compare([first, first], [second, third], Rules()).differences


def test_a_picture_in_two_formats_is_one_picture():
    def encoded(colour, kind):
        Image.new("RGB", (40, 40), colour).save(file := io.BytesIO(), kind)
        return base64.b64encode(file.getvalue()).decode()

    def display(colour):
        return Run(shown(**{f"image/{kind}": encoded(colour, kind) for kind in ("png", "jpeg")}))

    assert len(compare([display("red")], [display("blue")], Rules()).differences) == 1
