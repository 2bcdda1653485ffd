"""SRT and WebVTT subtitles, timed by counting the samples of each piece."""

import html
import re
from dataclasses import dataclass

from nano_tts.audio import SAMPLE_RATE
from nano_tts.cli.console import one_line
from nano_tts.speech import Chunk

SUBTITLE_FORMATS = ("srt", "vtt")


@dataclass
class _Cue:
    piece_index: int
    text: str
    start_sample: int
    end_sample: int


class Subtitles:
    """Is shown every chunk of a stream, and makes a cue of each piece."""

    def __init__(self) -> None:
        self._cues: list[_Cue] = []
        self._position = 0

    def add(self, chunk: Chunk) -> None:
        start, self._position = self._position, self._position + len(chunk.samples)
        if chunk.is_pause:
            return
        if self._cues and self._cues[-1].piece_index == chunk.piece_index:
            self._cues[-1].end_sample = self._position
        else:
            self._cues.append(_Cue(chunk.piece_index, one_line(chunk.text), start, self._position))

    def render(self, format: str) -> str:
        is_vtt = format == "vtt"
        blocks = ["WEBVTT\n\n"] if is_vtt else []
        for number, cue in enumerate(self._cues, start=1):
            start, end = (_timestamp(at, "." if is_vtt else ",") for at in (cue.start_sample, cue.end_sample))
            text = html.escape(cue.text, quote=False) if is_vtt else _inert(cue.text)
            blocks.append(f"{number}\n{start} --> {end}\n{text}\n\n")
        return "".join(blocks)


def _timestamp(sample: int, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(sample * 1000 // SAMPLE_RATE, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"


def _inert(text: str) -> str:
    """SRT has no escapes, so an invisible word joiner breaks up what players would take for a tag or a timing."""
    return re.sub(r"<(?=[/A-Za-z])|\{(?=\\)|--(?=>)", "\\g<0>\u2060", text)
