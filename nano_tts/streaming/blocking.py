"""The stream that a thread reads."""

from collections.abc import Generator, Iterable, Iterator
from typing import Self, Unpack

from nano_tts.audio import Encoder
from nano_tts.audio.output.speaker import play
from nano_tts.serving.engine_thread import Signal
from nano_tts.serving.events import Done, Event
from nano_tts.speech import Chunk, Encoding, Speech
from nano_tts.streaming.feeding import checked_text, feed_on_threads
from nano_tts.streaming.pipeline import Pipeline
from nano_tts.streaming.request import SpeechRequest
from nano_tts.streaming.stream import Stream
from nano_tts.text import Flush


class SpeechStream(Stream):
    """An iterator of `Chunk`s. `close()` cancels the work, from any thread, and so does dropping the stream."""

    def __init__(self, pipeline: Pipeline, request: SpeechRequest, text: str | Iterable[str | Flush]) -> None:
        super().__init__(pipeline)
        checked, self._arrived = checked_text(text), Signal()
        session = self._admit(request)
        self._poll, session.on_event = session.poll, self._arrived.set
        if feed := self._open(session, request, checked):
            feed_on_threads(session, feed, self._writing, None if isinstance(checked, str) else checked)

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

    def play(self) -> float:
        """Play the sound as it is made. Ctrl+C or `close()` stops it at once. Returns the seconds that were played."""
        with self:
            return play((chunk.samples for chunk in self), lambda: self.report.outcome == "cancelled")

    def join(self) -> Speech:
        """Wait for all that is still to come, and return it as one take."""
        return self._joined(self.timeline.seconds, list(self.events()))
