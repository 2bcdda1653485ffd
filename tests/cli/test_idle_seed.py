"""Piper has no use for a seed. Each way of asking for speech says so, but only of one that the user gave."""

from pathlib import Path

import pytest

from nano_tts import NanoTTS
from nano_tts.engines.base import IDLE_SEED
from tests.fake_engine import FakeEngine
from tests.server.tools import SPEECH, say, send, serving


def like(tts):
    """A fake engine that ignores the options which this one does."""
    return FakeEngine(unsupported=tts.status.info.unsupported)


@pytest.fixture(scope="module")
def client(piper):
    with NanoTTS(engine=like(piper)) as tts, serving(tts) as client:
        yield client


@pytest.mark.parametrize(
    "source", [["Hi. Ho."], ["--file", "two.txt", "-o", "two.m4b"], ["--batch", "two.txt", "--output-dir", "out"]]
)
def test_say_tells_it_once(cli, piper, source):
    cli.engine = like(piper)
    Path("two.txt").write_text("Hi.\n\nHo.\n")
    assert "note:" not in cli("say", *source, "--audio-temperature", 0.5).err
    assert cli("say", *source, "--seed", 0).err.count(IDLE_SEED) == 1


@pytest.mark.parametrize(("seed", "notices"), [(None, []), (7, [IDLE_SEED])])
def test_the_server_and_one_that_relays_to_it(client, seed, notices):
    request_id = client.speak("Hi.", seed=seed, max_new_frames=None).headers["x-request-id"]
    assert client.get(f"{SPEECH}/{request_id}").json()["notices"] == notices
    with NanoTTS(api_base=str(client.base_url)) as relay:
        assert relay.synthesize("Hi.", seed=seed).notices == notices
    with client.socket() as socket:
        send(socket, "session.config", seed=seed)
        first, _ = say(socket, "Hi there. Ho there.")
        send(socket, "session.config")
        later, _ = say(socket, "Hi.")
    assert [sentence.done["notices"] for sentence in first + later] == [notices, [], []]
    assert len({sentence.start["seed"] for sentence in first + later}) == 1
