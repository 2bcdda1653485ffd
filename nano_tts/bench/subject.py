"""What is being measured: the engine, its weights, and a voice."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import numpy as np
import psutil

from nano_tts.audio import SAMPLE_RATE, Samples, encode
from nano_tts.engines import EngineLoader
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.model.files import ModelFiles
from nano_tts.runtime.loading import Target
from nano_tts.settings import Settings
from nano_tts.streaming import SpeechStream
from nano_tts.tts import NanoTTS
from nano_tts.voices import Reference, VoiceLibrary

SHORT_SENTENCE, SHORT_FRAMES = "Hello there, how are you?", 25
SENTENCE = "The quick brown fox jumps over the lazy dog."
# About ten seconds of speech, and within the budget of a first piece.
LONG_SENTENCE = (
    "When the rain had stopped we walked down to the old harbour and watched the small boats "
    "come slowly home one after another in the last light of the day."
)
FRAMES = 125
BUNDLED_VOICE, CLIP_SECONDS = "Linda", 4


@dataclass(frozen=True)
class Subject:
    settings: Settings
    loader: EngineLoader | None
    clip: Path | bytes
    repeats: int
    files: ModelFiles
    target: Target
    threads: int

    @classmethod
    def new(cls, settings: Settings, loader: EngineLoader | None, clip: Path | None, repeats: int) -> "Subject":
        config = settings.make_tts().config
        if config.engine not in ("auto", "moss"):
            raise InvalidRequest("The benchmark is of the MOSS engine. Leave out --engine and --api-base.")
        files, target = fetch_checkpoints(config.model, config.codec), Target.resolve(config.device, config.precision)
        library = VoiceLibrary()
        source = clip or _wav(library.reference(library.find(BUNDLED_VOICE, saved=False)).samples, CLIP_SECONDS)
        # By their folders, since weights that were put in the user's home would not be found from an empty one.
        engine = {"engine": "moss", "model": str(files.lm.config.parent), "codec": str(files.codec.config.parent)}
        return cls(settings.model_copy(update=engine), loader, source, repeats, files, target, config.threads)

    @property
    def on_cpu(self) -> bool:
        return self.target.device.type == "cpu"

    def stream(self, tts: NanoTTS, text: str, seed: int, frames: int | None = None) -> SpeechStream:
        return tts.stream(text, ref_audio=self.clip, seed=seed, max_new_frames=frames)

    def first_sound_seconds(self, tts: NanoTTS, text: str = SENTENCE, **options: Any) -> float:
        started_at = time.perf_counter()
        with tts.stream(text, **options) as stream:
            next(stream)
            return time.perf_counter() - started_at

    def reference(self) -> Reference:
        return VoiceLibrary().reference(self.clip)

    def wav(self, seconds: float, shift: int) -> bytes:
        """The clip, looped or cut to a length. Each `shift` makes one that is new to the engine."""
        return _wav(np.roll(self.reference().samples, 997 * shift, 0), seconds)

    def warm_tts(self, **settings: Any) -> NanoTTS:
        """An engine that has already spoken in the voice."""
        changes = {name: value for name, value in settings.items() if value is not None}
        tts = self.settings.model_copy(update=changes).make_tts(self.loader)
        tts.warmup()
        list(self.stream(tts, SENTENCE, seed=0, frames=4))
        return tts

    def command(self, name: str) -> list[str]:
        """A `nano-tts` command with the same engine."""
        values = {key: getattr(self.settings, key) for key in ("engine", "model", "codec", "device", "precision")}
        flags = [f"--{key}={value}" for key, value in values.items() if value] + [f"--threads={self.threads}"]
        return [sys.executable, "-m", "nano_tts", name, *flags, *["--no-cuda-graphs"] * self.settings.no_cuda_graphs]

    @contextmanager
    def serving(self, **variables: str) -> Iterator[tuple[psutil.Process, str]]:
        """`nano-tts serve` as a process of its own on loopback, once it has loaded, and its address."""
        import httpx  # Not in the processes whose memory is measured, nor for --help.

        command, environment = [*self.command("serve"), "--host=127.0.0.1", "--port=0"], os.environ | variables
        with subprocess.Popen(command, stdout=PIPE, stderr=DEVNULL, text=True, env=environment) as server:
            try:
                found = (re.search(r"http://127[\d.]+:\d+", line) for line in server.stdout or ())
                if not (address := next(filter(None, found), None)):
                    raise ModelUnavailable("The server did not start. Run nano-tts serve to see why.")
                with httpx.Client(base_url=address[0], timeout=600, trust_env=False) as client:
                    while client.get("/health").json()["status"] in ("idle", "loading"):
                        time.sleep(0.2)
                yield psutil.Process(server.pid), address[0]
            finally:
                server.kill()


@contextmanager
def empty_home() -> Iterator[None]:
    """Keeps the user's voices and settings, and downloads, out of this process and of those that it starts."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="nano-tts-bench-", ignore_cleanup_errors=True) as folder:
        for name in [name for name in before if name.startswith("NANO_TTS_")]:
            del os.environ[name]
        os.environ.update(NANO_TTS_HOME=folder, HF_HUB_OFFLINE="1")
        try:
            yield
        finally:
            for name in os.environ.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)


def _wav(samples: Samples, seconds: float) -> bytes:
    return encode(np.resize(samples, (int(seconds * SAMPLE_RATE), 2)), "wav")
