"""What a file says of its sound: its title, author, cover and chapters."""

from dataclasses import dataclass, field
from typing import NamedTuple

FRONT_COVER = 3  # The kind of picture, in ID3's and FLAC's numbering.
_MAX_TEXT_BYTES = 1000


@dataclass(frozen=True)
class Tags:
    """For one chapter of a book in a file of its own, `album` is the book's title and `track` the chapter's number."""

    title: str | None = None
    author: str | None = None
    cover: bytes | None = field(default=None, repr=False)  # JPEG or PNG
    album: str | None = None
    track: int | None = None

    @property
    def texts(self) -> dict[str, str]:
        """Those that it has, by FFmpeg's names for them."""
        texts = {"title": self.title, "artist": self.author, "album": self.album or self.title, "track": self.track}
        return {name: _storable(str(text)) for name, text in texts.items() if text}

    @property
    def cover_type(self) -> str:
        return "image/png" if self.cover and self.cover.startswith(b"\x89PNG") else "image/jpeg"


class ChapterMark(NamedTuple):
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
        titles = [_storable(title) for start, title in self.starts.items() if start + 1 < duration_ms]
        times = [0, *list(self.starts)[1 : len(titles)], duration_ms]
        return [ChapterMark(title, *times[index : index + 2]) for index, title in enumerate(titles)]


def _storable(text: str) -> str:
    """Cut between characters. A zero would end it early for whatever reads it."""
    return text.replace("\0", " ").encode(errors="replace")[:_MAX_TEXT_BYTES].decode(errors="ignore")
