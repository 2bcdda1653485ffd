"""Tags and chapters for the start of an MP3, in ID3v2.3, which more players read than 2.4."""

import struct
from collections.abc import Iterator

from nano_tts.audio.output.tags import FRONT_COVER, ChapterMark, Tags

_FRAME_NAMES = {"title": b"TIT2", "artist": b"TPE1", "album": b"TALB", "track": b"TRCK"}
_MAX_LIST = 255
_NO_OFFSET = 0xFFFFFFFF


def id3_tag(tags: Tags, marks: list[ChapterMark]) -> bytes:
    frames = [_text_frame(_FRAME_NAMES[name], text) for name, text in tags.texts.items()]
    if tags.cover:
        frames.append(_frame(b"APIC", b"\0%b\0%c\0" % (tags.cover_type.encode(), FRONT_COVER) + tags.cover))
    names = [b"ch%d\0" % index for index in range(len(marks))]
    frames += _lists(names)
    for name, mark in zip(names, marks, strict=True):
        times = struct.pack(">4I", mark.start_ms, mark.end_ms, _NO_OFFSET, _NO_OFFSET)
        frames.append(_frame(b"CHAP", name + times + _text_frame(b"TIT2", mark.title)))
    body = b"".join(frames)
    return b"ID3\x03\0\0" + bytes(len(body) >> shift & 0x7F for shift in (21, 14, 7, 0)) + body


def _lists(names: list[bytes]) -> Iterator[bytes]:
    """The table of contents. One list counts its entries in a byte, so a longer one is a list of lists."""
    ordered, top_level = 1, 2
    if len(names) > _MAX_LIST:
        groups = {b"toc%d\0" % at: names[at : at + _MAX_LIST] for at in range(0, len(names), _MAX_LIST)}
        for name, group in groups.items():
            yield _frame(b"CTOC", name + bytes((ordered, len(group))) + b"".join(group))
        names = list(groups)[:_MAX_LIST]
    if names:
        yield _frame(b"CTOC", b"toc\0" + bytes((ordered | top_level, len(names))) + b"".join(names))


def _text_frame(name: bytes, text: str) -> bytes:
    return _frame(name, b"\x01\xff\xfe" + text.encode("utf-16-le"))


def _frame(name: bytes, body: bytes) -> bytes:
    return struct.pack(">4sIH", name, len(body), 0) + body
