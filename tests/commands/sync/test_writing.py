"""Only what must change is written, and only if it reads back."""

import codecs
import json

import nbformat
import pytest

from support import code, markdown, notebook, stream

HEADER = """\
---
jupytext:
  formats: ipynb,md:myst
  text_representation: {extension: .md, format_name: myst, jupytext_version: 1.11.0}
kernelspec: {display_name: Mine, language: python, name: mine}  # Chosen with care.
---
"""
UNTIDY_MYST = f"""{HEADER}# Title


~~~{{code-cell}} python
---
tags:   [b, a]
id: Xy12
---
a = 1
~~~
+++   {{"id":"Zz34"}}
Some prose.

````{{code-cell}}
'''
  ```
'''
````

```{{code-cell}}
```

The end."""
UNTIDY_PERCENT = """\
#!/usr/bin/env python
# ---
# jupyter:
#   jupytext: {text_representation: {extension: .py, format_name: percent}}
#   kernelspec: {display_name: Mine, name: mine}
# ---
#%% [md]
#Title



#%%   tags=["b",  "a"]
a = 1
# %% [markdown]
# Some prose.
#%%
#%time b = 2
# %% [markdown]
# The end."""
PERSON = {"user": {"displayName": "A Name", "userId": "0123456789"}, "user_tz": 420}


def untidy(work, name, text):
    work.write("jupytext.toml", f'formats = "ipynb,{name[3:]}"')
    work.write(name, text.encode())
    work.sync()


def save_from_colab(work):
    document = work.document()
    for number, cell in enumerate(document["cells"]):
        cell.pop("id", None)
        cell["source"] = "".join(cell["source"]).splitlines(keepends=True)
        cell["metadata"] |= {"id": f"Colab{number}"}
        if cell["cell_type"] == "code":
            cell["metadata"] |= {"executionInfo": PERSON, "outputId": "f00", "cellView": "both"}
            cell["metadata"]["colab"] = {"base_uri": "https://localhost:8080/"}
            cell["outputs"] = [stream("ran")]
    badge = '<a href="https://colab.research.google.com/github/o/r">Open</a>'
    document["cells"].insert(0, markdown(badge, metadata={"id": "view-in-github"}))
    document["cells"].append(code("", metadata={"id": "Empty"}))
    colab = {"gpuType": "V5E1", "authorship_tag": "ABX9", "provenance": [{"file_id": "1aB"}]}
    kernel = {"name": "python3", "display_name": "Python 3"}
    document["metadata"] = {"colab": colab, "accelerator": "TPU", "kernelspec": kernel}
    work.write("nb.ipynb", json.dumps(document | {"nbformat_minor": 0}, indent=2).encode())


@pytest.mark.parametrize(("name", "text"), [("nb.md", UNTIDY_MYST), ("nb.py", UNTIDY_PERCENT)])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_untouched_cells_stay_byte_for_byte(work, name, text, newline):
    text = text.replace("\n", newline)
    untidy(work, name, text)
    work.edit("nb.ipynb", "Some prose.", "Other prose.")
    work.sync()
    expected = text.replace("Some", "Other").replace('+++   {"id":', '+++ {"id": ')
    expected = expected.replace(f'"Zz34"}}{newline}', f'"Zz34"}}{newline}{newline}')
    assert (work / name).read_bytes().decode() == expected
    work.change("ipynb", lambda cells: cells.append(markdown("More.", id="more")))
    work.sync()
    assert (work / name).read_bytes().decode().startswith(expected)


@pytest.mark.parametrize("style", ["md:myst", "py:percent", "py:light", "md"])
def test_cells_that_become_neighbours_stay_apart(work, style):
    work.pair("One.", code("x = 1\n\n\ny = 2"), "Two.", code("z = 3"), style=style).sync()
    for change in (lambda c: c.pop(1), lambda c: c.reverse(), lambda c: c.pop(0)):
        work.change("ipynb", change)
        work.sync()
    assert work.sources() == ["Two.", "One."]


@pytest.mark.parametrize("style", ["md:myst", "py:percent"])
def test_front_matter_can_be_added_edited_and_removed(work, style):
    work.pair(style=style).sync()
    raw = {"cell_type": "raw", "id": "raw", "metadata": {}, "source": '---\ntitle: "One"\n---'}
    work.change("ipynb", lambda cells: cells.insert(0, raw))
    work.sync()
    work.edit("nb.ipynb", "One", "Two")
    work.sync()
    assert "Two" in work.read(work.twin)
    work.change("ipynb", lambda cells: cells.pop(0))
    work.sync()
    assert "Two" not in work.read(work.twin)


def test_saving_an_unchanged_notebook_from_colab_leaves_the_text_alone(work):
    untidy(work, "nb.md", UNTIDY_MYST)
    work.commit()
    save_from_colab(work)
    assert not work.disagreements()
    work.sync("--check", expect=1)
    assert "removed Colab's personal metadata" in work.sync().stdout
    assert work.read("nb.md") == UNTIDY_MYST
    assert not any(word in work.read("nb.ipynb") for word in ("A Name", "user", "ABX9", "1aB"))
    assert work.document()["metadata"]["colab"] == {"gpuType": "V5E1"}
    assert work.document()["metadata"]["accelerator"] == "TPU"


def test_an_edit_from_colab_brings_nothing_else_into_the_text(repo):
    expected = repo.read("nb.md").replace("a = 1", "a = 10").replace("b = 2", "b = 20")
    save_from_colab(repo)
    repo.edit("nb.ipynb", "a = 1", "a = 10")
    repo.edit("nb.md", "b = 2", "b = 20")
    repo.sync()
    assert repo.read("nb.md") == expected
    ids = [cell["metadata"]["id"] for cell in repo.document()["cells"]]
    assert ids == ["view-in-github", *(f"Colab{number}" for number in range(5)), "Empty"]
    nbformat.validate(repo.document())


def test_what_other_editors_add_is_no_difference(repo):
    noise = {"trusted": True, "_uuid": "8f", "_kg_hide-input": False, "tags": [], "editable": True}
    noise |= {"slideshow": {"slide_type": ""}, "vscode": {"languageId": "python"}, "newest": 1}
    repo.change("ipynb", lambda cells: [cell["metadata"].update(noise) for cell in cells])
    repo.edit("nb.ipynb", "Python 3", ".venv (3.12.1)")
    repo.edit("nb.ipynb", "a = 1", "\\r\\na = 1\\r\\n")
    repo.edit("nb.md", "jupytext_version: 1", "jupytext_version: 9")
    repo.sync("--check")


def test_an_output_goes_with_the_code_that_made_it(work):
    ran = [code(f"print({n})", outputs=[stream(str(n))], execution_count=n) for n in (1, 2, 3)]
    work.pair(*ran).commit()
    work.edit("nb.md", "print(2)", "print( 2 )")
    work.change("text", lambda cells: cells.reverse())
    assert "nb.ipynb, cell 2: cleared its output" in work.sync().stdout
    found = [(c["id"], c["execution_count"], c["outputs"]) for c in work.document()["cells"]]
    assert found == [("c3", 3, [stream("3")]), ("c2", None, []), ("c1", 1, [stream("1")])]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [("a", "a", "cleared its output"), ("a", "b", ""), (None, None, "cleared its output")],
)
def test_code_edited_in_the_ipynb_loses_its_output_unless_it_ran_again(work, before, after, said):
    work.pair(code("print(1)", outputs=[stream("1")], metadata={"outputId": before})).commit()
    edit = {"source": "print(2 - 1)", "metadata": {"outputId": after}}
    work.change("ipynb", lambda cells: cells[0].update(edit))
    printed = work.sync().stdout
    assert said in printed and bool(said) == ("output" in printed)
    assert bool(work.document()["cells"][0]["outputs"]) != said.startswith("cleared")


def test_attachments_follow_their_links(work):
    image = {"a b.png": {"image/png": "AAAA"}}
    work.pair(markdown("A long first part.\n\n![](attachment:a%20b.png)", attachments=image)).sync()
    work.edit("nb.md", "part.\n", "part!\n\n+++\n")
    work.sync()
    assert work.document()["cells"][1]["attachments"] == image
    nbformat.validate(work.document())


def test_a_cell_that_changes_kind_stays_valid(work):
    work.pair(code("some words", outputs=[stream("1")]), "other text").sync()
    work.change(
        "text", lambda c: c.__setitem__(slice(2), [markdown("some words"), code("other text")])
    )
    work.sync()
    assert [cell["id"] for cell in work.document()["cells"]] == ["c1", "c2"]
    nbformat.validate(work.document())


@pytest.mark.parametrize(
    ("options", "newline", "encoding"),
    [
        ({"indent": 2}, "\r\n", "utf-8-sig"),
        ({"indent": "\t", "sort_keys": True, "ensure_ascii": False}, "\n", "utf-8"),
        ({"separators": (",", ":")}, "\n", "utf-8"),
    ],
)
def test_the_ipynb_keeps_its_spelling(work, options, newline, encoding):
    work.pair("Café <b>", code("a = 1"))
    text = json.dumps(work.document(), **options).replace("<", "\\u003c").replace("\n", newline)
    work.write("nb.ipynb", text.encode(encoding))
    work.sync()
    work.edit("nb.md", "a = 1", "a = 2")
    work.sync()
    assert (work / "nb.ipynb").read_bytes() == text.replace("a = 1", "a = 2").encode(encoding)


def test_an_untouched_cell_of_the_ipynb_keeps_its_bytes(work):
    chart = {"output_type": "display_data", "metadata": {}, "data": {"application/json": [1e-5]}}
    work.pair(code("plot()", outputs=[chart]), code("a = 1")).sync()
    work.edit("nb.ipynb", "1e-05", "0.00001,   1E3")
    expected = work.read("nb.ipynb").replace("a = 1", "a = 2")
    work.edit("nb.md", "a = 1", "a = 2")
    work.sync()
    assert work.read("nb.ipynb") == expected


def test_the_text_keeps_its_bom_and_odd_characters(work):
    work.pair("One\u2028line.", code("a = 1\f"), "End.")
    work.write("nb.md", codecs.BOM_UTF8 + (work / "nb.md").read_bytes())
    work.sync()
    expected = (work / "nb.md").read_bytes().replace(b"One", b"A")
    work.edit("nb.ipynb", "One", "A")
    work.sync()
    assert (work / "nb.md").read_bytes() == expected


def test_nbformat_3_is_upgraded_only_when_it_must_be_written(work):
    work.pair()
    old = nbformat.convert(nbformat.from_dict(notebook(*work.document()["cells"])), 3)
    work.write("nb.ipynb", nbformat.writes(old, 3).encode())
    assert "nothing to change" in work.sync().stdout
    work.edit("nb.md", "a = 1", "a = 2")
    work.sync()
    assert work.sources()[1] == "a = 2"
    nbformat.validate(work.document())


@pytest.mark.parametrize("has_twin", [True, False])
@pytest.mark.parametrize(
    ("style", "cell"),
    [
        ("md:myst", markdown("One\n\n+++\n\nTwo")),
        ("md:myst", markdown("Write:\n\n```{code-cell}\nx\n```")),
        ("md:myst", markdown("```python\nnever closed")),
        ("py:percent", code("x = 1\n# %%\ny = 2")),
    ],
)
def test_a_cell_that_the_format_cannot_hold_is_named(work, style, cell, has_twin):
    work.pair(style=style).sync()
    work.edit(work.twin, "Title", "Heading") if has_twin else (work / work.twin).unlink()
    work.change("ipynb", lambda cells: cells[2].update(cell))
    assert f"nb.ipynb, cell 3: {work.twin} cannot hold this cell" in work.sync(expect=1).stderr
