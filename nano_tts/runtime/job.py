"""One request inside the scheduler: its pieces, its listener's lead, and the sound that waits to be read."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from queue import Empty, SimpleQueue

from nano_tts.audio import SAMPLE_RATE, Samples
from nano_tts.model.config import LMConfig
from nano_tts.model.sampling import Sampling
from nano_tts.runtime.backend import Snapshot
from nano_tts.runtime.row import MAX_CHUNK_FRAMES, Output, PieceSpec, Row

MAX_UNREAD_SECONDS = 10.0


@dataclass(frozen=True)
class VoiceSpec:
    """A clip and the hash of its `samples`. With `continues`, its frames follow the text and are not before it."""

    key: str
    samples: Samples = field(repr=False)
    continues: bool = False


@dataclass(frozen=True)
class JobSpec:
    """`speed` is how many seconds of the model's sound the listener gets through in a second."""

    voice: VoiceSpec | None
    seed: int
    nq: int
    stop_sampling: Sampling = field(default_factory=Sampling)
    code_sampling: Sampling = field(default_factory=Sampling)
    realtime: bool = True
    first_chunk_frames: int = 1
    speed: float = 1.0
    first_piece_index: int = 0
    """Above 0 for a job that carries on another's text, so that the seed gives the sound that one job would make."""


class Signal:
    """Wakes one waiter. Unlike an `Event`, it can be set from a finaliser that interrupts the waiter's own thread."""

    def __init__(self) -> None:
        self._tokens: SimpleQueue[None] = SimpleQueue()

    def set(self) -> None:
        if self._tokens.empty():
            self._tokens.put(None)

    def wait(self, seconds: float | None = None) -> None:
        with suppress(Empty):
            self._tokens.get(timeout=seconds)


class Job:
    """`add`, `read` and `close` are for the request's own threads, and the rest is the scheduler's.

    They share no lock: each field has one writer, and each deque has one thread at either end.
    """

    def __init__(self, spec: JobSpec, config: LMConfig, now: float, wake: Signal, drive: Callable[[], bool]) -> None:
        self.spec = spec
        self.created_at = now
        self.queue_seconds = 0.0
        self.prefill_seconds = 0.0
        self.is_closed = False
        self.error: Exception | None = None
        self._has_all_pieces = False
        self.has_seat = False
        self.has_had_seat = False
        self.times_displaced = 0
        self.voice_state: Snapshot | None = None
        self.stalled_since: float | None = None
        self._unread: deque[Row] = deque()
        self._config = config
        self._wake = wake
        self._drive = drive
        self._arrived = Signal()
        self._pieces = spec.first_piece_index
        self._runs_dry_at: float | None = None

    def add(self, piece: PieceSpec) -> None:
        row = Row.new(piece, self._config, self.spec.nq, self.spec.seed, self._pieces)
        self._pieces += 1
        self._unread.append(row)
        self._has_all_pieces = not piece.is_followed
        self._wake.set()

    def read(self) -> Iterator[Output]:
        """The chunks of the oldest unread piece. If no thread drives the scheduler, waiting for one does."""
        while not self.is_closed:
            if output := self.poll():
                yield output
                if output.ending:
                    return
            elif not self._drive():
                self._arrived.wait()

    def poll(self) -> Output | None:
        """The next chunk, if it is ready. A failure is raised after the sound that came before it."""
        error = self.error
        if not (self._unread and self._unread[0].outputs):
            if error:
                raise error
            return None
        output = self._unread[0].outputs.popleft()
        if output.ending:
            self._unread.popleft()
        self._wake.set()
        return output

    def close(self) -> None:
        self.is_closed = True
        self._wake.set()
        self._arrived.set()

    def fail(self, error: Exception) -> None:
        self.error = self.error or error
        self._arrived.set()

    @property
    def is_over(self) -> bool:
        return self.is_closed or self.error is not None or (self._has_all_pieces and not self.unfinished())

    @property
    def is_paused(self) -> bool:
        """Whether the listener has left so much unread that no more should be made."""
        samples = 0
        for row in self._unread.copy():
            samples += sum(len(output.samples) for output in row.outputs.copy())
            if not row.is_done:
                break
        return samples >= MAX_UNREAD_SECONDS * SAMPLE_RATE

    def unfinished(self, within: int | None = None) -> list[Row]:
        """The rows still to be made, or those of them `within` so many pieces of the reader."""
        return [row for row in islice(self._unread.copy(), within) if not row.is_done]

    def leave_seat(self) -> None:
        self.has_seat, self.voice_state = False, None

    def lead_seconds(self, now: float) -> float:
        """How long the listener can play on with what they have been given."""
        if not self.spec.realtime:
            return math.inf
        return 0.0 if self._runs_dry_at is None else max(self._runs_dry_at - now, 0.0)

    def chunk_frames(self, now: float, frame_seconds: float) -> int:
        """How many frames to gather: half the lead, so that the next chunk is there in time even at half speed."""
        if self.spec.realtime and self._runs_dry_at is None:
            return max(self.spec.first_chunk_frames, 1)
        return max(int(min(self.lead_seconds(now) / 2 / frame_seconds, MAX_CHUNK_FRAMES)), 1)

    def deliver(self, row: Row, output: Output, now: float) -> None:
        row.outputs.append(output)
        if len(output.samples):
            seconds = len(output.samples) / SAMPLE_RATE / self.spec.speed
            self._runs_dry_at = max(self._runs_dry_at or now, now) + seconds
        self._arrived.set()
