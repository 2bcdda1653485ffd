"""Pieces for an engine that does its own cleaning and splitting."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, chain, pairwise

from nano_tts.text.characters import fold, has_speech
from nano_tts.text.markup import strip_markup
from nano_tts.text.pauses import Pause, Structure, split_at_tags, without_tags
from nano_tts.text.pieces import Piece
from nano_tts.text.planner import with_pauses
from nano_tts.text.sentences import Sentence, sentences
from nano_tts.text.turns import Turns

_MAX_SOURCE_CHARACTERS = 4000  # A longer piece is a whole text, which no caption shows.


class TypedPlanner:
    """Stands in for `Planner`. A piece is all that one voice says, or where sentences go one by one, a sentence."""

    def __init__(self, *, cast: Mapping[str, str] | None = None, normalize: bool = True, pack: bool = True) -> None:
        self._cast = cast
        self._turns = Turns(cast) if normalize else None
        self._structure = Structure()
        self._pack = pack
        self._position = 0

    def plan(self, text: str | Iterable[str | None]) -> Iterator[Piece | Pause | None]:
        if not isinstance(text, str):
            written = sentences(text, "sentence", self._cast)
            return with_pauses(item for each in written for item in (self._read(each, False) if each else [None]))
        found = pairwise(chain(sentences([text], "none" if self._pack else "sentence", self._cast), [None]))
        return with_pauses(item for each, following in found if each for item in self._read(each, not following))

    def plan_sentence(self, sentence: Sentence) -> Iterator[Piece | Pause | None]:
        items = self._read(sentence, is_last=True)
        return with_pauses(items) if sentence.has_words else iter(items)

    def _read(self, sentence: Sentence, is_last: bool) -> list[Piece | Pause]:
        typed = "".join(stretch.text for stretch in sentence.stretches)
        start, self._position = self._position, self._position + len(typed)
        if not self._turns:
            return [Piece(sentence.text, sentence.text, start, self._position, is_last=is_last)]
        items: list[Piece | Pause] = []
        ends = list(accumulate(len(stretch.text) for stretch in sentence.stretches))
        silent = bisect_right(ends, typed.rindex(sentence.text))
        shown = [stretch.shown for stretch in sentence.stretches]
        self._structure.skip(fold("".join(shown[:silent])))
        for turn, text in self._turns.split("".join(shown[silent:]), typed, sentence.stretches[0].line):
            start = min(start + len(text), self._position)
            if sentence.has_words and has_speech(without_tags(plain := fold(text))):
                items += filter(None, [self._structure.pause_before(plain)])
                source = text.strip() if len(text) > _MAX_SOURCE_CHARACTERS else strip_markup(without_tags(plain))
                items.append(Piece(text.strip(), source, start - len(text), start, turn=turn))
            else:
                self._structure.skip(fold(text))
                items += (part for part in split_at_tags(fold(text)) if isinstance(part, Pause))
        if items and isinstance(items[-1], Piece):
            items[-1] = replace(items[-1], end=self._position, is_last=is_last)
        return items
