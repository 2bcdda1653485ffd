"""Brings a slot to the point where a row can make its next frame, keeping what depends on the voice alone."""

from collections.abc import Generator, Hashable, Iterator

import numpy as np
from cachetools import LRUCache

from nano_tts.model.prompt import Codes, Prompt, PromptRows
from nano_tts.runtime.backend import SNAPSHOT_BYTES, Backend, Snapshot
from nano_tts.runtime.row import Row, RowSpec

# A voice's codes take longer to make again than its state, and are under 100 kB.
CODES_BYTES = 2 << 20
RESTORED_ROWS = 32


class Prefiller:
    """Voices' codes are kept on disk too if there is an `encoder_stamp`, which names all else that they depend on."""

    def __init__(self, backend: Backend, prompt: Prompt, encoder_stamp: str | None) -> None:
        self._encoder_stamp = encoder_stamp
        self._backend = backend
        self._prompt = prompt
        self._codes: LRUCache[str, Codes] = LRUCache(CODES_BYTES, lambda codes: codes.nbytes)
        self._states: LRUCache[Hashable, Snapshot] = LRUCache(
            SNAPSHOT_BYTES, lambda state: min(state.nbytes, SNAPSHOT_BYTES)
        )

    def knows(self, row: Row) -> bool:
        return _state_key(row.spec) in self._states

    def set_up(self, row: Row, slot: int) -> Iterator[None]:
        """Do the work a slice at a time, yielding between slices. A row that lost its caches picks up where it was."""
        backend, spec = self._backend, row.spec
        clones = spec.voice is not None and not spec.voice.continues
        row.voice_state = self._states.get(_state_key(spec))
        reference = np.zeros((0, spec.nq), np.int64)
        if not (clones and row.voice_state):
            reference = (yield from self._reference_codes(spec))[:, : spec.nq]
            row.voice_state = row.voice_state or self._states.get(_state_key(spec))
        continued = reference[:0] if clones else reference

        backend.reset(slot, row.voice_state)
        if row.voice_state is None:
            yield from self._prefill(slot, self._prompt.prefix(reference if clones else None))
            yield from self._prime_codec(slot, continued)
            row.voice_state = self._states[_state_key(spec)] = backend.snapshot(slot)
            yield

        yield from self._prime_codec(slot, row.codes[: row.decoded])
        rows = self._prompt.suffix(spec.text_ids, np.concatenate([continued, row.codes[: row.made]]))
        # The last row is the next frame step's input, and the `made` rows before it were those of earlier steps.
        stepped = len(rows) - 1 - row.made
        yield from self._prefill(slot, rows[:stepped])
        for start in range(stepped, len(rows) - 1, RESTORED_ROWS):
            yield
            backend.restore(slot, rows[:-1][start : start + RESTORED_ROWS])
        row.next_row = rows[-1]

    def release(self, row: Row) -> None:
        """Put the row's voice back, so that its next piece finds it however many others have spoken meanwhile."""
        if row.voice_state:
            self._states[_state_key(row.spec)] = row.voice_state
        row.voice_state = row.setup = None

    def _reference_codes(self, spec: RowSpec) -> Generator[None, None, Codes]:
        if spec.voice is None:
            return np.zeros((0, spec.nq), np.int64)
        voice, disk_key = spec.voice, f"codes {spec.voice.key} {self._encoder_stamp}"
        disk = voice.derived if self._encoder_stamp else None
        if disk and (kept := disk.read(disk_key)):
            return np.frombuffer(kept, np.int64).reshape(-1, self._backend.codec_config.quantizer.codebooks)
        codes = self._codes.get(voice.key)
        if codes is None:
            codes = self._codes[voice.key] = yield from self._backend.encode(voice.samples)
        if disk:
            disk.write(disk_key, codes.tobytes())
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


def _state_key(spec: RowSpec) -> Hashable:
    # A clip that is then saved as a voice is set up afresh, so that its codes reach the disk.
    return spec.voice and (spec.voice.key, spec.voice.continues, spec.voice.derived is None, spec.nq)
