"""Which language a text is in.

The language is a property of the text. A sentence leaves it only on evidence that no name or dish could give.
"""

import re

from nano_tts.text.languages.detection import Evidence, weigh
from nano_tts.text.languages.names import LANGUAGES
from nano_tts.text.markup.speakers import without_tags

# In the units of `Evidence.scores`.
_TEXT_HEAD_START = 4.5
_VOICE_HEAD_START = 1.5
_OTHER_PENALTY = 2.0  # For one that the model does not speak: Norwegian is far less likely here than Danish.
_MEMORY = 0.7  # How much of the earlier text's weight is left after each sentence.
_SAMPLES, _SAMPLE_CHARACTERS = 9, 400


def detect_language(text: str) -> str:
    """The code of the text's language, or "und" for an unknown one. Where it could be any, it is English."""
    return LanguageTracker().detect(text)


def main_language(text: str) -> str:
    """By samples from all through it, so that neither a title page nor an edit decides."""
    text = without_tags(text)  # Theirs are English words.
    starts = range(0, len(text), max(len(text) // _SAMPLES + 1, _SAMPLE_CHARACTERS))
    found = [detect_language(text[start : start + _SAMPLE_CHARACTERS]) for start in starts]
    return max(found, key=found.count, default="en")


class LanguageTracker:
    """Follows the language of one text, sentence by sentence.

    `opening` is the start of a whole text: a title or a date often has no clue of its own, and no sentence before it.
    """

    def __init__(self, opening: str = "", voice_language: str | None = None) -> None:
        self._words: dict[str, float] = {}  # Of each language so far, the earlier ones counting for less.
        self._expected = re.split("[-_]", (voice_language or "en").lower())[0]
        self._is_known = False  # From the text itself, and not only from the voice.
        if (evidence := weigh(opening)).scores:
            self._expected, self._is_known = self._choose(evidence), True

    def detect(self, sentence: str) -> str:
        """The code of the next sentence's language."""
        evidence = weigh(sentence)
        language = self._choose(evidence)
        if evidence.is_sentence and language in evidence.scores:
            self._words = {code: words * _MEMORY for code, words in self._words.items()}
            self._words[language] = self._words.get(language, 0) + evidence.words
            self._expected = max(self._words, key=lambda code: (self._words[code], code == language))
            self._is_known = True
        return language

    def _choose(self, evidence: Evidence) -> str:
        expected = self._expected
        if not evidence.scores or (evidence.is_borrowed and expected not in evidence.scores):
            return expected
        scores = {code: score - _OTHER_PENALTY * (code not in LANGUAGES) for code, score in evidence.scores.items()}
        # In a text in another script, Latin letters are most often English.
        favourite = expected if expected in scores else "en"
        if favourite in scores:
            is_settled = self._is_known and not evidence.is_sentence
            head_start = _TEXT_HEAD_START if self._is_known else _VOICE_HEAD_START
            scores[favourite] = evidence.scores[favourite] + head_start * (1 + is_settled)
        return max(scores, key=lambda code: scores[code])
