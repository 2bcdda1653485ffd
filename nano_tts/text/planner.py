"""Turns text into the pieces that the model speaks and the pauses between them.

Each stage is a generator, so the first piece is ready before the rest of the text has been looked at.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from nano_tts.errors import InvalidRequest
from nano_tts.limits import Allowance
from nano_tts.text.characters import fold, has_speech
from nano_tts.text.gaps import Gaps
from nano_tts.text.languages.names import check_language
from nano_tts.text.languages.tracking import LanguageTracker
from nano_tts.text.markup.asides import without_expressions
from nano_tts.text.markup.escapes import as_harmless, has_stand_ins
from nano_tts.text.markup.hidden import shown, shown_so_far
from nano_tts.text.markup.markdown import strip_markup, with_full_stop
from nano_tts.text.markup.pauses import Pause, Structure, is_short, pause_after, split_at_tags, tagged_seconds
from nano_tts.text.markup.turns import Turn, Turns
from nano_tts.text.normalizing.normalizer import normalize_sentence
from nano_tts.text.normalizing.pronunciations import Pronunciations
from nano_tts.text.splitting.pieces import Piece, divided, packed, short_ones_joined
from nano_tts.text.splitting.sentences import Sentence
from nano_tts.text.splitting.splitter import Part, Stretch, stretches, well_formed
from nano_tts.text.splitting.tokens import MAX_TOKENS, CountTokens, estimate_tokens

_MAX_PIECE_CHARACTERS = 4000  # Longer text is over any budget, and is not worth counting.
_OPENING_CHARACTERS = 400


class NothingToSay(InvalidRequest):
    """`notices` say why, if the text has words and they were left out."""

    def __init__(self, *notices: str) -> None:
        why = f". {' '.join(notices)}" if notices else ": the text has no words or numbers."
        super().__init__(f"There is nothing to say{why}", param="input")
        self.notices = notices


@dataclass(frozen=True)
class Notice:
    """Something that the user should be told about the text, such as that a part of it was left out."""

    message: str


class Planner:
    """Plans one text, and remembers its language, its structure and who is speaking from one sentence to the next.

    With `pack`, a whole text's sentences share pieces: only the short ones, if it is planned `by_sentence`. Without
    `normalize`, text is only split, cast and respelled. What the pronunciations add to the text is spent from `growth`.
    """

    def __init__(
        self,
        *,
        count_tokens: CountTokens = estimate_tokens,
        language: str | None = None,
        voice_language: str | None = None,
        pronunciations: Mapping[str, str] | None = None,
        cast: Mapping[str, str] | None = None,
        normalize: bool = True,
        pack: bool = True,
        by_sentence: bool = False,
        gaps: Gaps | None = None,
        growth: Allowance | None = None,
        takes_no_more: Callable[[Piece], bool] | None = None,
    ) -> None:
        self._count_tokens = count_tokens
        self._language = check_language(language or "auto")
        self._voice_language = voice_language
        self._tracker = LanguageTracker(voice_language=voice_language)
        self._readings = Pronunciations(pronunciations or {})
        self._turns, self._has_cast = Turns(cast), bool(cast)
        self._structure = Structure()
        self._normalize = normalize
        self._pack = pack
        self._gaps = gaps or Gaps()
        self._by_sentence = by_sentence
        self._takes_no_more = takes_no_more
        self._growth = growth if pronunciations else None
        self._position = 0
        self._unspoken = ""
        self._notices: list[str] = []

    def plan(self, text: str | Iterable[Part]) -> Iterator[Piece | Pause | Notice | None]:
        """The pieces, pauses and notices, in order, or `NothingToSay`.

        An iterable is text still being written: each sentence comes out once its end is certain, and each None, which
        stands for a wait, is passed on.
        """
        if not isinstance(text, str):
            return completed(self._written(text), self._notices, self._gaps)
        whole = well_formed(text)
        if self._normalize:
            self._tracker = LanguageTracker(shown_so_far(whole[:_OPENING_CHARACTERS]), self._voice_language)
            # Before any sound, while an error can still be a clean refusal.
            tagged_seconds(whole)
            if self._growth:
                self._growth.check(len(self._readings.apply(plain := fold(shown(whole)))) - len(plain))
        return completed(
            self._whole(whole, filter(None, stretches([whole.rstrip()])), len(whole)), self._notices, self._gaps
        )

    def plan_sentence(self, sentence: Sentence) -> Iterator[Piece | Pause | Notice | None]:
        """The next of a text's `sentences`, planned as a whole text would be."""
        end = self._position + sum(len(stretch.text) for stretch in sentence.stretches)
        items = self._whole(sentence.text, sentence.stretches, end)
        return completed(items, self._notices, self._gaps, needs_words=sentence.has_words)

    def _written(self, parts: Iterable[Part]) -> Iterator[Piece | Pause | None]:
        for stretch in stretches(parts):
            yield from [None] if stretch is None else map(_trimmed, self._pieces(self._read(stretch)))

    def _whole(self, text: str, found: Iterable[Stretch], end: int) -> Iterator[Piece | Pause]:
        if not self._normalize and self._is_one_piece(text):
            start, self._position = self._position, end
            yield Piece(text, text, start, end, is_last=True)
            return
        pieces = self._pieces(_looking_ahead(chain.from_iterable(map(self._read, found)), end))
        if self._pack and self._by_sentence:
            pieces = short_ones_joined(pieces, self._count_tokens)
        elif self._pack:
            pieces = packed(pieces, self._count_tokens, self._takes_no_more)
        yield from map(_trimmed, pieces)

    def _is_one_piece(self, text: str) -> bool:
        if len(text) > _MAX_PIECE_CHARACTERS or self._has_cast or self._readings.apply(text) != text:
            return False
        if not has_speech(text) or self._count_tokens(text) > MAX_TOKENS:
            return False
        if self._pack and not self._by_sentence:
            return True
        return sum(has_speech(stretch.text) for stretch in filter(None, stretches([text]))) == 1

    def _read(self, stretch: Stretch) -> Iterator[Piece | Pause]:
        """The stretch's sentences, cleaned but not yet normalised, and the pauses that it asks for."""
        start = self._position
        end = self._position = start + len(stretch.text)
        if not self._normalize:
            yield from self._untouched(stretch, start, end)
            return
        self._notices += stretch.notices
        turns = self._turns.split(without_expressions(fold(stretch.shown)), stretch.text, stretch.line)
        parts = [(turn, part) for turn, said in turns for part in split_at_tags(said)]
        typed, opening = fold(stretch.text) if len(parts) > 1 else "", start
        for number, (turn, part) in enumerate(parts, start=1):
            if isinstance(part, Pause):
                self._structure.take_tag()
                yield part
                continue
            is_final = number == len(parts)
            after_tags = opening + typed.find(part, start - opening)
            part_end = end if is_final else min(end, max(start, after_tags) + len(part))
            yield from self._cleaned(part, turn, (start, part_end), ends_block=stretch.ends_block and is_final)
            start = part_end

    def _untouched(self, stretch: Stretch, start: int, end: int) -> Iterator[Piece]:
        """A cast and pronunciations still hold, since the user asked for them."""
        turns = (
            self._turns.split(stretch.text, stretch.text, stretch.line) if self._has_cast else [(None, stretch.text)]
        )
        start -= len(self._unspoken)
        for turn, said in turns:
            self._unspoken += said
            if has_speech(said):
                text, self._unspoken = self._unspoken, ""
                if has_speech(words := self._respelled(text)):
                    yield Piece(words, text, start, end, turn=turn)

    def _respelled(self, text: str) -> str:
        words = self._readings.apply(text)
        if self._growth:
            self._growth.spend(len(words) - len(text))
        return words

    def _cleaned(
        self, text: str, turn: Turn | None, span: tuple[int, int], *, ends_block: bool
    ) -> Iterator[Piece | Pause]:
        def stripped(text: str) -> str:
            return with_full_stop(strip_markup(text)) if ends_block else strip_markup(text)

        plain = stripped(as_harmless(text))
        if not (has_speech(plain) and has_speech(words := self._respelled(plain))):
            self._structure.skip(text)
            return
        if pause := self._structure.pause_before(text):
            yield pause
        language = self._tracker.detect(plain) if self._language == "auto" else self._language
        yield Piece(words, stripped(text) if has_stand_ins(text) else plain, *span, language, turn)

    def _pieces(self, items: Iterable[Piece | Pause]) -> Iterator[Piece | Pause]:
        for item in items:
            if isinstance(item, Pause):
                yield item
            else:
                words = normalize_sentence(item.words, item.language) if item.language else item.words
                yield from divided(replace(item, words=words), self._count_tokens)


def completed(
    items: Iterable[Piece | Pause | None], notices: list[str], gaps: Gaps, *, needs_words: bool = True
) -> Iterator[Piece | Pause | Notice | None]:
    """With a gap wherever no other stands between two pieces, and then the `notices` found meanwhile."""
    pauses: list[Pause] = []  # Held back at the start, since pauses alone may be an error.
    has_begun = False
    for item in items:
        if item is None:
            yield None
            continue
        pauses += gaps.before(item, is_opening=not has_begun)
        if isinstance(item, Pause):
            pauses.append(gaps.lengthened(item))
        if has_begun := has_begun or isinstance(item, Piece) or not needs_words:
            yield from pauses
            pauses.clear()
        if isinstance(item, Piece):
            yield item
    if not has_begun and needs_words:
        raise NothingToSay(*notices)
    if not has_begun and notices:
        yield pause_after("")  # A sentence that is only a notice still makes a file of sound for its client.
    while notices:
        yield Notice(notices.pop(0))


def warm_up() -> None:
    """Loads the detector and the commonest languages now, so that the first request does not wait for them."""
    list(Planner().plan("Born 1999. 现在是2点。"))


def _looking_ahead(items: Iterable[Piece | Pause], end: int) -> Iterator[Piece | Pause]:
    """Tells each sentence what follows it."""
    for item, following in pairwise(chain(items, [None])):
        assert item is not None
        if isinstance(item, Piece) and following is None:
            item = replace(item, end=end, is_last=True)
        elif isinstance(item, Piece) and isinstance(following, Piece):
            item = replace(item, precedes_short=is_short(following.words))
        yield item


def _trimmed(item: Piece | Pause) -> Piece | Pause:
    return replace(item, words=item.words.strip(), source=item.source.strip()) if isinstance(item, Piece) else item
