"""`sentence_pause` inside a stored take that has several sentences, so that changing it speaks nothing again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples, energy
from nano_tts.engines.piece import PieceSpec
from nano_tts.rendering.take import Take
from nano_tts.speech import Word
from nano_tts.text import sentences
from nano_tts.text.normalizing.words import word_spans

_SLACK_SECONDS = 0.08  # Word times may be off by about this much.
_NOT_FOUND = "Some sentences have no sentence_pause after them: without word times, their ends could not be found."


def with_sentence_pauses(take: Take, piece: PieceSpec) -> Take:
    """With silence added in the quiet between each two sentences, and its words moved to match."""
    if not piece.options.sentence_pause or take.is_lost or not (counts := words_before_ends(piece.source)):
        return take
    if not take.words or len(take.words) <= counts[-1]:  # A guess could cut a word in two.
        return replace(take, notices=[*take.notices, _NOT_FOUND])
    seconds = piece.options.sentence_pause * piece.options.speed / take.speed  # Its speed is changed afterwards.
    cuts = np.repeat(quiet_places(take.samples, take.words, counts), round(seconds * SAMPLE_RATE))
    words = (word.shifted(seconds * sum(count <= at for count in counts)) for at, word in enumerate(take.words))
    return replace(take, samples=np.insert(take.samples, cuts, 0, axis=0), words=tuple(words))


def words_before_ends(text: str) -> list[int]:
    """How many words come before each sentence but the first."""
    return list(accumulate(len(word_spans(each.text)) for each in sentences([text]) if each))[:-1]


def quiet_places(samples: Samples, words: Sequence[Word], counts: list[int]) -> list[int]:
    """The middle of the quietest moment after each of these numbers of words, in samples."""
    # Over three windows, since the stop in a word such as "back" can be as quiet for one.
    levels, places = np.convolve(energy.levels(samples), np.ones(3), "same"), []
    for count in counts:
        times = words[count - 1].end - _SLACK_SECONDS, words[count].start + _SLACK_SECONDS
        first, last = (int(np.clip(round(at * SAMPLE_RATE / energy.WINDOW), 0, len(levels) - 1)) for at in times)
        places.append((first + int(levels[first : max(first, last) + 1].argmin())) * energy.WINDOW + energy.WINDOW // 2)
    return places
