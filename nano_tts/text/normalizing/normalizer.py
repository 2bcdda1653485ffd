"""Writes out numbers, addresses and symbols, in the languages that the model speaks."""

import logging
from collections.abc import Callable
from functools import cache

from nano_tts.text.characters import has_speech
from nano_tts.text.languages.names import LANGUAGES
from nano_tts.text.normalizing.english import read_english
from nano_tts.text.normalizing.reader import Reader

_logger = logging.getLogger(__name__)


def normalize_sentence(text: str, language: str) -> str:
    """The sentence as a person would read it aloud. In a language that we cannot read, it stays as typed."""
    if language not in LANGUAGES:
        return text
    read = _reader(language)
    try:
        spoken = read(text).strip()
    except Exception as error:  # One sentence that trips a rule must not end a book.
        # The error's message may quote the user's text.
        _logger.warning("Could not normalise a sentence (%s), so it is spoken as typed.", type(error).__name__)
        return text
    return spoken if has_speech(spoken) else text


@cache
def _reader(language: str) -> Callable[[str], str]:
    return read_english if language == "en" else Reader(language).read
