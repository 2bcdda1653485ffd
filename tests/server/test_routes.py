"""Voices, batches, health, metrics and the reference."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from nano_tts import NanoTTS
from nano_tts.options import SpeechOptions
from nano_tts.server.schema import SessionFields, SpeechFields
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.tools import SPEECH, clip, data_url, error_of, serving

VOICES = "/v1/audio/voices"
BATCH = f"{SPEECH}/batch"


@pytest.mark.usefixtures("library")
class TestVoices:
    @pytest.mark.parametrize("name", ["Me", "小明", "../a/b?c#d%20", "<img src=x onerror=alert(1)>"])
    def test_save_list_speak_and_delete(self, client, name):
        assert client.add_voice(name, ref_text="Hello.").json()["voice"]["name"] == name
        listing = client.get(f"/proxy{VOICES}").json()
        assert [(voice["id"], voice["ref_text"]) for voice in listing["uploaded_voices"]] == [(name, "Hello.")]
        assert listing["voices"][-1]["name"] == name
        assert client.speak(voice=name.upper()).is_success
        path = f"{VOICES}/{quote(name, safe='')}"
        assert client.delete(path).is_success
        assert name not in client.voice_names()
        error_of(client.delete(path), 404)

    def test_a_name_in_use_needs_replace(self, client):
        client.add_voice("Me")
        assert error_of(client.add_voice("me"), 400)["param"] == "name"
        assert client.add_voice("me", replace="true").is_success

    def test_a_preset_cannot_be_deleted(self, client):
        assert "preset" in error_of(client.delete(f"{VOICES}/John"), 400)["message"]

    @pytest.mark.parametrize(
        ("upload", "param"),
        [
            ({"json": {"name": "Me"}}, "audio_sample"),
            ({"data": {"name": "Me", "audio_sample": "clip.wav"}}, "audio_sample"),
            ({"files": {"audio_sample": clip()}}, "name"),
            ({"data": {"name": "Me"}, "files": {"audio_sample": b"not audio"}}, "audio_sample"),
            ({"content": b"nonsense", "headers": {"content-type": "multipart/form-data; boundary=x"}}, None),
        ],
    )
    def test_a_bad_upload(self, client, upload, param):
        assert error_of(client.post(VOICES, **upload), 400)["param"] == param
        assert "Me" not in client.voice_names()


class TestBatch:
    def test_each_item_has_its_own_result(self, client):
        shared = {"ref_audio": data_url(clip()), "seed": 1, "max_new_frames": 5}
        own = {"voice": "John", "response_format": "flac"}
        items = [{"input": "One."}, {"input": "..."}, {"input": "Two.", **own}, 7, {"input": "Hi.", "speed": 0}]
        reply = client.post(BATCH, json={"items": items, **shared}).json()
        results = reply["results"]
        assert (reply["total"], reply["succeeded"], reply["failed"]) == (5, 2, 3)
        assert [result["index"] for result in results if result["status"] == "success"] == [0, 2]
        assert base64.b64decode(results[0]["audio_data"]) == client.speak("One.", **shared).content
        assert base64.b64decode(results[2]["audio_data"]) == client.speak("Two.", **own).content
        assert (results[2]["media_type"], results[4]["error_details"]["param"]) == ("audio/flac", "speed")

    def test_the_largest_batch_survives_a_failure(self, client):
        items = [{"input": "Boom."}] + [{"input": "Hi."}] * 31
        reply = client.post(BATCH, json={"items": items, "max_new_frames": 1}).json()
        assert [result["status"] for result in reply["results"]] == ["error"] + ["success"] * 31

    @pytest.mark.parametrize("items", [None, [], [{"input": "Hi."}] * 33, [{"input": "a" * 30_000}] * 2])
    def test_too_few_too_many_or_too_long(self, client, items):
        error_of(client.post(BATCH, json={"items": items}), 400)

    def test_pauses_cannot_fill_the_memory(self, client):
        item = {"input": "Hi. [pause 10s] " * 400, "max_new_frames": 1, "sample_rate": 8000, "channels": 1}
        assert "60 minutes" in client.post(BATCH, json={"items": [item]}).json()["results"][0]["error"]


def test_health_is_503_until_warm_and_requests_wait_for_it():
    (engine := FakeEngine()).may_load.clear()
    with NanoTTS(engine=engine) as tts, serving(tts, warm=False) as client:
        wait_until(lambda: client.get("/health").json()["status"] == "loading")
        assert client.get("/health").status_code == 503
        assert "John" in client.voice_names()
        with ThreadPoolExecutor(1) as pool:
            reply = pool.submit(client.speak)
            wait_until(lambda: client.get("/health").json()["active"])
            engine.may_load.set()
            assert reply.result().is_success
        health = client.get("/health").raise_for_status().json()
    expected = {"engine": "fake", "device": "cpu", "precision": "float32", "active": 0, "queued": 0}
    assert {name: health[name] for name in expected} == expected


def test_a_model_that_cannot_load_is_a_503_with_the_cause(tmp_path):
    with NanoTTS(model=tmp_path, codec=tmp_path) as tts, serving(tts, warm=False) as client:
        assert tmp_path.name in error_of(client.speak(), 503)["message"]
        wait_until(lambda: client.get("/health").json()["status"] == "failed")


def test_metrics_count_a_request(client):
    def read():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {sample.name: sample.value for family in families for sample in family.samples}

    client.speak().raise_for_status()
    client.wait_until_idle()
    before, _, after = read(), client.speak(), read()
    for name in ("nano_tts_ttfp_seconds_count", "nano_tts_rtf_count"):
        assert after[name] == before[name] + 1
    assert after["nano_tts_active"] == after["nano_tts_queued"] == 0


def test_open_webui_finds_models(client):
    assert "tts-1" in [model["id"] for model in client.get("/v1/audio/models").json()["models"]]
    assert client.get("/v1/models").json()["data"][0]["id"] == "tts-1"


def test_the_reference_has_every_field_and_loads_nothing(client):
    page, document = client.get("/docs").text, client.get("/openapi.json").json()
    for name, field in (SpeechFields.model_fields | SessionFields.model_fields | SpeechOptions.model_fields).items():
        assert f"<code>{field.validation_alias or name}</code>" in page
    assert {SPEECH, BATCH, VOICES, "/health", "/metrics"} <= document["paths"].keys()
    assert not re.search(r"<script|<link|<img|url\(|//", page)


def test_unknown_routes_have_the_error_shape(client):
    error_of(client.get("/v1/chat/completions"), 404)
    error_of(client.get(SPEECH), 405)
