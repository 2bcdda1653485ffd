"""The engine for tests of all that is above the model: `NanoTTS(engine=FakeEngine())`. It needs no weights."""

import threading
import time
import zlib

import numpy as np

from nano_tts.audio import FRAME_SECONDS, SAMPLE_RATE
from nano_tts.engines.base import Engine, EngineInfo
from nano_tts.engines.piece import PreparedVoice
from nano_tts.text import estimate_tokens

FRAME = round(SAMPLE_RATE * FRAME_SECONDS)
CUT_OFF = "Speech reached its length limit and was cut off."


class FakeEngine(Engine):
    """It finds voices and reads clips as MOSS does, and hums a tone that only the same words, voice and seed give.

    A piece has a frame for every four characters, or exactly `max_new_frames`, and is then `truncated`. A step makes
    one frame for each job, and takes `step_seconds`. Other keyword arguments are fields of its `EngineInfo`.

    Attributes:
        spoken: The pieces that it has begun, in that order. `said` has their texts.
        languages_asked: The language for which each voice was prepared.
        widest_step: The most jobs that it has been given at once.
        may_load, may_speak: Events. Clear one to hold up loading, or all speech.
        fail: Given each piece as it begins, it returns the error to end it with, or None. By default a piece with the
            word "boom" fails, with an error that is not one of ours.
    """

    count_tokens = staticmethod(estimate_tokens)

    def __init__(self, *, step_seconds=0.0, **info):
        self.step_seconds, self.spoken, self.loads, self._info = step_seconds, [], 0, info
        self.may_load, self.may_speak = threading.Event(), threading.Event()
        self.may_load.set()
        self.may_speak.set()
        self.fail = lambda piece: RuntimeError("a secret of the server's") if "boom" in piece.text.lower() else None
        self.widest_step, self.languages_asked, self._frames_made = 0, [], {}

    def __call__(self, config, voices, progress):
        self.loads += 1
        while not self.may_load.wait(0.01):
            progress("Downloading the model", 0.5)  # It raises once the NanoTTS is closed.
        self.width, self._library = config.max_streams or 4, voices
        usual = {"name": "fake", "device": "cpu", "precision": "float32", "max_streams": self.width}
        self.info = EngineInfo(**usual | self._info)
        return self

    @property
    def said(self):
        return [piece.text for piece in self.spoken]

    def voices(self, *, saved):
        return self._library.available(saved=saved)

    def prepare_voice(self, options, *, language, saved):
        self.languages_asked.append(language)
        clip = options.ref_audio
        voice = self._library.find(options.voice, language=language, saved=saved) if clip is None else None
        reference = self._library.reference(voice or clip, clean=options.clean_reference, part=options.ref_part)
        return PreparedVoice(voice and voice.name, voice and voice.language, reference, notices=reference.notices)

    def step(self, jobs):
        self._frames_made = {job: made for job, made in self._frames_made.items() if not job.is_over}
        if jobs and self.may_speak.wait(0.005):
            time.sleep(self.step_seconds)
            self.widest_step = max(self.widest_step, len(jobs))
            for job in jobs:
                self._speak_frame(job)
        return bool(jobs)

    def _speak_frame(self, job):
        piece, made = job.piece, self._frames_made.get(job, 0)
        self._frames_made[job] = made + 1
        if not made:
            self.spoken.append(piece)
            if error := self.fail(piece):
                return job.finish(error)
        cap = piece.options.max_new_frames
        is_end = made + 1 == (cap or max(len(piece.text) // 4, 3))
        if is_end and cap:
            job.truncated = True
            job.notices.append(CUT_OFF)
        return job.deliver(hum(piece, made), is_end=is_end)


def hum(piece, frame):
    voice = piece.voice.reference.key if piece.voice.reference else piece.voice.name
    choices = np.random.default_rng(zlib.crc32(repr((piece.text, voice, piece.seed)).encode()))
    hertz, heights = choices.uniform(150, 600), choices.uniform(0.05, 0.3) * np.array([1, 0.8])
    seconds = np.arange(frame * FRAME, (frame + 1) * FRAME) / SAMPLE_RATE
    return (np.sin(2 * np.pi * hertz * seconds)[:, None] * heights).astype(np.float32)
