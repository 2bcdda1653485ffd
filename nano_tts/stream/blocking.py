"""The stream that a thread reads."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextvars import copy_context
from dataclasses import replace
from typing import Self

import numpy as np

from nano_tts.engines.segment import Segment
from nano_tts.errors import InvalidRequest, NanoTTSError, SynthesisFailed
from nano_tts.listening import Word
from nano_tts.speech import Chunk, Speech, SpokenSegment
from nano_tts.stream.dispatcher import Signal
from nano_tts.stream.events import Done, Event, SegmentEnd, Words
from nano_tts.stream.host import Host
from nano_tts.stream.script import Script, SpeechRequest, Text
from nano_tts.stream.session import Item, Session


class SpeechStream:
    """An iterator of `Chunk`s. `close()` cancels the work, from any thread, and so does dropping the stream."""

    def __init__(self, host: Host, session: Session, request: SpeechRequest, text: Text) -> None:
        """Opens `session`, which may mean loading the engine, and begins a whole text. Someone must `feed` the rest."""
        self._host = host
        self._arrived = Signal()
        session.on_event = self._arrived.set
        # Nothing that the session holds refers to the stream, so that one that is dropped is cancelled at once.
        weakref.finalize(self, session.cancel)
        session.is_preparing = True
        try:
            script = host.open(session, request, text)
            self.is_fed = isinstance(text, str) and _begin(session, script)
        except BaseException:
            session.report.end("failed")
            session.cancel()
            raise
        finally:
            session.is_preparing = False
        self.session, self.script, self.seed, self.report = session, script, script.seed, session.report
        for notice in script.notices:
            self.report.notice(notice)

    @property
    def voice(self) -> str | None:
        """The name of the request's own voice, or None for a clip."""
        return self.script.voice.name if self.script.voice else None

    @property
    def truncated(self) -> bool:
        """Whether a piece was cut off before the model ended it."""
        return self.report.truncated

    @property
    def notices(self) -> list[str]:
        """What the listener should know, in plain words: a shortened clip, a piece cut off."""
        return list(self.report.notices)

    @property
    def words(self) -> list[Word]:
        """With `word_timestamps`, the words so far. Each piece's come a moment after its sound, and all by the end."""
        return list(self.report.words or ())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        return next(event for event in self._events() if isinstance(event, Chunk))

    def join(self) -> Speech:
        """Wait for all that is still to come, and return it as one take."""
        offset, events = self.report.audio_seconds, list(self._events())
        parts = [event.samples for event in events if isinstance(event, Chunk)]
        if not parts or self.report.outcome == "cancelled":
            raise SynthesisFailed("The request was cancelled before it finished.")
        ends = [event for event in events if isinstance(event, SegmentEnd)]
        codes = [part for end in ends for part in end.codes]
        segments = [
            _since(offset, spoken) for spoken in map(spoken_segment, events) if spoken and spoken.end > offset - 1e-6
        ]
        whole_codes = np.concatenate(codes) if codes else None
        return Speech(np.concatenate(parts), self.seed, self.truncated, self.notices, whole_codes, segments=segments)

    def close(self, error: NanoTTSError | None = None) -> None:
        """Cancel what is left. Whoever is reading gets `error`, or with none, comes to the end."""
        self.session.cancel(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _events(self) -> Iterator[Event]:
        while not isinstance(event := self.session.poll(), Done):
            if event:
                yield event
                continue
            try:
                self._arrived.wait()
            except BaseException:  # Such as Ctrl+C.
                self.close()
                raise


def spoken_parts(stream: SpeechStream) -> Iterator[Chunk | SpokenSegment]:
    """The stream's sound, with each segment's words and times after its last chunk."""
    for event in stream._events():
        if spoken := spoken_segment(event):
            yield spoken
        elif isinstance(event, Chunk):
            yield event


def spoken_segment(event: Event) -> SpokenSegment | None:
    """The segment that `event` is the last to be about, if it is."""
    if isinstance(event, Words):
        end, words = event.of, event.words or ()
    elif isinstance(event, SegmentEnd) and not event.segment.options.word_timestamps:
        end, words = event, ()
    else:
        return None
    return SpokenSegment(end.segment.source, end.segment.voice.name, end.start, end.end, words, end.doubt)


def _since(seconds: float, segment: SpokenSegment) -> SpokenSegment:
    """Timed from `seconds`, without what was said before."""
    segment = segment.shifted(-seconds)
    words = tuple(replace(word, start=max(word.start, 0)) for word in segment.words if word.end >= 0)
    return replace(segment, start=max(segment.start, 0), words=words)


def start(host: Host, request: SpeechRequest, text: str | Iterable[str]) -> SpeechStream:
    check_text(text)
    session = host.admission.enter(realtime=request.realtime)
    stream = SpeechStream(host, session, request, text if isinstance(text, str) else parts_of(text, session))
    if not stream.is_fed:
        feed_from_thread(session, stream.script)
    return stream


def feed_from_thread(session: Session, script: Script) -> None:
    """Normalising takes time, and an iterable can block for any length of it. Neither may hold up ready sound."""
    room = Signal()
    session.on_room = room.set

    def feed() -> None:
        while not session.is_over:
            if not session.has_room:
                room.wait()
            elif isinstance(add_next(session, script), Done):
                return

    threading.Thread(target=copy_context().run, args=(feed,), name="nano-tts-text", daemon=True).start()


def add_next(session: Session, script: Script) -> Item | None:
    """Move one item from the script to the session, and return it. An error that ends the script is its last."""
    try:
        item = next(script.items)
    except Exception as error:
        session.add(error)
        item = Done()
    except BaseException:
        session.cancel()
        raise
    if item:
        session.add(item)
    return item


def parts_of(text: Iterable[object], session: Session | None = None) -> Iterator[str]:
    """Once the session is over it takes no more of them, since they may be another's."""
    for part in () if session and session.is_over else text:
        if checked := checked_part(part):
            yield checked
        if session and session.is_over:
            return


def checked_part(part: object) -> str:
    """An LLM's first and last deltas have no content."""
    if not isinstance(part, str | None):
        raise _not_text(part)
    return part or ""


def check_text(text: object) -> None:
    if not isinstance(text, Iterable) or isinstance(text, bytes | bytearray):
        raise _not_text(text)


def _begin(session: Session, script: Script) -> bool:
    """Add a whole text's first segment, raising what is wrong with it. Returns whether that was all."""
    for item in filter(None, script.items):
        session.add(item)
        if isinstance(item, Segment) and item.is_followed:
            return False
    return True


def _not_text(value: object) -> InvalidRequest:
    return InvalidRequest(f"The text should be a string, or strings, not {type(value).__name__}.", param="input")
