"""A clip's part and its warning on each route, and editing a saved voice."""

import asyncio
import base64
import threading

import numpy as np
import pytest

from nano_tts import NanoTTS, Overloaded
from tests.audio.signals import RATE, noise, sound_file, speech
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.tools import SPEECH, data_url, error_of, say, send, serving

TALK = np.concatenate([speech(), speech(voice="linda")])
WHOLE, CUT = sound_file(TALK), sound_file(TALK[7 * RATE : 11 * RATE])
PART = {"ref_start": 7, "ref_duration": 4}
SHORT = {"max_new_frames": 5, "seed": 1}
VOICES = "/v1/audio/voices"


def test_a_part_sounds_as_that_part_cut_out_does(tts, client):
    wanted = client.speak(ref_audio=data_url(CUT), response_format="pcm").content
    assert client.speak(ref_audio=data_url(WHOLE), response_format="pcm").content != wanted
    assert client.speak(ref_audio=data_url(WHOLE), response_format="pcm", **PART).content == wanted
    with client.socket() as session:
        send(session, "session.config", ref_audio=data_url(WHOLE), response_format="pcm", **PART, **SHORT)
        assert [say(session, "Hello there.")[0][0].audio for _ in range(2)] == [wanted] * 2


def test_a_batch_gives_its_part_only_to_items_that_use_its_clip(client):
    items = [{}, {"ref_audio": data_url(CUT)}, {"ref_start": 1}, {"voice": "Linda"}]
    body = {"items": [{"input": "Hello there."} | item for item in items], "ref_audio": data_url(WHOLE)}
    results = client.post(f"{SPEECH}/batch", json=body | PART | SHORT).json()["results"]
    inherited, own, moved, named = (base64.b64decode(result["audio_data"]) for result in results)
    assert inherited == own != moved
    assert named == client.speak(voice="Linda").content


def test_a_part_does_not_trouble_the_other_voices_of_a_dialogue(tts):
    text, options = "Hello.\nBob: Hi.", SHORT | {"cast": {"Bob": "John"}}
    part = tts.synthesize(text, ref_audio=WHOLE, **PART, **options)
    assert np.array_equal(part.samples, tts.synthesize(text, ref_audio=CUT, **options).samples)


def test_another_server_is_sent_the_part_and_not_asked_to_cut_it_again(client, spoken):
    with NanoTTS(api_base=str(client.base_url)) as remote:
        remote.synthesize("Hello.", ref_audio=WHOLE, clean_reference=False, **PART, **SHORT)
    np.testing.assert_allclose(spoken[0].voice.reference.samples[:, 0], TALK[7 * RATE : 11 * RATE], atol=1e-4)


def test_a_narration_is_kept_by_its_part(tts, home, tmp_path):
    options = SHORT | {"ref_audio": WHOLE, "ref_duration": 4}
    runs = [tts.narrate(b"Hello.", tmp_path / "out.wav", ref_start=start, **options) for start in (7, 7, 1)]
    assert [run.pieces_reused for run in runs] == [0, 1, 0]


@pytest.mark.parametrize("voice", [None, "Linda"])
@pytest.mark.parametrize("param", PART)
def test_a_part_needs_a_clip(client, voice, param):
    error = error_of(client.speak(voice=voice, **{param: 2}), 400)
    assert (error["param"], "Give ref_audio" in error["message"]) == (param, True)


def test_hiss_is_spoken_with_a_warning(client):
    reply = client.speak(ref_audio=data_url(sound_file(noise(2, 0.01))))
    assert "no speech" in client.get(f"{SPEECH}/{reply.headers['x-request-id']}").json()["notices"][0]


def test_a_part_is_saved_as_a_voice(client, library):
    def save(**fields):
        return client.post(VOICES, data={"name": "Me"} | fields, files={"audio_sample": WHOLE})

    assert error_of(save(ref_start="soon"), 400)["param"] == error_of(save(ref_start=99), 400)["param"] == "ref_start"
    assert save(**PART).is_success
    assert library.reference(library.find("Me")).key == library.reference(CUT).key


def test_a_voice_is_edited_by_json_or_by_a_form(client, library):
    saved = client.add_voice("a/b", ref_text="One.").json()
    reply = client.patch(f"{VOICES}/a/b", json={"name": "Me"}).json()
    assert reply.keys() == saved.keys() - {"created_at"}
    assert (reply["id"], reply["voice"]["name"], reply["ref_text"]) == ("Me", "Me", "One.")
    as_curl = {"content": '{"ref_text": "Two."}', "headers": {"content-type": "application/x-www-form-urlencoded"}}
    for path, body, wanted in (
        (f"{VOICES}/me", as_curl, ("Me", "Two.")),
        (f"/proxy{VOICES}/me", {"data": {"new_name": "Ava", "replace": "true"}}, ("Ava", "Two.")),
        (f"{VOICES}/ava", {"files": {"name": (None, "I"), "ref_text": (None, "")}}, ("I", None)),
    ):
        client.patch(path, **body).raise_for_status()
        assert [(voice.name, voice.transcript) for voice in library.list() if voice.kind == "saved"] == [wanted]


@pytest.mark.parametrize(
    ("name", "body", "status", "cause"),
    [
        ("Nobody", '{"name": "I"}', 404, "no saved voice"),
        ("Linda", '{"name": "I"}', 400, "is a preset"),
        ("Me", '{"name": "john"}', 400, "already exists"),
        ("Me", '{"name": ""}', 400, "cannot be empty"),
        ("Me", '{"name": 5}', 400, "name: "),
        ("Me", '{"title": "I"}', 400, "nothing to change"),
        ("Me", "[", 400, "JSON"),
        pytest.param("Me", " " * 200_000, 413, "over", id="large"),
    ],
)
def test_a_bad_edit_is_refused(client, library, name, body, status, cause):
    client.add_voice("Me")
    assert cause in error_of(client.patch(f"{VOICES}/{name}", content=body), status)["message"]
    assert client.voice_names()[-1] == "Me"


def test_only_the_owner_edits_and_a_listed_site_may_ask_to(tts, library):
    library.add("Me", CUT)
    site = "https://site.example"
    with serving(tts, cors_origin=[site]) as client:
        preflight = client.options(f"{VOICES}/Me", headers={"origin": site, "access-control-request-method": "PATCH"})
        assert "PATCH" in preflight.raise_for_status().headers["access-control-allow-methods"]
        error_of(client.patch(f"{VOICES}/Me", json={"name": "I"}, headers={"x-forwarded-for": "203.0.113.9"}), 403)
    assert library.find("Me")


def test_a_request_that_is_given_up_keeps_its_place_until_its_clip_is_decoded():
    begun, may_end = threading.Event(), threading.Event()

    class SlowToDecode(FakeEngine):
        def prepare_voice(self, options, **how):
            if options.ref_audio:
                begun.set()
                may_end.wait(60)
            return super().prepare_voice(options, **how)

    async def give_up(tts):
        opening = asyncio.ensure_future(tts.astream("Hello.", ref_audio=CUT).__aenter__())
        assert await asyncio.to_thread(begun.wait, 60)
        opening.cancel()
        await asyncio.wait([opening])
        with pytest.raises(Overloaded):
            tts.synthesize("Hello.", **SHORT)
        may_end.set()
        await asyncio.to_thread(wait_until, lambda: not tts.load.active)

    with NanoTTS(engine=SlowToDecode(), max_streams=1, max_queue=0) as tts:
        asyncio.run(give_up(tts))
        assert len(tts.synthesize("Hello.", **SHORT).samples)
