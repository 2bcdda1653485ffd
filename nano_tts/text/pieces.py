"""A piece is one utterance of the model: how one ends, and how sentences are divided and joined to make them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from nano_tts.text.characters import CJK, CJK_MARKS, CLOSERS, has_cjk, has_speech
from nano_tts.text.pauses import Pause, is_short
from nano_tts.text.tokens import MAX_TOKENS, CountTokens, divide
from nano_tts.text.turns import Turn

_FINAL_MARKS = tuple(".!?。！？؟۔।॥։።")
_DANGLING = " ,;:，、；：،؛·-–—([{（「『《“«"
_FULL_STOPS = {"DEVANAGARI": "।", "BENGALI": "।", "ARMENIAN": "։", "ETHIOPIC": "።"}
_GREEK_QUESTION = re.compile("[\u0370-\u03ff];$")
_UNSPACED = re.compile(f"[{CJK}{CJK_MARKS}]")
_ATOM = re.compile(rf"\d|[^\W\d{CJK}]+|\S")


@dataclass(frozen=True)
class Piece:
    words: str  # Normalised.
    source: str  # The same before normalising, for captions.
    start: int  # About where it begins and ends in the typed text.
    end: int
    language: str | None = None  # None if the text is left as it is.
    turn: Turn | None = None  # None for the request's own voice.
    is_last: bool = False  # Nothing follows. False where that is not known yet.
    precedes_short: bool = False  # The next sentence is too short to go alone.

    @property
    def text(self) -> str:
        """Exactly what the model gets."""
        return with_final_mark(self.words) if self.language else self.words


def with_final_mark(text: str) -> str:
    """The model repeats itself after text with no full stop, and wanders after a dangling comma or colon."""
    text = text.strip()
    body = text.rstrip(CLOSERS)
    if body.endswith(_FINAL_MARKS) or _GREEK_QUESTION.search(body):
        return text
    bare, closers = body.rstrip(_DANGLING), text[len(body) :]
    if bare.rstrip(CLOSERS).endswith(_FINAL_MARKS):
        return bare + closers
    letter = next((character for character in reversed(bare) if character.isalpha()), " ")
    stop = "。" if has_cjk(bare[-12:]) else _FULL_STOPS.get(unicodedata.name(letter, "?").split()[0], ".")
    return text + stop if bare == body else bare + stop + closers


def divided(sentence: Piece, count_tokens: CountTokens) -> Iterator[Piece]:
    """A sentence in parts that fit the budget. They keep their outer spaces, so that they can be joined again."""
    words, source = sentence.words, sentence.source
    if sentence.language:
        words, source = _with_gap(words), _with_gap(source)
    found = divide(words, lambda part: count_tokens(with_final_mark(part) if sentence.language else part))
    spans = [(start, end) for start, end in found if has_speech(words[start:end])]
    cuts = [0, *_align(words, source, [end for _, end in spans[:-1]]), len(source)]
    typed = [sentence.start + (sentence.end - sentence.start) * cut // len(source) for cut in cuts]
    for index, (start, end) in enumerate(spans):
        is_final = index == len(spans) - 1
        yield replace(
            sentence,
            words=words[start:end],
            source=source[cuts[index] : cuts[index + 1]],
            start=typed[index],
            end=typed[index + 1],
            is_last=sentence.is_last and is_final,
            precedes_short=sentence.precedes_short and is_final,
        )


def packed(
    items: Iterable[Piece | Pause], count_tokens: CountTokens, goes_alone: Callable[[Piece], bool] | None = None
) -> Iterator[Piece | Pause]:
    """Neighbours joined up to the budget. The first piece takes no more than it must, so that sound starts early.

    `goes_alone`, which is shown each piece that could take more, says instead which do not.
    """
    bound = _joined(items, count_tokens, lambda piece: piece.precedes_short or is_short(piece.words))
    for item in () if goes_alone else bound:
        yield item
        if isinstance(item, Piece):
            break
    yield from _joined(bound, count_tokens, lambda piece: not (goes_alone and goes_alone(piece)))


def _joined(
    items: Iterable[Piece | Pause], count_tokens: CountTokens, takes_next: Callable[[Piece], bool]
) -> Iterator[Piece | Pause]:
    held: Piece | None = None
    for item in items:
        if held and isinstance(item, Piece) and item.turn == held.turn:
            words, source = held.words + item.words, held.source + item.source
            both = replace(item, words=words, source=source, start=held.start, language=held.language)
            if count_tokens(both.text.strip()) <= MAX_TOKENS:
                held, item = None, both
        if held:
            yield held
        held = item if isinstance(item, Piece) and takes_next(item) else None
        if held is None:
            yield item
    if held:
        yield held


def _with_gap(sentence: str) -> str:
    """Adds what goes between a sentence and the next: a space, except in Chinese and Japanese."""
    return sentence if _UNSPACED.match(sentence.rstrip('"')[-1:]) else sentence + " "


def _align(text: str, source: str, cuts: list[int]) -> list[int]:
    """Where each cut in normalised text falls in its source. Within a rewritten stretch, it is in proportion."""
    if text == source or not cuts:
        return cuts
    atoms, source_atoms = list(_ATOM.finditer(text)), list(_ATOM.finditer(source))
    blocks = SequenceMatcher(None, [atom[0] for atom in atoms], [atom[0] for atom in source_atoms]).get_opcodes()
    source_starts = [atom.start() for atom in source_atoms] + [len(source)]
    source_start_at = {
        atoms[index].start(): source_starts[low + (high - low) * (index - first) // (last - first)]
        for _, first, last, low, high in blocks
        for index in range(first, last)
    }
    return [next((source_start_at[at] for at in range(cut, -1, -1) if at in source_start_at), 0) for cut in cuts]
