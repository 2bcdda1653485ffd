"""How much the server adds to the library's time to first sound.

    python benchmarks/server_overhead.py [--rounds 30] [--model DIR --codec DIR]

Every door says the same sentence with the same engine, in turns, so that drift in the machine's speed cancels out.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import httpx
from websockets.sync.client import ClientConnection, connect

from nano_tts import NanoTTS
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.ui.launch import Studio

TEXT = "The quick brown fox jumps over the lazy dog."
OPTIONS = {"voice": "Linda", "seed": 1, "max_new_frames": 4}
TARGET_MS = 15


def library_seconds(tts: NanoTTS) -> float:
    started_at = time.perf_counter()
    stream = tts.stream(TEXT, voice="Linda", seed=1, max_new_frames=4)
    next(stream)
    seconds = time.perf_counter() - started_at
    list(stream)
    return seconds


def http_seconds(client: httpx.Client, **fields: str) -> float:
    started_at = time.perf_counter()
    with client.stream("POST", "v1/audio/speech", json={"input": TEXT, "stream": True, **OPTIONS, **fields}) as reply:
        parts = reply.raise_for_status().iter_raw()
        next(parts)
        seconds = time.perf_counter() - started_at
        list(parts)
    return seconds


def websocket_seconds(socket: ClientConnection) -> float:
    started_at = time.perf_counter()
    socket.send(json.dumps({"type": "input.text", "text": TEXT}))
    socket.send(json.dumps({"type": "input.done"}))
    arrivals = []
    for message in socket:
        if isinstance(message, bytes):
            arrivals.append(time.perf_counter())
        elif json.loads(message)["type"] == "session.done":
            break
    return arrivals[0] - started_at


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=30)
    add_engine_arguments(parser)
    arguments = parser.parse_args()
    settings = Settings.from_args(arguments).model_copy(update={"port": 0})
    with (
        settings.make_tts() as tts,
        Studio(tts, settings) as studio,
        httpx.Client(base_url=studio.url, timeout=600) as client,
    ):
        tts.warmup()
        with connect(studio.url.replace("http", "ws", 1) + "v1/audio/speech/stream") as socket:
            socket.send(json.dumps({"type": "session.config", "stream_audio": True, **OPTIONS}))
            doors: dict[str, Callable[[], float]] = {
                "library": partial(library_seconds, tts),
                "HTTP, pcm": partial(http_seconds, client),
                "HTTP, events": partial(http_seconds, client, stream_format="sse"),
                "HTTP, mp3": partial(http_seconds, client, response_format="mp3"),
                "WebSocket": partial(websocket_seconds, socket),
            }
            rounds = [{name: 1000 * door() for name, door in doors.items()} for _ in range(arguments.rounds + 1)][1:]

    added = {name: statistics.median(times[name] - times["library"] for times in rounds) for name in doors}
    print(f"{'median, ms':14}{'first sound':>12}{'added':>8}")
    for name in doors:
        print(f"{name:14}{statistics.median(times[name] for times in rounds):12.1f}{added[name]:8.1f}")
    if max(added.values()) >= TARGET_MS:
        sys.exit(f"The server should add under {TARGET_MS} ms.")


if __name__ == "__main__":
    main()
