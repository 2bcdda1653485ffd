"""Numbers that name something, and count nothing: phones, parts, rooms, versions."""

import re

from nano_tts.text.normalizing.english.numbers import digits, in_pairs, number
from nano_tts.text.normalizing.english.tables import ROADS, UNITS
from nano_tts.text.normalizing.numerals import UTC_OFFSET, with_zone
from nano_tts.text.rules import Rules, after, any_of, before

_DIALLED = (
    r"(?i:call|called|dial|dialed|phone|tel|fax|text|mobile|cell|zip|code|passcode|password|pin|otp|extension|account"
    r"|id|order|serial|ticket|invoice|reference|confirmation|tracking|card|policy|case|sku"
    r"|end(?:s|ing) (?:in|with)|ending|last (?:four|4)(?: digits)?|digits)"
)
_NUMBERED = r"(?i:room|suite|apartment|flight|route|highway|interstate|bus|gate|form|error|boeing|airbus)"
_STREET = rf"(?:[NSEW]\.? )?(?:[A-Z]\w+ |\d+(?:st|nd|rd|th) ){{1,3}}(?:Street|Drive|Way|Place|{any_of(ROADS.values())})"
_NOT_COUNTING = rf"(?![.,:/-]\d|%| (?!is\b|was\b|has\b|as\b)[a-z]+s\b| (?:people|{any_of(UNITS)})\b)"


def _phone(match: re.Match[str]) -> str:
    return "plus " * match[0].startswith("+") + ", ".join(map(digits, re.findall(r"\d+", match[0])))


def _phone_or_range(match: re.Match[str]) -> str:
    is_dialled = re.search(rf"\b(?:{_DIALLED}|number)\D*$", before(match, 30))
    is_range = match[1].endswith("0") and match[2].endswith("0") and not match[2].startswith("0")
    is_years = match[2].startswith("1") and re.search(r"(?:\(|AD |circa |from )$", before(match))
    return match[0] if (is_range or is_years) and not is_dialled else _phone(match)


def _phone_in_letters(match: re.Match[str]) -> str:
    groups = match[0].split("-")
    return ", ".join(number(g) if g.endswith("00") else re.sub(r"\d+", lambda m: digits(m[0]), g) for g in groups)


def _hyphenated(match: re.Match[str]) -> str:
    is_date = re.fullmatch(r"[12]\d{3}-[01]?\d-[0-3]?\d|[0-3]?\d-[0-3]?\d-[12]\d{3}", match[0])
    return match[0] if is_date or re.match(r"[\d +-]*=", after(match)) else _phone(match)


def _dialled(match: re.Match[str]) -> str:
    is_year = re.search("(?:in|ending) $", match[1]) and re.fullmatch(r"(?:19|20)\d\d", match[2])
    is_card = re.search(r"(?i)card|account|number|visa|phone", before(match))
    return match[0] if is_year and not is_card else match[1].replace("#", "number ") + digits(match[2])


ZONES = Rules((UTC_OFFSET, lambda m: with_zone(m, "plus", "minus")), only_with=r"UTC|GMT|:\d\d(?:[Z:+-]| \+)")
CODES = Rules(
    (r"(?<![\w'])\d{1,3}(?:'\d{3})+(?![\w'])", lambda m: m[0].replace("'", ",")),  # As the Swiss group digits.
    (r"(?<![\w+])\+\d{1,3}(?: \d(?= ))?(?:[ .-]?\(?\d{2,4}\)?){3,5}(?!\d)(?<=[\d ().-]{9})", _phone),
    (r"(?<![\w.-])(?:1[-. ]?)?(?:\(\d{3}\)[-. ]?|\d{3}[-. ])\d{3}[-. ]\d{4}\b(?!-\d)", _phone),
    (r"(?<![\w.-])(?:1-\d{3}|8\d\d)(?:-\d{3})?(?:-[A-Z][A-Z\d]*)+\b", _phone_in_letters),
    (r"(?<![\w.-])(?:\d{4}(?: \d{4}){3}|0\d{2,4}(?: \d{3,6}){1,2}|\d{5}-\d{4}(?<!000))\b(?!-\d)", _phone),
    (
        r"(?<![\d.,:/])(?<!\d-)\d+(?:-\d+){2,}(?![\d/:]|[.,]\d|T\d)",
        lambda m: " " * before(m, 1).isalpha() + _hyphenated(m),
    ),
    (r"(, [A-Z]{2},? )(\d{5})\b(?![.,]\d)", lambda m: m[1] + digits(m[2])),  # A ZIP code after its state.
    (r"(?<![\w.$-])(\d{3})(?:-| (?=0))(\d{4})\b", _phone_or_range),
    (
        rf"(\b{_DIALLED}\b(?: number)?(?: is| was| are| us| me)?(?: at| on)?[:.]? #?)"
        rf"(\d{{4,}}|[2-9]11|999|112|988|(?:(?<=code )|(?<=code is )|(?<=sion ))\d{{3}})\b{_NOT_COUNTING}",
        _dialled,
    ),
    (
        rf"(?<![\w.,$£€/-])(?:(?:911|999)(?= (?:call|operator|dispatch|emergenc))|911\b{_NOT_COUNTING})",
        lambda m: digits(m[0]),
    ),
    (
        r"\b(40[13]|457|50[1-3]|529) ?\(([a-z])\)(?:\((\d)\))?",
        lambda m: f"{in_pairs(m[1])} {m[2]} {m[3] or ''}".rstrip(),
    ),
    (r"(?<![$£€])\b(40[13])([kKb])\b", lambda m: f"{in_pairs(m[1])} {m[2]}"),
    (
        rf"(\b{_NUMBERED} (?:number |#)?)(\d{{3,4}})(?!\d)(?:(?=-)|{_NOT_COUNTING})",
        lambda m: m[1] + in_pairs(m[2]) + " " * after(m, 1).isalpha(),
    ),
    (rf"(?<![\w.,$-])(\d{{3,4}})([A-Z]?) (?={_STREET}\b)", lambda m: f"{in_pairs(m[1])} {m[2]} "),
    (
        r"(?<![\w.,$£€-])(\d{3})([ABDE])\b(?! (?:param|model|token|people|users|views|dollars|in ))",
        lambda m: f"{in_pairs(m[1])} {m[2]}",
    ),
    (r"\b[vV](?=\d+\.\d)", "version "),
    (r"(?i)\b(version) version\b", r"\1"),
    (r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}\b(?!\.\d)", lambda m: " dot ".join(map(digits, m[0].split(".")))),
    (r"(?i)(?<=version )\d+\.\d+\b(?!\.\d)", lambda m: m[0].replace(".", " point ")),
)
