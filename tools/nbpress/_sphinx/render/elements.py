"""Small nodes that several parts of a page are made of, and the anchors of its sections."""

from __future__ import annotations

import html
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.transforms import SphinxTransform

from nbpress._markdown.math import ENVIRONMENTS
from nbpress._page.links import FileLink, LabelLink, PageLink
from nbpress._sphinx.compat import sphinx_internals

NOT_MATH = ["mathjax_ignore", "tex2jax_ignore"]
ANCHORS = "nbpress_anchors"
"""The attribute in which a section keeps its anchors until `NameSections` runs."""
WEB_ONLY = "nbpress_web_only"
"""The attribute of a node that only a web site gets, and no book."""
CELL = "nbpress_cell"
"""The attribute in which an image keeps the number of its cell."""

_OWN_ENVIRONMENT = re.compile(rf"\\begin\{{((?:{ENVIRONMENTS})\*?)\}}.*\\end\{{\1\}}", re.DOTALL)


class Toolbar(nodes.General, nodes.Element):
    """Where a page's badges and download go, once the builder is known."""


def raw(markup: str, format: str = "html") -> nodes.raw:
    return nodes.raw("", markup, format=format)


def web_only(markup: str) -> nodes.raw:
    node = raw(markup)
    node[WEB_ONLY] = True
    return node


def pending_link(
    link: PageLink | FileLink | LabelLink,
    children: list[nodes.Node],
    docname: str,
    place: str,
    style: str = "",
) -> nodes.Element:
    """Return a link that `references.resolve` finishes once the builder is known.

    `place` is for its warnings, and `style` holds the CSS classes of its text.
    """
    if isinstance(link, PageLink):
        target = link.docname
    elif isinstance(link, FileLink):
        target = link.published
    else:
        target = link.label
    content = nodes.inline("", "", *children)
    node = addnodes.pending_xref("", content, refdomain="", reftype="nbpress", refdoc=docname)
    node.attributes.update(reftarget=target, link=link, place=place, style=style)
    return node


def formula(tex: str, docname: str, has_delimiters: bool = False) -> nodes.math_block:
    tex = re.sub(r"\n\s*\n", "\n", tex)  # Sphinx would start a new equation there.
    is_bare = has_delimiters or bool(_OWN_ENVIRONMENT.fullmatch(tex))
    options = {"nowrap": is_bare, "no-wrap": is_bare, "number": None, "label": None}
    return nodes.math_block(tex, tex, docname=docname, **options)


def note(
    text: str, is_warning: bool = False, detail: str = "", pictures: tuple[str, ...] = ()
) -> nodes.Element:
    """Return a line about where outputs came from. It holds dates, so it is not translated."""
    paragraph = nodes.paragraph("", text, support_smartquotes=False, translatable=False)
    if not is_warning:
        paragraph["classes"] += ["nbpress-provenance", *NOT_MATH]
        return paragraph
    shown = [nodes.literal_block(detail, detail, language="diff")] if detail else []
    image = '<p>It now draws:<br/><img src="{}" alt="The picture that the CPU draws now"/></p>'
    images = [raw(image.format(uri)) for uri in pictures]
    return nodes.warning("", paragraph, *shown, *images, classes=["nbpress-stale", *NOT_MATH])


def folded(summary: str, content: list[nodes.Node], is_code: bool = False) -> list[nodes.Node]:
    classes = "nbpress-fold nbpress-code" if is_code else "nbpress-fold"
    opening = f'<details class="{classes}"><summary>{html.escape(summary)}</summary>'
    return [web_only(opening), *content, web_only("</details>")]


def code_switch() -> nodes.raw:
    """Return the control that opens all folded code. nbpress.css makes it work without scripts."""
    box = '<input type="checkbox" autocomplete="off" />'
    return web_only(f'<p class="nbpress-all-code"><label>{box} Show all code</label></p>')


class NameSections(SphinxTransform):
    """Give sections the anchors that links were resolved to, under either renderer."""

    default_priority = 240  # After nbsphinx replaces the ids, at 200.

    def apply(self, **_: Any) -> None:
        sections = list(self.document.findall(nodes.section))
        if any(ANCHORS in section for section in sections):
            used: set[str] = set()
            for element in self.document.findall(nodes.Element):
                used.update(element["ids"])
            for section in sections:
                for anchor in section.attributes.pop(ANCHORS, []):
                    if anchor not in used:
                        used.add(anchor)
                        section["ids"].append(anchor)
        if sections and sphinx_internals.is_mounted(self.env, self.env.docname):
            self._add_labels(sections)

    def _add_labels(self, sections: list[nodes.section]) -> None:
        """Add nbsphinx's labels for `:ref:`, which it derives wrongly for a mounted file."""
        docname = self.env.docname
        page = f"/{docname}{Path(self.env.doc2path(docname)).suffix}".lower()
        labels = {}
        for section in sections:
            if section["ids"]:
                anchor = section["ids"][0]
                labels[f"{page}#{anchor.lower()}"] = (anchor, section)
        labels[page] = ("", sections[0])
        for label, (anchor, section) in labels.items():
            sphinx_internals.add_label(self.env, label, anchor, section[0].astext())
