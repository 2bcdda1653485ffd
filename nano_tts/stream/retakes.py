"""Listening to a job: the words' times, whether a take will do, and when making it again is of any use."""

import logging
import zlib
from dataclasses import dataclass, replace

import numpy as np

from nano_tts.audio import FRAME_SECONDS, SAMPLE_RATE, Samples
from nano_tts.engines.base import EngineInfo
from nano_tts.engines.job import Job
from nano_tts.engines.segment import Segment
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.listening import Hearing, hear
from nano_tts.text import Piece, Planner

log = logging.getLogger(__name__)

# When this many first takes of the last few have failed, the fault is likelier Whisper's than the model's.
RECENT_PIECES, HOPELESS_FAILURES = 6, 5
HOPELESS = (
    "Nearly every piece seemed wrong, so retakes were stopped for as long as that lasted. If the speech is right, "
    "Whisper does not know this language or voice well enough. NANO_TTS_WHISPER can name a larger one."
)
_CUT_OFF = "it reached its length limit"


@dataclass(frozen=True, eq=False)
class Take:
    """A finished draft, and what was heard in it, if it could be listened to."""

    draft: Job
    hearing: Hearing | None

    @property
    def fault(self) -> str | None:
        if self.draft.truncated:
            return None if _met_users_cap(self.draft) else _CUT_OFF
        return self.hearing.fault if self.hearing else None

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """The least is the best."""
        is_lost = self.draft.error is not None or not self.draft.made_seconds
        return is_lost, self.fault is not None, self.hearing.doubt if self.hearing else 0.0


def listen(job: Job, sound: list[Samples], seconds: float, *, is_normalized: bool) -> Hearing | None:
    """What is heard in `sound`, the job's before any change of speed, with its times scaled to last `seconds`.

    Without Whisper it is None, and the request has a notice.
    """
    if job.caller.deafness:
        return None
    samples = np.concatenate([np.zeros((0, 1), np.float32), *sound])
    segment = job.segment
    spoken, typed = (segment.text, segment.source) if is_normalized else _as_it_would_be_read(segment)
    try:
        hearing = hear(samples, spoken, typed, segment.language)
    except ModelUnavailable as error:
        log.warning("%s", error.message)
        job.caller.deafness = (
            "Whisper could not be loaded, so there are no word times, and nothing was listened to for retakes. "
            "The log has the cause. NANO_TTS_WHISPER can name a folder that holds it."
        )
        return None
    scale = seconds * SAMPLE_RATE / max(len(samples), 1)
    words = tuple(replace(word, start=word.start * scale, end=word.end * scale) for word in hearing.words)
    return replace(hearing, words=words)


def is_hopeless(job: Job) -> bool | None:
    """None until the pieces before it have been heard. Going by their order, not by time, keeps a seed's result."""
    recent = [job.caller.first_take_failed.get(index) for index in range(max(job.index - RECENT_PIECES, 0), job.index)]
    recent = (job.caller.earlier_failures() + recent)[-RECENT_PIECES:]
    if recent.count(True) >= HOPELESS_FAILURES:
        return True
    return None if recent.count(True) + recent.count(None) >= HOPELESS_FAILURES else False


def takes_allowed(segment: Segment, engine: EngineInfo) -> int:
    """Where the seed changes nothing, a second take would be the first again."""
    is_random = segment.options.do_sample and "seed" not in engine.unsupported
    return 1 + (segment.options.retakes or 0) * is_random


def retake(segment: Segment, number: int) -> Segment:
    return replace(segment, seed=zlib.crc32(f"{segment.seed} take {number}".encode()) >> 1)


def _met_users_cap(draft: Job) -> bool:
    options = draft.segment.options
    caps = filter(None, (options.max_new_frames, options.max_new_tokens))
    return any(draft.made_seconds * options.speed >= (frames - 1) * FRAME_SECONDS for frames in caps)


def _as_it_would_be_read(segment: Segment) -> tuple[str, str]:
    """The spoken and the typed form of text that the engine was given untouched. Another server reads it as we do."""
    options = segment.options
    planner = Planner(
        language=options.language, pronunciations=options.pronunciations if options.normalize_text else None
    )
    try:
        pieces = [item for item in planner.plan(segment.text) if isinstance(item, Piece)]
    except InvalidRequest:
        pieces = []
    typed = " ".join(piece.source for piece in pieces) if options.normalize_text else segment.source
    return " ".join(piece.text for piece in pieces), typed
