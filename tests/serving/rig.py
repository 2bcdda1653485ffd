"""Real sessions, admission and MOSS engine, with the test in the place of the engine's thread."""

import math
from dataclasses import replace

import numpy as np

from nano_tts import Chunk, NanoTTS, NanoTTSError
from nano_tts.audio import Clip
from nano_tts.engines.moss import MossEngine
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.engines.piece import PieceSpec, PreparedVoice
from nano_tts.hub import no_progress
from nano_tts.options import SpeechOptions
from nano_tts.serving.admission import Admission
from nano_tts.serving.events import Done, PieceEnd
from nano_tts.voices import Reference
from tests import backends

FRAME = 3840


class Rig:
    """Every step takes `step_seconds`. Each session is read at once, unless it is among those `not_reading`, or its
    socket is full, which is after `socket_seconds` of sound."""

    def __init__(self, checkpoint, kind="tuned", slots=4, step_seconds=0.02, **admission):
        self.backend = backends.backend(kind, checkpoint, slots=slots)
        unloaded, files = NanoTTS(device="cpu"), fetch_checkpoints(checkpoint["model"], checkpoint["codec"])
        self.engine = MossEngine(unloaded.config, files, unloaded.voices, no_progress, lambda *_, **__: self.backend)
        self.engine.info = replace(self.engine.info, max_streams=slots)
        self.admission = Admission(slots, **{"max_queue": 32} | admission, clock=lambda: self.now)
        self.now, self.step_seconds, self.not_reading = 1.0, step_seconds, set()
        self.socket_seconds = {}
        self.heard, self.errors, self.ran_dry, self.voices = {}, {}, set(), {}

    def submit(self, *frames, realtime=True, ends=True, is_visitor=False, socket_seconds=math.inf, **options):
        session = self.admission.enter(realtime=realtime, is_visitor=is_visitor)
        self.socket_seconds[session] = socket_seconds
        self.heard[session], session.engine = [], self.engine
        for index, count in enumerate(frames):
            self.add(session, count, f"Part {index}.", is_followed=index < len(frames) - 1, **options)
        if ends:
            session.add(Done())
        return session

    def add(self, session, frames, text, *, seed=0, voice=0, clip_seconds=0.5, is_followed=False, **options):
        if voice not in self.voices:
            self.voices[voice] = PreparedVoice(
                reference=Reference(str(voice), Clip(backends.noise(clip_seconds, voice)))
            )
        options = SpeechOptions.parse({"max_new_frames": frames, **options})
        piece = PieceSpec(text, text, (0, 0), self.voices[voice], "en", seed, options, is_followed=is_followed)
        session.add(job := session.new_job(piece))
        session.submit(job)

    def step(self, count=1):
        worked = False
        for _ in range(count):
            sessions = [session for session in self.heard if not session.is_over]
            worked = self.engine.step(self.admission.assign(self.engine))
            self.now += self.step_seconds
            for session in sessions:
                progress = session.progress(self.now)
                if self.frames(session) and progress.runnable and not progress.buffered_seconds:
                    self.ran_dry.add(session)
                if session not in self.not_reading and session.report.audio_seconds < self.socket_seconds[session]:
                    self._read(session)
        return worked

    def _read(self, session):
        try:
            while (event := session.poll()) and not isinstance(event, Done):
                self.heard[session].append(event)
        except NanoTTSError as error:
            self.errors[session] = error

    def until(self, condition):
        """Step until `condition()`, and return how many steps that took."""
        for steps in range(5000):
            if condition():
                return steps
            self.step()
        raise AssertionError("It never happened.")

    def finish(self):
        self.not_reading.clear()
        self.until(lambda: all(session.is_over for session in self.heard))
        self.step()

    def sizes(self, session):
        return [len(event.samples) // FRAME for event in self.heard[session] if isinstance(event, Chunk)]

    def frames(self, session):
        return sum(self.sizes(session))

    def result(self, session):
        """Its codes and its samples. A continuation can stop at once, and has neither."""
        events = self.heard[session]
        codes = [code for event in events if isinstance(event, PieceEnd) for part in event.job.codes for code in part]
        samples = [event.samples for event in events if isinstance(event, Chunk)]
        return np.array(codes), np.concatenate([np.zeros((0, 2)), *samples])

    def alone(self, *frames, **options):
        session = self.submit(*frames, **options)
        self.finish()
        return self.result(session)

    def spy(self, method):
        calls, original = [], getattr(self.backend, method)
        setattr(self.backend, method, lambda *arguments: (calls.append(arguments), original(*arguments))[1])
        return calls

    def close(self):
        self.engine.close()
