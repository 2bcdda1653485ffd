"""MOSS-TTS-Nano on our own runtime: turns a request's voice, options and text into the scheduler's terms."""

import math
import unicodedata
import weakref
from collections.abc import Iterator
from contextlib import suppress

from nano_tts.audio import transcribe
from nano_tts.engines.base import EngineConfig, EngineInfo, Load, Request, Sound
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.hub import Progress
from nano_tts.model.config import MAX_ROWS
from nano_tts.model.files import ModelFiles
from nano_tts.model.prompt import Prompt
from nano_tts.model.sampling import Sampling
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.options import SpeechOptions
from nano_tts.runtime.job import JobSpec, VoiceSpec
from nano_tts.runtime.loading import Target, load_backend
from nano_tts.runtime.row import PieceSpec
from nano_tts.runtime.runner import Runner
from nano_tts.runtime.scheduler import Scheduler
from nano_tts.text import Piece
from nano_tts.text.tokens import MAX_TOKENS
from nano_tts.voices import Reference, Voice, VoiceLibrary

MAX_PIECE_SECONDS = 30.0


class MossEngine:
    def __init__(self, config: EngineConfig, files: ModelFiles, library: VoiceLibrary, progress: Progress) -> None:
        target = Target.resolve(config.device, config.precision)
        self.tokenizer = Tokenizer(files.tokenizer)
        self.count_tokens = self.tokenizer.count
        self._library = library
        self._transcripts = Transcripts()

        progress("Loading the model. The first start on a machine also compiles its kernels.", None)
        self.scheduler = self._load_scheduler(config, files, target)
        self._close = weakref.finalize(self, self.scheduler.close)
        backend = self.scheduler.backend
        self.info = EngineInfo("moss", target.device.type, target.precision, backend.slots)
        if self.tokenizer.size > backend.lm_config.stack.vocabulary:
            raise ModelUnavailable(f"{files.tokenizer} has more tokens than the model. Use the model's own tokenizer.")
        progress("Warming up", None)
        self._warm_up()

    def voices(self, *, saved: bool) -> list[Voice]:
        # Only fetching the default tells whether the presets that must be downloaded can be had.
        self._library.find(None, saved=saved)
        return self._library.available(saved=saved)

    def start(self, request: Request) -> "MossJob":
        options, config = request.options, self.scheduler.backend.lm_config
        if options.nq and options.nq > config.codebooks:
            raise InvalidRequest(f"nq should be from 1 to {config.codebooks}, not {options.nq}.", param="nq")
        name, reference = self._reference(request)
        transcript, notices = self._transcript(options, reference)
        stop_sampling, code_sampling = samplings(options)
        spec = JobSpec(
            voice=VoiceSpec(reference.key, reference.samples, options.mode == "continuation") if reference else None,
            seed=request.seed,
            nq=options.nq or config.codebooks,
            stop_sampling=stop_sampling,
            code_sampling=code_sampling,
            realtime=request.realtime,
            first_chunk_frames=options.initial_codec_chunk_frames,
            speed=options.speed,
        )
        return MossJob(self, spec, options, name, transcript, (*(reference.notices if reference else ()), *notices))

    def load(self) -> Load:
        return Load(*self.scheduler.counts())

    def close(self) -> None:
        self._close()

    def _load_scheduler(self, config: EngineConfig, files: ModelFiles, target: Target) -> Runner:
        slots = config.max_streams or (4 if target.device.type == "cpu" else 16)
        backend = load_backend(files, target, slots=slots, threads=config.threads, cuda_graphs=config.cuda_graphs)
        scheduler = Scheduler(backend, Prompt(backend.lm_config, self.tokenizer), max_queue=config.max_queue)
        scheduler.start()
        return scheduler

    def _warm_up(self) -> None:
        """Run every part of the model once, in the voice that is likeliest to be asked for first."""
        voice = None
        with suppress(ModelUnavailable):  # A damaged clip is the business of the request that names it.
            if preset := self._library.first_on_disk():
                reference = self._library.reference(preset)
                voice = VoiceSpec(reference.key, reference.samples)
        job = self.scheduler.submit(JobSpec(voice, seed=0, nq=self.scheduler.backend.lm_config.codebooks))
        job.add(PieceSpec(self.tokenizer.encode("Ready."), max_frames=2))
        list(job.read())

    def _reference(self, request: Request) -> tuple[str | None, Reference | None]:
        options = request.options
        if options.ref_audio is not None:
            return None, self._library.reference(options.ref_audio, clean=options.clean_reference)
        if options.voice is None and options.mode == "continuation":
            if options.ref_text:
                raise InvalidRequest(
                    "ref_text is a clip's transcript. Give its clip too, or neither.", param="ref_text"
                )
            return None, None
        voice = self._library.find(options.voice, saved=request.saved_voices)
        return voice.name, self._library.reference(voice, clean=options.clean_reference)

    def _transcript(self, options: SpeechOptions, reference: Reference | None) -> tuple[str, tuple[str, ...]]:
        """What the reference says, where `continuation` needs to know, and any notice about it."""
        if reference is None or options.mode != "continuation":
            return "", ()
        if known := (None if reference.shortened else options.ref_text) or reference.transcript:
            return known, ()
        return self._transcripts.of(reference), ("The clip was transcribed with Whisper.",)


class Transcripts:
    """Whisper's readings of the last few clips."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def of(self, reference: Reference) -> str:
        text = self._texts.get(reference.key) or transcribe(reference.samples)
        if not text.strip():
            raise InvalidRequest(
                "Whisper heard no words in the clip. Give its transcript as ref_text.", param="ref_text"
            )
        self._texts = dict([*self._texts.items(), (reference.key, text)][-64:])
        return text


class MossJob:
    def __init__(
        self,
        engine: MossEngine,
        spec: JobSpec,
        options: SpeechOptions,
        voice: str | None,
        transcript: str,
        notices: tuple[str, ...],
    ) -> None:
        self.voice = voice
        self.notices = notices
        self._engine = engine
        self._options = options
        self._transcript = transcript
        self._codec = engine.scheduler.backend.codec_config
        reference_frames = len(spec.voice.samples) // self._codec.frame_samples if spec.voice else 0
        self._spare_rows = MAX_ROWS - engine.scheduler.prompt.fixed_rows - reference_frames - 1
        most_frames = options.max_new_frames or MAX_PIECE_SECONDS / self._codec.frame_seconds
        if engine.count_tokens(transcript) + MAX_TOKENS + most_frames > self._spare_rows:
            raise InvalidRequest("ref_text is too long for the model. Use a shorter clip.", param="ref_text")
        self._job = engine.scheduler.submit(spec)

    @property
    def queue_seconds(self) -> float:
        return self._job.queue_seconds

    @property
    def prefill_seconds(self) -> float:
        return self._job.prefill_seconds

    def add(self, piece: Piece) -> None:
        options = self._options
        # Cleaning strips the space that would have kept the transcript's last word apart from the text's first.
        gap = " " if options.normalize_text and self._transcript and not _is_wide(self._transcript[-1]) else ""
        ids = self._engine.tokenizer.encode(self._transcript + gap + piece.text)
        frames = options.max_new_frames or math.floor(longest_seconds(piece.text) / self._codec.frame_seconds)
        frames = min(frames, options.max_new_tokens or frames, self._spare_rows - len(ids))
        self._job.add(PieceSpec(ids, frames, ends_on_silence=not options.max_new_frames, is_followed=not piece.is_last))

    def read(self) -> Iterator[Sound]:
        for output in self._job.read():
            ending = output.ending
            yield Sound(output.samples, bool(ending), ending == "cap", ending == "silence", output.codes)

    def close(self) -> None:
        self._job.close()


def samplings(options: SpeechOptions) -> tuple[Sampling, Sampling]:
    """How to make the stop choice, and how to choose codes."""
    stop = Sampling(options.text_temperature, options.text_top_k, options.text_top_p)
    codes = Sampling(
        options.audio_temperature, options.audio_top_k, options.audio_top_p, options.audio_repetition_penalty
    )
    return (stop, codes) if options.do_sample else (stop._replace(temperature=0), codes._replace(temperature=0))


def longest_seconds(text: str) -> float:
    """How long a slow speaker could take over `text`, about three times the usual. Past it, the model is looping."""
    seconds = 2.8
    for character in text:
        is_syllable = character.isalpha() and _is_wide(character)
        is_read_as_word = unicodedata.category(character)[0] in "NS"
        seconds += 0.7 if is_syllable or is_read_as_word else 0.2
    return min(seconds, MAX_PIECE_SECONDS)


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"
