"""A piece is one utterance of the model: how one ends, and how sentences are divided and joined to make them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from nano_tts.text.characters import CJK, CJK_MARKS, CLOSERS, has_cjk, has_speech, script_of
from nano_tts.text.markup.pauses import Pause, is_short
from nano_tts.text.markup.turns import Turn
from nano_tts.text.splitting.boundaries import CJK_STOPS, STOPS
from nano_tts.text.splitting.tokens import MAX_TOKENS, CountTokens, divide

_FINAL_MARKS = tuple(STOPS.replace(";", "") + CJK_STOPS)
_DANGLING = " ,;:，、；：،؛·-–—([{（「『《“«"
_FULL_STOPS = {"DEVANAGARI": "।", "BENGALI": "।", "ARMENIAN": "։", "ETHIOPIC": "።"}
_GREEK_QUESTION = re.compile("[\u0370-\u03ff];$")
_UNSPACED = re.compile(f"[{CJK}{CJK_MARKS}]")
_ATOM = re.compile(rf"\d|[^\W\d{CJK}]+|\S")


@dataclass(frozen=True)
class Piece:
    words: str  # Normalised.
    source: str  # The same as it was written, for captions.
    start: int  # About where it begins and ends in the typed text.
    end: int
    language: str | None = None  # None if the text is left as it is.
    turn: Turn | None = None  # None for the request's own voice.
    is_last: bool = False  # Nothing follows. False where that is not known yet.
    precedes_short: bool = False  # The next sentence is too short to be a piece.

    @property
    def text(self) -> str:
        """Exactly what the model gets."""
        return with_final_mark(self.words) if self.language else self.words


def has_final_mark(text: str) -> bool:
    body = text.strip().rstrip(CLOSERS + "”’")
    return body.endswith(_FINAL_MARKS) or _GREEK_QUESTION.search(body) is not None


def with_final_mark(text: str) -> str:
    """The model repeats itself after text with no full stop, and wanders after a dangling comma or colon."""
    text = text.strip()
    body = text.rstrip(CLOSERS)
    if has_final_mark(body):
        return text
    bare, closers = body.rstrip(_DANGLING), text[len(body) :]
    if bare.rstrip(CLOSERS).endswith(_FINAL_MARKS):
        return bare + closers
    letter = next((character for character in reversed(bare) if character.isalpha()), " ")
    stop = "。" if has_cjk(bare[-12:]) else _FULL_STOPS.get(script_of(letter), ".")
    return text + stop if bare == body else bare + stop + closers


def divided(sentence: Piece, count_tokens: CountTokens) -> Iterator[Piece]:
    """A sentence in parts that fit the budget. They keep their outer spaces, so that they can be joined again."""
    words, source = sentence.words, sentence.source
    if sentence.language:
        words, source = _with_gap(words), _with_gap(source)
    alignment = Alignment(words, source)
    counted = (lambda part: count_tokens(with_final_mark(part))) if sentence.language else count_tokens
    # A full stop inside a number that has been spelled out would make two numbers of it.
    spans = [span for span in divide(words, counted, alignment.is_between_typed) if has_speech(words[slice(*span)])]
    cuts = [0, *(alignment.in_source(end) for _, end in spans[:-1]), len(source)]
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
    items: Iterable[Piece | Pause], count_tokens: CountTokens, takes_no_more: Callable[[Piece], bool] | None = None
) -> Iterator[Piece | Pause]:
    """Neighbours joined up to the budget. The first piece takes no more than it must, so that sound starts early.

    `takes_no_more` replaces that rule: it is asked about each piece that could take another sentence.
    """
    bound = _joined(items, count_tokens, lambda piece: piece.precedes_short or is_short(piece.words))
    for item in () if takes_no_more else bound:
        yield item
        if isinstance(item, Piece):
            break
    yield from _joined(bound, count_tokens, lambda piece: not (takes_no_more and takes_no_more(piece)))


def short_ones_joined(items: Iterable[Piece | Pause], count_tokens: CountTokens) -> Iterator[Piece | Pause]:
    """Each sentence alone, but a short one takes the next until it is short no more, or else joins the one before."""
    grown = _joined(items, count_tokens, lambda piece: is_short(piece.words))
    return _joined(grown, count_tokens, lambda piece: piece.precedes_short, lambda piece: is_short(piece.words))


def _joined(
    items: Iterable[Piece | Pause],
    count_tokens: CountTokens,
    takes_next: Callable[[Piece], bool],
    may_be_taken: Callable[[Piece], bool] = lambda _: True,
) -> Iterator[Piece | Pause]:
    held: Piece | None = None
    for item in items:
        if held and isinstance(item, Piece) and item.turn == held.turn and may_be_taken(item):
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


class Alignment:
    """Relates places in normalised text to its source. It compares the two only if it is asked."""

    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source

    def in_source(self, cut: int) -> int:
        """Within a rewritten stretch, it is in proportion."""
        return self._place(cut)[0]

    def is_between_typed(self, cut: int) -> bool:
        """False inside a rewritten stretch."""
        return self._place(cut)[1]

    def _place(self, cut: int) -> tuple[int, bool]:
        if self._text == self._source:
            return cut, True
        return next((self._atoms[at] for at in range(cut, -1, -1) if at in self._atoms), (0, True))

    @cached_property
    def _atoms(self) -> dict[int, tuple[int, bool]]:
        atoms, typed = list(_ATOM.finditer(self._text)), list(_ATOM.finditer(self._source))
        blocks = SequenceMatcher(None, [atom[0] for atom in atoms], [atom[0] for atom in typed]).get_opcodes()
        starts = [atom.start() for atom in typed] + [len(self._source)]
        return {
            atoms[index].start(): (
                starts[low + (high - low) * (index - first) // (last - first)],
                kind == "equal" or index == first,
            )
            for kind, first, last, low, high in blocks
            for index in range(first, last)
        }
