"""Tells what a file is by its content, and names the kinds that cannot be read."""

import codecs
import re

from nano_tts.errors import InvalidRequest

UNKNOWN_BINARY = "binary data of an unknown kind"
_CURE = "Give an EPUB, DOCX, PDF, HTML, Markdown, text, SRT or VTT file."
_CONVERT = "Save it as EPUB, DOCX or text."
_OCR = "If it shows text, run it through OCR first."
_SOUND = "To clone the voice in it, give it as the reference clip."
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")

# Text could begin as some of these do, so they count only in a file that has control bytes.
_BINARY = [
    (rb".{60}(?:BOOKMOBI|TEXtREAd)|CONT\x02\0|TPZ0", "a Kindle book", "If it has no DRM, convert it to EPUB."),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP", "a picture", _OCR),
    (rb".{4}ftyp(?:hei[cx]|mif1|avif)", "a picture", _OCR),
    (rb"AT&TFORM", "a DjVu scan", _OCR),
    (rb"RIFF.{4}WAVE|fLaC|OggS|ID3|FORM.{4}AIF|\xff[\xe2-\xfb]|.{4}ftypM4[AB]", "a sound recording", _SOUND),
    (rb"caff\0|RF64|RIFX|\.snd|#!AMR|wvpk", "a sound recording", _SOUND),
    (rb"FLV\x01|\x30\x26\xb2\x75|\0\0\x01\xba|G.{187}G.{187}G", "a video or sound recording", _SOUND),
    (rb".{4}ftyp|\x1aE\xdf\xa3|RIFF.{4}AVI", "a video or sound recording", _SOUND),
    (rb"\xd0\xcf\x11\xe0", "an Office file of the old kind, such as .doc", "Save it as DOCX."),
    (rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|.{257}ustar", "an archive", "Unpack it first."),
    (rb"\x7fELF|MZ|\xcf\xfa\xed\xfe", "a program", _CURE),
    (rb"SQLite format 3", "a database", _CURE),
]
_XML = rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^<>]*>\s*)?(?:<![^<>]*>\s*)*"
_TEXTUAL = [
    (rb"\{\\rtf", "an RTF document", _CONVERT),
    (rb"%!PS", "a PostScript document", "Convert it to PDF."),
    (_XML + rb"<FictionBook", "a FictionBook (FB2) book", _CONVERT),
    (_XML + rb"<svg\s[^<>]*xmlns", "an SVG picture", _CURE),
    (rb"(?:\xef\xbb\xbf)?\[Script Info\]", "a SubStation (ASS) subtitle file", "Convert it to SRT."),
]
_PROTECTED = re.compile(rb"\xeaDRMION|" + _XML + rb"<fulfillmentToken")

_PROLOGUE = rb"\s*(?:<\?xml[^<>]*>\s*)?(?:<!--(?:(?!-->).)*-->\s*)*"
_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
_FRAGMENT = re.compile(
    _PROLOGUE + rb"<(?:h[1-6]|p|div|article|section|main|title|meta|style|script|[ou]l|table|blockquote)[\s>]",
    re.IGNORECASE | re.DOTALL,
)


def container_format(data: bytes) -> str | None:
    """Gives "pdf", "zip", or None for what may be text. Raises InvalidRequest for other known kinds of file."""
    start = data[:2048]
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    # A PDF may have junk before its header, but a text may well mention one.
    if re.match(rb"%PDF-\d\.\d[ \t]*[\r\n%]", start) or (b"%PDF-" in start and b"startxref" in data[-2048:]):
        return "pdf"
    if _PROTECTED.match(start):
        raise protected()
    if start.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in data:
        raise InvalidRequest("This Office document is locked with a password. Save a copy without one.")
    has_controls = _CONTROL.search(start) and not start.startswith(_BYTE_ORDER_MARKS)
    for signature, what, cure in _BINARY if has_controls else _TEXTUAL:
        if re.match(signature, start, re.DOTALL):
            raise unreadable(what, cure, param="clip" if cure == _SOUND else None)
    return None


def is_binary(data: bytes) -> bool:
    """For bytes that could not be decoded: whether naming an encoding is hopeless. UTF-16 has control bytes too."""
    start = data[:2048]
    if len(_CONTROL.findall(start)) <= len(start) // 50:
        return False
    readings = (start[: len(start) & ~1].decode(name, "replace") for name in ("utf-16-le", "utf-16-be"))
    return not any("".join(reading.strip("\ufeff\ufffd").split()).isprintable() for reading in readings)


def is_html(data: bytes) -> bool:
    # Tags are ASCII, so this finds them in any encoding, before the page has said which it is in.
    source = data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    if _PAGE.match(source[:8192]):
        return True
    # Markdown may begin with HTML too.
    return (
        bool(_FRAGMENT.match(source[:8192])) and source.rstrip().endswith(b">") and not re.search(rb"\n#{1,6} ", source)
    )


def picture_extension(data: bytes) -> str | None:
    """For the two kinds of picture that can be a cover."""
    return ".jpg" if data.startswith(b"\xff\xd8\xff") else ".png" if data.startswith(b"\x89PNG\r\n\x1a\n") else None


def unreadable(what: str, cure: str = _CURE, param: str | None = None) -> InvalidRequest:
    return InvalidRequest(f"This file is {what}, which cannot be read aloud. {cure}", param=param)


def protected() -> InvalidRequest:
    return InvalidRequest("This book is protected by DRM, so its text is locked. Use a copy without DRM.")


def damaged(what: str) -> InvalidRequest:
    return InvalidRequest(f"This {what} is damaged or incomplete. Download or export it again.")
