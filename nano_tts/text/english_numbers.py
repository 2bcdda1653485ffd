"""English words for a number, once it is known what kind of number it is."""

import re

from nano_tts.text.grammar import expand

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_ONES = _SMALL.split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SCALES = [(10**12, "trillion"), (10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")]
_MAX_DIGITS = 15
_COMPOUND = re.compile(rf"\b({'|'.join(_TENS)}) (?!\w+(?:teen|ty)|ten|eleven|twelve|oh|zero|hundred)")


def cardinal(value: int) -> str:
    """wetext is not used for these: it takes 1234 for a year, and drops the "one" from 1,234."""
    for size, name in _SCALES:
        if value >= size:
            count, rest = divmod(value, size)
            return f"{cardinal(count)} {name}" + (f" {cardinal(rest)}" if rest else "")
    if value < len(_ONES):
        return _ONES[value]
    tens, ones = divmod(value, 10)
    return _TENS[tens - 2] + (f"-{_ONES[ones]}" if ones else "")


def digits(text: str) -> str:
    return " ".join(_ONES[int(digit)] for digit in re.findall(r"\d", text))


def number(text: str) -> str:
    """A quantity as typed, such as 2,450.75. Leading zeros or sheer length show that it is a code instead."""
    whole, _, decimals = text.replace(",", "").partition(".")
    is_code = len(whole) > _MAX_DIGITS or (len(whole) > 1 and whole.startswith("0"))
    words = digits(whole) if is_code or not whole else cardinal(int(whole))
    return f"{words} point {digits(decimals)}".lstrip() if decimals else words


def ordinal(value: int) -> str:
    if value > 100 and value % 100:
        return f"{cardinal(value - value % 100)} {ordinal(value % 100)}"
    if value >= 100:
        return cardinal(value) + "th"
    suffix = "th" if 10 < value < 14 else {1: "st", 2: "nd", 3: "rd"}.get(value % 10, "th")
    return _read(f"{value}{suffix}")


def year(text: str) -> str:
    return _read(text).replace(" zero ", " oh ") if 1000 < int(text) < 2100 else number(text)


def fraction(numerator: str, denominator: str) -> str:
    return _read(f"{numerator}/{denominator}").replace("one one ", "one ")


def _read(text: str) -> str:
    return _COMPOUND.sub(r"\1-", expand(text, "en"))
