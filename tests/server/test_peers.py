"""`api_base` against stand-ins for vLLM-Omni and OpenAI, which say nothing of their samples but in a WAV's header."""

import asyncio
import base64
import socket

import numpy as np
import pytest
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS
from tests.live import live
from tests.server.peers import PITCH_HZ, SECONDS, OpenAI, VllmOmni, pitch_hz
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
        assert response.content == peer._pcm().tobytes(), "what needs no change should get none"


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


def test_a_server_that_streams_no_wav_is_asked_for_pcm():
    app = FastAPI()

    @app.post(SPEECH)
    async def speech(request: Request):
        is_pcm = (await request.json())["response_format"] == "pcm"
        return Response(bytes(19_200)) if is_pcm else JSONResponse({"detail": "Bad response_format."}, 422)

    with live(app) as address, NanoTTS(api_base=address) as tts:
        assert tts.synthesize("Hi.").seconds == 0.1


def test_a_server_that_hangs_is_named_in_time(monkeypatch):
    monkeypatch.setenv("NANO_TTS_API_BASE_TIMEOUT", "0.20")
    monkeypatch.setattr("nano_tts.engines.upstream._LOOKUP_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with NanoTTS(api_base=f"http://{address}") as tts, serving(tts) as client:
            for stream in (True, False):
                assert f"{address} has sent nothing for 0.2" in error_of(client.speak(stream=stream), 502)["message"]

    async def stops_partway():
        yield bytes(9600)
        await asyncio.Future()

    app = FastAPI()
    app.post(SPEECH)(lambda: StreamingResponse(stops_partway()))
    with live(app) as address, NanoTTS(api_base=address) as tts, pytest.raises(ModelUnavailable, match="sent nothing"):
        tts.synthesize("Hi.")
