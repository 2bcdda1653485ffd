"""SubRip and WebVTT. Both are read leniently, but a time that cannot be read is an error, never words to speak."""

import html
import re
from collections.abc import Iterator

from nano_tts.documents.blocks import one_line
from nano_tts.documents.dialogue import spoken_cues
from nano_tts.documents.model import Cue
from nano_tts.errors import InvalidRequest

_TIME = r"(?:(\d{1,4}):)?([0-5]?\d):([0-5]?\d)(?:[,.:](\d{1,6}))?"
_TIMES = re.compile(rf"{_TIME} *[-–—]{{1,3}}> *{_TIME}(?:\s.*)?")
_MEANT_AS_TIMES = re.compile(r"-?\d+:\d[\d:,. ]{0,20}[-–—]{1,3} ?>|[\d:,. ]{1,20}-->|.{1,20}--> *\d+:\d")
_VTT = re.compile(r"\s*WEBVTT(?:\s|$)")
_SRT = re.compile(r"\s*(?:\d+[ \t]*\n\s*\d+:\d\d|\d+:\d\d:\d\d)[\d:,. ]{0,20}[-–—]{1,3}>")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_SPEAKER = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]+)>")
# Our own <voice> and <break> tags stay, and so do words in angle brackets, such as <I see>.
_STYLING = re.compile(
    r"<rt\b[^<>]*>[^<>]*|</?(?:v|lang)(?:[\s.][^<>]*)?>|<\d[\d:.]*>"
    r"|</?(?:[biusc]|font|ruby|rt|span|em|strong)(?:\.[^\s<>]*)?(?:\s+[\w-]+\s*=[^<>]*|\s*)>"
    r"|\{(?:\\[^{}]*|/?[biu])\}"
    r"|(?:\x1b|␛|\^\[|\\(?:e|033|x1b|u001b))\[[\d;:?]*[a-z]",  # A terminal's, as it is or as a log shows it.
    re.IGNORECASE,
)


def subtitle_format(text: str) -> str | None:
    start = text[:1000]
    return "vtt" if _VTT.match(start) else "srt" if _SRT.match(start) else None


def read_cues(text: str, format: str) -> tuple[Cue, ...]:
    """What is said, in order of time."""
    if not (cues := spoken_cues(sorted(_shown_cues(text, format), key=lambda cue: cue.start_seconds))):
        raise InvalidRequest("These subtitles have no cue with words to say.")
    return cues


def _shown_cues(text: str, format: str) -> Iterator[Cue]:
    """Each as it is on the screen, line by line."""
    lines = [line.strip().lstrip("\ufeff") for line in text.split("\n")]
    timed = [index for index, line in enumerate(lines) if _MEANT_AS_TIMES.match(line)]
    for place, (index, following) in enumerate(zip(timed, [*timed[1:], len(lines)], strict=False), start=1):
        body = lines[index + 1 : following]
        if following < len(lines) and body and _is_identifier(body, format):
            body.pop()
        above = lines[index - 1] if index else ""
        number = int(above) if above.isdecimal() and len(above) < 10 else place
        yield Cue(number, *_times(lines[index], index + 1), _unstyled(_payload(body, format)))


def _unstyled(source: str) -> str:
    """WebVTT's `<v Name>` becomes a label, as other subtitles have."""
    source = _SPEAKER.sub(r"\n[\1]: ", re.sub(r"<br ?/?>|\\n\b|\\N", "\n", source))
    source = _STYLING.sub("", re.sub(r"\\h\b", " ", source))
    if "[0m" in source:  # Colour codes that have lost their escape character.
        source = re.sub(r"\[[\d;]{1,20}m", "", source)
    lines = html.unescape(source).split("\n")
    return "\n".join(filter(None, map(one_line, lines)))


def _is_identifier(body: list[str], format: str) -> bool:
    """Whether the last line before the next cue's times belongs to that cue."""
    is_apart = len(body) > 1 and not body[-2]
    return body[-1].isdecimal() or (format == "vtt" and is_apart)


def _payload(body: list[str], format: str) -> str:
    paragraphs = "\n".join(body).split("\n\n")
    kept = [part for part in paragraphs[1:] if format == "srt" or not _NOT_A_CUE.match(part.strip())]
    return "\n".join([paragraphs[0], *kept])


def _times(line: str, line_number: int) -> tuple[float, float]:
    if not (match := _TIMES.fullmatch(line)):
        raise InvalidRequest(
            f"Line {line_number} of the subtitles has times that cannot be read. "
            "Write them as 00:01:02,500 --> 00:01:04,000."
        )
    start, end = _seconds(*match.groups()[:4]), _seconds(*match.groups()[4:])
    if end < start:
        raise InvalidRequest(
            f"The cue on line {line_number} of the subtitles ends before it starts. Correct its times."
        )
    return start, end


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return round(int(hours or 0) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}"), 6)
