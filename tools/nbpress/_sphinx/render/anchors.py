"""The anchors and labels of sections, set once the renderer's transforms have set theirs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.transforms import SphinxTransform

from nbpress._sphinx.compat import mounts

ANCHORS = "nbpress_anchors"


class NameSections(SphinxTransform):
    """Give sections the anchors that links were resolved to, under either renderer."""

    default_priority = 240  # After nbsphinx replaces the ids, at 200.

    def apply(self, **_: Any) -> None:
        sections = list(self.document.findall(nodes.section))
        if any(ANCHORS in section for section in sections):
            elements = self.document.findall(nodes.Element)
            used = {name for element in elements for name in element["ids"]}
            for section in sections:
                for anchor in section.attributes.pop(ANCHORS, []):
                    if anchor not in used:
                        used.add(anchor)
                        section["ids"].append(anchor)
        if sections and mounts.is_mounted(self.env, self.env.docname):
            self._add_labels(sections)

    def _add_labels(self, sections: list[nodes.section]) -> None:
        """nbsphinx's labels for `:ref:`, which it derives wrongly for a mounted file."""
        docname, domain = self.env.docname, self.env.domains["std"]
        page = f"/{docname}{Path(self.env.doc2path(docname)).suffix}".lower()
        labels = {f"{page}#{s['ids'][0].lower()}": (s["ids"][0], s) for s in sections if s["ids"]}
        for label, (anchor, section) in (labels | {page: ("", sections[0])}).items():
            domain.labels[label] = docname, anchor, section[0].astext()
            domain.anonlabels[label] = docname, anchor
