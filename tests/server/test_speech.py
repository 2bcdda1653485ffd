import base64
import json
import logging
import wave
from io import BytesIO

import httpx
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.audio import encode
from nano_tts.options import SpeechOptions
from nano_tts.server.schema import SpeechFields
from tests.server.tools import SPEECH, clip, data_url, decoded, error_of, events, say, send


@pytest.mark.parametrize("path", [SPEECH, f"/proxy{SPEECH}"])
def test_the_sound_is_the_librarys(client, tts, path):
    options = {"voice": "John", "seed": 7, "max_new_frames": 6, "audio_temperature": 0.5, "speed": 1.25}
    response = client.post(path, json={"input": "Hello.", "stream": True, **options})
    assert response.content == encode(tts.stream("Hello.", **options).join().samples, "pcm")
    assert response.headers["x-seed"] == "7"


@pytest.mark.parametrize(
    ("fields", "media_type", "streams", "layout"),
    [
        ({}, "audio/wav", False, (48_000, 2)),
        ({"stream": True}, "audio/pcm;rate=48000;channels=2", True, (48_000, 2)),
        ({"stream_format": "audio"}, "audio/pcm;rate=48000;channels=2", True, (48_000, 2)),
        ({"stream": True, "response_format": "flac"}, "audio/flac", True, (48_000, 2)),
        ({"stream": False, "stream_format": "sse", "response_format": "mp3"}, "audio/mpeg", False, (48_000, 2)),
        ({"response_format": "opus"}, "audio/ogg", True, (48_000, 2)),
        ({"response_format": "AAC", "channels": 1}, "audio/aac", True, (48_000, 1)),
        ({"model": "tts-1"}, "audio/mpeg", True, (24_000, 1)),
        ({"model": "gpt-4o-mini-tts-2025-12-15", "response_format": "wav"}, "audio/wav", True, (24_000, 1)),
        ({"model": "tts-1-hd", "response_format": "flac"}, "audio/flac", False, (24_000, 1)),
        (
            {"model": "tts-1", "response_format": "wav", "sample_rate": 8000, "channels": 2},
            "audio/wav",
            True,
            (8000, 2),
        ),
    ],
)
def test_format_streaming_and_layout(client, fields, media_type, streams, layout):
    response = client.speak(**fields)
    headers = response.headers
    assert (headers["content-type"], "content-length" not in headers) == (media_type, streams)
    assert (int(headers["x-audio-sample-rate"]), int(headers["x-audio-channels"])) == layout
    if not media_type.startswith("audio/pcm"):
        assert decoded(response.content)[1:] == layout


def test_whole_files_have_true_sizes(client):
    with wave.open(BytesIO(client.speak(max_new_frames=80).content)) as file:
        assert file.getnframes() == 80 * 3840 == len(file.readframes(10**9)) // 4
    assert soundfile.info(BytesIO(client.speak(response_format="flac").content)).frames == 5 * 3840


def test_the_voice_and_the_clip_reach_the_engine(client):
    voices = [{"voice": "John"}, {"voice": "Cori"}, {"ref_audio": data_url(clip())}]
    john, cori, cloned = (client.speak(**voice).content for voice in voices)
    assert len({john, cori, cloned}) == 3
    assert client.speak(voice={"id": "john"}).content == client.speak(speaker="John", ref_audio="").content == john
    wrapped = base64.encodebytes(clip()).decode().rstrip("=\n")
    assert client.speak(voice="John", ref_audio=f"data:audio/webm;codecs=opus;base64,{wrapped}").content == cloned


def test_a_chosen_seed_is_told_and_repeats_the_take(client):
    first = client.speak(seed=None)
    assert client.speak(seed=int(first.headers["x-seed"])).content == first.content != client.speak(seed=None).content


def test_a_negative_seed_is_the_same_bits_unsigned(client):
    negative = client.speak(seed=-1)
    assert negative.headers["x-seed"] == str(2**64 - 1)
    assert negative.content == client.speak(seed=2**64 - 1).content != client.speak(seed=1).content
    assert client.speak(seed=-(2**63)).is_success


def test_ref_audio_may_be_a_list_and_using_only_its_first_clip_is_told(client):
    def notices(response):
        return str(client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["notices"])

    clips = [data_url(clip()), data_url(clip(330))]
    alone, one, two = (client.speak(ref_audio=given) for given in (clips[0], clips[:1], clips))
    assert alone.content == one.content == two.content != client.speak(ref_audio=[]).content == client.speak().content
    assert ["several clips" in notices(reply) for reply in (one, two)] == [False, True]
    batch = client.post(f"{SPEECH}/batch", json={"items": [{"input": "Hi."}], "ref_audio": clips})
    assert "several clips" in batch.text
    with client.socket() as socket:
        send(socket, "session.config", ref_audio=clips, seed=1, max_new_frames=5)
        (sentence,), _ = say(socket, "Hello there.")
    assert (sentence.audio, "several clips" in str(sentence.done["notices"])) == (alone.content, True)


def test_events_carry_the_same_audio_and_end_with_usage(client):
    response = client.speak(stream_format="sse")
    *deltas, done = events(response)
    assert response.headers["content-type"].startswith("text/event-stream")
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert b"".join(base64.b64decode(delta["audio"]) for delta in deltas) == client.speak(stream=True).content
    usage = done["usage"]
    assert (done["type"], done["truncated"], usage["output_tokens"]) == ("speech.audio.done", True, 5)
    assert usage["total_tokens"] == usage["input_tokens"] + 5 > 5


def test_a_request_can_be_asked_about_afterwards(client):
    response = client.speak(ref_audio=data_url(clip(seconds=40)), stream=True)
    status = client.get(f"/proxy{SPEECH}/{response.headers['x-request-id']}").json()
    assert (status["status"], status["seed"], status["truncated"], status["error"]) == ("done", 1, True, None)
    assert status["audio_seconds"] == pytest.approx(0.4)
    assert len(status["notices"]) >= 2  # The clip was shortened, and the speech cut off.
    error_of(client.get(f"{SPEECH}/speech_guess"), 404)


@pytest.mark.parametrize(
    ("param", "value"),
    [
        ("input", None),
        ("input", 5),
        ("input", " ... 🎉 "),
        ("input", "a" * 50_001),
        ("voice", "Nobody"),
        ("voice", {"name": "John"}),
        ("speed", 4.1),
        ("speed", float("nan")),
        ("audio_temperature", float("inf")),
        ("max_new_frames", 1501),
        ("seed", -(2**63) - 1),
        ("response_format", "midi"),
        ("stream_format", "smoke"),
        ("sample_rate", 0),
        ("channels", 6),
        ("ref_audio", ["a"]),
        ("ref_audio", [5]),
        ("ref_audio", data_url(b"not audio")),
        ("ref_audio", "data:audio/wav;base64,!!!"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_a_400_that_names_the_field(client, param, value):
    error = error_of(client.speak(**{"stream": True, param: value}), 400)
    assert (error["param"], error["type"]) == (param, "invalid_request_error")


def test_a_clip_is_never_a_path_or_an_address(client, tmp_path):
    (path := tmp_path / "clip.wav").write_bytes(clip())
    for location in (str(path), path.as_uri(), f"{client.base_url}/health"):
        assert "inline" in error_of(client.speak(ref_audio=location), 400)["message"]


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xff\xff", b"[" * 100_000, b"1" * 5000], ids=len)
def test_a_body_that_is_not_a_json_object(client, body):
    assert "JSON" in error_of(client.post(SPEECH, content=body), 400)["message"]


TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(["\ud83d", "Hi \udc00", "\x00"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT | st.just("id"), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.sampled_from([*SpeechFields.model_fields, *SpeechOptions.model_fields]), VALUES)
def test_no_value_of_any_field_is_a_server_error(client, name, value):
    response = client.post(SPEECH, content=json.dumps({"input": "Hi.", "max_new_frames": 2, name: value}))
    if response.status_code != 200:
        error_of(response, 400)


class TestFailure:
    LATE = "Fine. [pause 1s] Boom."

    @pytest.mark.parametrize("fields", [{"input": "Boom.", "stream_format": "sse"}, {"input": LATE}])
    def test_before_the_first_byte_it_is_a_500_that_keeps_our_secrets(self, client, fields):
        assert "secret" not in error_of(client.speak(**fields), 500)["message"]
        assert client.speak().is_success

    def test_later_it_breaks_the_connection(self, client):
        with client.stream("POST", SPEECH, json={"input": self.LATE, "stream": True, "max_new_frames": 3}) as response:
            assert response.status_code == 200
            with pytest.raises(httpx.TransportError):
                response.read()
        status = client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()
        assert (status["status"], status["error"]["type"]) == ("failed", "server_error")
        client.wait_until_idle()

    def test_or_ends_the_events_with_an_error(self, client):
        *deltas, last = events(client.speak(self.LATE, stream_format="sse"))
        assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
        assert (last["type"], last["error"]["type"]) == ("speech.audio.error", "server_error")


def test_the_text_is_not_logged(client, caplog):
    with caplog.at_level(logging.DEBUG, "nano_tts"):
        client.speak("Rumpelstiltskin.")
    assert "first sound" in caplog.text
    assert "rumpel" not in caplog.text.lower()
