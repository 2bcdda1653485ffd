"""The real server: what it adds to the wait for sound, and how it holds up under many clients."""

import asyncio
import json
import socket
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, cast

import httpx
import numpy as np
from websockets.sync.client import ClientConnection, connect
from wyoming.event import read_event, write_event
from wyoming.tts import Synthesize, SynthesizeVoice

from nano_tts.audio import SAMPLE_RATE, encode
from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import SENTENCE, Subject
from nano_tts.tts import NanoTTS
from nano_tts.ui.launch import Studio

OPTIONS: dict[str, Any] = {"voice": "Linda", "seed": 1, "max_new_frames": 4}
ROUNDS_PER_REPEAT = 6
CLIENTS, CLIENT_FRAMES = 32, 40
VOICES = ("Linda", "John", "Cori")
BYTES_PER_SECOND = SAMPLE_RATE * 4
# On a GPU the codec's rounding follows the batch: 1e-4 of full scale, in 16-bit steps.
TOLERANCE = 4


@contextmanager
def served(subject: Subject) -> Iterator[tuple[NanoTTS, str]]:
    """A warm engine, and the address of a server in front of it."""
    with _studio(subject) as (tts, studio):
        yield tts, studio.url


@contextmanager
def _studio(subject: Subject) -> Iterator[tuple[NanoTTS, Studio]]:
    settings = subject.settings.model_copy(update={"host": "127.0.0.1", "port": 0, "wyoming": 0})
    with subject.warm_tts() as tts, Studio(tts, settings) as studio:
        yield tts, studio


def overhead(subject: Subject) -> list[Figure]:
    """The routes take turns with the library on one engine, so that drift in the machine's speed cancels out."""
    with (
        _studio(subject) as (tts, studio),
        httpx.Client(base_url=studio.url, timeout=600, trust_env=False) as client,
        connect(studio.url.replace("http", "ws", 1) + "v1/audio/speech/stream", proxy=None) as websocket,
        connect(studio.url.replace("http", "ws", 1) + "v1/realtime", proxy=None) as realtime,
    ):
        assert studio.wyoming.port
        websocket.send(json.dumps({"type": "session.config", "stream_audio": True, **OPTIONS}))
        routes: dict[str, Callable[[], Iterator[object]]] = {
            "library": lambda: tts.stream(SENTENCE, **OPTIONS),
            "HTTP, pcm": partial(_over_http, client),
            "HTTP, events": partial(_over_http, client, stream_format="sse"),
            "HTTP, mp3": partial(_over_http, client, response_format="mp3"),
            "WebSocket": partial(_over_websocket, websocket),
            "Realtime": partial(_then_idle, tts, partial(_over_realtime, realtime)),
            "Wyoming": partial(_then_idle, tts, partial(_over_wyoming, studio.wyoming.port)),
        }
        count = 1 + ROUNDS_PER_REPEAT * subject.repeats
        _, *rounds = ({name: _first_sound_ms(route) for name, route in routes.items()} for _ in range(count))
    detail = f"the library takes {statistics.median(times['library'] for times in rounds):.1f} ms"
    added = {name: statistics.median(times[name] - times["library"] for times in rounds) for name in list(routes)[1:]}
    return [Figure(f"added to first sound, {name}", ms, "ms", detail) for name, ms in added.items()]


def _first_sound_ms(route: Callable[[], Iterator[object]]) -> float:
    started_at = time.perf_counter()
    first_at, *_ = [time.perf_counter() for _ in route()]
    return 1000 * (first_at - started_at)


def _over_http(client: httpx.Client, **fields: str) -> Iterator[bytes]:
    body = {"input": SENTENCE, "stream": True, **OPTIONS, **fields}
    with client.stream("POST", "v1/audio/speech", json=body) as reply:
        yield from reply.raise_for_status().iter_raw()


def _over_websocket(websocket: ClientConnection) -> Iterator[bytes]:
    websocket.send(json.dumps({"type": "input.text", "text": SENTENCE}))
    websocket.send(json.dumps({"type": "input.done"}))
    for message in websocket:
        if isinstance(message, bytes):
            yield message
        elif json.loads(message)["type"] == "session.done":
            return


def _then_idle(tts: NanoTTS, route: Callable[[], Iterator[object]]) -> Iterator[object]:
    """For a protocol that cannot cap its frames, and so cancels. Its last frame must not delay the next route."""
    yield from route()
    tts.synthesize(SENTENCE, **OPTIONS)


def _over_realtime(websocket: ClientConnection) -> Iterator[object]:
    item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": SENTENCE}]}
    websocket.send(json.dumps({"type": "response.create", "response": {"input": [item], "audio": {"output": OPTIONS}}}))
    kinds = (json.loads(message)["type"] for message in websocket)
    yield next(kind for kind in kinds if kind == "response.output_audio.delta")
    websocket.send(json.dumps({"type": "response.cancel"}))
    next(kind for kind in kinds if kind == "response.done")


def _over_wyoming(port: int) -> Iterator[object]:
    """The time includes connecting, which Home Assistant does for each text."""
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rwb") as file:
        stream = cast(BinaryIO, file)
        write_event(Synthesize(SENTENCE, SynthesizeVoice(OPTIONS["voice"])).event(), stream)
        yield next(event for event in iter(partial(read_event, stream), None) if event.type == "audio-chunk")


def load(subject: Subject) -> list[Figure]:
    """A third of the clients leave mid-stream. What each hears is compared with what its seed gives alone."""
    clients = [Client(number) for number in range(CLIENTS)]
    with served(subject) as (tts, url):
        for voice in VOICES:
            tts.synthesize("Ready.", voice=voice, max_new_frames=1)
        seconds, left_running = asyncio.run(_run_all(url, clients))
        mixed_up = sum(not client.heard_its_own(tts) for client in clients)

    outcomes = Counter(client.outcome for client in clients)
    waits = [client.first_sound_seconds for client in clients if client.first_sound_seconds] or [float("inf")]
    heard_seconds = sum(len(client.heard) for client in clients) / BYTES_PER_SECOND
    failed = CLIENTS - outcomes["finished"] - outcomes["left"] - outcomes["429"]
    detail = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    return [
        Figure(f"of {CLIENTS} clients, those that failed", failed, "clients", detail),
        Figure("those that heard sound not their own", mixed_up, "clients"),
        Figure("requests left running", left_running, "requests"),
        Figure("their sound in all", heard_seconds / seconds, "x real time"),
        Figure("their first sound, queue included", statistics.median(waits), "s", f"at most {max(waits):.2f} s"),
    ]


@dataclass
class Client:
    number: int
    outcome: str = "broken"
    first_sound_seconds: float | None = None
    heard: bytes = b""

    @property
    def text(self) -> str:
        return f"This is caller number {self.number}."

    @property
    def options(self) -> dict[str, Any]:
        return {"voice": VOICES[self.number // 3 % len(VOICES)], "seed": self.number, "max_new_frames": CLIENT_FRAMES}

    async def listen(self, http: httpx.AsyncClient) -> None:
        started_at, body = time.perf_counter(), {"input": self.text, "stream": True, **self.options}
        async with http.stream("POST", "v1/audio/speech", json=body) as response:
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
        if not self.heard:
            return self.outcome != "finished"
        own = np.frombuffer(encode(tts.synthesize(self.text, **self.options).samples, "pcm"), "<i2").astype(int)
        heard = np.frombuffer(self.heard, "<i2", len(self.heard) // 2)
        fits = len(heard) == len(own) if self.outcome == "finished" else len(heard) <= len(own)
        return fits and bool(np.all(np.abs(heard - own[: len(heard)]) <= TOLERANCE))


async def _run_all(url: str, clients: list[Client]) -> tuple[float, int]:
    """The seconds that it took, and the requests that the server still holds afterwards."""
    async with httpx.AsyncClient(base_url=url, timeout=600, limits=httpx.Limits(), trust_env=False) as http:
        started_at = time.perf_counter()
        await asyncio.gather(*(client.listen(http) for client in clients), return_exceptions=True)
        seconds = time.perf_counter() - started_at
        await asyncio.sleep(0.5)
        health = (await http.get("health")).json()
    return seconds, health["active"] + health["queued"]
