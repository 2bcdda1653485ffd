"""Whether a transcript that was typed for a recording can be that of the clip which is cut from it."""

import unicodedata

from nano_tts.audio import SAMPLE_RATE, Clip
from nano_tts.audio.clips.excerpts import MAX_SECONDS

# Half as fast again as a fast talker.
_MAX_LETTERS_PER_SECOND = 28
_LETTERS_PER_WIDE_CHARACTER = 2


def misfit(transcript: str | None, clip: Clip) -> str | None:
    """Why it cannot be, or None if it can. Given with a chosen part, it is taken for the words of that part."""
    if not transcript:
        return None
    if clip.shortened:
        return f"The clip is over {MAX_SECONDS} s and was shortened, so its transcript no longer fits."
    seconds = len(clip.samples) / SAMPLE_RATE
    if clip.is_part and sum(map(_letters, transcript)) > _MAX_LETTERS_PER_SECOND * seconds:
        return f"The transcript has more words than can be said in the part's {seconds:.1f} s."
    return None


def _letters(character: str) -> int:
    return character.isalnum() * (_LETTERS_PER_WIDE_CHARACTER if unicodedata.east_asian_width(character) == "W" else 1)
