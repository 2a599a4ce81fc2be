"""Parse a page with the parser that it would have had without nbpress."""

from __future__ import annotations

from docutils import nodes
from docutils.transforms.universal import SmartQuotes


def parse_as(filetype: str, text: str, document: nodes.document) -> None:
    env = document.settings.env
    registry = getattr(env, "_registry", None) or env.app.registry
    parser = registry.get_source_parser(filetype)()
    vars(parser).update(config=env.config, env=env, _config=env.config, _env=env)
    # Sphinx has a SmartQuotes of its own.
    transforms = [kind for kind in parser.get_transforms() if kind is not SmartQuotes]
    document.transformer.add_transforms(transforms)
    parser.parse(text, document)
