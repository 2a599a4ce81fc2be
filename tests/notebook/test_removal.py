import random
from pathlib import Path

import jupytext
import nbformat
import pytest

from nbpress._notebook.read import parse_notebook
from nbpress._notebook.removal import widgets_shown, without_removed_text
from support import code, markdown, notebook

# Lines that also stand in headers, in cell options, and in the cells that stay.
COMMON = ["same line", "remove", "tags", "- item", "x = 1"]


@pytest.mark.parametrize("style", ["md:myst", "py:percent", "md"])
@pytest.mark.parametrize("seed", range(20))
def test_a_text_notebook_loses_its_removed_text_and_nothing_else(style, seed):
    chance, cells, kept = random.Random(seed), [], []
    for number in range(8):
        kind, is_removed = chance.choice(["code", "markdown", "raw"]), chance.random() < 0.5
        own = f"gone_{number}" if is_removed and kind != "code" else f"kept_{number}"
        lines = [own, *chance.choices(COMMON, k=2)]
        chance.shuffle(lines)
        cell = code("\n".join(lines)) if kind == "code" else markdown("\n".join(lines))
        cells.append(cell | {"cell_type": kind, "metadata": {"tags": ["remove-cell"] * is_removed}})
        kept += lines if own.startswith("kept") else []
    text = jupytext.writes(nbformat.from_dict(notebook(*cells)), style)
    path = Path(f"a.{style[:2]}")
    public = without_removed_text(text, parse_notebook(text, path, "a").cells)
    sources = [cell.source for cell in parse_notebook(public, path, "a").cells]
    assert "\n".join(sources).split() == "\n".join(kept).split()


def test_widgets_stay_with_their_parts_and_their_links():
    def model(name, *others):
        return {"model_name": name, "state": {"parts": [f"IPY_MODEL_{each}" for each in others]}}

    models = {
        "box": model("HBoxModel", "slider", "text"),
        "slider": model("IntSliderModel"),
        "text": model("IntTextModel"),
        "link": model("DirectionalLinkModel", "slider", "text"),
        "hidden": model("HBoxModel", "slider", "private"),
        "private": model("LabelModel"),
        "half": model("LinkModel", "slider", "private"),
    }
    view = {"data": {"application/vnd.jupyter.widget-view+json": {"model_id": "box"}}}
    assert list(widgets_shown(models, [[view]])) == ["box", "slider", "text", "link"]
