"""English as it is read aloud.

The rules decide what kind of number each one is, from the most particular kind to the most general. wetext sees only
the number, never the sentence: it would reword dates, fuse initials and spell out "TV".
"""

import re

from nano_tts.text.characters import SUPERSCRIPTS
from nano_tts.text.english_dates import DATES, TIMES
from nano_tts.text.english_numbers import cardinal, digits, fraction, number, ordinal, year
from nano_tts.text.english_tables import ABBREVIATIONS, BEFORE_NUMBER, CURRENCIES, PER, SCALES, SYMBOLS, UNITS
from nano_tts.text.rules import Rules, any_of

_NUMBER = r"(?<!\d)(?:\d{1,3}(?:,\d{2,3})*,\d{3}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
_WITH_COMMA = r"\d{1,3}(?:\.\d{3})*,\d\d"
_CURRENCY = rf"(?<![A-Za-z])(?:{any_of(CURRENCIES)})"
_SCALE = rf"(?:{any_of(SCALES)}| (?:thousand|[mb]illion|trillion|bn))\b"
_UNIT = rf"(sq\.? ?|cu\.? )?({any_of(UNITS)})([²³]|(?<=m)[23])?(?:/({any_of(PER)})(²)?)?(?![\w'&]|-[A-Za-z]{{1,2}}\b)"
_MEASURE = rf"(?:cup|teaspoon|tablespoon|pound|mile|hour)s?|inch|{any_of(UNITS)}"
_DIALLED = r"(?i:call|dial|phone|tel|fax|text|mobile|cell|zip|code|pin|otp|extension|account|id|order|serial)"
_COUNTED_IN_MILLIONS = "people|users|views|followers|copies|years|dollars|pounds|euros|parameters|tokens"
_PLAIN_DIGITS = str.maketrans(SUPERSCRIPTS, "0123456789")
_ROMAN = "I II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI XVII XVIII XIX XX"
_ROMAN_VALUES = {numeral: value for value, numeral in enumerate(_ROMAN.split(), start=1)}
_RULERS = "Henry|Edward|George|Charles|James|William|Richard|Elizabeth|Louis|Philip|Napoleon|Paul|Pius|Benedict|Leo"


def read_english(text: str) -> str:
    text = _WORDS.apply(text)
    if re.search(r"\d", text):
        for rules in (_CODES, DATES, TIMES, _QUANTITIES):
            text = rules.apply(text)
    return _SYMBOLS.apply(text)


def _name(names: str, *, is_one: bool) -> str:
    singular, _, plural = names.partition("|")
    return singular if is_one else plural or singular + "s"


def _spaced(words: str, match: re.Match[str]) -> str:
    """Keeps words apart from the letters that their number touched, as in MP3."""
    before, after = match.string[: match.start()][-1:], match.string[match.end() : match.end() + 1]
    return " " * before.isalnum() + words + " " * after.isalnum()


def _abbreviation(words: str, match: re.Match[str]) -> str:
    """The dot of an abbreviation may also be the sentence's full stop."""
    ends_sentence = match[0].endswith(".") and not match.string[match.end() :].strip("\"')")
    return _spaced(words, match) + "." * ends_sentence


def _title_or_road(match: re.Match[str]) -> str:
    before, after = match.string[: match.start()], match.string[match.end() :]
    follows_name = re.search(r"\S (?:[A-Z]\w+|\d+\w\w) $|^\d*[A-Z\d]\w+ $", before[-40:])
    is_address = re.search(r"\b\d+[A-Z]? (?:[A-Z]\w+ ){1,2}$", before[-40:]) and match[1] == "St"
    is_title = not is_address and (re.match(" ?[A-Z]", after) or not (follows_name or match[1] == "St"))
    title, road = {"Dr": ("Doctor", "Drive"), "St": ("Saint", "Street")}[match[1]]
    return _abbreviation(title if is_title else road, match)


def _phone(match: re.Match[str]) -> str:
    return "plus " * match[0].startswith("+") + ", ".join(map(digits, re.findall(r"\d+", match[0])))


def _phone_or_range(match: re.Match[str]) -> str:
    is_dialled = re.search(rf"\b(?:{_DIALLED}|number)\D*$", match.string[max(0, match.start() - 30) : match.start()])
    is_range = match[1].endswith("0") and match[2].endswith("00") and not match[2].startswith("0")
    return match[0] if is_range and not is_dialled else _phone(match)


def _continental(match: re.Match[str]) -> str:
    return match[0].replace(".", "").replace(",", ".")


def _money(currency: str, amount: str, scale: str | None, match: re.Match[str]) -> str:
    main, _, minor = CURRENCIES[currency].partition(",")
    whole, _, cents = amount.partition(".")
    # "a $5 bill" is a five dollar bill.
    is_adjective = bool(re.search(r"\b[Aa]n? $", match.string[max(0, match.start() - 4) : match.start()]))
    if scale or (cents and (len(cents) > 2 or not minor)):
        words = [number(amount), SCALES[scale.strip()] if scale else "", _name(main, is_one=is_adjective)]
        return _spaced(" ".join(filter(None, words)), match)
    hundredths = int(cents.ljust(2, "0"))
    parts = []
    if whole.strip("0") or not hundredths:
        parts.append(f"{number(whole or '0')} {_name(main, is_one=whole == '1' or is_adjective)}")
    if hundredths:
        parts.append(f"{cardinal(hundredths)} {_name(minor, is_one=hundredths == 1)}")
    return _spaced(" and ".join(parts), match)


def _unit(match: re.Match[str]) -> str:
    amount, gap, prefix, unit, power, per, per_power = match.groups()
    shape = {"s": "square ", "²": "square ", "2": "square ", "": ""}.get((prefix or power or "")[:1], "cubic ")
    before = match.string[max(0, match.start() - 4) : match.start()]
    is_adjective = gap == "-" or re.search(r"\b[Aa]n? $", before)
    is_one = bool(is_adjective or (amount == "1" and not before.endswith("to ")))
    words = f"{number(amount)} {shape}{_name(UNITS[unit], is_one=is_one)}"
    return words + (f" per {_name(PER[per], is_one=True)}" if per else "") + " squared" * bool(per_power)


def _fraction(match: re.Match[str]) -> str:
    whole, top, bottom, unit = match.groups()
    if not 0 < int(top) < int(bottom):
        joint = " " if match[0].startswith(("24/7", "50/50", "20/20")) else " out of " if top == bottom else " over "
        return f"{whole + ' ' if whole else ''}{top}{joint}{bottom}{unit or ''}"
    if (top, bottom) == ("9", "11"):
        return match[0].replace("/", " ")
    words = fraction(top, bottom)
    if whole:
        words = f"{number(whole)} and {re.sub('^one (?=[hqt])', 'a ', words)}"
    if unit:
        name = _name(UNITS[unit[1:]], is_one=not whole) if unit[1:] in UNITS else unit[1:]
        article = "an" if name.startswith(("ho", "i", "o")) else "a"
        words += f" {name}" if whole else f" of {article} {name.removesuffix('s')}"
    return words.replace("one half of", "half")


def _year_or_count(match: re.Match[str]) -> str:
    before, after = match.string[max(0, match.start() - 12) : match.start()], match.string[match.end() :][:30]
    is_dated = re.search(r"\b(?i:in|since|until|year|by|from|the) $", before)
    is_counted = re.match(r" (?:people|men|women|children|feet|(?!was|has|does)[a-z]{2,}[^\Wsui]s)\b", after)
    return _spaced(number(match[0]) if is_counted and not is_dated else year(match[0]), match)


def _power(exponent: str) -> str:
    return {"2": " squared", "3": " cubed"}.get(exponent, f" to the power of {exponent}")


_WORDS = Rules(
    (r"\b(Dr|St)\b(?:\.|(?= [A-Z]))", _title_or_road),
    (rf"(?<![\w./])({any_of(BEFORE_NUMBER)})(?:(?<=\.) ?)?(?=\d)", lambda m: BEFORE_NUMBER[m[1]] + " "),
    (rf"(?<![\w./])(?:{any_of(ABBREVIATIONS)})(?!\w)", lambda m: _abbreviation(ABBREVIATIONS[m[0]], m)),
    (rf"\b({_RULERS}) (?!I\b)({any_of(_ROMAN_VALUES)})\b(?!\. \w)", lambda m: f"{m[1]} the {_ROMAN_VALUES[m[2]]}th"),
    (
        rf"\b(War|Chapter|CHAPTER|Part|Act|Volume|Phase|Section|Stage) ({any_of(_ROMAN_VALUES)})\b(?!')",
        lambda m: f"{m[1]} {_ROMAN_VALUES[m[2]]}",
    ),
    (r"\b([CF])#", r"\1 sharp"),
)

_CODES = Rules(
    (r"(?<![\w+])\+\d{1,3}(?: \d(?= ))?(?:[ .-]?\(?\d{2,4}\)?){3,5}(?!\d)(?<=[\d ().-]{9})", _phone),
    (r"(?<![\w.-])(?:1[-. ])?(?:\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}\b", _phone),
    (
        r"(?<![\w.-])(?:\d{3,5}(?:-\d{2,6}){2,}|\d{4}(?: \d{4}){3}|0\d{2,4}(?: \d{3,6}){1,2})\b(?<!\d{4}-\d\d-\d\d)",
        _phone,
    ),
    (r"(?<![\w.-])\d{1,6}(?:-\d{1,6}){4,}\b", _phone),  # An ISBN or the like.
    (r"(, [A-Z]{2} )(\d{5})\b(?![.,]\d)", lambda m: m[1] + digits(m[2])),  # A ZIP code after its state.
    (r"(?<![\w.$-])(\d{3})(?:-| (?=0))(\d{4})\b", _phone_or_range),
    (
        rf"(\b{_DIALLED}\b(?: number)?(?: is| us| me)?(?: at| on)?[:.]? #?)(\d{{4,}}|911|999|112)\b(?![.,-]\d| \w+s\b)",
        lambda m: m[1].replace("#", "number ") + digits(m[2]),
    ),
    (r"\b[vV](?=\d+\.\d)", "version "),
    (r"(?i)\b(version) version\b", r"\1"),
    (r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}\b(?!\.\d)", lambda m: " dot ".join(map(digits, m[0].split(".")))),
    (r"(?i)(?<=version )\d+\.\d+\b(?!\.\d)", lambda m: m[0].replace(".", " point ")),
)

_QUANTITIES = Rules(
    (r"(?<![\d.])\d+(?:\.\d+){2,}", lambda m: m[0].replace(".", " point ")),
    (r"#(?=\d)", "number "),
    (r"(?<= )'(?=\d\d\b(?!'))", ""),  # The class of '99.
    (rf"(?<![\d.,]){_WITH_COMMA}(?= ?€)|(?<=€){_WITH_COMMA}(?![\d,])", _continental),
    (r"(?<![\w.])(\d+(?:\.\d+)?)[eE]\+?(-?\d\d?)\b", r"\1 times ten to the power of \2"),
    (r"(?<=\d )(ft|lbs?|oz|hrs?|min|sec|tsp|tbsp)\.(?=,| [a-z\d])", r"\1"),
    (r"(?<=\d) ?fl\.? ?oz\b", " floz"),
    (r"(?<![\d/])(\d\d?)-(?=\d/\d)", r"\1 "),  # 1-1/2 is no range.
    (r"(?:(?<=\b(?:at|to|or) )|(?<=[(/]))([1-5]\d[05]) ?([CF])\b(?!-)", r"\1°\2"),  # An oven's heat.
    (r"(?<=\w)=(?=-?\d)", " = "),
    (r"(?<!\w)~ ?(?=[$€£]?\d)", "about "),
    # Signs and ranges come first, while the numbers on both sides are still digits.
    (rf"({_CURRENCY})({_NUMBER})[-–]\1?({_NUMBER})({_SCALE})", r"\2 to \1\3\4"),
    (rf"({_CURRENCY})({_NUMBER})[-–](?=\d)", r"\2 to \1"),
    (r"(?<=\d) [-–] (?=[\d.]+ ?=)|(?<=\d)-(?=[\d.]+ ?=)", " minus "),
    (rf"(\d(?:st|nd|rd|th|[kKM]| ?(?:{any_of(UNITS)}))?)(?:[-–~]| [-–~] )(?=-?(?:{_CURRENCY})?\.?\d)", r"\1 to "),
    (rf"({_CURRENCY})-(?=\d)", r"-\1"),
    (rf"(?<![\w)%-])[-–](?=(?:{_CURRENCY})?\.?\d)", " minus "),
    (rf"({_CURRENCY}) ?({_NUMBER})({_SCALE})?", lambda m: _money(m[1], m[2], m[3], m)),
    (rf"({_NUMBER})({_SCALE})? ?({_CURRENCY})(?!\w)", lambda m: _money(m[3], m[1], m[2], m)),
    (rf"\b(dollars?|euros?|pounds?|cents?)/({any_of(PER)})\b", lambda m: f"{m[1]} per {_name(PER[m[2]], is_one=True)}"),
    (r"\b(\d)' ?(\d\d?)(?:\"|'')", r"\1 foot \2"),
    (r"(?<=\d) ?x ?(?=\d)(?<!\b0x)", " by "),
    (r"(?<=\d)x\b", " times"),
    (r"(?<=\d) ?/ ?(?=[\d.]+ ?=)", " divided by "),
    (r"(\.\d|(?i:\b(?:scored?|rated|rating|got|it):? )\d\d?)/(?=(?:5|10|20|100)\b)", r"\1 out of "),
    (
        rf"(?<![\w/.,])(?:(\d{{1,3}}) )?(\d{{1,3}})/(\d{{1,3}})(?:th)?\b(?![/.,]\d)( (?:{_MEASURE})\b)?",
        _fraction,
    ),
    (r"(?<=\d)/(?=\d)", " slash "),
    (r"(?<=\d):(?=\d)", " to "),
    (r"(?<=\d)° ([CF])\b", r"°\1"),
    (r"(?<![\w.])(?!401k)([\d.]*\d)(k|M|bn|(?<=\.\d)B)\b", lambda m: f"{m[1]} {SCALES[m[2]]}"),
    (rf"(?<=\d)[mB](?= (?:{_COUNTED_IN_MILLIONS})\b)", lambda m: f" {SCALES[m[0]]}"),  # Not seat 4B, nor 5m long.
    (rf"(?<![A-Za-z])({_NUMBER})([ -]?){_UNIT}", _unit),
    (rf"(?<=\d)[{SUPERSCRIPTS}]+", lambda m: _power(m[0].translate(_PLAIN_DIGITS))),
    (r"(?<=\w)\^(\d+)", lambda m: _power(m[1])),
    (r"(?<![\d,])(\d[\d,]{0,11})(?:st|nd|rd|th|ST|ND|RD|TH)\b", lambda m: ordinal(int(m[1].replace(",", "")))),
    (r"(?<=[A-Za-z])-(?=\d)", " "),
    (r"\b(\d\d?)(\d0)p\b", r"\1 \2 p"),  # 1080p
    (r"(?<!\d)(?<!\d[.,])(?:1[4-9]|20)\d\d(?!\d|[.,]\d)", _year_or_count),
    (r"(?:(?<=\b[Ii]n )|(?<=\bAD ))1[0-3]\d\d\b(?![.,]\d| [a-z]+s\b)", lambda m: year(m[0])),
    # Nobody writes a long quantity without commas, unless it is round.
    (r"(?<![\d.])\d{7,}(?<!000)(?!\d|\.\d)", lambda m: _spaced(digits(m[0]), m)),
    (_NUMBER, lambda m: _spaced(number(m[0]), m)),
)

_SYMBOLS = Rules(
    (r" (?:->|=>) ", " to "),
    (r" <= ", " ≤ "),
    (r" >= ", " ≥ "),
    (r" != ", " ≠ "),
    (r" < ", " is less than "),
    (r"(?<=[\w)]) > (?=[A-Z]\w)", ", "),  # A path through menus.
    (r" > ", " is greater than "),
    (r" ==? ", " equals "),
    (
        rf"\b([a-z]{{1,2}})([²³])|[{SUPERSCRIPTS}]",
        lambda m: m[1] + _power(m[2].translate(_PLAIN_DIGITS)) if m[1] else "",
    ),
    (any_of(SYMBOLS), lambda m: f" {SYMBOLS[m[0]]} "),
    (r",(?=[A-Za-z])", ", "),
    (r" +", " "),
    (r" (?=[,.!?;:)](?:\W|$))|(?<=\() ", ""),
)
