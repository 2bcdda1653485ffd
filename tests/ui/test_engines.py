"""The page on an engine that is loading, cannot do everything, or is another server."""

import io
import threading

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from nano_tts import NanoTTS
from nano_tts.hub import Unreachable
from tests.fake_engine import FakeEngine
from tests.ui.browser import TAP, generate, heard, speak, visit
from tests.ui.servers import relaying_studio, speech_server, studio


@pytest.mark.slow
def test_loading_shows_progress_and_a_click_meanwhile_waits_for_it(page):
    engine = FakeEngine()
    engine.may_load.clear()
    with NanoTTS(engine=engine) as tts, studio(tts) as server:
        threading.Thread(target=tts.warmup, daemon=True).start()
        page.goto(server.url)
        expect(page.locator("#engine")).to_have_text("Downloading the model")
        expect(page.locator("#loading")).to_have_js_property("value", 0.5)
        page.fill("#text textarea", "Hi.")
        page.click("#generate")
        expect(page.locator("#status")).to_contain_text("Waiting for the model")
        engine.may_load.set()
        expect(page.locator("#takes li")).to_have_count(1)
        expect(page.locator("#loading")).to_be_hidden()


@pytest.mark.slow
def test_a_failed_load_is_explained_and_generate_tries_again(page):
    is_online = threading.Event()

    def load(*given):
        if not is_online.is_set():
            raise Unreachable("The weights are out of reach.")
        return FakeEngine()(*given)

    with NanoTTS(engine=load) as tts, studio(tts) as server:
        with pytest.raises(Unreachable):
            tts.warmup()
        is_online.set()
        page.goto(server.url)
        expect(page.locator("#status")).to_have_text("The weights are out of reach.")
        speak(page)
        expect(page.locator("#engine")).to_contain_text("fake")


@pytest.mark.slow
def test_controls_that_the_engine_cannot_honour_are_disabled_with_the_reason(page):
    unsupported = {"ref_audio": "It cannot clone.", "seed": "It cannot sample.", "audio_top_k": "It cannot sample."}
    unsupported["mode"] = "It cannot continue."
    engine = FakeEngine(unsupported=unsupported, notice="Another engine stands in.")
    with NanoTTS(engine=engine) as tts, studio(tts) as server:
        tts.warmup()
        visit(page, server.url)
        expect(page.locator("#engine-notice")).to_have_text("Another engine stands in.")
        expect(page.locator("#clip-help")).to_have_text("It cannot clone.")
        for control in ("#clip-file", "#record", "[name=seed]", "[name=audio_top_k]"):
            expect(page.locator(control)).to_be_disabled()
        expect(page.locator("[name=seed]")).to_have_accessible_description("It cannot sample.")
        page.click("#advanced summary")
        expect(page.locator("[name=audio_top_k]")).to_be_visible()
        expect(page.locator("[name=mode]")).to_be_hidden()
        assert not speak(page).request.post_data_json.keys() & unsupported.keys()


@pytest.mark.slow
def test_another_server_with_no_voice_list_plays_at_its_own_rate_and_may_break_off(page):
    tone = np.rint(16_000 * np.cos(2 * np.pi * 1000 * np.arange(12_000) / 24_000)).astype("<i2")
    heard_some = threading.Event()

    def answer(request):
        yield from (tone.tobytes()[:1001], tone.tobytes()[1001:])
        if request["input"] == "Break.":
            heard_some.wait(60)
            raise ConnectionError

    with relaying_studio(speech_server(answer, x_audio_sample_rate="24000", x_audio_channels="1")) as server:
        page.add_init_script(TAP)
        visit(page, server.url)
        speak(page)
        expect(page.locator("#status")).to_have_text("Done: 0.5 s of audio.")
        output = heard(page)
        assert len(output) == 24_000
        assert np.abs(np.fft.rfft(output[:, 1])).argmax() == 500
        for format, frames in (("wav", 12_000), ("mp3", 24_000)):
            page.select_option("#format", format)
            with page.expect_download() as download:
                page.click("#download")
            info = soundfile.info(io.BytesIO(download.value.path().read_bytes()))
            assert (info.frames, info.samplerate, info.channels) == (frames, 2 * frames, 2)

        generate(page, "Break.")
        expect(page.locator("#meter-audio")).to_have_text("0.5 s")
        heard_some.set()
        expect(page.locator("#status")).to_have_attribute("data-kind", "error")
        expect(page.locator("#takes li").first).to_contain_text("stopped early")
