"""What is known of one book. Its state follows from what it has, so no stop, kill or failure can make it untrue."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from nano_tts.disk_cache import digest
from nano_tts.documents import Document
from nano_tts.narration import SAME_BOOK, Figures, fingerprint, likeness
from nano_tts.options import SpeechOptions
from nano_tts.text import turns_in
from nano_tts.ui.books.order import Order
from nano_tts.voices import Voice

MASTER, CHAPTERS = "master", "chapters"
_FORMATS = ("mp3", "m4a", "opus", "flac", "wav")


def new_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Heading:
    """A chapter's title, and where it begins if it has no file of its own."""

    title: str
    start: float = 0.0


@dataclass(frozen=True)
class Piece:
    """One that was doubtful, timed in its chapter. `retake` names it to `narrate`, if another take can differ."""

    chapter: int
    start: float
    end: float
    text: str
    doubt: str | None
    retake: str | None


@dataclass(frozen=True)
class Undo:
    """The last retakes, with what the book had before them: that revision of its takes, and those pieces."""

    retakes: tuple[Piece, ...]
    revision: int
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Book:
    """A voice-over is a book whose one chapter is its download.

    Attributes:
        order_key: Names its order, and `reading_key` all of that but the text and its pronunciations.
        work: What its takes belong to. Other readings of the same text share it.
        uids: Of its voices, by the names that they had when it was ordered.
        format: That of the download which it is finished with. Others are written when they are asked for.
        version: Names the folder of its chapters. A voice-over has none, nor has a book that 0.1.0 finished.
        is_spoken: Its chapters are whole, but for any `retakes`. Those are being taken back if it has a `restore`.
        downloads: The names of its files that are up to date, by format.
        earlier: The name of its last finished file, while that is out of date.
    """

    title: str
    order_key: str
    reading_key: str = ""
    fingerprint: list[int] = field(default_factory=list)
    id: str = field(default_factory=new_id)
    work: str = field(default_factory=new_id)
    ordered_at: float = field(default_factory=time.time)
    voice: str | None = None
    cast: dict[str, str] = field(default_factory=dict)
    uids: dict[str, str] = field(default_factory=dict)
    is_voice_over: bool = False
    format: str = "m4b"
    headings: tuple[Heading, ...] = ()

    version: str | None = None
    engine: str | None = None
    fraction: float = 0.0
    is_spoken: bool = False
    seconds: float | None = None
    pieces: tuple[Piece, ...] = ()
    retakes: tuple[Piece, ...] = ()
    undo: Undo | None = None
    restore: int | None = None
    downloads: dict[str, str] = field(default_factory=dict)
    earlier: str | None = None
    figures: dict[str, Figures] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    error: str | None = None

    @classmethod
    def of(cls, order: Order, document: Document, options: SpeechOptions, voices: Sequence[Voice]) -> Self:
        cast, title = dict(options.cast or {}), document.title or ""
        voice = options.voice if options.ref_audio is None else None
        names = (voice, *cast.values(), *tagged_voices(document, options))
        uids = {name: each.uid for name in names for each in voices if name and each.is_called(name)}
        reading = options.model_dump(exclude={"voice", "cast", "pronunciations"})
        speakers = sorted((role, uids.get(name, name)) for role, name in (("", voice or ""), *cast.items()))
        reading_key = digest(reading, speakers)
        return cls(
            title,
            digest(reading_key, title, order.document, order.encoding, order.texts, options.pronunciations),
            reading_key,
            fingerprint(document.plain_text),
            voice=voice if options.ref_audio is None else "a clip",
            cast=cast,
            uids=uids,
            is_voice_over=bool(document.cues),
            format="mp3" if document.cues else "m4b",
            headings=headings_of(document),
            version=None if document.cues else new_id(),
        )

    @property
    def formats(self) -> list[str]:
        """Those that it can be downloaded in, its own first."""
        archives = [CHAPTERS] * bool(self.version) + [MASTER] * (not self.is_voice_over)
        return list(dict.fromkeys((self.format, *_FORMATS, *archives)))

    @property
    def is_finished(self) -> bool:
        return self.format in self.downloads

    def is_version_of(self, other: "Book") -> bool:
        """Whether it is the same reading, and most of each text is in the other. A chapter is not its book."""
        if any(other.uids.get(name, uid) != uid for name, uid in self.uids.items()):
            return False
        is_same_reading = (self.title, self.reading_key) == (other.title, other.reading_key)
        return self.order_key == other.order_key or (is_same_reading and min(self._likenesses(other)) > SAME_BOOK)

    def suits(self, engine: str | None) -> bool:
        """Whether it may go on with that engine, as far as both are known."""
        return self.engine == engine or None in (self.engine, engine)

    def shares_text_with(self, other: "Book") -> bool:
        """Whether it is likely to find some of its takes among the other's."""
        return max(self._likenesses(other)) > (0 if self.title == other.title else SAME_BOOK)

    def _likenesses(self, other: "Book") -> tuple[float, float]:
        return likeness(self.fingerprint, other.fingerprint), likeness(other.fingerprint, self.fingerprint)

    def in_place_of(self, other: "Book") -> Self:
        """As the next version of `other`, with nothing written yet."""
        kept = {name: getattr(other, name) for name in ("id", "work", "ordered_at", "engine")}
        return replace(self, **kept, earlier=other.outdated().earlier)

    def outdated(self) -> Self:
        """With its downloads to be written again."""
        return replace(self, downloads={}, figures={}, earlier=self.downloads.get(self.format, self.earlier))


def tagged_voices(document: Document, options: SpeechOptions) -> list[str]:
    """Those that its text asks for by their own names, and not through the cast."""
    return [turn.voice for turn in turns_in(document.text, options.cast) if not turn.speaker]


def headings_of(document: Document) -> tuple[Heading, ...]:
    return tuple(Heading(chapter.title) for chapter in document.chapters) or (Heading(document.title or ""),)
