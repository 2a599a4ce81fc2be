"""Make docutils nodes of resolved spans."""

from __future__ import annotations

import html
import itertools
import re
from pathlib import Path
from urllib.parse import unquote

from docutils import nodes
from sphinx import addnodes
from sphinx.environment import BuildEnvironment

from nbpress._base.files import relative
from nbpress._markdown.inline import tag_name
from nbpress._markdown.math import ENVIRONMENTS
from nbpress._markdown.tree import Span, plain_text
from nbpress._page.spans import BLOCK_TAGS, FLAG

_OWN_ENVIRONMENT = re.compile(rf"\\begin\{{((?:{ENVIRONMENTS})\*?)\}}.*\\end\{{\1\}}", re.DOTALL)
_LENGTH = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(px|%|em|ex|cm|mm|in|pt|)\s*")
_TAGS_FOR_PRINT = {"br": r"\newline{}"}


def raw(markup: str, format: str = "html") -> nodes.raw:
    return nodes.raw("", markup, format=format)


def pending_link(attrs: dict[str, str], children: list[nodes.Node], docname: str) -> nodes.Element:
    """Return a link that `references.resolve` finishes once the builder is known."""
    content = nodes.inline("", "", *children)
    target = attrs.get("docname") or attrs["published"]
    return addnodes.pending_xref(
        "", content, refdomain="", reftype="nbpress", reftarget=target, refdoc=docname, link=attrs
    )


class NodeMaker:
    def __init__(self, env: BuildEnvironment, document: nodes.document, place: str) -> None:
        self._env, self._document, self._place = env, document, place

    def inline(self, spans: list[Span]) -> list[nodes.Node]:
        made = [node for span in spans for node in self._one(span)]
        for element in (node for node in made if isinstance(node, nodes.Element)):
            element.source, element.line = self._place, None  # Warnings then name the cell.
        return made

    def block(self, span: Span) -> list[nodes.Node]:
        if span.kind == "rule":
            return [raw('<hr class="docutils" />'), raw(r"\par\noindent\hrulefill\par", "latex")]
        if span.kind == "display_math":
            return [self.formula(span.text)]
        # Block tags stay nodes of their own, which is how nbsphinx finds alert boxes.
        made: list[nodes.Node] = []
        for is_block, group in itertools.groupby(span.children, _is_block):
            run = list(group)
            if is_block:
                made += [self.block(s)[0] if s.kind == "display_math" else raw(s.text) for s in run]
            elif any(s.kind != "softbreak" and (s.kind != "text" or s.text.strip()) for s in run):
                made += [
                    addnodes.compact_paragraph("", "", *self.inline(run)),
                    raw("\n\n", "latex"),
                ]
        return made

    def _one(self, span: Span) -> list[nodes.Node]:
        children = self.inline(span.children)
        match span.kind:
            case "text":
                # Smart quotes would turn the hyphens of a --flag into a dash.
                return [
                    nodes.inline("", part, support_smartquotes=False) if odd else nodes.Text(part)
                    for odd, part in zip(itertools.cycle((False, True)), FLAG.split(span.text))
                    if part
                ]
            case "softbreak":
                return [nodes.Text("\n")]
            case "hardbreak":
                return self._one(Span("html", text="<br />"))
            case "literal":
                # An element of its own keeps MathJax from pairing two dollar signs.
                return [nodes.inline("", span.text, classes=["mathjax_ignore", "tex2jax_ignore"])]
            case "code":
                return [nodes.literal("", span.text)]
            case "math" | "display_math":
                return [nodes.math("", r"\displaystyle " * (span.kind != "math") + span.text)]
            case "html":
                in_print = _TAGS_FOR_PRINT.get(tag_name(span.text))
                return [raw(span.text), *([raw(in_print, "latex")] if in_print else [])]
            case "em" | "strong":
                return [(nodes.emphasis if span.kind == "em" else nodes.strong)("", "", *children)]
            case "strike":
                return [raw("<del>"), *children, raw("</del>")]
            case "task":
                state = 'checked="checked" aria-label="done"' if span.text else 'aria-label="to do"'
                box = f'<input class="nbpress-task" type="checkbox" disabled="disabled" {state} />'
                return [raw(box), raw("{[}x{]}" if span.text else "{[} {]}", "latex")]
            case "anchor":
                return [*self._anchor(span), *children]
            case "image":
                return [self._image(span.attrs)]
            case "link" | "page_link" | "file_link" | "label_link":
                return [*self._anchor(span), self._link(span, children)]
        return children

    def _anchor(self, span: Span) -> list[nodes.Node]:
        if "id" not in span.attrs:
            return []
        target = nodes.target("", "", ids=[span.attrs["id"]])
        self._document.ids.setdefault(span.attrs["id"], target)
        return [target]

    def _link(self, span: Span, children: list[nodes.Node]) -> nodes.Element:
        link: nodes.Element
        if span.kind == "link":
            link = nodes.reference("", "", *children, refuri=span.attrs["href"])
        elif span.kind == "label_link":
            link = addnodes.pending_xref(
                "",
                nodes.inline("", "", *children, classes=["xref", "myst"]),
                refdomain=None,
                reftype="myst",
                reftarget=unquote(span.attrs["href"]).removeprefix("#"),
                refdoc=self._env.docname,
                refexplicit=bool(children),
            )
        else:
            link = pending_link(span.attrs | {"place": self._place}, children, self._env.docname)
        if title := span.attrs.get("title"):
            link["reftitle"] = title
        if span.form in ("bare", "autolink") or re.search(r"--|\.\.\.", plain_text(span.children)):
            link["support_smartquotes"] = False
        return link

    def _image(self, attrs: dict[str, str]) -> nodes.Node:
        uri = attrs["src"]
        if "file" in attrs:
            uri = "/" + relative(Path(attrs["file"]), Path(self._env.srcdir))
        image = nodes.image(
            uri=uri, alt=attrs.get("alt", ""), classes=attrs.get("class", "").split()
        )
        styles = dict(re.findall(r"([\w-]+)\s*:\s*([^;]+)", attrs.get("style", "")))
        for side in ("width", "height"):
            if length := _LENGTH.fullmatch(styles.get(side) or attrs.get(side, "")):
                image[side] = length[1] + (length[2] or "px")
                image["classes"].append("no-scaled-link")
        if "width" not in image and (length := _LENGTH.fullmatch(styles.get("max-width", ""))):
            image["width"] = length[1] + (length[2] or "px")
            image["classes"].append("no-scaled-link")
        if (align := attrs.get("align") or styles.get("float", "").strip()) in (
            "left",
            "center",
            "right",
        ):
            image["align"] = align
        return image

    def formula(self, tex: str) -> nodes.math_block:
        tex = re.sub(r"\n\s*\n", "\n", tex)  # Sphinx would start a new equation there.
        is_own = bool(_OWN_ENVIRONMENT.fullmatch(tex))
        options = {"nowrap": is_own, "no-wrap": is_own, "number": None, "label": None}
        return nodes.math_block(tex, tex, docname=self._env.docname, **options)


def _is_block(span: Span) -> bool:
    is_tag = span.kind == "html" and tag_name(span.text).lstrip("/") in BLOCK_TAGS
    return is_tag or span.kind == "display_math"


def note(text: str, is_warning: bool = False) -> nodes.Element:
    paragraph = nodes.paragraph("", text, support_smartquotes=False)
    if is_warning:
        return nodes.warning("", paragraph, classes=["nbpress-stale"])
    paragraph["classes"] += ["nbpress-provenance", "mathjax_ignore", "tex2jax_ignore"]
    return paragraph


def details(summary: str, content: list[nodes.Node]) -> list[nodes.Node]:
    opening = f'<details class="nbpress-fold"><summary>{html.escape(summary)}</summary>'
    return [raw(opening), *content, raw("</details>")]
