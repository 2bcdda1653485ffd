"""The languages that the model speaks, and the names that people give them."""

import re

from nano_tts.errors import InvalidRequest

# Those that the model's authors name.
LANGUAGES = tuple("en zh ja ko de es fr it pt ru pl cs hu da sv el tr ar fa".split())  # noqa: SIM905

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
