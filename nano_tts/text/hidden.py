"""Finds what is typed but not to be spoken: front matter, HTML tags, comments and a model's reasoning.

It holds back whatever may yet turn out to be hidden, so the way that text was cut cannot matter.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nano_tts.text.rules import word_set

_WITH_CONTENT = word_set("think thinking thought thoughts reasoning scratchpad script style head svg template rt")
_BLOCKS = word_set("""
    p div section article header footer main nav aside details summary blockquote pre ul ol li dl dt dd table thead
    tbody tfoot tr caption figure figcaption h1 h2 h3 h4 h5 h6 hr center html body form
""")
_INLINE = word_set("""
    a b i u s q em strong span small big mark code kbd samp var tt cite abbr dfn del ins sub font img picture source
    video audio iframe input button label meta link wbr ruby speak emphasis prosody answer response output
""")
_SHOWN_AS = {**dict.fromkeys(_BLOCKS, "\n\n"), "br": "\n", "td": " | ", "th": " | "}
_FLAGS = "open|hidden|checked|disabled|selected|controls|autoplay|loop|muted|async|defer|required|markdown|html"
# These two see a tag without the insides of its quotes.
_TAG = re.compile(rf"<(/?)([A-Za-z][\w:-]*)((?:\s+(?:[\w:@.-]+ ?= ?[^\s<>]+|(?:{_FLAGS})\b))*)\s*(/?)>")
_TAG_START = re.compile(r"<(?:!-?|/?(?:[A-Za-z][\w:-]*(?:\s+[\w:@.-]++ ?= ?[^\s<>]*+|\s+[A-Za-z][\w:-]*+)*\s*/?)?)")
_DECLARATION = re.compile(r"<(?:![A-Za-z]|\?xml)[^<>]*>?|<\?x?m?")
_MAX_TAG_CHARACTERS = 300
_MAX_QUOTED_CHARACTERS = 2_000_000  # A picture may be in a tag.
_FENCES = ("---", "+++")
_KEY = re.compile(r"[\w\"'.-]+ ?(?::|=)(?:\s|$)")
_YAML_LINE = re.compile(rf"\s|$|#|- |[\[\]]|[\w -]{{1,40}}:(?:\s|$)|{_KEY.pattern}")


class Run(NamedTuple):
    typed: str
    shown: str  # The same, or else nothing or a break.


class HiddenSpans:
    """Joined, the `typed` of its runs are its input."""

    def __init__(self) -> None:
        self._state: Callable[[str], Iterator[Run]] = self._in_front_matter
        self._held: list[str] = []
        self._line = ""  # Of front matter, or else the end of what has been shown of this line.
        self._lines = 0
        self._tag = ""
        self._quote = ""
        self._closer = ""
        self._never_closed: set[str] = set()

    def feed(self, text: str) -> Iterator[Run]:
        start = 0
        while start < len(text):
            if self._state == self._in_text and text[start] != "<":
                end = tag if (tag := text.find("<", start)) >= 0 else len(text)
                yield self._show(text[start:end])
            else:
                end = start + 1
                yield from self._state(text[start])
            start = end

    def finish(self) -> Iterator[Run]:
        while self._held:
            if self._state == self._in_front_matter and self._lines > 1 and self._line.strip() in (*_FENCES, "..."):
                yield self._hide()
            elif self._state != self._in_span:
                yield from self._release()
            elif self._line.rstrip()[-1:].isalnum():
                # An opening tag in mid-sentence that nothing closes was only mentioned.
                self._never_closed.add(self._closer)
                yield from self._release()
            else:
                yield self._hide()

    def _hide(self, shown: str = "") -> Run:
        run = Run("".join(self._held), shown)
        if self._state == self._in_front_matter or "\n" in shown:
            self._line = ""
        self._held, self._state = [], self._in_text
        return run

    def _release(self) -> Iterator[Run]:
        """What was held is text after all, though something hidden may start inside it."""
        if self._state == self._in_front_matter:
            self._line = ""
            yield from self.feed(self._hide().typed)
        else:
            held = self._hide().typed
            yield self._show(held[0])
            yield from self.feed(held[1:])

    def _show(self, text: str) -> Run:
        self._line = re.split("[\r\n]", self._line + text[-4:])[-1][-4:]
        return Run(text, text)

    def _in_text(self, char: str) -> Iterator[Run]:
        if char == "<" and not self._line.endswith(("`", "\\")):
            self._held, self._tag, self._quote, self._state = [char], char, "", self._in_tag
        else:
            yield self._show(char)

    def _in_front_matter(self, char: str) -> Iterator[Run]:
        self._held.append(char)
        if char != "\n":
            self._line = (self._line + char).lstrip("\ufeff")[:_MAX_TAG_CHARACTERS]
            if not self._lines and not any(fence.startswith(self._line.rstrip()) for fence in _FENCES):
                yield from self._release()
            return
        line, self._line = self._line.rstrip(), ""
        if not self._lines and not line and len(self._held) < _MAX_TAG_CHARACTERS:
            return
        self._lines += 1
        if self._lines > 2 and line in (*_FENCES, "..."):
            yield self._hide()
        elif not (line in _FENCES if self._lines == 1 else (_KEY if self._lines == 2 else _YAML_LINE).match(line)):
            yield from self._release()

    def _in_tag(self, char: str) -> Iterator[Run]:
        self._held.append(char)
        if self._quote and char != self._quote:
            if char == "<" or len(self._held) > _MAX_QUOTED_CHARACTERS or self._held[-2:] == ["\n", "\n"]:
                yield from self._release()
            return
        self._quote = char if char in "\"'" and not self._quote and self._tag.rstrip().endswith("=") else ""
        self._tag += char
        if self._tag == "<!--":
            yield from self._open_span("-->")
        elif char == ">":
            yield from self._end_tag()
        elif len(self._tag) > _MAX_TAG_CHARACTERS or not (
            _TAG_START.fullmatch(self._tag) or _DECLARATION.fullmatch(self._tag)
        ):
            yield from self._release()

    def _end_tag(self) -> Iterator[Run]:
        tag = _TAG.fullmatch(self._tag)
        if not tag:
            yield from [self._hide()] if _DECLARATION.fullmatch(self._tag) else self._release()
            return
        is_closing, name, attributes, is_empty = tag[1], tag[2].lower(), tag[3], tag[4]
        if name in _WITH_CONTENT and not (is_closing or is_empty):
            yield from self._open_span(f"</{name}>")
        elif name == "voice" or (name == "break" and not is_closing):  # These are for the planner.
            yield from self._release()
        elif name == "sup":
            yield self._hide("" if is_closing else "^")
        elif name in _SHOWN_AS or name in _INLINE or is_closing or attributes or is_empty or not self._line.strip():
            yield self._hide(_SHOWN_AS.get(name, ""))
        else:  # As in "type <name> here" and List<String>.
            yield from self._release()

    def _open_span(self, closer: str) -> Iterator[Run]:
        if closer in self._never_closed:
            yield from self._release()
        else:
            self._closer, self._state = closer, self._in_span

    def _in_span(self, char: str) -> Iterator[Run]:
        self._held.append(char)
        if char == ">" and "".join(self._held[-len(self._closer) :]).lower() == self._closer:
            yield self._hide(" " if self._line.strip() and self._closer != "</rt>" else "")


def shown(text: str) -> str:
    """A whole text without what is hidden in it."""
    spans = HiddenSpans()
    return "".join(run.shown for runs in (spans.feed(text), spans.finish()) for run in runs)
