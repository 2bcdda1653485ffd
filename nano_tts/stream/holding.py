"""A job whose sound is held back until it is whole: its drafts, and the recording that is made of the best."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples, TimeStretcher, level
from nano_tts.engines.job import MAX_KEPT_SECONDS, Encoded, Job
from nano_tts.engines.segment import Segment
from nano_tts.errors import SynthesisFailed
from nano_tts.stream.recording import Recording
from nano_tts.stream.retakes import HOPELESS, Take, listen, retake

_CHUNK_SAMPLES = SAMPLE_RATE // 2


class Held:
    """It is being looked up, spoken into `draft`, judged, decided on, or has its `recording`.

    `look_up`, `judge` and `record` are slow, and for workers. `hold` gives another job's `Held`, `on_draft` is told
    when a draft is whole, and `is_normalized` says that a segment's text is what is said, word for word.
    """

    def __init__(
        self, job: Job, hold: Callable[[Job], "Held"], on_draft: Callable[["Held"], None], *, is_normalized: bool
    ) -> None:
        self.job, self.hold, self.on_draft = job, hold, on_draft
        self.draft: Job = _Draft(job.segment, self)
        self.is_looked_up = job.segment.shelf is None
        self.takes = 0
        self.is_undecided = self.is_given_up = False
        self.recording: Recording | None = None
        self.began_at = self.making_seconds = 0.0
        self._is_normalized = is_normalized
        self._best: Take | None = None

    @property
    def needs_engine(self) -> bool:
        return self.is_looked_up and not self.draft.is_over

    @property
    def listens_first(self) -> bool:
        """Words alone are no reason to keep sound waiting, unless they are to be kept with it."""
        segment = self.job.segment
        return bool(segment.options.retakes or (segment.options.word_timestamps and segment.shelf))

    def look_up(self) -> None:
        segment = self.job.segment
        if segment.shelf and (kept := segment.shelf.load()):
            recording = Recording.from_bytes(kept, segment)
            if segment.options.is_listened_to and recording.words is None:
                stretcher = TimeStretcher(1 / segment.options.speed)
                sound = [stretcher.process(recording.samples), stretcher.finish()]
                mono, seconds = [part[:, :1] for part in sound], len(recording.samples) / SAMPLE_RATE
                if hearing := listen(self.job, mono, seconds, is_normalized=self._is_normalized):
                    recording = replace(recording, words=hearing.words)
                    if segment.options.retakes and hearing.fault and not (recording.doubt or recording.truncated):
                        self.is_looked_up = True  # It was kept unheard, as when Whisper could not be had.
                        return
            self.job.caller.first_take_failed[self.job.index] = recording.first_take_failed
            self.draft.is_cancelled, self.recording = True, recording
        self.is_looked_up = True

    def judge(self) -> None:
        draft, hearing = self.draft, None
        if self.listens_first and not draft.error:
            sound, draft.to_hear = draft.to_hear, []
            hearing = listen(self.job, sound, draft.made_seconds, is_normalized=self._is_normalized)
        take = Take(draft, hearing)
        self._best, self.takes = min(self._best or take, take, key=lambda take: take.rank), self.takes + 1
        if self.job.segment.options.retakes:
            self.job.caller.first_take_failed.setdefault(self.job.index, take.fault is not None)
            if self._best.fault:
                self.is_undecided = True
                return
        self.record()

    def begin_retake(self) -> None:
        self.draft = _Draft(retake(self.job.segment, self.takes), self)

    def record(self) -> None:
        assert self._best
        job, segment, best = self.job, self.job.segment, self._best
        draft = self.draft = best.draft
        parts = [sound for sound in draft.unread if not isinstance(sound, Encoded)]
        samples = np.concatenate([np.zeros((0, 2), np.float32), *parts])
        draft.unread.clear()
        if (lufs := segment.options.target_lufs) is not None and len(samples):
            samples = level(samples, lufs, channels=segment.channels)
        recording = Recording(
            samples,
            (segment.follows, segment.is_followed),
            draft.notices + [HOPELESS] * self.is_given_up,
            draft.truncated,
            draft.codes,
            best.hearing.words if best.hearing else None,
            best.fault if segment.options.retakes and not self.is_given_up else None,
            job.caller.first_take_failed.get(job.index, False),
        )
        if segment.shelf and len(samples) and not draft.error:
            recording = recording.rounded()
            segment.shelf.save(recording.to_bytes(segment))
        self.making_seconds = monotonic() - self.began_at if self.began_at else 0.0
        self.recording = recording

    def release(self, recording: Recording) -> None:
        job, draft = self.job, self.draft
        job.codes, job.notices, job.truncated = recording.codes, recording.notices, recording.truncated
        job.words, job.doubt, job.to_hear = recording.words, recording.doubt, draft.to_hear
        job.prefill_seconds, job.excuse = draft.prefill_seconds, draft.excuse
        # In parts, so that what a listener has in hand is known as it plays.
        for start in range(0, len(recording.samples), _CHUNK_SAMPLES):
            job.pass_on(recording.samples[start : start + _CHUNK_SAMPLES])
        job.finish(draft.error)


class _Draft(Job):
    """What the engine is given in a held job's place."""

    def __init__(self, segment: Segment, held: Held) -> None:
        super().__init__(segment, held.job.caller)
        self._job, self._hold = held.job, held.hold
        self._on_whole = held.on_draft

    @property
    def next(self) -> Job | None:
        following = self._job.next
        return following and self._hold(following).draft

    @property
    def is_over(self) -> bool:
        return super().is_over or self._job.is_over

    @property
    def is_full(self) -> bool:
        return False

    @property
    def _needs_words(self) -> bool:
        return False

    def pass_on(self, sound: Samples | Encoded) -> None:
        if not self.is_over:
            super().pass_on(sound)
        if self.made_seconds > MAX_KEPT_SECONDS:
            self.finish(SynthesisFailed("One sentence ran for ten minutes, which is too long to hold. Divide it."))

    def finish(self, error: Exception | None = None) -> None:
        if not self.is_over:
            super().finish(error)
            self._on_whole(self._hold(self._job))
