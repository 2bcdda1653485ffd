"""A dry run: a work's pieces and who speaks each, with the errors that speaking it would give, and no model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from nano_tts.atomic import Output
from nano_tts.documents import Document
from nano_tts.engines import Engine, EngineInfo, load_engine, token_counter
from nano_tts.engines.job import Job
from nano_tts.engines.piece import PreparedVoice
from nano_tts.engines.piper_voices import find_piper_voice
from nano_tts.errors import InvalidRequest
from nano_tts.narration.folder import Folder
from nano_tts.narration.work import Work
from nano_tts.options import SpeechOptions
from nano_tts.serving import Host
from nano_tts.streaming.script import Script
from nano_tts.text import Notice, Piece, estimate_tokens
from nano_tts.voices import Voice


@dataclass(frozen=True)
class ListedPiece:
    """`number` is its line's in a batch. With no `speaker`, it is in the work's own voice."""

    number: int
    speaker: str | None
    voice: str
    text: str


def listed_pieces(work: Work) -> Iterator[ListedPiece]:
    """What the user should be told is added to the work's notices."""
    narrator, engine = work.narrator, _VoicesOnly(work.narrator.pipeline.host)
    if isinstance(work.content, Iterator):  # It must be read twice.
        work.content = list(work.content)
    if work.how.checks_disk:
        _check_outputs(work)
    script = check_voices(work, engine)
    own_voice = "default" if script.voice is None else script.voice.name or "clip"
    request, texts = work.texts()
    for number, text in texts.items():
        try:
            with work.locating():
                if isinstance(work.content, dict):
                    Script(engine, request, text)
                planned = list(narrator.pipeline.planner(request, text).plan(text))
        except InvalidRequest as error:
            if isinstance(work.content, dict):
                raise InvalidRequest(f"line {number}: {error}") from None
            if not (isinstance(work.content, Document) and work.content.cues):
                raise
            planned = [Notice(f"Cue {work.content.cues[number - 1].number}: It would be left out. {error}")]
        for item in planned:
            if isinstance(item, Notice):
                narrator.narration.notices.append(item.message)
            elif isinstance(item, Piece):
                turn = item.turn
                speaker = turn.speaker or turn.voice if turn else None
                yield ListedPiece(number, speaker, turn.voice if turn else own_voice, item.text)


def check_voices(work: Work, engine: Engine) -> Script:
    """The work's own voice, its cast and its tags. A batch's lines fail one by one, so their tags are left."""
    request, texts = work.texts()
    tagged: Iterable[Iterable[str]] = () if isinstance(work.content, dict) else texts.values()
    with work.locating():
        return Script(engine, request, "\n".join(map("".join, tagged)))


def _check_outputs(work: Work) -> None:
    if isinstance(work.to, Folder):
        work.to.check()
        return
    for path in work.to.files:
        Output(path).check()


def _is_fine_tunes_own(name: str | None) -> bool:
    from nano_tts.engines.moss import OWN_VOICE

    return OWN_VOICE.is_called(name)


class _VoicesOnly(Engine):
    """Refuses the voices that the host's engine would, and loads and fetches nothing. Another server's are unknown."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.info = EngineInfo("dry run", "cpu", "float32", 1)

    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> PreparedVoice:
        config, library = self._host.config, self._host.voices
        if self._is_piper:
            return PreparedVoice(find_piper_voice(library, options, saved=saved).name)
        if options.ref_audio is not None:
            library.reference(options.ref_audio, clean=options.clean_reference, part=options.ref_part)
            return PreparedVoice()
        if config.api_base or (config.model and _is_fine_tunes_own(options.voice)):
            return PreparedVoice(options.voice)
        presets = [voice.name for voice in library.list(saved=False)]
        return PreparedVoice(library.find(options.voice, saved=saved, among=presets).name)

    def voices(self, *, saved: bool) -> list[Voice]:
        return []

    def step(self, jobs: Sequence[Job]) -> bool:
        return False

    @cached_property
    def _is_piper(self) -> bool:
        """By choice, or because MOSS cannot be had."""
        config = self._host.config
        may_fall_back = self._host.loader is load_engine and config.engine == "auto" and not config.model
        return config.engine == "piper" or (may_fall_back and token_counter(config) is estimate_tokens)
