"""What every format is read into."""

import re
from dataclasses import dataclass, field

from nano_tts.errors import InvalidRequest
from nano_tts.text.markup.escapes import unescape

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
    language: str | None = None  # As the file declares it, which is often its template's and not its text's.
    cover: bytes | None = field(default=None, repr=False)  # JPEG or PNG
    notices: tuple[str, ...] = ()  # What could not be read, or had to be guessed.

    @property
    def text(self) -> str:
        """All that is to be spoken."""
        return "".join(chapter.text for chapter in self.chapters) or "\n\n".join(map(_tagged, self.cues))

    @property
    def plain_text(self) -> str:
        """The same without the marks that reading added."""
        return "".join(chapter.plain_text for chapter in self.chapters) or "\n\n".join(
            cue.plain_text for cue in self.cues
        )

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


def _tagged(cue: Cue) -> str:
    """With its speaker in a form that a cast can use, and that is never spoken."""
    return f"<v {re.sub('[<>]', '', cue.speaker)}>{cue.text}" if cue.speaker else cue.text
