"""`api_base` against stand-ins for vLLM-Omni and OpenAI, which say nothing of their samples but in a WAV's header."""

import asyncio
import base64
import socket

import numpy as np
import pytest
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS
from nano_tts.audio import encode
from tests.live import live
from tests.server.peers import PITCH_HZ, SECONDS, OpenAI, Peer, VllmOmni, pitch_hz
from tests.server.tools import SPEECH, clip, data_url, decoded, error_of, events, say, send, serving

PEERS = {"vllm-omni": VllmOmni, "vllm-omni with an upload": lambda: VllmOmni(uploaded=["Me"]), "openai": OpenAI}


@pytest.fixture(scope="module", params=PEERS)
def pair(request):
    with PEERS[request.param]().serving() as peer, NanoTTS(api_base=peer.address) as tts, serving(tts) as client:
        yield peer, tts, client


def assert_tone(pcm, rate, channels):
    samples = np.frombuffer(pcm, "<i2")[:: int(channels)]
    assert len(samples) / int(rate) == pytest.approx(SECONDS, abs=0.01)
    assert pitch_hz(samples, int(rate)) == pytest.approx(PITCH_HZ, abs=3)


@pytest.mark.parametrize("voice", [None, "default", "onyx"])
def test_the_library_plays_at_the_right_speed(pair, voice):
    speech = pair[1].synthesize("Hello.", voice=voice)
    assert speech.seconds == pytest.approx(SECONDS, abs=0.01)
    assert pitch_hz(speech.samples[:, 0], 48_000) == pytest.approx(PITCH_HZ, abs=3)


@pytest.mark.parametrize(
    ("fields", "layout"),
    [
        ({"stream": True, "model": "nano-tts"}, None),
        ({"stream": False}, None),
        ({"model": "tts-1"}, ("24000", "1")),
        ({"model": "nano-tts"}, ("24000", "1")),
        ({"sample_rate": 16_000, "channels": 2}, ("16000", "2")),
    ],
)
def test_pcm_is_what_its_headers_say_and_what_the_client_counts_on(pair, fields, layout):
    peer, _, client = pair
    response = client.speak(response_format="pcm", **fields).raise_for_status()
    stated = response.headers["x-audio-sample-rate"], response.headers["x-audio-channels"]
    assert stated == (layout or (str(peer.sample_rate), "1"))
    assert_tone(response.content, *stated)
    if stated == (str(peer.sample_rate), "1"):
        assert response.content == peer.whole("pcm"), "what needs no change should get none"


@pytest.mark.parametrize(
    "fields",
    [{}, {"model": "tts-1"}, {"response_format": "flac"}, {"response_format": "opus", "stream": True, "channels": 2}],
)
def test_files_have_the_right_length(pair, fields):
    assert decoded(pair[2].speak(**fields).raise_for_status().content)[0] == pytest.approx(SECONDS, abs=0.1)


def test_events_telephone_formats_and_the_websocket_are_made_here(pair):
    client = pair[2]
    deltas = events(client.speak(stream_format="sse"))[:-1]
    assert_tone(b"".join(base64.b64decode(delta["audio"]) for delta in deltas), 48_000, 2)
    assert len(client.speak(response_format="mulaw").content) == SECONDS * 8000
    with client.socket() as connection:
        send(connection, "session.config", stream_audio=True)
        assert_tone(say(connection, "Hello.")[0][0].audio, 48_000, 2)


@pytest.mark.parametrize("uploaded", [[], ["Me"]])
def test_vllm_omni_gets_excerpts_of_our_voices_and_of_clips(uploaded):
    with VllmOmni(uploaded=uploaded).serving() as peer, NanoTTS(api_base=peer.address) as tts, serving(tts) as client:
        assert {"John", *map(str.lower, uploaded)} <= set(client.voice_names())
        for fields in ({"voice": "John"}, {"ref_audio": data_url(clip(seconds=40))}, {"speed": 2, "stream": True}):
            client.speak(**fields).raise_for_status()
            assert 1 <= peer.calls[-1].clip_seconds <= 30
        if uploaded:
            client.speak(voice="Me").raise_for_status()
            assert "ref_audio" not in peer.calls[-1].body
        # It stops at 30 s and does not split.
        assert len(tts.synthesize("This sentence is one of several in the text. " * 4).segments) == 4


def test_openai_cannot_clone_and_says_so():
    with OpenAI().serving() as peer, NanoTTS(api_base=peer.address) as tts:
        assert "alloy" in [voice.name for voice in tts.speakable_voices()]
        with pytest.raises(InvalidRequest, match="cannot clone"):
            tts.synthesize("Hi.", ref_audio=clip())


def tone_server(*, whole_wav, refuses=True, headers=None):
    """It streams only bare samples, 22,050 Hz mono. Asked for a WAV that it cannot make, it refuses, or sends those."""
    app, tone = FastAPI(), Peer()
    tone.sample_rate = 22_050

    @app.post(SPEECH)
    async def speech(request: Request):
        body = await request.json()
        if body["response_format"] == "wav" and whole_wav and not body.get("stream"):
            return Response(tone.whole("wav"))
        if body["response_format"] != "pcm" and refuses:
            return JSONResponse({"detail": "Bad response_format."}, 422)
        return Response(tone.whole("pcm"), headers=headers)

    return app


@pytest.mark.parametrize(
    "server",
    [
        {"whole_wav": True},
        {"whole_wav": True, "refuses": False},
        {"whole_wav": False, "headers": {"x-audio-sample-rate": "22050", "x-audio-channels": "1"}},
        {"whole_wav": False, "refuses": False, "headers": {"content-type": "audio/pcm; rate=22050; channels=1"}},
    ],
    ids=str,
)
def test_the_layout_of_a_server_that_streams_no_wav_is_learned(server):
    with live(tone_server(**server)) as address, NanoTTS(api_base=address) as tts, serving(tts) as client:
        assert_tone(encode(tts.synthesize("Hi.").samples, "pcm"), 48_000, 2)
        relayed = client.speak(stream=True)
        assert relayed.headers["content-type"] == "audio/pcm;rate=22050;channels=1"
        assert_tone(relayed.content, 22_050, 1)
        deltas = events(client.speak(model="nano-tts", response_format="pcm", stream_format="sse"))[:-1]
        assert_tone(b"".join(base64.b64decode(delta["audio"]) for delta in deltas), 24_000, 1)
        assert decoded(client.speak().content)[0] == pytest.approx(SECONDS, abs=0.01)


@pytest.mark.parametrize(
    "server",
    [{}, {"refuses": False}, {"headers": {"x-audio-sample-rate": "22050"}}, {"headers": {"x-audio-channels": "1"}}],
    ids=str,
)
def test_a_layout_that_cannot_be_learned_is_never_guessed(server):
    with live(tone_server(whole_wav=False, **server)) as address, NanoTTS(api_base=address) as tts:
        with pytest.raises(ModelUnavailable, match="does not say their rate and channels"):
            tts.synthesize("Hi.")
        with serving(tts) as client:
            for fields in ({}, {"stream": True}, {"stream_format": "sse"}):
                assert "x-audio-sample-rate" in error_of(client.speak(**fields), 502)["message"]


def test_a_file_that_is_passed_on_unread_is_not_said_to_have_a_layout():
    with OpenAI().serving() as peer, NanoTTS(api_base=peer.address) as tts, serving(tts) as client:
        reply = client.speak(model="nano-tts")
    assert (decoded(reply.content)[1:], "x-audio-sample-rate" in reply.headers) == ((24_000, 1), False)


def test_a_server_that_hangs_is_named_in_time(monkeypatch):
    monkeypatch.setenv("NANO_TTS_API_BASE_TIMEOUT", "0.20")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with NanoTTS(api_base=f"http://{address}") as tts, serving(tts) as client:
            for stream in (True, False):
                assert f"{address} has sent nothing for 0.2" in error_of(client.speak(stream=stream), 502)["message"]

    async def stops_partway():
        yield bytes(9600)
        await asyncio.Future()

    app = FastAPI()
    app.post(SPEECH)(lambda: StreamingResponse(stops_partway(), media_type="audio/pcm;rate=48000;channels=2"))
    with live(app) as address, NanoTTS(api_base=address) as tts, pytest.raises(ModelUnavailable, match="sent nothing"):
        tts.synthesize("Hi.")
