"""Subtitles spoken as a take, and a story's characters."""

import numpy as np
import pytest

from nano_tts.audio import SAMPLE_RATE
from tests.live import wait_until
from tests.server.tools import Client, error_of

VISITOR = {"x-forwarded-for": "127.0.0.1"}
VTT = """WEBVTT

00:01.000 --> 00:03.000
<v Ann>Has it risen?

00:04.000 --> 00:04.200
<v Bob>It has risen in the night.
"""
STORY = [
    "# One\n\n“The river is rising,” said Anna.\n\n“Then we must go up the hill,” said Peter.\n\n",
    "# Two\n\n“Wait for me,” said Anna. They climbed.\n\n",
]


@pytest.fixture
def client(url):
    with Client(base_url=url, timeout=60) as client:
        yield client


def voice_over(client, text=VTT, headers=None, **fields):
    return client.post("studio/voice-over", json={"input": text, "voice": "Linda"} | fields, headers=headers)


def test_a_visitor_gets_a_voice_over_on_its_own_times_with_its_cast_and_notices(client, engine):
    reply = voice_over(client, headers=VISITOR, cast={"Ann": "Cori", "Bob": "John"}).raise_for_status()
    seconds = np.flatnonzero(np.frombuffer(reply.content, "<i2")[::2]) / SAMPLE_RATE
    assert [seconds[0], seconds[seconds > 3][0]] == pytest.approx([1, 4], abs=0.02)
    assert {piece.text: piece.voice.name for piece in engine.spoken} == {
        "Has it risen?": "Cori",
        "It has risen in the night.": "John",
    }
    report = client.get(f"proxy/v1/audio/speech/{reply.headers['x-request-id']}", headers=VISITOR).json()
    assert (report["status"], report["audio_seconds"]) == ("done", pytest.approx(len(reply.content) / 4 / SAMPLE_RATE))
    assert ["Cue 2: It runs" in notice for notice in report["notices"]] == [True]
    again = voice_over(client, cast={"Ann": "Cori", "Bob": "John"}, seed=int(reply.headers["x-seed"]))
    assert again.content == reply.content


def test_a_voice_over_that_cannot_be_spoken_is_refused(client, secret_voice):
    for text, fields, cause in [
        ("Hello.", {}, "SRT or WebVTT"),
        (VTT.replace("00:04.200", "soon"), {}, "Line 6"),
        (VTT.replace("00:04.200", "09:00:00.000"), {}, "Cue 2 ends after 4 hours"),
        (VTT + "word " * 10_000, {}, "the limit is 50,000"),
        (VTT, {"cast": {"Ann": secret_voice}}, "no voice named"),
    ]:
        assert cause in error_of(voice_over(client, text, VISITOR, **fields), 400)["message"]


def test_a_voice_over_ends_when_its_client_leaves(client, tts, engine):
    engine.held = ["night"]
    with client.stream("POST", "studio/voice-over", json={"input": VTT}) as reply:
        next(reply.iter_raw())
    wait_until(lambda: not tts.load.active and not client.get("health").json()["held"]["tasks"]["owner"])
    assert client.get(f"proxy/v1/audio/speech/{reply.headers['x-request-id']}").json()["status"] == "cancelled"


def test_a_story_is_tagged_and_cast_and_each_character_has_a_sample_line(client):
    body = {"texts": STORY, "voice": "Linda", "cast": {"Peter": "Cori"}}
    cast = client.post("studio/cast", json=body).raise_for_status().json()
    assert '<voice name="Anna">“Wait for me,”</voice> said Anna.' in cast["texts"][1]
    assert (dict(cast["cast"]).keys() >= {"Anna", "Peter"}, dict(cast["cast"])["Peter"]) == (True, "Cori")
    assert client.post("studio/characters", json={"texts": cast["texts"]}).json()["characters"] == [
        {"name": "Anna", "lines": 2, "sample": "The river is rising"},
        {"name": "Peter", "lines": 1, "sample": "Then we must go up the hill"},
    ]
    assert client.post("studio/characters", json={"texts": [VTT]}).json()["characters"][0]["sample"] == "Has it risen?"


def test_a_visitor_casts_no_saved_voice_and_no_whole_novel(client, secret_voice):
    assert (
        secret_voice not in client.post("studio/cast", json={"texts": STORY}, headers=VISITOR).raise_for_status().text
    )
    refusal = client.post("studio/cast", json={"texts": STORY * 1000}, headers=VISITOR)
    assert "owner" in error_of(refusal, 413)["message"]
