"""Names of languages, and which one a sentence is in.

What matters is whether a sentence is English, Chinese, Japanese or none of them, since only those three have their
numbers read out. Script settles most of that, and common words settle the rest.
"""

import re
import unicodedata
from collections import Counter

from nano_tts.errors import InvalidRequest
from nano_tts.text.addresses import ADDRESS
from nano_tts.text.characters import CJK, HAN, KANA
from nano_tts.text.vocabulary import COMMON_WORDS, SPELLINGS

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
_SCRIPTS = {
    "ARABIC": "ar",
    "ARMENIAN": "hy",
    "BENGALI": "bn",
    "CYRILLIC": "ru",
    "DEVANAGARI": "hi",
    "GEORGIAN": "ka",
    "GREEK": "el",
    "HANGUL": "ko",
    "HEBREW": "he",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAI": "th",
}
_UNDETERMINED = "und"
_JAPANESE_WORDS = re.compile(r"(?:午前|午後|令和|平成|昭和)\d|\d(?:丁目|番地|番線|泊)|曜日|開催|株式")
_WORD = re.compile(rf"[^\W\d_{CJK}]+")
# Units and codes such as 3e8 are no evidence, and neither is half of "non-stop".
_NOT_WORDS = re.compile(r"(?<=\d)[A-Za-z]+|(?<=\w)-(?=\w)| et al\b")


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
    text = ADDRESS.sub(" ", unicodedata.normalize("NFKC", text))
    scripts = Counter(unicodedata.name(w[0], "?").split()[0] for w in _WORD.findall(text) if not _is_symbol(w))
    latin_words = scripts.pop("LATIN", 0)
    cjk_characters = len(re.findall(f"[{CJK}]", text))
    script, other_words = scripts.most_common(1)[0] if scripts else ("", 0)
    latin = _latin_language(text, previous) if latin_words else None

    # Text in every script borrows English names, so Latin letters win only with grammar and numbers on their side.
    if latin and latin_words > max(cjk_characters, other_words):
        return latin
    if cjk_characters > 2 * other_words:
        return _cjk_language(text, previous)
    if script == "ARABIC" and re.search("[پچژگکی]", text):
        return "fa"
    if script == "CYRILLIC" and re.search("[іїєґ]", text):
        return "uk"
    if script:
        return _SCRIPTS.get(script, _UNDETERMINED)
    return previous if previous in COMMON_WORDS or latin_words < 2 else "en"


def _is_symbol(word: str) -> bool:
    """Whether it is a Greek letter as science uses them: π, 5 μm."""
    return "\u0391" <= word[0] <= "\u03c9" and (len(word) == 1 or word[1:].isascii())


def _cjk_language(text: str, previous: str) -> str:
    if re.search(f"[{KANA}]", text):
        return "ja"
    han = set(re.findall(f"[{HAN}]", text))
    if han & set("我你他她的了是這們嗎") or not _encodes(han, "shift_jis"):
        return "zh"
    # Chinese is simplified or traditional throughout. Japanese mixes the two, as in 電話番号, and has forms of its own.
    is_chinese_script = _encodes(han, "gb2312") or _encodes(han, "big5")
    return "zh" if is_chinese_script and previous != "ja" and not _JAPANESE_WORDS.search(text) else "ja"


def _encodes(characters: set[str], encoding: str) -> bool:
    return all(char.encode(encoding, errors="ignore") for char in characters)


def _latin_language(text: str, previous: str) -> str | None:
    words = _WORD.findall(_NOT_WORDS.sub("", text))
    # Names and acronyms say nothing about the sentence around them, unless it is all in capitals or a title.
    if words and (len(words) < 4 or not (text.isupper() or text.istitle())):
        opens_with_name = words[0].isupper() and len(words[0]) > 1
        words = [word for word in words[1:] if word.islower()] + ([] if opens_with_name else words[:1])
    distinct = {word.lower() for word in words}
    scores = {
        language: sum(2 * (word in common) + bool(SPELLINGS[language].search(word)) for word in distinct)
        for language, common in COMMON_WORDS.items()
    }
    scores["es"] += 2 * len(re.findall("[¿¡]", text))
    best = max(scores, key=lambda language: (scores[language], language == previous))
    if not scores[best]:
        # Few English words end in these vowels.
        endings = sum(len(word) > 3 and word.endswith(("a", "i", "o")) for word in distinct)
        return _UNDETERMINED if endings >= max(2, len(distinct) / 2) else None
    # One telltale spelling is no reason to leave the language that the text has been in.
    return previous if scores[best] == 1 and previous in scores and previous != "en" else best


class LanguageTracker:
    """Follows the language of one text, sentence by sentence.

    `opening` is the start of a whole text: a title or a date often has no clue of its own, and no sentence before it.
    """

    def __init__(self, opening: str = "", voice_language: str | None = None) -> None:
        self._language = detect_language(opening, voice_language or "en")

    def detect(self, sentence: str) -> str:
        """The code of the next sentence's language."""
        self._language = detect_language(sentence, self._language)
        return self._language
