"""`api_base`, through the server's relay and through the library: to our own server, and to one that is not ours."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse, Response, StreamingResponse

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS, Overloaded
from nano_tts.audio import decode_data_url, encode
from tests.live import live, wait_until
from tests.server.tools import SPEECH, clip, data_url, decoded, error_of, say, send, serving

PCM = (np.sin(np.arange(4800) / 10) * 10_000).astype("<i2").tobytes()
BARE = "audio/pcm;rate=48000;channels=2"


class Foreign:
    """A server with only the speech route, unless it is given a `listing`. `reply` makes its answers."""

    def __init__(self):
        self.requests, self.listing = [], None
        self.go_on, self.stream_ended = threading.Event(), threading.Event()
        self.reply = lambda: Response(PCM, media_type=BARE)
        self.app = FastAPI()

        @self.app.post(SPEECH)
        async def speech(request: Request):
            self.requests.append((request.headers, await request.json()))
            return self.reply()

        @self.app.get("/v1/audio/voices")
        def voices():
            return self.listing or Response(status_code=404)

    def stream(self, *, breaks=False, headers=None):
        """Reply with an odd number of bytes, and with the rest only after `go_on` is set."""

        async def parts():
            try:
                yield PCM[:4001]
                while not self.go_on.is_set():
                    await asyncio.sleep(0.01)
                if breaks:
                    raise RuntimeError("the upstream crashed")
                yield PCM[4001:]
            finally:
                self.stream_ended.set()

        self.reply = lambda: StreamingResponse(parts(), headers=headers, media_type=BARE)


@pytest.fixture
def foreign(home):
    foreign = Foreign()
    with live(foreign.app) as foreign.address:
        yield foreign


@contextmanager
def relaying(api_base, **settings):
    with NanoTTS(api_base=api_base) as tts, serving(tts, **settings) as client:
        yield client


@pytest.mark.parametrize(
    ("stated", "layout"),
    [({}, ("48000", "2")), ({"x-audio-sample-rate": "24000", "x-audio-channels": "1"}, ("24000", "1"))],
)
def test_the_relay_passes_bytes_on_as_they_come(foreign, stated, layout):
    foreign.stream(headers=stated)
    with (
        relaying(foreign.address) as client,
        client.stream("POST", f"/proxy{SPEECH}", json={"input": "Hi.", "stream": True}) as response,
    ):
        parts = response.iter_raw()
        first = next(parts)
        assert client.get("/health").json()["active"] == 1
        foreign.go_on.set()
        assert first + b"".join(parts) == PCM
        assert (response.headers["x-audio-sample-rate"], response.headers["x-audio-channels"]) == layout
        assert client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["status"] == "done"


def test_only_checked_fields_go_upstream_and_none_of_our_credentials(foreign, monkeypatch):
    ours = {"authorization": "Bearer sesame", "cookie": "session=sesame", "x-owner-token": "sesame"}
    with relaying(f"{foreign.address}/v1/", api_key="sesame") as client:
        client.speak(headers=ours, stream=True, speed=2, api_base=f"{client.base_url}/", ref_audio=data_url(clip()))
        error_of(client.speak(headers=ours, ref_audio=f"{foreign.address}/clip.wav"), 400)
    ((headers, body),) = foreign.requests
    assert "sesame" not in str(headers)
    assert decode_data_url(body.pop("ref_audio")) == clip()
    streaming = {"stream": True, "stream_format": "audio", "response_format": "wav"}
    assert body == {"input": "Hello there.", "seed": 1, "max_new_frames": 5, "speed": 2, **streaming}

    monkeypatch.setenv("NANO_TTS_API_BASE_KEY", "theirs")
    with relaying(foreign.address) as client:
        client.speak()
    assert foreign.requests[-1][0]["authorization"] == "Bearer theirs"


@pytest.mark.parametrize(
    ("reply", "status", "words", "raised"),
    [
        (JSONResponse({"error": {"message": "No such voice.", "param": "voice"}}, 400), 400, "No such", InvalidRequest),
        (JSONResponse({"detail": "Too odd."}, 422), 422, "Too odd.", InvalidRequest),
        (Response("Busy.", 429, {"retry-after": "7"}), 429, "Busy.", Overloaded),
        (Response(status_code=503), 503, "answered 503", ModelUnavailable),
        (HTMLResponse("<p>Welcome"), 502, "did not answer with audio", ModelUnavailable),
        (RedirectResponse("/elsewhere"), 502, "did not answer with audio", ModelUnavailable),
    ],
)
def test_its_errors_are_passed_on(foreign, reply, status, words, raised):
    foreign.reply = lambda: reply
    with NanoTTS(api_base=foreign.address) as tts, serving(tts) as client:
        response = client.speak()
        assert words in error_of(response, status)["message"]
        assert response.headers.get("retry-after") == reply.headers.get("retry-after")
        with pytest.raises(raised, match=words):
            tts.synthesize("Hi.")


def test_an_empty_reply_is_an_error(foreign):
    foreign.reply = Response
    with relaying(foreign.address) as client:
        assert "no audio" in error_of(client.speak(), 502)["message"]


def test_a_server_that_is_down_is_named_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with relaying(f"http://me:hunter2@{address}") as client:
            message = error_of(client.speak(), 502)["message"]
            assert address in message
            assert "hunter2" not in message + client.get("/health").text


def test_a_break_upstream_is_never_a_clean_end(foreign):
    foreign.stream(breaks=True)
    with NanoTTS(api_base=foreign.address) as tts, serving(tts) as client:
        with client.stream("POST", SPEECH, json={"input": "Hi.", "stream": True}) as response:
            foreign.go_on.set()
            with pytest.raises(httpx.TransportError):
                response.read()
        with pytest.raises(ModelUnavailable, match="broke off"):
            tts.synthesize("Hi.")


def test_the_upstream_request_is_closed_when_the_listener_leaves(foreign):
    foreign.stream()
    with relaying(foreign.address) as client:
        with client.stream("POST", SPEECH, json={"input": "Hi.", "stream": True}):
            assert not foreign.stream_ended.is_set()
        wait_until(foreign.stream_ended.is_set)
        client.wait_until_idle()


def test_and_when_a_stream_is_closed_from_another_thread(foreign):
    foreign.stream()
    with NanoTTS(api_base=foreign.address) as tts, ThreadPoolExecutor(1) as reader:
        stream = tts.stream("Hi.")
        next(stream)
        rest = reader.submit(list, stream)
        wait_until(rest.running)
        stream.close()
        rest.result(60)
        wait_until(foreign.stream_ended.is_set)


def test_the_library_joins_split_frames_converts_the_layout_and_applies_speed_itself(foreign):
    foreign.go_on.set()
    with NanoTTS(api_base=foreign.address) as tts:
        foreign.stream()
        assert encode(tts.synthesize("It costs **$5**. Thanks.").samples, "pcm") == PCM
        foreign.stream(headers={"x-audio-sample-rate": "8000", "x-audio-channels": "1"})
        speech = tts.synthesize("Hi.", speed=2)
        assert speech.seconds == pytest.approx(0.3, abs=0.02)
        assert np.array_equal(speech.samples[:, 0], speech.samples[:, 1])
        foreign.reply = lambda: Response(PCM, media_type="audio/mpeg")
        with pytest.raises(ModelUnavailable, match="another format"):
            tts.synthesize("Hi.")
    assert foreign.requests[0][1]["input"] == "It costs **$5**. Thanks."
    assert "speed" not in foreign.requests[1][1]


def test_with_no_voice_list_our_own_voices_go_as_clips(foreign):
    with relaying(foreign.address) as client:
        client.add_voice("Me", ref_text="Hello.")
        assert {"John", "Me"} <= set(client.voice_names())
        for voice in ("John", "Me", "theirs"):
            client.speak(voice=voice, stream=True).raise_for_status()
    john, me, theirs = (body for _, body in foreign.requests)
    assert john["ref_audio"] != me["ref_audio"]
    assert (me["ref_text"], theirs["voice"], "ref_audio" in theirs) == ("Hello.", "theirs", False)


def test_voices_uploaded_to_vllm_omni_are_the_owners(foreign):
    foreign.listing = {"voices": ["vivian", "grandma"], "uploaded_voices": [{"name": "grandma"}]}
    with relaying(foreign.address, share=True) as client:
        assert client.voice_names() == ["vivian"]
        assert client.voice_names({"x-owner-token": client.api.access.owner_token}) == ["vivian", "grandma"]
        error_of(client.speak(voice="Grandma"), 400)


def test_its_voices_are_not_listed_without_our_key(foreign):
    foreign.listing = {"voices": ["vivian"]}
    with relaying(foreign.address, api_key="sesame") as client:
        assert client.voice_names({"authorization": "Bearer sesame"}) == ["vivian"]
        assert "vivian" not in client.voice_names()


def test_its_languages_are_listed_as_codes_or_not_at_all(foreign):
    codes = {"ja": "ja", "en_US": "en", "ZH-Hans": "zh", "American English": None, 7: None}
    foreign.listing = {"voices": [{"id": f"Voice {given}", "language": given} for given in codes]}
    with relaying(foreign.address) as client:
        assert [voice["language"] for voice in client.get("/v1/audio/voices").json()["voices"]] == [*codes.values()]


def test_our_own_server_sounds_the_same_from_afar(client, library):
    library.add("Grandma", clip())
    direct = client.speak("Hello.", voice="John", stream=True).content
    with NanoTTS(api_base=str(client.base_url)) as tts, serving(tts, share=True) as relay, relay.socket() as socket:
        response = relay.speak("Hello.", voice="John", stream=True)
        assert response.content == direct
        assert relay.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["truncated"]
        mp3 = relay.speak("Hello.", voice="John", response_format="mp3")
        assert mp3.content == client.speak("Hello.", voice="John", response_format="mp3").content
        assert relay.get(f"{SPEECH}/{mp3.headers['x-request-id']}").json()["audio_seconds"] == pytest.approx(0.4)
        assert "Grandma" not in error_of(relay.speak(voice="Nobody"), 400)["message"]

        speech = tts.synthesize("Hello.", voice="John", seed=1, max_new_frames=5)
        assert (encode(speech.samples, "pcm"), speech.truncated) == (direct, True)
        send(socket, "session.config", voice="John", seed=1, max_new_frames=5, stream_audio=True)
        assert say(socket, "Hello.")[0][0].audio == direct


def test_the_defaults_are_those_of_the_clients_request_and_not_of_what_we_send_on(client, home):
    """A voice that is saved here goes as `ref_audio`, which by itself would turn OpenAI's defaults off there."""
    with relaying(str(client.base_url)) as relay:
        relay.add_voice("Me").raise_for_status()
        for voice in ("John", "Me"):
            pcm = relay.speak(model="nano-tts", voice=voice, response_format="pcm")
            assert (pcm.headers["content-type"], len(pcm.content)) == ("audio/pcm;rate=24000;channels=1", 19_200)
            assert decoded(relay.speak(model="nano-tts", voice=voice).content)[1:] == (48_000, 2)
            assert relay.speak("---", model="nano-tts", voice=voice, response_format="pcm").content == bytes(12_000)
