"""The stage between the dispatcher and the engine, for what needs a segment's whole sound.

For loudness, retakes or a shelf, a segment is held: it is spoken into a draft, which no listener reads. A worker makes
a `Recording` of its best draft, or finds one that was kept, and that goes to the segment's own job, which has its seat
all the while. Other jobs go straight to the engine, and any words of theirs are found afterwards.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic

from nano_tts.engines.base import Engine, Outlook
from nano_tts.engines.job import Job
from nano_tts.engines.segment import PreparedVoice
from nano_tts.errors import SynthesisFailed
from nano_tts.options import SpeechOptions
from nano_tts.stream.holding import Held
from nano_tts.stream.retakes import is_hopeless, listen, takes_allowed
from nano_tts.voices import Voice

log = logging.getLogger(__name__)

# A stream of whole segments must see a long turn coming from behind several short ones.
HELD_LOOKAHEAD = 8
_PACE_MARGIN = 1.25


class Finisher(Engine):
    """`wake` is called, from any thread, when `step` has something new to do."""

    def __init__(self, engine: Engine, wake: Callable[[], None], threads: int) -> None:
        self.info, self.count_tokens = engine.info, engine.count_tokens
        self.width, self.lookahead, self.runs_on = engine.width, engine.lookahead, engine.runs_on
        self._engine = engine
        self._wake = wake
        self._held: dict[Job, Held] = {}
        self._lock = threading.Lock()  # An engine's own threads may ask for drafts.
        self._workers = ThreadPoolExecutor(2, "nano-tts-finishing")
        # Apart from the workers, so that a queue for Whisper holds up nobody who has not asked for it. Pieces that
        # were made side by side end together, and the engine then has little to do until they have been heard.
        self._ears = ThreadPoolExecutor(threads, "nano-tts-listening")

    def voices(self, *, saved: bool) -> list[Voice]:
        return self._engine.voices(saved=saved)

    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> PreparedVoice:
        return self._engine.prepare_voice(options, language=language, saved=saved)

    def outlook(self, *, saved: bool) -> Outlook:
        return self._engine.outlook(saved=saved)

    def takes_whole(self, text: str) -> bool:
        return self._engine.takes_whole(text)

    def step(self, jobs: Sequence[Job]) -> bool:
        if not (self._held or any(job.segment.is_held for job in jobs)):
            return self._engine.step(jobs)
        with self._lock:
            self._held = {job: held for job, held in self._held.items() if not job.is_over}
            undecided = [held for held in self._held.values() if held.is_undecided]
        for held in undecided:
            self._decide(held)
        running, has_released = [], False
        for job in jobs:
            if not job.segment.is_held:
                running.append(job)
            elif (held := self.hold(job)).recording and not (job.is_opening and self._would_run_dry(held)):
                held.release(held.recording)
                has_released = True
            elif spoken := self._to_speak(held, jobs):
                spoken.draft.lead_seconds, spoken.began_at = job.lead_seconds, spoken.began_at or monotonic()
                running.append(spoken.draft)
        return self._engine.step(running) or has_released

    def close(self) -> None:
        self._engine.close()
        # Without waiting: a dropped NanoTTS can be collected on one of their threads, which then waits for this one.
        for pool in (self._ears, self._workers):
            pool.shutdown(wait=False, cancel_futures=True)
        self._held = {}

    def hold(self, job: Job) -> Held:
        with self._lock:
            if job not in self._held:
                held = self._held[job] = Held(
                    job, self.hold, self._take_draft, is_normalized=self.count_tokens is not None
                )
                if not held.is_looked_up:
                    self._submit(Held.look_up, held, listens=job.segment.options.is_listened_to)
            return self._held[job]

    def overhear(self, job: Job) -> None:
        """Find the words of a job whose sound has gone on its way."""
        with suppress(RuntimeError):  # It has been closed.
            self._ears.submit(self._find_words, job)

    def _find_words(self, job: Job) -> None:
        sound, job.to_hear = job.to_hear, []
        try:
            if not job.is_cancelled:
                hearing = listen(job, sound, job.made_seconds, is_normalized=self.count_tokens is not None)
                job.words = hearing.words if hearing else None
        except Exception:  # The sound is good, so the request goes on without them.
            log.exception("A segment could not be listened to.")
        job.awaits_words = False
        job.caller.notify()
        self._wake()

    def _take_draft(self, held: Held) -> None:
        self._submit(Held.judge, held, listens=held.listens_first)

    def _decide(self, held: Held) -> None:
        """What to do about a take that has a fault."""
        if (hopeless := is_hopeless(held.job)) is None:
            return
        held.is_undecided, held.is_given_up = False, hopeless
        if hopeless or held.draft.error or held.takes >= takes_allowed(held.job.segment, self.info):
            self._submit(Held.record, held, listens=False)
        else:
            held.begin_retake()

    def _submit(self, work: Callable[[Held], None], held: Held, *, listens: bool) -> None:
        with suppress(RuntimeError):  # It has been closed.
            (self._ears if listens else self._workers).submit(self._work, work, held)

    def _work(self, work: Callable[[Held], None], held: Held) -> None:
        try:
            if not held.job.is_over:
                work(held)
        except Exception:  # A fault of our own must not leave a listener waiting for ever.
            log.exception("A segment could not be finished.")
            held.job.finish(SynthesisFailed("Speech failed unexpectedly. The log has the cause."))
        self._wake()

    def _to_speak(self, held: Held, seated: Sequence[Job]) -> Held | None:
        """What to do with the job's seat. An opening that is whole, and waits, lends it to what it waits for."""
        if held.needs_engine:
            return held
        later = self._following(held) if held.job.is_opening else ()
        return next((each for each in later if each.needs_engine and each.job not in seated), None)

    def _would_run_dry(self, first: Held) -> bool:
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

    def _following(self, held: Held) -> Iterator[Held]:
        job = held.job.next
        while job:
            if not job.is_over:
                yield self.hold(job)
            job = job.next
