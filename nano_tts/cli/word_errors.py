"""Word errors between what was to be said and what Whisper heard, in English."""

import re
from collections.abc import Sequence

from nano_tts.text.normalizing.normalizer import normalize_sentence


def spoken_words(text: str) -> list[str]:
    """The words as they sound, so that "$5." and "Five dollars" are the same."""
    spoken = normalize_sentence(text, "en").casefold()
    return re.findall(r"\w+", re.sub("['’]", "", spoken))


def word_errors(expected: Sequence[str], heard: Sequence[str]) -> int:
    """The fewest substitutions, deletions and insertions that turn one into the other."""
    import jiwer

    counts = jiwer.process_words(" ".join(expected), " ".join(heard))
    return counts.substitutions + counts.deletions + counts.insertions
