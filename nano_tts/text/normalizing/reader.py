"""Reads numbers and symbols in any language that has a file in `locales`.

Each stage turns marks into words and leaves the numbers in digits, so that the last can make them agree with the
words around them.
"""

import datetime
import re
import unicodedata

from nano_tts.text.addresses import read_addresses
from nano_tts.text.characters import CJK, SUPERSCRIPTS
from nano_tts.text.normalizing.amounts import Amounts
from nano_tts.text.normalizing.cues import BEFORE_DURATION, DIVISION, FIGURE, RATING, STEP, follows
from nano_tts.text.normalizing.locales import Locale, choose
from nano_tts.text.normalizing.numerals import UTC_OFFSET, is_fraction, is_range, ungroup, with_zone
from nano_tts.text.normalizing.spelling import ROMAN
from nano_tts.text.rules import Rule, Rules, after, any_of, apply_all, before, full_stop, table

_START = r"(?<!\d)(?<!\d[.,:/-])"
_END = r"(?![.,:/-]?\d)"
_DASH = r" ?[-–~] ?"
_YEAR = r"(?:1[5-9]|2[01])\d\d"  # An earlier one is more likely of another calendar.
_HOUR = r"(2[0-4]|[01]?\d)"
_NUMERAL = rf"(?<![A-Za-z])(?![CL]\b)({ROMAN})(?<=[IVXLC])"
_PHONE_DIGITS = 7
_ARABIC_SIGNS = str.maketrans("٫٬٪", ".,%")
_ARABIC_PREFIXES = "وبل"
_SPACED_LETTER = re.compile(rf"[^\W_{CJK}가-힣]")

# The model skips or repeats words at these marks, which its authors' normaliser rewrites in the same way.
_CJK_PUNCTUATION: list[Rule] = [
    (r"[\[\]{}【】〖〗「」『』]", '"'),
    (r" ?(?:\.{3,}|[—–-]{2,})[.。，、]* ?", "。"),
    (r"^(\"?)。|(?<=[。！？，、：；!?])。|(?<=：\")。|。(?=[！？!?])", r"\1"),
    (r"[!！]{2,}", "！"),
    (r"[?？][!?！？]+|[!！][?？][!?！？]*", lambda m: "？！" if re.search("[!！]", m[0]) else "？"),
]


class Reader:
    def __init__(self, language: str) -> None:
        self.locale = locale = Locale.load(language)
        self._amounts = Amounts(locale)
        self._symbols = table(locale.symbols)
        self._fractions = table(locale.fractions)
        self._to = locale.word(locale.to)
        self._subtract = locale.word(self._symbols.get("-", locale.minus))
        self._is_year_first = locale.cldr.date_formats["long"].pattern.startswith("y")
        self._stages = (
            Rules(
                (r"(?![0-9])\d", lambda m: str(unicodedata.digit(m[0]))),
                (rf"(?<=\d) (?=[{CJK}])|(?<=[{CJK}]) (?=\d)", ""),
                (r"\b1(?:\.?[º°]|er)(?=/\d|[.-]\d\d?[.-]\d)", "1"),  # A date's first day.
                *locale.compile(locale.first),
                *self._words(),
                (rf"{_NUMERAL}(?=\. \w)", self._before_division),
                (" − ", self._subtract),
            ),
            Rules(
                *self._labelled(),
                *self._dates_and_times(),
                *self._codes(),
                *self._grouping(),
                *self._ranges(),
                only_with=r"\d",
            ),
            Rules(*locale.compile(locale.rules), *self._numerals()),
            Rules(*self._signs(), *self._amounts.rules(), only_with=r"\d"),
            Rules(
                *locale.compile(locale.agreement),
                (locale.number, self._number),
                *self._other_symbols(),
                *([] if locale.gap else _CJK_PUNCTUATION),
            ),
        )

    def read(self, text: str) -> str:
        return apply_all(self._stages, read_addresses(text.translate(_ARABIC_SIGNS), self.locale.mark_names))

    def _words(self) -> list[Rule]:
        locale = self.locale
        words = table(locale.abbreviations)
        words = {key[0].upper() + key[1:]: value for key, value in words.items() if len(key) > 2} | words
        abbreviation = re.sub(r"\\\.(?=\w)", r"\\. ?", any_of(words))
        names = locale.cldr.months["format"]
        months = {short.rstrip(".").lower(): names["wide"][n] for n, short in names["abbreviated"].items()}
        month = rf"(?i:{any_of(short for short, name in months.items() if short != name.lower())})"
        ordinal = rf"{locale.month}|{locale.after_ordinal}|\d\d?\. " if locale.after_ordinal else "(?!)"

        def expand(match: re.Match[str]) -> str:
            return words[match[0].replace(" ", "")] + (full_stop(match) or " " * after(match, 1).isalnum())

        return [
            (rf"^(\d{{1,3}})\. (?!{ordinal})", lambda m: locale.say(str(int(m[1]))) + ", "),  # An item's number.
            (rf"(?<![\w.])(?:{abbreviation})(?:(?<=[.°º])|(?!\w))", expand),
            (
                rf"(?:(?<=\d )|(?<=\d\. )|(?<=\d de )|^(?=\w+\. \d))({month})(?:\.|(?= \d{{4}}))",
                lambda m: str(months.get(m[1].lower(), m[1])) + full_stop(m),
            ),
        ]

    def _labelled(self) -> list[Rule]:
        """Numbers that the words beside them explain."""
        locale = self.locale
        return [
            (rf"(?<= )0{{1,2}}(?=[1-9]\d?\b{_END})", lambda m: "" if follows(DIVISION, m) else m[0]),
            (
                r"(?<![\d.,])(\d{1,3})[-–](?=\d{1,3}(?!\d))",
                lambda m: m[1] + (locale.gap or locale.pause) if follows(FIGURE, m) else m[0],
            ),
            (rf"(?<![\d.,/])(\d{{1,3}}(?:,\d)?) ?/ ?(\d{{1,3}}){_END}", self._out_of),
            (rf"{_START}\d{{1,3}}(?::[0-5]\d){{1,2}}{_END}(?! ?(?:{locale.after_time})\b)", self._duration),
        ]

    def _before_division(self, numeral: re.Match[str]) -> str:
        """In "XI. Kapitel" it is an ordinal, as its digits would be."""
        is_ordinal = self.locale.after_ordinal and re.match(rf"\. {DIVISION}\b", after(numeral))
        return self.locale.say(numeral[0], "int") if is_ordinal else numeral[0]

    def _out_of(self, match: re.Match[str]) -> str:
        top, bottom = match.groups()
        is_within = float(top.replace(",", ".")) <= int(bottom) and follows(f"(?:{STEP}|{RATING})", match)
        return self.locale.fill(self.locale.out_of, top=top, bottom=bottom) if is_within else match[0]

    def _duration(self, match: re.Match[str]) -> str:
        """Two numbers could be hours or minutes, so they get no units."""
        if not follows(BEFORE_DURATION, match):
            return match[0]
        parts = [str(int(part)) for part in match[0].split(":")]
        if len(parts) == 2:
            return (self.locale.gap or "、").join(map(self.locale.say, parts))
        return " ".join(f"{part}{unit}" for part, unit in zip(parts, ("h", "min", "sec"), strict=True))

    def _numerals(self) -> list[Rule]:
        """Roman numerals and ordinals that the language's own rules have left."""
        locale = self.locale

        def numeral(match: re.Match[str]) -> str:
            is_heading = not match.start() and re.match(r"(?!XXX?\b)[IVX]{2}\w*(?:[.:)]|$)", match.string)
            return locale.say(match[0]) if is_heading or follows(f"(?:{DIVISION}|第)", match) else match[0]

        return [
            (rf"{_NUMERAL}(?![A-Za-zÀ-ž\d'-])", numeral),
            (r"(?<![\d.,])(\d{1,9})(?:st|nd|rd|th)(?![A-Za-z])", lambda m: locale.say(m[1], locale.ordinal)),
        ]

    def _dates_and_times(self) -> list[Rule]:
        locale = self.locale
        after_time = rf"(?: ?(?:{locale.after_time})(?!\w))"
        dotted = rf"{_HOUR}\.([0-5]\d)"
        return [
            (rf"(\d[./]\d\d?[./]\d{{1,4}}){_DASH}(?=\d{{1,4}}[./]\d\d?[./]\d)", rf"\1{self._to}"),
            (UTC_OFFSET, lambda m: with_zone(m, self._symbols["+"], locale.minus)),
            (r"(?<=\d{4}-\d\d-\d\d)T(?=\d\d:)", locale.pause),
            (r"(?<![A-Za-z\d-])--(1[0-2]|0[1-9])-([0-2]\d|3[01])(?!\d)", self._day_of_month),
            (
                rf"{_START}({_YEAR})([-/·・.])(?:(?<=\.) )?(\d\d?)\2(?:(?<=\.) )?(\d\d?){_END}",
                lambda m: self._date(m, m[1], m[3], m[4]),
            ),
            (rf"{_START}(\d\d?)([-/.])(?:(?<=\.) )?(\d\d?)\2(?:(?<=\.) )?({_YEAR}){_END}", self._year_last),
            (rf"{_START}(?=\d\d?/|\d\d\.\d\d\.)(\d\d?)([/.])(\d\d?)\2(\d\d?){_END}", self._short_date),
            (
                rf"\b((?i:{locale.before_time}) ){dotted}(?:({_DASH}){dotted})?(?![.,]?\d| ?[%€])",
                lambda m: f"{m[1]}{m[2]}:{m[3]}" + (f"{m[4]}{m[5]}:{m[6]}" if m[4] else ""),
            ),
            (rf"(?<![\d.,]){dotted}(?=(?:{_DASH}\d\d?\.\d\d)?{after_time})", r"\1:\2"),
            (rf"(?<=\d:\d\d){_DASH}(?=\d\d?:\d\d)", self._to),
            (rf"{_START}{_HOUR}:([0-5]\d)(?::([0-5]\d))?(?![:.]?\d){after_time}?", self._time),
        ]

    def _year_last(self, match: re.Match[str]) -> str:
        day, month = (match[3], match[1]) if self._is_year_first else (match[1], match[3])
        return self._date(match, match[4], *((day, month) if int(month) > 12 else (month, day)))

    def _short_date(self, match: re.Match[str]) -> str:
        year, day = (match[1], match[4]) if self._is_year_first else (match[4], match[1])
        is_date = len(year) == 2 and not re.match(f" {self.locale.month}", after(match))
        return self._date(match, year, match[3], day) if is_date else match[0]

    def _date(self, match: re.Match[str], year: str, month: str, day: str) -> str:
        """The date as the language writes it in full. Its own rules go on from there."""
        from babel.dates import format_date

        try:
            leap_year_date = datetime.date(2000, int(month), int(day))
        except ValueError:
            return match[0]
        written = " ".join(format_date(leap_year_date, "long", self.locale.cldr).replace("2000", year).split())
        return written.removesuffix(".") if after(match, 1) in (".", "-") else written

    def _day_of_month(self, match: re.Match[str]) -> str:
        from babel.dates import format_skeleton

        try:
            date = datetime.datetime(2000, int(match[1]), int(match[2]))
        except ValueError:
            return match[0]
        return format_skeleton("MMMMd", date, locale=self.locale.cldr)

    def _time(self, match: re.Match[str]) -> str:
        hour, minute, second = (int(part or 0) for part in match.groups())
        template = self.locale.times[2 if second else 1 if minute else 0]
        return self.locale.fill(template, h=str(hour), m=str(minute), mm=match[2], s=str(second)) + full_stop(match)

    def _codes(self) -> list[Rule]:
        locale = self.locale
        dot = locale.word(locale.mark_names["."])
        groups = r"\(?\d+\)?(?:(?:[ ./-]|[ -]?\(|\)[ -]?)\d+){0,6}"
        is_counted = rf"[.,]?\d| ?(?:{self._amounts.unit}|{self._amounts.currency}|[年月日元円個个次人원명개])"
        return [
            (
                rf"((?i:{locale.before_code})[ :：.#]{{0,3}})(?=[\d( -]{{3}})((?>{groups}))(?!{is_counted})",
                lambda m: m[1] + self._dialled(m[2]) if sum(map(str.isdigit, m[2])) > 2 else m[0],
            ),
            (rf"(?<![\dA-Za-z)])\+(?![1-9]\d{{0,2}}(?:[ .]\d{{3}})*[ .]000(?!\d)){groups}", self._phone),
            (
                rf"{_START}(?:\(\d{{2,5}}\)[ -]?\d{{3,}}(?:[ -]\d+){{0,3}}|\d{{3}}[.-]\d{{3}}[.-]\d{{4}}"
                rf"|(?<!\d )(?=\(?0\d){groups})",
                self._phone,
            ),
            (rf"{_START}(?:\d{{1,4}} )?\d{{3,5}}-(?!\d\d00|\d{{3}}0(?!\d))\d{{4}}{_END}", self._local_phone),
            (rf"{_START}(?:\d{{4}}(?: \d{{4}}){{3}}|\d+(?:-\d+){{2,}})(?![\d+=]| [+=])", self._hyphenated),
            (
                rf"{_START}(?![1-9]\d{{0,2}}(?:\.\d{{3}})+(?!\.?\d))\d+(?:\.\d+){{2,}}",
                lambda m: dot.join(locale.say(n, "digits" if len(n) > 2 else "cardinal") for n in m[0].split(".")),
            ),
        ]

    def _dialled(self, typed: str) -> str:
        plus = self._symbols["+"] + self.locale.gap if typed.startswith("+") else ""
        spoken = self.locale.pause.join(self.locale.say(group, "dialled") for group in re.findall(r"\d+", typed))
        return plus + spoken + ")" * (typed.count(")") > typed.count("("))

    def _phone(self, match: re.Match[str]) -> str:
        return self._dialled(match[0]) if sum(map(str.isdigit, match[0])) >= _PHONE_DIGITS else match[0]

    def _local_phone(self, match: re.Match[str]) -> str:
        return match[0] if re.search(r"\b[12]\d{3}-[12]\d{3}$", match[0]) else self._dialled(match[0])

    def _hyphenated(self, match: re.Match[str]) -> str:
        return self._phone(match).replace("-", self.locale.pause)

    def _grouping(self) -> list[Rule]:
        sign = self.locale.decimal_sign
        marks = "., '" if sign == "," else ".,'"
        return [
            (r"(?<=[$£])([1-9]\d{0,2}),(?=\d{3}(?!,?\d))", r"\1"),  # No price in these has three decimals.
            (rf"(?<!\d)(?<!\d[.,/:])\d{{1,3}}(?:[{marks}]\d{{3}}(?!\d))+(?:[.,]\d+)?", self._ungrouped),
        ]

    def _ungrouped(self, match: re.Match[str]) -> str:
        """A sensor writes 21.375 °C in any language. A furnace is at 1.538 °C only where dots group thousands."""
        groups_by_dots = self.locale.cldr.number_symbols["latn"]["group"] == "."
        reading = r"\d\d\.\d{3}(?<!00) ?[°%]" if groups_by_dots else r"\d+\.\d{3}(?<!00) ?(?:[°%]|[VAВА]\b|kWh|кВт)"
        return match[0] if re.match(reading, match[0] + after(match)) else ungroup(match[0], self.locale.decimal_sign)

    def _ranges(self) -> list[Rule]:
        locale, amounts = self.locale, self._amounts
        number = locale.number
        sign = rf"(?: ?(?:{amounts.unit}|{amounts.currency}))"
        return [
            (r"(?<=\d) ?[-–] ?(?=[\d.,+×÷ -]{1,30}[=≥≤≠])", self._subtract),
            (r"(?<=\d) ?/ ?(?=[\d.,]+ ?=)", " ÷ "),
            (r"(?<=\d)—+(?=\d)", "–"),
            (rf"(?<=\d)[x×]{_DASH}(?=[\d.,]+[x×](?![A-Za-z\d]))", self._to),
            (r"(?<=\d) ?x ?(?=\d)", " × "),
            (r"(?<=\d)° (?=[CF]\b)", "°"),
            (rf"({number})(\.?{sign}?)({_DASH})(?=(?:{amounts.currency})?(-?{number}))", self._range),
        ]

    def _signs(self) -> list[Rule]:
        locale, amounts = self.locale, self._amounts
        return [
            (rf"({amounts.currency})-(?=\d)", r"-\1"),
            (rf"(?<![^\W{CJK}])(?<![)%-])[-–](?=(?:{amounts.currency})?√?\d)", locale.minus + locale.gap),
            (rf"(?<=[^\W\d{CJK}])-(?=\d)", " "),
            (rf"{_START}(?:(\d{{1,3}}) )?(\d+)(?:/| / )(\d+)(?![.,/]?\d)(?: ?({amounts.unit}))?", self._fraction),
            (r"(?<=\d)/(?=\d)", locale.pause),
            (r"(?<=\d):(?=\d)", locale.word(locale.ratio)),
        ]

    def _range(self, match: re.Match[str]) -> str:
        first, unit, dash, last = match.groups()
        is_name = re.search("[A-Za-z]-?$", before(match, 2))
        is_clear = "-" not in dash or unit or last.startswith("-") or is_range(first, last)
        return first + unit + (self._to if is_clear and not is_name else self.locale.pause)

    def _fraction(self, match: re.Match[str]) -> str:
        locale = self.locale
        whole, top, bottom, unit = match.groups()
        is_no_date = not self._is_year_first and bottom not in ("11", "12")
        if not is_fraction(top, bottom, is_no_date=bool(whole or unit or is_no_date)):
            return match[0]
        template = choose(locale.fraction, locale.cldr.plural_form(int(top)))
        words = self._fractions.get(f"{top}/{bottom}") or locale.fill(template, top=top, bottom=bottom)
        words = locale.fill(locale.mixed, whole=whole, fraction=words) if whole else words
        return self._amounts.with_fraction(words, unit, is_mixed=bool(whole)) if unit else words

    def _number(self, match: re.Match[str]) -> str:
        locale = self.locale
        whole, sign, decimals = re.split(r"(\D|$)", match[0], maxsplit=1)
        if not sign:
            words = locale.say(whole)
        elif sign != locale.decimal_sign:  # As in a version.
            words = locale.say(whole) + locale.word(locale.mark_names["."]) + locale.say(decimals)
        else:
            form = "cardinal" if len(decimals) <= locale.decimals_as_number else "digits"
            words = locale.fill(locale.decimal, whole=whole, decimals=locale.say(decimals, form))
        left = locale.gap if _SPACED_LETTER.match(before(match, 1)) and before(match, 1) not in _ARABIC_PREFIXES else ""
        return left + words + (locale.gap if _SPACED_LETTER.match(after(match, 1)) else "")

    def _other_symbols(self) -> list[Rule]:
        symbols = {symbol: name for symbol, name in self._symbols.items() if symbol != "-"}
        return [
            (" ?(?:<-+>|[-=]+>|<-+|[←→↔⇒]) ?", "，" if not self.locale.gap else ", "),
            (r"<=|>=|!=", lambda m: {"<": "≤", ">": "≥", "!": "≠"}[m[0][0]]),
            (r"(?<=[^\W\d]{2}) > (?=[^\W\da-zа-я]\w)", self.locale.pause),  # A path through menus.
            (rf" ?({any_of(symbols)})\1? ?", lambda m: self.locale.word(symbols[m[1]])),
            (f"[{SUPERSCRIPTS}]", ""),
            (r" +", " "),
            (r" (?=[,.)](?:\W|$))|(?<=\() ", ""),
        ]
