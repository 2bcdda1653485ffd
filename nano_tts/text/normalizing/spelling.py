"""Whole numbers in words, from the rules in Unicode's CLDR."""

import re
from collections.abc import Mapping, Sequence

MAX_DIGITS = 15  # A longer number is a code, and more than unicode-rbnf's floats can hold.
ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})"

_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
_RULE = re.compile(r"(?:(\d+)(?:/(\d+))?: )?(.+)")


class Speller:
    """Spells in a named form, such as `ordinal-feminine`, which is CLDR's rule set `spellout-ordinal-feminine`.

    `rulesets` adds those that CLDR lacks, in its own notation. `forms` derives one form from another, as
    `[base, pattern, replacement, pattern, ...]`. A form that names itself as its base corrects that rule set, and
    the form `all` corrects every one.
    """

    def __init__(
        self, language: str, forms: Mapping[str, Sequence[str]] | None = None, rulesets: Mapping[str, str] | None = None
    ) -> None:
        from unicode_rbnf import RbnfEngine

        self._engine = RbnfEngine.for_language(language)
        self._forms = forms or {}
        for name, rules in (rulesets or {}).items():
            self._add_ruleset(f"spellout-{name}", rules)

    def spell(self, value: int, form: str) -> str:
        base, *edits = self._forms.get(form, [form])
        if base == form:
            words = " ".join(self._engine.format_number(value, ruleset_names=[f"spellout-{form}"]).text.split())
            edits = [*self._forms.get("all", []), *edits]
        else:
            words = self.spell(value, base)
        for pattern, replacement in zip(edits[::2], edits[1::2], strict=True):
            words = re.sub(pattern, replacement, words)
        return words

    def _add_ruleset(self, name: str, rules: str) -> None:
        self._engine.rulesets.pop(name, None)
        value = -1
        for rule in rules.split(";"):
            parts = _RULE.fullmatch(rule.strip())
            assert parts
            value = int(parts[1] or value + 1)
            self._engine.add_rule(str(value), parts[3] + ";", name, radix=int(parts[2] or 10))


def roman_value(numeral: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in numeral]
    return sum(-value if value < later else value for value, later in zip(values, [*values[1:], 0], strict=True))
