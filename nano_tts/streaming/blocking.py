"""The stream that a thread reads."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from typing import Self, Unpack

import numpy as np

from nano_tts.audio import Encoder
from nano_tts.errors import SynthesisFailed
from nano_tts.serving.engine_thread import Signal
from nano_tts.serving.events import Done, Event, PieceEnd
from nano_tts.speech import Chunk, Encoding, Speech, SpokenPiece
from nano_tts.streaming.pipeline import Pipeline
from nano_tts.streaming.request import SpeechRequest
from nano_tts.streaming.stream import Stream, checked_text, feed_from_thread, while_open


class SpeechStream(Stream):
    """An iterator of `Chunk`s. `close()` cancels the work, from any thread, and so does dropping the stream."""

    def __init__(self, pipeline: Pipeline, request: SpeechRequest, text: str | Iterable[str]) -> None:
        super().__init__(pipeline)
        checked, self._arrived = checked_text(text), Signal()
        session = self._admit(request)
        self._poll, session.on_event = session.poll, self._arrived.set
        if feed := self._open(session, request, while_open(checked, session)):
            feed_from_thread(session, feed)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        return next(event for event in self.events() if isinstance(event, Chunk))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def events(self) -> Iterator[Event]:
        """The chunks, and among them each piece's times and words, as a `SpokenPiece`."""
        while not isinstance(event := self._poll(), Done):
            if event:
                yield event
                continue
            try:
                self._arrived.wait()
            except BaseException:  # Such as Ctrl+C.
                self.close()
                raise

    def encode(self, format: str = "wav", **encoding: Unpack[Encoding]) -> Generator[bytes, None, None]:
        """The sound as the server would stream it, in blocks of bytes. Closing them closes the stream."""
        encoder = Encoder(format, **encoding)

        def blocks() -> Generator[bytes, None, None]:
            with self:
                yield from filter(None, (encoder.encode(chunk.samples) for chunk in self))
                if block := encoder.finish():
                    yield block

        return blocks()

    def join(self) -> Speech:
        """Wait for all that is still to come, and return it as one take."""
        offset, events = self.report.audio_seconds, list(self.events())
        parts = [event.samples for event in events if isinstance(event, Chunk)]
        if not parts or self.report.outcome == "cancelled":
            raise SynthesisFailed("The request was cancelled before it finished.")
        codes = [part for event in events if isinstance(event, PieceEnd) for part in event.job.codes]
        pieces = [_since(offset, each) for each in events if isinstance(each, SpokenPiece) and each.end > offset - 1e-6]
        whole_codes = np.concatenate(codes) if codes else None
        return Speech(np.concatenate(parts), self.seed, self.truncated, self.notices, whole_codes, segments=pieces)


def _since(seconds: float, piece: SpokenPiece) -> SpokenPiece:
    """Timed from `seconds`, without what was said before."""
    piece = piece.shifted(-seconds)
    words = tuple(replace(word, start=max(word.start, 0)) for word in piece.words if word.end >= 0)
    return replace(piece, start=max(piece.start, 0), words=words)
