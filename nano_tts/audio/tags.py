"""What a file says of its sound: its title, author, cover and chapters, and how MP3 and Opus carry them."""

import base64
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

_MAX_ID3_LIST = 255
_NO_OFFSET = 0xFFFFFFFF
_FRONT_COVER = 3


@dataclass(frozen=True)
class Tags:
    """For one chapter of a book in a file of its own, `album` is the book's title and `track` the chapter's number."""

    title: str | None = None
    author: str | None = None
    cover: bytes | None = field(default=None, repr=False)  # JPEG or PNG
    album: str | None = None
    track: int | None = None

    @property
    def cover_type(self) -> str:
        return "image/png" if self.cover and self.cover.startswith(b"\x89PNG") else "image/jpeg"


@dataclass(frozen=True)
class ChapterMark:
    title: str
    start_ms: int
    end_ms: int


@dataclass
class Contents:
    """Filled in while the sound is written, and stored once it has ended."""

    tags: Tags = field(default_factory=Tags)
    starts: dict[int, str] = field(default_factory=dict)  # Chapters' titles by their start in ms, in order.

    def marks(self, duration_ms: int) -> list[ChapterMark]:
        """They cover the whole file, as players expect, and none is empty."""
        # A mark at the very end may be a millisecond short of it, by rounding.
        titles = [title for start, title in self.starts.items() if start + 1 < duration_ms]
        times = [0, *list(self.starts)[1 : len(titles)], duration_ms]
        return [ChapterMark(title, *times[index : index + 2]) for index, title in enumerate(titles)]


def utf8(text: str, max_bytes: int = 1000) -> bytes:
    """Cut between characters. A zero would end it early for whatever reads it."""
    return text.replace("\0", " ").encode(errors="replace")[:max_bytes].decode(errors="ignore").encode()


def id3_tag(tags: Tags, marks: list[ChapterMark]) -> bytes:
    """What goes before an MP3's first frame, in ID3v2.3, which more players read than 2.4."""
    texts = {b"TIT2": tags.title, b"TPE1": tags.author, b"TALB": tags.album or tags.title, b"TRCK": tags.track}
    frames = [_text_frame(name, str(text)) for name, text in texts.items() if text]
    if tags.cover:
        frames.append(_frame(b"APIC", b"\0%b\0%c\0" % (tags.cover_type.encode(), _FRONT_COVER) + tags.cover))
    names = [b"ch%d\0" % index for index in range(len(marks))]
    frames += _id3_lists(names)
    for name, mark in zip(names, marks, strict=True):
        times = struct.pack(">4I", mark.start_ms, mark.end_ms, _NO_OFFSET, _NO_OFFSET)
        frames.append(_frame(b"CHAP", name + times + _text_frame(b"TIT2", mark.title)))
    body = b"".join(frames)
    return b"ID3\x03\0\0" + bytes(len(body) >> shift & 0x7F for shift in (21, 14, 7, 0)) + body


def _id3_lists(names: list[bytes]) -> Iterator[bytes]:
    """The table of contents. One list counts its entries in a byte, so a longer one is a list of lists."""
    ordered, top_level = 1, 2
    if len(names) > _MAX_ID3_LIST:
        groups = {b"toc%d\0" % at: names[at : at + _MAX_ID3_LIST] for at in range(0, len(names), _MAX_ID3_LIST)}
        for name, group in groups.items():
            yield _frame(b"CTOC", name + bytes((ordered, len(group))) + b"".join(group))
        names = list(groups)[:_MAX_ID3_LIST]
    if names:
        yield _frame(b"CTOC", b"toc\0" + bytes((ordered | top_level, len(names))) + b"".join(names))


def _text_frame(name: bytes, text: str) -> bytes:
    return _frame(name, b"\x01\xff\xfe" + utf8(text).decode().encode("utf-16-le"))


def _frame(name: bytes, body: bytes) -> bytes:
    return struct.pack(">4sIH", name, len(body), 0) + body


def vorbis_comments(tags: Tags, marks: list[ChapterMark]) -> dict[str, str]:
    """The same for Ogg Opus, with Xiph's chapter extension."""
    texts = {"TITLE": tags.title, "ARTIST": tags.author, "ALBUM": tags.album or tags.title, "TRACKNUMBER": tags.track}
    for index, mark in enumerate(marks):
        minutes, ms = divmod(mark.start_ms, 60_000)
        texts[f"CHAPTER{index:03}"] = f"{minutes // 60:02}:{minutes % 60:02}:{ms / 1000:06.3f}"
        texts[f"CHAPTER{index:03}NAME"] = mark.title
    comments = {name: utf8(str(text)).decode() for name, text in texts.items() if text}
    if tags.cover:
        kind = tags.cover_type.encode()
        # FLAC's picture block. Its description, size in pixels and depth may be left as zeros.
        picture = struct.pack(f">II{len(kind)}s20xI", _FRONT_COVER, len(kind), kind, len(tags.cover)) + tags.cover
        comments["METADATA_BLOCK_PICTURE"] = base64.b64encode(picture).decode()
    return comments
