"""Continuous batching: one loop that admits requests, steps every live row together, decodes and hands out."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable

import numpy as np

from nano_tts.errors import ModelUnavailable, Overloaded, SynthesisFailed
from nano_tts.model.prompt import Prompt
from nano_tts.model.sampling import FREE, NOT_FINITE
from nano_tts.runtime import seating
from nano_tts.runtime.backend import Backend, FrameBatch
from nano_tts.runtime.job import Job, JobSpec, Signal
from nano_tts.runtime.prefill import Prefiller
from nano_tts.runtime.row import Row

log = logging.getLogger(__name__)

# While one listener's lead is under the first of these, rows whose lead is over the second sit steps out.
SHORT_LEAD_SECONDS = 0.3
LONG_LEAD_SECONDS = 1.0
# A slice of prefill or encoding waits until every listener can play through it and through the step after it.
SETUP_LEAD_SECONDS = 0.12
# On a machine that cannot keep up, those leads never come, so nothing waits for more steps than these.
MAX_STEPS_FOR_STREAM_SETUP = 4
MAX_STEPS_WAITED = 16
IDLE_SECONDS = 0.25


class Scheduler:
    """`step()` does all the work. `start()` gives it a thread; with none, whoever reads a job steps it."""

    def __init__(
        self, backend: Backend, prompt: Prompt, *, max_queue: int = 32, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.backend = backend
        self.prompt = prompt
        self._prefiller = Prefiller(backend, prompt)
        self._max_queue = max_queue
        self._clock = clock
        self._jobs: list[Job] = []
        self._rows: dict[Row, Job] = {}
        self._slots: dict[Row, int] = {}
        self._jobs_lock = threading.Lock()
        self._step_lock = threading.Lock()
        self._wake = Signal()
        self._thread: threading.Thread | None = None
        self._process = os.getpid()
        self._is_closed = False

    def submit(self, spec: JobSpec) -> Job:
        if self._thread and os.getpid() != self._process:
            raise ModelUnavailable("The model's thread did not survive a fork. Make the NanoTTS after forking.")
        with self._jobs_lock:
            if self._is_closed:
                raise _closed()
            now = self._clock()
            spare = sum(job.has_seat and not job.is_over and seating.is_long_stalled(job, now) for job in self._jobs)
            if sum(self.counts()) - spare >= self.backend.slots + self._max_queue:
                raise Overloaded
            job = Job(spec, self.backend.lm_config, now, self._wake, self._drive)
            self._jobs = [*self._jobs, job]
        return job

    def counts(self) -> tuple[int, int]:
        """How many requests hold a seat, and how many wait for one."""
        jobs = self._jobs
        return sum(job.has_seat and not job.is_over for job in jobs), sum(map(seating.is_queued, jobs))

    def step(self) -> bool:
        """Do one frame for the live rows, and at most one slice of set-up. Returns whether there was work."""
        with self._step_lock:
            self._assign_slots()
            now = self._clock()
            leads = {row: job.lead_seconds(now) for row, job in self._rows.items() if job.stalled_since is None}
            for row in leads:
                row.steps_waited += 1
            self._set_up_one(leads)

            hurried = min(leads.values(), default=math.inf) < SHORT_LEAD_SECONDS
            live = [
                row
                for row, lead in leads.items()
                if row.is_set_up and (not hurried or lead < LONG_LEAD_SECONDS or row.steps_waited > MAX_STEPS_WAITED)
            ]
            for row in live:
                row.steps_waited = 0
            self._isolate(self._make_frame, [row for row in live if not row.ending])
            self._decode_and_deliver([row for row in live if not self._rows[row].is_over])
            return bool(leads)

    def start(self) -> None:
        self._thread = threading.Thread(target=self._run, name="nano-tts-scheduler", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._jobs_lock:
            self._is_closed = True
        self._wake.set()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()
        for job in self._jobs:
            if not job.is_over:
                job.fail(_closed())
        self._jobs, self._rows, self._slots = [], {}, {}
        self.backend.close()

    def _run(self) -> None:
        while not self._is_closed:
            try:
                if not self.step():
                    self._wake.wait(IDLE_SECONDS if self._jobs else None)
            except Exception as error:  # A fault of our own must not leave listeners waiting for ever.
                for job in self._jobs:
                    _fail(job, error)

    def _drive(self) -> bool:
        if self._thread:
            return False
        if not self.step():
            time.sleep(0.005)
        return True

    def _assign_slots(self) -> None:
        with self._jobs_lock:
            for job in self._jobs:
                if job.is_over:
                    job.leave_seat()
            jobs = self._jobs = [job for job in self._jobs if not job.is_over]
        seating.seat(jobs, self.backend.slots, self._clock())
        self._rows = seating.rows_to_run(jobs, self.backend.slots)
        for row in self._slots.keys() - self._rows.keys():
            row.setup = row.next_row = None
            self.backend.reset(self._slots.pop(row))
        # The lowest first, since a GPU's pass covers every slot up to the highest in use.
        free = iter(sorted(set(range(self.backend.slots)) - set(self._slots.values())))
        for row, job in self._rows.items():
            if row not in self._slots:
                self._slots[row] = next(free)
                row.setup = self._prefiller.set_up(row, self._slots[row], job)

    def _set_up_one(self, leads: dict[Row, float]) -> None:
        def urgency(row: Row) -> tuple[bool, bool, float, float]:
            # Known voices go first: they take one slice, and a new clip takes dozens.
            job = self._rows[row]
            return not job.spec.realtime, not self._prefiller.knows(job), leads[row], job.created_at

        waiting = [row for row in leads if not row.is_set_up]
        if not waiting:
            return
        row = min(waiting, key=urgency)
        job, least_lead = self._rows[row], min((leads[row] for row in leads if row.is_set_up), default=math.inf)
        if job.spec.realtime:
            may_go = least_lead >= SETUP_LEAD_SECONDS or row.steps_waited > MAX_STEPS_FOR_STREAM_SETUP
        else:
            may_go = least_lead >= SHORT_LEAD_SECONDS or row.steps_waited > MAX_STEPS_WAITED
        if may_go:
            started_at = self._clock()
            self._isolate(lambda _: row.do_setup_slice(), [row])
            job.prefill_seconds += self._clock() - started_at
            for other in waiting:
                other.steps_waited = 0

    def _make_frame(self, rows: list[Row]) -> None:
        specs = [self._rows[row].spec for row in rows]
        choices = 1 + max(spec.nq for spec in specs)
        batch = FrameBatch(
            slots=[self._slots[row] for row in rows],
            rows=np.array([row.next_row for row in rows]),
            sampling=np.array([(spec.stop_sampling, spec.code_sampling) for spec in specs], np.float32),
            uniforms=np.array([row.uniforms[:choices] for row in rows]),
            seen=np.array([row.seen for row in rows]),
            forced=np.full((len(rows), choices), FREE),
        )
        for row, spec, chosen in zip(rows, specs, self.backend.frame(batch), strict=True):
            if NOT_FINITE in chosen[: 1 + spec.nq]:
                _fail(self._rows[row], ArithmeticError("the model's logits are not finite"))
                continue
            row.take_choices(chosen)
            row.next_row = self.prompt.speech(row.codes[max(row.made - 1, 0)][None])[0]

    def _decode_and_deliver(self, rows: list[Row]) -> None:
        config, most = self.backend.codec_config, self.backend.decode_frames
        now = self._clock()
        chunk = {row: self._rows[row].chunk_frames(now, config.frame_seconds) for row in rows}
        counts = {row: row.frames_to_decode(chunk[row], most) for row in rows}

        def decode(together: list[Row]) -> None:
            codes = {self._slots[row]: row.codes[row.decoded : row.decoded + counts[row]] for row in together}
            for row, samples in zip(together, self.backend.decode(codes).values(), strict=True):
                if np.isfinite(samples).all():
                    row.take_samples(samples, config.frame_samples)
                else:
                    _fail(self._rows[row], ArithmeticError("the codec's samples are not finite"))

        # Once one row is due, the rest come along, since a pass costs less for each frame the more it holds.
        if any(row.is_due(chunk[row], most) for row in rows):
            self._isolate(decode, [row for row in rows if counts[row]])
        for row in rows:
            if not self._rows[row].error and (output := row.take_chunk(chunk[row])):
                self._rows[row].deliver(row, output, self._clock())

    def _isolate(self, work: Callable[[list[Row]], object], rows: list[Row]) -> None:
        """Do `work` for all of `rows`, and if it fails, for each alone, so that only the one at fault is lost."""
        try:
            if rows:
                work(rows)
        except Exception as error:
            if len(rows) == 1:
                _fail(self._rows[rows[0]], error)
                return
            log.warning("A batch failed (%s: %s), so its rows are run one by one.", type(error).__name__, error)
            for row in rows:
                self._isolate(work, [row])


def _fail(job: Job, cause: Exception) -> None:
    log.error("A request failed.", exc_info=cause)
    job.fail(
        SynthesisFailed(f"Speech failed ({type(cause).__name__}: {cause}). Try again, or check the model's files.")
    )


def _closed() -> ModelUnavailable:
    return ModelUnavailable("The engine was closed before the speech was finished.")
