"""Many clients at once, a third of them leaving mid-stream.

    python benchmarks/server_load.py [--clients 32] [--frames 40] [--model DIR --codec DIR]

Each client has its own seed, and what it hears is compared with what the library makes for that seed alone.
It fails on any 5xx or broken stream, on any sound that is not the client's own, and on work left running.
"""

import argparse
import asyncio
import dataclasses
import statistics
import sys
import time
from collections import Counter

import httpx
import numpy as np

from nano_tts import NanoTTS
from nano_tts.audio import SAMPLE_RATE, encode
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.ui.launch import Studio

VOICES = ("Linda", "John", "Cori")
BYTES_PER_SECOND = SAMPLE_RATE * 4
# Batched arithmetic rounds differently: 1e-4 of full scale, in 16-bit steps.
TOLERANCE = 4


@dataclasses.dataclass
class Listener:
    number: int
    frames: int
    outcome: str = "broken"
    first_sound_seconds: float | None = None
    heard: bytes = b""

    @property
    def text(self) -> str:
        return f"This is caller number {self.number}."

    @property
    def voice(self) -> str:
        return VOICES[self.number // 3 % len(VOICES)]

    async def listen(self, client: httpx.AsyncClient) -> None:
        body = {"input": self.text, "voice": self.voice, "seed": self.number, "max_new_frames": self.frames}
        started_at = time.perf_counter()
        async with client.stream("POST", "v1/audio/speech", json=body | {"stream": True}) as response:
            if response.is_error:
                self.outcome = str(response.status_code)
                return
            async for data in response.aiter_raw():
                self.first_sound_seconds = self.first_sound_seconds or time.perf_counter() - started_at
                self.heard += data
                if self.number % 3 == 0 and len(self.heard) > BYTES_PER_SECOND // 4:
                    self.outcome = "left"
                    return
        self.outcome = "finished"

    def heard_its_own(self, tts: NanoTTS) -> bool:
        speech = tts.synthesize(self.text, voice=self.voice, seed=self.number, max_new_frames=self.frames)
        own = np.frombuffer(encode(speech.samples, "pcm"), "<i2").astype(int)
        heard = np.frombuffer(self.heard, "<i2", len(self.heard) // 2)
        fits = len(heard) == len(own) if self.outcome == "finished" else len(heard) <= len(own)
        return fits and bool(np.all(np.abs(heard - own[: len(heard)]) <= TOLERANCE))


async def run(url: str, listeners: list[Listener]) -> tuple[float, int]:
    """The seconds that it took, and the requests that the server still holds afterwards."""
    async with httpx.AsyncClient(base_url=url, timeout=600, limits=httpx.Limits()) as client:
        started_at = time.perf_counter()
        await asyncio.gather(*(listener.listen(client) for listener in listeners), return_exceptions=True)
        seconds = time.perf_counter() - started_at
        await asyncio.sleep(0.5)
        health = (await client.get("health")).json()
    return seconds, health["active"] + health["queued"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--frames", type=int, default=40, help="the most that each client is sent, at 80 ms each")
    add_engine_arguments(parser)
    arguments = parser.parse_args()
    settings = Settings.from_args(arguments).model_copy(update={"port": 0})
    listeners = [Listener(number, arguments.frames) for number in range(arguments.clients)]
    with settings.make_tts() as tts, Studio(tts, settings) as studio:
        for voice in VOICES:
            tts.synthesize("Ready.", voice=voice, max_new_frames=1)
        seconds, left_running = asyncio.run(run(studio.url, listeners))
        mixed_up = sum(not listener.heard_its_own(tts) for listener in listeners)

    outcomes = Counter(listener.outcome for listener in listeners)
    waits = [listener.first_sound_seconds for listener in listeners if listener.first_sound_seconds]
    audio_seconds = sum(len(listener.heard) for listener in listeners) / BYTES_PER_SECOND
    print("outcomes:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    print(f"mixed up: {mixed_up}; still active or queued: {left_running}")
    print(f"heard: {audio_seconds:.1f} s in {seconds:.1f} s, {audio_seconds / seconds:.1f} times real time")
    if waits:
        print(f"first sound, queue included: median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s")
    if mixed_up or left_running or outcomes.keys() - {"finished", "left", "429"}:
        sys.exit("The server did not hold up.")


if __name__ == "__main__":
    main()
