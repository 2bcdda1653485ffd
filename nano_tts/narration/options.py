"""How a work is to be narrated, beside how its words are spoken."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from nano_tts.audio.output import acx
from nano_tts.captions import CAPTION_FORMATS
from nano_tts.errors import InvalidRequest
from nano_tts.narration.destination import Destination, Pipe
from nano_tts.narration.folder import Folder

Split = Literal["chapters", "lines"]


@dataclass(frozen=True, kw_only=True)
class NarrationOptions:
    """See `NanoTTS.narrate`. `checks_disk` is False for a dry run that names no output, and is only a listing."""

    split: Split | None = None
    chapters: str | None = None
    encoding: str | None = None
    format: str | None = None
    sample_rate: int | None = None
    channels: int | None = None
    bitrate: int | None = None
    master: bool = False
    subtitles: str | os.PathLike[str] | None = None
    retake: Sequence[str] = ()
    fresh: bool = False
    restore: int = False
    book: str | None = None
    cache: Path | None = None
    checks_disk: bool = True

    def __post_init__(self) -> None:
        if self.split not in (None, *get_args(Split)):
            raise InvalidRequest(f"split should be 'chapters' or 'lines', not {self.split!r}.", param="split")
        if self.split and self.subtitles is not None and self.subtitles not in CAPTION_FORMATS:
            cure = "Use --subtitles srt or --subtitles vtt."
            raise InvalidRequest(f"In a folder, each file has its own subtitles. {cure}")
        if self.split == "lines" and self.chapters is not None:
            raise InvalidRequest("A list of lines has no chapters to pick from.", param="chapters")
        if self.restore == 0 and self.restore is not False:
            raise InvalidRequest("--restore counts from 1. With no number, it undoes the last change.", param="restore")
        if self.fresh and self.restore:
            raise InvalidRequest("--fresh makes new takes, and --restore goes back to old ones. Choose one.")

    @property
    def usual_format(self) -> str:
        """Where no extension names it."""
        return self.format or (acx.FORMAT if self.master else "wav")

    def destination(self, audio: Path | Pipe, *sources: object) -> Destination:
        """It refuses to write over any of `sources`."""
        format = self.usual_format if self.split else self.format
        encoding = (self.sample_rate, self.channels, self.bitrate)
        destination = Destination.checked(audio, self.subtitles, format, *encoding, master=self.master)
        destination.protect(*sources)
        return destination

    def target(self, output: Path, *sources: object) -> Destination | Folder:
        if self.split:
            return Folder(output, self.destination(output / "each"), sources)
        return self.destination(output, *sources)
