"""All of a request but its text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from nano_tts.engines import Engine
from nano_tts.engines.piece import PreparedVoice, Relay
from nano_tts.limits import Allowance
from nano_tts.options import SpeechOptions
from nano_tts.rendering import WorkPart
from nano_tts.text import Gaps, Granularity, Part, Piece, Planner, TypedPlanner

Text = str | Iterable[Part]
"""A whole text, or the parts of one that is still being written, where None stands for a wait."""


@dataclass(frozen=True)
class SpeechRequest:
    """The user's options, and what the caller adds to them.

    Attributes:
        realtime: Someone is listening as it is made. If not, its pieces are made side by side, and levelled whole.
        is_visitor: Hides the saved voices, and gives way to the owner.
        pack: False keeps each sentence a piece of its own.
        granularity: Marks off each sentence or clause, and speaks it as if it were a whole text.
        padding_seconds: Silence before and after each of those.
        growth: What the pronunciations may add to the text.
        voice: Its voice, if that was prepared earlier.
        drawn_seed: The one that was drawn for it earlier, if the user gave none.
        relay: Lets another server's bytes through, if the text goes to it in one piece.
        channels: How many it will be heard in, for its loudness.
        language: Of the whole work, which then chooses the default voice in place of the first sentence's.
        part: Where it stands in a larger work, such as a book. Its pieces are then made whole.
        is_stored: Its takes are kept, so `sentence_pause` must leave its pieces as they are, and goes inside them.
        takes_no_more: Says which pieces take no more sentences, in place of the rule that the first does not.
        retakes_on_moss: Stands for `retakes` where that is not given, if the engine turns out to be MOSS.
    """

    options: SpeechOptions
    realtime: bool = True
    is_visitor: bool = False
    pack: bool = True
    granularity: Granularity | None = None
    padding_seconds: tuple[float, float] = (0, 0)
    growth: Allowance | None = None
    voice: PreparedVoice | None = None
    drawn_seed: int | None = None
    relay: Relay | None = None
    channels: int = 2
    language: str | None = None
    part: WorkPart | None = None
    is_stored: bool = False
    takes_no_more: Callable[[Piece], bool] | None = None
    retakes_on_moss: int = 0

    @property
    def is_rendered(self) -> bool:
        """Whether each piece's sound must be whole before it is heard."""
        is_levelled_whole = self.options.target_lufs is not None and not self.realtime
        return self.part is not None or is_levelled_whole or bool(self.options.retakes)

    @property
    def needs_samples(self) -> bool:
        """Whether there is work to do here on each piece's sound, so that another server's bytes will not do."""
        return self.is_rendered or self.options.target_lufs is not None or self.options.word_timestamps

    def with_options(self, **changes: object) -> "SpeechRequest":
        return replace(self, options=self.options.model_copy(update=changes))

    def fitted(self, engine: Engine, text: Text) -> "SpeechRequest":
        """With sentences packed only where that suits the engine, and with its default for retakes."""
        may_pack = engine.runs_on or not self.options.by_sentence
        fitted = replace(self, pack=self.pack and may_pack and (not isinstance(text, str) or engine.takes_whole(text)))
        if self.options.sentence_pause and self.is_stored and fitted.pack and engine.count_tokens:
            fitted = fitted.with_options(word_timestamps=True)  # They say where a take's sentences end.
        has_default = self.retakes_on_moss and self.options.retakes is None and engine.info.name == "moss"
        return fitted.with_options(retakes=self.retakes_on_moss) if has_default else fitted

    def planner(
        self, count_tokens: Callable[[str], int] | None, voice_language: str | None = None
    ) -> Planner | TypedPlanner:
        options = self.options
        gaps = Gaps(options.sentence_pause, options.paragraph_pause)
        pack = self.pack and (options.sentence_pause is None or self.is_stored)
        if count_tokens is None:
            # Packed, another server's one piece would be the whole text, which is too much to hold or hear as one.
            pack = pack and not self.needs_samples and options.paragraph_pause is None
            return TypedPlanner(cast=options.cast, normalize=options.normalize_text, pack=pack, gaps=gaps)
        return Planner(
            count_tokens=count_tokens,
            language=options.language,
            voice_language=voice_language,
            pronunciations=options.pronunciations,
            cast=options.cast,
            normalize=options.normalize_text,
            pack=pack,
            gaps=gaps,
            by_sentence=options.by_sentence,
            growth=self.growth,
            takes_no_more=self.takes_no_more,
        )
