"""What is being measured, and the form of a result."""

from dataclasses import dataclass
from pathlib import Path

from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.errors import InvalidRequest
from nano_tts.model.files import ModelFiles
from nano_tts.runtime.loading import Target
from nano_tts.settings import Settings
from nano_tts.stream import SpeechStream
from nano_tts.tts import NanoTTS
from nano_tts.voices import Reference, VoiceLibrary

SENTENCE = "The quick brown fox jumps over the lazy dog."
# About ten seconds of speech, and within the budget of a first piece.
LONG_SENTENCE = (
    "When the rain had stopped we walked down to the old harbour and watched the small boats "
    "come slowly home one after another in the last light of the day."
)
FRAMES = 125
BUNDLED_VOICE = "Linda"


@dataclass(frozen=True)
class Figure:
    """`limit` is the most that `value` should be on two CPU cores, or on a GPU if that is the device."""

    name: str
    value: float
    unit: str
    limit: float | None = None
    detail: str = ""


@dataclass(frozen=True)
class Subject:
    settings: Settings
    clip: Path | None
    repeats: int
    files: ModelFiles
    target: Target
    threads: int

    @classmethod
    def new(cls, settings: Settings, clip: Path | None, repeats: int) -> "Subject":
        config = settings.make_tts().config
        if config.engine not in ("auto", "moss"):
            raise InvalidRequest("The benchmark is of the MOSS engine. Leave out --engine and --api-base.")
        files, target = fetch_checkpoints(config.model, config.codec), Target.resolve(config.device, config.precision)
        return cls(settings.model_copy(update={"engine": "moss"}), clip, repeats, files, target, config.threads)

    @property
    def on_cpu(self) -> bool:
        return self.target.device.type == "cpu"

    def stream(self, tts: NanoTTS, text: str, seed: int, frames: int | None = None) -> SpeechStream:
        return tts.stream(text, voice=BUNDLED_VOICE, ref_audio=self.clip, seed=seed, max_new_frames=frames)

    def reference(self) -> Reference:
        library = VoiceLibrary()
        return library.reference(self.clip or library.find(BUNDLED_VOICE))

    def warm_tts(self, precision: str | None = None) -> NanoTTS:
        """An engine that has already spoken in the voice."""
        tts = self.settings.model_copy(update={"precision": precision or self.settings.precision}).make_tts()
        tts.warmup()
        list(self.stream(tts, SENTENCE, seed=0, frames=4))
        return tts
