"""An ordered list of rewriting rules, and what rules are written with."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

Replacement = str | Callable[[re.Match[str]], str]
Rule = tuple[str, Replacement]

LINE = re.compile(r"[^\n]*\n|[^\n]+")  # With its line feed. `str.splitlines` would also cut at other characters.


class Rules:
    """Patterns and their replacements, applied in turn. They are compiled on first use, to keep importing quick.

    `only_with` is a pattern for what they all need, so that text without it costs one search.
    """

    def __init__(self, *rules: Rule, only_with: str = "") -> None:
        self._rules = rules
        self._needed = re.compile(only_with)

    @cached_property
    def _compiled(self) -> list[tuple[re.Pattern[str], Replacement]]:
        return [(re.compile(pattern), replacement) for pattern, replacement in self._rules]

    def apply(self, text: str) -> str:
        for pattern, replacement in self._compiled if self._needed.search(text) else ():
            text = pattern.sub(replacement, text)
        return text


def apply_all(groups: Iterable[Rules], text: str) -> str:
    for rules in groups:
        text = rules.apply(text)
    return text


def any_of(options: Iterable[str]) -> str:
    """A pattern for any of these strings, which prefers the longest. With none, it never matches."""
    return "|".join(map(re.escape, sorted(options, key=len, reverse=True))) or "(?!)"


def table(entries: str) -> dict[str, str]:
    """Reads entries such as `hr hrs = hour`, set apart by semicolons."""
    pairs = (entry.rpartition(" = ") for entry in " ".join(entries.split()).split(";"))
    return {key: value for keys, _, value in pairs for key in keys.split()}


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def before(match: re.Match[str], length: int = 40) -> str:
    """The text just before a match. Looking no further keeps time linear."""
    return match.string[max(0, match.start() - length) : match.start()]


def after(match: re.Match[str], length: int = 40) -> str:
    return match.string[match.end() : match.end() + length]


def full_stop(abbreviation: re.Match[str]) -> str:
    """The abbreviation's dot, if it is also the sentence's."""
    return "." if abbreviation[0].endswith(".") and not after(abbreviation).strip("\"')»") else ""
