"""`nano-tts cluster` on a real local Ray, with two replicas."""

import ipaddress
import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from nano_tts.cli import main
from nano_tts.paths import bundled
from nano_tts.runtime.cpu.backend import CpuBackend
from nano_tts.settings import Settings
from tests.deploy.processes import ROOT, START_SECONDS, model_flags, served
from tests.live import live, wait_until

pytest.importorskip("ray")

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
    """Ray's proxy adds an id of its own after ours."""
    return f"/v1/audio/speech/{reply.headers.get_list('x-request-id')[0]}"


def ask_everyone(cluster, path):
    """Enough times that the chance of missing one of two replicas is negligible."""
    return [cluster.client.get(path) for _ in range(40)]


def test_a_request_is_known_to_one_replica_and_a_seed_sounds_the_same_on_both(cluster):
    replies = [cluster.client.post("/v1/audio/speech", json=SHORT) for _ in range(24)]
    assert {reply.status_code for reply in replies} == {200}
    assert len({reply.content for reply in replies}) == 1
    assert len(replies[0].content) == 6 * 3840 * 4

    answers = ask_everyone(cluster, status_path(replies[0]))
    assert {answer.status_code for answer in answers} == {200, 404}


def test_a_stream_is_heard_as_it_is_made_and_leaving_cancels_it(cluster):
    with cluster.client.stream("POST", "/v1/audio/speech", json=ENDLESS) as reply:
        chunks = reply.iter_raw()
        assert next(chunks)
        path = status_path(reply)

        def statuses():
            return {answer.json()["status"] for answer in ask_everyone(cluster, path) if answer.is_success}

        assert statuses() == {"speaking"}
    wait_until(lambda: statuses() == {"cancelled"})
    assert {answer.json()["active"] for answer in ask_everyone(cluster, "/health")} == {0}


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


def test_a_voice_saved_through_one_replica_is_known_to_all(cluster):
    clip = (bundled("voices") / "john.flac").read_bytes()
    assert cluster.client.post("/v1/audio/voices", data={"name": "Zoë"}, files={"audio_sample": clip}).is_success
    for answer in ask_everyone(cluster, "/v1/audio/voices"):
        assert "Zoë" in [voice["name"] for voice in answer.json()["voices"]]


def test_errors_keep_their_shape(cluster):
    reply = cluster.client.post("/v1/audio/speech", json=SHORT | {"speed": 99})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "speed")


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


def test_a_replica_whose_backend_has_failed_fails_rays_health_check(tiny, home, monkeypatch):
    from nano_tts.server import cluster

    for name in ("log_to_stderr", "collect_garbage_promptly"):  # These would change the test's own process.
        monkeypatch.setattr(cluster, name, lambda: None)
    replica = cluster.Replica(Settings(**tiny, device="cpu", threads=1), home, is_local=False)
    replica.check_health()
    monkeypatch.setattr(CpuBackend, "frame", lambda *_: 1 / 0)
    with live(replica.__serve_build_asgi_app__()) as address:
        assert httpx.post(f"{address}/v1/audio/speech", json=SHORT, timeout=60).status_code == 503
    with pytest.raises(RuntimeError, match="stopped working"):
        replica.check_health()


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        (["--replicas", "0"], "1 or more"),
        (["--replicas", "3", "--max-replicas", "2"], "no less"),
        (["--share"], "--host"),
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
