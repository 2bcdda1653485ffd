"""SRT and WebVTT captions for what was spoken."""

import html
import re

from nano_tts.speech import SpokenSegment

CAPTION_FORMATS = ("srt", "vtt")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Captions:
    """Is given each spoken segment in order, with its times in the audio file, and makes a cue of each."""

    def __init__(self) -> None:
        self._segments: list[SpokenSegment] = []

    def add(self, segment: SpokenSegment) -> None:
        self._segments.append(segment)

    def render(self, format: str) -> str:
        is_vtt = format == "vtt"
        blocks = ["WEBVTT\n\n"] if is_vtt else []
        for number, segment in enumerate(self._segments, start=1):
            start, end = (_timestamp(at, "." if is_vtt else ",") for at in (segment.start, segment.end))
            line = _CONTROL.sub("", " ".join(segment.text.split()))
            text = html.escape(line, quote=False) if is_vtt else _inert(line)
            blocks.append(f"{number}\n{start} --> {end}\n{text}\n\n")
        return "".join(blocks)


def _timestamp(at_seconds: float, decimal_mark: str) -> str:
    # The times are sums of floats, which can fall just short of a whole millisecond.
    seconds, milliseconds = divmod(int(at_seconds * 1000 + 1e-3), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"


def _inert(text: str) -> str:
    """SRT has no escapes, so an invisible word joiner breaks up what players would take for a tag or a timing."""
    return re.sub(r"<(?=[/A-Za-z])|\{(?=\\)|--(?=>)", "\\g<0>\u2060", text)
