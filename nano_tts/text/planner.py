"""Turns text into the pieces that the model speaks and the pauses between them.

Each stage is a generator, so the first piece is ready before the rest of the text has been looked at.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import chain, pairwise

from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import CJK, CJK_MARKS, fold, has_speech
from nano_tts.text.language import check_language, detect_language
from nano_tts.text.markup import strip_markup, with_full_stop
from nano_tts.text.normalizer import normalize_sentence
from nano_tts.text.pauses import Pause, check_tags, pause_after, split_at_tags
from nano_tts.text.pronunciations import Pronunciations
from nano_tts.text.splitter import segments
from nano_tts.text.tokens import MAX_FIRST_TOKENS, MAX_TOKENS, CountTokens, divide, estimate_tokens

_MAX_PIECE_CHARACTERS = 4000  # Longer text is over any budget, and is not worth counting.
_OPENING_CHARACTERS = 400
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNSPACED = re.compile(f"[{CJK}{CJK_MARKS}]")
_ATOM = re.compile(rf"\d|[^\W\d{CJK}]+|\S")


@dataclass(frozen=True)
class Piece:
    """One utterance of the model."""

    text: str  # Exactly what the model gets.
    source: str  # Its words before normalising, for subtitles.
    source_end: int  # About how many characters of the input have been spoken after it.
    is_last: bool  # Nothing follows. False where that is not known yet.


@dataclass(frozen=True)
class _Sentence:
    text: str
    source: str
    start: int
    end: int
    language: str | None  # None leaves the text as it is.
    is_last: bool = False


def plan(
    text: str | Iterable[str],
    *,
    count_tokens: CountTokens = estimate_tokens,
    language: str | None = None,
    pronunciations: Mapping[str, str] | None = None,
    normalize: bool = True,
    pack: bool = True,
) -> Iterator[Piece | Pause]:
    """The pieces and pauses of a text, in order. Raises InvalidRequest if there is nothing to say.

    An iterable is text still being written: each sentence comes out once its end is certain. With `pack`, a whole
    text's sentences after the first share pieces up to the token budget. Without `normalize`, text is only split.
    """
    language = check_language(language or "auto")
    readings = Pronunciations(pronunciations or {})
    is_whole = isinstance(text, str)
    # A lone surrogate has no UTF-8 form, so no tokenizer could take it.
    chunks = (_SURROGATE.sub("\ufffd", chunk) for chunk in ([text] if isinstance(text, str) else text))
    likely_language = "en"
    if is_whole:
        whole = next(chunks)
        if normalize:
            # A title or a date often has no clue of its own, and no sentence before it to follow.
            likely_language = detect_language(whole[:_OPENING_CHARACTERS])
            check_tags(whole)  # Before any sound, while an error can still be a clean refusal.
        elif _is_one_piece(whole, count_tokens, pack=pack):
            yield Piece(whole, whole, len(whole), is_last=True)
            return
        chunks = (chunk for chunk in [whole.rstrip()])

    sentences = _cleaned(chunks, language, likely_language, readings) if normalize else _untouched(chunks)
    pieces = _divided(_mark_last(sentences) if is_whole else sentences, count_tokens)
    for item in _with_pauses(_packed(pieces, count_tokens) if pack and is_whole else pieces):
        if isinstance(item, Piece):
            source_end = len(whole) if item.is_last else item.source_end
            item = Piece(item.text.strip(), item.source.strip(), source_end, item.is_last)
        yield item


def warm_up() -> None:
    """Loads the normaliser and compiles the rules now, so that the first request does not wait for them."""
    list(plan("It was 1999. 现在是2点。"))


def _is_one_piece(text: str, count_tokens: CountTokens, *, pack: bool) -> bool:
    if len(text) > _MAX_PIECE_CHARACTERS or not has_speech(text) or count_tokens(text) > MAX_TOKENS:
        return False
    return pack or len(list(_untouched([text]))) == 1


def _untouched(chunks: Iterable[str]) -> Iterator[_Sentence]:
    start, held = 0, []
    for segment in segments(chunks):
        held.append(segment.text)
        if has_speech(segment.text):
            text = "".join(held)
            yield _Sentence(text, text, start, start + len(text), language=None)
            start, held = start + len(text), []


def _cleaned(
    chunks: Iterable[str], language: str, likely_language: str, readings: Pronunciations
) -> Iterator[_Sentence | Pause]:
    end, detected = 0, likely_language
    for segment in segments(chunks):
        start, end = end, end + len(segment.text)
        parts = list(split_at_tags(fold(segment.text)))
        for index, part in enumerate(parts, start=1):
            if isinstance(part, Pause):
                yield part
                continue
            is_final = index == len(parts)
            part_end = end if is_final else min(end, start + len(part))
            source = strip_markup(part)
            if segment.ends_block and is_final:
                source = with_full_stop(source)
            if has_speech(source) and has_speech(text := readings.apply(source)):
                detected = detect_language(source, detected) if language == "auto" else language
                yield _Sentence(text, source, start, part_end, detected)
            start = part_end


def _mark_last(items: Iterable[_Sentence | Pause]) -> Iterator[_Sentence | Pause]:
    for item, following in pairwise(chain(items, [None])):
        assert item is not None
        yield replace(item, is_last=True) if following is None and isinstance(item, _Sentence) else item


def _divided(items: Iterable[_Sentence | Pause], count_tokens: CountTokens) -> Iterator[Piece | Pause]:
    """Normalises each sentence, and divides it if it is then over the budget. Pieces keep their outer spaces."""
    budget = MAX_FIRST_TOKENS
    for item in items:
        if isinstance(item, Pause):
            yield item
            continue
        text, source = item.text, item.source
        if item.language:
            text, source = _with_gap(normalize_sentence(text, item.language)), _with_gap(source)
        spans = [span for span in divide(text, count_tokens, budget) if has_speech(text[span[0] : span[1]])]
        source_cuts = [0, *_align(text, source, [end for _, end in spans[:-1]]), len(source)]
        for index, (start, end) in enumerate(spans):
            source_start, source_end = source_cuts[index : index + 2]
            yield Piece(
                text=text[start:end],
                source=source[source_start:source_end],
                source_end=item.start + (item.end - item.start) * source_end // len(source),
                is_last=item.is_last and index == len(spans) - 1,
            )
            budget = MAX_TOKENS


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


def _packed(items: Iterable[Piece | Pause], count_tokens: CountTokens) -> Iterator[Piece | Pause]:
    """Joins neighbours up to the budget. The first piece goes out alone, so that sound starts early."""
    items = iter(items)
    for item in items:
        yield item
        if isinstance(item, Piece):
            break
    held: Piece | None = None
    for item in items:
        if held and isinstance(item, Piece) and count_tokens((held.text + item.text).strip()) <= MAX_TOKENS:
            held = replace(item, text=held.text + item.text, source=held.source + item.source)
            continue
        if held:
            yield held
        held = item if isinstance(item, Piece) else None
        if held is None:
            yield item
    if held:
        yield held


def _with_pauses(items: Iterable[Piece | Pause]) -> Iterator[Piece | Pause]:
    """Puts the default pause wherever no tag stands between two pieces."""
    leading: list[Pause] = []  # Held back, since pauses alone are an error.
    previous: Piece | Pause | None = None
    for item in items:
        if previous is None and isinstance(item, Pause):
            leading.append(item)
            continue
        if previous is None:
            yield from leading
        elif isinstance(previous, Piece) and isinstance(item, Piece):
            yield pause_after(previous.text)
        yield item
        previous = item
    if previous is None:
        raise InvalidRequest("There is nothing to say: the text has no words or numbers.", param="input")
