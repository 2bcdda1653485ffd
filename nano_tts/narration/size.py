"""How long and how large a work will be, so that one that cannot be meant, or cannot fit, is refused before it starts.

Only the least that a work can come to refuses it. If it is merely likely not to fit, that is a notice.
"""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nano_tts.atomic import drafts_in
from nano_tts.audio import FILE_FORMATS, FRAME_SECONDS
from nano_tts.audio.output.tagging import TAGGED_AFTERWARDS
from nano_tts.documents import Cue, Document
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.narration.book import text_of
from nano_tts.narration.destination import Destination
from nano_tts.narration.folder import Folder, template_of
from nano_tts.narration.proofing import clock
from nano_tts.options import SpeechOptions
from nano_tts.streaming import Pipeline, SpeechRequest
from nano_tts.text import Pause, Piece, tagged_seconds
from nano_tts.text.characters import is_cjk
from nano_tts.text.markup.speakers import without_tags

_HOUR = 3600
# A timecode may start at any hour of a broadcaster's day, which runs to 29:59. More silence than that is a mistake.
_MAX_SILENCE_SECONDS = 30 * _HOUR
_MAX_PAUSE_PER_SPEECH = 20  # A drill that leaves time to answer has about 3.
_CHARACTERS_PER_SECOND = 15
_CJK_WEIGHT = 3.5  # One of their characters takes as long as this many letters.
_FAST_VOICE, _SLOW_VOICE = 0.4, 1.15  # By the estimate: the least that a reading takes, and what it may well take.
_SPELLED_OUT = 4  # A text of numbers takes up to so many times what its characters suggest.
# The least that speech takes, and that silence does, as shares of an encoder's usual bytes.
_LEAST_SHARES = {"libmp3lame": (0.9, 0.9), "aac": (0.4, 0), "libopus": (0.25, 0), "flac": (0.02, 0)}


def estimated_seconds(text: str, options: SpeechOptions) -> float:
    letters = len(text) + (_CJK_WEIGHT - 1) * sum(map(is_cjk, text))
    return letters / _CHARACTERS_PER_SECOND / options.speed


@dataclass
class _Length:
    """In seconds. A voice-over lasts at least until `end`."""

    end: float
    speech: float = 0.0
    least_speech: float = 0.0
    pauses: float = 0.0

    def total(self, speech: float) -> float:
        return max(speech + self.pauses, self.end)


def check_size(
    pipeline: Pipeline,
    work: Document | str | dict[int, str],
    options: SpeechOptions,
    to: Destination | Folder,
    *,
    checks_disk: bool,
) -> list[str]:
    """Refuse a document, a text or a batch's lines, or return what to tell first."""
    cues = work.cues if isinstance(work, Document) else ()
    texts = _texts(work, options)
    notices, end = _check_times(cues), max((cue.end_seconds for cue in cues), default=0.0)
    template, path = template_of(to), to.path if isinstance(to, Folder) else to.audio
    free = _free_bytes(to) if checks_disk else None
    # Tags are put in by writing the file a second time.
    is_book_file = to is template and isinstance(work, Document) and not cues
    copies = 2 if is_book_file and template.format in TAGGED_AFTERWARDS else 1
    rate = template.bytes_per_second

    # Planning a long book takes seconds, so it is done only if a rough estimate leaves any doubt.
    length = _rough_length(texts, options, end)
    most_bytes = copies * rate * length.total(_SPELLED_OUT * length.speech)
    if length.pauses > _MAX_SILENCE_SECONDS or (free is not None and most_bytes > free):
        is_one_text = not cues and isinstance(work, Document | str)
        length = _planned_length(pipeline, texts, options, end, is_one_text=is_one_text)
    if length.pauses > max(_MAX_SILENCE_SECONDS, _MAX_PAUSE_PER_SPEECH * length.speech):
        raise InvalidRequest(
            f"The pause tags add up to {_duration(length.pauses)} of silence, around {_duration(length.speech)} of "
            "speech. Remove some, or check their units: [pause 20ms] is short, and [pause 20] is 20 seconds.",
            param="input",
        )
    seconds = length.total(length.speech)
    if free is not None and (likely_bytes := copies * rate * seconds) > free:
        need = f"about {_size(likely_bytes)} for {_duration(seconds)} of sound, and its disk has {_size(free)} free"
        smaller = ", or a smaller format such as opus" if rate > 16_000 and not template.master else ""
        cure = f"Free some space, or choose another disk{smaller}."
        if _least_bytes(template, length) > free:
            raise NanoTTSError(f"{path} will not fit: it needs {need}. {cure}")
        notices.append(f"{path} may not fit: it could need {need}. {cure}")
    return (template.length_notices(end or seconds) if to is template else []) + notices


def _texts(work: Document | str | dict[int, str], options: SpeechOptions) -> list[str]:
    if isinstance(work, Document):
        return [cue.text for cue in work.cues] or [text_of(work, options)]
    return [work] if isinstance(work, str) else list(work.values())


def _check_times(cues: Sequence[Cue]) -> list[str]:
    """Only gaps of over an hour count as silence, so subtitles that keep talking may be of any length."""
    times = sorted((at, cue.number) for cue in cues for at in (cue.start_seconds, cue.end_seconds))
    silence = last = 0.0
    for at, number in times:
        silence, last = silence + (at - last) * (at - last > _HOUR), at
        if silence > _MAX_SILENCE_SECONDS:
            raise InvalidRequest(
                f"Cue {number} has the time {clock(at).zfill(8)}, which would put {_duration(silence)} of silence "
                "in the file. Correct it: times are hours:minutes:seconds."
            )
    if times and (first := times[0][0]) >= _HOUR:
        time = clock(first).zfill(8)
        cure = "If the film's timecode starts there, shift the subtitles to start from 00:00:00."
        return [f"The first cue is at {time}, so the file begins with {_duration(first)} of silence. {cure}"]
    return []


def _rough_length(texts: Iterable[str], options: SpeechOptions, end: float) -> _Length:
    length = _Length(end)
    for text in texts:
        length.speech += _SLOW_VOICE * estimated_seconds(without_tags(text), options)
        try:
            length.pauses += tagged_seconds(text) if options.normalize_text else 0
        except InvalidRequest:  # Planning will tell whether that tag counts.
            length.pauses = float("inf")
    return length


def _planned_length(
    pipeline: Pipeline, texts: Iterable[str], options: SpeechOptions, end: float, *, is_one_text: bool
) -> _Length:
    """Without what is never spoken, and with no piece longer than its cap."""
    length, request = _Length(end), SpeechRequest(options)
    cap = min(filter(None, (options.max_new_frames, options.max_new_tokens)), default=float("inf"))
    longest = cap * FRAME_SECONDS / options.speed
    for text in texts:
        try:
            planned = list(pipeline.planner(request, text).plan(text))
        except InvalidRequest:
            if is_one_text:
                raise
            continue  # A line or a cue that cannot be spoken does not stop the rest.
        for item in planned:
            if isinstance(item, Piece):
                seconds = estimated_seconds(item.words, options)
                length.speech += min(_SLOW_VOICE * seconds, longest)
                length.least_speech += min(_FAST_VOICE * seconds, longest)
            elif isinstance(item, Pause) and item.explicit:
                length.pauses += item.seconds
    return length


def _least_bytes(template: Destination, length: _Length) -> float:
    codec = FILE_FORMATS[template.format].codec
    of_speech, of_silence = _LEAST_SHARES.get(codec.encoder, (1, 1)) if codec else (1, 1)
    silence = length.total(length.least_speech) - length.least_speech
    return template.bytes_per_second * (of_speech * length.least_speech + of_silence * silence)


def _free_bytes(to: Destination | Folder) -> int | None:
    """With what the run will replace or clear away. None for a pipe, a device, or a disk that does not say."""
    with suppress(OSError):
        if isinstance(to, Folder):
            folder, freed = to.path.absolute(), to.replaceable_files()
        elif to.file:
            # An earlier file stays until the new one is whole. A killed run's draft does not.
            folder = Path(os.path.realpath(to.file)).parent
            freed = drafts_in(folder)
        else:
            return None
        usage = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists()))
        return usage.free + sum(path.stat().st_size for path in freed) if usage.total else None
    return None


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def _duration(seconds: float) -> str:
    unit, name = (_HOUR, "hours") if seconds >= 2 * _HOUR else (60, "minutes") if seconds >= 120 else (1, "seconds")
    return f"{seconds / unit:,.0f} {name}"
