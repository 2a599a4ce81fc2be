"""`nbpress lint`: lint each notebook with all the files of its pair, and work out the fixes."""

from __future__ import annotations

import argparse
import bisect
import collections
import inspect
import re
import shlex
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError, suggest
from nbpress._base.files import FileChange, TextFile, absolute, relative, write_changes
from nbpress._commands.lint.findings import (
    Finding,
    as_annotations,
    as_diff,
    as_json,
    as_text,
    shown,
    summary,
)
from nbpress._commands.lint.fixes import FaultyLink, edits_by_cell, review
from nbpress._commands.lint.page import LintedPage, MarkdownLink
from nbpress._commands.lint.rules import RULES
from nbpress._commands.lint.site import LintSubject, at_paths, in_project
from nbpress._notebook import edit
from nbpress._notebook.file import NotebookFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="Notebooks or folders, which need no project. By default, the project's notebooks.",
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--fix", action="store_true", help="Rewrite the links that have a spelling for all viewers."
    )
    action.add_argument(
        "--diff", action="store_true", help="Print what --fix would change, and write nothing."
    )
    action.add_argument("--explain", metavar="RULE", help="Describe a rule, with an example.")
    parser.add_argument(
        "--format",
        choices=("text", "json", "github"),
        default="text",
        help="How to print findings; github gives annotations for GitHub Actions.",
    )
    parser.add_argument(
        "--json", action="store_const", const="json", dest="format", help="Short for --format json."
    )
    parser.add_argument(
        "--stock-nbsphinx",
        action=argparse.BooleanOptionalAction,
        help="Also report the links that nbpress renders but stock nbsphinx breaks. "
        "On by default, unless the project's renderer is MyST-NB.",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="RULE",
        help="Silence a rule. Repeat it, or separate names by commas.",
    )


def run(options: argparse.Namespace) -> int:
    if options.explain is not None:
        _check_rule_names([options.explain], "--explain")
        print(f"{options.explain}: {inspect.getdoc(RULES[options.explain])}")
        return 0
    if options.diff and options.format != "text":
        raise UsageError(Problem("", f"--diff has no {options.format} form", "use one of the two"))
    ignored = " ".join(options.ignore).replace(",", " ").split()
    _check_rule_names(ignored, "--ignore")
    subjects = _subjects(options.paths, options.stock_nbsphinx)
    findings: list[Finding] = []
    errors: list[Problem] = []
    fixed = 0
    for subject in subjects:
        result = lint(subject, ignored, Path.cwd())
        if options.fix and result.changes:
            try:
                write_changes(result.changes)
            except ProjectError as error:
                errors += error.problems
            else:
                fixed += sum(finding.fixable for finding in result.findings)
                result = lint(subject, ignored, Path.cwd())  # Lines may have moved.
        if options.diff:
            sys.stdout.writelines(map(as_diff, result.changes))
        findings += result.findings
        errors += result.errors
        if options.fix or options.diff:
            errors += result.refusals
    _print(options, len(subjects), findings, errors, fixed)
    return int(bool(findings or errors))


def _subjects(paths: list[Path], stock_nbsphinx: bool | None) -> list[LintSubject]:
    """Return the notebooks to lint, and say which of the named files are skipped."""
    if paths:
        subjects = at_paths(paths, stock_nbsphinx)
    else:
        subjects = in_project(Path.cwd(), stock_nbsphinx)
    for project in {subject.site.project for subject in subjects}:
        _check_rule_names(project.settings.lint.ignore, project.settings_file)
    linted: set[Path] = set()
    unpaired: set[Path] = set()
    for subject in subjects:
        linted.update(file.resolve() for file in subject.pair.paths)
        unpaired.update(file.resolve() for file in subject.unpaired)
    for path in paths:
        file = absolute(path).resolve()
        if file in linted or not path.is_file():
            continue
        reason = 'the setting "unpaired" names it' if file in unpaired else "it is not a notebook"
        print(f"{path}: skipped, since {reason}", file=sys.stderr)
    return subjects


def _print(
    options: argparse.Namespace,
    notebooks: int,
    findings: list[Finding],
    errors: list[Problem],
    fixed: int,
) -> None:
    if options.format == "json":
        print(as_json(findings, errors, fixed))
        return
    stream = sys.stderr if options.diff else sys.stdout  # A patch stands alone on its stream.
    if options.format == "github":
        lines = list(as_annotations(findings, errors))
    else:
        listed = findings
        if options.diff:  # The patch already shows the fixable findings.
            listed = [finding for finding in findings if not finding.fixable]
        lines = list(as_text(listed))
        for error in errors:
            print(f"error: {error}", file=sys.stderr)
    print(*lines, summary(notebooks, findings, len(errors), fixed), sep="\n", file=stream)


@dataclass
class LintResult:
    findings: list[Finding] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    changes: list[FileChange] = field(default_factory=list)
    """What cures the fixable findings."""
    refusals: list[Problem] = field(default_factory=list)
    """What keeps those changes from being made."""


def _check_rule_names(names: Collection[str], place: str) -> None:
    problems = list(_unknown_rules(names, place))
    if problems:
        raise UsageError(*problems)


def lint(subject: LintSubject, ignored: Collection[str], base: Path) -> LintResult:
    """Return a notebook's findings, and the changes that would fix them. Nothing is written.

    Files are named by their paths from the folder `base`.
    """
    result = LintResult()
    try:
        _fill_in(subject, {*ignored, *subject.site.project.settings.lint.ignore}, base, result)
    except UsageError:
        raise
    except ProjectError as error:
        result.errors += error.problems
    return result


def _fill_in(subject: LintSubject, ignored: set[str], base: Path, result: LintResult) -> None:
    """Add to `result` step by step, so that what was found stays if a later step raises."""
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
        changes = []
        if edits:
            changes.append(edit.edited(source, edits))
        for twin in pair.twins:
            if twin.path == source.path or not twin.path.is_file():
                continue
            other = _read_twin(twin.path, base, result)
            if not edit.can_carry(source, other, twin):
                _add_new_findings(result, other, subject, ignored)
                cause = f"not fixed, since its cells differ from those of {other.name}"
                cure = f"run `nbpress sync {shlex.quote(source.name)}` first"
                raise ProjectError(Problem(source.name, cause, cure))
            carried = edit.carry(edits, source, other)
            if carried:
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
        key = finding.rule, finding.message, finding.cure
        known[key] -= 1
        if known[key] < 0:
            result.findings.append(finding)


def _needs_ipynb(link: MarkdownLink) -> bool:
    """Return True if this link, in the text file of a pair, cannot be judged without the .ipynb.

    The text file has neither cell ids nor attachments. And a heading that was just added to it
    looks missing, since links are resolved against the .ipynb.
    """
    if link.destination.kind == "no heading" and link.href.startswith("#"):
        is_unsynced_heading = link.page.headings.outline.find(link.href[1:]) is not None
        return is_unsynced_heading or link.href.startswith("#scrollTo=")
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
