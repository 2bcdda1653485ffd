"""What the page is told when it polls, and how another server's faults are named."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from nano_tts import ModelUnavailable, NanoTTS
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.tools import Client, clip, error_of, send, serving
from tests.ui import servers

VISITOR = {"x-forwarded-for": "127.0.0.1"}


def state(client, headers=None):
    return client.get("studio/state", headers=headers).raise_for_status().json()


@contextmanager
def relay(api_base):
    with NanoTTS(api_base=api_base) as tts, servers.studio(tts) as server, Client(base_url=server.url) as client:
        tts.warmup()
        yield client


def test_it_says_who_is_asking_and_which_server_answers(tts, url):
    with Client(base_url=url) as client:
        ours, theirs = state(client), state(client, VISITOR)
    assert (ours["owner"], theirs["owner"], ours["guards"], ours["problem"]) == (True, False, [], None)
    assert ours["engine"]["languages"] is None
    assert ours["instance"] == theirs["instance"]
    with servers.studio(tts, api_key="sesame", auth="me:sesame") as server, Client(base_url=server.url) as client:
        refusal = client.get("studio/state")
        assert (refusal.status_code, refusal.json()["guards"]) == (401, ["login", "key"])
        assert "API key" in refusal.json()["error"]["message"]
        other = state(client, {"authorization": "Bearer sesame"})
    assert other["guards"] == ["login", "key"]
    assert other["instance"] != ours["instance"]


def test_the_stamp_follows_the_saved_voices_for_the_owner_alone(home):
    with NanoTTS(engine=FakeEngine()) as tts, servers.studio(tts) as server, Client(base_url=server.url) as client:
        first, visitors = state(client)["voices_stamp"], state(client, VISITOR)["voices_stamp"]
        assert state(client)["voices_stamp"] == first
        tts.voices.add("Passing", clip())
        second = state(client)["voices_stamp"]
        assert second != first
        assert state(client, VISITOR)["voices_stamp"] == visitors
        script = "from nano_tts import NanoTTS; NanoTTS().voices.remove('Passing')"
        subprocess.run([sys.executable, "-c", script], check=True)
        assert state(client)["voices_stamp"] != second


@pytest.mark.slow
@pytest.mark.parametrize(
    ("login", "key", "cure"),
    [
        ("", "", "needs a key. Put it in NANO_TTS_API_BASE_KEY"),
        ("", "hunter2", "refuses the key in NANO_TTS_API_BASE_KEY"),
        ("me:hunter2@", "", "refuses the login in --api-base"),
    ],
)
def test_a_locked_server_is_named_to_every_kind_of_client(tts, monkeypatch, login, key, cure):
    monkeypatch.setenv("NANO_TTS_API_BASE_KEY", key)
    with serving(tts, api_key="sesame") as theirs:
        address = theirs.base_url.netloc.decode()
        with relay(f"http://{login}{address}") as client:
            wait_until(lambda: state(client)["problem"])
            problem = state(client)["problem"]
            assert problem.startswith(f"The server at {address} {cure}")
            assert "hunter2" not in client.get("studio/state").text
            for relayed in (client.speak(), client.speak(stream=True)):
                assert error_of(relayed, 401)["message"] == problem
            assert error_of(client.get("studio/preview?voice=Linda"), 502)["message"] == problem
            with client.socket() as socket:
                send(socket, "session.config")
                send(socket, "input.text", text="Hello.")
                send(socket, "input.done")
                assert any(problem in message for message in (socket.recv(30), socket.recv(30)))
        with NanoTTS(api_base=f"http://{login}{address}") as direct, pytest.raises(ModelUnavailable, match=cure):
            direct.synthesize("Hello.")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["hangs up", "is behind a proxy", pytest.param("freezes", marks=pytest.mark.slow)])
def test_a_server_that_is_down_is_a_problem_until_it_is_back(home, fault):
    is_back = threading.Event()

    class Unsteady(servers.Quiet):
        def do_GET(self):
            if is_back.is_set():
                self.reply(200, [], [b'{"voices": ["Zed"]}'])
            elif fault == "is behind a proxy":
                self.send_error(502)
            else:
                self.close_connection = True
                is_back.wait(60 if fault == "freezes" else 0)

    with servers.serving(Unsteady) as url, relay(url) as client:
        wait_until(lambda: state(client)["problem"])
        down = state(client)
        assert url.split("/")[2] in down["problem"]
        assert "--api-base" in down["problem"]
        is_back.set()
        wait_until(lambda: time.sleep(0.1) or not state(client)["problem"])
        assert state(client)["voices_stamp"] != down["voices_stamp"]


@pytest.mark.slow
def test_another_servers_limits_are_ours_and_a_wrong_path_to_it_is_a_problem(home):
    unsupported = {"ref_audio": "It cannot clone."}
    with NanoTTS(engine=FakeEngine(unsupported=unsupported)) as plain, serving(plain) as theirs:
        plain.warmup()
        with relay(str(theirs.base_url)) as client:
            wait_until(lambda: state(client)["engine"]["unsupported"] == unsupported)
        with relay(str(theirs.base_url.join("wrong"))) as client:
            wait_until(lambda: "answers 404" in (state(client)["problem"] or ""))


def test_polls_share_a_probe(home):
    asked = []

    class Counting(servers.Quiet):
        def do_GET(self):
            asked.append(self.path)
            self.reply(200, [], [b'{"voices": ["Zed"]}'])

    with servers.serving(Counting) as url, relay(url) as client:
        start = time.monotonic()
        assert [state(client)["problem"] for _ in range(10)] == [None] * 10
        most = 1 + (time.monotonic() - start) // 3  # One for every three seconds.
        wait_until(lambda: asked)
    assert set(asked) == {"/v1/audio/voices"}
    assert len(asked) <= most


@pytest.mark.slow
def test_another_servers_voice_is_not_offered_for_removal(tts, secret_voice, home):
    with serving(tts) as theirs, relay(str(theirs.base_url)) as client:
        client.add_voice("Ours").raise_for_status()
        listed = client.get("v1/audio/voices").json()["uploaded_voices"]
        assert {voice["id"]: voice["editable"] for voice in listed} == {secret_voice: False, "Ours": True}
        message = error_of(client.delete(f"v1/audio/voices/{secret_voice}"), 404)["message"]
        assert f"{theirs.base_url.netloc.decode()} can be changed only there" in message
        assert client.delete("v1/audio/voices/Ours").is_success
