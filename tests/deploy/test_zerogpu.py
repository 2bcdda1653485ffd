"""The app in the environment of a ZeroGPU Space, with the real `spaces` package and a mock of its scheduler."""

import asyncio
import base64
import json
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from websockets.sync.client import connect

from nano_tts import NanoTTS
from tests.checkpoints import write_checkpoint
from tests.deploy.processes import model_flags, served
from tests.live import live, wait_until
from tests.mock_gpu import MockGpu
from tests.ui.gradio_tools import client_of, own_temp, use_tool

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Spaces run on Linux")]

OPTIONS = {"voice": "Linda", "seed": 7, "max_new_frames": 5}
SHORT = {"input": "Hello.", "response_format": "pcm", **OPTIONS}


def token(visitor):
    """An `X-IP-Token`, which is a JWT."""
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'ip': visitor}).encode()).decode().rstrip('=')}.signature"


class GpuScheduler:
    """Answers as `spaces/zero/api.py` expects, and keeps each call's path and query."""

    def __init__(self):
        self.calls, self.go_on = [], threading.Event()
        self.go_on.set()
        self.app = FastAPI()
        self.app.post("/{path}")(self._answer)

    def queries(self, path):
        return [query for called, query in self.calls if called == path]

    def wait_for_release(self):
        wait_until(lambda: len(self.queries("release")) == len(self.queries("schedule")))

    async def _answer(self, path: str, request: Request):
        self.calls.append((path, query := dict(request.query_params)))
        if path != "schedule":
            return {}
        await asyncio.to_thread(self.go_on.wait, 60)
        if query.get("token") == token("spent"):
            return JSONResponse({"left": 3, "wait": 7200}, 429)
        if query.get("token") == token("expired"):
            return JSONResponse({}, 401)
        if query.get("token") == token("cut off"):
            return JSONResponse({}, 500)
        if query.get("token") == token("unlucky"):
            return JSONResponse({}, 503)
        is_broken = query.get("token") == token("given a broken GPU")
        return {
            "idle": True,
            "nvidiaIndex": is_broken,
            "nvidiaUUID": "none" if is_broken else "the-cpu",
            "allowToken": "a",
        }


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Two codebooks, since the mock GPU is slow."""
    return write_checkpoint(tmp_path_factory.mktemp("few"), lm={"books": 2})


@pytest.fixture(scope="module")
def started(checkpoint, tmp_path_factory):
    folder, scheduler = tmp_path_factory.mktemp("zerogpu"), GpuScheduler()
    (folder / "cgroup").write_text("0::/space\n")
    with live(scheduler.app) as scheduler_url:
        variables = {
            "SYSTEM": "spaces",
            "SPACE_ID": "someone/nano-tts",
            "SPACE_HOST": "someone-nano-tts.hf.space",
            "GRADIO_SERVER_NAME": "127.0.0.1",
            "GRADIO_SERVER_PORT": "0",
            "GRADIO_MCP_SERVER": "True",
            "GRADIO_SSR_MODE": "true",
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": scheduler_url,
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
            "HOME": str(folder),
        }
        flags = [*model_flags(checkpoint), "--threads=1", "--share"]
        command = [sys.executable, Path(__file__).with_name("zerogpu_app.py"), *flags]
        with served(command, folder, **variables) as space:
            yield space, scheduler, list(scheduler.calls)


@pytest.fixture
def space(started):
    return started[0]


@pytest.fixture
def scheduler(started):
    started[1].calls.clear()
    return started[1]


def speak(space, visitor, **fields):
    return space.client.post("/proxy/v1/audio/speech", json=SHORT | fields, headers={"x-ip-token": token(visitor)})


def notices_of(space, reply):
    return space.client.get(f"/v1/audio/speech/{reply.headers['x-request-id']}").json()["notices"]


def test_it_starts_as_a_space_must_and_asks_for_no_gpu(started):
    space, _, calls_at_start = started
    assert calls_at_start == [("startup-report", {})]
    health = space.client.get("/health").json()
    assert (health["engine"], health["device"], health["precision"]) == ("moss", "cuda", "bfloat16")
    assert space.client.get("/").is_success
    assert "public" not in space.log.read_text()


def test_speech_is_made_in_a_forked_worker_on_the_visitors_quota(space, scheduler):
    reply = speak(space, "ann")
    assert len(reply.content) == 5 * 3840 * 4
    scheduler.wait_for_release()
    [call], [release] = scheduler.queries("schedule"), scheduler.queries("release")
    assert call["token"] == token("ann")
    assert int(call["durationSeconds"]) < 20
    assert release["fail"] == "false"

    [worker] = psutil.Process(space.process.pid).children()
    assert [int(allowed["pid"]) for allowed in scheduler.queries("allow")] == [worker.pid]
    assert space.client.base_url.port not in [socket.laddr.port for socket in worker.net_connections()]

    scheduler.calls.clear()
    assert speak(space, "bob").content == reply.content
    scheduler.wait_for_release()
    assert [path for path, _ in scheduler.calls] == ["schedule", "release"], "the warm worker should be used again"
    assert scheduler.queries("schedule")[0]["token"] == token("bob")


def test_gradios_clients_and_mcp_are_charged_to_their_own_quotas(space, scheduler, tmp_path):
    url = f"http://127.0.0.1:{space.client.base_url.port}/"
    with own_temp(tmp_path):
        client_of(url, headers={"x-ip-token": token("cat")}).predict("Hi.", api_name="/speak")
    scheduler.wait_for_release()
    for visitor in ("dan", "eve"):
        assert not use_tool(url, "speak", {"text": "Hi."}, headers={"x-ip-token": token(visitor)}).isError
        scheduler.wait_for_release()
    assert [call["token"] for call in scheduler.queries("schedule")] == [token(name) for name in ("cat", "dan", "eve")]


def test_a_text_that_takes_several_calls_sounds_as_it_does_on_any_gpu(space, scheduler, checkpoint, monkeypatch):
    text = " [pause 0.1s] ".join(["The same words."] * 20)
    reply = speak(space, "ann", input=text, stream=True)
    scheduler.wait_for_release()
    assert 2 <= len(scheduler.queries("schedule")) <= 4
    assert {call["token"] for call in scheduler.queries("schedule")} == {token("ann")}
    MockGpu(monkeypatch)
    with NanoTTS(**checkpoint, device="cuda", threads=1, cuda_graphs=False) as tts:
        expected = tts.synthesize(text, **OPTIONS).samples
    heard = np.frombuffer(reply.content, "<i2").reshape(-1, 2) / 32768
    np.testing.assert_allclose(heard, expected.clip(-1, 1), atol=3e-4)


def test_the_websocket_passes_its_token_on(space, scheduler):
    with connect(space.socket_url, proxy=None, additional_headers={"x-ip-token": token("cy")}) as socket:
        socket.send(json.dumps({"type": "session.config", **OPTIONS}))
        socket.send(json.dumps({"type": "input.text", "text": "Hello."}))
        socket.send(json.dumps({"type": "input.done"}))
        assert json.loads(socket.recv(60))["type"] == "audio.start"
        assert isinstance(socket.recv(60), bytes)
    scheduler.wait_for_release()
    assert [call["token"] for call in scheduler.queries("schedule")] == [token("cy")]


def test_leaving_gives_the_gpu_back_and_asks_for_no_more(space, scheduler):
    body = SHORT | {"input": "One. [pause 1s] Two. [pause 1s] Three.", "max_new_frames": 1500, "stream": True}
    with space.client.stream("POST", "/v1/audio/speech", json=body) as reply:
        assert next(reply.iter_raw())
        assert not scheduler.queries("release")
    scheduler.wait_for_release()
    wait_until(lambda: [space.client.get("/health").json()[count] for count in ("active", "queued")] == [0, 0])
    assert len(scheduler.queries("schedule")) == 1


@pytest.mark.parametrize(
    ("visitor", "words"),
    [
        ("unlucky", "No GPU was available"),
        ("expired", "Expired ZeroGPU proxy token"),
        ("cut off", "500"),
        ("given a broken GPU", "worker error"),
    ],
)
def test_on_any_refusal_the_cpu_speaks_and_the_next_visitor_gets_a_gpu(space, scheduler, visitor, words):
    reply = speak(space, visitor, stream=True)
    assert len(reply.content) == 5 * 3840 * 4
    assert words in notices_of(space, reply)[0]
    assert "The CPU is speaking" in notices_of(space, reply)[0]
    assert "CPU" not in str(notices_of(space, speak(space, "ann", stream=True)))


def test_a_worker_that_dies_in_mid_speech_ends_the_request_and_nothing_is_said_twice(space):
    with connect(space.socket_url, proxy=None) as socket:
        socket.send(json.dumps({"type": "session.config", **OPTIONS, "stream_audio": True, "max_new_frames": 1500}))
        socket.send(json.dumps({"type": "input.text", "text": "Hello."}))
        socket.send(json.dumps({"type": "input.done"}))
        next(message for message in socket if isinstance(message, bytes))
        for worker in psutil.Process(space.process.pid).children():
            worker.kill()
        assert "The GPU stopped in mid-speech" in next(message for message in socket if isinstance(message, str))


def test_when_the_quota_is_spent_the_cpu_goes_on_and_says_so(space, scheduler):
    text = " [pause 0.1s] ".join(["The same words."] * 20)
    reply = speak(space, "spent", input=text, stream=True)
    assert len(reply.content) == (20 * 5 * 3840 + 19 * 4800) * 4
    assert len(scheduler.queries("schedule")) == 1
    notices = notices_of(space, reply)
    assert "3s left). Try again in 2:00:00" in notices[0]
    assert "The CPU is speaking" in notices[0]


def test_a_request_that_is_cancelled_while_it_waits_for_a_gpu_leaves_the_queue(space, scheduler):
    scheduler.go_on.clear()
    try:
        with connect(space.socket_url, proxy=None) as socket:
            socket.send(json.dumps({"type": "session.config", **OPTIONS}))
            socket.send(json.dumps({"type": "input.text", "text": "Hello. "}))
            wait_until(lambda: scheduler.queries("schedule"))
        wait_until(lambda: [space.client.get("/health").json()[count] for count in ("active", "queued")] == [0, 0])
    finally:
        scheduler.go_on.set()
    scheduler.wait_for_release()
