"""`nbpress lint`."""

from __future__ import annotations

import argparse
import inspect
import sys
from pathlib import Path

from nbpress._base.errors import Problem, ProjectError, UsageError
from nbpress._base.files import absolute, write_changes
from nbpress._commands.lint import RULES, linter, site
from nbpress._commands.lint.findings import (
    Finding,
    as_annotations,
    as_diff,
    as_json,
    as_text,
    summary,
)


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
        linter.check_rule_names([options.explain], "--explain")
        print(f"{options.explain}: {inspect.getdoc(RULES[options.explain])}")
        return 0
    if options.diff and options.format != "text":
        raise UsageError(Problem("", f"--diff has no {options.format} form", "use one of the two"))
    ignored = [name for names in options.ignore for name in names.replace(",", " ").split()]
    linter.check_rule_names(ignored, "--ignore")
    subjects = _subjects(options.paths, options.stock_nbsphinx)
    findings: list[Finding] = []
    errors: list[Problem] = []
    fixed = 0
    for subject in subjects:
        result = linter.lint(subject, ignored, Path.cwd())
        if options.fix and result.changes:
            try:
                write_changes(result.changes)
            except ProjectError as error:
                errors += error.problems
            else:
                fixed += sum(finding.fixable for finding in result.findings)
                result = linter.lint(subject, ignored, Path.cwd())  # Lines may have moved.
        if options.diff:
            sys.stdout.writelines(map(as_diff, result.changes))
        findings += result.findings
        errors += result.errors + (result.refusals if options.fix or options.diff else [])
    _print(options, len(subjects), findings, errors, fixed)
    return int(bool(findings or errors))


def _subjects(paths: list[Path], stock_nbsphinx: bool | None) -> list[site.LintSubject]:
    if paths:
        subjects = site.at_paths(paths, stock_nbsphinx)
    else:
        subjects = site.in_project(Path.cwd(), stock_nbsphinx)
    for project in {subject.site.project for subject in subjects}:
        linter.check_rule_names(project.settings.lint.ignore, project.settings_file)
    linted = {file.resolve() for subject in subjects for file in subject.pair.paths}
    unpaired = {file.resolve() for subject in subjects for file in subject.unpaired}
    for path in paths:
        if path.is_file() and (file := absolute(path).resolve()) not in linted:
            reason = (
                'the setting "unpaired" names it' if file in unpaired else "it is not a notebook"
            )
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
        lines = list(as_text([f for f in findings if not (options.diff and f.fixable)]))
        for error in errors:
            print(f"error: {error}", file=sys.stderr)
    print(*lines, summary(notebooks, findings, len(errors), fixed), sep="\n", file=stream)
