"""The rule about hand-written "Open in Colab" badges."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from nbpress._base.files import relative
from nbpress._commands.lint.model import LinkFault, shown
from nbpress._commands.lint.page import COLAB_ADDRESS, MarkdownLink
from nbpress._markdown.targets import has_wrong_case, locate

_WHOLE_REF = re.compile(r"main|master|HEAD|develop|trunk|[0-9a-f]{7,40}|v?\d[\w.-]*")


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
    if not link.images or not (address := COLAB_ADDRESS.match(link.href)):
        return
    if site.repository_names and address["repository"].lower() not in site.repository_names:
        return
    ref, *parts = unquote(address["place"]).split("/")
    # A branch's name may hold slashes, which leaves open where the path begins.
    starts = range(1 if _WHOLE_REF.fullmatch(ref) else len(parts))
    paths = ["/".join(parts[start:]) for start in starts] or [""]
    pair = site.pair(page.path)
    own = pair.ipynb if pair and pair.ipynb else page.path.with_suffix(".ipynb")
    # Without git, any folder above the notebook may be the top of the repository.
    roots = [site.repository_root] if site.repository_root else list(own.parents)
    if any(root / path == own for root in roots for path in paths):
        return
    root = site.repository_root or site.project.root
    if len(page.colab_badges) == 1:
        cause = f'the Colab badge opens "{shown(paths[0])}", not this notebook'
        yield LinkFault(cause, f'point it at "{shown(relative(own, root))}"')
    elif not any(_exists(path, root) for root in roots for path in paths):
        match = page.linker.nearest_file(paths[0], root) or relative(own, root)
        cause = f'the Colab badge opens "{shown(paths[0])}", which is not found'
        yield LinkFault(cause, f'did you mean "{shown(match)}"?')


def _exists(path: str, root: Path) -> bool:
    file = locate(path, root)
    return file is not None and not has_wrong_case(file, root)
