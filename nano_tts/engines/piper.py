"""Three English Piper voices, so that there is real speech where MOSS cannot be downloaded.

`piper-tts` is under the GPL. Only this module imports it, and only when this engine is chosen.
"""

import json
import threading
import time
import unicodedata
from collections import deque
from collections.abc import Iterator

import numpy as np
import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig

from nano_tts.audio import SAMPLE_RATE, resample
from nano_tts.engines.base import EngineConfig, EngineInfo, Load, Request, Sound
from nano_tts.errors import InvalidRequest, ModelUnavailable, Overloaded, SynthesisFailed
from nano_tts.hub import Progress, Repository, locate, no_progress
from nano_tts.options import SpeechOptions
from nano_tts.text import Piece, estimate_tokens
from nano_tts.voices import Voice, VoiceLibrary

REPOSITORY = "rhasspy/piper-voices"
MODELS = {
    "Linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "John": "en/en_US/john/medium/en_US-john-medium.onnx",
    "Cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
NEEDS_MOSS = "needs the MOSS engine, and Piper is running."
UNSUPPORTED = {
    **dict.fromkeys(("ref_audio", "ref_text", "mode", "clean_reference"), f"Cloning {NEEDS_MOSS}"),
    **dict.fromkeys(("nq", "max_new_frames", "max_new_tokens"), f"Setting codebooks or frames {NEEDS_MOSS}"),
    **{
        name: f"Sampling {NEEDS_MOSS}"
        for name in SpeechOptions.model_fields
        if name in ("seed", "do_sample") or name.startswith(("audio_", "text_"))
    },
}
# ONNX Runtime cannot seed one call. Without Piper's noise, a request gives the same sound every time.
STEADY = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=0.8)


class PiperEngine:
    def __init__(self, config: EngineConfig, library: VoiceLibrary, progress: Progress, notice: str | None) -> None:
        self.info = EngineInfo("piper", "cpu", "float32", config.max_streams or 4, UNSUPPORTED, notice)
        self.count_tokens = estimate_tokens
        self._config = config
        self._library = library
        self._models: dict[str, PiperVoice] = {}
        self._loading = threading.Lock()
        self._jobs: list[PiperJob] = []
        self._joining = threading.Lock()
        # One sentence at a time already uses every thread that we were given.
        self._speaking = threading.Lock()
        model = self._model("Linda", progress)
        progress("Warming up", None)
        list(model.synthesize("Ready.", STEADY))

    def voices(self, *, saved: bool) -> list[Voice]:
        return [voice for voice in self._library.list(saved=False) if voice.name in MODELS]

    def start(self, request: Request) -> "PiperJob":
        options = request.options
        cure = f"{NEEDS_MOSS} Choose one of {', '.join(MODELS)}, or start with --engine moss."
        if options.ref_audio is not None:
            raise InvalidRequest(f"Cloning {cure}", param="ref_audio")
        voice = self._library.find(options.voice, saved=request.saved_voices, among=MODELS)
        if voice.kind != "preset" or voice.name not in MODELS:
            raise InvalidRequest(f"The voice {voice.name!r} {cure}", param="voice")
        job = PiperJob(voice.name, self._model(voice.name), self._speaking)
        with self._joining:
            self._jobs = [other for other in self._jobs if not other.closed]
            if len(self._jobs) >= self.info.max_streams + self._config.max_queue:
                raise Overloaded
            self._jobs.append(job)
        return job

    def load(self) -> Load:
        jobs = sum(not job.closed for job in self._jobs)
        active = min(jobs, self.info.max_streams)
        return Load(active, jobs - active)

    def close(self) -> None:
        for job in self._jobs:
            job.close()

    def _model(self, name: str, progress: Progress = no_progress) -> PiperVoice:
        if name in self._models:
            return self._models[name]
        with self._loading:
            if name not in self._models:
                repository = Repository(REPOSITORY, files=(MODELS[name], f"{MODELS[name]}.json"))
                weights, settings = (locate(repository, [file], progress) for file in repository.files)
                session_options = onnxruntime.SessionOptions()
                session_options.intra_op_num_threads = self._config.threads
                session_options.inter_op_num_threads = 1
                session_options.enable_cpu_mem_arena = False  # The arena would keep the longest sentence's memory.
                try:
                    session = onnxruntime.InferenceSession(str(weights), session_options, ["CPUExecutionProvider"])
                    self._models[name] = PiperVoice(session, PiperConfig.from_dict(json.loads(settings.read_bytes())))
                except Exception as error:  # ONNX Runtime's errors share no base class.
                    raise ModelUnavailable(f"{weights} is damaged ({error}). Delete it and start again.") from error
            return self._models[name]


class PiperJob:
    """Speaks a sentence at a time, in the thread that reads it."""

    def __init__(self, voice: str, model: PiperVoice, speaking: threading.Lock) -> None:
        self.voice = voice
        self.notices = ()
        self.queue_seconds = 0.0
        self.prefill_seconds = 0.0
        self.closed = False
        self._model = model
        self._speaking = speaking
        self._texts: deque[str] = deque()

    def add(self, piece: Piece) -> None:
        if any(_is_foreign(character) for character in piece.text):
            raise InvalidRequest(f"Text outside the Latin alphabet {NEEDS_MOSS}", param="input")
        # Piper would read what stands in double brackets as phonemes.
        self._texts.append(piece.text.replace("[", "(").replace("]", ")"))

    def read(self) -> Iterator[Sound]:
        sentences = [phonemes for phonemes in self._model.phonemize(self._texts.popleft()) if phonemes]
        for number, phonemes in enumerate(sentences, 1):
            asked_at = time.perf_counter()
            with self._speaking:
                self.queue_seconds += time.perf_counter() - asked_at
                if self.closed:
                    return
                try:
                    mono = np.asarray(self._model.phoneme_ids_to_audio(self._model.phonemes_to_ids(phonemes), STEADY))
                except Exception as error:
                    raise SynthesisFailed(f"Piper could not speak this text ({error}).") from error
            mono = mono.reshape(-1, 1) * (STEADY.volume / max(float(np.abs(mono).max()), 0.1))
            samples = resample(np.repeat(mono, 2, axis=1), self._model.config.sample_rate, SAMPLE_RATE)
            yield Sound(samples, is_end=number == len(sentences))

    def close(self) -> None:
        self.closed = True


def _is_foreign(character: str) -> bool:
    if character.isascii() or unicodedata.category(character) not in ("Ll", "Lu", "Lo"):
        return False
    return not any(word in unicodedata.name(character, "") for word in ("LATIN", "ORDINAL", "MICRO"))
