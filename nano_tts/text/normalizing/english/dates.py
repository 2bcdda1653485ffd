"""English dates and times of day."""

import re

from nano_tts.text.normalizing.cues import BEFORE_DURATION, follows
from nano_tts.text.normalizing.english.numbers import cardinal, digits, number, ordinal, plural, two_digits, year
from nano_tts.text.normalizing.english.tables import MONTHS
from nano_tts.text.normalizing.numerals import is_fraction, is_range
from nano_tts.text.rules import Rules, after, before

_MONTH = rf"\b({'|'.join(MONTHS)}|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?)"
_ANY_CASE_MONTH = rf"(?i:{'|'.join(MONTHS)}|{'|'.join(month[:3] for month in MONTHS)}|Sept)"
_MEASURES = "cups?|teaspoons?|tablespoons?|tsp|tbsp|inch|miles?|pounds?|lb|oz|tank|speed|scale|power"
_DAY = r"(3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_TO = r" ?[-–~] ?"
_HALF_OF_DAY = r" ?([AaPp])(?:\. ?[Mm]\b(?:\.(?!$))?|[Mm]\b)"
_CLOCK = r"(?:2[0-4]|[01]?\d):[0-5]\d"
_RATIO = r"(?i)\b(?:ratio|split|mix|odds|scale|scored?|won|lost|beat|voted?)\b"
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
    spoken_year = year(year_text) if len(year_text) == 4 else two_digits(year_text)
    return f"{MONTHS[month - 1]} {ordinal(day)}, {spoken_year}"


def _numeric_date(match: re.Match[str]) -> str:
    first, separator, second, year_text = match.groups()
    # Those who write dates with dots put the day first.
    month, day = (second, first) if separator == "." else (first, second)
    return _date(year_text, int(month), int(day))


def _named_date(year_text: str, month: str, day: str) -> str:
    return _date(year_text, MONTHS.index(_month(month.title())) + 1, int(day))


def _month_and_day(match: re.Match[str]) -> str:
    """3/4 is a date only where the word before it says so. 3/18 needs less, being no likely fraction."""
    month, day = match.groups()
    cue = r"(?i:on|due|until|since|dated|date|deadline|[a-z]+day)"
    if not is_fraction(month, day):
        cue += r"|(?i:by|from|to|through|thru|before|after|for|till|starts?|starting|ends?|expires?|date is|as of)"
    is_dated = re.search(rf"\b(?:{cue})[:,]? $", before(match)) or month.startswith("0")
    return f"{MONTHS[int(month) - 1]} {day}" if is_dated and match[0] != "9/11" else match[0]


def _time(hour: str, minute: str | None, half_of_day: str | None = None) -> str:
    words = [cardinal(int(hour))]
    if minute and minute != "00":
        words.append(two_digits(minute))
    elif not half_of_day:
        words.append("o'clock" if 1 <= int(hour) <= 12 else "hundred")
    if half_of_day:
        words.append(half_of_day.upper() + "M")
    return " ".join(words)


def _time_with_seconds(match: re.Match[str]) -> str:
    hour, minute, second, half_of_day = match.groups()
    seconds = f" and {cardinal(int(second))} second{'s' * (second != '01')}" if second != "00" else ""
    return _time(hour, minute, half_of_day) + seconds


def _duration(match: re.Match[str]) -> str:
    """Two numbers could be hours or minutes, so they get no units. What is no duration is left for other rules."""
    first, second, third, decimals = match.groups()
    preceding, following = before(match), after(match)
    is_timed = follows(BEFORE_DURATION, match) or re.match(
        r" (?:long|minutes|marathon|per (?:mile|k))|/(?:mi|km)", following
    )
    is_ratio = int(first) + int(second) == 100 or re.search(_RATIO, preceding + following)
    if not (is_timed or (decimals and not third) or (int(first) > 24 and (third or not is_ratio))):
        return match[0]
    if third:
        parts = zip((first, second, third + (decimals or "")), ("h", "min", "sec"), strict=True)
        return " ".join(f"{re.sub(r'^0(?=[0-9])', '', part)} {unit}" for part, unit in parts if float(part)) or "0"
    words = f"{cardinal(int(first))} {'oh oh' if second == '00' else two_digits(second)}"
    return f"{words} point {digits(decimals)}" if decimals else words


def _plural_or_seconds(match: re.Match[str]) -> str:
    """The 670s, the low 300s and two 747s are plurals. A wait of 30s is not."""
    amount, preceding, following = match[1], before(match), after(match)
    is_marked = "'" in match[0] or re.search(
        r"\b(?i:the|low|mid|high|upper|early|late|his|her|their|my|your)[ -]$", preceding
    )
    is_timed = re.search(
        r"\b(?i:in|for|after|every|within|takes?|took|wait|waited|lasted|timeout|an?)\b[^.]{0,6}$", preceding
    )
    if re.match(" (?:timeout|delay|pause|later|ago|limit|clip|video|interval|window|mark)", following) or (
        is_timed and not is_marked
    ):
        return match[0]
    is_paired = re.match(r" (?:and|or) \d+s", following) or re.search(
        r"(?:\ds (?:and|or)|two|three|four|pair of) $", preceding
    )
    if not (is_marked or is_paired or len(amount) > 2 or (amount.endswith("0") and len(amount) > 1)):
        return match[0]
    words = year(amount) if len(amount) > 2 else number(amount)
    return plural(words.removeprefix("one ") if amount in ("100", "1000") else words)


def _year_range(match: re.Match[str]) -> str:
    first, mark, last = match.groups()
    if not is_range(first, last) or re.match(r" (?:people|feet|[kcm]?[mg]|(?!was)[a-z]{2,}[^\Wsui]s)\b", after(match)):
        return match[0]
    return year(first) + (" " if mark == "/" else " to ") + (year(last) if len(last) == 4 else two_digits(last))


DATES = Rules(
    # In lower case, may and march are months only in a full date.
    (rf"\b(?!ma[ry]\w*\.? (?!(?:\d\w*,? )?\d{{4}}\b)){_ANY_CASE_MONTH}(?=\.? \d)", lambda m: m[0].title()),
    (rf"(\d(?:st|nd|rd|th)? (?:of )?)(?!ma[ry])({_ANY_CASE_MONTH})\b", lambda m: m[1] + m[2].title()),
    (r"\b(1[89]\d0|20[0-2]0) s\b", r"\1s"),
    (r"(?<=\d{4}-\d\d-\d\d)T(?=\d\d:\d)", " at "),
    (r"(?<![\w-])--(1[0-2]|0[1-9])-([0-3]\d)\b", lambda m: f"{MONTHS[int(m[1]) - 1]} {m[2]}"),  # With no year.
    (rf"{_START}([12]\d{{3}})([-/.])(\d\d?)\2(\d\d?)\b(?!\.\d)", lambda m: _date(m[1], int(m[3]), int(m[4]))),
    (rf"{_START}(\d\d?)([-/.])(\d\d?)\2([12]\d{{3}})\b(?![-/.]\d)", _numeric_date),
    (rf"{_START}(\d\d?)(/)(\d\d?)/(\d\d)\b(?!/)", _numeric_date),
    (rf"\b({_ANY_CASE_MONTH})\.?([-/]){_DAY}\2([12]\d{{3}}|\d\d)\b", lambda m: _named_date(m[4], m[1], m[3])),
    (rf"{_START}{_DAY}([-/]?)({_ANY_CASE_MONTH})\2([12]\d{{3}}|\d\d)\b", lambda m: _named_date(m[4], m[3], m[1])),
    (rf"{_START}([12]\d{{3}})([-/ ])({_ANY_CASE_MONTH})\2{_DAY}\b", lambda m: _named_date(m[1], m[3], m[4])),
    (rf"{_MONTH}-(?=\d)", r"\1 "),
    (rf"(?<=\d)-{_MONTH}\b", r" \1"),
    (r"(\d/\d\d?)[-–](?=\d\d?/\d)", r"\1 to "),
    (rf"{_START}(1[0-2]|0?[1-9])/(3[01]|[12]\d|0?[1-9])\b(?![/.,]\d|-| (?:of|{_MEASURES})\b)", _month_and_day),
    (rf"{_START}(1[0-2]|0[1-9])/((?:19|20)\d\d)\b(?!/)", lambda m: f"{MONTHS[int(m[1]) - 1]} {m[2]}"),
    (rf"{_MONTH} {_DAY}(?:{_TO}{_DAY})?\b(?![:.,]\d|%)", lambda m: f"{_month(m[1])} {_days(m[2], m[3])}"),
    (
        rf"(\b[Tt]he )?{_START}{_DAY}(?:{_TO}{_DAY})? (?:of )?{_MONTH}(?<!\.$)(?!\w)",
        lambda m: f"{m[1] or 'the '}{_days(m[2], m[3])} of {_month(m[4])}",
    ),
    (rf"{_MONTH}( [a-z-]+,?|,)? ([12]\d{{3}})\b(?![-–.,]\d)", lambda m: f"{_month(m[1])}{m[2] or ''} {year(m[3])}"),
    (r"(?<=\ds)[-–](?='?\d+s\b)", " to "),
    (r"(?<![\w.,$£])'?(\d{1,4})'?s\b(?!\.?,? ?\d+d\b)", _plural_or_seconds),
    (rf"{_START}(1\d\d\d|20\d\d)({_TO}|/)(\d{{4}}|\d\d)\b(?![-.,/]\d)", _year_range),
)

TIMES = Rules(
    # In a duration, m is no meter.
    (r"\b(\d+) ?h ?(\d\d?) ?m(?:in)?(?![A-Za-z]) ?", r"\1 h \2 min "),
    (r"\b(\d+) ?m(?:in)? ?(\d\d?) ?s\b", r"\1 min \2 s"),
    (rf"{_START}(\d{{1,3}}):([0-5]\d)(?::([0-5]\d))?(\.\d{{1,3}})?(?![\d:]|[-–]\d| ?[AaPp]\.?[Mm]\b)", _duration),
    (rf"(:\d\d|\d ?[AaPp]\.?[Mm]\.?){_TO}(?=\d)", r"\1 to "),
    (rf"(?<=\d){_TO}(?={_CLOCK}|\d\d?{_HALF_OF_DAY})", " to "),
    (rf"{_START}(\d\d?):([0-5]\d):([0-5]\d)(?:{_HALF_OF_DAY}|(?![\d:]))", _time_with_seconds),
    (rf"{_START}(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))?{_HALF_OF_DAY}", lambda m: _time(m[1], m[2], m[3])),
    (rf"{_START}{_CLOCK}(?!\d|:\d)", lambda m: _time(*m[0].split(":"))),
    only_with=r"\d(?::| ?[AaPphm])",
)
