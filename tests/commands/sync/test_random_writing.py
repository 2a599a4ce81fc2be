"""However a text file is spelt, sync writes the new cells and leaves the others byte for byte."""

import random

import pytest

from support import code, markdown

KERNEL = "kernelspec: {name: python3, display_name: Python 3, language: python}"
HEADERS = {
    "md:myst": f"---\njupytext:\n  formats: ipynb,md:myst\n{KERNEL}\n---\n",
    "md": f"---\njupyter:\n  jupytext:\n    formats: ipynb,md\n  {KERNEL}\n---\n",
    "py:percent": "# ---\n# jupyter:\n#   jupytext:\n#     formats: ipynb,py:percent\n# ---\n",
}
SPELLINGS = {
    "md:myst": [
        "```{code-cell}\nNAME = 1\n```\n",
        "~~~{code-cell} python\n---\ntags:   [b, a]\n---\nNAME = 1\n~~~\n",
        "```{code-cell} ipython3\n:tags: [x]\n\n\nNAME = 1\n\n```\n",
        '+++   {"name":"NAME"}\nOn NAME.\n',
    ],
    "md": [
        "```python\nNAME = 1\n```\n",
        '```python   tags=["b",  "a"]\nNAME = 1\n```\n',
        "On NAME.\n",
        "<!-- #region -->\nOn NAME.\n\n\nMore.\n<!-- #endregion -->\n",
    ],
    "py:percent": [
        '#%%   tags=["b",  "a"]\nNAME = 1\n',
        "#%% [md]\n#On NAME.\n",
        "# %%\ndef NAME():\n    pass\n",
        '# %% [markdown]\n"""\nOn NAME.\n"""\n',
        "#%%\n#%time NAME = 2\n",
    ],
}


@pytest.mark.parametrize("style", HEADERS)
@pytest.mark.parametrize("seed", range(12))
def test_untouched_cells_keep_their_spelling(work, style, seed):
    chance = random.Random(seed)
    spelt = {f"name{n}": chance.choice(SPELLINGS[style]) for n in range(6)}
    spelt = {name: text.replace("NAME", name) for name, text in spelt.items()}
    least_gap = 2 if style == "md" else 0
    body = "".join("\n" * chance.randint(least_gap, 2) + text for text in spelt.values())
    twin = f"nb.{style[:2]}"
    work.write(twin, (HEADERS[style] + body).encode())
    work.sync()

    def change(cells):
        for number in range(chance.randint(1, 3)):
            index = chance.randrange(len(cells))
            source = "".join(cells[index]["source"])
            action = chance.choice(["edit", "add", "delete", "move"])
            if action == "add":
                cells.insert(index, chance.choice([code, markdown])(f"new{number}"))
            elif action == "move":
                cells.insert(chance.randrange(len(cells)), cells.pop(index))
            elif action == "edit":
                cells[index]["source"] = f"{source}\n\nmore"
            else:
                del cells[index]
            if action in ("edit", "delete"):
                for name in [name for name in spelt if name in source]:
                    del spelt[name]

    work.change("ipynb", change)
    expected = work.sources()
    work.sync()
    assert work.sources() == expected
    assert [text for text in spelt.values() if text not in work.read(twin)] == []


def test_the_last_cell_of_a_widely_spaced_markdown_file_can_be_deleted(work):
    first = HEADERS["md"] + "\n```python\na = 1\n```\n"
    work.write("nb.md", f"{first}\n\n```python\nb = 2\n```\n")
    work.sync()
    work.change("ipynb", lambda cells: cells.pop())
    work.sync()
    assert work.read("nb.md") == first


def test_a_cell_that_jupytext_cannot_write_does_not_block_the_next(work):
    fence_inside = "````{code-cell}\n'''\n  ```\n'''\n````\n"
    text = f"{HEADERS['md:myst']}\n{fence_inside}\n```{{code-cell}}\na = 1\n```\n"
    work.write("nb.md", text.encode())
    work.sync()
    work.edit("nb.ipynb", "a = 1", "a = 2")
    work.sync()
    assert fence_inside in work.read("nb.md") and "a = 2" in work.read("nb.md")
