"""Links inside Sphinx: redirect those that other parsers made, and finish ours when writing."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.transforms import SphinxTransform
from sphinx.util.nodes import clean_astext
from sphinx.util.osutil import relative_uri

from nbpress._base.errors import Problem, nearest
from nbpress._base.files import absolute, is_inside
from nbpress._markdown.targets import is_remote, split_target
from nbpress._page.links import Address, Broken, FileLink, LabelLink, PageLink, heading_cure
from nbpress._sphinx.compat import myst_parser_internals as myst
from nbpress._sphinx.compat import nbsphinx_internals, sphinx_internals
from nbpress._sphinx.reading import Reading, get_reading
from nbpress._sphinx.render.elements import pending_link
from nbpress._sphinx.reporting import warn

_SHIELDED = "nbpress_refuri"
"""The attribute that hides a link's address while nbsphinx's transforms run."""


class LinkAcrossMounts(SphinxTransform):
    """Resolve the links of ordinary pages, raw reST cells and MyST directives as ours are."""

    default_priority = 110

    def apply(self, **_: Any) -> None:
        reading = get_reading(self.env)
        if not reading:
            return
        self._origin = absolute(self.env.doc2path(self.env.docname))
        self._is_our_page = reading.record.is_notebook or sphinx_internals.is_mounted(
            self.env, self.env.docname
        )
        kinds = (nodes.reference, addnodes.pending_xref, nodes.image)
        for node in list(self.document.findall(nodes.Element)):
            if not isinstance(node, kinds):
                continue
            if isinstance(node, nodes.image):
                self._keep_private(node, node["uri"], reading)
                continue
            is_our_remote_link = self._is_our_page and is_remote(node.get("refuri", ""))
            if myst.is_link_to_fragment(node) or is_our_remote_link:
                # nbsphinx would take MyST's `#label` for a section, and `tel:123` for a file.
                node[_SHIELDED] = node.attributes.pop("refuri")
                continue
            target = self._target(node)
            if target:
                self._relink(node, target, reading)
            elif isinstance(node, addnodes.download_reference):
                self._keep_private(node, node["reftarget"], reading)

    def _target(self, node: nodes.Element) -> str | None:
        """Return the local path that a link names, or None for an address or a `#fragment`."""
        is_pending = myst.is_pending_link(node)
        target: str = myst.pending_target(node, self.env) if is_pending else node.get("refuri", "")
        return None if is_remote(target) or target.startswith("#") else target

    def _relink(self, node: nodes.Element, target: str, reading: Reading) -> None:
        """Replace the node with a link of ours, if it leads from or to one of our pages."""
        link = reading.linker.link_by_path(target, self._origin)
        if isinstance(link, Broken):
            if isinstance(node, addnodes.download_reference):
                self._keep_private(node, target, reading)
            return  # The renderer has a warning of its own.
        docname = link.docname if isinstance(link, PageLink) else ""
        is_notebook = docname in reading.linker.notebooks
        is_our_target = is_notebook or (
            docname in self.env.found_docs and sphinx_internals.is_mounted(self.env, docname)
        )
        is_pending = myst.is_pending_link(node)
        # MyST tries labels before suffixless paths, and copies linked files by itself.
        if is_pending and (not docname or ("." not in Path(target).name and "/" not in target)):
            return
        if not self._is_our_page:
            if not is_our_target:
                return
            if self._works_as_it_is(node, target, docname):
                return
        children = []
        if node.get("refexplicit", True):
            holder = node[0] if is_pending else node
            children = list(holder.children)
        if isinstance(link, Address):
            node["refuri"] = link.href
            return
        if isinstance(link, FileLink):
            reading.record.files[link.published] = link.original
        place = reading.linker.project.name(self._origin)
        style = ""
        if not self._is_our_page:
            style = "std std-ref" if "#" in target else "std std-doc"
        node.replace_self(pending_link(link, children, self.env.docname, place, style))

    def _works_as_it_is(self, node: nodes.Element, target: str, docname: str) -> bool:
        """Return True for an ordinary page's link that the project's own extensions get right."""
        path, fragment = split_target(target)
        typed = posixpath.normpath(posixpath.join(posixpath.dirname(self.env.docname), path))
        if myst.is_pending_link(node):
            return not fragment and (myst.is_link_to_page(node) or typed == docname)
        if typed == f"{docname}.html":
            return True
        # nbsphinx can turn a link to a page's source file into a link to the page.
        is_source = typed == Path(self.env.doc2path(docname, base=False)).as_posix()
        if not is_source or fragment or sphinx_internals.is_mounted(self.env, docname):
            return False
        return nbsphinx_internals.rewrites_links(self.document)

    def _keep_private(self, node: nodes.Element, target: str, reading: Reading) -> None:
        """Keep a directive in a notebook from publishing a file from outside the project."""
        if not reading.record.is_notebook or is_remote(target):
            return
        file = Path(self.env.relfn2path(target, self.env.docname)[1])
        is_output = any(is_inside(file, folder) for folder in reading.output_folders)
        if not is_output and file.exists() and not reading.linker.may_publish(file):
            cause = f'"{target}" lies outside the project root, and is not published'
            place = reading.linker.project.name(self._origin)
            reading.record.link_problems.append(Problem(place, cause, "move it into the project"))
            self.env.note_reread()  # The next build looks again.
            node.parent.replace(node, list(node.children))


class Unshield(SphinxTransform):
    """Give back to each link the address that `LinkAcrossMounts` hid from nbsphinx."""

    default_priority = 610  # After nbsphinx's link transforms.

    def apply(self, **_: Any) -> None:
        for node in self.document.findall(nodes.reference):
            if _SHIELDED in node:
                node["refuri"] = node.attributes.pop(_SHIELDED)


TRANSFORMS = (LinkAcrossMounts, Unshield)


def resolve(
    app: Sphinx, env: BuildEnvironment, node: addnodes.pending_xref, content: nodes.Element
) -> nodes.Element | None:
    """Turn a `pending_link` into a reference, now that Sphinx knows every page and label."""
    if node.get("reftype") != "nbpress":
        return None
    link, builder = node["link"], app.builder
    origin = node["refdoc"]
    reference = nodes.reference("", "", *content.children, internal=True)
    if node.get("reftitle"):
        reference["reftitle"] = node["reftitle"]
    if isinstance(link, FileLink):
        if serves_files(app):
            reference["refuri"] = site_uri(app, origin, link.published)
            if link.fragment:
                reference["refuri"] += f"#{link.fragment}"
        elif link.address:
            reference["refuri"], reference["internal"] = link.address, False
        return reference if "refuri" in reference else content
    if isinstance(link, LabelLink):
        name = link.label.lower()
        label = sphinx_internals.find_label(env, name)
        if not label:
            warn(str(Problem(node["place"], f'"{name}" is no label', "correct the link")), "link")
            return content
        docname, anchor, title = label
        query = ""
    else:
        docname, query = link.docname, link.query
        anchor = _find_anchor(env, link, node["place"]) if link.fragment else link.anchor
        title = "" if reference.children else _title_at(env, docname, anchor)
    if not reference.children:
        reference += nodes.Text(title)
    style = node["style"]
    if style:  # On an ordinary page, as Sphinx marks its own links.
        reference[:] = [nodes.inline("", "", *reference.children, classes=style.split())]
    if docname == origin and anchor and builder.name != "singlehtml":
        reference["refid"] = anchor
    else:
        page = builder.get_relative_uri(origin, docname)
        if serves_files(app):
            page += query
        if anchor:
            page += f"#{anchor}"
        reference["refuri"] = page or "#"
    return reference


def serves_files(app: Sphinx) -> bool:
    """Return True if the output is a web site, which can hold downloads and scripts."""
    return app.builder.format == "html" and app.builder.name != "epub"


def site_uri(app: Sphinx, docname: str, published: str) -> str:
    """Return the address of a file in the site, relative to the page `docname`."""
    if app.builder.name == "singlehtml":
        page = app.config.root_doc
    else:
        page = app.builder.get_target_uri(docname)
    return relative_uri(page, quote(published))


def _title_at(env: BuildEnvironment, docname: str, anchor: str) -> str:
    """Return the heading or caption that a link without a text leads to."""
    if anchor:
        for element in env.get_doctree(docname).findall(nodes.Element):
            if anchor not in element["ids"]:
                continue
            for child in element.children:
                if isinstance(child, nodes.title | nodes.caption):
                    return clean_astext(child)
    return env.titles[docname].astext() if docname in env.titles else ""


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _find_anchor(env: BuildEnvironment, link: PageLink, place: str) -> str:
    """Return the id that a link's `#fragment` means on its page, or warn and return ""."""
    docname, fragment = link.docname, unquote(link.fragment)
    doctree = env.get_doctree(docname)
    names = [name for element in doctree.findall(nodes.Element) for name in element["ids"]]
    if fragment in names:
        return fragment

    # Then try the headings and the ids, whatever their case and punctuation.
    anchors = {}
    for section in doctree.findall(nodes.section):
        if section["ids"]:
            anchors[section[0].astext()] = section["ids"][0]
    anchors |= {name: name for name in names}
    for text, anchor in anchors.items():
        if _letters_and_digits(text) == _letters_and_digits(fragment):
            return str(anchor)

    in_html = re.compile(rf"""(id|name)=["']{re.escape(fragment)}["']""")
    if any(in_html.search(node.astext()) for node in doctree.findall(nodes.raw)):
        return fragment
    cure = heading_cure(nearest(fragment, names))
    warn(str(Problem(place, f'"#{fragment}" is no heading of {docname}', cure)), "link")
    return ""
