"""The pause between two pieces where no tag gives one: the usual one, or the user's."""

import re

from nano_tts.text.characters import CLOSERS
from nano_tts.text.markup.pauses import PARAGRAPH, Pause, pause_after
from nano_tts.text.splitting.pieces import Piece, has_final_mark

_FIRST_LETTER = re.compile(r"\W*(.?)", re.DOTALL)


class Gaps:
    """For one text. A pause that the user chose is explicit, as a tag's is: speed does not change it."""

    def __init__(self, sentence_seconds: float | None = None, paragraph_seconds: float | None = None) -> None:
        self._sentence_seconds, self._paragraph_seconds = sentence_seconds, paragraph_seconds
        self._previous: Piece | None = None

    def before(self, item: Piece | Pause, *, is_opening: bool) -> list[Pause]:
        """Call it for every item. One that `is_opening` a sentence which is sent alone gets no pause but the user's."""
        previous, self._previous = self._previous, item if isinstance(item, Piece) else None
        if not (previous and isinstance(item, Piece)):
            return []
        if self._sentence_seconds is not None and _is_between_sentences(previous, item):
            return [Pause(self._sentence_seconds, explicit=True)]
        return [] if is_opening else [pause_after(previous.words)]

    def lengthened(self, pause: Pause) -> Pause:
        """The pause at a paragraph, a heading or a scene break. By default it is no shorter than a lesser one."""
        if pause.explicit:
            return pause
        if pause == PARAGRAPH and self._paragraph_seconds is not None:
            return Pause(self._paragraph_seconds, explicit=True)
        chosen = max(self._sentence_seconds or 0, self._paragraph_seconds or 0)
        return Pause(chosen, explicit=True) if chosen > pause.seconds else pause


def _is_between_sentences(before: Piece, after: Piece) -> bool:
    """A piece may also end at a comma, or where the voice changes, as in '"Stop!" she said.'"""
    first = _FIRST_LETTER.match(after.source)  # As typed, since a number is spelled out in lower case.
    may_go_on = before.turn != after.turn or before.source.endswith(tuple(CLOSERS))
    return has_final_mark(before.words) and not (may_go_on and first and first[1].islower())
