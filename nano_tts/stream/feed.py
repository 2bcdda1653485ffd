"""Hands a text's pieces to an engine a little ahead of the listener."""

import threading
from collections import deque
from collections.abc import Iterator

from nano_tts.engines import Job
from nano_tts.text import Pause, Piece


class Feed:
    """Iterates `segments`, each piece having been added to `job` by then, at most `lookahead` segments early.

    A thread does the reading: normalising takes time, and text that is still being written can block for any
    length of it, and neither may hold up sound that is ready.
    """

    def __init__(self, segments: Iterator[Piece | Pause], job: Job, lookahead: int) -> None:
        self._job = job
        self._lookahead = lookahead
        self._ready: deque[Piece | Pause] = deque()
        self._changed = threading.Condition()
        self._exhausted = False
        self._closed = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, args=(segments,), name="nano-tts-text", daemon=True).start()

    def __iter__(self) -> Iterator[Piece | Pause]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._ready or self._exhausted or self._closed)
                if self._closed:
                    return
                if not self._ready:
                    break
                segment = self._ready.popleft()
                self._changed.notify_all()
            yield segment
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop reading and cancel the job. Safe from any thread."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._job.close()

    def _read(self, segments: Iterator[Piece | Pause]) -> None:
        try:
            for segment in segments:
                if isinstance(segment, Piece):
                    self._job.add(segment)
                with self._changed:
                    self._ready.append(segment)
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: len(self._ready) < self._lookahead or self._closed)
                    if self._closed:
                        return
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._exhausted = True
                self._changed.notify_all()
