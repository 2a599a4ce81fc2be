"""MyST-Parser's renderer, driven with our own tokens, and the nodes that it makes for links.

Subclasses add and override its `render_TYPE` methods, which it calls for each type of token.
"""

from __future__ import annotations

import abc
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from docutils import nodes
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from myst_parser.config.main import MdParserConfig, merge_file_level
from myst_parser.mdit_to_docutils.sphinx_ import SphinxRenderer
from myst_parser.parsers.mdit import create_md_parser
from myst_parser.warnings_ import create_warning
from sphinx import addnodes
from sphinx.environment import BuildEnvironment

from nbpress._base.files import Json
from nbpress._markdown.scan import Block


class MystRenderer(SphinxRenderer, abc.ABC):
    line = 0
    """The line of the block that is being rendered."""
    depth = 0
    """The level of the section that is open."""

    def __init__(self, document: nodes.document, metadata: Json | None) -> None:
        """With a notebook's `metadata`, use the project's MyST settings. Otherwise use none."""
        if metadata is None:
            config = MdParserConfig(footnote_transition=False)
        else:
            config = merge_file_level(
                document.settings.env.myst_config,
                metadata,
                lambda kind, message: create_warning(document, message, kind, line=1) and None,
            )
        myst = create_md_parser(config, lambda _: self)
        super().__init__(myst)
        self.parse_as_myst, myst.parse = myst.parse, self.parse_nested  # type: ignore[method-assign, assignment]
        myst.options["document"] = document

    @abc.abstractmethod
    def parse_nested(self, text: str, environment: dict[str, Any]) -> list[Token]:
        """Parse the body of a directive, or other text given to `nested_render_text`."""

    def new_parser(self) -> MarkdownIt:
        """Return a parser with the page's MyST extensions."""
        return create_md_parser(self.md.options["myst_config"], RendererHTML)

    def write_into(self, document: nodes.document) -> None:
        self.md.options["document"], self.depth = document, 0
        self.setup_render(cast(dict[str, Any], self.md.options), {})

    def write_tokens(self, tokens: list[Token], words: int | None) -> None:
        """Render the tokens. `words` is for `wordcount-words` and `wordcount-minutes`."""
        environment = {}
        if words is not None:
            minutes = round(words / self.md_config.words_per_minute)
            environment["wordcount"] = {"words": words, "minutes": minutes}
        self.render(tokens, self.md.options, environment)

    def use_references(self, references: dict[str, dict[str, str]]) -> None:
        """Let reference links work in text that MyST parses itself, such as a directive's title."""
        self.md_env["references"] = references

    def add(self, node: nodes.Element, token: SyntaxTreeNode) -> nodes.Element:
        self.add_line_and_source_path(node, token)
        self.current_node.append(node)
        return node

    def rendered(self, tokens: list[SyntaxTreeNode]) -> list[nodes.Node]:
        """Return the nodes of these tokens, instead of adding them."""
        siblings = SyntaxTreeNode()
        siblings.children = tokens
        holder = nodes.inline()
        with self.current_node_context(holder):
            self.render_children(siblings)
        return list(holder.children)

    def new_token(self, kind: str, **fields: Any) -> SyntaxTreeNode:
        """Return a token that no parser made, placed at the current line."""
        token = Token(kind, "", 0, map=[self.line, self.line + 1], **fields)
        return SyntaxTreeNode([token], create_root=False)

    def role_token(self, name: str, text: str) -> SyntaxTreeNode:
        return self.new_token("myst_role", content=text, meta={"name": name})

    def add_directive(self, name: str, argument: str, body: str = "") -> None:
        self.current_node.extend(self.run_directive(name, argument, body, self.line or 1))

    def add_label(self, name: str) -> None:
        self.render_myst_target(self.new_token("myst_target", content=name))

    def add_labelled_formula(self, tex: str, label: str) -> None:
        self.render_math_block_label(self.new_token("math_block_label", content=tex, info=label))

    def add_heading(self, title: Block, level: int, attrs: dict[str, Any]) -> None:
        """Open a section. Inside a list, a quote or an output, add a rubric instead."""
        # MyST makes the heading's slug from tokens of the type "text" alone.
        slug_text = Token("text", "", 0, content=title.plain_text)
        lines = [self.line, self.line + 1]
        tokens = [
            Token("heading_open", f"h{level}", 1, attrs=dict(attrs), map=lines),
            Token("title", "", 0, content=title.text, children=[slug_text], meta={"block": title}),
            Token("heading_close", f"h{level}", -1),
        ]
        super().render_heading(SyntaxTreeNode(tokens).children[0])

    def render_colon_fence(self, token: SyntaxTreeNode) -> None:
        # MyST puts an empty line between two fences that touch, and counts it as one of the file.
        is_directive = token.info.strip().startswith("{")
        if is_directive and token.content.startswith(":::") and token.token and token.map:
            token.token.map = [token.map[0] - 1, token.map[1]]
        super().render_colon_fence(token)

    def render_title(self, token: SyntaxTreeNode) -> None:
        self.render_children(SyntaxTreeNode(token.meta["block"].inline))

    def enter_section(self, section: nodes.section, level: int) -> None:
        """Open a section that was parsed elsewhere."""
        self.update_section_level_state(section, level)
        self.current_node = section

    def update_section_level_state(self, section: nodes.section, level: int) -> None:
        self.depth = min(level, self.depth + 1)  # MyST warns of a level that is skipped.
        super().update_section_level_state(section, self.depth)


def link_to_label(label: str, children: list[nodes.Node], docname: str) -> nodes.Element:
    """Return a link that MyST looks up in every domain of Sphinx."""
    return addnodes.pending_xref(
        "",
        nodes.inline("", "", *children, classes=["xref", "myst"]),
        refdomain=None,
        reftype="myst",
        reftarget=label,
        refdoc=docname,
        refexplicit=bool(children),
    )


def is_pending_link(node: nodes.Element) -> bool:
    """Return True for a link that MyST resolves after reading. Its text is in `node[0]`."""
    return bool(node.get("reftype") == "myst")


def is_link_to_page(node: nodes.Element) -> bool:
    return is_pending_link(node) and node.get("refdomain") == "doc"


def is_link_to_fragment(node: nodes.Element) -> bool:
    """Return True for `[text](#name)`, which MyST resolves in a transform."""
    return bool(node.get("id_link"))


def pending_target(node: nodes.Element, env: BuildEnvironment) -> str:
    """Return a pending link's target as an author could have typed it."""
    if not is_link_to_page(node):
        return str(node["reftarget"])
    fragment = f"#{node['reftargetid']}" if node.get("reftargetid") else ""
    suffix = Path(env.doc2path(node["reftarget"])).suffix
    return f"/{quote(node['reftarget'] + suffix)}{fragment}"
