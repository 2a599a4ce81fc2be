"""Sphinx's gettext workflow, on a notebook's paragraphs."""

import pytest
from babel.messages import pofile

from support import notebook, words

TRANSLATIONS = {
    "The `jit` guide": "Die `jit`-Anleitung",
    "See [`this`](https://example.org/en), $x_1$.": "Siehe [`das`](https://example.org/de), $x_1$.",
    "Read [the *other*](other.ipynb#Part) page.": "Lies [die *andere*](other.ipynb#Part) Seite.",
    "An item with a [reference][r].": "Ein Punkt mit [Verweis][r].",
    "Before": "Davor",
    "after.": "danach.",
}


def test_paragraphs_with_links_and_math_are_translated(blank):
    title, link, page, item, before, after = TRANSLATIONS
    blank.configure('locale_dirs = ["locale"]\ngettext_compact = False')
    cells = [f"# {title}", f"{link}\n\n{page}", f"- {item}", f"{before}\n$$y$$\n{after}"]
    blank.write("docs/a.ipynb", notebook(*cells, "[r]: https://example.org/r"))
    blank.write("docs/other.ipynb", notebook("# Other", "## Part"))
    blank.build(builder="gettext")

    with (blank / "_build/gettext/a.pot").open("rb") as template:
        catalogue = pofile.read_po(template, locale="de")
    assert {message.id for message in catalogue} - {"", "y"} == set(TRANSLATIONS)
    for source, translated in TRANSLATIONS.items():
        catalogue[source].string = translated
    catalogue.fuzzy = False
    with blank.write("docs/locale/de/LC_MESSAGES/a.po", "").open("wb") as file:
        pofile.write_po(file, catalogue)
    blank.build("-E", "-D", "language=de")

    content = blank.content("a")
    assert words(content) == (
        r"Die jit-Anleitung Siehe das, \(x_1\). Lies die andere Seite. Ein Punkt mit Verweis. "
        r"Davor \[y\] danach."
    )
    assert blank.links("a") == [
        ("das", "https://example.org/de"),
        ("die andere", "other > Part"),
        ("Verweis", "https://example.org/r"),
    ]
    assert content.find(id="The-jit-guide")


@pytest.mark.slow
def test_a_text_notebook_has_its_markdown_and_its_rest_translated(blank, tmp_path):
    site = type(blank)(tmp_path, blank.renderer)
    prolog = 'nbsphinx_prolog = "\\n" * 7 + "A ``prolog``."'
    site.configure(f'locale_dirs = ["locale"]\ngettext_compact = False\n{prolog}')
    header = "---\njupytext:\n  text_representation: {format_name: myst}\n---\n"
    rest = "```{raw-cell}\n:format: text/restructuredtext\n\nSome ``reST``.\n```"
    site.write("docs/text.md", f"{header}# Text\n\nA [link][r].\n\n{rest}\n\n[r]: https://r.org\n")
    translations = {
        "A ``prolog``.": "Ein `Prolog <https://p.org>`_.",
        "A [link][r].": "Ein [Verweis][r].",
        "Some ``reST``.": "Etwas `reST <https://s.org>`_.",
    }
    entries = [f'msgid "{old}"\nmsgstr "{new}"\n' for old, new in translations.items()]
    site.write("docs/locale/fr/LC_MESSAGES/text.po", "\n".join(entries))
    site.build("-D", "language=fr", strict=False)
    assert words(site.content("text")) == "Ein Prolog. Text Ein Verweis. Etwas reST."
