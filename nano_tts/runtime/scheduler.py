"""Continuous batching: each step sets a row up, makes a frame for the live rows together, and decodes."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nano_tts.model.prompt import Prompt
from nano_tts.model.sampling import FREE, NOT_FINITE
from nano_tts.runtime.backend import LONE_FRAMES, Backend, FrameBatch, Snapshot
from nano_tts.runtime.prefill import Prefiller
from nano_tts.runtime.row import MAX_CHUNK_FRAMES, Frames, Row

log = logging.getLogger(__name__)

# While one listener has less than the first of these buffered, rows with more than the second sit steps out.
SHORT_BUFFER_SECONDS = 0.3
LONG_BUFFER_SECONDS = 1.0
# A slice of prefill or encoding waits until every listener can play through it and through the step after it.
SETUP_BUFFER_SECONDS = 0.12
# On a machine that cannot keep up, buffers never fill, so nothing waits for more steps than these.
MAX_STEPS_FOR_STREAM_SETUP = 4
MAX_STEPS_WAITED = 16
# Small chunks cost a third more, which so many listeners with short buffers could never make up. They get whole
# passes of the codec, and begin with two.
CROWD_ROWS = 5
CROWD_OPENING_PASSES = 2
# Rows that have given up their slots keep their caches, to go on at once. Past this many in all, the oldest rebuilds.
CACHES_PER_SLOT = 3


class Scheduler:
    """It has no thread, clock or queue: its one caller says which rows to run."""

    def __init__(self, backend: Backend, prompt: Prompt, encoder_stamp: str | None = None) -> None:
        self.backend = backend
        self.prompt = prompt
        self._prefiller = Prefiller(backend, prompt, encoder_stamp)
        self._slots: dict[Row, int] = {}
        self._parked: dict[Row, Snapshot] = {}

    def step(self, rows: Sequence[Row]) -> None:
        """Do one frame for `rows`, and at most one slice of set-up. They fit the slots, with any early ones last."""
        # Only an unstreamed request that is by itself gets the spare slots, since others would wait for longer steps.
        is_bulk = sum(not row.is_early for row in rows) == 1 and not any(row.is_heard for row in rows)
        rows = rows if is_bulk else rows[: self.backend.slots]
        for row in rows:
            row.steps_waited += 1
            if row not in self._slots:
                self._isolate(lambda alone: self._give_slot(alone[0], rows), [row])
        pressed = [row for row in rows if row.buffered_seconds < LONG_BUFFER_SECONDS]
        is_crowded = len(pressed) >= max(CROWD_ROWS, self.backend.slots // 2 + 1)
        # In a crowd, those who have heard nothing yet wait for the rest to be set up, and all begin together.
        gathering = is_crowded and any(not row.is_set_up and self._prefiller.knows(row) for row in pressed)
        rows = [row for row in rows if not (gathering and row.is_set_up and row.opening_frames)]
        self._set_up_one([row for row in rows if not row.error])

        hurried = any(row.buffered_seconds < SHORT_BUFFER_SECONDS for row in rows)
        live = [
            row
            for row in rows
            if row.is_set_up
            and not row.error
            and (not hurried or row.buffered_seconds < LONG_BUFFER_SECONDS or row.steps_waited > MAX_STEPS_WAITED)
        ]
        for row in live:
            row.steps_waited = 0
        # A frame costs less the more rows share it, so in bulk it waits for those that are set up or decoded.
        if not (is_bulk and any(row.ending or not row.is_set_up for row in rows)):
            self._isolate(self._make_frame, [row for row in live if not row.ending])
        live = [row for row in live if not row.error]
        if is_bulk and self.backend.spare_slots:
            self._decode_one(live)
        else:
            self._decode(live, self.backend.decode_frames, is_crowded)
        for row in rows:
            if row.is_over:
                self.drop(row)

    def run(self, row: Row) -> Iterator[Frames]:
        """Step one row to its end, and yield its chunks."""
        while not row.is_over:
            self.step([row])
            while row.ready:
                yield row.ready.popleft()
        if row.error:
            raise row.error

    def drop(self, row: Row) -> None:
        """Free all that a row holds, whether or not it is finished. If it is run again, it rebuilds its caches."""
        self._parked.pop(row, None)
        self._prefiller.release(row)
        if row in self._slots:
            self.backend.reset(self._slots.pop(row))

    def _give_slot(self, row: Row, running: Sequence[Row]) -> None:
        parked = self._parked.pop(row, None)
        slots = self.backend.slots + self.backend.spare_slots
        if len(self._slots) == slots:
            self._park(next(other for other in self._slots if other not in running))
        # The lowest, since a GPU's pass covers every slot up to the highest in use.
        slot = self._slots[row] = min(set(range(slots)) - set(self._slots.values()))
        if parked:
            self.backend.reset(slot, parked)
        else:
            row.next_row, row.setup = None, self._prefiller.set_up(row, slot)

    def _park(self, row: Row) -> None:
        slot = self._slots.pop(row)
        self._prefiller.release(row)
        if row.is_set_up:
            self._parked[row] = self.backend.snapshot(slot)
        if len(self._slots) + len(self._parked) >= CACHES_PER_SLOT * self.backend.slots:
            del self._parked[next(iter(self._parked))]

    def _set_up_one(self, rows: list[Row]) -> None:
        waiting = [row for row in rows if not row.is_set_up]
        if not waiting:
            return
        # Known voices go first: they take one slice, and a new clip takes dozens.
        row = min(waiting, key=lambda r: (not r.is_heard, not self._prefiller.knows(r), r.buffered_seconds))
        least_buffer = min((other.buffered_seconds for other in rows if other.is_set_up), default=math.inf)
        if row.is_heard:
            may_go = least_buffer >= SETUP_BUFFER_SECONDS or row.steps_waited > MAX_STEPS_FOR_STREAM_SETUP
        else:
            may_go = least_buffer >= SHORT_BUFFER_SECONDS or row.steps_waited > MAX_STEPS_WAITED
        if may_go:
            started_at = time.perf_counter()
            self._isolate(lambda _: next(row.setup or iter(()), None), [row])
            row.prefill_seconds += time.perf_counter() - started_at
            for other in waiting:
                other.steps_waited = 0

    def _make_frame(self, rows: list[Row]) -> None:
        choices = 1 + max(row.spec.nq for row in rows)
        batch = FrameBatch(
            slots=[self._slots[row] for row in rows],
            rows=np.array([row.next_row for row in rows]),
            sampling=np.array([(row.spec.stop_sampling, row.spec.code_sampling) for row in rows], np.float32),
            uniforms=np.array([row.uniforms[:choices] for row in rows]),
            seen=np.array([row.seen for row in rows]),
            forced=np.full((len(rows), choices), FREE),
        )
        for row, chosen in zip(rows, self.backend.frame(batch), strict=True):
            if NOT_FINITE in chosen[: 1 + row.spec.nq]:
                row.error = ArithmeticError("the model's logits are not finite")
                continue
            row.take_choices(chosen)
            row.next_row = self.prompt.speech(row.codes[max(row.made - 1, 0)][None])[0]

    def _decode_one(self, rows: list[Row]) -> None:
        """A pass for the row that is nearest to catching up, so that few hold a state of the codec at once."""
        due = [row for row in rows if row.ending or (not row.is_early and row.decodable >= LONE_FRAMES)]
        if due:
            self._decode([min(due, key=lambda row: (row.is_early, row.decodable))], LONE_FRAMES, is_crowded=False)

    def _decode(self, rows: list[Row], most: int, is_crowded: bool) -> None:
        config = self.backend.codec_config
        chunk = {row: row.chunk_frames(config.frame_seconds) for row in rows}
        counts = {row: row.frames_to_decode(chunk[row], most) for row in rows}

        def decode(together: list[Row]) -> None:
            codes = {self._slots[row]: row.codes[row.decoded : row.decoded + counts[row]] for row in together}
            for row, samples in zip(together, self.backend.decode(codes).values(), strict=True):
                if np.isfinite(samples).all():
                    row.take_samples(samples, config.frame_samples)
                else:
                    row.error = ArithmeticError("the codec's samples are not finite")

        # Once one row is due, the rest come along, since a pass costs less for each frame the more it holds.
        if any(row.is_due(MAX_CHUNK_FRAMES if is_crowded else chunk[row], most) for row in rows):
            self._isolate(decode, [row for row in rows if counts[row]])
        for row in rows:
            if not row.error:
                waits = is_crowded and row.opening_frames is not None
                row.hand_out(max(chunk[row], CROWD_OPENING_PASSES * most * waits))

    def _isolate(self, work: Callable[[list[Row]], object], rows: list[Row]) -> None:
        """Do `work` for all of `rows`, and if it fails, for each alone, so that only the one at fault is lost."""
        try:
            if rows:
                work(rows)
        except Exception as error:
            if len(rows) == 1:
                rows[0].error = error
                return
            log.warning("A batch failed (%s: %s), so its rows are run one by one.", type(error).__name__, error)
            for row in rows:
                self._isolate(work, [row])
