"""What differs between any two runs: addresses, clock readings, timings and temporary paths.

Much data looks like these, so each rule hides as little as it can.
"""

from __future__ import annotations

import datetime
import re
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from nbpress._notebook.outputs import ANSI

# "likely" is noise until two runs agree on it to several digits. "proved" is what they agreed on.
Noisiness = Literal["noise", "likely", "data", "proved"]


class Surroundings(NamedTuple):
    """A match, and the nearest text on its line."""

    before: str
    text: str
    after: str


_RECENT = datetime.timedelta(days=30)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )"
_ZONE = r"(?:Z| ?[-+]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,2}[SDE]T)\b)"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?(?: ?[AP]M)?{_ZONE}?"
_DAY = (
    r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/(?:\d{4}|\d\d)|\d\d\.\d\d\.\d{4}"
    rf"|{_WEEKDAY}?(?:\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH}  ?\d\d?,?(?: {_CLOCK})? \d{{4}}))"
)
_MOMENT = (
    rf"(?:{_DAY}(?:(?:[T _]|, | at ){_CLOCK})?|(?=\d\d?:\d\d:\d\d){_CLOCK}|20\d{{6}}[-_T]\d{{6}})"
    r"(?![\d:]\d|\w)|datetime\.date(?:time)?\(\d{4}(?:, \d+){2,6}"
)
_AMOUNT = r"\d{1,20}+(?:,\d{3}){0,5}(?:\.\d{1,20}+)?(?:e[-+]?\d{1,3})?"
# In "mean 0.5 min 0.1" and in "x 0.5 s=2", the word is the next label and no unit.
_UNIT = (
    r"(?!(?:min|second) +-?[\d.]++(?! ?s))"
    r"(?:(?:nano|micro|milli)?seconds?|[mnuµμ]?s(?:ecs?)?|min(?:ute)?s?|h(?:ours?|rs?)?)\b"
    r"(?! ?=|(?<=min):)"
)
_COMPUTERS_WORK = (
    r"(?:it(?:er(?:ation)?)?|step|sample|example|token|tok|batch|epoch|image|img|item|op|call|loop"
    r"|row|record|file|line|request|eval(?:uation)?|update|[kKMGT]?i?B|[kMGT]?(?i:flop))(?:e?s)?"
)
_WORK = rf"(?:{_COMPUTERS_WORK}|(?!met|kilomet|mile|degree|radian|lit)[a-z]{{3,15}}s)\b"
_DURATION = (
    rf"{_AMOUNT} ?(?:[kMG]? ?{_WORK}(?:/| per )s(?:ec(?:ond)?)?\b|[kMGT](?i:flops)\b|fps\b"
    rf"|{_UNIT}(?:/{_WORK})?(?: ?\d+(?:\.\d+)? ?{_UNIT})?|m ?\d+(?:\.\d+)?s\b)"
)

_NAMES_A_RUN = re.compile(
    r"(?i)(?:(?:^|  |[{&|] ?|current |run |build )(?:date|time|timestamp) ?:|today|\bnow\b|updated"
    r"|generated|built|executed|\b(?:started|finished|run|ran|eta)\b|elapsed|took)"
    r"(?:\W|\b(?:is|at|on|in)\b)*$"
)
_LOG_LEVEL = re.compile(r"\b(?:DEBUG|INFO|WARNING|ERROR)\b")
_COLUMN_BEFORE = re.compile(r"(?:  |\d |[\[(,] ?(?=['\"]))['\"]?$")
_COLUMN_AFTER = re.compile(r"['\"]?,?  ")
_STOPWATCH = r"(?:took|elapsed|runtime|latency|timing|(?:wall|cpu|run|execution)[ _]time)"
# A simulation has times too, so these make a timing only likely.
_TIME = r"(?:(?<![a-z])time(?: taken| per \w+)?|duration)"
_NAMES_A_TIMING = re.compile(
    rf"(?i)(?:{_STOPWATCH}|\beta\b)[^\d,;]*$|[━█]|[=#]\]"
    r"|(?:done|finished|complete|trained|\bran\b|fit|loaded|compiled|epoch|step).* (?:in|after) $"
)
_NAMES_A_TIME = re.compile(rf"(?i){_TIME}[^\d,;]*$")
_RESULT = (
    r"(?:period|half.?life|lifetime|delay|interval|timeout|constant|\btau\b|\bd?t ?=|flight"
    r"|\bfall|travel|arrival|decay|\blag\b|length|window|width|\bage\b|\blap\b|reaction"
    r"|simulat|stopping|waiting|survival|settling|\brise\b|relaxation|doubling|residence|\bpeak\b"
    r"|time.?step|(?:sampl\w+|frame) rate)"
)
_NAMES_A_RESULT = re.compile(rf"(?i){_RESULT}[^\d,;]*$")
_RESULT_FOLLOWS = re.compile(rf"(?i) {_RESULT}\b(?! *[:=]? *-?\d)")
_BARE = r"(?:[ _][(\[]?(?:m?s|sec|seconds)[)\]]?)?['\"]?[ :=]*$"
_NAMES_A_BARE_TIMING = re.compile(rf"(?i)(?:{_STOPWATCH}|speed-?up|throughput){_BARE}")
_NAMES_A_BARE_TIME = re.compile(rf"(?i){_TIME}{_BARE}")
# As in "steps/sec: 120" and "elapsed_ms=12", where even a whole number is a timing.
_NAMES_ITS_UNIT = re.compile(
    rf"(?i)(?:\b{_WORK}(?:/|[ _]per[ _])s(?:ec(?:ond)?)?|\b(?:m?s|sec)/{_WORK}"
    rf"|(?:{_STOPWATCH}|{_TIME})[ _][(\[]?(?:[mnu]s|sec|seconds)[)\]]?)['\"]? ?[:=] *$"
    r"|timedelta\((?:seconds=\d+, )?microseconds=$"
)
_ENDS_IN_A_LABEL = re.compile(r"[a-zA-Z][)\]]?['\"]?[ :=]*$")
_NAMES_AN_ID = re.compile(r"(?i)(?:\bat|\bid|addr\w*|pointer|ptr)\W{1,3}$")
_LINUX_ADDRESS = re.compile(r"0x(?:5[5-9a-f]|6[0-5]|7[0-9a-f]|aa|ff(?!ffff))[0-9a-f]{10}")
_NAMES_A_PROCESS = re.compile(r"(?i)(?:\bpid|\bprocess id)['\"]?[ :=]+$")
_NAMES_AN_ERROR = re.compile(r"(?i)(?:err|resid|diff|deviat|norm|loss|drift|gap)[^\d,;]*$")


def _moment(found: Surroundings) -> Noisiness:
    """A date is data, unless it is labelled as a run's, is recent, or stands alone with seconds."""
    line = found.before + found.after
    if _NAMES_A_RUN.search(found.before) or _LOG_LEVEL.search(line) or _is_recent(found.text):
        return "noise"
    if _COLUMN_BEFORE.search(found.before) or _COLUMN_AFTER.match(found.after):
        return "data"
    if found.before.endswith(("day, ", "days, ", "days ")):  # A timedelta.
        return "data"
    has_seconds = re.search(r"\d:\d\d:(?!00(?![.,]0*[1-9]))\d\d|[-_T]\d{6}|(, \d+){6}", found.text)
    return "likely" if has_seconds else "data"


def _is_recent(text: str) -> bool:
    """Tell whether the numbers in a date can be read as a day of the last month, in any order."""
    numbers = [int(number) for number in re.findall(r"\d+", re.sub(_CLOCK, "", text))][:3]
    numbers += [index for index, name in enumerate(_MONTHS, 1) if name in text]
    tomorrow = datetime.date.today() + datetime.timedelta(days=1)
    earliest = tomorrow - _RECENT
    if not {tomorrow.year, earliest.year, tomorrow.year % 100} & set(numbers):
        return False
    days = (earliest + datetime.timedelta(days=step) for step in range(_RECENT.days + 1))
    if re.match(r"\d{4}|datetime", text):
        return any(numbers == [day.year, day.month, day.day] for day in days)
    parts = sorted(number % 100 for number in numbers)
    return any(parts == sorted([day.year % 100, day.month, day.day]) for day in days)


def _duration(found: Surroundings) -> Noisiness:
    """`took 5 s` and `12.1 ms` are timings. `period: 2.01 s` and `wait 5 s` are results."""
    is_result = _NAMES_A_RESULT.search(found.before) or _RESULT_FOLLOWS.match(found.after)
    if re.search(r"/|per |(?i:flops)|fps", found.text):
        if is_result and "rate" in is_result[0]:
            return "data"
        if re.search(rf"(?<![a-z])(?:{_COMPUTERS_WORK}|fps)\b", found.text):
            return "noise"
        # As in "firing rate 3.5 spikes/s".
        return "data" if re.search(r"(?i)\b(?:rate|flux)\W*$", found.before) else "likely"
    if is_result and not re.search(rf"(?i){_STOPWATCH}[^\d,;]*$", found.before):
        return "data"
    if _NAMES_A_TIMING.search(found.before) or found.after.startswith(" elapsed"):
        return "noise"
    if _NAMES_A_TIME.search(found.before):
        return "data" if re.search(r"\d ?h[a-z]*$", found.text) else "likely"
    is_fine = re.search(r"\.\d+(?:e-\d+)? ?(?:s|min)|[mnuµμ]s|(?:nano|micro|milli)", found.text)
    return "likely" if is_fine or found.before.endswith(("(", "[")) else "data"


def _always(_: Surroundings) -> Noisiness:
    return "noise"


class NoiseRule(NamedTuple):
    pattern: str
    judge: Callable[[Surroundings], Noisiness] = _always


# Tried in this order at the start of each token. No pattern may have a capturing group.
RULES = {
    "timeit": NoiseRule(
        r"\d[^\n±+]{1,20}(?:±|\+-) [^\n(]{1,24} per loop \(mean [^\n)]{1,80}\)"
        r"|\d+ loops?, best of \d+: [^\n]{1,20} per loop"
    ),
    "time": NoiseRule(rf"CPU times: (?:user {_DURATION}, sys: {_DURATION}, )?total: {_DURATION}"),
    # The total of a progress bar counts, and so do the values that follow its rate.
    "bar": NoiseRule(
        r"\d{1,3}%\|[^|\n]{0,300}\| ?[\d.]+[kMG]?(?=/)|━[━╸╺ ]*+|\[[=#]{3,}>?[. ]*+\]"
    ),
    "pace": NoiseRule(
        r"\[\d[\d:]{4,8}(?:<[\d:?]{1,9})?, +[\d.?]+ ?[^\s,\]]{1,20}|\d\d?:[\d:]{2,5}<[\d:?]{1,9}"
    ),
    "path": NoiseRule(
        # A file's name counts if it is too short to hold the eight random letters of `tempfile`.
        r"(?:\[tmp\]|(?<![\w./])(?:/private)?(?:/var/folders|(?:/var)?/tmp)(?=/))"
        r"(?:(?![/\\][A-Za-z_]{1,7}\.[a-z]\w{0,6}(?![\w./\\-]))[^\s'\",:;)\]>])*+"
        r"|tmp[a-z\d_]{8}(?![a-z\d])"
    ),
    "cell": NoiseRule(r"In ?\[\d+\](?:, line \d+)?|<ipython-input-[\w-]{1,40}>(?::\d+)?"),
    "line": NoiseRule(r"(?:(?<=\.py)|(?<=\[cell\]))(?::\d+(?::\d+)?|\", line \d+)"),
    "port": NoiseRule(r"(?:127\.0\.0\.1|localhost):\d{5}\b"),
    "uuid": NoiseRule(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"),
    "speedup": NoiseRule(rf"{_AMOUNT}(?: ?[x\u00d7]| times)(?= (?:faster|slower|speed-?up))"),
    "moment": NoiseRule(_MOMENT, _moment),
    "duration": NoiseRule(_DURATION, _duration),
}


def of_number(found: Surroundings) -> Noisiness:
    """Tell an address, an id or a timing without a unit from an ordinary number."""
    before, text, _ = found
    if _is_id_or_clock(found):
        return "noise"
    # Most numbers have no label, and these searches are slow.
    if not _ENDS_IN_A_LABEL.search(before) or text.startswith("0x"):
        return "data"
    if _NAMES_A_RESULT.search(before):
        return "data"
    if _NAMES_ITS_UNIT.search(before):
        return "noise"
    if not text.isdigit() and _NAMES_A_BARE_TIMING.search(before):
        return "noise"
    is_fine = re.search(r"\.\d\d|e-", text)
    return "likely" if is_fine and _NAMES_A_BARE_TIME.search(before) else "data"


def _is_id_or_clock(found: Surroundings) -> bool:
    before, text, after = found
    if text.startswith("0x"):
        if _LINUX_ADDRESS.fullmatch(text) or (before.endswith(" at ") and after.startswith(">")):
            return True
        return len(text) > 8 and bool(_NAMES_AN_ID.search(before) or after.startswith(">"))
    if len(text) > 9 and abs(float(text) - time.time()) < _RECENT.total_seconds():
        return "." in text or bool(_NAMES_A_RUN.search(before))
    if not text.isdigit():
        return False
    if 9 < len(text) < 17:
        # An object's id is a multiple of 8, but not as round as a size or a count tends to be.
        number = int(text)
        is_aligned = number % 8 == 0 and number % 4096 != 0 and number % 10_000 != 0
        evidence = is_aligned, _LINUX_ADDRESS.fullmatch(hex(number)), _NAMES_AN_ID.search(before)
        return sum(map(bool, evidence)) >= 2
    return bool(_NAMES_A_PROCESS.search(before))


def names_an_error(found: Surroundings) -> bool:
    """Tell whether a tiny number is labelled as something that would ideally be zero."""
    return "e-" in found.text and bool(_NAMES_AN_ERROR.search(found.before))


# Lines that come and go: remarks by %timeit and %time, and the frames of a printed traceback.
_PASSING_LINES = re.compile(
    r"^(?:The slowest run took .*|(?:Compiler|Parser)(?: time)? *: [\d.]+ .?s"
    r"|  File \"[^\"\n]*\", line \d+.*(?:\n    .*)*+)$\n?",
    re.MULTILINE,
)
_STAMP_IN_A_NAME = re.compile(r"_(?=20\d{6}[-_T]\d{6})")  # Parted, to be a token of its own.
_SET_OF_STRINGS = re.compile(r"\{('[^'\n]*+'(?:, '[^'\n]*+')++)\}")


def tidy(text: str) -> str:
    """Remove colours and passing lines, and sort printed sets, whose order is random."""
    text = _PASSING_LINES.sub("", ANSI.sub("", text).replace("\N{MINUS SIGN}", "-"))
    text = _STAMP_IN_A_NAME.sub("_ ", text)
    return _SET_OF_STRINGS.sub(lambda found: f"{{{', '.join(sorted(found[1].split(', ')))}}}", text)
