"""Reads a text file's bytes.

Nearly any bytes are valid in some legacy encoding, and statistical detectors always name one. Here a reading is
accepted only when it looks like the language that its encoding is for, and no other reading does.
"""

import codecs
import re
from collections.abc import Callable

from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import HAN, KANA
from nano_tts.text.language import detect_language
from nano_tts.text.vocabulary import COMMON_HAN

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_SAMPLE_CHARACTERS = 20_000
_BINARY = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]|\x1b[$(]")
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7f\xa0-\xff€‚„…†‡‰‹›‘’“”•–—™ŒœŠšŽžŸ]|[ðþýÐÞÝ¤¦¨¬¯¸]"
    r"|[À-ÖØ-öø-ÿ]{4}|\b[À-ÖØ-öø-ÿ]{3}\b|[a-zß-öø-ÿ][À-ÖØ-ÞŠŽŒŸ]"
    # Where Central European, DOS and Mac letters land when they are read as Windows-1252.
    r"|[A-Za-z][¡-¬°-³µ¶¹-¿‚„†‡‰‹›][a-z]|ì[a-z]|õ[a-df-z]|[¡-¿]{3}|[¡£][¡-©¬-¿]"
    r"|[¢-©¬-´¶-º¼-¾][À-ÿ]|[À-ÿ][¢-©°-¸¼-¿]|[ŒŠŽŸ](?![A-Za-zà-ÿ])|[a-z]”[a-zà-ÿ]"
)


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """The text of a file, with line feeds for line ends. Raises InvalidRequest if its encoding is in doubt."""
    encoding = encoding or next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    text = _decode_as(data, encoding) if encoding else _detect_and_decode(data)
    return re.sub("\r*\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def _decode_as(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise _invalid(f"The file is not valid {encoding}.") from error
    except (LookupError, ValueError) as error:
        raise _invalid(f"There is no text encoding called {encoding!r}.") from error
    if "\0" in text.rstrip("\0"):
        raise _invalid(f"The file is not text in the {encoding} encoding.")
    return text


def _detect_and_decode(data: bytes) -> str:
    if (text := _try_decode(data, "utf-8")) is not None:
        return text
    # Without its mark, UTF-16 shows by the zero bytes of its ASCII characters.
    even_zeros, odd_zeros = data[::2].count(0), data[1::2].count(0)
    if abs(even_zeros - odd_zeros) > len(data) // 8:
        text = _try_decode(data, "utf-16-be" if even_zeros > odd_zeros else "utf-16-le")
        readings = [text] if text else []
    elif even_zeros or odd_zeros:
        raise _invalid("The file has zero bytes, so it is either not text or UTF-16 with no byte order mark.")
    elif _is_damaged_utf8(data):
        raise _invalid("The file is UTF-8 with some damaged bytes, or mixes encodings.")
    else:
        readings = [text for name, fits in _LEGACY.items() if (text := _try_decode(data, name)) and fits(text)]
    if len(readings) != 1:
        raise _invalid("The file is not UTF-8 text, and its encoding cannot be told for sure.")
    return readings[0]


def _try_decode(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return None
    return None if _BINARY.search(text) else text


def _is_damaged_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", errors="replace")
    return len(re.findall("[\xa0-\xff\u2010-\u2027\u3000-\u9fff]", text)) >= text.count("\ufffd") > 0


def _is_chinese(text: str) -> bool:
    han = re.findall(f"[{HAN}]", text)
    strange = re.findall(f"[^\0-\x7f{HAN}\xa4-\xf7\u2010-\u2312\u2460-\u26ff\u3000-\u303f\uff01-\uffe5]", text)
    if len(strange) > len(han) // 50 or sum(char in COMMON_HAN for char in han) < len(han) / 5:
        return False
    # Korean's bytes are also common Chinese characters, but Korean has spaces between its words.
    as_korean = text.encode("gb18030").decode("euc-kr", errors="replace")
    return not re.search("[가-힣] ", as_korean) or re.search(f"[{HAN}。，\ufffd]", as_korean) is not None


def _is_japanese(text: str) -> bool:
    wide = len(re.findall("[^\0-\x7f]", text))
    return len(re.findall(f"[{KANA}]", text)) >= wide / 7 and not re.search("[\ue000-\uf8ff]", text)


def _is_western(text: str) -> bool:
    accented, plain = len(re.findall("[À-ÿ]", text)), len(re.findall("[A-Za-z]", text))
    if accented > plain or _NOT_WESTERN.search(text):
        return False
    sample = text[:_SAMPLE_CHARACTERS]
    as_central = sample.encode("cp1252").decode("cp1250", errors="replace")
    return as_central == sample or detect_language(as_central) not in ("cs", "hu", "pl", "ro")


_LEGACY: dict[str, Callable[[str], bool]] = {"gb18030": _is_chinese, "cp932": _is_japanese, "cp1252": _is_western}


def _invalid(problem: str) -> InvalidRequest:
    cure = "Save it as UTF-8, or name its encoding with --encoding, such as gbk, shift_jis, cp1252 or utf-16."
    return InvalidRequest(f"{problem} {cure}", param="encoding")
