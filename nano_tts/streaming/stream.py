"""What the blocking and the async stream share: all but their ways of waiting."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextvars import copy_context

from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import InvalidRequest
from nano_tts.serving import Report, Session
from nano_tts.serving.engine_thread import Signal
from nano_tts.serving.events import Done
from nano_tts.speech import Word
from nano_tts.streaming.pipeline import Feed, Pipeline
from nano_tts.streaming.request import SpeechRequest, Text
from nano_tts.streaming.script import Item, Script


class Stream:
    """`close()` cancels the work, from any thread, and so does dropping the stream."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._session: Session | None = None
        self._opened: tuple[Script, Report] | None = None

    @property
    def script(self) -> Script:
        return self._started()[0]

    @property
    def report(self) -> Report:
        return self._started()[1]

    @property
    def seed(self) -> int:
        return self.script.seed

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

    def close(self) -> None:
        """Cancel what is left. It does not block. Whoever is reading comes to the end."""
        if self._session:
            self._session.cancel()

    def _admit(self, request: SpeechRequest) -> Session:
        self._session = session = self._pipeline.host.admission.enter(
            realtime=request.realtime, is_visitor=request.is_visitor
        )
        # Nothing that the session holds refers to the stream, so that one that is dropped is cancelled at once.
        weakref.finalize(self, session.cancel)
        return session

    def _open(self, session: Session, request: SpeechRequest, text: Text) -> Feed | None:
        """It may load the engine, and raises what is wrong with a whole text's start. Returns what is left to feed."""
        end_task = session.begin_task()  # Decoding a clip cannot be interrupted.
        try:
            script, feed = self._pipeline.open(session, request, text)
            self._opened = script, session.report
            is_fed = isinstance(text, str) and not any(
                isinstance(item, PieceSpec) and item.is_followed for item in feed
            )
        except BaseException:
            session.report.end("failed")
            session.cancel()
            raise
        finally:
            end_task()
        for notice in script.notices:
            session.report.notice(notice)
        return None if is_fed else feed

    def _started(self) -> tuple[Script, Report]:
        if not self._opened:
            raise RuntimeError("The stream has not started. Use `async with`, or read a chunk first.")
        return self._opened


def fill(session: Session, feed: Feed) -> Item | None:
    """Feed the session while it has room, and return the last item: `Done` at the end, or None for want of text."""
    try:
        while (item := next(feed)) and not isinstance(item, Done) and session.has_room and not session.is_over:
            pass
    except Exception as error:
        session.add(error)
        return Done()
    except BaseException:
        session.cancel()
        raise
    return item


def feed_from_thread(session: Session, feed: Feed) -> None:
    """Normalising takes time, and an iterable can block for any length of it. Neither may hold up ready sound."""
    room = Signal()
    session.on_room = room.set

    def run() -> None:
        while not session.is_over:
            if not session.has_room:
                room.wait()
            elif isinstance(fill(session, feed), Done):
                return

    threading.Thread(target=copy_context().run, args=(run,), name="nano-tts-text", daemon=True).start()


def checked_text(text: str | Iterable[object]) -> str | Iterator[str]:
    if not isinstance(text, Iterable) or isinstance(text, bytes | bytearray):
        raise _not_text(text)
    return text if isinstance(text, str) else map(checked_part, text)


def checked_part(part: object) -> str:
    """An LLM's first and last deltas have no content."""
    if not isinstance(part, str | None):
        raise _not_text(part)
    return part or ""


def while_open(text: str | Iterator[str], session: Session) -> Text:
    """Once the session is over it takes no more of the parts, since they may be another's."""

    def parts(rest: Iterator[str]) -> Iterator[str]:
        while not session.is_over and (part := next(rest, None)) is not None:
            yield part

    return text if isinstance(text, str) else filter(None, parts(text))


def _not_text(value: object) -> InvalidRequest:
    return InvalidRequest(f"The text should be a string, or strings, not {type(value).__name__}.", param="input")
