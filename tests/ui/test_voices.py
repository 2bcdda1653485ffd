"""Choosing, cloning, saving and removing voices on the page."""

import base64
import hashlib
import io

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from nano_tts import NanoTTS
from tests.audio.signals import noise, sound_file
from tests.fake_engine import FakeEngine
from tests.ui.browser import CLIP, clone, message, speak, upload, visit
from tests.ui.servers import studio


@pytest.mark.slow
def test_presets_are_listed_filtered_and_previewed(page, url, tts):
    visit(page, url)
    voices = tts.speakable_voices()
    options = page.locator("#voice option")
    expect(options).to_have_text(["Automatic", *(voice.label for voice in voices)])
    page.select_option("#voice-language", label="English")
    expect(options).to_have_text(["Automatic", *(voice.label for voice in voices if voice.language == "en")])

    page.select_option("#voice", label="John (EN)")
    with page.expect_response("**/studio/preview?voice=John") as preview:
        page.click("#preview")
    assert preview.value.ok
    expect(page.locator("#preview")).to_have_attribute("aria-pressed", "true")
    page.click("#preview")
    expect(page.locator("#preview")).to_have_attribute("aria-pressed", "false")
    assert speak(page).request.post_data_json["voice"] == "John"


def test_the_voice_starts_on_automatic_which_follows_the_text(page, home, shared_model):
    clip = (shared_model / "clips" / "zh_1.wav").read_bytes()
    cache = home / "cache" / "presets"
    cache.mkdir(parents=True)
    (cache / hashlib.sha256(clip).hexdigest()).write_bytes(clip)
    with NanoTTS(engine=(engine := FakeEngine())) as tts, studio(tts) as server:
        tts.warmup()
        visit(page, server.url)
        speaker = page.locator("#speaker")
        expect(speaker).to_have_text("Speaking as: Automatic")
        expect(page.locator("#voice option:checked")).to_have_text("Automatic")
        for text, voice in (("你好。", "Junhao"), ("Good morning.", "Linda")):
            assert "voice" not in speak(page, text).request.post_data_json
            assert engine.spoken[-1].voice.name == voice
            expect(page.locator("#takes li").first).to_contain_text(f"{voice} · seed")

        page.fill("#text textarea", "Ann: Good morning.\nBob: And to you.")
        page.click("#cast-all")
        expect(speaker).to_contain_text("Bob as")
        expect(speaker).not_to_contain_text("Junhao")

        page.fill("#text textarea", "")
        page.select_option("#voice", "Junhao")
        page.select_option("#voice-language", label="English")
        expect(speaker).to_contain_text("Junhao (ZH)")
        page.select_option("#voice", label="Automatic")
        expect(speaker).to_have_text("Speaking as: Automatic")


def test_an_upload_is_cloned_until_a_preset_is_chosen_and_the_page_says_what_was_done_to_it(page, url):
    samples, rate = soundfile.read(CLIP)
    file = io.BytesIO()
    soundfile.write(file, np.concatenate([np.zeros(2 * rate), *[samples / 10] * 8]), rate, format="wav")
    visit(page, url)
    upload(page, file.getvalue())
    expect(page.locator("#speaker")).to_contain_text("Clone of me.wav")
    for done in ("will be used", "louder"):
        expect(page.locator("#clip-notices")).to_contain_text(done)
    page.fill("#transcript", "What I said.")
    sent = speak(page).request.post_data_json
    assert base64.b64decode(sent["ref_audio"].partition(",")[2]) == file.getvalue()
    assert sent["ref_text"] == "What I said."
    expect(page.locator("#notices")).to_contain_text("louder")

    page.select_option("#voice", label="Cori (EN)")
    expect(page.locator("#speaker")).to_contain_text("Cori (EN)")
    assert "ref_audio" not in speak(page).request.post_data_json
    page.check("#use-clip")
    expect(page.locator("#speaker")).to_contain_text("Clone of me.wav")
    expect(page.locator("#voice option:checked")).to_have_text("Clone of me.wav")
    page.select_option("#voice", label="Cori (EN)")
    expect(page.locator("#use-clip")).not_to_be_checked()


def test_a_chosen_clip_is_sent_again_only_once_the_server_has_forgotten_it(page):
    with NanoTTS(engine=(engine := FakeEngine(name="moss"))) as tts, studio(tts) as server:
        tts.warmup()
        visit(page, server.url)
        upload(page, CLIP.read_bytes())
        expect(page.locator("#clip-notices")).to_contain_text("will be used")
        sent = []
        page.on("request", lambda asked: asked.url.endswith("audio/speech") and sent.append(asked.post_data_json))
        speak(page)
        assert [each["ref_audio"] for each in sent] == [f"sha256:{hashlib.sha256(CLIP.read_bytes()).hexdigest()}"]

        for seconds in (58, 59):  # Others' clips, which leave no room for it.
            tts.voices.reference(sound_file(noise(seconds, 0.1)), clean=False)
        page.click("#generate")
        expect(page.locator("#takes li")).to_have_count(2)
        assert [each["ref_audio"][:5] for each in sent[1:]] == ["sha25", "data:"]
        assert {piece.voice.reference.key for piece in engine.spoken} == {tts.voices.reference(CLIP).key}


@pytest.mark.slow
def test_a_recording_is_cloned_and_the_microphone_is_let_go(page, url):
    page.add_init_script("""
      const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
      navigator.mediaDevices.getUserMedia = async (wanted) => (window.microphone = await open(wanted));
    """)
    visit(page, url)
    page.click("#record")
    page.wait_for_function("document.querySelector('#record').textContent.match(/0:0[3-9]|0:[1-3]/)")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as question:
        page.evaluate("setTimeout(() => location.reload())")
    assert question.value.type == "beforeunload"
    page.click("#record")
    expect(page.locator("#clip-notices")).to_contain_text("will be used")
    assert page.evaluate("microphone.active") is False
    assert speak(page).request.post_data_json["ref_audio"].startswith("data:audio/webm")
    expect(page.locator("#takes li")).to_contain_text("Clone of your recording")


def test_a_voice_is_saved_replaced_and_removed_and_its_name_stays_text(page, url, tts):
    def save(transcript):
        clone(page)
        page.fill("#transcript", transcript)
        page.fill("#voice-name", name)
        page.press("#voice-name", "Enter")
        expect(page.locator("#save-voice button")).to_have_text("Saved")
        assert tts.voices.find(name).transcript == transcript

    name = "<img src=x onerror=alert(1)> 奶奶/#?%"
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.accept()))
    visit(page, url)
    save("First.")
    save("Second.")
    expect(page.locator("#speaker")).to_contain_text(f"{name} (saved)")
    assert speak(page).request.post_data_json["voice"] == name
    expect(page.locator("#studio img")).to_have_count(0)

    page.click("#remove-voice")
    expect(message(page, "voice")).to_have_text(f"Removed {name}.")
    expect(page.locator("#voice")).not_to_contain_text("saved")
    assert all(voice.kind == "preset" for voice in tts.voices.list())
    assert questions == ["confirm", "confirm"]


@pytest.mark.slow
def test_a_double_tap_saves_once_and_moves_nothing_on_a_phone(page, url, tts):
    page.set_viewport_size({"width": 360, "height": 700})
    saves = []
    page.on("request", lambda request: request.method == "POST" and "audio/voices" in request.url and saves.append(1))
    visit(page, url)
    page.fill("#text textarea", "Still here.")
    clone(page)
    page.fill("#voice-name", "Twice")
    button = page.locator("#save-voice button")
    button.dblclick()
    place = button.bounding_box()
    expect(button).to_have_text("Saved")
    assert (button.bounding_box(), saves) == (place, [1])
    expect(page.locator("#text textarea")).to_have_value("Still here.")
    tts.voices.remove("Twice")


@pytest.mark.slow
def test_the_menu_follows_changes_made_elsewhere_and_a_presets_name_is_asked_about(page, url, tts):
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    visit(page, url)
    tts.voices.add("Elsewhere", CLIP)
    page.select_option("#voice", "Elsewhere")
    tts.voices.rename("Elsewhere", "Here")
    expect(page.locator("#speaker")).to_contain_text("Here (saved)")
    tts.voices.remove("Here")
    expect(page.locator("#voice-gone")).to_contain_text("removed")

    clone(page)
    page.fill("#voice-name", "ava")
    with page.expect_event("dialog"):
        page.click("#save-voice button")
    (question,) = questions
    assert question == 'There is already a voice named "Ava". Replace it? That one is hidden while yours has the name.'


@pytest.mark.slow
def test_a_saved_voice_is_renamed_and_its_transcript_edited(page, url, tts):
    tts.voices.add("Me", CLIP, ref_text="Old words.")
    visit(page, url)
    expect(page.locator("#edit-voice")).to_be_hidden()
    page.select_option("#voice", "Me")
    speak(page)
    page.click("#edit-voice")
    expect(page.locator("#new-transcript")).to_have_value("Old words.")
    page.fill("#new-name", "   ")
    page.click("#change-voice")
    expect(page.locator("#voice-problem")).to_contain_text("name")
    page.fill("#new-name", "Myself")
    page.fill("#new-transcript", "New words.")
    page.click("#change-voice")
    expect(page.locator("#speaker")).to_contain_text("Myself")
    assert [(each.name, each.transcript) for each in tts.voices.list() if each.kind == "saved"] == [
        ("Myself", "New words.")
    ]
    page.click("#edit-sentence")
    page.click("#retake")
    expect(page.locator("#takes li")).to_contain_text("edited")
    tts.voices.remove("Myself")
