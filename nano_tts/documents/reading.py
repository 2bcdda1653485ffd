"""Documents from files."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from nano_tts.documents import limits
from nano_tts.documents.detection import container_format, is_html, picture_extension
from nano_tts.documents.isolation import parse_isolated
from nano_tts.documents.model import Document
from nano_tts.documents.parsing import decode_plain, parse_document
from nano_tts.errors import InvalidRequest
from nano_tts.text.decoding import USE_FLAG, guess_notice, warn

_Source = str | os.PathLike[str] | bytes


def read_document(source: _Source, encoding: str | None = None, cure: str = USE_FLAG) -> Document:
    """A file's document, or that of its bytes. Raises InvalidRequest, with what it is, if it cannot be read."""
    data = source if isinstance(source, bytes) else _read_bytes(source)
    # What needs a native parser gets a process, so that no file can take the caller's memory or crash it.
    parse = parse_isolated if container_format(data) or is_html(data) else parse_document
    document = parse(data, encoding, cure)
    if isinstance(source, bytes) or not document.cover_name:
        return document
    try:
        return replace(document, cover=_read_cover(Path(source).parent, document.cover_name), cover_name=None)
    except InvalidRequest as error:
        # A blog's front matter has covers too, and its post can still be spoken.
        return replace(document, notices=(*document.notices, f"The cover is left out. {error.message}"))


def read_text(source: _Source, encoding: str | None = None, tell: Callable[[str], object] = warn) -> str:
    """A text file exactly as it is, for when its lines matter. Any other kind of file is refused by name.

    If its encoding had to be guessed, `tell` gets a notice.
    """
    data = source if isinstance(source, bytes) else _read_bytes(source)
    if container := container_format(data):
        what = "a PDF" if container == "pdf" else "an EPUB, a DOCX or a ZIP archive"
        raise InvalidRequest(f"This file is {what}, but only plain text is read this way. Give it with --file.")
    return decode_plain(data, encoding, lambda guess: tell(guess_notice(guess)))


def _read_cover(folder: Path, name: str) -> bytes:
    """A script may be a stranger's, so neither a path nor a link leads out of its folder."""
    path = folder / name.removeprefix("./")
    try:
        is_beside = path.parent == folder and path.resolve().parent == folder.resolve() and path.is_file()
    except (OSError, RuntimeError):  # The name is too long, or the links form a ring.
        is_beside = False
    if not is_beside:
        raise InvalidRequest(f"There is no file {name!r} in the script's own folder.")
    limits.check_size(path.stat().st_size, limits.MAX_COVER_BYTES, repr(name), "Scale it down.")
    if not picture_extension(picture := _read_bytes(path)):
        raise InvalidRequest(f"{name!r} is not a JPEG or a PNG.")
    return picture


def _read_bytes(path: str | os.PathLike[str]) -> bytes:
    """All of a file, or of a pipe, up to the limit."""
    data = bytearray()
    try:
        with Path(path).open("rb") as file:
            limits.check_size(os.fstat(file.fileno()).st_size, limits.MAX_FILE_BYTES, "This file")
            while block := file.read(limits.MB):
                data += block
                limits.check_size(len(data), limits.MAX_FILE_BYTES, "This file")
    except OSError as error:
        raise InvalidRequest(f"Cannot read {path}: {error.strerror}. Give the path of a document.") from error
    return bytes(data)
