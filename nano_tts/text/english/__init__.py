"""English as it is read aloud.

It has rules of its own, since what kind of number one is depends so much on the words around it. They go from the
most particular kind to the most general.
"""

import re

from nano_tts.text.addresses import read_addresses
from nano_tts.text.english.codes import CODES
from nano_tts.text.english.dates import DATES, TIMES
from nano_tts.text.english.quantities import QUANTITIES
from nano_tts.text.english.signs import SIGNS, SYMBOLS
from nano_tts.text.english.tables import MARK_NAMES
from nano_tts.text.english.words import WORDS


def read_english(text: str) -> str:
    text = WORDS.apply(read_addresses(text, MARK_NAMES))
    if re.search(r"\d", text):
        for rules in (CODES, DATES, TIMES, SIGNS, QUANTITIES):
            text = rules.apply(text)
    return SYMBOLS.apply(text)
