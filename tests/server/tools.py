"""What the server's tests share: servers, clips, and a WebSocket client's bookkeeping."""

import base64
import http.client
import io
import json
from contextlib import closing, contextmanager
from dataclasses import dataclass

import av
import httpx
import numpy as np
import soundfile
from websockets.sync.client import connect

from nano_tts import NanoTTS
from nano_tts.server.app import create_app
from nano_tts.settings import Settings
from tests.fake_engine import FakeEngine
from tests.live import live, wait_until

SPEECH = "/v1/audio/speech"
CANCELLED = 'nano_tts_requests_total{outcome="cancelled"}'
FRAME_BYTES = 3840 * 4
NO_REUSE = {"connection": "close"}  # Under a short stall timeout, a request could cross the end of an idle connection.
# 20 pieces of 2 minutes each: far more than any buffer holds, so the request lasts until the client ends it.
ENDLESS = {"input": "On and on. [pause 1s] " * 20, "max_new_frames": 1500, "stream": True}


class Client(httpx.Client):
    def speak(self, text="Hello there.", *, headers=None, **fields):
        body = {"input": text, "max_new_frames": 5, "seed": 1} | fields
        return self.post(SPEECH, content=json.dumps(body), headers=headers)

    def begin(self, body=None, *, path=SPEECH, headers=None, sent=b""):
        """A connection on which a request has been sent, or only `sent` of its body, and nothing has been read."""
        connection = http.client.HTTPConnection(self.base_url.netloc.decode(), timeout=60)
        connection.request("POST", path, body and json.dumps(body), headers or {})
        connection.send(sent)
        return closing(connection)

    @property
    def is_full(self):
        """Whether a request would be refused. Asking takes no place in the queue."""
        return self.post(SPEECH, content=b"").status_code == 429

    def add_voice(self, name, *, headers=None, **fields):
        files = {"audio_sample": ("clip.wav", clip())}
        return self.post("/v1/audio/voices", data={"name": name, **fields}, files=files, headers=headers)

    def voice_names(self, headers=None):
        return [voice["id"] for voice in self.get("/v1/audio/voices", headers=headers).json()["voices"]]

    def socket(self, query="", **options):
        return connect(f"ws://{self.base_url.netloc.decode()}{SPEECH}/stream{query}", **options)

    def metric(self, name):
        """The sample with this name, labels included, or 0 if there is none yet."""
        samples = dict(line.rsplit(" ", 1) for line in self.get("/metrics").text.splitlines())
        return float(samples.get(name, 0))

    def wait_until_idle(self):
        wait_until(lambda: (health := self.get("/health").json())["active"] == health["queued"] == 0)


@contextmanager
def serving(tts, *, warm=True, **settings):
    """A client for a live server. Its `api` and `wyoming` are that server's."""
    app = create_app(tts, Settings(**settings))
    headers = NO_REUSE if "stall_timeout" in settings else None
    with live(app) as address, Client(base_url=address, timeout=60, headers=headers) as client:
        if warm:
            tts.warmup()
        client.api, client.wyoming = app.state.api, app.state.wyoming
        yield client


@contextmanager
def serving_one_at_a_time(engine=None, *, max_queue=0, **settings):
    """An engine of the test's own, with room for one request, and a client for its server."""
    engine = engine or FakeEngine()
    with NanoTTS(engine=engine, max_streams=1, max_queue=max_queue) as tts, serving(tts, **settings) as client:
        yield engine, client


def clip(pitch_hz=220, seconds=1.5):
    file = io.BytesIO()
    soundfile.write(
        file, 0.3 * np.sin(np.arange(16_000 * seconds) * 2 * np.pi * pitch_hz / 16_000), 16_000, format="wav"
    )
    return file.getvalue()


def padded_clip(size_bytes):
    """A short clip in a large file."""
    return clip() + b"JUNK" + size_bytes.to_bytes(4, "little") + bytes(size_bytes)


def data_url(content):
    return "data:audio/wav;base64," + base64.b64encode(content).decode()


def decoded(audio):
    """The seconds, sample rate and channels of a file, found by decoding all of it."""
    with av.open(io.BytesIO(audio)) as container:
        frames = list(container.decode(audio=0))
    rate = frames[0].sample_rate
    return sum(frame.samples for frame in frames) / rate, rate, frames[0].layout.nb_channels


def events(response):
    blocks = [dict(line.split(": ", 1) for line in block.splitlines()) for block in response.text.strip().split("\n\n")]
    assert all(json.loads(block["data"])["type"] == block["event"] for block in blocks)
    return [json.loads(block["data"]) for block in blocks]


def error_of(response, status):
    assert response.status_code == status, response.text[:300]
    error = response.json()["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error


@dataclass
class Sentence:
    start: dict
    frames: list
    done: dict

    @property
    def audio(self):
        return b"".join(self.frames)


def send(socket, kind, **fields):
    socket.send(json.dumps({"type": kind, **fields}))


def receive(socket):
    message = socket.recv(60)
    return message if isinstance(message, bytes) else json.loads(message)


def read_sentence(socket, start):
    assert start["type"] == "audio.start", start
    frames = []
    while isinstance(message := receive(socket), bytes):
        frames.append(message)
    assert (message["type"], message["sentence_index"]) == ("audio.done", start["sentence_index"]), message
    assert message["total_bytes"] == sum(map(len, frames))
    return Sentence(start, frames, message)


def read_utterance(socket):
    """The sentences up to `session.done`, and that event."""
    sentences = []
    while (message := receive(socket))["type"] != "session.done":
        sentences.append(read_sentence(socket, message))
    return sentences, message


def say(socket, *parts):
    for part in parts:
        send(socket, "input.text", text=part)
    send(socket, "input.done")
    return read_utterance(socket)
