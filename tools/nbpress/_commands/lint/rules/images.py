"""Rules about images, most of them inside links, such as "Open in Colab" badges."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nbpress._base.files import relative
from nbpress._commands.lint.findings import LinkFault, LinkRepair, shown
from nbpress._commands.lint.page import COLAB_ADDRESS, MarkdownLink
from nbpress._commands.lint.stock_nbsphinx import alt_text
from nbpress._markdown.inline import plain_text
from nbpress._markdown.targets import has_wrong_case, locate, split_target

_WHOLE_REF = re.compile(r"main|master|HEAD|develop|trunk|[0-9a-f]{7,40}|v?\d[\w.-]*")


def linked_image(link: MarkdownLink) -> Iterator[LinkFault]:
    """A link holds an image in a way that nbsphinx cannot show.

    reST links one Markdown image and nothing beside it, and nbsphinx replaces the image by its alt
    text when the link leads to a page of the site. `--fix` rewrites an `<img>` tag unless it has a
    size or a style, which Markdown cannot give.

    ```markdown
    wrong: [![icon](https://example.org/i.png) Slides](https://example.org/talk)
    right: ![icon](https://example.org/i.png) [Slides](https://example.org/talk)
    ```
    """
    if not link.images:
        return
    image, *others = link.images
    target = link.destination.file
    if others or plain_text(link.span.children).strip():
        cause = "nbsphinx cannot show an image and more in one link"
        yield LinkFault(cause, "give each a link of its own")
    elif link.href.startswith("#") or (target and link.page.site.is_page(target)):
        cause = "nbsphinx drops the image of a link to a page of the site"
        yield LinkFault(cause, "link words instead")
    elif image.form == "html":
        cause = "nbsphinx cannot show an <img> tag in a link"
        extra = sorted(image.attrs.keys() - {"src", "alt", "title"})
        if extra:
            yield LinkFault(cause, f'write it in Markdown, which has no "{extra[0]}" attribute')
        else:
            yield LinkFault(cause, repair=LinkRepair(alt=alt_text(image)))


def duplicate_alt(link: MarkdownLink) -> Iterator[LinkFault]:
    """A linked image has the same alt text as an image in another cell, or both have none.

    pandoc names images by their alt text, so all of them show the last picture and lead to its
    target. `--fix` numbers the text, or makes one from the file's name.

    ```markdown
    wrong: [![plot](https://example.org/b.png)](https://example.org/b)
    right: [![plot (2)](https://example.org/b.png)](https://example.org/b)
    ```
    """
    if not link.images:
        return
    image = link.images[0]
    new_alt = link.page.substitute_alts.get((link.cell.number, image.start))
    if not new_alt:
        return
    text = alt_text(image)
    what = f'the alt text "{shown(text, 60)}"' if text else "an empty alt text"
    yield LinkFault(f"nbsphinx mixes up images that share {what}", repair=LinkRepair(alt=new_alt))


def missing_image(link: MarkdownLink) -> Iterator[LinkFault]:
    """An image's file, or the attachment that it names, does not exist.

    The finding gives the nearest match. Remote images are not fetched, and a file that a code cell
    saves is not reported.

    ```markdown
    wrong: ![the loss](lose.png)
    right: ![the loss](loss.png)
    ```
    """
    page = link.page
    for image in link.images:
        source = image.attrs["src"].strip()
        found = page.site.destinations.of_image(source, link.cell, page.path, page.linker)
        if found.kind == "file":
            continue
        path = split_target(source)[0]
        is_pattern = path.endswith(".*")  # Sphinx picks a file to suit the builder.
        if found.kind == "unpublished" or source.startswith("attachment:"):
            yield LinkFault(found.cause, found.cure)
        elif not (is_pattern or page.saves(posixpath.basename(path))):
            yield LinkFault(f'the image "{shown(path)}" is not found', found.cure)


def colab_badge(link: MarkdownLink) -> Iterator[LinkFault]:
    """An "Open in Colab" badge points at the wrong path.

    Badges go wrong when a notebook is moved or copied. A notebook's only badge must name its own
    `.ipynb`; each of several must name a file that exists. A badge for a repository of another
    name than the `repository` setting or a git remote is not checked.

    ```markdown
    wrong: [![Colab](badge.svg)](https://colab.research.google.com/github/O/R/blob/main/old.ipynb)
    right: [![Colab](badge.svg)](https://colab.research.google.com/github/O/R/blob/main/new.ipynb)
    ```
    """
    page, site = link.page, link.page.site
    address = COLAB_ADDRESS.match(link.href)
    if not address or not link.images:
        return
    if site.repository_names and address["repository"].lower() not in site.repository_names:
        return
    paths = _possible_paths(address["place"])
    own = page.path.with_suffix(".ipynb")
    pair = site.pair(page.path)
    if pair and pair.ipynb:
        own = pair.ipynb
    # Without git, any folder above the notebook may be the top of the repository.
    roots = [site.repository_root] if site.repository_root else list(own.parents)
    readings = list(itertools.product(paths, roots))
    if any(root / path == own for path, root in readings):
        return
    root = site.repository_root or site.project.root
    if len(page.colab_badges) == 1:
        cause = f'the Colab badge opens "{shown(paths[0])}", not this notebook'
        yield LinkFault(cause, f'point it at "{shown(relative(own, root))}"')
    elif not any(_exists(path, root) for path, root in readings):
        match = page.linker.nearest_file(paths[0], root) or relative(own, root)
        cause = f'the Colab badge opens "{shown(paths[0])}", which is not found'
        yield LinkFault(cause, f'did you mean "{shown(match)}"?')


def _possible_paths(place: str) -> list[str]:
    """Return the paths that the "BRANCH/PATH" of a badge can mean, the longest first.

    A branch's name may hold slashes, so "fix/a/b.ipynb" can mean "a/b.ipynb" or "b.ipynb".
    """
    ref, *parts = unquote(place).split("/")
    if _WHOLE_REF.fullmatch(ref) or not parts:
        return ["/".join(parts)]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _exists(path: str, root: Path) -> bool:
    file = locate(path, root)
    return file is not None and not has_wrong_case(file, root)
