"""What the blocking and the async stream share: all but their ways of waiting."""

import weakref
from dataclasses import replace

import numpy as np

from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import SynthesisFailed
from nano_tts.serving import Report, Session
from nano_tts.serving.events import Event, PieceEnd
from nano_tts.speech import Chunk, Speech, SpokenPiece, Word
from nano_tts.streaming.feeding import Feed, Writing
from nano_tts.streaming.pipeline import Pipeline
from nano_tts.streaming.request import SpeechRequest
from nano_tts.streaming.script import Script
from nano_tts.streaming.timeline import Timeline


class Stream:
    """`close()` cancels the work, from any thread, and so does dropping the stream."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._session: Session | None = None
        self._writing = Writing()
        self.timeline = Timeline(self._writing.typed)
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

    def heard(self, seconds: float) -> str:
        """The start of the text, exactly as typed, that has been said once so many `seconds` of sound have played.

        It works during the stream and after it. Within a sentence it is an estimate, unless `word_timestamps` is on.
        """
        return self.timeline.heard(seconds)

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

    def _open(self, session: Session, request: SpeechRequest, text: object) -> Feed | None:
        """It may load the engine, and raises what is wrong with a whole text's start. Returns what is left to feed."""
        if isinstance(text, str):
            self.timeline.typed.append(text)
        end_task = session.begin_task()  # Decoding a clip cannot be interrupted.
        try:
            script, feed = self._pipeline.open(session, request, text if isinstance(text, str) else self._writing)
            self._opened, session.events = (script, session.report), self.timeline.follow(session.events)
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

    def _joined(self, offset: float, events: list[Event]) -> Speech:
        """`events` are all from `offset` seconds to the end."""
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
