"""What the reader knows about a language: its TOML file here, and what CLDR has on it."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING

from nano_tts.text.normalizing.spelling import MAX_DIGITS, ROMAN, Speller, roman_value
from nano_tts.text.rules import Replacement, Rule, any_of, table

if TYPE_CHECKING:
    import babel

_FIELD = re.compile(r"\{(\w+)(?::([\w-]+))?\}")
_MAX_ORDINAL = 9999  # unicode-rbnf gets larger ones wrong in several languages.


@dataclass
class Locale:
    """The fields are the file's keys.

    A *template* has fields such as `{1}`, a pattern's first group as typed, and `{1:ordinal}`, the same in words.
    A *table* is entries such as `Nr. No. = Nummer`, set apart by semicolons.
    *Names* differ by CLDR's plural category: `all`, `one|other` or `one|few|many|other`.
    """

    code: str
    minus: str
    to: str  # Between the ends of a range.
    ratio: str  # For the colon in 3:1.
    per: str
    decimal: str  # A template of `whole` and `decimals`.
    fraction: str  # Templates of `top` and `bottom`, as names.
    mixed: str  # A template of `whole` and `fraction`.
    times: list[str]  # Templates of `h`, `m`, `mm` and `s`: on the hour, with minutes, and with seconds.
    symbols: str  # A table.
    marks: str  # A table, for addresses.
    currencies: str  # A table of names, with those of the hundredth after a comma.
    ordinal: str  # The form for a number that is only known to be an ordinal.
    out_of: str  # A template of `top` and `bottom`, for page 3/10 or a score.
    money: str = "{whole} {cents}"  # A template, which may also use `count`, the cents without their name.
    of: str = ""  # Between millions and what they count.
    scales: str = ""  # A table of names.
    units: str = ""  # A table of names, where {} is the number, or of international symbols.
    genitive: str = "(?!)"  # A pattern for the words after which a unit is in the genitive.
    abbreviations: str = ""  # A table.
    fractions: str = ""  # A table of those that have a name of their own.
    before_time: str = "(?!)"  # Patterns for what shows that 14.30 is a time. The second is not spoken.
    after_time: str = "(?!)"
    before_code: str = "(?!)"  # A pattern for words such as "phone", after which digits are said one by one.
    decimals_as_number: int = 0  # Up to this many decimals are said as one number.
    after_ordinal: str = ""  # Where ordinals have a dot, a pattern for words before which "2." numbers no list.
    gap: str = " "  # Between words.
    pause: str = ", "  # Between the groups of a code.
    # Pairs of a pattern and a template. They see the text as typed; then with dates and times written out and digits
    # ungrouped; and last with units and currencies as words.
    first: list[list[str]] = field(default_factory=list)
    rules: list[list[str]] = field(default_factory=list)
    agreement: list[list[str]] = field(default_factory=list)
    forms: dict[str, list[str]] = field(default_factory=dict)  # See `Speller`.
    rulesets: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, code: str) -> "Locale":
        return cls(code, **tomllib.loads((files(__name__) / f"{code}.toml").read_text(encoding="utf-8")))

    @cached_property
    def cldr(self) -> "babel.Locale":
        import babel

        return babel.Locale(self.code)

    @cached_property
    def decimal_sign(self) -> str:
        return str(self.cldr.number_symbols["latn"]["decimal"])

    @cached_property
    def number(self) -> str:
        """A pattern for a number whose digits are not grouped."""
        return rf"(?<!\d)\d+(?:[.{self.decimal_sign}]\d+)?"

    @cached_property
    def month(self) -> str:
        """A pattern for a month's name."""
        names = {name for context in ("format", "stand-alone") for name in self.cldr.months[context]["wide"].values()}
        return rf"(?i:{any_of(names)})"

    @cached_property
    def before_genitive(self) -> str:
        """A pattern for all that stands before a number in the genitive, its sign included."""
        return rf"\b(?i:{self.genitive}) (?:{self.minus} |\+)?"

    @cached_property
    def mark_names(self) -> dict[str, str]:
        return table(self.marks)

    @cached_property
    def _speller(self) -> Speller:
        defaults = {"cardinal": ["numbering"], "digit": ["cardinal"], "dialled": ["digit"]}
        return Speller(self.code, defaults | self.forms, self.rulesets)

    def say(self, typed: str, form: str = "cardinal") -> str:
        """Digits or a Roman numeral in one of the speller's forms, one by one, as a month, or as a bare `int`."""
        if form in ("digits", "dialled"):
            each = "digit" if form == "digits" else form
            return self.gap.join(self._speller.spell(int(digit), each) for digit in typed if digit.isdigit())
        if len(typed) > MAX_DIGITS or (form.startswith("cardinal") and typed.startswith("0") and len(typed) > 1):
            return self.say(typed, "digits")
        value = int(typed) if typed.isdigit() else roman_value(typed)
        if form == "int":
            return str(value)
        if form == "month":
            return str(self.cldr.months["format"]["wide"][value])
        return self._speller.spell(value, "cardinal" if "ordinal" in form and value > _MAX_ORDINAL else form)

    def fill(self, template: str, **values: str) -> str:
        return _FIELD.sub(lambda m: self.say(values[m[1]], m[2]) if m[2] else values[m[1]], template)

    def word(self, word: str) -> str:
        """The word, ready to stand between two others."""
        return self.gap + word + self.gap

    def compile(self, rules: list[list[str]]) -> list[Rule]:
        """Each of these shorthands is one group of a pattern."""
        shorthands = {
            "<N>": r"(?<![\dA-Za-z])(?<!\d[.,])(\d+)(?![.,]?\d)",
            "<DAY>": r"(?<!\d)(?<!\d[.,])(3[01]|[12]\d|0?[1-9])(?!\d)",
            "<MM>": r"(?<!\d)(1[0-2]|0?[1-9])(?!\d)",
            "<YEAR>": r"(?<!\d)(?<!\d[.,])(1\d{3}|20\d\d)(?![.,]?\d)",
            "<MONTH>": f"({self.month})",
            "<ROMAN>": rf"\b({ROMAN})(?<=[IVX])",
            "<GENITIVE>": f"({self.before_genitive})",
        }

        def replacement(template: str) -> Replacement:
            return lambda m: self.fill(template, **{str(n): group for n, group in enumerate(m.groups(""), start=1)})

        return [
            (re.sub("<[A-Z]+>", lambda name: shorthands[name[0]], pattern), replacement(template))
            for pattern, template in rules
        ]


def choose(names: str, category: str) -> str:
    """The one of `names` for a plural category."""
    forms = names.split("|")
    categories = ["one", "few", "many"][: len(forms) - 1]
    return forms[categories.index(category) if category in categories else -1]
