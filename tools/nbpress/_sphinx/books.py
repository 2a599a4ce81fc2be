"""PDF and EPUB: what a web page has and they cannot hold gives way to the nearest thing."""

from __future__ import annotations

import base64
import mimetypes
import os
import posixpath
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.transforms.post_transforms.images import ImageConverter

from nbpress._page.outputs import not_shown
from nbpress._sphinx.compat import nbsphinx_internals
from nbpress._sphinx.reading import records
from nbpress._sphinx.render.elements import CELL, WEB_ONLY

_LATEX_PICTURES = (".eps", ".jpeg", ".jpg", ".pdf", ".png")
_AFTER_RENDERERS = 800
_NOT_IN_EPUB = "audio, embed, iframe, link, object, script, style, video"
# Old HTML that browsers still show, and the tag and CSS that stand for it in an EPUB.
_OLD_TAGS = {
    "big": ("span", "font-size: larger"),
    "center": ("div", "text-align: center"),
    "font": ("span", ""),
    "strike": ("s", ""),
    "tt": ("code", ""),
}
_OLD_ATTRIBUTES = {
    "align": "text-align",
    "bgcolor": "background-color",
    "color": "color",
    "face": "font-family",
    "valign": "vertical-align",
    **dict.fromkeys(["border", "cellpadding", "cellspacing", "halign", "noshade", "size"], ""),
}
_XML_NAME = re.compile(r"[A-Za-z_][\w.-]*|(?:epub|xlink|xml|xmlns):\w+")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def register(app: Sphinx) -> None:
    for transform in (DropWebOnly, FirstFrame, NameUnprintable, BreakFootnoteCycles):
        app.add_post_transform(transform)
    app.connect("html-page-context", _as_xhtml, priority=_AFTER_RENDERERS)


class DropWebOnly(SphinxPostTransform):
    """Remove from an EPUB the nodes that need a browser, and turn galleries into lists."""

    default_priority = 3  # MyST-NB chooses among an output's types at 4.
    builders = ("epub",)

    def run(self, **_: Any) -> None:
        for node in [node for node in self.document.findall(nodes.Element) if WEB_ONLY in node]:
            node.parent.remove(node)
        nbsphinx_internals.galleries_as_lists(self.document)


class FirstFrame(ImageConverter):
    """Convert a GIF or WebP picture to a PNG of its first frame."""

    default_priority = 210  # After the project's own converters.
    conversion_rules = [("image/gif", "image/png"), ("image/webp", "image/png")]  # noqa: RUF012

    def is_available(self) -> bool:
        return True

    def convert(self, _from: str | os.PathLike[str], _to: str | os.PathLike[str]) -> bool:
        from PIL import Image

        try:
            with Image.open(_from) as picture:
                picture.convert("RGBA").save(_to, "PNG")
        except OSError:
            return False
        return True


class NameUnprintable(SphinxPostTransform):
    """Put a sentence in place of each picture in a format that LaTeX cannot read.

    LaTeX stops at a picture that it cannot read, such as an SVG that nothing converted.
    """

    default_priority = 220
    formats = ("latex",)

    def run(self, **_: Any) -> None:
        for image in [image for image in self.document.findall(nodes.image) if CELL in image]:
            if Path(image["uri"]).suffix.lower() not in (*_LATEX_PICTURES, ".*"):
                is_inline = isinstance(image.parent, nodes.TextElement)
                kind = nodes.inline if is_inline else nodes.paragraph
                image.parent.replace(image, kind("", not_shown(image[CELL])))


class BreakFootnoteCycles(SphinxPostTransform):
    """Turn a footnote mark into plain text where it stands inside the footnote that it cites.

    Sphinx puts a footnote's text where it is cited, and never ends if that is in itself.
    """

    default_priority = 590
    formats = ("latex",)

    def run(self, **_: Any) -> None:
        unvisited = {}
        for note in self.document.findall(nodes.footnote):
            for name in note["ids"]:
                unvisited[note.get("docname"), name] = note

        def follow(mark: nodes.footnote_reference, open_notes: list[Any]) -> None:
            key = mark.get("docname"), mark.get("refid")
            if key in open_notes:
                mark.parent.replace(mark, nodes.superscript("", mark.astext()))
            elif key in unvisited:
                cited = unvisited.pop(key)
                for inner in list(cited.findall(nodes.footnote_reference)):
                    follow(inner, [*open_notes, key])

        marks = list(self.document.findall(nodes.footnote_reference))
        nested: set[int] = set()
        for note in unvisited.values():
            nested.update(map(id, note.findall(nodes.footnote_reference)))
        for mark in marks:
            if id(mark) not in nested:
                follow(mark, [])


def _as_xhtml(app: Sphinx, docname: str, _: str, context: dict[str, Any], doctree: Any) -> None:
    """Rewrite a notebook's page as valid XHTML, for an EPUB.

    Browsers forgive a notebook's HTML anything. An e-book reader refuses the whole page.
    """
    record = records(app.env).get(docname)
    if app.builder.name != "epub":
        return
    # MyST-NB writes its style sheet after the book is packed.
    sheets = context["css_files"]
    context["css_files"] = [s for s in sheets if "/mystnb." not in str(getattr(s, "filename", s))]
    if not (record and record.is_notebook) and "nbsphinx-gallery" not in context.get("body", ""):
        return
    from bs4 import BeautifulSoup

    # The parser puts names in lower case, but those of an SVG, such as viewBox, are not.
    mixed = re.findall(r"(?<=[<\s])[a-z]+[A-Z]\w*(?==|[\s>/])", context["body"])
    spellings = {name.lower(): name for name in mixed}
    body = BeautifulSoup(_NOT_XML.sub("", context["body"]), "html.parser")
    for tag in body.select(_NOT_IN_EPUB):
        if not tag.find_parent("svg"):
            tag.extract()
    _pack_files(body, record.files if record else {}, posixpath.dirname(docname))
    for tag in body.find_all():
        tag.attrs = {name: value for name, value in tag.attrs.items() if _XML_NAME.fullmatch(name)}
        if tag.name == "svg" or tag.find_parent("svg"):
            tag.name = spellings.get(tag.name, tag.name)
            tag.attrs = {spellings.get(name, name): value for name, value in tag.attrs.items()}
            if tag.name == "svg":
                tag["xmlns"] = "http://www.w3.org/2000/svg"
                tag["xmlns:xlink"] = "http://www.w3.org/1999/xlink"
        elif _XML_NAME.fullmatch(tag.name):
            _modernize(tag)
        else:
            tag.unwrap()
    # XML allows no "--" in a comment.
    context["body"] = re.sub(r"<!--.*?-->", "", body.decode(), flags=re.DOTALL)


def _pack_files(body: Any, files: dict[str, Path], folder: str) -> None:
    """Embed the local pictures of raw HTML, and unlink its other files, which the book lacks."""
    for tag in body.select("a[href], img[src]"):
        address = tag["href"] if tag.name == "a" else tag["src"]
        target = unquote(re.split("[?#]", address)[0])
        file = files.get(posixpath.normpath(posixpath.join(folder, target)))
        if not file:
            continue
        if tag.name == "a":
            tag.unwrap()
        else:
            encoded = base64.b64encode(file.read_bytes()).decode()
            tag["src"] = f"data:{mimetypes.guess_type(file)[0]};base64,{encoded}"


def _modernize(tag: Any) -> None:
    """Replace an obsolete tag or attribute, such as <center> or bgcolor, with CSS."""
    tag.name, style = _OLD_TAGS.get(tag.name, (tag.name, ""))
    styles = []
    for attribute, css_property in _OLD_ATTRIBUTES.items():
        if attribute in tag.attrs:
            value = tag.attrs.pop(attribute)
            if css_property:
                styles.append(f"{css_property}: {value}")
    if style or styles:
        tag["style"] = "; ".join(filter(None, [style, *styles, tag.get("style")]))
    if tag.name == "details":
        tag["open"] = "open"
