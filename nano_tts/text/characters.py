"""One spelling for characters that look or sound alike, and none for those that have no sound."""

import re
import unicodedata
from functools import lru_cache

# Ranges for use inside a regular expression's brackets.
HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
KANA = "\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff"
CJK = HAN + KANA
CJK_MARKS = "。，、！？：；（）「」『』《》〈〉【】"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# Unicode keeps these 32 for a program's own use. Here they stand for ASCII's 32 marks, where those are escaped.
STAND_INS = "".join(map(chr, range(0xFDD0, 0xFDF0)))
# What may follow a sentence's last mark and still belong to it.
CLOSERS = "\"')]}»«›）」』》〉】*_~`"

_REPLACED = {
    **dict.fromkeys("‘’‚‛ʼ´′", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒", "-"),
    **dict.fromkeys("\n\r\v\f\x85\u2028", "\n"),
    **dict.fromkeys("•◦▪▫‣⁃●○■□◆◇►▸➢➤\uf0b7\uf0a7", "•"),  # The last two are Word's bullets.
    **dict.fromkeys("™℠ℹ〰〽\t", " "),
    "\u2029": "\n\n",
    "―": "—",
    "⁄": "/",
    **dict.fromkeys("〜∼", "~"),
    "˚": "°",
}
# Compatibility folding would change what these mean or how they are spelt.
_KEPT = frozenset(CJK_MARKS + SUPERSCRIPTS + STAND_INS + "°ºªำຳ")
_SPOKEN_SYMBOL = re.compile("[℃℉№〒\u2e80-\u2fdf\u3300-\u33ff]")
_SILENT_MARK = re.compile("[\u034f\u115f\u1160\u20d0-\u20ff\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_CJK = re.compile(f"[{CJK}]")
_SPEECH = re.compile(rf"[^\W_{SUPERSCRIPTS}]")
# A soft hyphen at a line's end, and a terminal's colour code.
_SILENT_SEQUENCE = re.compile("\xad[ \t]*\n[ \t]*|\x1b\\[[0-9;]*[A-Za-z]")
# In Persian and the Indic scripts, a joiner between letters is part of the spelling.
_SPELLING_JOINER = re.compile("(?<=[\u0600-\u0dff])([\u200c\u200d])(?=[\u0600-\u0dff])")


@lru_cache(maxsize=8192)
def fold_character(char: str) -> str:
    """The plain form of one character: nothing for an invisible one, and a space for an emoji."""
    if char in _REPLACED:
        return _REPLACED[char]
    if char in _KEPT or is_cjk(char) or "\u3131" <= char <= "\u3163":
        return char
    category = unicodedata.category(char)
    if category in ("Cc", "Cf", "Cs") or _SILENT_MARK.match(char):
        return ""
    # Emoji newer than Python's tables are unassigned, "Cn".
    if category in ("So", "Sk", "Co", "Cn") and char not in "^`" and not _SPOKEN_SYMBOL.match(char):
        return " "
    plain = unicodedata.normalize("NFKC", char)
    if "⁄" in plain:
        return " " + plain.replace("⁄", "/")  # The space keeps 1½ from becoming 11/2.
    return plain


def fold(text: str) -> str:
    """Text in plain characters, with every kind of line break as a line feed."""
    parts = _SPELLING_JOINER.split(_SILENT_SEQUENCE.sub("", text.replace("\r\n", "\n")))
    parts[::2] = ("".join(map(fold_character, part)) for part in parts[::2])
    return unicodedata.normalize("NFC", "".join(parts))


@lru_cache(maxsize=1024)
def script_of(letter: str) -> str:
    """Such as LATIN or CYRILLIC."""
    return unicodedata.name(letter, "?").split()[0]


def is_cjk(char: str) -> bool:
    return _CJK.match(char) is not None


def has_cjk(text: str) -> bool:
    return _CJK.search(text) is not None


def has_speech(text: str) -> bool:
    """Whether there is a letter or digit to say."""
    return _SPEECH.search(text) is not None


def is_combining(char: str) -> bool:
    return unicodedata.category(char).startswith("M")
