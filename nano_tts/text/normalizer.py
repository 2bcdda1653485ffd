"""Writes out numbers, addresses and symbols, in the languages where we know how."""

import logging

from nano_tts.text.addresses import read_addresses
from nano_tts.text.characters import has_speech
from nano_tts.text.cjk import read_chinese, read_japanese
from nano_tts.text.english import read_english

_logger = logging.getLogger(__name__)

_READERS = {"en": read_english, "zh": read_chinese, "ja": read_japanese}


def normalize_sentence(text: str, language: str) -> str:
    """The sentence as a person would read it aloud, or as typed if that fails."""
    if language not in _READERS:
        return text
    try:
        spoken = _READERS[language](read_addresses(text, language)).strip()
    except Exception as error:  # wetext fails in many ways, from assertions to errors out of C++.
        # The error's message may quote the user's text.
        _logger.warning("Could not normalise a sentence (%s), so it is spoken as typed.", type(error).__name__)
        return text
    return spoken if has_speech(spoken) else text
