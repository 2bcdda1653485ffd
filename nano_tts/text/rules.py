"""An ordered list of rewriting rules."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

Replacement = str | Callable[[re.Match[str]], str]


class Rules:
    """Patterns and their replacements, applied in turn. They are compiled on first use, to keep importing quick."""

    def __init__(self, *rules: tuple[str, Replacement]) -> None:
        self._rules = rules

    @cached_property
    def _compiled(self) -> list[tuple[re.Pattern[str], Replacement]]:
        return [(re.compile(pattern), replacement) for pattern, replacement in self._rules]

    def apply(self, text: str) -> str:
        for pattern, replacement in self._compiled:
            text = pattern.sub(replacement, text)
        return text


def any_of(options: Iterable[str]) -> str:
    """A pattern for any of these strings, which prefers the longest."""
    return "|".join(map(re.escape, sorted(options, key=len, reverse=True)))
