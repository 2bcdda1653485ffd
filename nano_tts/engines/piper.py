"""Three English Piper voices, so that there is real speech where MOSS cannot be downloaded.

`piper-tts` is under the GPL. Only this module imports it, and only when this engine is chosen.
"""

import hashlib
import itertools
import json
import os
import platform
import re
import shutil
import threading
import unicodedata
import weakref
from collections import deque
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnxruntime
from filelock import FileLock
from piper import PiperConfig, PiperVoice, SynthesisConfig
from piper.phonemize_espeak import ESPEAK_DATA_DIR

from nano_tts.audio import SAMPLE_RATE, Samples, fade, resample
from nano_tts.cores import CPU_STREAMS
from nano_tts.engines.base import Engine, EngineConfig, EngineInfo
from nano_tts.engines.job import Job, JobGroup
from nano_tts.engines.piece import PreparedVoice
from nano_tts.engines.piper_voices import MODELS, NEEDS_MOSS, find_piper_voice
from nano_tts.errors import InvalidRequest, ModelUnavailable, SynthesisFailed
from nano_tts.hub import Progress, Repository, locate, no_progress
from nano_tts.options import NO_CLIP, SpeechOptions
from nano_tts.text import estimate_tokens
from nano_tts.text.languages.vocabulary import COMMON_WORDS
from nano_tts.voices import Voice, VoiceLibrary

REPOSITORY = "rhasspy/piper-voices"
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
# Listeners with this much buffered take turns with unstreamed jobs.
_AMPLE_BUFFER_SECONDS = 5.0

# John and Cori stall on some short lines, such as "Chapter three.": they hold a phoneme for up to 2 s, and what comes
# out is gibberish or buzz. The same words come out well with another ending.
_STALL_SECONDS = 0.22
_SHORT_LINE_PHONEMES = 60
# A mark, and what is said after it and then cut off: "Then she left" or "she said".
_OTHER_ENDINGS = ((".", " ðˈɛn ʃiː lˈɛft."), (", ", ""), ("; ", ""), (",", " ʃiː sˈɛd."))
# ModelProto(graph=GraphProto(output=[ValueInfoProto(name=...)])), naming the tensor of the phonemes' lengths.
# Protobuf merges what is appended to a message, so this adds an output to a model without the `onnx` package.
_LENGTHS_OUTPUT = b"\x3a\x12\x62\x10\x0a\x0e/Ceil_output_0"

_IT_OR_US = re.compile(r"(?<![\w/&-])(?:IT|US)(?![\w/&-])")
_BEFORE_A_NOUN = re.compile(r"(?i)\b(?:the|an?|our|your|their|his|its|my) (?:new )?$")
_VERB = re.compile(r"(?i) (?:is|was|has|had|[cw]ould|should|will|must|may|might|did|does|seems|began|came|\w+ed)\b")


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
        self._spoke_at: weakref.WeakKeyDictionary[JobGroup, int] = weakref.WeakKeyDictionary()
        model = self._model("Linda", progress)
        progress("Warming up", None)
        list(model.synthesize("Ready.", STEADY))

    def voices(self, *, saved: bool) -> list[Voice]:
        return [voice for voice in self._library.list(saved=False) if voice.name in MODELS]

    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> PreparedVoice:
        voice = find_piper_voice(self._library, options, saved=saved)
        self._model(voice.name)
        return PreparedVoice(voice.name, voice.language)

    def step(self, jobs: Sequence[Job]) -> bool:
        """One sentence, which already uses every thread that we were given, for whoever needs it soonest."""
        self._unspoken = {job: rest for job, rest in self._unspoken.items() if not job.is_over}
        if not jobs:
            return False
        job = min(
            jobs, key=lambda job: (min(job.buffered_seconds, _AMPLE_BUFFER_SECONDS), self._spoke_at.get(job.group, 0))
        )
        self._spoke_at[job.group] = next(self._turns)
        model = self._model(job.piece.voice.name or "")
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
                espeak_data = _espeak_data()
                try:
                    config = PiperConfig.from_dict(json.loads(settings.read_bytes()))
                    self._models[name] = PiperVoice(_session(weights, self._config.threads), config, espeak_data)
                except Exception as error:  # ONNX Runtime's errors share no base class.
                    raise ModelUnavailable(f"{weights} is damaged ({error}). Delete it and start again.") from error
            return self._models[name]


def _session(weights: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # The arena would keep the longest sentence's memory.
    session = onnxruntime.InferenceSession(weights.read_bytes() + _LENGTHS_OUTPUT, options, ["CPUExecutionProvider"])
    session._model_bytes = None  # It would keep the whole file in memory, in case the provider were changed.
    return session


def _espeak_data() -> Path:
    """eSpeak's data, or a copy of it. On Windows, eSpeak ends the process if its folder's path is not ASCII."""
    if str(ESPEAK_DATA_DIR).isascii() or platform.system() != "Windows":
        return ESPEAK_DATA_DIR
    name = hashlib.sha256(bytes(ESPEAK_DATA_DIR) + version("piper-tts").encode()).hexdigest()[:16]
    copy = Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), f"nano-tts-espeak-{name}")
    try:
        with FileLock(copy.with_suffix(".lock")):
            if not copy.exists():
                part = copy.with_suffix(".part")
                shutil.copytree(ESPEAK_DATA_DIR, part, copy_function=shutil.copyfile, dirs_exist_ok=True)
                part.rename(copy)
    except OSError as error:
        raise ModelUnavailable(
            f"Piper cannot read {ESPEAK_DATA_DIR}, and it could not be copied ({error}). "
            "Install Nano TTS in a folder whose path is plain ASCII."
        ) from error
    return copy


def _speak(model: PiperVoice, phonemes: list[str]) -> Samples:
    mono, longest_seconds = _take(model, phonemes)
    words = "".join(phonemes).rstrip(".,:;!? ")
    for mark, unheard in _OTHER_ENDINGS if len(phonemes) <= _SHORT_LINE_PHONEMES else ():
        if longest_seconds < _STALL_SECONDS:
            break
        other = _take(model, words + mark, unheard)
        if other[1] < longest_seconds:
            mono, longest_seconds = other
    mono = mono * (STEADY.volume / max(float(np.abs(mono).max()), 0.1))
    return resample(np.repeat(mono, 2, axis=1), model.config.sample_rate, SAMPLE_RATE)


def _take(model: PiperVoice, phonemes: Sequence[str], unheard: str = "") -> tuple[Samples, float]:
    """The sound of `phonemes` when `unheard` follows them, and the seconds for which the longest of them is held."""
    ids = model.phonemes_to_ids([*phonemes, *unheard])
    mono, lengths = model.phoneme_ids_to_audio(ids, STEADY, include_alignments=True)
    lengths = np.asarray(lengths)[: len(model.phonemes_to_ids([*phonemes]))]
    mono = np.asarray(mono)[: lengths.sum(), None]
    fade(mono, start=False, end=bool(unheard))  # The next word may have begun, and would end in a click.
    return mono, lengths.max() / model.config.sample_rate


def _speakable(job: Job) -> str:
    """The job's text without the words in other scripts, which its notice names."""
    text = job.piece.text
    if foreign := "".join(filter(_is_foreign, set(text))):
        word = re.compile(f"[{foreign}](?:[{foreign}]|[^\\x00-\\x7f\\w\\s])*")
        words = [found[:20].rstrip("。，、！？") for found in dict.fromkeys(word.findall(text))]
        named = ", ".join(words[:_MAX_WORDS_NAMED]) + (" and more" if words[_MAX_WORDS_NAMED:] else "")
        job.silence_error = InvalidRequest(f"Text outside the Latin alphabet {NEEDS_MOSS}", param="input")
        job.notices.append(f"Skipped {named}: text outside the Latin alphabet {NEEDS_MOSS}")
        text = word.sub(" ", text)
    text = _IT_OR_US.sub(lambda found: found[0].lower() if _is_pronoun(found) else found[0], text)
    # Piper would read what stands in double brackets as phonemes.
    return text.replace("[", "(").replace("]", ")") if re.search(r"[^\W_]", text) else ""


def _is_pronoun(found: re.Match[str]) -> bool:
    """Whether "IT" or "US", which eSpeak always spells out, is a plain word that has been set in capitals."""
    before = re.split(r"[.!?:\n]", found.string[: found.start()])[-1]
    after = re.split(r"[.!?:\n]", found.string[found.end() :])[0]
    is_first = not re.search(r"\w", before)
    if _BEFORE_A_NOUN.search(before) or (is_first and found[0] == "US"):
        return False
    if is_first and _VERB.match(after):
        return True
    capitals = [
        word.lower()
        for words in (before.split()[::-1], after.split())
        for each in itertools.takewhile(str.isupper, words)
        for word in re.findall(r"\w+", each)
    ]
    # Acronyms stand side by side too, as in "US IT spending".
    is_all_capitals = len(capitals) > 0 and (before + after).isupper()
    return is_all_capitals or not COMMON_WORDS["en"].isdisjoint(set(capitals) - {"it", "us"})


def _is_foreign(character: str) -> bool:
    if character.isascii() or unicodedata.category(character) not in ("Ll", "Lu", "Lo"):
        return False
    return not any(word in unicodedata.name(character, "") for word in ("LATIN", "ORDINAL", "MICRO"))
