"""Pieces for an engine that does its own cleaning and splitting."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, chain, pairwise

from nano_tts.text.characters import fold, has_speech
from nano_tts.text.gaps import Gaps
from nano_tts.text.markup.escapes import as_harmless, as_written
from nano_tts.text.markup.markdown import strip_markup
from nano_tts.text.markup.pauses import Pause, Structure, split_at_tags, without_pause_tags
from nano_tts.text.markup.turns import Turns
from nano_tts.text.planner import Notice, completed
from nano_tts.text.splitting.pieces import Piece
from nano_tts.text.splitting.sentences import Sentence, sentences
from nano_tts.text.splitting.splitter import Part

_MAX_SOURCE_CHARACTERS = 4000  # A longer piece is a whole text, which no caption shows.


class TypedPlanner:
    """Stands in for `Planner`. A piece is all that one voice says, or where sentences go one by one, a sentence."""

    def __init__(
        self,
        *,
        cast: Mapping[str, str] | None = None,
        normalize: bool = True,
        pack: bool = True,
        gaps: Gaps | None = None,
    ) -> None:
        self._cast = cast
        self._turns = Turns(cast) if normalize or cast else None
        self._structure = Structure()
        self._pack = pack
        self._gaps = gaps or Gaps()
        self._position = 0
        self._notices: list[str] = []

    def plan(self, text: str | Iterable[Part]) -> Iterator[Piece | Pause | Notice | None]:
        if not isinstance(text, str):
            written = sentences(text, "sentence", self._cast)
            items = (item for each in written for item in (self._read(each, False) if each else [None]))
            return completed(items, self._notices, self._gaps)
        found = pairwise(chain(sentences([text], "none" if self._pack else "sentence", self._cast), [None]))
        items = (item for each, following in found if each for item in self._read(each, not following))
        return completed(items, self._notices, self._gaps)

    def plan_sentence(self, sentence: Sentence) -> Iterator[Piece | Pause | Notice | None]:
        return completed(self._read(sentence, is_last=True), self._notices, self._gaps, needs_words=sentence.has_words)

    def _read(self, sentence: Sentence, is_last: bool) -> list[Piece | Pause]:
        typed = "".join(stretch.text for stretch in sentence.stretches)
        start = end = self._position
        self._position += len(typed)
        if not self._turns:
            return [Piece(sentence.text, sentence.text, start, self._position, is_last=is_last)]
        self._notices += (notice for stretch in sentence.stretches for notice in stretch.notices)
        items: list[Piece | Pause] = []
        ends = list(accumulate(len(stretch.text) for stretch in sentence.stretches))
        # An alias or a formula may hold a second sentence, which then has no typed text of its own.
        silent = bisect_right(ends, typed.rindex(sentence.text)) if sentence.text else 0
        shown = [stretch.shown for stretch in sentence.stretches]
        self._structure.skip(fold(leading := "".join(shown[:silent])))
        list(self._turns.split(leading))  # A blank line ends a label's turn.
        for turn, text in self._turns.split("".join(shown[silent:]), typed, sentence.stretches[0].line):
            start, end = end, min(end + len(text), self._position)
            if sentence.has_words and has_speech(without_pause_tags(plain := fold(text))):
                items += filter(None, [self._structure.pause_before(plain)])
                is_long = len(text) > _MAX_SOURCE_CHARACTERS
                source = as_written(text.strip()) if is_long else strip_markup(without_pause_tags(plain))
                items.append(Piece(as_harmless(text).strip(), source, start, end, turn=turn))
            else:
                self._structure.skip(fold(text))
                items += (part for part in split_at_tags(fold(text)) if isinstance(part, Pause))
        if items and isinstance(items[-1], Piece):
            items[-1] = replace(items[-1], end=self._position, is_last=is_last)
        return items
