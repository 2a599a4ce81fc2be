"""Attributes in braces, as pandoc and MyST write them: `{#id .class key=value}`."""

from __future__ import annotations

import re

_ONE = r"""[#.][\w:.-]+|[\w-]+=(?:"[^"\n]*"|[^\s"{}]+)|=\w+|-"""
ATTRIBUTES = re.compile(rf"\{{ *((?:{_ONE})(?: +(?:{_ONE}))*) *\}}")


def parse_attributes(text: str) -> dict[str, str]:
    """Classes are joined under "class". `{=html}`, which marks raw text, gives "format"."""
    attributes: dict[str, str] = {}
    for item in re.findall(_ONE, text):
        if item.startswith("#"):
            attributes["id"] = item[1:]
        elif item.startswith("."):
            attributes["class"] = f"{attributes.get('class', '')} {item[1:]}".strip()
        elif "=" in item:
            key, _, value = item.partition("=")
            attributes[key or "format"] = value.strip('"')
    return attributes


def split_heading(content: str) -> tuple[str, str]:
    """Return "Title {#id}" as ("Title", "{#id}"). "The set {n=1}" has no attributes."""
    start = content.rfind("{")
    found = ATTRIBUTES.fullmatch(content, start) if start > 0 else None
    if not found or found[1][0] not in "#.-" or content[start - 1] in "]`)\\":
        return content, ""
    return content[:start].rstrip(), found[0]
