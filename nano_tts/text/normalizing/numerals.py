"""What a few numbers side by side mean, in any language. Where that is not clear, they are said plainly."""

import re
from math import gcd

_YEAR = re.compile(r"1[1-9]\d\d|20\d\d")
_MAX_RANGE_DIGITS = 15
# After a timestamp, where a hyphen is no range's, or after the zone's name.
UTC_OFFSET = (
    r"(?:(?<=T\d\d:\d\d)|(?<=\d:\d\d:\d\d)(?:\.\d{1,9})?|(?<=\d:\d\d)(?= ?\+\d\d00)|\b(?P<zone>UTC|GMT))"
    r"(?:Z\b| ?(?P<sign>[-+])(?P<hours>[01]\d|(?(zone)\d|(?!)))(?::?(?P<minutes>00|30|45))?(?![:.]?\d)"
    r"(?(zone)|(?(minutes)|(?!))))"
)


def is_range(first: str, last: str) -> bool:
    """Whether a hyphen between them means "to". The ends of a range rise, and are of much the same size."""
    if _YEAR.fullmatch(first) and len(last) == 2:
        return int(last) > int(first[2:]) or first.endswith("99")
    if any(re.match(r"0\d", end) or len(end) > _MAX_RANGE_DIGITS for end in (first, last)):
        return False
    low, high = (float(end.replace(",", ".")) for end in (first, last))
    return low < high and (high <= 100 * max(low, 1) or last.endswith("00"))


def is_fraction(top: str, bottom: str, *, is_no_date: bool = False) -> bool:
    """Whether a slash between them makes a fraction, and not a date, a blood pressure or a pair of sizes."""
    if top.startswith("0") or bottom.startswith("0") or max(len(top), len(bottom)) > _MAX_RANGE_DIGITS:
        return False
    numerator, denominator = int(top), int(bottom)
    if numerator >= denominator or _YEAR.fullmatch(bottom):
        return False
    if denominator <= 10 or bottom.rstrip("0") == "1":
        return True
    could_be_date = denominator <= 31 and denominator != 16
    is_pair = denominator == numerator + 1
    return gcd(numerator, denominator) == 1 and not is_pair and (is_no_date or not could_be_date)


def with_zone(offset: re.Match[str], plus: str, minus: str) -> str:
    """For a match of `UTC_OFFSET`. The parts of a second before it are left out."""
    numbers = [int(offset["hours"] or 0), *filter(None, [int(offset["minutes"] or 0)])]
    distance = [plus if offset["sign"] == "+" else minus, *map(str, numbers)] if any(numbers) else []
    return " ".join([offset["zone"] or " UTC", *distance])


def ungroup(typed: str, decimal_sign: str) -> str:
    """A number without the marks between its thousands, whichever convention it was written in."""
    marks = re.findall(r"\D", typed)
    is_grouped = re.fullmatch(r"([1-9]\d{0,2}(?:([., '])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", typed)
    if not is_grouped or marks == [decimal_sign]:
        return typed
    return re.sub(r"\D", "", is_grouped[1]) + (decimal_sign + is_grouped[3] if is_grouped[3] else "")
