"""Joins the parts for one request: its script, a session, and the rendering stages that its options call for."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from nano_tts.engines import load_engine, token_counter
from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import NanoTTSError
from nano_tts.rendering import Aligner, Renderer, RenderWorkers, WorkPart, with_spoken_pieces
from nano_tts.rendering.live_levelling import levelled
from nano_tts.serving import Host, Session
from nano_tts.streaming.feeding import Feed
from nano_tts.streaming.request import SpeechRequest, Text
from nano_tts.streaming.script import Script
from nano_tts.text import Planner, TypedPlanner, estimate_tokens
from nano_tts.voices.voice import is_default

_UNSTREAMED_LOOKAHEAD = 32
# A stream of whole pieces must see a long turn coming from behind several short ones.
_RENDERED_LOOKAHEAD = 8


class Pipeline:
    """What every stream is opened on. `pronunciations` apply to them all."""

    def __init__(self, host: Host, pronunciations: Mapping[str, str]) -> None:
        self.host = host
        self.workers = RenderWorkers(host.config.threads)
        self._pronunciations = dict(pronunciations)

    def open(self, session: Session, request: SpeechRequest, text: Text) -> tuple[Script, Feed]:
        """It may load the engine, and prepares the voices."""
        request = self._completed(request)
        if isinstance(text, str) and not self.host.loaded_engine:
            # Text with nothing to say is refused before any model is loaded.
            trial = replace(request, growth=None, takes_no_more=None)  # Both keep count of what they are shown.
            next(trial.planner(None if self.host.config.api_base else estimate_tokens).plan(text))
        engine = self.host.serve(session)
        script = Script(engine, request, text)
        request, part = script.request, request.part or WorkPart()
        lookahead = max(engine.lookahead, _RENDERED_LOOKAHEAD * request.is_rendered)
        session.lookahead = lookahead if session.realtime else _UNSTREAMED_LOOKAHEAD
        aligner = Aligner(session, self.workers, is_normalized=engine.count_tokens is not None)
        if (lufs := request.options.target_lufs) is not None and not request.is_rendered:
            session.events = levelled(session.events, lufs, request.channels)
        # A work that is kept has a clock of its own, and lists its doubtful pieces itself.
        session.events = with_spoken_pieces(session.events, session, aligner, tells_doubts=not part.cache)

        def speak_live(piece: PieceSpec) -> None:
            job = session.new_job(piece)
            job.original = [] if piece.options.word_timestamps else None
            session.add(job)
            session.submit(job)

        speak: Callable[[PieceSpec], None] = speak_live
        if request.is_rendered:
            speak = Renderer(session, engine.info, self.workers, aligner, part, request.channels).add

        def feed() -> Feed:
            for item in script.items:
                if isinstance(item, PieceSpec):
                    speak(item)
                elif item:
                    session.add(item)
                yield item

        return script, feed()

    def planner(self, request: SpeechRequest, text: Text) -> Planner | TypedPlanner:
        """What a stream would plan `text` with. It loads no weights, and fetches no voice."""
        request, language = self._completed(request), self._voice_language(request)
        if engine := self.host.loaded_engine:
            return request.fitted(engine, text).planner(engine.count_tokens, language)
        if request.options.by_sentence and self._count_tokens in (None, estimate_tokens):
            request = replace(request, pack=False)  # Only MOSS, which has a tokenizer, runs on after a short sentence.
        return request.planner(self._count_tokens, language)

    def close(self) -> None:
        self.host.close()
        self.workers.close()

    @cached_property
    def _count_tokens(self) -> Callable[[str], int] | None:
        config = self.host.config
        is_ours = self.host.loader is load_engine or config.model or config.api_base
        return token_counter(config) if is_ours else estimate_tokens

    def _completed(self, request: SpeechRequest) -> SpeechRequest:
        merged = {**self._pronunciations, **(request.options.pronunciations or {})}
        return request.with_options(pronunciations=merged or None)

    def _voice_language(self, request: SpeechRequest) -> str | None:
        voices = self.host.voices
        if request.options.ref_audio is None and not is_default(name := request.options.voice):
            with suppress(NanoTTSError):  # It is told when the voice is to speak.
                presets = [voice.name for voice in voices.list(saved=False)]
                return voices.find(name, saved=not request.is_visitor, among=presets).language
        return None
