"""Turns a request's text into what a session is given, by giving each piece its voice and its seed."""

import secrets
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from nano_tts.engines.base import IDLE_SEED, Engine
from nano_tts.engines.piece import PieceSpec, PreparedVoice
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.options import MAX_VOICES, NO_CLIP, SpeechOptions
from nano_tts.serving import Report
from nano_tts.serving.events import Done, SentenceEnd, SentenceStart
from nano_tts.streaming.request import SpeechRequest, Text
from nano_tts.text import (
    OWN_VOICE,
    Notice,
    Pause,
    Piece,
    Planner,
    Turn,
    TypedPlanner,
    detect_language,
    sentences,
    turns_in,
)
from nano_tts.voices.voice import fold, is_default

Item = PieceSpec | Pause | Notice | SentenceStart | SentenceEnd | Exception | Done


class Script:
    """Making one prepares its voices, and refuses what can be refused before any sound.

    Attributes:
        request: As fitted to the engine, and without its clip, of which the voice holds the excerpt.
        voice: The request's own. With none named, it is chosen by the language of the first sentence that needs it.
        items: Taking one may take a while, but None says that more text must come first.
    """

    def __init__(self, engine: Engine, request: SpeechRequest, text: Text) -> None:
        options, is_whole = request.options, isinstance(text, str)
        if (part := options.ref_part) and options.ref_audio is None:
            message = f"{part.param} chooses a part of a clip, and a named voice is used whole. Give ref_audio too."
            raise InvalidRequest(message, param=part.param)
        seed = request.drawn_seed if options.seed is None else options.seed
        self.seed = secrets.randbits(31) if seed is None else seed
        self._engine = engine
        self._is_chosen = bool(request.voice) or options.ref_audio is not None or not is_default(options.voice)
        self._voices: dict[str, PreparedVoice] = {}
        self.request, self.voice = request.with_options(**NO_CLIP), request.voice
        if not self.voice and (self._is_chosen or not is_whole):
            self.voice = self._prepare(options, options.language or "en")
        self.request = self.request.fitted(engine, text)
        if options.normalize_text or options.cast:
            for turn in turns_in(text, options.cast) if isinstance(text, str) else ():
                self._voice_for(turn)
            for name in (options.cast or {}).values():
                if name != OWN_VOICE:
                    self._voice_for(Turn(name, line=0))
        language = self.voice.language if self._is_chosen and self.voice else None
        self.items = self._items(self.request.planner(engine.count_tokens, language), text)

    @property
    def notices(self) -> list[str]:
        """What holds for all of the text."""
        is_seed_idle = self.request.options.seed is not None and "seed" in self._engine.info.unsupported
        return [*(self.voice.notices if self.voice and self._is_chosen else ()), *[IDLE_SEED] * is_seed_idle]

    def settled(self, request: SpeechRequest) -> SpeechRequest:
        """`request` with this seed and, once it is chosen, this voice, for more text to be spoken in the same way."""
        voice = self.voice if self._is_chosen else None
        chosen = NO_CLIP | ({"voice": voice.name} if voice and voice.name else {})
        # A voice that is only a name is found again, perhaps by another engine.
        kept = voice if voice and voice.nbytes else None
        return replace(request.with_options(**chosen), voice=kept, drawn_seed=self.seed)

    def _items(self, planner: Planner | TypedPlanner, text: Text) -> Iterator[Item | None]:
        if not (granularity := self.request.granularity):
            yield from self._voiced(planner.plan(text))
        notices = self.notices
        lead_in, trailing = ([Pause(each, explicit=True)] if each else [] for each in self.request.padding_seconds)
        for sentence in sentences(text, granularity, self.request.options.cast) if granularity else ():
            if sentence is None:
                yield None
                continue
            yield SentenceStart(sentence.text, Report(notices=notices))
            notices = []
            try:
                yield from lead_in
                yield from self._voiced(planner.plan_sentence(sentence))
                yield from trailing
            except Exception as error:
                yield error
            yield SentenceEnd()
        yield Done()

    def _voiced(self, planned: Iterable[Piece | Pause | Notice | None]) -> Iterator[Item | None]:
        request, options, follows = self.request, self.request.options, False
        for item in planned:
            if isinstance(item, Piece):
                language = item.language or options.language or detect_language(item.text[:400])
                voice = self._voice_for(item.turn) if item.turn else self._own_voice(request.language or language)
                relay = request.relay if item.is_last and not (follows or request.needs_samples) else None
                # Later ones differ by their words, not their places, so that an edit leaves the others' sound alone.
                seed = self.seed ^ zlib.crc32(item.text.encode()) >> 1 if follows else self.seed
                span, is_followed = (item.start, item.end), not item.is_last
                yield PieceSpec(
                    item.text, item.source, span, voice, language, seed, options, follows, is_followed, relay
                )
            else:
                yield paced(item, options.speed) if isinstance(item, Pause) else item
            follows = follows or isinstance(item, Piece | Pause)

    def _own_voice(self, language: str) -> PreparedVoice:
        if not (self._is_chosen and self.voice):
            self.voice, self._is_chosen = self._prepare(self.request.options, language), True
        return self.voice

    def _voice_for(self, turn: Turn) -> PreparedVoice:
        """The voice of a tag or of the cast. A turn on line 0 is the cast's list itself."""
        if (key := fold(turn.voice)) not in self._voices:
            options = self.request.with_options(voice=turn.voice, ref_text=None).options
            where, param = (f"Line {turn.line}", "input") if turn.line else ("cast", "cast")
            if len(self._voices) == MAX_VOICES:
                raise InvalidRequest(f"{where}: A request can have up to {MAX_VOICES} voices.", param=param)
            try:
                self._voices[key] = self._prepare(options, options.language or "en")
            except NanoTTSError as error:
                raise type(error)(f"{where}: {error.message}", param=param) from None
        return self._voices[key]

    def _prepare(self, options: SpeechOptions, language: str) -> PreparedVoice:
        return self._engine.prepare_voice(options, language=language, saved=not self.request.is_visitor)


def paced(pause: Pause, speed: float) -> Pause:
    """A pause follows the tempo, unless a tag gave its length."""
    return pause if pause.explicit else Pause(pause.seconds / speed, explicit=False)
