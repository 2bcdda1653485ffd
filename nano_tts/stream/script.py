"""Turns a request's text into segments, by giving each piece its voice and its seed."""

import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from nano_tts.engines.base import IDLE_SEED, Engine
from nano_tts.engines.segment import PreparedVoice, Relay, Segment
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.limits import Allowance
from nano_tts.options import MAX_VOICES, NO_CLIP, SpeechOptions
from nano_tts.stream.events import Done, SentenceEnd, SentenceStart
from nano_tts.stream.report import Report
from nano_tts.stream.session import Item
from nano_tts.text import Granularity, Pause, Piece, Planner, Turn, TypedPlanner, detect_language, sentences, turns_in
from nano_tts.voices.voice import fold, is_default

Text = str | Iterable[str | None]
"""A whole text, or the parts of one that is still being written, where None stands for a wait."""


@dataclass(frozen=True)
class SpeechRequest:
    """All of a request but its text.

    Attributes:
        realtime: Someone is listening as it is made. If not, its segments are made side by side, with the same sound.
        saved_voices: False hides the saved voices.
        pack: False keeps each sentence a segment of its own.
        granularity: Marks off each sentence or clause, and speaks it as if it were a whole text.
        growth: What the pronunciations may add to the text.
        voice: Its voice, if that was prepared earlier.
        drawn_seed: The one that was drawn for it earlier, if the user gave none.
        relay: Lets another server's bytes through, if the text goes to it in one piece.
        channels: How many it will be heard in, for its loudness.
        language: Of the whole work, which then chooses the default voice in place of the first sentence's.
        retakes_on_moss: Stands for `retakes` where that is not given, if the engine turns out to be MOSS.
        shelve: Is shown each segment in order, and returns it with a shelf to be kept on.
        earlier_failures: For each of the requests just before it in a work, whether its first take failed, once known.
        goes_alone: Says which pieces take no more sentences, in place of the rule that the first does not.
    """

    options: SpeechOptions
    realtime: bool = True
    saved_voices: bool = True
    pack: bool = True
    granularity: Granularity | None = None
    growth: Allowance | None = None
    voice: PreparedVoice | None = None
    drawn_seed: int | None = None
    relay: Relay | None = None
    channels: int = 2
    language: str | None = None
    shelve: Callable[[Segment], Segment] | None = None
    earlier_failures: Callable[[], list[bool | None]] = list
    goes_alone: Callable[[Piece], bool] | None = None
    retakes_on_moss: int = 0

    @property
    def is_held(self) -> bool:
        """Whether each segment's sound must be whole before it is heard."""
        return self.shelve is not None or self.options.target_lufs is not None or bool(self.options.retakes)

    @property
    def needs_samples(self) -> bool:
        """Whether there is work to do here on each segment's sound, so that another server's bytes will not do."""
        return self.is_held or self.options.word_timestamps

    def fitted(self, engine: Engine, text: Text) -> "SpeechRequest":
        """With sentences packed only where that suits the engine."""
        may_pack = engine.runs_on or not self.options.by_sentence
        return replace(self, pack=self.pack and may_pack and (not isinstance(text, str) or engine.takes_whole(text)))

    def planner(
        self, count_tokens: Callable[[str], int] | None, voice_language: str | None = None
    ) -> Planner | TypedPlanner:
        options = self.options
        if count_tokens is None:
            # Packed, another server's one piece would be the whole text, which is too much to hold or hear as one.
            pack = self.pack and not self.needs_samples
            return TypedPlanner(cast=options.cast, normalize=options.normalize_text, pack=pack)
        return Planner(
            count_tokens=count_tokens,
            language=options.language,
            voice_language=voice_language,
            pronunciations=options.pronunciations,
            cast=options.cast,
            normalize=options.normalize_text,
            pack=self.pack,
            by_sentence=options.by_sentence,
            growth=self.growth,
            goes_alone=self.goes_alone,
        )


class Script:
    """Making one prepares its voices, and refuses what can be refused before any sound.

    Attributes:
        voice: The request's own. With none named, it is chosen by the language of the first sentence that needs it.
        items: What to add to the session. Taking one may take a while, but None says that more text must come first.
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
        self._request = request
        self.voice = request.voice
        if not self.voice and (self._is_chosen or not is_whole):
            self.voice = self._prepare(options, options.language or "en")
        self._request = replace(
            request.fitted(engine, text),
            options=options.model_copy(update=NO_CLIP),  # Only its excerpt is needed from here on.
        )
        if options.normalize_text:
            for turn in turns_in(text, options.cast) if isinstance(text, str) else ():
                self._voice_for(turn)
            for name in (options.cast or {}).values():
                self._voice_for(Turn(name, line=0))
        planner = self._request.planner(
            engine.count_tokens, self.voice.language if self._is_chosen and self.voice else None
        )
        self.items = self._by_sentence(planner, text) if request.granularity else self._through(planner.plan(text))

    @property
    def notices(self) -> list[str]:
        """What holds for all of the text."""
        is_seed_idle = self._request.options.seed is not None and "seed" in self._engine.info.unsupported
        return [*(self.voice.notices if self.voice else ()), *[IDLE_SEED] * is_seed_idle]

    def settled(self, request: SpeechRequest) -> SpeechRequest:
        """`request` with this seed and, once it is chosen, this voice, for more text to be spoken in the same way."""
        voice = self.voice if self._is_chosen else None
        chosen = NO_CLIP | ({"voice": voice.name} if voice and voice.name else {})
        # A voice that is only a name is found again, perhaps by another engine.
        kept = voice if voice and voice.nbytes else None
        return replace(request, options=request.options.model_copy(update=chosen), voice=kept, drawn_seed=self.seed)

    def _through(self, planned: Iterable[Piece | Pause | None]) -> Iterator[Item | None]:
        yield from self._segments(planned)
        yield Done()

    def _by_sentence(self, planner: Planner | TypedPlanner, text: Text) -> Iterator[Item | None]:
        request, notices = self._request, self.notices
        for sentence in sentences(text, request.granularity or "sentence", request.options.cast):
            if sentence is None:
                yield None
                continue
            yield SentenceStart(sentence.text, Report(notices=notices))
            notices = []
            try:
                yield from self._segments(planner.plan_sentence(sentence))
            except Exception as error:
                yield error
            yield SentenceEnd()
        yield Done()

    def _segments(self, planned: Iterable[Piece | Pause | None]) -> Iterator[Item | None]:
        request, options, follows = self._request, self._request.options, False
        for item in planned:
            if isinstance(item, Piece):
                language = item.language or options.language or detect_language(item.text[:400])
                voice = self._voice_for(item.turn) if item.turn else self._own_voice(request.language or language)
                relay = request.relay if item.is_last and not (follows or request.needs_samples) else None
                # Later ones differ by their words, not their places, so that an edit leaves the others' sound alone.
                seed = self.seed ^ zlib.crc32(item.text.encode()) >> 1 if follows else self.seed
                span, is_followed = (item.start, item.end), not item.is_last
                segment = Segment(item.text, item.source, span, voice, language, seed, options, follows, is_followed)
                segment = replace(segment, relay=relay, channels=request.channels)
                yield request.shelve(segment) if request.shelve else segment
            else:
                yield item and paced(item, options.speed)
            follows = follows or item is not None

    def _own_voice(self, language: str) -> PreparedVoice:
        if not (self._is_chosen and self.voice):
            self.voice, self._is_chosen = self._prepare(self._request.options, language), True
        return self.voice

    def _voice_for(self, turn: Turn) -> PreparedVoice:
        """The voice of a tag or of the cast. A turn on line 0 is the cast's list itself."""
        if (key := fold(turn.voice)) not in self._voices:
            options = self._request.options.model_copy(update={"voice": turn.voice, "ref_text": None})
            where, param = (f"Line {turn.line}", "input") if turn.line else ("cast", "cast")
            if len(self._voices) == MAX_VOICES:
                raise InvalidRequest(f"{where}: A request can have up to {MAX_VOICES} voices.", param=param)
            try:
                self._voices[key] = self._prepare(options, options.language or "en")
            except NanoTTSError as error:
                raise type(error)(f"{where}: {error.message}", param=param) from None
        return self._voices[key]

    def _prepare(self, options: SpeechOptions, language: str) -> PreparedVoice:
        return self._engine.prepare_voice(options, language=language, saved=self._request.saved_voices)


def paced(pause: Pause, speed: float) -> Pause:
    """A pause follows the tempo, unless a tag gave its length."""
    return pause if pause.explicit else Pause(pause.seconds / speed, explicit=False)
