"""Which voice speaks each part of a text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from nano_tts.text.characters import fold, has_speech
from nano_tts.text.markup.escapes import as_written, with_emphasis_marks
from nano_tts.text.markup.hidden import shown
from nano_tts.text.markup.speakers import FIRST_PERSON, OWN_VOICE, TAG, UNKNOWN, label_of, label_pattern, name_key
from nano_tts.text.rules import LINE, any_of

_MAY_HAVE_TAG = re.compile(r"[\[<［＜]\W{0,3}(?i:voice)")
_ENDS_SENTENCE = re.compile(r"[.!?…。！？؟][\W_]*$|[—\"”)\]]\s*$")
_NARRATOR = "narrator"


@dataclass(frozen=True)
class Turn:
    """A voice that the text asks for, the line on which it does, and the member of the cast whose voice it is."""

    voice: str
    line: int = field(compare=False)
    speaker: str | None = None


@dataclass
class _Speech:
    """What follows a label, up to the end of its line or paragraph."""

    depth: int  # Of its turn, among those that are open.
    has_words: bool = False
    fills_paragraph: bool = False


class Turns:
    """Takes all of a text, a stretch at a time. `cast` gives the voice for each name in a label or a tag."""

    def __init__(self, cast: Mapping[str, str] | None = None) -> None:
        self._cast = {name_key(name): (name, voice) for name, voice in (cast or {}).items()}
        self._voices = {name_key(voice) for _, voice in self._cast.values()} - {OWN_VOICE}
        names = any_of({*self._cast, *cast, _NARRATOR} if cast else [])  # As typed too, since "İ" is two in lower case.
        self._label = label_pattern(names.replace(r"\ ", r"[^\S\n]+").replace("'", "['’]"))
        self._open: list[Turn | None] = [None]  # None is the request's own voice.
        self._speech: _Speech | None = None
        self._line_end = ""  # The end of the line so far,
        self._follows_sentence = True  # and whether the one before it ended a sentence.
        self._is_wrapped = False  # A speech has run on over a line break, so that others may.

    def split(self, text: str, typed: str = "", line: int = 1) -> Iterator[tuple[Turn | None, str]]:
        """The text without its tags and labels, and who speaks each part.

        Lines are counted in `typed`, which begins on `line` and still has its hidden spans.
        """
        start = counted = 0
        folded = None
        for begin, end, mark in self._marks(with_emphasis_marks(text)):
            if mark or begin > start:
                yield self._open[-1], text[start:begin]
            start = end
            if not mark:
                self._end_speech()
                continue
            folded = fold(typed) if folded is None else folded
            if (found := folded.find(mark[0].strip(), counted)) >= 0:
                line, counted = line + folded.count("\n", counted, found), found + 1
            self._follow(mark, line)
        yield self._open[-1], text[start:]

    def _marks(self, text: str) -> Iterator[tuple[int, int, re.Match[str] | None]]:
        """Where each tag and label is, and with None, where a label's speech ends."""
        for found in LINE.finditer(text):
            start, end = found.span()
            if not self._line_end.strip():
                if (label := self._label.match(text, start, end)) and self._is_known(label):
                    yield start, label.end(), label
                    start, self._line_end = label.end(), label[0]
                elif self._speech and self._ends_before(found[0], self._speech):
                    yield start, start, None
            yield from ((*tag.span(), tag) for tag in TAG.finditer(text, start, end))
            words = TAG.sub("", text[start:end])
            self._line_end = (self._line_end + words)[-24:] if words.strip() else self._line_end
            if self._speech:
                self._speech.has_words |= has_speech(words)
                self._speech.fills_paragraph |= words.endswith("\n") and not self._speech.has_words
            if words.endswith("\n"):
                self._follows_sentence, self._line_end = bool(_ENDS_SENTENCE.search(self._line_end)), ""

    def _is_known(self, label: re.Match[str]) -> bool:
        """A pattern that ignores case takes more letters as equal than `name_key` does."""
        return not label["name"] or (key := name_key(label["name"])) in self._cast or key == _NARRATOR

    def _ends_before(self, line: str, speech: _Speech) -> bool:
        if not line.strip():
            return speech.has_words and line.endswith("\n")
        if not speech.has_words or speech.fills_paragraph:
            return self._follows_sentence and label_of(line) is not None
        if label_of(line):
            return self._follows_sentence or not self._is_wrapped
        self._is_wrapped |= not self._follows_sentence
        return not self._is_wrapped

    def _end_speech(self) -> None:
        if self._speech:
            del self._open[self._speech.depth]
        self._speech = None

    def _follow(self, mark: re.Match[str], line: int) -> None:
        if mark.re is not TAG:
            self._end_speech()
            self._speech = _Speech(len(self._open))
            self._open.append(self._member(mark["name"] or mark["unspoken"], line))
        elif mark["named"]:
            self._open.append(self._named(mark["named"].strip(), line))
        else:
            if self._speech and self._speech.depth == len(self._open) - 1:
                self._end_speech()
            if mark["closing"]:
                self._open = self._open[:-1] or [None]
                return
            # A character may have a voice's name. If the cast uses that voice, this form of tag still means the voice.
            name = as_written(mark["bracketed"].strip())
            self._open[-1] = Turn(name, line) if name_key(name) in self._voices else self._named(name, line)

    def _named(self, name: str, line: int) -> Turn | None:
        is_member = name_key(name) in self._cast or name in (UNKNOWN, FIRST_PERSON, OWN_VOICE)
        return self._member(name, line) if is_member else Turn(name, line)

    def _member(self, name: str, line: int) -> Turn | None:
        speaker, voice = self._cast.get(name_key(name), (None, OWN_VOICE))
        return None if voice == OWN_VOICE else Turn(voice, line, speaker)


def turns_in(text: str, cast: Mapping[str, str] | None = None) -> list[Turn]:
    """The first turn of each speaker and voice that a whole text asks for."""
    if not cast and not _MAY_HAVE_TAG.search(text):
        return []
    return list(dict.fromkeys(turn for turn, _ in Turns(cast).split(fold(shown(text)), text) if turn))
