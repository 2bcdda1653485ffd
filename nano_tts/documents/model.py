"""What every format is read into."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from nano_tts.errors import InvalidRequest
from nano_tts.text.markup.escapes import unescape
from nano_tts.text.markup.speakers import TAG, label_of, name_key, unspoken_label

_RANGE = re.compile(r"(\d{1,9})|(\d{1,9})?\s*[-–]\s*(\d{1,9})?")


@dataclass(frozen=True)
class Chapter:
    """`text` is for the planner: blank lines between paragraphs, `#` before headings, `* * *` for scene breaks,
    and a backslash before each of the document's own marks that could be taken for markup.

    `plain_text` lacks the marks that reading added, for when text is spoken without being normalised. Both end with
    the blank line that parts them from the next chapter.
    """

    number: int  # From 1.
    title: str
    text: str = field(repr=False)
    plain_text: str = field(repr=False)


@dataclass(frozen=True)
class Cue:
    """What one subtitle says, or several that share a sentence. As in a `Chapter`, `text` is for the planner."""

    number: int  # As the file gives it, or else its place there, from 1.
    start_seconds: float
    end_seconds: float
    text: str
    speaker: str | None = None  # From WebVTT's <v Name>, or a label such as "ANN:".

    @property
    def plain_text(self) -> str:
        return unescape(self.text)


@dataclass(frozen=True)
class Document:
    """It has chapters or, if it is subtitles, cues in order of time."""

    format: str  # epub, html, docx, pdf, text (Markdown too), srt or vtt
    chapters: tuple[Chapter, ...] = ()
    cues: tuple[Cue, ...] = ()
    title: str | None = None
    author: str | None = None
    cover: bytes | None = field(default=None, repr=False)  # JPEG or PNG
    notices: tuple[str, ...] = ()  # What could not be read, or had to be guessed.
    # From a script's front matter.
    voice: str | None = None
    cast: Mapping[str, str] = field(default_factory=dict)
    pronunciations: Mapping[str, str] = field(default_factory=dict, repr=False)
    cover_name: str | None = None  # A file beside the script, until `read_document` has read it.

    @property
    def text(self) -> str:
        """All that is to be spoken."""
        return "".join(chapter.text for chapter in self.chapters) or "\n\n".join(_tagged(self.cues))

    @property
    def plain_text(self) -> str:
        """The same without the marks that reading added."""
        return "".join(chapter.plain_text for chapter in self.chapters) or "\n\n".join(
            cue.plain_text for cue in self.cues
        )

    def speech_options(
        self, voice: str | None, cast: Mapping[str, str] | None, pronunciations: Mapping[str, str] | None
    ) -> dict[str, object]:
        """These three options, with the document's own wherever they are silent."""
        return {
            "voice": voice or self.voice,
            "cast": self.recast(cast) or None,
            "pronunciations": {**self.pronunciations, **(pronunciations or {})} or None,
        }

    def recast(self, changes: Mapping[str, str] | None) -> dict[str, str]:
        changed = set(map(name_key, changes or ()))
        return {name: voice for name, voice in self.cast.items() if name_key(name) not in changed} | dict(changes or {})

    def pick(self, numbers: str) -> tuple[Chapter, ...]:
        """The chapters that a list such as "2-5", "1,3" or "7-" names, in reading order."""
        count = len(self.chapters)
        if not count:
            raise InvalidRequest("Subtitles have no chapters to pick from.", param="chapters")
        picked: set[int] = set()
        for item in numbers.split(","):
            if not (match := _RANGE.fullmatch(item.strip())) or not any(match.groups()):
                raise InvalidRequest(
                    f"Chapters should be numbers such as 3, 2-5, 7- or 1,4-6, not {numbers!r}.", param="chapters"
                )
            first, last = int(match[1] or match[2] or 1), int(match[1] or match[3] or count)
            if not 1 <= first <= last <= count:
                raise InvalidRequest(
                    f"Cannot pick {item.strip()}: the chapters go from 1 to {count}. --dry-run lists them.",
                    param="chapters",
                )
            picked.update(range(first, last + 1))
        return tuple(self.chapters[number - 1] for number in sorted(picked))


def _tagged(cues: tuple[Cue, ...]) -> Iterator[str]:
    """With the last speaker to be named, in a form that a cast can use, and that is never spoken."""
    speaker = None
    for cue in cues:
        speaker = cue.speaker or (None if label_of(cue.plain_text) or TAG.search(cue.text) else speaker)
        yield unspoken_label(speaker) + cue.text if speaker else cue.text
