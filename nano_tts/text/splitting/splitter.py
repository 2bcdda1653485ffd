"""Splits text into sentences as it arrives.

The scanner decides one character at a time, however the text was delivered, so the way it was cut cannot matter.
Every decision looks at a bounded stretch of text, so time is linear.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import zip_longest
from string import digits

from nano_tts.text.characters import CLOSERS, STAND_INS, SUPERSCRIPTS, fold, fold_character, is_cjk, is_combining
from nano_tts.text.markup.escapes import with_emphasis_marks
from nano_tts.text.markup.hidden import HiddenSpans, Run
from nano_tts.text.markup.markdown import FENCE
from nano_tts.text.markup.pauses import without_pause_tags
from nano_tts.text.markup.speakers import without_tags
from nano_tts.text.splitting import boundaries
from nano_tts.text.splitting.boundaries import CJK_CLAUSE_MARKS, CJK_STOPS, CLAUSE_MARKS, STOPS

_LOOK_BEHIND = 120
_LOOK_AHEAD = 24
# A sentence that will not end is cut at a comma, failing that between words, and at last anywhere. The first three
# limits count letters, not characters, so that wrapping and markup do not move the cut.
_LETTERS_FOR_COMMA = 280
_LETTERS_FOR_SPACE = 400
_LETTERS_FOR_SPACE_IN_NUMBERS = 480
_MAX_CHARACTERS = 1500
_LETTERS_PER_CJK = 3
_MAX_NOTICES = 20

_MARKS = frozenset(STOPS + CJK_STOPS + CLOSERS)
_LAST_CHARACTERS = _MARKS | frozenset(digits + SUPERSCRIPTS)  # A note's number may follow the full stop.
_OPEN_TAG = re.compile(r"\[(?![\d;]+m)[^\[\]]*$|<(?:break|voice|v )[^<>]*$|【\d[^】]*$|\]\([^()]*$", re.IGNORECASE)
# A price holds back the rest of its line, since it might begin a formula.
_SELDOM_MARKUP = re.compile(r"\$(?!\$)|[`~]+$")
# Letters that fold to themselves, or any one character.
_PART = re.compile("(?P<word>[A-Za-zÀ-ÖØ-öø-ÿĀ-ıĹ-ľŁ-ňŌ-žΑ-ΡΣ-ώА-яء-غف-ي가-힣]{1,40})|.", re.DOTALL)
_ITEM_NUMBER = re.compile(r"[\s#>*•]*(?:\d{1,3}|[a-h])\.\)?\**")


class Flush(Enum):
    """Among the parts of a text, it ends a sentence without waiting to see what follows. The text goes on."""

    ALWAYS = auto()
    IF_COMPLETE = auto()  # Only if what is pending ends as a sentence does.


FLUSH = Flush.ALWAYS
"""Yield it among the parts of a text to have all that is pending spoken at once."""
Part = str | Flush | None
"""Of a text that is still being written. None says that no more has been written yet."""


@dataclass(frozen=True)
class Stretch:
    """A stretch of the input as typed. Joined, the stretches are the input."""

    text: str
    shown: str  # The same without its hidden spans, and with each line break as a line feed.
    line: int  # The typed line that it starts on.
    ends_block: bool = False  # It ends a title, an item or a paragraph, with or without punctuation.
    notices: tuple[str, ...] = ()  # Each is given once in a text.
    is_flushed: bool = False  # It ends at a flush, and may be empty.


class _Layout:
    """What the text so far says about the place being read."""

    def __init__(self) -> None:
        self.line = ""  # Up to and including the latest character.
        self.starts_sentence = True  # The line does.
        self.in_code = False
        self.in_list = False
        self._brackets = 0
        self._open_quotes: set[str] = set()

    @property
    def is_quoted(self) -> bool:
        return bool(self._brackets or self._open_quotes)

    def advance(self, char: str, *, in_sentence: bool) -> None:
        if self.line.endswith("\n"):
            self._end_line()
            self.starts_sentence = not in_sentence
        if char in "(（「『《【":
            self._brackets += 1
        elif char in ")）」』》】":
            self._brackets = max(0, self._brackets - 1)
        elif char == '"' or (char == "*" and self.line.endswith("*")):
            self._open_quotes ^= {char}
        if len(self.line) < _MAX_CHARACTERS or char == "\n":
            self.line += char

    def _end_line(self) -> None:
        self.in_code ^= FENCE.match(self.line) is not None
        self.in_list |= self.starts_sentence and boundaries.is_item(self.line)
        if not self.line.strip():
            self.in_list, self._brackets, self._open_quotes = False, 0, set()
        self.line = ""


class _Scanner:
    def __init__(self, *, clauses: bool = False) -> None:
        self._clauses = clauses
        self._layout = _Layout()
        self._hidden = HiddenSpans()
        self._typed: list[str] = []  # Since the last cut,
        self._shown: list[str] = []  # and what is shown of each.
        self._notices: list[str] = []
        self._told = 0  # How many of them have gone with a stretch.
        self._follows_question = False
        self._previous = ""
        self._line = 1
        self._plain = ""  # The same stretch, folded,
        self._typed_ends: list[int] = []  # and where each of its characters ends in `_typed`.
        self._cursor = 0  # No sentence ends in `_plain` before this.
        self._is_waiting = False  # The character at the cursor has been seen, and is still undecided.
        self._letters = 0

    def feed(self, text: str) -> Iterator[Stretch]:
        return self._take(self._hidden.feed(text))

    def flush(self, how: Flush) -> Iterator[Stretch]:
        if how is Flush.IF_COMPLETE and not self._seems_complete():
            return
        yield from self._take(self._hidden.flush())
        yield from self._scan(is_final=True)
        stretch = self._cut(ends_block=False) if self._plain else self._stretch(0, ends_block=False)
        yield replace(stretch, is_flushed=True)

    def finish(self) -> Iterator[Stretch]:
        yield from self._take(self._hidden.finish())
        yield from self._scan(is_final=True)
        if self._typed:
            yield self._stretch(len(self._typed), ends_block=False)

    def _seems_complete(self) -> bool:
        """Markup that is half written must wait for its end, or it would be read out."""
        if (undecided := self._hidden.undecided) and not _SELDOM_MARKUP.match(undecided):
            return False
        pending = (self._plain + with_emphasis_marks(fold(undecided)))[-_LOOK_BEHIND:]
        words = without_tags(without_pause_tags(pending)).rstrip()
        return not _OPEN_TAG.search(pending) and boundaries.seems_complete(words)

    def _take(self, runs: Iterable[Run]) -> Iterator[Stretch]:
        for run in runs:
            if run.notice and run.notice not in self._notices and len(self._notices) < _MAX_NOTICES:
                self._notices.append(run.notice)
            if run.typed != run.shown:
                # A hidden span goes whole with the first character that stands in for it.
                yield from self._add(zip_longest([run.typed], run.shown, fillvalue=""))
                continue
            for part in _PART.finditer(run.typed):
                if not (part["word"] and self._skip(part[0])):
                    yield from self._add(zip(part[0], part[0], strict=True))

    def _add(self, characters: Iterable[tuple[str, str]]) -> Iterator[Stretch]:
        for typed, char in characters:
            self._typed.append(typed)
            self._shown.append("" if (self._previous, typed) == ("\r", "\n") else char.replace("\r", "\n"))
            if self._shown[-1]:
                # A soft hyphen that ends a line shows as a hyphen, and no word ends there.
                plain = "-\n" if self._previous == "\xad" and char in "\r\n" else fold_character(char)
                self._plain += with_emphasis_marks(plain)
                self._typed_ends += [len(self._typed)] * len(plain)
            self._previous = char
            yield from self._scan(is_final=False)

    def _skip(self, word: str) -> bool:
        """Takes plain letters all at once, if no decision can hang on them. Most of any text is such."""
        layout = self._layout
        is_long = self._letters + len(word) >= _LETTERS_FOR_SPACE
        if self._is_waiting or is_long or layout.line.endswith("\n"):
            return False
        if max(self._cursor, len(layout.line)) + len(word) >= _MAX_CHARACTERS:
            return False
        self._typed.append(word)
        self._shown.append(word)
        self._typed_ends += [len(self._typed)] * len(word)
        self._plain += word
        layout.line += word
        self._cursor += len(word)
        self._letters += len(word)
        self._previous = word[-1]
        return True

    def _scan(self, *, is_final: bool) -> Iterator[Stretch]:
        while self._cursor < len(self._plain):
            char = self._plain[self._cursor]
            if not self._is_waiting:
                self._layout.advance(char, in_sentence=self._letters > 0)
            verdicts = self._verdicts(char)
            can_wait = not is_final and len(self._plain) - self._cursor <= _LOOK_AHEAD
            self._is_waiting = can_wait and None in verdicts and True not in verdicts
            if self._is_waiting:
                return
            self._cursor += 1
            if char.isalnum():
                self._letters += _LETTERS_PER_CJK if is_cjk(char) else 1
            if True in verdicts:
                yield self._cut(ends_block=char == "\n" and verdicts[0] is True)

    def _verdicts(self, char: str) -> list[bool | None]:
        """What each rule that applies says about cutting after `char`. A line break's own rule comes first."""
        is_long = self._letters >= _LETTERS_FOR_SPACE or self._cursor >= _MAX_CHARACTERS
        if char.isalnum() and not is_long:
            return []
        layout = self._layout
        before = self._plain[max(0, self._cursor - _LOOK_BEHIND) : self._cursor]
        ahead = self._plain[self._cursor + 1 :]
        wants_clause = self._clauses or self._letters >= _LETTERS_FOR_COMMA
        is_space = char in " \n"

        verdicts: list[bool | None] = []
        ending = before.removesuffix("</voice>")
        if is_space and ending[-1:] in _LAST_CHARACTERS and not _ITEM_NUMBER.fullmatch(self._plain, 0, self._cursor):
            verdicts.append(boundaries.ends_at_space(ending, ahead, follows_question=self._follows_question))
        if char == " " and self._letters > 2:
            verdicts.append(boundaries.starts_next_item(self._plain[: self._cursor], ahead))
        if char in _MARKS:
            verdicts.append(boundaries.ends_without_space(before + char, ahead, is_quoted=layout.is_quoted))
            if not (layout.in_code or layout.line.count("`") % 2 or (char in CLOSERS and layout.is_quoted)):
                verdicts.append(boundaries.ends_at_lost_space(before + char, ahead))
        if wants_clause and is_space and before.endswith(tuple(CLAUSE_MARKS)):
            verdicts.append(boundaries.ends_clause(before, ahead))
        if wants_clause and char in CJK_CLAUSE_MARKS:
            verdicts.append(boundaries.ends_clause(before + char, ahead))
        if is_long:
            verdicts.append(self._can_force_cut(before, char, ahead))
        if any(verdict is not False for verdict in verdicts) and _OPEN_TAG.search(before + char):
            verdicts = [self._cursor >= _MAX_CHARACTERS + _LOOK_BEHIND]
        if char == "\n":
            ends_line = boundaries.ends_at_line_break(
                layout.line[:-1], ahead, starts_sentence=layout.starts_sentence, in_list=layout.in_list
            )
            verdicts.insert(0, layout.in_code or ends_line)
        return verdicts

    def _can_force_cut(self, before: str, char: str, ahead: str) -> bool | None:
        if not ahead:
            return None
        if self._cursor >= _MAX_CHARACTERS:
            return not is_combining(ahead[0]) or self._cursor >= _MAX_CHARACTERS + _LOOK_AHEAD
        if char not in " \n":
            return is_cjk(char) and is_cjk(ahead[0]) and not before[-1].isdigit()
        # A number needs the words around it: "$5 million", "May 5".
        in_number = before[-1].isdigit() or ahead[0].isdigit()
        return before[-1] not in "- " and (not in_number or self._letters >= _LETTERS_FOR_SPACE_IN_NUMBERS)

    def _cut(self, *, ends_block: bool) -> Stretch:
        end = self._typed_ends[self._cursor - 1]
        stretch = self._stretch(end, ends_block=ends_block)
        if ending := self._plain[: self._cursor].rstrip(CLOSERS + " \n"):
            self._follows_question = boundaries.asks_yes_or_no(ending)
        self._plain = self._plain[self._cursor :]
        self._typed_ends = [typed_end - end for typed_end in self._typed_ends[self._cursor :]]
        self._cursor = self._letters = 0
        return stretch

    def _stretch(self, end: int, *, ends_block: bool) -> Stretch:
        notices, self._told = tuple(self._notices[self._told :]), len(self._notices)
        stretch = Stretch("".join(self._typed[:end]), "".join(self._shown[:end]), self._line, ends_block, notices)
        self._line += stretch.text.count("\n")
        del self._typed[:end], self._shown[:end]
        return stretch


def stretches(parts: Iterable[Part], *, clauses: bool = False) -> Iterator[Stretch | None]:
    """Each sentence of the parts, reading no further than is needed to be sure of its end.

    A part that is None is passed on, so that nobody has to block.
    """
    scanner = _Scanner(clauses=clauses)
    for part in parts:
        if isinstance(part, str):
            yield from scanner.feed(well_formed(part))
        else:
            yield from scanner.flush(part) if part else [None]
    yield from scanner.finish()


def well_formed(text: str) -> str:
    """A lone surrogate has no UTF-8 form, so no tokenizer could take it. Only an escape may make a stand-in."""
    return re.sub(f"[\ud800-\udfff{STAND_INS}]", "\ufffd", text)
