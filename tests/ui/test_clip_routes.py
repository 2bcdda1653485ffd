"""The routes behind the page's waveform, Listen and Save."""

import io
import threading

import av
import httpx
import numpy as np
import pytest
import soundfile

from nano_tts import NanoTTS
from nano_tts.audio import Part, read_clip
from tests.audio.signals import RATE, noise, silence, sound_file, speech
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server import sockets
from tests.server.tools import error_of
from tests.ui.servers import studio

JOHN, LINDA = speech(), speech(voice="linda")
LATE = sound_file(np.concatenate([silence(6), JOHN * 0.1]))
# Speech in a din, and from `GOOD` on, clean speech. It is too long to be used untouched.
DIN = np.tile(JOHN, 7) + noise(7 * len(JOHN) / RATE, 0.05)
LONG = sound_file(np.concatenate([DIN, silence(1), LINDA, LINDA, silence(1), DIN[: 10 * RATE]]))
GOOD = len(DIN) / RATE


@pytest.fixture
def post(url):
    return lambda body, path="clip", **query: httpx.post(f"{url}studio/{path}", content=body, params=query, timeout=60)


def heard(response):
    samples, rate = soundfile.read(io.BytesIO(response.content), dtype="float32")
    assert (rate, response.headers["content-type"]) == (RATE, "audio/wav")
    return samples


def test_a_short_clip_is_drawn_whole_with_the_place_of_its_speech(post):
    reply = post(LATE).json()
    assert reply["total_seconds"] == pytest.approx(6 + len(JOHN) / RATE)
    assert reply["start"] == pytest.approx(6, abs=0.2)
    assert reply["duration"] == reply["seconds"] == pytest.approx(len(JOHN) / RATE, abs=0.5)
    assert (reply["proposed"], reply["warning"]) == (False, None)
    peaks, first = reply["peaks"], int(600 * 6 / reply["total_seconds"])
    assert (len(peaks), max(peaks[:first]), max(peaks[first:])) == (600, 0, 1)
    assert [notice.split()[0] for notice in reply["notices"]] == ["Trimmed", "Made"]


def test_with_cleaning_off_nothing_is_claimed(post):
    reply = post(LATE, clean_reference=False).json()
    assert (reply["start"], reply["duration"], reply["notices"]) == (0, reply["total_seconds"], [])


@pytest.mark.parametrize("clean", [True, False])
def test_a_long_recording_gets_a_proposal_which_is_what_listen_plays_and_the_model_gets(post, clean):
    reply = post(LONG, clean_reference=clean).json()
    assert reply["proposed"]
    assert GOOD <= reply["start"] < reply["start"] + reply["duration"] <= GOOD + 2 + 2 * len(LINDA) / RATE
    assert not any("shortened" in notice for notice in reply["notices"])

    part = {"ref_start": reply["start"], "ref_duration": reply["duration"], "clean_reference": clean}
    again = post(LONG, peaks=False, **part).json()
    assert again == reply | {"proposed": False, "peaks": None, "total_seconds": None}
    wanted = read_clip(LONG, clean=clean, part=Part(reply["start"], reply["duration"])).samples
    for query in (part, {"clean_reference": clean}):
        np.testing.assert_allclose(heard(post(LONG, "clip/sound", **query)), wanted, atol=1e-4)


def test_a_chosen_part_stays_where_it_was_put_up_to_the_end(post):
    reply = post(LATE, ref_start=4, ref_duration=5).json()
    assert (reply["start"], reply["duration"]) == (4, 5)
    assert reply["seconds"] == pytest.approx(3, abs=0.2)
    assert post(LATE, ref_start=9, ref_duration=20).json()["duration"] == pytest.approx(len(JOHN) / RATE - 3)


@pytest.mark.parametrize("seconds", [3, 20])
def test_hiss_gets_a_warning_and_no_proposal(post, seconds):
    reply = post(sound_file(noise(seconds, 0.01))).json()
    assert "no speech" in reply["warning"]
    assert not reply["proposed"]
    assert not any("louder" in notice or "no speech" in notice for notice in reply["notices"])


@pytest.mark.parametrize("path", ["clip", "clip/sound"])
@pytest.mark.parametrize(
    ("body", "query", "cause"),
    [
        (b"\xff\xd8\xff\xe0 a picture", {}, "not audio"),
        (sound_file(silence(20)), {}, "silent"),
        (LATE, {"ref_start": 1, "ref_duration": 3}, "from 1 s to 4 s is silent"),
        (LATE, {"ref_start": 99}, "past the end"),
        (LATE, {"ref_start": "soon"}, "ref_start"),
        (LATE, {"ref_duration": "nan"}, "ref_duration"),
        (LATE, {"clean_reference": "rather"}, "clean_reference"),
    ],
    ids=range(7),
)
def test_what_cannot_be_used_is_refused(post, path, body, query, cause):
    assert cause in error_of(post(body, path, **query), 400)["message"]


def test_an_idle_moss_on_a_cpu_gets_a_chosen_voice_ready_just_as_generate_will_ask_for_it(home):
    def is_readied(**voice):
        wait_until(lambda: engine.spoken and not tts.load.active)
        tts.synthesize("Hello.", **voice)
        early, asked = engine.spoken
        engine.spoken.clear()
        return (early.voice.reference.key, early.options.max_new_frames) == (asked.voice.reference.key, 1)

    with NanoTTS(engine=(engine := FakeEngine(name="moss"))) as tts, studio(tts) as server:
        tts.warmup()
        tts.voices.add("Chosen", sound_file(JOHN))
        httpx.post(f"{server.url}studio/chosen?voice=Chosen").raise_for_status()
        assert is_readied(voice="Chosen")
        for clip, is_proposed in ((sound_file(LINDA), False), (sound_file(np.tile(speech(voice="cori"), 3)), True)):
            reply = httpx.post(f"{server.url}studio/clip", content=clip, timeout=60).json()
            assert reply["proposed"] == is_proposed
            part = {"ref_start": reply["start"], "ref_duration": reply["duration"]} if is_proposed else {}
            assert is_readied(ref_audio=clip, **part)


def test_a_clips_hash_stands_for_it_only_in_speech_and_only_as_it_was_prepared(home):
    with NanoTTS(engine=FakeEngine(name="moss")) as tts, studio(tts) as server:
        tts.warmup()
        digest = httpx.post(f"{server.url}studio/clip", content=sound_file(LINDA), timeout=60).json()["digest"]

        def post(path, **fields):
            return httpx.post(server.url + path, json={"input": "Hi.", "ref_audio": digest, **fields}, timeout=60)

        assert post("v1/audio/speech").status_code == 200
        assert error_of(post("v1/audio/speech", ref_start=1), 400)["param"] == "ref_audio"
        assert error_of(post("v1/audio/speech/batch", items=[{"input": "Hi."}]), 400)["param"] == "ref_audio"


def test_recordings_that_outlast_their_requests_do_not_pile_up(tts, monkeypatch):
    begun, may_end, open_file = set(), threading.Event(), av.open

    def open_slowly(file, *arguments, **options):
        begun.add(file.seek(0, io.SEEK_END))
        file.seek(0)
        may_end.wait(60)
        return open_file(file, *arguments, **options)

    monkeypatch.setattr(av, "open", open_slowly)
    with studio(tts) as server, httpx.Client(base_url=server.url) as client:
        try:
            for seconds in range(1, 6):
                with sockets.opened(client, sockets.post("/studio/clip", sound_file(silence(seconds)))):
                    wait_until(lambda: sockets.held(client, "tasks", "owner"))
                    wait_until(lambda seconds=seconds: len(begun) >= min(seconds, 2))
                wait_until(lambda: not sockets.held(client, "tasks", "owner"))
            assert len(begun) == 2
        finally:
            may_end.set()
        wait_until(lambda: "not audio" in httpx.post(f"{server.url}studio/clip", content=b"\xff\xd8\xff\xe0").text)
    assert len(begun - {4}) == 2


def test_the_models_own_voice_has_no_clip_so_its_preview_is_spoken(moss_url):
    assert heard(httpx.get(f"{moss_url}studio/preview?voice=Fine-tuned", timeout=60)).any()
    assert "no voice named" in error_of(httpx.get(f"{moss_url}studio/preview?voice=Nobody"), 400)["message"]


def test_only_the_owner_learns_who_has_a_name(tts, url, secret_voice, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name, taken_by in {
        " GRANDMOTHER ": secret_voice,
        "ava": "Ava",
        "Ava (EN)": "Ava",
        "New": None,
        "": None,
    }.items():
        assert httpx.get(f"{url}studio/voice-name", params={"name": name}).json() == {"taken_by": taken_by}
    with studio(tts, api_key="sesame") as locked:
        error_of(httpx.get(f"{locked.url}studio/voice-name", params={"name": secret_voice}), 401)
