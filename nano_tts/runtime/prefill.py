"""Brings a slot to the point where a row can make its next frame, keeping what depends on the voice alone."""

from collections import OrderedDict
from collections.abc import Generator, Hashable, Iterator
from typing import Generic, TypeVar

import numpy as np

from nano_tts.model.prompt import Codes, Prompt, PromptRows
from nano_tts.runtime.backend import Backend, Snapshot
from nano_tts.runtime.job import Job, JobSpec
from nano_tts.runtime.row import Row

# A voice's state is 10 to 35 MB, and its codes, which take longer to make again, are under 100 kB.
STATE_BYTES = 128 << 20
CODES_BYTES = 2 << 20
MAX_VOICES = 64

_V = TypeVar("_V", bound=Snapshot)


class RecentlyUsed(Generic[_V]):
    """A cache of about `budget` bytes. It always keeps the newest entry."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._entries: OrderedDict[Hashable, _V] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable) -> _V | None:
        if key in self._entries:
            self._entries.move_to_end(key)
        return self._entries.get(key)

    def put(self, key: Hashable, value: _V) -> None:
        entries = self._entries
        entries[key] = value
        while len(entries) > MAX_VOICES or (
            len(entries) > 1 and sum(entry.nbytes for entry in entries.values()) > self._budget
        ):
            entries.popitem(last=False)


class Prefiller:
    def __init__(self, backend: Backend, prompt: Prompt) -> None:
        self._backend = backend
        self._prompt = prompt
        self._codes = RecentlyUsed[Codes](CODES_BYTES)
        self._states = RecentlyUsed[Snapshot](STATE_BYTES)

    def knows(self, job: Job) -> bool:
        return job.voice_state is not None or _state_key(job.spec) in self._states

    def set_up(self, row: Row, slot: int, job: Job) -> Iterator[None]:
        """Do the work a slice at a time, yielding between slices. A row that lost its slot picks up where it was."""
        backend, spec = self._backend, job.spec
        reference = (yield from self._reference_codes(spec))[:, : spec.nq]
        clones = spec.voice is not None and not spec.voice.continues
        continued = reference[:0] if clones else reference

        # The job holds on to it, so that other voices cannot push it out of the cache between two pieces.
        job.voice_state = self._states.get(_state_key(spec)) or job.voice_state
        backend.reset(slot, job.voice_state)
        if job.voice_state is None:
            yield from self._prefill(slot, self._prompt.prefix(reference if clones else None))
            yield from self._prime_codec(slot, continued)
            job.voice_state = backend.snapshot(slot)
            self._states.put(_state_key(spec), job.voice_state)
            yield

        yield from self._prime_codec(slot, row.codes[: row.decoded])
        rows = self._prompt.suffix(row.spec.text_ids, np.concatenate([continued, row.codes[: row.made]]))
        # The last row is the first frame step's input.
        yield from self._prefill(slot, rows[:-1])
        row.next_row = rows[-1]

    def _reference_codes(self, spec: JobSpec) -> Generator[None, None, Codes]:
        if spec.voice is None:
            return np.zeros((0, spec.nq), np.int64)
        codes = self._codes.get(spec.voice.key)
        if codes is None:
            codes = yield from self._backend.encode(spec.voice.samples)
            self._codes.put(spec.voice.key, codes)
        return codes

    def _prefill(self, slot: int, rows: PromptRows) -> Iterator[None]:
        for number, part in enumerate(np.array_split(rows, -(-len(rows) // self._backend.prefill_rows))):
            if number:
                yield
            self._backend.prefill(slot, part)

    def _prime_codec(self, slot: int, codes: Codes) -> Iterator[None]:
        """Decode frames for the state that they leave, and throw their sound away."""
        for start in range(0, len(codes), self._backend.decode_frames):
            yield
            self._backend.decode({slot: codes[start : start + self._backend.decode_frames]})


def _state_key(spec: JobSpec) -> Hashable:
    return spec.voice and (spec.voice.key, spec.voice.continues, spec.nq)
