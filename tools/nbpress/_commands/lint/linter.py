"""Lint one notebook, with all the files of its pair, and work out the fixes."""

from __future__ import annotations

import bisect
import collections
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError, suggest
from nbpress._base.files import FileChange, TextFile, relative
from nbpress._commands.lint.findings import Finding, shown
from nbpress._commands.lint.fixes import FaultyLink, edits_by_cell, review
from nbpress._commands.lint.page import LintedPage, MarkdownLink
from nbpress._commands.lint.rules import RULES
from nbpress._commands.lint.site import LintSubject
from nbpress._notebook import edit
from nbpress._notebook.file import NotebookFile


@dataclass
class LintResult:
    findings: list[Finding] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    changes: list[FileChange] = field(default_factory=list)
    """What cures the fixable findings."""
    refusals: list[Problem] = field(default_factory=list)
    """What keeps those changes from being made."""


def check_rule_names(names: Collection[str], place: str) -> None:
    if problems := list(_unknown_rules(names, place)):
        raise UsageError(*problems)


def lint(subject: LintSubject, ignored: Collection[str], base: Path) -> LintResult:
    """Files are named from `base`. Nothing is written."""
    result = LintResult()
    try:
        _lint(subject, {*ignored, *subject.site.project.settings.lint.ignore}, base, result)
    except UsageError:
        raise
    except ProjectError as error:
        result.errors += error.problems
    return result


def _lint(subject: LintSubject, ignored: set[str], base: Path, result: LintResult) -> None:
    pair = subject.pair
    source = NotebookFile.parse(
        TextFile.read(pair.source, relative(pair.source, base)), converter=subject.converter
    )
    page = _page(source, subject)
    for cell, names in page.silenced.items():
        result.errors += _unknown_rules([name for name in names if name != "*"], page.name, cell)
    faulty_links = review(page, ignored)
    result.findings = list(_findings(faulty_links, source))
    edits = edits_by_cell(faulty_links)
    try:
        changes = [edit.edited(source, edits)] if edits else []
        for twin in pair.twins:
            if twin.path == source.path or not twin.path.is_file():
                continue
            other = _read_twin(twin.path, base, result)
            if not edit.can_carry(source, other, twin):
                _add_new_findings(result, other, subject, ignored)
                cause = f"not fixed, since its cells differ from those of {other.name}"
                cure = f"run `nbpress sync {shlex.quote(source.name)}` first"
                raise ProjectError(Problem(source.name, cause, cure))
            if carried := edit.carry(edits, source, other):
                changes.append(edit.edited(other, carried))
        result.changes = changes
    except ProjectError as error:
        if any(finding.fixable for finding in result.findings):
            result.refusals += [p for p in error.problems if p not in result.errors]
        result.findings = [replace(finding, fixable=False) for finding in result.findings]


def _read_twin(path: Path, base: Path, result: LintResult) -> NotebookFile:
    try:
        return NotebookFile.parse(TextFile.read(path, relative(path, base)))
    except ProjectError as error:
        result.errors += error.problems
        raise


def _add_new_findings(
    result: LintResult, other: NotebookFile, subject: LintSubject, ignored: set[str]
) -> None:
    """Add the findings that only the twin has, in a pair whose files differ."""
    known = collections.Counter((f.rule, f.message, f.cure) for f in result.findings)
    faulty_links = review(_page(other, subject), ignored)
    for finding in _findings([f for f in faulty_links if not _needs_ipynb(f.link)], other):
        known[key := (finding.rule, finding.message, finding.cure)] -= 1
        if known[key] < 0:
            result.findings.append(finding)


def _needs_ipynb(link: MarkdownLink) -> bool:
    """Tell whether a finding in a twin may be false, since the build reads only the .ipynb.

    A text file keeps neither cell ids nor attachments, and its new headings are not yet synced.
    """
    if link.destination.kind == "no heading" and link.href.startswith("#"):
        is_in_twin = link.page.headings.outline.find(link.href[1:]) is not None
        return is_in_twin or link.href.startswith("#scrollTo=")
    sources = (image.attrs["src"] for image in link.images)
    return "#scrollTo=" in link.href or any(s.startswith("attachment:") for s in sources)


def _page(file: NotebookFile, subject: LintSubject) -> LintedPage:
    is_myst = any("myst" in twin.format for twin in subject.pair.twins)
    return LintedPage(file.path, file.name, file.all_cells, subject.site, is_myst)


def _findings(faulty_links: list[FaultyLink], file: NotebookFile) -> Iterator[Finding]:
    line_ends: dict[int, list[int]] = {}
    for faulty in faulty_links:
        cell, start = faulty.link.cell, faulty.link.span.start
        if cell.number not in line_ends:
            line_ends[cell.number] = [end.start() for end in re.finditer("\n", cell.source)]
        for rule, fault in faulty.faults:
            yield Finding(
                file=file.name,
                cell=cell.number,
                line=bisect.bisect_left(line_ends[cell.number], start) + 1,
                file_line=file.line(cell.number, start),
                rule=rule,
                message=fault.cause,
                cure=faulty.cure(fault),
                fixable=faulty.rewrite is not None,
            )


def _unknown_rules(
    names: Collection[str], place: str, cell: int | None = None
) -> Iterator[Problem]:
    for name in names:
        if name not in RULES:
            yield Problem(place, f'there is no rule "{shown(name)}"', suggest(name, RULES), cell)
