"""Pieces for an engine that does its own cleaning and splitting."""

from collections.abc import Iterable, Iterator
from itertools import chain

from nano_tts.errors import InvalidRequest
from nano_tts.text.pauses import Pause, pause_after
from nano_tts.text.planner import Piece
from nano_tts.text.splitter import SentenceSplitter


def plan_as_typed(text: str | Iterable[str], *, pack: bool = True) -> Iterator[Piece | Pause]:
    """One piece for a whole string. Without `pack`, or for text that is still being written, one for each sentence."""
    is_whole = pack and isinstance(text, str)
    splitter = SentenceSplitter("none" if is_whole else "sentence")
    characters, previous = 0, None
    for part in chain([text] if isinstance(text, str) else text, [None]):
        for sentence in splitter.finish() if part is None else splitter.feed(part):
            if previous:
                yield pause_after(previous)
            characters, previous = characters + len(sentence), sentence
            yield Piece(sentence, sentence, characters, is_last=is_whole)
    if not previous:
        raise InvalidRequest("There is nothing to say. Type some words.", param="input")
