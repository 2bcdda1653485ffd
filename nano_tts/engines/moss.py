"""MOSS-TTS-Nano on our own runtime: turns pieces into the scheduler's rows, and their frames into sound."""

import logging
import math
import threading
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cachetools import LRUCache, cached

from nano_tts.audio.clips.excerpts import MAX_SECONDS
from nano_tts.cores import CPU_STREAMS
from nano_tts.engines.base import Engine, EngineBroken, EngineConfig, EngineInfo
from nano_tts.engines.job import Job
from nano_tts.engines.moss_files import MODEL
from nano_tts.engines.piece import PieceSpec, PreparedVoice
from nano_tts.errors import InvalidRequest, ModelUnavailable, SynthesisFailed
from nano_tts.hub import Progress, Repository, file_sha256
from nano_tts.listening import transcribe
from nano_tts.model.config import MAX_ROWS
from nano_tts.model.files import ModelFiles
from nano_tts.model.prompt import Prompt
from nano_tts.model.sampling import Sampling
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.options import SpeechOptions
from nano_tts.runtime.backend import Backend
from nano_tts.runtime.loading import Target, encoder_stamp, load_backend
from nano_tts.runtime.row import Frames, Row, RowSpec, VoiceSpec
from nano_tts.runtime.scheduler import Scheduler
from nano_tts.runtime.target import start_or_fall_back
from nano_tts.text.splitting.tokens import MAX_TOKENS
from nano_tts.voices import Reference, Voice, VoiceLibrary
from nano_tts.voices.transcripts import misfit

log = logging.getLogger(__name__)

# The slowest preset is reported to need 48 s for 75 tokens.
MAX_PIECE_SECONDS = 60.0
_CHOOSE_A_PART = f"Choose up to {MAX_SECONDS} s with ref_start and ref_duration, and give only its words as ref_text."
_CUT_OFF = {
    "cap": "Speech reached its length limit and was cut off. Try another seed, or raise max_new_frames.",
    "silence": "The model fell silent and was stopped. If words are missing, try another seed.",
}
_NO_CONTINUATION = "Continuation is for fine-tuned weights. The published ones are reported to fall silent in it."

OWN_VOICE = Voice("Fine-tuned", "preset")
"""Stands for no reference clip, with which fine-tuned weights speak in the voice that they were trained on."""


class MossEngine(Engine):
    runs_on = True

    def __init__(
        self,
        config: EngineConfig,
        files: ModelFiles,
        library: VoiceLibrary,
        progress: Progress,
        load: Callable[..., Backend] | None = None,
    ) -> None:
        """`load` makes the backend, in place of `load_backend`."""
        target = Target.resolve(config.device, config.precision)
        self.tokenizer = Tokenizer(files.tokenizer)
        self.count_tokens = self.tokenizer.count
        self._library = library
        self._rows: dict[Job, Row] = {}
        self._transcribe = cached(LRUCache(64), lambda clip: clip.key, threading.Lock())(
            lambda clip: transcribe(clip.samples).strip()
        )

        start = partial(self._start, config, files, progress, load or load_backend)
        target = start_or_fall_back(start, target, config.device, config.precision)
        backend = self._scheduler.backend
        self.width = backend.slots + backend.spare_slots
        self._is_published = is_published(config.model, files)
        self._notices_shown = len(backend.notices)
        # A slow machine serves fewer listeners, so that they do not stutter. Unstreamed work still fills the slots.
        streams = min(config.max_streams or max(backend.live_streams(), CPU_STREAMS), backend.slots)
        unsupported = {"mode": _NO_CONTINUATION} if self._is_published else {}
        notice = " ".join(backend.notices) or None
        self.info = EngineInfo("moss", target.device.type, backend.precision, streams, unsupported, notice)

    def voices(self, *, saved: bool) -> list[Voice]:
        voices = self._library.reachable(saved=saved) + [OWN_VOICE] * self._has_own_voice(saved)
        return sorted(voices, key=lambda voice: voice.kind == "saved")

    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> PreparedVoice:
        backend = self._scheduler.backend
        if options.nq and options.nq > (codebooks := backend.lm_config.codebooks):
            raise InvalidRequest(f"nq should be from 1 to {codebooks}, not {options.nq}.", param="nq")
        continues, source = options.mode == "continuation", options.ref_audio
        notices: tuple[str, ...] = (_NO_CONTINUATION,) if continues and self._is_published else ()
        is_own = OWN_VOICE.is_called(options.voice) and self._has_own_voice(saved)
        if source is None and (is_own or (continues and options.voice is None)):
            if continues and options.ref_text:
                message = "ref_text is a clip's transcript. Give its clip too, or neither."
                raise InvalidRequest(message, param="ref_text")
            return PreparedVoice(OWN_VOICE.name if is_own else None, notices=notices)
        voice = self._library.find(options.voice, language=language, saved=saved) if source is None else None
        reference = self._library.reference(
            voice or source or b"", clean=options.clean_reference, part=options.ref_part
        )
        transcript, told = self._transcript(reference, options.ref_text) if continues else ("", ())
        notices += (*(voice.notices if voice else ()), *reference.notices, *told)
        most_frames = options.max_new_frames or MAX_PIECE_SECONDS / backend.codec_config.frame_seconds
        if self.tokenizer.count(transcript) + MAX_TOKENS + most_frames > self._spare_rows(reference):
            raise InvalidRequest("ref_text is too long for the model. Use a shorter clip.", param="ref_text")
        name, its_language = (voice.name, voice.language) if voice else (None, None)
        return PreparedVoice(name, its_language, reference, transcript, notices)

    def step(self, jobs: Sequence[Job]) -> bool:
        for job, row in list(self._rows.items()):
            if job.is_over:
                self._scheduler.drop(self._rows.pop(job))
            elif job.group.is_set_aside:
                self._scheduler.drop(row)
        firsts = {job.group: job for job in reversed(jobs)}
        for job in jobs:
            if job not in self._rows:
                self._rows[job] = Row(self.row_spec(job.piece), self._scheduler.backend.lm_config)
            row, options = self._rows[job], job.piece.options
            row.buffered_seconds, row.is_early = job.buffered_seconds, job is not firsts[job.group]
            row.opening_frames = max(options.initial_codec_chunk_frames, 1) if job.is_opening else None
        rows = [self._rows[job] for job in jobs]
        try:
            self._scheduler.step(rows)
        except Exception:
            self._check_backend()
            raise
        if any(row.error for row in rows):
            self._check_backend()
        new_notices = self._new_notices()
        for job, row in zip(jobs, rows, strict=True):
            job.notices += new_notices
            job.prefill_seconds = row.prefill_seconds
            while row.ready:
                deliver(job, row.ready.popleft())
            if row.error:
                job.finish(failure(row.error))
        return bool(jobs)

    def close(self) -> None:
        self._scheduler.backend.close()

    def row_spec(self, piece: PieceSpec) -> RowSpec:
        options, reference, transcript = piece.options, piece.voice.reference, piece.voice.transcript
        backend = self._scheduler.backend
        # Cleaning strips the space that would have kept the transcript's last word apart from the text's first.
        gap = " " if options.normalize_text and transcript and not _is_wide(transcript[-1]) else ""
        ids = self.tokenizer.encode(transcript + gap + piece.text)
        frames = options.max_new_frames or int(longest_seconds(piece.text) / backend.codec_config.frame_seconds)
        return RowSpec(
            ids,
            _voice_spec(reference, continues=options.mode == "continuation") if reference else None,
            piece.seed,
            options.nq or backend.lm_config.codebooks,
            min(frames, options.max_new_tokens or frames, self._spare_rows(reference) - len(ids)),
            *samplings(options),
            guards_silence=not options.max_new_frames,
            is_followed=piece.is_followed,
        )

    def _transcript(self, reference: Reference, typed: str | None) -> tuple[str, tuple[str, ...]]:
        """The words to carry on from, and any notice of where they came from."""
        cause = misfit(typed, reference.clip)
        if known := (None if cause else typed) or reference.transcript:
            return known, ()
        cure = f"{cause} {_CHOOSE_A_PART}" if cause else "Give its transcript as ref_text."
        try:
            heard = self._transcribe(reference)
        except ModelUnavailable as error:
            raise ModelUnavailable(f"{cure} {error.message}" if cause else error.message) from error
        if not heard:
            raise InvalidRequest(f"Whisper heard no words in the clip. {cure}", param="ref_text")
        return heard, (f"{cause or ''} The clip was transcribed with Whisper.".lstrip(),)

    def _spare_rows(self, reference: Reference | None) -> int:
        frames = len(reference.samples) // self._scheduler.backend.codec_config.frame_samples if reference else 0
        return MAX_ROWS - self._scheduler.prompt.fixed_rows - frames - 1

    def _has_own_voice(self, saved: bool) -> bool:
        """A saved voice of the same name hides it, as it would any preset."""
        return not (self._is_published or (saved and self._library.taken_by(OWN_VOICE.name)))

    def _start(
        self, config: EngineConfig, files: ModelFiles, progress: Progress, load: Callable[..., Backend], target: Target
    ) -> None:
        progress("Loading the model. The first start on a machine also compiles its kernels.", None)
        sizes = {"slots": config.max_streams, "threads": config.threads}
        backend = load(files, target, **sizes, cuda_graphs=config.cuda_graphs, warms_up=config.warms_up)
        try:
            if self.tokenizer.size > backend.lm_config.stack.vocabulary:
                raise ModelUnavailable(f"{files.tokenizer} has more tokens than the model. Use the model's own.")
            prompt = Prompt(backend.lm_config, self.tokenizer)
            scheduler = Scheduler(backend, prompt, encoder_stamp(files, target, backend))
            if config.warms_up:
                progress("Warming up", None)
                self._speak_a_frame(scheduler, self._likely_voice())
            elif target.device.type != "cpu":  # A card's faults show only once it is used.
                self._speak_a_frame(scheduler, None)
        except BaseException:
            backend.close()
            raise
        self._scheduler = scheduler

    def _likely_voice(self) -> VoiceSpec | None:
        with suppress(ModelUnavailable):  # A damaged clip is the business of the request that names it.
            if preset := self._library.first_on_disk():
                return _voice_spec(self._library.reference(preset), continues=False)
        return None

    def _speak_a_frame(self, scheduler: Scheduler, voice: VoiceSpec | None) -> None:
        """Run every part of the model once."""
        config = scheduler.backend.lm_config
        row = Row(RowSpec(self.tokenizer.encode("Ready."), voice, seed=0, nq=config.codebooks, max_frames=1), config)
        try:
            list(scheduler.run(row))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise SynthesisFailed(f"The model cannot speak ({cause}). Check its files.") from error

    def _check_backend(self) -> None:
        """After a failure, find out whether it was the request's or the backend's."""
        try:
            self._speak_a_frame(self._scheduler, self._likely_voice())
        except SynthesisFailed as error:
            log.error("The model has stopped working.", exc_info=error.__cause__)
            cause = f"{type(error.__cause__).__name__}: {error.__cause__}"
            raise EngineBroken(f"The model has stopped working ({cause}). If it stays so, restart.") from error

    def _new_notices(self) -> list[str]:
        """What the backend has had to give up since the last step, which `info` then tells too."""
        notices = self._scheduler.backend.notices
        if new := notices[self._notices_shown :]:
            self._notices_shown, self.info = len(notices), replace(self.info, notice=" ".join(notices))
        return new


def is_published(model: str | None, files: ModelFiles, published: Repository = MODEL) -> bool:
    """Whether the language model is the published one, by its repository's id, or a copy of it, by its hash."""
    if model in (None, published.id, published.former_id) and not (model and Path(model).is_dir()):
        return True
    known = published.sha256
    return any(path.name in known and file_sha256(path) == known[path.name] for path in files.lm.weights)


def deliver(job: Job, frames: Frames) -> None:
    job.codes.append(frames.codes)
    if notice := _CUT_OFF.get(frames.ending or ""):
        job.truncated = True
        job.notices.append(notice)
    job.deliver(frames.samples, is_end=frames.ending is not None)


def failure(cause: Exception) -> SynthesisFailed:
    log.error("A request failed.", exc_info=cause)
    return SynthesisFailed(f"Speech failed ({type(cause).__name__}: {cause}). Try again, or check the model's files.")


def samplings(options: SpeechOptions) -> tuple[Sampling, Sampling]:
    """How to make the stop choice, and how to choose codes."""
    stop = Sampling(options.text_temperature, options.text_top_k, options.text_top_p)
    codes = Sampling(
        options.audio_temperature, options.audio_top_k, options.audio_top_p, options.audio_repetition_penalty
    )
    return (stop, codes) if options.do_sample else (stop._replace(temperature=0), codes._replace(temperature=0))


def longest_seconds(text: str) -> float:
    """How long a slow speaker could take over `text`. Past it, the model is looping, as it often does on few words."""
    usual = math.fsum(map(_usual_seconds, text))
    if len(text.split()) == 1 and not any(_is_wide(character) or character.isdigit() for character in text[:-1]):
        usual = min(usual, 1.3) if len(text) <= 40 else usual  # One word, however long it is spelt.
    if usual <= 1.7:
        return max(0.8 + 2 * usual, 2.4)
    return min(2.8 + 3 * usual, MAX_PIECE_SECONDS)


def _voice_spec(reference: Reference, *, continues: bool) -> VoiceSpec:
    return VoiceSpec(reference.key, reference.samples, continues, reference.derived)


def _usual_seconds(character: str) -> float:
    kind = unicodedata.category(character)[0]
    if kind in "NS":  # Read as a word.
        return 0.3
    if kind == "L" and _is_wide(character):
        return 0.125 if "\u3040" <= character <= "\u30ff" else 0.24
    return 0.067


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"
