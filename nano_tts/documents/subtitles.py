"""SubRip and WebVTT. Both are read leniently, but a time that cannot be read is an error, never words to speak."""

import html
import re
from itertools import accumulate

from nano_tts.documents.blocks import one_line
from nano_tts.documents.model import Cue
from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import has_speech

_TIME = r"(?:(\d{1,4}):)?([0-5]?\d):([0-5]?\d)(?:[,.:](\d{1,6}))?"
_TIMES = re.compile(rf"{_TIME} *[-–—]{{1,3}}> *{_TIME}(?:\s.*)?")
_MEANT_AS_TIMES = re.compile(r"-?\d+:\d[\d:,. ]{0,20}[-–—]{1,3} ?>|[\d:,. ]{1,20}-->|.{1,20}--> *\d+:\d")
_VTT = re.compile(r"\s*WEBVTT(?:\s|$)")
_SRT = re.compile(r"\s*(?:\d+[ \t]*\n\s*\d+:\d\d|\d+:\d\d:\d\d)[\d:,. ]{0,20}[-–—]{1,3}>")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_SPEAKER = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]+)>")
_LABEL = r"[^\W\d][\w .'-]{0,30}(?:: |：)"
_NEXT_SPEAKER = re.compile(rf"(?=<v[\s.])|\n(?={_LABEL})")
# Our own <voice> and <break> tags stay, and so does a "<" that begins no tag.
_STYLING = re.compile(
    r"<rt\b[^<>]*>[^<>]*|</?(?:[biuscv]|font|lang|ruby|rt|span|em|strong)(?:[\s.][^<>]*)?>|<\d[\d:.]*>"
    r"|\{(?:\\[^{}]*|/?[biu])\}",
    re.IGNORECASE,
)


def subtitle_format(text: str) -> str | None:
    start = text[:1000]
    return "vtt" if _VTT.match(start) else "srt" if _SRT.match(start) else None


def read_cues(text: str, format: str) -> tuple[Cue, ...]:
    """The cues that have words, in order of time."""
    lines = [line.strip().lstrip("\ufeff") for line in text.split("\n")]
    timed = [index for index, line in enumerate(lines) if _MEANT_AS_TIMES.match(line)]
    cues = []
    for place, (index, following) in enumerate(zip(timed, [*timed[1:], len(lines)], strict=False), start=1):
        body = lines[index + 1 : following]
        if following < len(lines) and body and _is_identifier(body, format):
            body.pop()
        name = lines[index - 1] if index else ""
        number = int(name) if name.isdecimal() and len(name) < 10 else place
        start, end = _times(lines[index], index + 1)
        turns = [(source, _words(source)) for source in _turns(_payload(body, format))]
        turns = [(source, words) for source, words in turns if has_speech(words)]
        # Two speakers in one cue share its time by their words.
        shares = [0, *accumulate(len(words) for _, words in turns)]
        times = [*(start + (end - start) * share / shares[-1] for share in shares[:-1]), end]
        for (source, words), first, last in zip(turns, times, times[1:], strict=False):
            speaker = _SPEAKER.search(source)
            cues.append(Cue(number, first, last, words, one_line(html.unescape(speaker[1])) if speaker else None))
    if not cues:
        raise InvalidRequest("These subtitles have no cue with words to say.")
    return tuple(sorted(cues, key=lambda cue: cue.start_seconds))


def _turns(source: str) -> list[str]:
    """A cue's text, parted where a second speaker is named."""
    return _NEXT_SPEAKER.split(source) if _SPEAKER.search(source) or re.match(_LABEL, source) else [source]


def _words(source: str) -> str:
    return one_line(html.unescape(_STYLING.sub("", re.sub(r"<br ?/?>|\\[Nnh]\b|\\N", " ", source))))


def _is_identifier(body: list[str], format: str) -> bool:
    """Whether the last line before the next cue's times belongs to that cue."""
    is_apart = len(body) > 1 and not body[-2]
    return body[-1].isdecimal() or (format == "vtt" and is_apart)


def _payload(body: list[str], format: str) -> str:
    paragraphs = "\n".join(body).split("\n\n")
    kept = [part for part in paragraphs[1:] if format == "srt" or not _NOT_A_CUE.match(part.strip())]
    # A dash before a line marks a change of speaker.
    return re.sub(r"(?m)^((?:<[^<>]*>|\{[^{}]*\}){0,3})[-–] ?(?!\d)", r"\1", "\n".join([paragraphs[0], *kept]))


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
