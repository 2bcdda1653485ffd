"""English as it is read aloud.

It has rules of its own, since what kind of number one is depends so much on the words around it. They go from the
most particular kind to the most general.
"""

import re

from nano_tts.text.addresses import read_addresses
from nano_tts.text.normalizing.english.codes import CODES, ZONES
from nano_tts.text.normalizing.english.dates import DATES, TIMES
from nano_tts.text.normalizing.english.quantities import OLD_MONEY, QUANTITIES
from nano_tts.text.normalizing.english.signs import COMPARISONS, SIGNS, SYMBOLS
from nano_tts.text.normalizing.english.tables import MARK_NAMES
from nano_tts.text.normalizing.english.words import WORDS
from nano_tts.text.rules import apply_all


def read_english(text: str) -> str:
    text = WORDS.apply(read_addresses(text, MARK_NAMES))
    if re.search(r"\d", text):
        text = apply_all((ZONES, CODES, OLD_MONEY, DATES, TIMES, SIGNS, QUANTITIES), text)
    return SYMBOLS.apply(COMPARISONS.apply(text))
