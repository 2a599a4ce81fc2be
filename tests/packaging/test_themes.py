"""A mounted notebook's links, downloads and buttons, in other themes and with dirhtml."""

import json
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from support import words

pytestmark = pytest.mark.slow

GITHUB = "https://github.com/example-owner/example-repository"
NOTEBOOK = "examples/basics/first.ipynb"
# Each theme is set up as its own manual says, for pages that lie in docs/.
SETTINGS = {
    "alabaster": "",
    "furo": f"""
        html_theme_options = dict(
            source_repository="{GITHUB}", source_branch="main", source_directory="docs/"
        )
    """,
    "pydata_sphinx_theme": """
        html_theme_options = dict(use_edit_page_button=True)
        html_context = dict(
            github_user="example-owner", github_repo="example-repository",
            github_version="main", doc_path="docs",
        )
    """,
    "sphinx_book_theme": f"""
        html_theme_options = dict(
            repository_url="{GITHUB}", repository_branch="main", path_to_docs="docs",
            use_edit_page_button=True, use_source_button=True,
        )
    """,
    "sphinx_rtd_theme": """
        html_context = dict(
            display_github=True, github_user="example-owner", github_repo="example-repository",
            github_version="main", conf_py_path="/docs/",
        )
    """,
}
# The views of a file on GitHub that the theme has buttons for.
BUTTONS = {
    "alabaster": set(),
    "furo": {"blob", "edit"},
    "pydata_sphinx_theme": {"edit"},
    "sphinx_book_theme": {"blob", "edit"},
    "sphinx_rtd_theme": {"blob"},
}
WITH_SOURCE_COPY = {"alabaster", "pydata_sphinx_theme", "sphinx_book_theme"}


@pytest.fixture(scope="module")
def environment(new_environment, wheel):
    return new_environment().install(wheel, *SETTINGS)


def parse(page):
    return BeautifulSoup(page.read_bytes(), "html.parser")


def follow(page, address):
    """Return the file that a server would send, having checked it and the fragment."""
    url = urlsplit(address)
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    target = target / "index.html" if target.is_dir() else target
    assert target.is_file(), f"{address} in {page}"
    assert not url.fragment or parse(target).find(id=unquote(url.fragment)), f"{address} in {page}"
    return target


def local_addresses(markup):
    tags = markup.select("a[href], link[href], img[src], script[src]")
    addresses = {tag.get("href") or tag["src"] for tag in tags}
    return {address for address in addresses if not urlsplit(address).scheme}


def theme_buttons(markup):
    links = markup.select(f'a[href^="{GITHUB}/"]')
    return {
        link["href"].partition("?")[0]
        for link in links
        if not link.find_parent(class_="nbpress-toolbar")
    }


@pytest.mark.parametrize("builder", ["html", "dirhtml"])
@pytest.mark.parametrize("theme", SETTINGS)
def test_mounted_notebook(theme, builder, environment, site):
    conf = f'\n        html_theme = "{theme}"\n{SETTINGS[theme]}'
    site.site(conf, site.read("nbpress.toml"))
    environment.build(site, builder)
    suffix = ".html" if builder == "html" else "/index.html"
    first, second, about = (
        (site / f"_build/html/{name}{suffix}").resolve()
        for name in ("guide/first", "guide/second", "about")
    )
    markup = parse(first)

    reached = {follow(first, address) for address in local_addresses(markup)}
    body = markup.select_one("article, [role=main]")
    links = {words(link): link for link in body.select("a[href]")}
    assert follow(first, links["second"]["href"]) == second
    assert urlsplit(links["second"]["href"]).fragment
    assert links["second"].code
    assert follow(first, links["about"]["href"]) == about
    assert follow(first, links["data"]["href"]).read_text() == "x\n1\n"
    image = follow(first, body.select_one('img[alt="A pixel"]')["src"])
    assert image.read_bytes() == (site / "examples/basics/pixel.png").read_bytes()

    download = follow(first, links["Download notebook"]["href"])
    copies = [path for path in reached if "_sources" in path.parts]
    assert bool(copies) == (theme in WITH_SOURCE_COPY)
    for path in (download, *copies):
        assert "".join(json.loads(path.read_bytes())["cells"][-1]["outputs"][0]["text"]) == "42\n"

    assert links["View source"]["href"] == f"{GITHUB}/blob/main/{NOTEBOOK}"
    assert links["Edit"]["href"] == f"{GITHUB}/edit/main/{NOTEBOOK}"
    for page, file in ((first, NOTEBOOK), (about, "docs/about.rst")):
        expected = {f"{GITHUB}/{view}/main/{file}" for view in BUTTONS[theme]}
        assert theme_buttons(parse(page)) == expected
