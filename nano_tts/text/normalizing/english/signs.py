"""What the marks beside and between English numbers mean. The numbers themselves stay in digits."""

import re

from nano_tts.text.characters import SUPERSCRIPTS
from nano_tts.text.normalizing.english.numbers import NUMBER, counted, noun
from nano_tts.text.normalizing.english.tables import CURRENCY, SCALE, SYMBOL_NAMES, UNITS
from nano_tts.text.normalizing.numerals import is_range
from nano_tts.text.rules import Rules, after, any_of, before

_WITH_COMMA = r"\d{1,3}(?:\.\d{3})*,\d\d"
_PLAIN_DIGITS = str.maketrans(SUPERSCRIPTS, "0123456789")
_COMPASS = {"N": "north", "S": "south", "E": "east", "W": "west"}
_SCORED = r"(?i)\b(?:w[io]n|wins|beat|los[et]|le[a]?d|scored?|voted?|tied?|drew|draw|defeat|victory|trail|passed|odds)"
_NAMED = (
    r"(?:[A-Za-z]-?|\b(?i:part|model|form|flight|room|section|figure|table|item|unit|code|id|number|rule|order|case) "
    r"|\w (?![A-Z]\w+s )[A-Z]\w+ )$"
)
_SIZE = r" ?(?:wide|long|tall|high|deep|thick|across|apart|away|[x×]|by|in diameter|of|screen|display)\b"
_COMPARISON_NAMES = {"<": "less than", ">": "greater than", "≤": "at most", "≥": "at least"}


def _hyphen(match: re.Match[str]) -> str:
    """Between two numbers it is "to" only in a range or a score."""
    first, unit, dash, last = match.groups()
    if "-" not in dash or unit or not last[-1].isdigit() or not last.lstrip(".")[0].isdigit():
        return f"{first}{unit} to "
    is_counted = re.match(rf"[\d.,]+(?:[ -]?(?:{any_of(UNITS)})(?!\w)| [a-z]+s\b| people)", after(match))
    is_score = max(len(first), len(last)) <= 3 and re.search(_SCORED, before(match) + after(match, 16))
    is_name = re.search(_NAMED, before(match)) and not is_counted
    is_falling = re.search(r"\b(?:from|pages) $", before(match)) or re.match(r"\d+ BC", after(match))
    if not is_name and (is_score or is_falling or is_range(first.replace(",", ""), last.replace(",", ""))):
        return f"{first} to "
    return first + (", " if " " in dash else " ")


def _coordinate(match: re.Match[str]) -> str:
    parts = zip(match.groups(), ("degree", "minute", "second"), strict=False)
    words = [counted(re.sub(r"^0+(?=\d)", "", amount), name) for amount, name in parts if amount]
    return " ".join([*words, _COMPASS.get(match[4], "")]).rstrip() if match[2] or match[4] else match[0]


def _length_mark(match: re.Match[str]) -> str:
    """Inches or feet, unless the mark closes a quotation."""
    amount, mark = match.groups()
    quotes = re.findall(rf"(?<![\w.,!?])({mark[0]})(?=\w)|(?<=[^\s\d]){mark[0]}(?!\w)", before(match, 200))
    if quotes and quotes[-1] and not re.match(_SIZE, after(match)):
        return match[0]
    is_one = amount == "1" or re.search(r"\b[Aa]n? $", before(match)) is not None
    names = "foot|feet" if mark == "'" else "inch|inches"
    return f"{amount} {noun(names, is_one=is_one)}"


def _power(exponent: str) -> str:
    return {"2": " squared", "3": " cubed"}.get(exponent, f" to the power of {exponent}")


def _bound(match: re.Match[str]) -> str:
    """ "x < 5" is a statement, and "in <5 ms" a limit."""
    if re.search(r"(?:\b[b-zB-HJ-Z]|[\d)]) ?$", before(match)):
        return match[0]
    return " " + {"<": "under", ">": "over"}.get(match[1], _COMPARISON_NAMES[match[1]]) + " "


SIGNS = Rules(
    (r"(?<![\d.])\d+(?:\.\d+){2,}", lambda m: m[0].replace(".", " point ")),
    (r"#(?=\d)", "number "),
    (r"(?<= )'(?=\d\d\b(?!'))", ""),  # The class of '99.
    (
        rf"(?<![\d.,]){_WITH_COMMA}(?= ?€)|(?<=€){_WITH_COMMA}(?![\d,])",
        lambda m: m[0].replace(".", "").replace(",", "."),
    ),
    (r"(?<![\w.])(\d+(?:\.\d+)?)[eE]\+?(-?\d\d?)\b", r"\1 times ten to the power of \2"),
    (r"(?<=\d )(ft|lbs?|oz|hrs?|min|sec|tsp|tbsp)\.(?=,| [a-z\d])", r"\1"),
    (r"(?<=\d) ?fl\.? ?oz\b", " floz"),
    (r"(?<![\d/])(\d\d?)-(?=\d/\d)", r"\1 "),  # 1-1/2 is no range.
    (r"(?:(?<=\b(?:at|to|or) )|(?<=[(/]))([1-5]\d[05]) ?([CF])\b(?!-)", r"\1°\2"),  # An oven's heat.
    (r"(?<=\d)° ([CF])\b", r"°\1"),
    (rf"({NUMBER})°(?: ?({NUMBER})'(?: ?({NUMBER})(?:\"|''))?)?(?: ?([NSEW])\b)?", _coordinate),
    (r"\b(\d)' ?(\d\d?)(?:\"|''|(?![\w']))", r"\1 foot \2"),
    (r"(?<=\d/\d)(?:\"|'')|(?<=\d/\d\d)(?:\"|'')", " inch"),
    (rf"(?<![\w'\":])({NUMBER})(\"|''|')(?![^\Wx])", _length_mark),
    (r"(?<!\w)~ ?(?=[$€£]?\d)", "about "),
    (r"(?<=[a-z]{2}[a-z!.] )<3+(?= [A-Z][a-z]+[^\Ws]\b)", ""),  # A heart, before the next sentence.
    (r"(?<=\d)[x×] ?[-–~] ?(?=[\d.]+[x×](?!\w))", " to "),
    (rf"(?<![-=<>])([<>≤≥]|<=|>=) ?(?=-?(?:{CURRENCY})?\.?\d)(?<![-=] )(?<!=)", _bound),
    (rf"({CURRENCY})({NUMBER})[-–]\1?({NUMBER})({SCALE})", r"\2 to \1\3\4"),
    (rf"({CURRENCY})({NUMBER})[-–](?=\d)", r"\2 to \1"),
    (r"(?<=\d) ?[-–] ?(?=[\d. +×-]{1,30}=)|(?<=\b[a-z]) ?- ?(?=\w{1,3} ?=)|(?<==[a-z])-|(?<== [a-z]) ?- ?", " minus "),
    (
        rf"({NUMBER})((?:st|nd|rd|th|[kKM]| ?(?:{any_of(UNITS)}))?)([-–~]| [-–~] )(?=(-?(?:{CURRENCY})?{NUMBER}))",
        _hyphen,
    ),
    (rf"({CURRENCY})-(?=\d)", r"-\1"),
    (rf"(?<![\w)%-])[-–](?=(?:{CURRENCY})?\.?\d)", " minus "),
    (r"(?:(?<=\d)|(?<=inches)|(?<=feet)) ?x ?(?=\d)(?<!\b0x)", " by "),
    (r"(?<=\d)x\b(?! ?[-+=^])", " times"),
    (r"(?<=\d) ?/ ?(?=[\d.]+ ?=)", " divided by "),
    (r"(\.\d|(?i:\b(?:scored?|rated|rating|got|it):? )\d\d?)/(?=(?:5|10|20|100)\b)", r"\1 out of "),
    (r"(?<=\d):(?=\d)", lambda m: " " if re.search(r"[a-z] [A-Z][a-z]+ \d+$|^[A-Z][a-z]+ \d+$", before(m)) else " to "),
    (rf"(?<=\d)[{SUPERSCRIPTS}]+", lambda m: _power(m[0].translate(_PLAIN_DIGITS))),
    (r"(?<=[\w)])\^(-?\d+)", lambda m: _power(m[1].replace("-", "minus "))),
)

COMPARISONS = Rules(
    (r" ?(?:->|=>) ?", " to "),
    (r"<=", "≤"),
    (r">=", "≥"),
    (r"(?<=[\w) ])!=", "≠"),
    (r"(?<=[\w)]{2}) > (?=[A-Z]\w)", ", "),  # A path through menus.
    (r"(?<=[\w)])(?<!\bthe) ?([<>]) ?(?=[\w(])|([≤≥])", lambda m: f" is {_COMPARISON_NAMES[m[1] or m[2]]} "),
    (r"(?<![^ ])[<>](?![^ ,.])", lambda m: _COMPARISON_NAMES[m[0]]),
    (r"[<>]", " "),
    (r"=+", " equals "),
    only_with="[<>=≤≥]",
)

SYMBOLS = Rules(
    (
        rf"\b([a-z]{{1,2}})([²³])|[{SUPERSCRIPTS}]",
        lambda m: m[1] + _power(m[2].translate(_PLAIN_DIGITS)) if m[1] else "",
    ),
    (any_of(SYMBOL_NAMES), lambda m: f" {SYMBOL_NAMES[m[0]]} "),
    (r",(?=[A-Za-z])", ", "),
    (r" +", " "),
    (r" (?=[,.!?;:)](?:\W|$))|(?<=\() ", ""),
)
