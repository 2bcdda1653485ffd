"""The threads on which pieces are levelled, stored and listened to."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from nano_tts.serving import Session

_T = TypeVar("_T")


class RenderWorkers:
    def __init__(self, threads: int) -> None:
        self._quick = ThreadPoolExecutor(2, "nano-tts-rendering")
        # Apart, so that a queue for Whisper holds up nobody who has not asked for it. Pieces that were made side by
        # side end together, and the engine then has little to do until they have been heard.
        self._listening = ThreadPoolExecutor(threads, "nano-tts-listening")

    def submit(self, session: Session, work: Callable[[], _T], *, listens: bool) -> "Future[_T]":
        """The request counts as busy until `work` has ended."""
        end_task = session.begin_task()
        try:
            future = (self._listening if listens else self._quick).submit(work)
        except RuntimeError:  # The workers have been closed, and so has every session.
            future = Future()
        future.add_done_callback(lambda _: end_task())
        return future

    def close(self) -> None:
        for pool in (self._quick, self._listening):
            pool.shutdown(wait=False, cancel_futures=True)
