import shutil

from support import code, notebook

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


def test_pages_equal_those_of_the_plain_path_with_any_number_of_workers(site):
    for number, text in enumerate(MARKDOWN):
        cells = [code("from IPython.display import Markdown\nMarkdown('**shown**')")] * (number < 2)
        site.write(f"docs/n{number}.ipynb", notebook(f"# Page {number}", text, *cells))
    site.write("nbpress.toml", "fast_render = false")
    site.build(NBPRESS_JOBS="1")
    plain = pages(site)

    site.write("nbpress.toml", "")
    shutil.rmtree(site / ".nbpress-cache")
    for _ in ("converting", "remembering"):
        shutil.rmtree(site / "_build")
        assert "plain, slower path" not in site.build(NBPRESS_JOBS="8").stdout
        assert pages(site) == plain
    assert len(list(site.root.glob(".nbpress-cache/markdown/*"))) == len(MARKDOWN)


def test_moved_internals_fall_back_to_the_plain_path(site):
    site.write(
        "docs/conf.py",
        """
        import nbsphinx
        extensions = ["nbpress"]
        plain = nbsphinx.pandoc
        nbsphinx.pandoc = lambda *arguments, **options: plain(*arguments, **options)
    """,
    )
    site.write("docs/a.ipynb", notebook("# A", "*text*"))
    assert "plain, slower path: nbsphinx.pandoc has changed" in site.build().stdout
    assert site.body("a").em.text == "text"
