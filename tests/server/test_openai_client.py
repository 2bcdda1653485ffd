import asyncio
import base64

import openai
import pytest

from tests.server.tools import SPEECH, clip, data_url, decoded, events, say, send

REQUEST = {"model": "tts-1", "voice": "alloy", "input": "Hello.", "extra_body": {"max_new_frames": 25, "seed": 1}}
FORMATS = ["mp3", "opus", "aac", "flac", "wav", "pcm"]


@pytest.fixture(scope="module")
def api(client):
    with openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="unused", max_retries=0) as api:
        yield api


def seconds(audio, format):
    return len(audio) / 2 / 24_000 if format == "pcm" else decoded(audio)[0]


@pytest.mark.parametrize("format", FORMATS)
def test_plain_streaming_and_async_calls_give_all_of_the_speech(api, format):
    async def read_async():
        async with (
            openai.AsyncOpenAI(base_url=api.base_url, api_key="unused") as other,
            other.audio.speech.with_streaming_response.create(**REQUEST, response_format=format) as response,
        ):
            return b"".join([part async for part in response.iter_bytes()])

    plain = api.audio.speech.create(**REQUEST, response_format=format).content
    with api.audio.speech.with_streaming_response.create(**REQUEST, response_format=format) as response:
        streamed = b"".join(response.iter_bytes())
    padding_seconds = 0.15 if format in ("mp3", "aac") else 0.001
    for audio in (plain, streamed, asyncio.run(read_async())):
        assert 1.999 <= seconds(audio, format) <= 2 + padding_seconds


@pytest.mark.parametrize("speed", [0.25, 4.0])
def test_speed(api, speed):
    audio = api.audio.speech.create(**REQUEST, response_format="pcm", speed=speed, instructions="Smile.").content
    assert seconds(audio, "pcm") == pytest.approx(2 / speed, rel=0.05)


def test_every_one_of_openais_voices_speaks(api):
    names = "alloy ash ballad coral echo fable onyx nova sage shimmer verse marin cedar"
    for name in names.split():
        assert api.audio.speech.create(**REQUEST | {"voice": name, "extra_body": {"max_new_frames": 1}}).content


def test_errors_become_the_clients_own(api):
    with pytest.raises(openai.BadRequestError) as caught:
        api.audio.speech.create(**REQUEST, speed=9)
    assert (caught.value.param, caught.value.type) == ("speed", "invalid_request_error")


def test_models(api):
    assert "tts-1" in [model.id for model in api.models.list()]
    assert api.models.retrieve("nano-tts").object == "model"
    with pytest.raises(openai.NotFoundError):
        api.models.retrieve("whisper-1")


@pytest.mark.usefixtures("library")
def test_a_created_voice_speaks_by_its_id(api):
    voice = api.audio.voices.create(audio_sample=("me.wav", clip()), consent="Given in writing.", name="Me")
    assert (voice.object, voice.name) == ("audio.voice", "Me")
    own, preset = (api.audio.speech.create(**REQUEST | {"voice": name}).content for name in ({"id": voice.id}, "alloy"))
    assert own != preset


@pytest.mark.parametrize("model", ["nano-tts", "kokoro", "moss-tts-nano", "hexgrad/Kokoro-82M"])
def test_under_any_other_name_the_client_gets_the_pcm_that_it_assumes_and_files_at_full_quality(api, model):
    def speak(**fields):
        return api.audio.speech.create(**REQUEST | {"model": model} | fields).response

    assert speak(response_format="pcm").content == speak(model="tts-1", response_format="pcm").content
    assert speak().headers["content-type"] == "audio/mpeg"
    for format in ("mp3", "opus", "aac", "flac", "wav"):
        assert decoded(speak(response_format=format).content)[1:] == (48_000, 2)
    deltas = events(speak(response_format="pcm", stream_format="sse"))[:-1]
    assert seconds(b"".join(base64.b64decode(delta["audio"]) for delta in deltas), "pcm") == 2


@pytest.mark.parametrize(
    ("fields", "layout"),
    [
        ({}, "rate=48000;channels=2"),
        ({"model": "OpenMOSS-Team/MOSS-TTS-Nano"}, "rate=48000;channels=2"),
        ({"model": "openmoss/MOSS-TTS-Nano-100M"}, "rate=48000;channels=2"),
        ({"model": "nano-tts", "ref_audio": data_url(clip())}, "rate=48000;channels=2"),
        ({"model": "nano-tts", "stream": False}, "rate=48000;channels=2"),
        ({"model": "nano-tts", "sample_rate": 16_000}, "rate=16000;channels=2"),
        ({"model": "nano-tts", "channels": 1}, "rate=48000;channels=1"),
    ],
)
def test_a_request_that_cannot_be_from_openais_clients_gets_our_defaults(client, fields, layout):
    assert client.speak(response_format="pcm", **fields).headers["content-type"] == f"audio/pcm;{layout}"
    assert client.speak(**fields).headers["content-type"] == "audio/wav"
    assert client.speak("---", **fields).status_code == 400


def test_openais_own_names_keep_its_defaults_whatever_else_is_sent(client):
    reply = client.speak(model="tts-1", stream=True, ref_audio=data_url(clip()))
    assert (reply.headers["content-type"], decoded(reply.content)[1:]) == ("audio/mpeg", (24_000, 1))


def test_a_batchs_items_have_the_defaults_that_they_would_have_alone(client):
    def outputs(items, **fields):
        body = {"items": [{"input": "Hi."} | item for item in items], "model": "nano-tts", **fields}
        results = client.post(f"{SPEECH}/batch", json=body).json()["results"]
        return [(each["media_type"], each["sample_rate"], each["channels"]) for each in results]

    mp3, wav = ("audio/mpeg", 48_000, 2), ("audio/wav", 48_000, 2)
    assert outputs([{}, {"response_format": "pcm"}, {"stream": True}]) == [mp3, ("audio/pcm", 24_000, 1), wav]
    assert outputs([{}, {"voice": "John"}], ref_audio=data_url(clip())) == [wav, wav]


@pytest.mark.parametrize(("model", "layout"), [("nano-tts", (48_000, 2)), ("tts-1", (24_000, 1))])
def test_the_websocket_has_openais_defaults_only_under_its_names(client, model, layout):
    with client.socket() as socket:
        send(socket, "session.config", model=model, response_format="pcm")
        start = say(socket, "Hello.")[0][0].start
    assert (start["sample_rate"], start["channels"]) == layout


@pytest.mark.parametrize("model", ["tts-1", "nano-tts"])
@pytest.mark.parametrize("text", ["---", "🎉", " "])
def test_text_with_no_words_is_a_moments_silence_under_openais_defaults_only(client, model, text):
    response = client.speak(text, model=model, response_format="pcm")
    assert response.content == bytes(12_000)
    assert "no words" in client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["notices"][0]
    assert decoded(client.speak(text, model=model).content)[0] < 0.5
    assert client.speak(text).status_code == client.speak("", model=model).status_code == 400


@pytest.mark.parametrize("format", ["mulaw", "alaw"])
@pytest.mark.parametrize("model", ["tts-1", "nano-tts"])
def test_telephone_formats_are_8_khz_mono(client, model, format):
    response = client.speak(model=model, response_format=format)
    assert (response.headers["x-audio-sample-rate"], response.headers["x-audio-channels"]) == ("8000", "1")
    assert len(response.content) == 0.4 * 8000
