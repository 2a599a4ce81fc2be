import shutil

from support import notebook

MARKDOWN = [
    "## Heading\n\nSome *emphasis*, `code`, a\ttab, é and a [link](https://example.org).",
    "- one\n  - two\n\n\tindented with a tab\n\n1. three\n\n> quoted",
    "| a | b |\n|---|--:|\n| " + "long cell " * 7 + "| 2 |",
    "| c | d |\n|---|------|\n| " + "longer " * 90 + "| 2 |",
    "Term\n: definition[^1]\n\n[^1]: A footnote.",
    "```python\ndef f():\n\treturn 1\n```",
    "$x$ and\n$$y$$\n\\begin{align}z\\end{align}",
    '<div class="alert alert-info">\n\nNote\n\nText\n\n</div>',
    "<!-- only a comment -->",
]


def pages(site):
    files = (site / "_build/html").glob("*.*")
    return {path.name: path.read_bytes() for path in files if path.suffix in (".html", ".ipynb")}


def test_pages_are_the_same_with_any_number_of_workers_and_without_pandoc(site):
    for number, text in enumerate(MARKDOWN):
        site.write(f"docs/n{number}.ipynb", notebook(f"# Page {number}", text))
    site.write("nbpress.toml", "fast_render = false")
    site.build()
    serial = pages(site)
    assert len(serial) > 2 * len(MARKDOWN)

    site.write("nbpress.toml", "")
    shutil.rmtree(site / "_build")
    site.build(NBPRESS_JOBS="8", PATH="")
    assert pages(site) == serial
