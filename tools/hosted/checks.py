"""What a finished build must have produced. Each check yields its complaints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from bs4 import BeautifulSoup

from hosted.recipe import PROJECT
from hosted.versions import EXAMPLE_REPOSITORY

_PRODUCTS = {
    "html": "index.html",
    "htmlzip": "index.html",
    "pdf": f"{PROJECT}.pdf",
    "epub": "*.epub",
}


def missing_formats(output: Path, formats: Iterable[str]) -> Iterator[str]:
    for name in formats:
        if not any((output / name).glob(_PRODUCTS[name])):
            yield f"the {name} build left no {_PRODUCTS[name]}"


def wrong_badges(site: Path, notebooks: list[str], ref: str) -> Iterator[str]:
    """`notebooks` are paths in the repository, which are also their pages' places in the site."""
    if not notebooks:
        yield "there is no notebook whose badges could be checked"
    for notebook in notebooks:
        page = (site / notebook).with_suffix(".html")
        if not page.is_file():
            yield f"{notebook} has no page"
            continue
        markup = BeautifulSoup(page.read_bytes(), "html.parser")
        file = f"{EXAMPLE_REPOSITORY}/blob/{ref}/{notebook}"
        expected = {
            "colab": f"https://colab.research.google.com/github/{file}",
            "kaggle": f"https://kaggle.com/kernels/welcome?src=https://github.com/{file}",
        }
        for service, url in expected.items():
            found = [link["href"] for link in markup.select(f"a.nbpress-{service}")]
            if found != [url]:
                yield f"{notebook}: expected one {service} badge to {url}, found {found}"
