import asyncio

import openai
import pytest

from tests.server.tools import SPEECH, clip, decoded, serving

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


def test_with_openai_defaults_every_model_name_gives_24_khz_mono(tts):
    with serving(tts, openai_defaults=True) as client:
        pcm = client.speak(model="nano-tts", response_format="pcm")
        assert (pcm.headers["content-type"], len(pcm.content)) == ("audio/pcm;rate=24000;channels=1", 0.4 * 48_000)
        assert client.speak().headers["content-type"] == "audio/mpeg"


def test_an_sdk_that_asks_for_pcm_under_another_name_is_hinted_at_only_once(tts, caplog):
    with serving(tts) as client, openai.OpenAI(base_url=f"{client.base_url}/v1", api_key="unused") as api:
        client.speak(response_format="pcm")
        api.audio.speech.create(**REQUEST, response_format="pcm")
        assert "--openai-defaults" not in caplog.text
        for _ in range(2):
            api.audio.speech.create(**REQUEST | {"model": "nano-tts"}, response_format="pcm")
    assert caplog.text.count("--openai-defaults") == 1


@pytest.mark.parametrize("text", ["---", "🎉", " "])
def test_text_with_no_words_is_a_moments_silence_under_openais_names_only(client, text):
    response = client.speak(text, model="tts-1", response_format="pcm")
    assert response.content == bytes(12_000)
    assert "no words" in client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["notices"][0]
    assert decoded(client.speak(text, model="tts-1").content)[0] < 0.5
    assert client.speak(text).status_code == client.speak("", model="tts-1").status_code == 400


@pytest.mark.parametrize("format", ["mulaw", "alaw"])
@pytest.mark.parametrize("model", ["tts-1", "nano-tts"])
def test_telephone_formats_are_8_khz_mono(client, model, format):
    response = client.speak(model=model, response_format=format)
    assert (response.headers["x-audio-sample-rate"], response.headers["x-audio-channels"]) == ("8000", "1")
    assert len(response.content) == 0.4 * 8000


def test_the_public_listing_has_models_and_presets_and_nothing_else(tts, library):
    library.add("Grandma", clip())
    with serving(tts, api_key="sesame") as closed, serving(tts, api_key="sesame", public_listing=True) as client:
        for path in ("/v1/models", "/v1/audio/models", "/v1/audio/voices"):
            assert (closed.get(path).status_code, client.get(path).status_code) == (401, 200)
        assert "John" in client.voice_names()
        assert "Grandma" not in client.get("/v1/audio/voices").text
        assert "Grandma" in client.voice_names({"authorization": "Bearer sesame"})
        assert client.speak().status_code == client.get("/metrics").status_code == 401
