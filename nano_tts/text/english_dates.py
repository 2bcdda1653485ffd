"""English dates and times of day."""

import re

from nano_tts.text.english_numbers import cardinal, ordinal, year
from nano_tts.text.english_tables import MONTHS
from nano_tts.text.rules import Rules

_MONTH = rf"\b({'|'.join(MONTHS)}|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?)"
_DAY = r"(3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_TO = r" ?[-–~] ?"
_HALF_OF_DAY = r" ?([AaPp])(?:\. ?[Mm]\b(?:\.(?!$))?|[Mm]\b)"
_CLOCK = r"(?:2[0-4]|[01]?\d):[0-5]\d"
_START = r"(?<![\w.:/-])"


def _month(name: str) -> str:
    return next(month for month in MONTHS if month.startswith(name[:3]))


def _days(first: str, last: str | None) -> str:
    return " to ".join(ordinal(int(day)) for day in (first, last) if day)


def _date(year_text: str, month: int, day: int) -> str:
    if month > 12:
        month, day = day, month
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return f"{day}, {month}, {year_text}"
    spoken_year = year(year_text) if len(year_text) == 4 else _two_digits(year_text)
    return f"{MONTHS[month - 1]} {ordinal(day)}, {spoken_year}"


def _numeric_date(match: re.Match[str]) -> str:
    first, separator, second, year_text = match.groups()
    # Those who write dates with dots put the day first.
    month, day = (second, first) if separator == "." else (first, second)
    return _date(year_text, int(month), int(day))


def _two_digits(text: str) -> str:
    return ("oh " if text.startswith("0") else "") + cardinal(int(text))


def _time(hour: str, minute: str | None, half_of_day: str | None = None) -> str:
    words = [cardinal(int(hour))]
    if minute and minute != "00":
        words.append(_two_digits(minute))
    elif not half_of_day:
        words.append("o'clock" if 1 <= int(hour) <= 12 else "hundred")
    if half_of_day:
        words.append(half_of_day.upper() + "M")
    return " ".join(words)


def _time_with_seconds(match: re.Match[str]) -> str:
    hour, minute, second, half_of_day = match.groups()
    seconds = f" and {cardinal(int(second))} second{'s' * (second != '01')}" if second != "00" else ""
    return _time(hour, minute, half_of_day) + seconds


def _decade(match: re.Match[str]) -> str:
    words = year(match[1]) if len(match[1]) == 4 else cardinal(int(match[1]))
    return words[:-1] + "ies" if words.endswith("y") else words + "s"


def _year_range(match: re.Match[str]) -> str:
    first, last = match.groups()
    if int(last) <= int(first[-len(last) :]):
        return match[0]
    return f"{year(first)} to {year(last) if len(last) == 4 else _two_digits(last)}"


DATES = Rules(
    (r"(?<=\d{4}-\d\d-\d\d)T(\d\d:[\d:]+)(Z?)", lambda m: f" at {m[1]}" + " UTC" * bool(m[2])),
    (rf"{_START}([12]\d{{3}})([-/.])(\d\d?)\2(\d\d?)\b(?!\.\d)", lambda m: _date(m[1], int(m[3]), int(m[4]))),
    (rf"{_START}(\d\d?)([-/.])(\d\d?)\2([12]\d{{3}})\b(?![-/.]\d)", _numeric_date),
    (rf"{_START}(\d\d?)(/)(\d\d?)/(\d\d)\b(?!/)", _numeric_date),
    (
        r"\b((?i:on|due|until|since):? |[A-Z][a-z]+day,? )(1[0-2]|0?[1-9])/(3[01]|[12]\d|0?[1-9])\b"
        r"(?![/.,]\d|-| (?!at|and|or|to|from|in|for)[a-z])",
        lambda m: f"{m[1]}{MONTHS[int(m[2]) - 1]} {m[3]}",
    ),
    (rf"{_MONTH} {_DAY}(?:{_TO}{_DAY})?\b(?![:.,]\d|%)", lambda m: f"{_month(m[1])} {_days(m[2], m[3])}"),
    (
        rf"(\b[Tt]he )?{_START}{_DAY}(?:{_TO}{_DAY})? (?:of )?{_MONTH}(?<!\.$)(?!\w)",
        lambda m: f"{m[1] or 'the '}{_days(m[2], m[3])} of {_month(m[4])}",
    ),
    (rf"{_MONTH}( [a-z-]+,?|,)? ([12]\d{{3}})\b(?![-–.,]\d)", lambda m: f"{_month(m[1])}{m[2] or ''} {year(m[3])}"),
    (r"(?<![\w.,$])'?((?:1\d|20)\d0|[1-9]0)'?s\b(?! (?:timeout|delay|pause|later|ago))", _decade),
    (rf"{_START}(1[1-9]\d\d|20\d\d){_TO}(\d{{4}}|\d\d)\b(?![-.,]\d)", _year_range),
)

TIMES = Rules(
    # In a duration, m is no meter.
    (r"\b(\d+) ?h ?(\d\d?) ?m(?:in)?(?![A-Za-z]) ?", r"\1 h \2 min "),
    (r"\b(\d+) ?m(?:in)? ?(\d\d?) ?s\b", r"\1 min \2 s"),
    (rf"(:\d\d|\d ?[AaPp]\.?[Mm]\.?){_TO}(?=\d)", r"\1 to "),
    (rf"(?<=\d){_TO}(?={_CLOCK}|\d\d?{_HALF_OF_DAY})", " to "),
    (rf"{_START}(\d\d?):([0-5]\d):([0-5]\d)(?:{_HALF_OF_DAY}|(?![\d:]))", _time_with_seconds),
    (rf"{_START}(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))?{_HALF_OF_DAY}", lambda m: _time(m[1], m[2], m[3])),
    (rf"{_START}{_CLOCK}(?!\d|:\d)", lambda m: _time(*m[0].split(":"))),
)
