"""What never counts, since it can repeat in two runs and still be no result.

An address repeats where the system does not shuffle memory, a line number until code is moved,
and a progress bar's "00:01" on any fast machine. The project's `varies` patterns add to these.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from nbpress._compare.markup import LEVELS_APART, column_headings
from nbpress._compare.readings import DURATION

# Tried in this order at the start of each token. No pattern may have a capturing group.
FORMS = {
    "timeit": r"\d[^\n±+]{1,20}(?:±|\+-) [^\n(]{1,24} per loop \(mean [^\n)]{1,80}\)"
    r"|\d+ loops?, best of \d+: [^\n]{1,20} per loop",
    "time": rf"CPU times: (?:user {DURATION}, sys: {DURATION}, )?total: {DURATION}",
    # The total of a progress bar counts, and so do the values that follow its rate.
    "bar": r"\d{1,3}%\|[^|\n]{0,300}\| ?[\d.]+[kMG]?(?=/)|━[━╸╺ ]*+|\[[=#]{3,}>?[. ]*+\]",
    "pace": r"\[\d[\d:]{4,8}(?:<[\d:?]{1,9})?, +[\d.?]+ ?[^\s,\]]{1,20}"
    r"|\d\d?:[\d:]{2,5}<[\d:?]{1,9}|\d{1,6}s(?: -)? \d{1,6}[mu]?s/(?:step|epoch)",
    # A file's name counts if it is too short to hold the eight random letters of `tempfile`.
    "path": r"(?:\[tmp\]|(?<![\w./])(?:/private)?(?:/var/folders|(?:/var)?/tmp)(?=/))"
    r"(?:(?![/\\][A-Za-z_]{1,7}\.[a-z]\w{0,6}(?![\w./\\-]))[^\s'\",:;)\]>│])*+"
    r"|tmp[a-z\d_]{8}(?![a-z\d])",
    "cell": r"In ?\[\d+\](?:, line \d+)?|<ipython-input-[\w-]{1,40}>(?::\d+)?",
    "line": r"(?:(?<=\.py)|(?<=\.py )|(?<=\[cell\]))(?::\d+(?::\d+)?|\", line \d+|#\d+)",
    "port": r"(?:127\.0\.0\.1|localhost):\d{5}\b",
}
# The keys and columns under which scikit-learn puts its stopwatch.
TIMING_LABELS = (r"\b(?:mean_|std_)?(?:fit|score)_time\b",)
# The rows of a displayed search that hold the same timings, with their keys cut short.
_TIMING_ROWS = re.compile(r"^(?:<[^<>\t]*> ?)*+(?:refit_time_|cv_results_)\b[^\t\n]*\t(.*)", re.M)

_NAMES_AN_ID = re.compile(r"(?i)(?:\bat|\bid|addr\w*|pointer|ptr)\W{1,3}$")
_LINUX_ADDRESS = re.compile(r"0x(?:5[5-9a-f]|6[0-5]|7[0-9a-f]|aa|ff(?!ffff))[0-9a-f]{10}")
_NAMES_A_PROCESS = re.compile(r"(?i)(?:\bpid|\bprocess id)['\"]?[ :=]+$")

_LEVEL = r"\b(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL)\b"
_HAS_A_LEVEL = re.compile(_LEVEL)
_LEVEL_FOLLOWS = re.compile(rf"\W{{1,4}}{_LEVEL}")
_ENDS_IN_A_NAME = re.compile(r"[A-Za-z_>]:$")
_ENDS_IN_A_LEVEL_AND_A_NAME = re.compile(rf"{_LEVEL}\W{{1,12}}+(?:[A-Za-z_<][\w.<>]*+:)++$")
_ENDS_AS_PYTHONS_DEFAULT = re.compile(rf"{_LEVEL}:[\w.]++:$")
_OPENS_A_FIELD = re.compile(rf"(?:[\w>]:|[\[(#]|[-|] +|(?i:line(?:no)?)[ =:]+|{_LEVEL}\W+)$")
_NAMED_NUMBER = re.compile(r"[A-Za-z_]:-?\d")
_LOGGING_CALL = re.compile(r"(?:debug|info|success|warn|error|exception|critical|log)\w*+\(")
_MOST_RECORD_CHARACTERS = 400

_QUOTED_KEY = re.compile(r"""(['"])([^'"\n]{1,200}+)\1: ?""")
_IN_A_VALUE = re.compile(r"""'[^'\n]*+'|"[^"\n]*+"|[][(){},\n]""")
_JSON_LINE = re.compile(r"^([^\n:]++): (.*)", re.MULTILINE)
_COLUMN_RULE = re.compile(r"[|│┃┆]")
_PRINTED_CELL = re.compile(r"\S++(?: \S++)*+")

Extent = tuple[int, int]
LineNumber = Literal["no", "possibly", "probably"]


class MaskedLine(NamedTuple):
    compared: str
    """The line as shown, with spaces over what `varies` matches."""
    shown: str


def is_id(before: str, text: str, after: str) -> bool:
    """Return True if the number is an address, or the id of an object or a process."""
    if text.startswith("0x"):
        if _LINUX_ADDRESS.fullmatch(text) or (before.endswith(" at ") and after.startswith(">")):
            return True
        return len(text) > 8 and bool(_NAMES_AN_ID.search(before) or after.startswith(">"))
    if not text.isdigit():
        return False
    if 9 < len(text) < 17:
        # An object's id is a multiple of 8, but not as round as a size or a count tends to be.
        number = int(text)
        is_aligned = number % 8 == 0 and number % 4096 != 0 and number % 10_000 != 0
        evidence = is_aligned, _LINUX_ADDRESS.fullmatch(hex(number)), _NAMES_AN_ID.search(before)
        return sum(map(bool, evidence)) >= 2
    return bool(_NAMES_A_PROCESS.search(before))


def as_line_number(line: str, start: int, end: int) -> LineNumber:
    """Guess if the whole number `line[start:end]` is the line of code that logged this record.

    The answer is "possibly" for any field of the record, as in "INFO 7 done". It is "probably" in
    "lib:7 INFO done" and "INFO lib:7 done", but not in "INFO step:7 loss:0.3" or "INFO:lib:7 rows".
    """
    record = line[:_MOST_RECORD_CHARACTERS]
    if not _HAS_A_LEVEL.search(record):
        return "no"
    before, after = record[:start], record[end:]
    if _ENDS_IN_A_NAME.search(before) and _LEVEL_FOLLOWS.match(after):
        return "probably"
    if _HAS_A_LEVEL.search(before) and not _OPENS_A_FIELD.search(before):
        return "no"
    if _ENDS_AS_PYTHONS_DEFAULT.search(before) and not after.startswith(":"):
        return "possibly"
    message = re.match(r"[\])]?[\s:|-]++\S", after)
    if message and _ENDS_IN_A_LEVEL_AND_A_NAME.search(before) and not _NAMED_NUMBER.search(after):
        return "probably"
    return "possibly"


def moved_logging_calls(sources: Iterable[tuple[str, str]]) -> frozenset[tuple[int, int]]:
    """Return the old and new line number of each logging call, given old and new source texts.

    A call is known by its text, also in another file. If it was edited, it is known by its order.
    """
    moved: set[tuple[int, int]] = set()
    old_numbers: dict[str, list[int]] = collections.defaultdict(list)
    new_numbers: dict[str, list[int]] = collections.defaultdict(list)
    for old_source, new_source in sources:
        old_calls, new_calls = _logging_calls(old_source), _logging_calls(new_source)
        if len(old_calls) == len(new_calls):
            moved.update(zip(old_calls, new_calls, strict=True))
        for calls, numbers in ((old_calls, old_numbers), (new_calls, new_numbers)):
            for number, call in calls.items():
                numbers[call].append(number)
    for call, numbers_before in old_numbers.items():
        moved.update(zip(numbers_before, new_numbers[call], strict=False))
    return frozenset(moved)


def _logging_calls(source: str) -> dict[int, str]:
    """Return each line that starts a logging call, by its number."""
    calls = {}
    for number, line in enumerate(source.split("\n"), 1):
        if _LOGGING_CALL.search(line):
            calls[number] = line.strip()
    return calls


def blank_out(text: str, patterns: tuple[str, ...], is_markup: bool, is_json: bool) -> str:
    """Put spaces over what a pattern matches, and over the values under a label that it matches."""
    spans = [row.span(1) for row in _TIMING_ROWS.finditer(text)] if is_markup else []
    for source in patterns:
        pattern = re.compile(source, re.MULTILINE)
        spans += [found.span() for found in pattern.finditer(text)]
        spans += _dictionary_values(text, pattern)
        if is_json:
            spans += _json_values(text, pattern)
        if is_markup:
            spans += _table_columns(text, pattern)
        else:
            spans += _printed_columns(text, pattern)
    pieces, position = [], 0
    for start, end in sorted(spans):
        start, end = max(start, position), max(end, position)
        pieces += [text[position:start], re.sub(r"[^\t\n]", " ", text[start:end])]
        position = end
    return "".join(pieces) + text[position:]


def _dictionary_values(text: str, pattern: re.Pattern[str]) -> Iterator[Extent]:
    """Yield the extent of each value in a printed dict whose key the pattern matches.

    A value ends at the first comma, line end or closing bracket that is not inside it.
    """
    end = 0
    for key in _QUOTED_KEY.finditer(text):
        if key.start() < end or not pattern.fullmatch(key[2]):
            continue
        depth, end = 0, len(text)
        for mark in _IN_A_VALUE.finditer(text, key.end()):
            if mark[0] in "([{":
                depth += 1
            elif mark[0] in ")]}":
                depth -= 1
            if depth < 0 or (depth == 0 and mark[0] in ",\n"):
                end = mark.start()
                break
        yield key.end(), end


def _json_values(text: str, pattern: re.Pattern[str]) -> Iterator[Extent]:
    """Yield the extent of each line of JSON values under a key that the pattern matches.

    `decoders.json_as_text` starts each line with the keys that lead to its value.
    """
    for line in _JSON_LINE.finditer(text):
        if any(map(pattern.fullmatch, line[1].split("."))):
            yield line.span()


def _table_columns(text: str, pattern: re.Pattern[str]) -> Iterator[Extent]:
    """Yield the extent of each cell of an HTML table whose heading the pattern matches."""
    lines, start = text.split("\n"), 0
    for line, headings in zip(lines, column_headings(lines), strict=True):
        position = start
        for cell, heading in zip(line.split("\t"), headings, strict=False):
            if heading and any(map(pattern.fullmatch, heading.split(LEVELS_APART))):
                yield position, position + len(cell)
            position += len(cell) + 1
        start += len(line) + 1


def _printed_columns(text: str, pattern: re.Pattern[str]) -> Iterator[Extent]:
    """Yield the values of a printed table that stand under a heading that the pattern matches.

    A column ends at the first line in which no value lines up with its heading.
    """
    headings: list[Extent] = []
    start = 0
    for line in text.split("\n"):
        continued = []
        for heading in headings:
            cell = _cell_under(heading, line)
            if cell:
                left, right = cell
                yield start + left, start + right
                continued.append(heading)
        headings = continued or _headings_that_match(line, pattern)
        start += len(line) + 1


def _headings_that_match(line: str, pattern: re.Pattern[str]) -> list[Extent]:
    """Return the extent of each heading that the pattern matches, if the line has headings."""
    spaced = _COLUMN_RULE.sub("\0", line)
    cells = re.finditer(r"[^\0 ]++(?: [^\0 ]++)*+", spaced)
    words = re.finditer(r"[^\0 ]++", spaced)
    matching = {found.span() for found in (*cells, *words) if pattern.fullmatch(found[0])}
    # A sentence, or a line with a number after the word, is no row of headings.
    is_headings = matching and re.search("  |\0", spaced) and not re.search(r" -?\d+\.\d", line)
    return sorted(matching) if is_headings else []


def _cell_under(heading: Extent, line: str) -> Extent | None:
    """Return the extent of the line's value under a heading, or None if the table has ended.

    The extent is empty if the cell is blank, or the line is a rule such as "-----".
    """
    left, right = heading
    if not line.strip():
        return None
    if not re.search(r"\w", line[left:right]) and not _COLUMN_RULE.search(line):
        return left, left
    rules = [found.start() for found in _COLUMN_RULE.finditer(line)]
    if rules:
        start = max((rule + 1 for rule in rules if rule < left), default=0)
        return start, min((rule for rule in rules if rule >= right), default=len(line))
    for value in _PRINTED_CELL.finditer(line):
        if value.end() == right or value.start() == left:
            return value.span()
    # pandas may leave only one space between columns.
    word = re.search(r"\S+$", line[max(0, right - 200) : right])
    is_blank_after = not line[right : right + 1].strip()
    if word and is_blank_after:
        return right - len(word[0]), right
    return None
