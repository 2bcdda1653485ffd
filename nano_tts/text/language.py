"""Names of languages, and which one a text is in.

The language is a property of the text. A sentence leaves it only on evidence that no name or dish could give.
"""

import re

from nano_tts.errors import InvalidRequest
from nano_tts.text.detection import Evidence, weigh
from nano_tts.text.hidden import shown

# Those that the model's authors name.
LANGUAGES = (
    "en",
    "zh",
    "ja",
    "ko",
    "de",
    "es",
    "fr",
    "it",
    "pt",
    "ru",
    "pl",
    "cs",
    "hu",
    "da",
    "sv",
    "el",
    "tr",
    "ar",
    "fa",
)

_NAMES = """
    ar:arabic:ara bg:bulgarian bn:bengali ca:catalan cs:czech da:danish de:german:deutsch:deu el:greek
    en:english:eng es:spanish:español:spa et:estonian fa:persian:farsi fi:finnish fr:french:français:fra he:hebrew
    hi:hindi hr:croatian hu:hungarian hy:armenian id:indonesian it:italian:italiano:ita ja:japanese:日本語:jp:jpn
    ka:georgian ko:korean:한국어:kor lt:lithuanian lv:latvian ms:malay nl:dutch no:norwegian:nb:nn pl:polish
    pt:portuguese:português:por ro:romanian ru:russian:русский:rus sk:slovak sl:slovenian sr:serbian sv:swedish
    sw:swahili ta:tamil te:telugu th:thai tl:tagalog:filipino:fil tr:turkish uk:ukrainian ur:urdu vi:vietnamese
    zh:chinese:mandarin:cantonese:中文:cn:cmn:yue:zho auto
"""
_CODES = {name: entry.split(":")[0] for entry in _NAMES.split() for name in entry.split(":")}

# Head starts, in the units of `Evidence.scores`.
_TEXT_LEAD = 4.5
_VOICE_LEAD = 1.5
_UNREAD_HANDICAP = 2.0  # Norwegian is far less likely here than Danish.
_MEMORY = 0.7  # How much of the earlier text's weight is left after each sentence.


def check_language(language: str) -> str:
    """The code for a language given as a code, a locale or a name: "en" for "en-US" or "English"."""
    words = re.findall(r"[^\W_]+", language.lower()) or ["" if language.strip() else "auto"]
    code = _CODES.get(words[0]) or (_CODES.get(words[-1]) if " " in language else None)
    if code is None:
        raise InvalidRequest(
            f"Unknown language {language[:40]!r}. Give a code or a name, such as en, zh, ja, Spanish or auto.",
            param="language",
        )
    return code


def detect_language(text: str, previous: str = "en") -> str:
    """The code of the text's language, or "und" for an unknown one. Where it could be any, it is `previous`."""
    return LanguageTracker(voice_language=previous).detect(text)


class LanguageTracker:
    """Follows the language of one text, sentence by sentence.

    `opening` is the start of a whole text: a title or a date often has no clue of its own, and no sentence before it.
    """

    def __init__(self, opening: str = "", voice_language: str | None = None) -> None:
        self._voice = re.split("[-_]", (voice_language or "en").lower())[0]
        self._words: dict[str, float] = {}  # Of each language so far, the earlier ones counting for less.
        self._expected = self._voice
        self._opening: str | None = None
        if (evidence := weigh(shown(opening))).scores:
            self._expected = self._opening = self._choose(evidence)

    def detect(self, sentence: str) -> str:
        """The code of the next sentence's language."""
        evidence = weigh(sentence)
        language = self._choose(evidence)
        if evidence.is_sentence and language in evidence.scores:
            self._words = {code: words * _MEMORY for code, words in self._words.items()}
            self._words[language] = self._words.get(language, 0) + evidence.words
            self._expected = max(self._words, key=lambda code: (self._words[code], code == language))
        return language

    def _choose(self, evidence: Evidence) -> str:
        expected = self._expected
        if not evidence.scores or (evidence.is_borrowed and expected not in evidence.scores):
            return expected
        is_known = bool(self._words) or self._opening is not None
        scores = {code: score - _UNREAD_HANDICAP * (code not in LANGUAGES) for code, score in evidence.scores.items()}
        # In a text in another script, Latin letters are most often English.
        favourite = expected if expected in scores else "en"
        if favourite in scores:
            is_settled = is_known and not evidence.is_sentence
            scores[favourite] = evidence.scores[favourite] + (_TEXT_LEAD if is_known else _VOICE_LEAD) * (
                1 + is_settled
            )
        return max(scores, key=lambda code: scores[code])
