"""The stage between the dispatcher and the engine, for what needs a segment's whole sound: loudness, and keeping it.

Such a segment is spoken into a draft, which no listener reads. A worker makes a `Recording` of the draft, or finds
one that was kept, and that goes to the segment's own job. All other jobs go straight to the engine.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples, level
from nano_tts.engines.base import Engine
from nano_tts.engines.job import Encoded, Job
from nano_tts.engines.segment import PreparedVoice
from nano_tts.errors import SynthesisFailed
from nano_tts.options import SpeechOptions
from nano_tts.stream.recording import Recording
from nano_tts.voices import Voice

log = logging.getLogger(__name__)

# A stream of whole segments must see a long turn coming from behind several short ones.
HELD_LOOKAHEAD = 8
_PACE_MARGIN = 1.25
_CHUNK_SAMPLES = SAMPLE_RATE // 2
# Only another server can go on for this long.
_MAX_DRAFT_SECONDS = 600


class _Held:
    """A job whose sound is held back. It is being looked up, spoken into `draft`, finished, or has its `recording`."""

    def __init__(self, job: Job, finisher: "Finisher") -> None:
        self.job = job
        self.draft = _Draft(job, finisher)
        self.is_looked_up = job.segment.shelf is None
        self.recording: Recording | None = None
        self.began_at = 0.0
        self.making_seconds = 0.0

    @property
    def needs_engine(self) -> bool:
        return self.is_looked_up and not self.draft.is_over


class _Draft(Job):
    """What the engine is given in a held job's place."""

    def __init__(self, job: Job, finisher: "Finisher") -> None:
        super().__init__(job.segment, job.caller)
        self._job = job
        self._finisher = finisher

    @property
    def next(self) -> Job | None:
        following = self._job.next
        return following and self._finisher.hold(following).draft

    @property
    def is_over(self) -> bool:
        return super().is_over or self._job.is_over

    @property
    def is_full(self) -> bool:
        return False

    def pass_on(self, sound: Samples | Encoded) -> None:
        if not self.is_over:
            super().pass_on(sound)
        if self.made_seconds > _MAX_DRAFT_SECONDS:
            self.finish(SynthesisFailed("One sentence ran for ten minutes, which is too long to hold. Divide it."))

    def finish(self, error: Exception | None = None) -> None:
        if not self.is_over:
            super().finish(error)
            self._finisher.take_draft(self._job)


class Finisher(Engine):
    """`wake` is called, from any thread, when `step` has something new to do."""

    def __init__(self, engine: Engine, wake: Callable[[], None]) -> None:
        self.info, self.count_tokens = engine.info, engine.count_tokens
        self.width, self.lookahead = engine.width, engine.lookahead
        self._engine = engine
        self._wake = wake
        self._held: dict[Job, _Held] = {}
        self._lock = threading.Lock()  # An engine's own threads may ask for drafts.
        self._workers = ThreadPoolExecutor(2, "nano-tts-finishing")

    def voices(self, *, saved: bool) -> list[Voice]:
        return self._engine.voices(saved=saved)

    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> PreparedVoice:
        return self._engine.prepare_voice(options, language=language, saved=saved)

    def takes_whole(self, text: str) -> bool:
        return self._engine.takes_whole(text)

    def step(self, jobs: Sequence[Job]) -> bool:
        if not (self._held or any(job.segment.is_held for job in jobs)):
            return self._engine.step(jobs)
        with self._lock:
            self._held = {job: held for job, held in self._held.items() if not job.is_over}
        running, has_released = [], False
        for job in jobs:
            if not job.segment.is_held:
                running.append(job)
            elif (held := self.hold(job)).recording and not (job.is_opening and self._would_run_dry(held)):
                _release(held, held.recording)
                has_released = True
            elif spoken := self._to_speak(held, jobs):
                spoken.draft.lead_seconds, spoken.began_at = job.lead_seconds, spoken.began_at or monotonic()
                running.append(spoken.draft)
        return self._engine.step(running) or has_released

    def close(self) -> None:
        self._engine.close()
        self._workers.shutdown()
        self._held = {}

    def hold(self, job: Job) -> _Held:
        with self._lock:
            if job not in self._held:
                held = self._held[job] = _Held(job, self)
                if not held.is_looked_up:
                    self._workers.submit(self._work, _look_up, held)
            return self._held[job]

    def take_draft(self, job: Job) -> None:
        held = self.hold(job)
        held.making_seconds = monotonic() - held.began_at if held.began_at else 0.0
        self._workers.submit(self._work, _finish, held)

    def _work(self, work: Callable[[_Held], None], held: _Held) -> None:
        try:
            work(held)
        except Exception:  # A fault of our own must not leave a listener waiting for ever.
            log.exception("A segment could not be finished.")
            held.job.finish(SynthesisFailed("Speech failed unexpectedly. The log has the cause."))
        self._wake()

    def _to_speak(self, held: _Held, seated: Sequence[Job]) -> _Held | None:
        """What to do with the job's seat. An opening that is whole, and waits, lends it to what it waits for."""
        if held.needs_engine:
            return held
        later = self._following(held) if held.job.is_opening else ()
        return next((each for each in later if each.needs_engine and each.job not in seated), None)

    def _would_run_dry(self, first: _Held) -> bool:
        """Whether, at the pace of the first segment, a listener who began now would have to wait for a later one."""
        if not (seconds := first.draft.made_seconds):
            return False
        pace, in_hand = _PACE_MARGIN * first.making_seconds / seconds, seconds
        for held in self._following(first):
            length = held.draft.made_seconds
            if held.needs_engine:
                length = max(length, seconds * len(held.job.segment.text) / len(first.job.segment.text))
                if (in_hand := in_hand - pace * (length - held.draft.made_seconds)) < 0:
                    return True
            in_hand += length
        return False

    def _following(self, held: _Held) -> Iterator[_Held]:
        job = held.job.next
        while job:
            if not job.is_over:
                yield self.hold(job)
            job = job.next


def _look_up(held: _Held) -> None:
    segment = held.job.segment
    if segment.shelf and (kept := segment.shelf.load()):
        held.draft.is_cancelled, held.recording = True, Recording.from_bytes(kept, segment)
    held.is_looked_up = True


def _finish(held: _Held) -> None:
    draft, segment = held.draft, held.job.segment
    parts = [sound for sound in draft.unread if not isinstance(sound, Encoded)]
    samples = np.concatenate([np.zeros((0, 2), np.float32), *parts])
    draft.unread.clear()
    if (lufs := segment.options.target_lufs) is not None and len(samples):
        samples = level(samples, lufs, channels=segment.channels)
    fades = (segment.follows, segment.is_followed)
    recording = Recording(samples, fades, draft.notices, draft.truncated, draft.codes)
    if segment.shelf and len(samples) and not draft.error:
        recording = recording.rounded()
        segment.shelf.save(recording.to_bytes())
    held.recording = recording


def _release(held: _Held, recording: Recording) -> None:
    job, draft = held.job, held.draft
    job.codes, job.notices, job.truncated = recording.codes, recording.notices, recording.truncated
    job.prefill_seconds, job.excuse = draft.prefill_seconds, draft.excuse
    # In parts, so that what a listener has in hand is known as it plays.
    for start in range(0, len(recording.samples), _CHUNK_SAMPLES):
        job.pass_on(recording.samples[start : start + _CHUNK_SAMPLES])
    job.finish(draft.error)
