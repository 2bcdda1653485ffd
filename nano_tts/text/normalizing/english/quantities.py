"""English money, measures, fractions, and at last every number that is left."""

import re

from nano_tts.text.normalizing.cues import RATING
from nano_tts.text.normalizing.english.numbers import (
    NUMBER,
    cardinal,
    counted,
    digits,
    fraction,
    in_pairs,
    noun,
    number,
    ordinal,
    spaced,
    year,
)
from nano_tts.text.normalizing.english.tables import CURRENCIES, CURRENCY, PER, SCALE, SCALES, UNITS
from nano_tts.text.normalizing.numerals import is_fraction
from nano_tts.text.rules import Rules, after, any_of, before, full_stop

_UNIT = rf"(sq\.? ?|cu\.? )?({any_of(UNITS)})([²³]|(?<=m)[23])?(?![\w'&]|-[A-Za-z]{{1,2}}\b)"
_MEASURE = rf"(?:cup|teaspoon|tablespoon|pound|mile|hour)s?|inch|{any_of(UNITS)}"
_COUNTED_IN_MILLIONS = (
    "people|children|men|women|copies|families|(?:user|view|follower|year|dollar|pound|euro|parameter|token|subscriber"
    "|customer|viewer|visitor|voter|vote|worker|job|home|household|resident|passenger|patient|student|adult|refugee|fan"
    "|member|player|download|account|dose|unit|share|barrel|ton|tonne|acre|car|vehicle|phone|device|ticket|case|death"
    "|tourist|American|Briton|record|sale)s?"
)
_RATED = r"(?:dollars?|euros?|pounds?|cents?|pence|yen|[mb]illion|requests|tokens|words|beats|miles|calories|times)"
_SAID_AS_PAIRS = ("24/7", "50/50", "20/20", "9/11", "60/40", "70/30", "80/20")


def _is_adjective(match: re.Match[str]) -> bool:
    """As in "a $5 bill", or "a 12m (39ft) tunnel"."""
    is_aside = re.search(r"\b[Aa]n? \d[\w.,]* ?\w* \($", before(match)) and re.match(r"\) [a-z]", after(match))
    return bool(is_aside or re.search(r"\b[Aa]n? $", before(match)))


def _money(currency: str, amount: str, scale: str | None, match: re.Match[str]) -> str:
    main, _, minor = CURRENCIES[currency].partition(",")
    whole, _, cents = amount.partition(".")
    is_adjective = _is_adjective(match)
    if scale or (cents and (len(cents) > 2 or not minor)):
        scale = scale and scale.strip(" -")
        words = [number(amount), SCALES.get(scale, scale.lower()) if scale else "", noun(main, is_one=is_adjective)]
        return spaced(" ".join(filter(None, words)), match)
    hundredths = int(cents.ljust(2, "0"))
    parts = []
    if whole.strip("0") or not hundredths:
        parts.append(f"{number(whole or '0')} {noun(main, is_one=whole == '1' or is_adjective)}")
    if hundredths:
        parts.append(f"{cardinal(hundredths)} {noun(minor, is_one=hundredths == 1)}")
    return spaced(" and ".join(parts), match)


def _old_money(match: re.Match[str]) -> str:
    parts = zip(match.groups(), ("shilling", "penny|pence"), strict=True)
    return " ".join(counted(count, name) for count, name in parts if count) + full_stop(match)


def _shillings_or_seconds(match: re.Match[str]) -> str:
    """Where it may be either, the letter is said as it is."""
    count, letter, dot = match.groups()
    preceding, following = before(match, 60), after(match)
    if re.search(r"\b(?:the|his|her|their|my|your|early|late|mid|took|takes)[ -]$", preceding):  # A decade, or a time.
        return match[0]
    is_money = re.search(r"£|\b(?i:paid|price|sold|bought|sum|wages?|rent|guineas?|shillings?|pence)\b", preceding)
    if dot and is_money and re.search(r"\b(?:at|for|of|paid|was|is|him|her|me|them) $", preceding):
        return counted(count, "shilling" if letter == "s" else "penny|pence") + full_stop(match)
    goes_on = dot and (re.match(",| [a-z]", following) or preceding.endswith(" at "))
    is_price = goes_on or re.search(r"\b(?:costs?|paid|pay|price|worth|sum|wages?|rent)\b", preceding[-24:])
    return f"{number(count)} {letter}{full_stop(match)}" if is_price else match[0]


def _per(match: re.Match[str]) -> str:
    amount, count, name, power = match.groups()
    is_unit = name in PER
    if not is_unit and (len(name) < 3 or not name.islower()):
        return match[0]
    name = noun(PER[name], is_one=not count) if is_unit else name
    if power:
        name = f"{name} squared" if name == "second" else f"{'square' if power in '²2' else 'cubic'} {name}"
    return f"{amount} per {count or ''} {name}"


def _unit(match: re.Match[str]) -> str:
    amount, gap, prefix, unit, power = match.groups()
    if unit == "s" and not gap and "." not in amount and re.search(r"\w [A-Z]\w* $|[a-z][A-Z]\w+ $", before(match)):
        return match[0]  # iPhone 5s
    shape = {"s": "square ", "²": "square ", "2": "square ", "": ""}.get((prefix or power or "")[:1], "cubic ")
    is_one = gap == "-" or _is_adjective(match) or (amount == "1" and not before(match).endswith("to "))
    return f"{number(amount)} {shape}{noun(UNITS[unit], is_one=is_one)}"


def _fraction(match: re.Match[str]) -> str:
    whole, top, bottom, suffix, unit = match.groups()
    if f"{top}/{bottom}" in _SAID_AS_PAIRS:
        return match[0].replace("/", " ", 1)
    if not is_fraction(top, bottom, is_no_date=bool(whole or suffix or unit or after(match).startswith(" of "))):
        is_pressure = 70 <= int(top) <= 260 and 30 <= int(bottom) < int(top)
        may_be_date = int(top) <= 12 < int(bottom) <= 31
        joint = " over " if is_pressure else " out of " if top == bottom else " " if may_be_date else "/"
        return match[0].replace("/", joint, 1)
    words = fraction(int(top), int(bottom))
    if whole:
        words = f"{number(whole)} and {re.sub('^one (?=[hqt])', 'a ', words)}"
    if unit:
        name = noun(UNITS[unit[1:]], is_one=not whole) if unit[1:] in UNITS else unit[1:]
        article = "an" if name.startswith(("ho", "i", "o")) else "a"
        words += f" {name}" if whole else f" of {article} {name.removesuffix('s')}"
    return words.replace("one half of", "half")


def _out_of(match: re.Match[str]) -> str:
    """Marks and tallies are out of a total. A part of something is a fraction."""
    preceding, following = before(match), after(match)
    is_part = re.match(rf"[ -](?:of|the|an?|as|second|scale|{_MEASURE})s?\b", following) or re.search(
        r"\d $", preceding
    )
    is_rated = re.search(rf"(?:{RATING}(?: of| is| was)?|\b(?:got|gave it|give it)):? (?:an? )?$", preceding)
    is_tally = re.match(r" (?:stars|points|correct|passed|complete|done|tests|tasks|questions|items|people)", following)
    is_mark = match[2] in ("10", "100") and not re.match(
        r" (?!(?:on|for|in|and|or|but|overall|would)\b)[a-z]", following
    )
    is_total = (is_rated or is_tally or is_mark) and int(match[1]) <= int(match[2])
    return f"{match[1]} out of {match[2]}" if is_total and not is_part and match[0] not in _SAID_AS_PAIRS else match[0]


def _millions(match: re.Match[str]) -> str:
    """In "a 5m car" it is still a length."""
    return (
        match[0] if match[0] == "m" and re.search(r"\b[Aa]n? \d\d?$", before(match)) else f" {SCALES[match[0].strip()]}"
    )


def _year_or_count(match: re.Match[str]) -> str:
    is_dated = re.search(r"\b(?i:in|since|until|year|by|from|the) $", before(match))
    is_counted = re.match(r" (?:people|men|women|children|feet|(?!was|has|does)[a-z]{2,}[^\Wsui]s)\b", after(match))
    return spaced(number(match[0]) if is_counted and not is_dated else year(match[0]), match)


OLD_MONEY = Rules(
    (r"\b(1?\d)s\.?,? ?(1?\d)d\b\.?", _old_money),
    (r"(?<=\d )(1?\d)s\b()\.?", lambda m: _old_money(m) if re.search(r"£ ?[\d,]+ $", before(m)) else m[0]),
    (r"(?<![\w.'])([1-3]?\d)([sd])\b(\.)?", _shillings_or_seconds),
    only_with=r"\d[sd]",
)

QUANTITIES = Rules(
    (r"(?<![\w/.,])(\d{1,3})/(\d{1,3})\b(?![/.,]\d)", _out_of),
    (
        rf"((?:\d|{CURRENCY})(?:{SCALE}| ?(?:{any_of(UNITS)})[²³]?| {_RATED})?)"
        r" ?/ ?(?:(100) ?)?([A-Za-zμ]+)([²³23])?(?!\w)",
        _per,
    ),
    (r"( per +\w+)/(100 ?)?([a-z]+)()\b", _per),
    (rf"({CURRENCY}) ?({NUMBER})({SCALE})?", lambda m: _money(m[1], m[2], m[3], m)),
    (rf"({NUMBER})({SCALE})? ?({CURRENCY})(?!\w)", lambda m: _money(m[3], m[1], m[2], m)),
    (
        rf"(?<![\w/.,])(?:(\d{{1,3}}) )?(\d{{1,3}})/(\d{{1,4}})((?i:th|rd|nd|st)s?)?\b(?![/.,]\d)( (?:{_MEASURE})\b)?",
        _fraction,
    ),
    (r"(?<=\d)/(?=\d)", " slash "),
    (r"(?<![\w.])([\d.]*\d)(k|K(?= [a-z]+s\b)|M|bn|(?<=\.\d)B)\b", lambda m: f"{m[1]} {SCALES[m[2]]}"),
    # Not seat 4B, nor 5m long.
    (
        rf"(?<=\d)(?:m| ?[MBK]| [mb]n)(?= (?:(?:new|more|extra|active|[A-Z]\w+) )?(?:{_COUNTED_IN_MILLIONS})\b)",
        _millions,
    ),
    (rf"(?<![A-Za-z])({NUMBER})([ -]?){_UNIT}", _unit),
    (rf"(?:(?<=illion )|(?<=thousand ))(?![a-z]\b)({any_of(UNITS)})\b", lambda m: noun(UNITS[m[1]], is_one=False)),
    (r"(?<![\d,])(\d[\d,]{0,11})(?:st|nd|rd|th|ST|ND|RD|TH)\b", lambda m: ordinal(int(m[1].replace(",", "")))),
    (r"\b(\d\d)ers\b", lambda m: number(m[1]).removesuffix("e") + "ers"),  # The 49ers.
    (r"(?<=[A-Za-z])-(?=\d)", " "),
    (r"\b(\d\d?)(\d0)p\b", r"\1 \2 p"),  # 1080p
    (r"(?<!\d)(?<!\d,)(?<!\.)(?:1[4-9]|20)\d\d(?!\d|[.,]\d)", _year_or_count),
    (r"(?:(?<=\b[Ii]n )|(?<=\bAD ))1[0-3]\d\d\b(?![.,]\d| [a-z]+s\b)", lambda m: year(m[0])),
    (r"(?<=[A-Za-z])\d{3,}(?![.,]?\d)", lambda m: spaced(digits(m[0]) if len(m[0]) > 4 else in_pairs(m[0]), m)),
    # Nobody writes so long a quantity without commas, unless it is round.
    (r"(?<![\d.])\d{10,}(?<!000)(?!\d|\.\d| [a-z]+[^\Wsuia]s\b| people)", lambda m: spaced(digits(m[0]), m)),
    (NUMBER, lambda m: spaced(number(m[0]), m)),
)
