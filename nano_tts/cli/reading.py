"""Text from arguments, from a document, or from standard input as it arrives."""

import codecs
import io
import os
import re
import stat
import sys
from collections.abc import Iterator

from nano_tts.cli import console
from nano_tts.documents import Document, read_document, read_text
from nano_tts.errors import InvalidRequest
from nano_tts.text import decode_text

STDIN = "-"
_BLOCK_BYTES = 2**16


def read_arguments(words: list[str], encoding: str | None) -> str:
    text = " ".join(words)
    if "." in text and os.path.isfile(text):
        console.note("The text is a file's name, and is spoken as typed. To speak what is in it, use --file.")
    # Python keeps bytes that are not in the locale's encoding as lone surrogates.
    return decode_text(os.fsencode(text), encoding) if re.search("[\udc80-\udcff]", text) else text


def file_source(name: str) -> str | bytes:
    return sys.stdin.buffer.read() if name == STDIN else name


def read_stdin(encoding: str | None) -> Document | Iterator[str]:
    """Standard input: whole if it is a file, and otherwise part by part."""
    if sys.stdin.isatty():
        console.tell(f"Type the text. End it with {'Ctrl+Z and Enter' if sys.platform == 'win32' else 'Ctrl+D'}.")
    elif stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode):
        return read_document(file_source(STDIN), encoding)
    return _decode_arriving(_blocks(), encoding)


def _blocks() -> Iterator[bytes]:
    # Beneath the buffer, whose lock a thread that is still waiting for text would hold as Python exits.
    assert isinstance(sys.stdin.buffer, io.BufferedReader)
    while block := sys.stdin.buffer.raw.read(_BLOCK_BYTES):
        yield block


def _decode_arriving(blocks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
    """Decodes as `encoding` or UTF-8 while that works. Any other encoding can be told only from the whole text."""
    received, characters, is_ascii = bytearray(), 0, True
    try:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding or "utf-8-sig")(), translate=True)
        for block in blocks:
            received += block
            if "\0" in (text := decoder.decode(block)):
                raise UnicodeError
            characters, is_ascii = characters + len(text), is_ascii and text.isascii()
            yield text
        yield decoder.decode(b"", final=True)
    except UnicodeError:
        yield read_text(bytes(received) + b"".join(blocks), encoding or (None if is_ascii else "utf-8"))[characters:]


def checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise InvalidRequest(f"--encoding should be a name such as gbk, shift_jis or cp1252, not {name!r}.") from None
    return name
