"""The ZIP archive of an EPUB or a DOCX. Parts are unpacked one by one into memory, and never onto the disk."""

import io
import posixpath
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from nano_tts.documents import limits
from nano_tts.documents.detection import damaged, unreadable
from nano_tts.errors import InvalidRequest

# Python unpacks the other methods without a bound on their output, and neither format allows them.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
_OTHER_KINDS = {
    "xl/workbook.xml": ("an Excel workbook", "Save the words as text."),
    "ppt/presentation.xml": ("a PowerPoint presentation", "Export it as PDF."),
    "content.xml": ("an OpenDocument file", "Save it as DOCX."),
    "Index/Document.iwa": ("a Pages or Keynote file", "Export it as DOCX or PDF."),
}


class Archive:
    def __init__(self, data: bytes) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _FAULTS:
            raise damaged("EPUB, DOCX or ZIP archive") from None
        self._parts = {_key(name): part for part in self._zip.infolist() for name in _names(part)}
        self._unpacked_bytes = 0
        # Zipping a book's folder, and not what is in it, puts everything one level down.
        containers = (key for key in self._parts if key.endswith("/meta-inf/container.xml") and key.count("/") == 2)
        self._root = next(containers, "").removesuffix("meta-inf/container.xml")

    def __contains__(self, name: str) -> bool:
        return self._root + _key(name) in self._parts

    def format(self) -> str:
        """Gives "epub" or "docx". Raises InvalidRequest, with what it is, for any other archive."""
        if "META-INF/container.xml" in self:
            return "epub"
        if any(key.startswith("word/document") for key in self._parts):
            return "docx"
        if any(key.endswith(".opf") for key in self._parts):
            raise damaged("EPUB")
        kinds = (kind for name, kind in _OTHER_KINDS.items() if name in self)
        raise unreadable(*next(kinds, ("a ZIP archive", "Unpack it first.")))

    def size_bytes(self, name: str) -> int:
        return self._parts[self._root + _key(name)].file_size

    def check_sizes(self, names: list[str]) -> None:
        """Refuses, before any work is done, if these parts would pass the limits."""
        sizes = [self.size_bytes(name) for name in names]
        limits.check_size(max(sizes, default=0), limits.MAX_TEXT_BYTES, "Unpacked, one part of this file")
        limits.check_size(self._unpacked_bytes + sum(sizes), limits.MAX_UNPACKED_BYTES, "Unpacked, this file's text")

    def read(self, name: str) -> bytes:
        part = self._parts.get(self._root + _key(name))
        if part is None or part.compress_type not in _METHODS:
            raise damaged("EPUB or DOCX")
        if part.flag_bits & 1:
            raise InvalidRequest("This file is locked with a password. Use a copy without one.")
        self.check_sizes([name])
        self._unpacked_bytes += part.file_size
        try:
            with self._zip.open(part) as file:
                # With no count, a part that lies about its size would be unpacked whole before it is checked.
                return file.read(part.file_size + 1)
        except _FAULTS:
            raise damaged("EPUB or DOCX") from None


def resolve(base: str, link: str) -> tuple[str, str]:
    """The part, and the place in it, that a link in the part `base` points to. It is only ever a name to look up."""
    path, _, fragment = link.strip().partition("#")
    name = posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(path))) if path else base
    return _key(name), unquote(fragment)


def _names(part: zipfile.ZipInfo) -> Iterator[str]:
    """An EPUB's names are UTF-8. Many tools do not flag them so, and Python then reads them as DOS would."""
    yield part.filename
    with suppress(UnicodeError):
        yield part.filename.encode("cp437").decode()


def _key(name: str) -> str:
    """Books made on Windows and macOS spell one name in several ways."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").lstrip("/").lower()
