"""`nano-tts cluster` on a real local Ray, with two replicas."""

import ipaddress
import json
import os
import re
import secrets
import select
import subprocess
import sys
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from socket import SHUT_RDWR, create_connection

import httpx
import psutil
import pytest
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect

from nano_tts import NanoTTS
from nano_tts.cli import main
from nano_tts.paths import bundled
from tests.deploy.processes import ROOT, START_SECONDS, model_flags, served
from tests.live import wait_until
from tests.server import test_realtime as realtime
from tests.server.tools import read_utterance, send, serving

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="it needs Ray")]

SHORT = {"input": "Hello.", "voice": "Linda", "seed": 1, "max_new_frames": 6, "response_format": "pcm"}
# Hours of speech from a model that never stops: it can end only by being cancelled.
ENDLESS = {"input": "This goes on and on. " * 2000, "voice": "Linda", "max_new_frames": 1500, "stream": True}


@pytest.fixture(scope="module")
def cluster(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    flags = [*model_flags(tiny), "--device", "cpu", "--threads", "1", "--port", "0"]
    command = [sys.executable, "-m", "nano_tts", "cluster", "--replicas", "2", "--max-replicas", "2", *flags]
    with served(
        command, folder, PYTHONPATH=str(ROOT), NANO_TTS_HOME=str(folder / "shared"), RAY_AUTH_TOKEN=secrets.token_hex()
    ) as cluster:
        yield cluster
        family = cluster.family()
        cluster.process.terminate()
        assert cluster.process.wait(60) == 0
        wait_until(lambda: not any(map(is_alive, family)))


def is_alive(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def title(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def replicas(cluster):
    return [process for process in cluster.family() if title(process).startswith("ray::ServeReplica")]


def status_path(reply):
    return f"/v1/audio/speech/{reply.headers['x-request-id']}"


def memory_mb(cluster):
    return sum(process.memory_info().rss for process in [cluster.family()[0], *replicas(cluster)]) / 1e6


def ask_everyone(cluster, path):
    """Enough times that the chance of missing one of two replicas is negligible."""
    return [cluster.client.get(path) for _ in range(24)]


def test_a_seed_sounds_the_same_on_both_replicas_and_each_request_keeps_its_notices(cluster):
    replies = [cluster.client.post("/v1/audio/speech", json=SHORT) for _ in range(24)]
    assert {reply.status_code for reply in replies} == {200}
    assert len({reply.content for reply in replies}) == 1
    assert len(replies[0].content) == 6 * 3840 * 4
    counts = [re.search(r'outcome="truncated"} (\S+)', answer.text) for answer in ask_everyone(cluster, "/metrics")]
    assert all(counts), "both replicas should have spoken"

    for reply in replies:
        status = cluster.client.get(status_path(reply)).json()
        assert (status["truncated"], "length limit" in status["notices"][0]) == (True, True)
    assert cluster.client.get("/v1/audio/speech/speech_unknown").status_code == 404


def test_a_visitor_finds_their_own_request_and_not_the_owners(cluster):
    visitor = {"x-forwarded-for": "127.0.0.1"}
    for asker, expected in (({}, 404), (visitor, 200)):
        paths = [status_path(cluster.client.post("/v1/audio/speech", json=SHORT, headers=asker)) for _ in range(4)]
        assert {cluster.client.get(path, headers=visitor).status_code for path in paths} == {expected}
        assert {cluster.client.get(path).status_code for path in paths} == {200}


def test_a_stream_is_heard_as_it_is_made_and_leaving_cancels_it(cluster):
    with cluster.client.stream("POST", "/v1/audio/speech", json=ENDLESS) as reply:
        chunks = reply.iter_raw()
        assert next(chunks)
        path = status_path(reply)
        assert {answer.json()["status"] for answer in ask_everyone(cluster, path)} == {"speaking"}
    wait_until(lambda: cluster.client.get(path).json()["status"] == "cancelled")
    assert {answer.json()["active"] for answer in ask_everyone(cluster, "/health")} == {0}
    assert cluster.client.get("/-/healthz").status_code == 200


def test_clients_that_stall_hold_little_memory_and_can_go_on(cluster):
    """Each asks for 115 MB, which takes no time to make. The last sends and does not read the errors that it gets."""
    text, before = "Hello. " + "[pause 30s] " * 20 + "Bye.", memory_mb(cluster)
    with ExitStack() as stack:
        body = SHORT | {"input": text, "stream": True}
        replies = [stack.enter_context(cluster.client.stream("POST", "/v1/audio/speech", json=body)) for _ in "abc"]
        options = {"proxy": None, "max_queue": 1, "compression": None, "close_timeout": 0, "ping_interval": None}
        *sockets, flooding = [stack.enter_context(connect(cluster.socket_url, **options)) for _ in "abcd"]
        for socket in (*sockets, flooding):
            send(socket, "session.config", **SHORT, stream_audio=True)
            send(socket, "input.text", text=text)
            send(socket, "input.done")
        message = Frame(Opcode.TEXT, b"x" * 2**16).serialize(mask=True)
        with flooding.socket.dup() as raw:
            for _ in range(4000):
                if not select.select([], [raw], [], 2)[1]:
                    break
                raw.sendall(message)
            else:
                pytest.fail("it took 260 MB from a client that reads nothing")
            assert memory_mb(cluster) - before < 100
            raw.shutdown(SHUT_RDWR)

        assert sum(map(len, replies[0].iter_raw())) >= 600 * 48_000 * 4
        sentences, _ = read_utterance(sockets[0])
        assert sum(len(frame) for sentence in sentences for frame in sentence.frames) >= 600 * 48_000 * 4


def test_the_websocket_speaks(cluster):
    with connect(cluster.socket_url, proxy=None) as socket:
        socket.send(json.dumps({"type": "session.config", **SHORT}))
        socket.send(json.dumps({"type": "input.text", "text": "One thing. Another thing."}))
        socket.send(json.dumps({"type": "input.done"}))
        audio = b""
        for message in socket:
            if isinstance(message, bytes):
                audio += message
            elif (event := json.loads(message))["type"] in ("session.done", "error"):
                break
    assert event.get("total_sentences") == 2
    assert len(audio) >= 2 * 6 * 3840 * 4


def test_realtime_speaks(cluster):
    with realtime.session(cluster.client, proxy=None) as socket:
        audio, response = realtime.say(socket, "Hello.", metadata={"a": "b"}, **realtime.output(voice="Linda"))
    assert response["metadata"] == {"a": "b"}
    assert len(audio) == response["usage"]["output_tokens"] * 1920 * 2 > 0


def test_a_voice_saved_through_one_replica_is_known_to_all(cluster):
    clip = (bundled("voices") / "john.flac").read_bytes()
    assert cluster.client.post("/v1/audio/voices", data={"name": "Zoë"}, files={"audio_sample": clip}).is_success
    for answer in ask_everyone(cluster, "/v1/audio/voices"):
        assert "Zoë" in [voice["name"] for voice in answer.json()["voices"]]


def test_errors_keep_their_shape(cluster):
    reply = cluster.client.post("/v1/audio/speech", json=SHORT | {"speed": 99})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "speed")


def test_the_model_name_chooses_the_defaults_there_and_through_a_server_in_front(cluster):
    asked = SHORT | {"model": "nano-tts"}
    direct = cluster.client.post("/v1/audio/speech", json=asked)
    assert (direct.headers["content-type"], len(direct.content)) == ("audio/pcm;rate=24000;channels=1", 6 * 3840)
    with NanoTTS(api_base=str(cluster.client.base_url)) as tts, serving(tts) as front:
        assert front.post("/v1/audio/speech", json=asked).content == direct.content
        speeches = [tts.synthesize("Hello.", max_new_frames=6) for _ in range(8)]
        assert {(round(speech.seconds, 2), speech.truncated) for speech in speeches} == {(0.48, True)}


def test_a_caller_who_speaks_http_1_0_is_a_visitor(cluster):
    def status(version):
        with create_connection(("127.0.0.1", cluster.client.base_url.port), 60) as connection:
            connection.sendall(f"DELETE /v1/audio/voices/Nobody HTTP/{version}\r\nHost: 127.0.0.1\r\n\r\n".encode())
            return connection.recv(4096).split()[1]

    assert (status("1.0"), status("1.1")) == (b"403", b"404")


def test_ray_stays_on_loopback(cluster):
    family = cluster.family()
    assert not [process for process in family if "dashboard.py" in title(process)]
    sockets = [socket for process in family if is_alive(process) for socket in process.net_connections("tcp")]
    addresses = {end.ip.removeprefix("::ffff:") for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert {ipaddress.ip_address(address).is_loopback for address in addresses} == {True}


def test_service_goes_on_after_a_replica_is_killed(cluster):
    before = cluster.client.post("/v1/audio/speech", json=SHORT).content
    victim, survivor = replicas(cluster)
    with ExitStack() as streams:
        # A request goes to the replica with less to do, so each gets some.
        replies = [
            streams.enter_context(cluster.client.stream("POST", "/v1/audio/speech", json=ENDLESS)) for _ in "abcd"
        ]
        victim.kill()
        wait_until(lambda: not is_alive(victim))

        def goes_on(reply):
            """Whether it outlasts all that could have been on its way. A stream that stops must not end cleanly."""
            with suppress(httpx.RemoteProtocolError):
                for _ in reply.iter_raw():
                    if reply.num_bytes_downloaded > 30_000_000:
                        return True
                pytest.fail("a stream that was cut off looked complete")
            return False

        assert set(map(goes_on, replies)) == {True, False}

    assert {cluster.client.post("/v1/audio/speech", json=SHORT).content for _ in range(10)} == {before}
    wait_until(lambda: len(replicas(cluster)) == 2, START_SECONDS)
    assert survivor in replicas(cluster)


# In a process of its own, since a replica sets up the log and the garbage collector.
BROKEN_REPLICA = """
import asyncio, sys, pytest
from nano_tts.engines.base import EngineBroken
from nano_tts.server.cluster import Replica
from nano_tts.settings import Settings
from tests.fake_engine import FakeEngine
from tests.server.tools import Client

class Breaking(FakeEngine):
    def step(self, jobs):
        if jobs:
            raise EngineBroken("The model has stopped working.")

class OnBreakingEngine(Settings):
    def make_tts(self):
        return super().make_tts(Breaking())

replica = Replica(OnBreakingEngine(), sys.argv[1], "secret", is_local=True)
asyncio.run(replica.check_health())
client = Client(base_url="http://%s:%d" % replica.address, headers={"x-nano-tts-relay": "secret"}, timeout=60)
assert client.speak().status_code == 503
with pytest.raises(RuntimeError, match="stopped working"):
    asyncio.run(replica.check_health())
"""


def test_a_replica_whose_engine_has_failed_fails_rays_health_check(home):
    subprocess.run([sys.executable, "-c", BROKEN_REPLICA, home], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        (["--replicas", "0"], "1 or more"),
        (["--replicas", "3", "--max-replicas", "2"], "no less"),
        (["--share"], "--host"),
        (["--wyoming", "10200"], "--api-base"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_ray_starts(flags, cure, capsys):
    assert main(["cluster", *flags]) == 2
    assert cure in capsys.readouterr().err


def test_a_model_that_cannot_be_loaded_is_one_line(tmp_path):
    command = [sys.executable, "-m", "nano_tts", "cluster", "--port", "0", "--model", tmp_path / "absent"]
    variables = os.environ | {"RAY_AUTH_TOKEN": secrets.token_hex()}
    result = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: There is no folder")
    assert "Traceback" not in result.stderr
