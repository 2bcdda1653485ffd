"""Three English Piper voices, so that there is real speech where MOSS cannot be downloaded.

`piper-tts` is under the GPL. Only this module imports it, and only when this engine is chosen.
"""

import itertools
import json
import re
import threading
import unicodedata
import weakref
from collections import deque
from collections.abc import Sequence

import numpy as np
import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig

from nano_tts.audio import SAMPLE_RATE, Samples, resample
from nano_tts.cores import CPU_STREAMS
from nano_tts.engines.base import Engine, EngineConfig, EngineInfo
from nano_tts.engines.job import Caller, Job
from nano_tts.engines.segment import PreparedVoice
from nano_tts.errors import InvalidRequest, ModelUnavailable, SynthesisFailed
from nano_tts.hub import Progress, Repository, locate, no_progress
from nano_tts.options import NO_CLIP, SpeechOptions
from nano_tts.text import estimate_tokens
from nano_tts.voices import Voice, VoiceLibrary

REPOSITORY = "rhasspy/piper-voices"
MODELS = {
    "Linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "John": "en/en_US/john/medium/en_US-john-medium.onnx",
    "Cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
NEEDS_MOSS = "needs the MOSS engine, and Piper is running."
UNSUPPORTED = {
    **dict.fromkeys((*NO_CLIP, "ref_text", "mode", "clean_reference"), f"Cloning {NEEDS_MOSS}"),
    **dict.fromkeys(("nq", "max_new_frames", "max_new_tokens"), f"Setting codebooks or frames {NEEDS_MOSS}"),
    **{
        name: f"Sampling {NEEDS_MOSS}"
        for name in SpeechOptions.model_fields
        if name in ("seed", "do_sample") or name.startswith(("audio_", "text_"))
    },
}
# ONNX Runtime cannot seed one call. Without Piper's noise, a request gives the same sound every time.
STEADY = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=0.8)
_MAX_WORDS_NAMED = 5
# Listeners with this much in hand take turns with unstreamed jobs.
_AMPLE_LEAD_SECONDS = 5.0


class PiperEngine(Engine):
    def __init__(self, config: EngineConfig, library: VoiceLibrary, progress: Progress, notice: str | None) -> None:
        max_streams = config.max_streams or CPU_STREAMS
        self.info = EngineInfo("piper", "cpu", "float32", max_streams, UNSUPPORTED, notice, languages=("en",))
        self.count_tokens = estimate_tokens
        self._config = config
        self._library = library
        self._models: dict[str, PiperVoice] = {}
        self._loading = threading.Lock()
        self._unspoken: dict[Job, deque[list[str]]] = {}  # The phonemes of each job's sentences.
        self._turns = itertools.count(1)
        self._spoke_at: weakref.WeakKeyDictionary[Caller, int] = weakref.WeakKeyDictionary()
        model = self._model("Linda", progress)
        progress("Warming up", None)
        list(model.synthesize("Ready.", STEADY))

    def voices(self, *, saved: bool) -> list[Voice]:
        return [voice for voice in self._library.list(saved=False) if voice.name in MODELS]

    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> PreparedVoice:
        cure = f"{NEEDS_MOSS} Choose one of {', '.join(MODELS)}, or start with --engine moss."
        if options.ref_audio is not None:
            raise InvalidRequest(f"Cloning {cure}", param="ref_audio")
        voice = self._library.find(options.voice, saved=saved, among=MODELS)
        if voice.kind != "preset" or voice.name not in MODELS:
            raise InvalidRequest(f"The voice {voice.name!r} {cure}", param="voice")
        self._model(voice.name)
        return PreparedVoice(voice.name, voice.language)

    def step(self, jobs: Sequence[Job]) -> bool:
        """One sentence, which already uses every thread that we were given, for whoever needs it soonest."""
        self._unspoken = {job: rest for job, rest in self._unspoken.items() if not job.is_over}
        if not jobs:
            return False
        job = min(jobs, key=lambda job: (min(job.lead_seconds, _AMPLE_LEAD_SECONDS), self._spoke_at.get(job.caller, 0)))
        self._spoke_at[job.caller] = next(self._turns)
        model = self._model(job.segment.voice.name or "")
        try:
            if job not in self._unspoken:
                self._unspoken[job] = deque(filter(None, model.phonemize(_speakable(job))))
            if sentences := self._unspoken[job]:
                job.deliver(_speak(model, sentences.popleft()), is_end=not sentences)
            else:
                job.finish()
        except Exception as error:  # ONNX Runtime's errors share no base class.
            job.finish(SynthesisFailed(f"Piper could not speak this text ({error})."))
        return True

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


def _speak(model: PiperVoice, phonemes: list[str]) -> Samples:
    mono = np.asarray(model.phoneme_ids_to_audio(model.phonemes_to_ids(phonemes), STEADY))
    mono = mono.reshape(-1, 1) * (STEADY.volume / max(float(np.abs(mono).max()), 0.1))
    return resample(np.repeat(mono, 2, axis=1), model.config.sample_rate, SAMPLE_RATE)


def _speakable(job: Job) -> str:
    """The job's text without the words in other scripts, which its notice names."""
    text = job.segment.text
    if foreign := "".join(filter(_is_foreign, set(text))):
        word = re.compile(f"[{foreign}](?:[{foreign}]|[^\\x00-\\x7f\\w\\s])*")
        words = [found[:20].rstrip("。，、！？") for found in dict.fromkeys(word.findall(text))]
        named = ", ".join(words[:_MAX_WORDS_NAMED]) + (" and more" if words[_MAX_WORDS_NAMED:] else "")
        job.excuse = InvalidRequest(f"Text outside the Latin alphabet {NEEDS_MOSS}", param="input")
        job.notices.append(f"Skipped {named}: text outside the Latin alphabet {NEEDS_MOSS}")
        text = word.sub(" ", text)
    # Piper would read what stands in double brackets as phonemes.
    return text.replace("[", "(").replace("]", ")") if re.search(r"[^\W_]", text) else ""


def _is_foreign(character: str) -> bool:
    if character.isascii() or unicodedata.category(character) not in ("Ll", "Lu", "Lo"):
        return False
    return not any(word in unicodedata.name(character, "") for word in ("LATIN", "ORDINAL", "MICRO"))
