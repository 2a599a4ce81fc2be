"""Markers: `# nbpress: ...` comment lines in code cells, and the equivalent tags."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from nbpress._base.errors import Fault, nearest
from nbpress._run.step import Step

_PLAIN = {
    "skip": "skip-execution",
    "raises": "must-raise",
    "no-rehearse": "no-rehearse",
    "varies": "varies",
}
_NBVAL_COMMENT = re.compile(r"^[ \t]*#+[ \t]*((?:NBVAL|PYTEST_VALIDATE)_\w+)[ \t]*$", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?(?:"""|\Z)|\'\'\'(?:\\.|[^\\])*?(?:\'\'\'|\Z)'''
    r"""|"(?:\\.|[^\\"\n])*+"?|'(?:\\.|[^\\'\n])*+'?"""
    r"|(?P<comment>\#[^\n]*|^[ \t]*//[^\n]*)",
    re.DOTALL | re.MULTILINE,
)
_MARKER = re.compile(r"\s*[#/]+\s*(?P<prefix>nb[- _]?\w+)\s*(?P<colon>:?)(?P<words>[^#]*)", re.I)


class WrongMarker(Fault):
    pass


class MarkerReader:
    def __init__(self, hardware: Iterable[str]) -> None:
        self._tag_of = dict(_PLAIN)
        for name in hardware:
            for comment in (f"needs {name}", f"needs {name} only", f"switch {name}"):
                self._tag_of[comment] = comment.replace(" ", "-")
        # "varies" is one letter away from tags that mean something else, such as "varied".
        self._distinctive_tags = [tag for tag in self._tag_of.values() if "-" in tag]
        self._by_comment = {_squeezed(comment): comment for comment in self._tag_of}
        self._by_tag = {_squeezed(tag): comment for comment, tag in self._tag_of.items()}

    def read(self, number: int, source: str, tags: Iterable[str]) -> Step:
        """Return a cell's step, with what its marker comments and its tags say."""
        tags = list(tags)
        found = set(self._from_tags(tags))
        foreign = set(map(_squeezed, (*tags, *_NBVAL_COMMENT.findall(source))))
        if foreign & {"nbval ignore output", "pytest validate ignore output"}:
            found.add("varies")
        kept, position = [], 0
        for comment, start, end in self._from_comments(source):
            found.add(comment)
            kept.append(source[position:start])
            position = end
        code = source
        if kept:
            code = ("".join(kept) + source[position:]).strip("\n")
        return _marked_step(number, code, found, foreign)

    def _from_tags(self, tags: list[str]) -> Iterator[str]:
        """Yield the marker that each tag stands for. Raises for a tag that nearly is one."""
        for tag in tags:
            if _squeezed(tag) in self._by_tag:
                yield self._by_tag[_squeezed(tag)]
                continue
            match = nearest(tag, self._distinctive_tags, cutoff=0.85)
            if match:
                raise WrongMarker(f'unknown marker tag "{tag}"', f'did you mean "{match}"?')

    def _from_comments(self, source: str) -> Iterator[tuple[str, int, int]]:
        """Yield each marker comment, with the offsets of its line. Raises for a misspelt one."""
        if "nb" not in source.lower():
            return
        for token in _STRING_OR_COMMENT.finditer(source):
            marker = _MARKER.match(token["comment"] or "")
            if not marker or not nearest(marker["prefix"][:20], ["nbpress"], cutoff=0.8):
                continue
            comment = self._by_comment.get(_squeezed(marker["words"]))
            is_exact = marker["prefix"].lower() == "nbpress" and marker["colon"]
            if not comment and not is_exact:
                # Both halves must resemble a marker: "# nb_preds: number of predictions" does not.
                typed = _squeezed(marker["words"][:80])
                if not marker["colon"] or not nearest(typed, self._tag_of, cutoff=0.75):
                    continue
            if not comment or not is_exact:
                typed = token["comment"].strip()[:80]
                raise WrongMarker(f'unknown marker "{typed}"', self._cure(marker["words"]))
            line_start = source.rfind("\n", 0, token.start()) + 1
            if source[line_start : token.start()].strip():
                raise WrongMarker(f'the marker "{comment}" follows code', "give it its own line")
            yield comment, line_start, token.end() + 1

    def _cure(self, words: str) -> str:
        typed = _squeezed(words[:80])
        match = self._by_tag.get(typed) or nearest(typed, self._tag_of)
        if match:
            cure = f'did you mean "# nbpress: {match}"?'
            names_hardware = len(typed.split()) > 1 and typed.split()[0] in ("needs", "switch")
            if names_hardware:
                cure += " or declare that hardware in the settings"
            return cure
        return "the markers are needs NAME [only], switch NAME, " + ", ".join(_PLAIN)


def _squeezed(words: str) -> str:
    """Return the words in lower case with single spaces: "Needs_TPU" gives "needs tpu"."""
    return " ".join(re.split(r"[\s_-]+", words.strip().lower()))


def _marked_step(number: int, code: str, comments: set[str], foreign: set[str]) -> Step:
    """Return a cell's step, given its markers. `foreign` has other tools' tags and comments."""
    # Each is a list of words, such as ["switch", "cpu"] or ["needs", "tpu", "only"].
    placing = sorted(comment.split() for comment in comments if comment not in _PLAIN)
    hardware = {words[1] for words in placing}
    has_only = any(words[2:] for words in placing)
    if len(hardware) > 1 or (has_only and len(placing) > 1):
        both = " and ".join(f'"{" ".join(words)}"' for words in placing)
        raise WrongMarker(f"the markers {both} contradict each other", "keep one")
    named = {words[0]: words[1] for words in placing}
    return Step(
        number,
        code,
        needs=named.get("needs"),
        only=has_only,
        switch=named.get("switch"),
        skip="skip" in comments,
        must_raise="raises" in comments,
        may_raise="raises exception" in foreign,
        no_rehearse="no-rehearse" in comments,
        varies="varies" in comments,
        nbval_skip="nbval skip" in foreign,
        nbval_raises="nbval raises exception" in foreign,
        nbval_check="nbval check output" in foreign,
    )
