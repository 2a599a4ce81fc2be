"""Guess whether a date or a duration is a reading of a clock, or a result.

The guess goes by the words around it, and decides only while the runs cannot: when a side has one
run, or when a value is so coarse that it can repeat by chance. See `matching`.

Each function gets the `text` of a value, and the nearest text `before` and `after` it on its line.
"""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Callable
from typing import Literal

Guess = Literal["data", "maybe a clock", "a clock"]
Guesser = Callable[[str, str, str], Guess]


ZEROS = str.maketrans("123456789", "0" * 9)
_MOST_DAYS_APART = 31
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )"
_ZONE = r"(?:Z| ?[-+]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,2}[SDE]T)\b)"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?(?: ?[AP]M)?{_ZONE}?"
_DAY = (
    r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/(?:\d{4}|\d\d)|\d\d\.\d\d\.\d{4}"
    rf"|{_WEEKDAY}?(?:\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH}  ?\d\d?,?(?: {_CLOCK})? \d{{4}}))"
)
MOMENT = (
    rf"(?:{_DAY}(?:(?:[T _]|, | at ){_CLOCK})?|(?=\d\d?:\d\d:\d\d){_CLOCK}|20\d{{6}}[-_T]\d{{6}})"
    r"(?![\d:]\d|\w)|datetime\.date(?:time)?\(\d{4}(?:, \d+){2,6}"
)
UNIX_TIME = re.compile(r"[12]\d{9}(?:\.\d+)?")
AMOUNT = r"\d{1,20}+(?:,\d{3}){0,5}(?:\.\d{1,20}+)?(?:e[-+]?\d{1,3})?"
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
DURATION = (
    rf"{AMOUNT} ?(?:[kMG]? ?{_WORK}(?:/| per )s(?:ec(?:ond)?)?\b|[kMGT](?i:flops)\b|fps\b"
    rf"|{_UNIT}(?:/{_WORK})?(?: ?\d+(?:\.\d+)? ?{_UNIT})?|m ?\d+(?:\.\d+)?s\b)"
)

_NAMES_A_RUN = re.compile(
    r"(?i)(?:(?:^|  |[{&|│] ?|current |run |build )(?:date|time|timestamp) ?:|today|\bnow\b|updated"
    r"|generated|built|executed|\b(?:started|finished|run|ran|eta)\b|elapsed|took)"
    r"(?:\W|\b(?:is|at|on|in)\b)*$"
)
_LOG_LEVEL = re.compile(r"\b(?:DEBUG|INFO|WARNING|ERROR)\b")
_COLUMN_BEFORE = re.compile(r"(?:  |│|\d |[\[(,] ?(?=['\"]))['\"]?$")
_COLUMN_AFTER = re.compile(r"['\"]?,?  |│")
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
# As in "steps/sec: 120", "elapsed_ms=12" and "ms/batch 15", where even a whole number is a timing.
_NAMES_ITS_UNIT = re.compile(
    rf"(?i)(?:\b{_WORK}(?:/|[ _]per[ _])s(?:ec(?:ond)?)?|\b(?:m?s|sec)/{_WORK}"
    rf"|(?:{_STOPWATCH}|{_TIME})[ _][(\[]?(?:[mnu]s|sec|seconds)[)\]]?)['\"]? ?[:=] *$"
    rf"|\b(?:m?s|sec)/{_COMPUTERS_WORK} +$"
    r"|timedelta\((?:seconds=\d+, )?microseconds=$"
)
_ENDS_IN_A_LABEL = re.compile(r"[a-zA-Z][)\]]?['\"]?[ :=]*$")


def _whatever_the_digits(guess: Guesser) -> Guesser:
    """Cache a guesser that treats all digits alike. Most lines of a log differ only in digits."""
    remembered = functools.lru_cache(maxsize=1024)(guess)

    def guess_once(before: str, text: str, after: str) -> Guess:
        return remembered(before.translate(ZEROS), text.translate(ZEROS), after.translate(ZEROS))

    return guess_once


def of_moment(before: str, text: str, after: str) -> Guess:
    """Guess that a date is data, unless it is labelled as a run's or stands alone with seconds."""
    line = before + after
    if _NAMES_A_RUN.search(before) or _LOG_LEVEL.search(line):
        return "a clock"
    if _COLUMN_BEFORE.search(before) or _COLUMN_AFTER.match(after):
        return "data"
    if before.endswith(("day, ", "days, ", "days ")):  # A timedelta.
        return "data"
    has_seconds = re.search(r"\d:\d\d:(?!00(?![.,]0*[1-9]))\d\d|[-_T]\d{6}|(, \d+){6}", text)
    return "maybe a clock" if has_seconds else "data"


@_whatever_the_digits
def of_duration(before: str, text: str, after: str) -> Guess:
    """Guess from the words around it if a number with a unit of time is a timing.

    `took 5 s` and `12.1 ms` are timings. `period: 2.01 s` and `wait 5 s` are results.
    """
    is_result = _NAMES_A_RESULT.search(before) or _RESULT_FOLLOWS.match(after)
    if re.search(r"/|per |(?i:flops)|fps", text):
        if is_result and "rate" in is_result[0]:
            return "data"
        if re.search(rf"(?<![a-z])(?:{_COMPUTERS_WORK}|fps)\b", text):
            return "a clock"
        # As in "firing rate 3.5 spikes/s".
        return "data" if re.search(r"(?i)\b(?:rate|flux)\W*$", before) else "maybe a clock"
    if is_result and not re.search(rf"(?i){_STOPWATCH}[^\d,;]*$", before):
        return "data"
    if _NAMES_A_TIMING.search(before) or after.startswith(" elapsed"):
        return "a clock"
    if _NAMES_A_TIME.search(before):
        return "data" if re.search(r"\d ?h[a-z]*$", text) else "maybe a clock"
    is_fine = re.search(r"\.\d+(?:e-\d+)? ?(?:s|min)|[mnuµμ]s|(?:nano|micro|milli)", text)
    return "maybe a clock" if is_fine or before.endswith(("(", "[")) else "data"


@_whatever_the_digits
def of_number(before: str, text: str, after: str) -> Guess:
    """Guess from its label if a number without a unit is a timing."""
    # Most numbers have no label, and these searches are slow.
    if not _ENDS_IN_A_LABEL.search(before):
        return "data"
    if _NAMES_A_RESULT.search(before):
        return "data"
    if _NAMES_ITS_UNIT.search(before):
        return "a clock"
    if not text.isdigit() and _NAMES_A_BARE_TIMING.search(before):
        return "a clock"
    is_fine = re.search(r"\.\d\d|e-", text)
    return "maybe a clock" if is_fine and _NAMES_A_BARE_TIME.search(before) else "data"


def days_before(text: str, day: datetime.date) -> int | None:
    """Return how long before `day` a date or a Unix time is, or None if it is not within a month.

    The numbers of a date that does not start with its year are tried in any order.
    """
    if UNIX_TIME.fullmatch(text):
        text = str(datetime.date(1970, 1, 1) + datetime.timedelta(seconds=float(text)))
    text = re.sub(r"^(20\d\d)(\d\d)(\d\d)", r"\1-\2-\3", text)
    numbers = [int(number) for number in re.findall(r"\d{1,9}", re.sub(_CLOCK, "", text))][:3]
    numbers += [index for index, name in enumerate(_MONTHS, 1) if name in text]
    is_in_order = re.match(r"\d{4}|datetime", text)
    if len(numbers) < 3 or not datetime.MINYEAR < day.year < datetime.MAXYEAR:
        return None
    for age in sorted(range(-_MOST_DAYS_APART, _MOST_DAYS_APART + 1), key=abs):
        then = day - datetime.timedelta(days=age)
        if is_in_order:
            if numbers == [then.year, then.month, then.day]:
                return age
        elif sorted(n % 100 for n in numbers) == sorted([then.year % 100, then.month, then.day]):
            return age
    return None
