"""Tags in angle brackets, and what those of HTML mean to a listener."""

import re
from dataclasses import dataclass
from functools import cache

from nano_tts.text.rules import word_set

_WITH_CONTENT = word_set("script style head svg template rt rp del strike")
_BLOCKS = word_set("""
    p div section article header footer main nav aside details summary blockquote pre ul ol li dl dt dd table thead
    tbody tfoot tr caption figure figcaption h1 h2 h3 h4 h5 h6 hr center html body form
""")
_INLINE = word_set("""
    a b i u q em strong span small big mark code kbd samp var tt cite abbr dfn ins sub font img picture source video
    audio iframe input button label meta link wbr ruby rb speak
""")
# What a chat model puts around its answer, or after it.
_WRAPPERS = word_set("answer final_answer final response reply output result solution eos bos end_of_turn")
_SHOWN_AS = {
    **dict.fromkeys(_INLINE | _WRAPPERS, ""),
    **dict.fromkeys(_BLOCKS, "\n\n"),
    "br": "\n",
    "td": " | ",
    "th": " | ",
    "sup": "^",
}
_FLAGS = word_set("open hidden checked disabled selected controls autoplay loop muted async defer required markdown")

_NAME = r"[A-Za-z][\w:-]{0,60}+"
_KEY = r"(?:[\w:@-]|\.(?=\w|\Z))++"
_VALUE = r"""(?:"(?:[^"<\n]++|\n(?!\n))*+"?|'(?:[^'<\n]++|\n(?!\n))*+'?|[^\s<>]++)"""
# Any beginning of a tag, up to its closing bracket.
EXTENT = re.compile(
    rf"</?+(?:{_NAME}(?:={_VALUE}?+)?+(?:\s{{1,80}}+{_KEY}(?: ?= ?{_VALUE}?+)?+){{0,40}}+\s{{0,80}}+/?)?"
)
_START = re.compile(rf"<(/?)({_NAME})")
_ATTRIBUTE = re.compile(rf"(?:({_KEY}) ?|(?==))(?:= ?({_VALUE}?))?")


@dataclass(frozen=True)
class Block:
    """What is left out from an opening mark to its `closer`."""

    closer: re.Pattern[str]
    holds: str | None = None  # For a notice, if it is a model's own.
    is_within_word: bool = False


@dataclass(frozen=True)
class Tag:
    typed: str
    name: str  # In lower case.
    attributes: dict[str, str]
    closes: bool
    is_word: bool  # It is written as a story writes a spell's name: <Mark>.

    @classmethod
    def parse(cls, typed: str) -> "Tag | None":
        """None for words that only stand between such brackets, as in <Staff Only>."""
        if not (start := _START.match(typed)):
            return None
        name = start[2].lower()
        pairs = _ATTRIBUTE.findall(typed, start.end(), len(typed) - 1)
        attributes = {key.lower(): value.strip("\"'") for key, value in pairs}
        is_word = len(name) > 2 and start[2].istitle() and "=" not in typed and not start[1]
        is_known = name in _SHOWN_AS or name in _WITH_CONTENT
        if attributes and "=" not in typed and (is_word or not is_known or not attributes.keys() <= _FLAGS):
            return None
        if any(not value and key.lower() not in _FLAGS for key, value in pairs) and not (is_known and '="' in typed):
            return None
        return cls(typed, name, attributes, bool(start[1]), is_word)

    @property
    def opens(self) -> bool:
        return not (self.closes or self.typed.endswith("/>"))


@cache
def closing_tag(name: str) -> re.Pattern[str]:
    return re.compile(rf"</(?:\w{{1,20}}:)?{name}>", re.IGNORECASE)


def block(tag: Tag, *, is_struck: bool) -> Block | None:
    """For an element whose content is not read. `is_struck` says whether <s> is HTML's here, and not SSML's."""
    if tag.name in _WITH_CONTENT or (tag.name == "s" and is_struck):
        return Block(closing_tag(tag.name), is_within_word=tag.name in ("rt", "rp"))
    return None


def shown(tag: Tag, before: str) -> str | None:
    """What stands in for it, or None if its name is one of the text's words, as in "type <name> here"."""
    is_mentioned = tag.name in _BLOCKS and tag.opens and not tag.attributes and re.search(r"\b(?i:the|an?) $", before)
    if tag.is_word or is_mentioned or not (tag.name in _SHOWN_AS or tag.closes or tag.attributes):
        return None
    return "" if tag.closes and tag.name == "sup" else _SHOWN_AS.get(tag.name, "")
