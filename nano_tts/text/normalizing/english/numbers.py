"""English words for a number, once it is known what kind of number it is."""

import re
from functools import cache

from nano_tts.text.normalizing.spelling import MAX_DIGITS, Speller
from nano_tts.text.rules import after, before

NUMBER = r"(?<!\d)(?:\d{1,3}(?:,\d{2,3})*,\d{3}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"


@cache
def _speller() -> Speller:
    return Speller("en")


def cardinal(value: int) -> str:
    return _speller().spell(value, "cardinal")


def ordinal(value: int) -> str:
    return _speller().spell(value, "ordinal")


def digits(text: str) -> str:
    return " ".join(cardinal(int(digit)) for digit in re.findall(r"\d", text))


def number(text: str) -> str:
    """A quantity as typed, such as 2,450.75. Leading zeros or sheer length show that it is a code instead."""
    whole, _, decimals = text.replace(",", "").partition(".")
    is_code = len(whole) > MAX_DIGITS or (len(whole) > 1 and whole.startswith("0"))
    words = digits(whole) if is_code or not whole else cardinal(int(whole))
    return f"{words} point {digits(decimals)}".lstrip() if decimals else words


def two_digits(text: str) -> str:
    return ("oh " if text.startswith("0") else "") + cardinal(int(text))


def in_pairs(text: str) -> str:
    """As years, rooms and houses are said: nineteen oh five, two twenty-one."""
    if len(text) not in (3, 4) or text.startswith("0") or text.endswith("000"):
        return number(text)
    return f"{cardinal(int(text[:-2]))} {'hundred' if text.endswith('00') else two_digits(text[-2:])}"


def year(text: str) -> str:
    return number(text) if text.startswith("200") else in_pairs(text)


def plural(words: str) -> str:
    return words[:-1] + "ies" if words.endswith("y") else words + ("es" if words.endswith("x") else "s")


def noun(names: str, *, is_one: bool) -> str:
    """`names` is a singular that takes an s, or else "singular|plural"."""
    one, _, many = names.partition("|")
    return one if is_one else many or one + "s"


def counted(amount: str, names: str) -> str:
    """The amount stays in digits."""
    return f"{amount} {noun(names, is_one=amount == '1')}"


def fraction(numerator: int, denominator: int) -> str:
    part = {2: "half", 4: "quarter"}.get(denominator) or ordinal(denominator).removeprefix("one ")
    return f"{cardinal(numerator)} {part}{'s' * (numerator > 1)}"


def spaced(words: str, match: re.Match[str]) -> str:
    """Keeps words apart from the letters that their number touched, as in MP3."""
    return " " * before(match, 1).isalnum() + words + " " * after(match, 1).isalnum()
