"""Charts that are printed as text, and plots that another Matplotlib drew."""

import base64
import io
import random

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from nbpress._compare import Rules, Run, compare
from support import stream

EXACT = Rules(None, ())
BARS = [("█", "│"), ("#", "*"), ("\x1b[31m█\x1b[0m", "\x1b[32m═\x1b[0m")]


def histogram(seed, bars, total=100):
    draw = random.Random(seed)
    lines = [f"total {total}"]
    for label in range(20):
        stacked = "".join(bar * draw.randint(0, 9) for bar in bars)
        lines.append(f"{label:>2} | {stacked}")
    return Run([stream("\n".join(lines))], "")


def compared(old, new):
    return compare(old, new, EXACT, same_machine=True)


@pytest.mark.parametrize("bars", BARS)
def test_of_a_random_text_chart_only_the_labels_count(bars):
    for start in range(0, 40, 4):
        old = [histogram(start, bars), histogram(start + 1, bars)]
        found = compared(old, [histogram(start + 2, bars), histogram(start + 3, bars)])
        assert not found.differences
        assert "the bars of a text chart" in found.varied

    changed = [histogram(seed, bars, total=200) for seed in (1, 2)]
    (difference,) = compared(old, changed).differences
    assert [(edit.old, edit.new) for edit in difference.edits] == [("100", "200")]


@pytest.mark.parametrize("bars", BARS)
def test_the_bars_of_a_seeded_text_chart_count(bars):
    seeded = [histogram(0, bars)] * 2
    assert compared(seeded, [histogram(1, bars)] * 2).differences


def plot(colour, version):
    signature = PngInfo()
    signature.add_text("Software", f"Matplotlib version{version}, https://matplotlib.org/")
    file = io.BytesIO()
    Image.new("RGB", (40, 40), colour).save(file, "PNG", pnginfo=signature)
    data = {"image/png": base64.b64encode(file.getvalue()).decode()}
    return [Run([{"output_type": "display_data", "metadata": {}, "data": data}], "")]


def test_a_changed_plot_names_another_version_of_matplotlib():
    saved = plot("red", "3.8.2")
    (upgraded,) = compare(saved, plot("blue", "3.11.2"), EXACT).differences
    assert upgraded.how == "looks different, and was drawn by Matplotlib 3.11.2, not 3.8.2"
    (changed,) = compare(saved, plot("blue", "3.8.2"), EXACT).differences
    assert changed.how == "looks different"
    assert not compare(saved, plot("red", "3.11.2"), EXACT).differences
