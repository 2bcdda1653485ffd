"""Finds what is typed but not spoken as typed: front matter, tags, a chat model's marks, formulas, struck-out text.

It holds back whatever may yet turn out to be one of these, so the way that text was cut cannot matter. It also reads
backslash escapes and follows code, since a mark in either opens nothing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nano_tts.text.characters import has_speech, is_cjk
from nano_tts.text.markup import chat, formulas, ssml, tags
from nano_tts.text.markup.escapes import stand_in
from nano_tts.text.markup.tags import Block, Tag

_LOOK_BEHIND = 64
_RETRY_GROWTH = 64  # What is held is looked at again once it has grown by one part in this many, to keep time linear.
_OPENER = re.compile(r"[<\[\\$`~◁]")

# The patterns for `_peek` match every beginning of what they are for.
_FIRST_FENCE = re.compile(r"\ufeff?\s{0,300}+[-+]{0,3}+[ \t\r]*+")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_TWO_CHARACTERS = re.compile(r"..?", re.DOTALL)
_BACKTICKS = re.compile(r"(`{3,}+()|`++)(?(2)[^`\n]{0,300}+)")
_TILDES = re.compile(r"(~{3,}+()|~++)(?(2)[^`~\n]{0,300}+(?:\n[ \r]{0,40}+)?)")
_TO_BACKTICK = re.compile(r"[^`\n]{0,300}+")
_BRACKETED_NUMBER = re.compile(r".(\d{0,2}+)\]?")
_STRUCK = re.compile(r"~~((?:[^~\n]|~(?!~)|\n(?![ \r]*\n)){0,2000}+)(?:~~)?")
_DECLARATION = re.compile(r"<(?:(?:![A-Za-z]|\?xml)[^<>]{0,300}+|!-{0,2}|\?x?m?)")

_KEY = r"[\w\"'.-]++ ?[:=]\s"
_METADATA = re.compile(rf"(?={_KEY}).*\n(?:(?=\s|#|- |[\[\]]|[\w -]{{1,40}}:\s|{_KEY}).*\n)*+")
# After a word, as in "Bye~~", tildes are a tone of voice. Chinese sets no space before a price.
_MAY_BE_STRUCK = re.compile(r"[\s(\[*_\"“>|（：，、]~~[^\s~]|[^ -~]~~[\d$¥￥]")
_COMMENT = Block(re.compile("-->"))


class Run(NamedTuple):
    typed: str
    shown: str  # The same, or else what is read in its place.
    notice: str | None = None  # What the writer may not expect of it.


class _Undecided(Exception):
    """More text must come first: `closer`, if that is known."""

    def __init__(self, closer: re.Pattern[str] | None = None) -> None:
        self.closer = closer


class HiddenSpans:
    """Joined, the `typed` of its runs are its input."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._held_end = ""
        self._missing = 0  # Characters to wait for,
        self._awaited: re.Pattern[str] | None = None  # or the end of a block.
        self._text = ""
        self._is_final = self._is_flushing = False
        self._is_at_start = True
        self._has_words = False
        self._before = "\n"  # The end of what has been shown.
        self._fence = ""  # The marks that opened a block of code,
        self._backticks = ""  # or code within this line.
        self._in_ssml = False
        self._menu_items = 0
        self._never_closed: set[re.Pattern[str]] = set()

    def feed(self, text: str) -> Iterator[Run]:
        self._held.append(text)
        self._missing -= len(text)
        recent = self._held_end + text
        self._held_end = recent[-_LOOK_BEHIND:]
        if self._awaited.search(recent) if self._awaited else self._missing <= 0:
            yield from self._read()

    @property
    def undecided(self) -> str:
        """What is held back, unless that is a block which waits for its end."""
        return "" if self._awaited else "".join(self._held)

    def flush(self) -> Iterator[Run]:
        """Decide as if the text ended here, but leave a block open: it may be a model's thoughts."""
        self._is_flushing = True
        yield from () if self._awaited else self._read()
        self._is_flushing = False

    def finish(self) -> Iterator[Run]:
        self._is_final = True
        return self._read()

    def _read(self) -> Iterator[Run]:
        self._text, at = "".join(self._held), 0
        self._held, self._missing, self._awaited = [], 0, None
        while at < len(self._text):
            try:
                run = (self._is_at_start and self._front_matter()) or self._next(at)
            except _Undecided as undecided:
                self._held, self._awaited = [self._text[at:]], undecided.closer
                self._missing = (len(self._text) - at) // _RETRY_GROWTH
                return
            at += len(run.typed)
            self._is_at_start = False
            self._has_words = self._has_words or has_speech(run.shown)
            self._before = (self._before + run.shown[-_LOOK_BEHIND:])[-_LOOK_BEHIND:]
            if self._backticks and "\n" in run.shown:
                self._backticks = ""
            yield run

    def _next(self, at: int) -> Run:
        opener = _OPENER.search(self._text, at)
        if not opener or opener.start() > at:
            return self._as_typed(at, opener.start() if opener else len(self._text))
        mark = opener[0]
        if mark in "`~":
            return self._backtick(at) if mark == "`" else self._tilde(at)
        if self._is_code(at):
            run = self._escape(at) if mark == "\\" else self._in_code(at)
        elif mark in "$\\":
            run = self._formula(at) or self._escape(at)
        else:
            run = self._token(at) or (self._angle(at) if mark == "<" else self._menu_item(at))
        return run or self._as_typed(at, at + 1)

    def _peek(self, pattern: re.Pattern[str], at: int) -> tuple[re.Match[str], str]:
        """The match, once no more text can lengthen it, and the character after it."""
        found = pattern.match(self._text, at)
        assert found
        if found.end() == len(self._text) and not (self._is_final or self._is_flushing):
            raise _Undecided
        return found, self._text[found.end() : found.end() + 1]

    def _as_typed(self, start: int, end: int) -> Run:
        return Run(typed := self._text[start:end], typed)

    def _left_out(self, start: int, end: int) -> Run:
        """A space stands in for it, so that the words on either side stay two."""
        return Run(self._text[start:end], "" if self._before[-1].isspace() else " ")

    @property
    def _starts_line(self) -> bool:
        return self._before.rstrip(" \t>\ufeff")[-1:] in "\r\n"

    @property
    def _is_in_sentence(self) -> bool:
        return self._before.rstrip(" \t")[-1:].isalnum()

    def _front_matter(self) -> Run | None:
        fence, following = self._peek(_FIRST_FENCE, 0)
        if following != "\n" or fence[0].strip("\ufeff \t\r\n") not in ("---", "+++"):
            return None
        metadata = _METADATA.match(self._text, fence.end() + 1)
        last, _ = self._peek(_REST_OF_LINE, metadata.end() if metadata else fence.end() + 1)
        return Run(self._text[: last.end() + 1], "") if metadata and last[0].strip() in ("---", "+++", "...") else None

    def _escape(self, at: int) -> Run | None:
        if self._text[at] != "\\":
            return None
        if at + 1 == len(self._text) and not self._is_final:
            raise _Undecided
        literal = stand_in(self._text[at + 1 : at + 2] or " ")
        return Run(self._text[at : at + 2], literal) if literal else None

    def _backtick(self, at: int) -> Run:
        line, following = self._peek(_BACKTICKS, at)
        marks = line[1]
        if len(marks) < 3 or not self._starts_line or following == "`":
            self._backticks = "" if marks == self._backticks else self._backticks or marks
        elif not self._fence and (block := chat.fenced_block(line[0][len(marks) :].strip())):
            return self._block(at, line.end(), block) or self._as_typed(at, line.end())
        else:
            self._pass_fence(marks)
        return self._as_typed(at, line.end(1))

    def _tilde(self, at: int) -> Run:
        line, following = self._peek(_TILDES, at)
        marks = line[1]
        if len(marks) == 2 and _MAY_BE_STRUCK.match(self._before[-1] + marks + following) and not self._is_code(at):
            struck, _ = self._peek(_STRUCK, at)
            if struck.end() > struck.end(1) and not struck[1][-1:].isspace():
                return Run(struck[0], "")
        # Before a blank line, they are a break between scenes.
        elif self._starts_line and "\n" in line[0] and (self._fence or following != "\n"):
            self._pass_fence(marks)
        return self._as_typed(at, line.end(1))

    def _pass_fence(self, marks: str) -> None:
        self._fence = marks if not self._fence else "" if marks.startswith(self._fence) else self._fence

    def _is_code(self, at: int) -> bool:
        return bool(self._fence or (self._backticks and self._peek(_TO_BACKTICK, at)[1] == "`"))

    def _in_code(self, at: int) -> Run | None:
        """A bracket that could open a tag is read as an escaped one."""
        pair = self._peek(_TWO_CHARACTERS, at)[0][0]
        return Run(pair[0], stand_in(pair[0]) or "") if re.match(r"<[A-Za-z/!|]|\[[A-Za-z ]", pair) else None

    def _formula(self, at: int) -> Run | None:
        found, following = self._peek(formulas.EXTENT, at)
        plain = formulas.read_formula(found[0], self._before, following)
        return None if plain is None else Run(found[0], plain)

    def _token(self, at: int) -> Run | None:
        found, following = self._peek(chat.TOKEN_EXTENT, at)
        if not (name := chat.token_name(found[0] + following)):
            return None
        end = found.end() + 1
        if name in chat.BEFORE_HEADER:
            header, _ = self._peek(chat.HEADER_EXTENT, end)
            name, end = f"{name} {header[0]}", header.end() if header[0] in chat.HEADERS else end
        if not (block := chat.token_block(name)):
            return self._left_out(at, end)
        # A story may have a word in square brackets, but does not open with one.
        return self._block(at, end, block, may_be_cut_off=self._text[at] != "[" or not self._has_words)

    def _menu_item(self, at: int) -> Run | None:
        """Lines that count from [1], after a colon or a question, are a numbered list. Other such marks are notes'."""
        found, following = self._peek(_BRACKETED_NUMBER, at)
        if not (self._starts_line and found[0].endswith("]") and following == " "):
            return None
        is_first = found[1] == "1" and self._before.rstrip().endswith((":", "?"))
        if not (is_first or (self._menu_items and found[1] == str(self._menu_items + 1))):
            return None
        self._menu_items = int(found[1])
        return Run(found[0], f"{found[1]}.")

    def _angle(self, at: int) -> Run | None:
        if self._text.startswith(("<!", "<?"), at):
            found, following = self._peek(_DECLARATION, at)
            if found[0] == "<!--":
                return self._block(at, found.end(), _COMMENT) or Run(found[0], " ")
            return Run(found[0] + ">", "") if following == ">" and len(found[0]) > 3 else None
        found, following = self._peek(tags.EXTENT, at)
        tag = Tag.parse(found[0] + ">") if following == ">" and self._before[-1] != "<" else None
        return self._tag(at, tag) if tag else None

    def _tag(self, at: int, tag: Tag) -> Run | None:
        end = at + len(tag.typed)
        if tag.name == "details" and tag.opens:
            block = chat.details_block(tag, self._peek(chat.SUMMARY_EXTENT, end)[0][0])
        else:
            is_struck = not self._in_ssml and (self._is_in_sentence or self._before.rstrip(" ").endswith((",", ":")))
            block = (chat.tag_block(tag) or tags.block(tag, is_struck=is_struck)) if tag.opens else None
        if block:
            # In mid-sentence a tag is only mentioned, and with a capital, as in <Reasoning>, it is a story's word.
            return self._block(at, end, block, may_be_cut_off=not (self._is_in_sentence or tag.is_word))
        if tag.opens and ssml.replaces_content(tag):
            content, following = self._peek(ssml.CONTENT_EXTENT, end)
            if following == ">" and content[2].lower() == f"</{tag.name}":
                return Run(self._text[at : content.end() + 1], *ssml.read_content(tag, content[1]))
        if tag.name == "speak" and not tag.is_word:
            self._in_ssml = tag.opens
        if tag.name == "s":
            last = self._before.rstrip()[-1:]
            return Run(tag.typed, "。" if is_cjk(last) else ". " if last.isalnum() or last == "%" else " ")
        notice = ssml.notice(tag, in_ssml=self._in_ssml)
        shown = "" if notice else ssml.for_planner(tag) or tags.shown(tag, self._before)
        return None if shown is None else Run(tag.typed, shown, notice)

    def _block(self, start: int, inside: int, block: Block, *, may_be_cut_off: bool = True) -> Run | None:
        """What nothing closes is text, unless it is a model's own and the model was cut off."""
        if block.closer not in self._never_closed and (closer := block.closer.search(self._text, inside)):
            run = self._left_out(start, closer.end())
            return run._replace(shown="") if block.is_within_word else run
        if not self._is_final:
            raise _Undecided(block.closer)
        self._never_closed.add(block.closer)
        if not (block.holds and may_be_cut_off):
            return None
        return Run(self._text[start:], "", chat.cut_off(self._text[start:inside], self._text[inside:], block))


def shown(text: str) -> str:
    """A whole text without what is hidden in it."""
    spans = HiddenSpans()
    return "".join(run.shown for run in spans.feed(text)) + "".join(run.shown for run in spans.finish())


def shown_so_far(opening: str) -> str:
    """The same for the start of a text, whose blocks may be closed later."""
    return "".join(run.shown for run in HiddenSpans().feed(opening))
