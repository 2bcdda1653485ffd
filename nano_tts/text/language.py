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

COMMON_HAN = frozenset(
    "的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过发后作里用道行所然"
    "家种事成方多经么去法学如都同现当没动面起看定天分还进好小部其些主样理心她本前开但因只从想实日者意无力它与长把机"
    "十第公此已工使情明性知全三又关点正业外将两高间由问很最重并物手应向头文体美相见被利什二等产或新己身果加月话合回"
    "特代内信表化老给世位次度门常先海通教儿原东声提比员解水名真走各入几口认条平气题活更别打女变四总何电数安少报才结"
    "感做接场件计期市直山金快音语今请谢吗呢吧元界测试欢迎這個們來為國說時會對過發後麼學現當沒還"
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
_WORD = re.compile(rf"[^\W\d_{CJK}]+")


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
    words = _WORD.findall(text)
    scripts = Counter(unicodedata.name(word[0], "?").split()[0] for word in words if not _is_symbol(word))
    latin_words = scripts.pop("LATIN", 0)
    cjk_characters = len(re.findall(f"[{CJK}]", text))
    script, other_words = scripts.most_common(1)[0] if scripts else ("", 0)
    latin = _latin_language(text, words) if latin_words else None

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
    if han & set("我你他她的了是這們嗎") or any(not _encodes(char, "shift_jis") for char in han):
        return "zh"
    # Forms such as 円 and 駅 are in neither of the Chinese character sets.
    if any(not _encodes(char, "gb2312") and not _encodes(char, "big5") for char in han):
        return "ja"
    return "ja" if previous == "ja" else "zh"


def _encodes(char: str, encoding: str) -> bool:
    return bool(char.encode(encoding, errors="ignore"))


def _latin_language(text: str, words: list[str]) -> str | None:
    # Capitals after the first word are names, and a name says nothing about the sentence around it.
    names = [word for word in words[1:] if not word.islower()]
    plain = [word.lower() for word in words[:1] + [word for word in words[1:] if word.islower()]]
    if text.isupper() or text.istitle():
        plain += (name.lower() for name in names)
    scores = {
        language: 2 * sum(word in common for word in plain) + sum(bool(SPELLINGS[language].search(w)) for w in plain)
        for language, common in COMMON_WORDS.items()
    }
    scores["es"] += 2 * len(re.findall("[¿¡]", text))
    best = max(scores, key=scores.__getitem__)  # English is first, so it wins a tie.
    return best if scores[best] else None
