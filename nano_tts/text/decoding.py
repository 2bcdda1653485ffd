"""Reads a text file's bytes."""

import logging
import re
from collections.abc import Callable

from nano_tts.errors import InvalidRequest

OnGuess = Callable[[str], object]
"""Takes the name of an encoding that had to be guessed."""

warn = logging.getLogger(__name__).warning

USE_FLAG = "name its encoding with --encoding"
# Unicode's, and each script's usual ones. Among all that chardet knows, a short Windows file can pass for a rare one.
_CANDIDATES = """
    utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp866 cp874 iso8859-2 iso8859-5
    iso8859-7 koi8-r gb18030 big5 cp932 euc-jp iso2022-jp cp949
"""


def guess_notice(guess: str, cure: str = USE_FLAG) -> str:
    """The `cure` is the caller's, since the command line has a flag, the page has a menu, and some have neither."""
    return f"The file is not UTF-8, and was read as {guess}. If that is wrong, {cure}."


def decode_text(data: bytes, encoding: str | None = None, on_guess: OnGuess | None = None) -> str:
    """The text of a file, with line feeds for line ends. With no `on_guess`, a guess is logged."""
    on_guess = on_guess or (lambda guess: warn(guess_notice(guess)))
    encoding = encoding or ("utf-8" if _is_meant_as_utf8(data) else _detect(data, on_guess))
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise _invalid(f"The file is not valid {encoding}: it is damaged, or mixes encodings.") from error
    except (LookupError, ValueError) as error:
        raise _invalid(f"There is no text encoding called {encoding!r}.") from error
    if "\0" in text.rstrip("\0"):
        raise _invalid(f"The file is not text: read as {encoding}, it has zero bytes.")
    return re.sub("\r*\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def _is_meant_as_utf8(data: bytes) -> bool:
    """Even with a few bad bytes, for which a guess would garble all of it. UTF-16 and ISO-2022 can be valid UTF-8."""
    text = data.decode(errors="surrogateescape")
    bad = len(re.findall("[\udc80-\udcff]", text))
    is_other = bad and bad > len(re.findall("[\xa0-\xff\u0410-\u044f\u2010-\u2027\u3000-\u9fff\uac00-\ud7a3]", text))
    return not (is_other or "\0" in text or "\x1b$" in text)


def _detect(data: bytes, on_guess: OnGuess) -> str:
    import chardet

    # chardet scores only the start of what it gets, which may be all ASCII. Line ends must not tip its choice.
    telling = re.search(rb"[\0\x1b\x80-\xff]", data)
    sample = data[max(0, telling.start() - 200) if telling else 0 :].replace(b"\r", b"\n")
    found = chardet.detect(
        sample, max_bytes=len(data), include_encodings=_CANDIDATES.split(), prefer_superset=True, compat_names=False
    )
    if not (encoding := found["encoding"]):
        raise _invalid("The file is not text, or its encoding cannot be told.")
    if found["confidence"] < 1:  # Otherwise a byte order mark says so.
        on_guess(encoding)
    return encoding


def _invalid(problem: str) -> InvalidRequest:
    cure = f"Save it as UTF-8, or {USE_FLAG}, such as gbk, shift_jis, cp1252 or utf-16."
    return InvalidRequest(f"{problem} {cure}", param="encoding")
