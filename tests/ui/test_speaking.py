"""From typed text to sound and to a file, in Chromium."""

import io
import re

import httpx
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.live import wait_until
from tests.ui.browser import (
    INSECURE_HOST,
    TAP,
    download,
    generate,
    heard,
    position,
    speak,
    visit,
)
from tests.ui.engine import ENDLESS


def outcome(url, reply):
    return httpx.get(f"{url}v1/audio/speech/{reply.headers['x-request-id']}").json()["status"]


def test_a_sentence_is_heard_whole_with_no_underrun_and_fills_the_meters(page, moss_url, requests):
    page.add_init_script(TAP)
    visit(page, moss_url)
    expect(page.locator("#engine")).to_have_text("MOSS-TTS-Nano · cpu · float32")

    speak(page, "Hello there.")
    expect(page.locator("#status")).to_contain_text("Done")
    expect(page.locator("#meter-underruns")).to_have_text("0")
    for meter in ("ttfp", "rtf", "speed", "audio", "chunks", "elapsed"):
        expect(page.locator(f"#meter-{meter}")).to_have_text(re.compile("[1-9]"))
    take = np.frombuffer(download(page, "pcm"), "<i2").reshape(-1, 2) / 32768
    np.testing.assert_array_equal(heard(page)[:, 0], np.trim_zeros(take.mean(axis=1)))
    assert all(address.removeprefix("blob:").startswith(moss_url) for address in requests)
    assert not any("gradio_api" in address for address in requests)


@pytest.mark.slow
def test_an_insecure_origin_plays_through_scheduled_buffers_and_says_why_it_cannot_record(page, url):
    page.add_init_script("""
      window.scheduledFrames = 0;
      const start = AudioBufferSourceNode.prototype.start;
      AudioBufferSourceNode.prototype.start = function (time) {
        scheduledFrames += this.buffer.length;
        start.call(this, time);
      };
    """)
    visit(page, url.replace("127.0.0.1", INSECURE_HOST))
    assert page.evaluate("'AudioWorklet' in window") is False
    expect(page.locator("#record")).to_be_disabled()
    expect(page.locator("#clip-help")).to_contain_text("https://")
    speak(page)
    expect(page.locator("#status")).to_contain_text("Done")
    expect(page.locator("#meter-underruns")).to_have_text("0")
    assert page.evaluate("scheduledFrames") == len(download(page, "pcm")) // 4


def test_a_take_is_what_the_library_makes_and_downloads_in_every_format_without_generating_again(page, moss_url, moss):
    visit(page, moss_url)
    page.select_option("#voice", label="Cori (EN)")
    page.fill("[name=seed]", str(2**64 - 1))
    page.fill("[name=speed]", "1.5")
    page.click("#advanced summary")
    page.fill("[name=max_new_frames]", "12")
    page.fill("[name=audio_temperature]", "1.1")
    speak(page)
    expect(page.locator("#takes li")).to_contain_text(f"Cori (EN) · seed {2**64 - 1}")
    expect(page.locator("#notices")).to_contain_text("cut off")
    expected = moss.synthesize(
        "Hi.", voice="Cori", seed=2**64 - 1, speed=1.5, max_new_frames=12, audio_temperature=1.1
    ).samples.clip(-1, 1)

    page.route("**/audio/speech", lambda route: route.abort())
    for format in ("wav", "flac", "mp3", "opus"):
        samples, rate = soundfile.read(io.BytesIO(download(page, format)))
        assert (rate, samples.shape) == (48_000, expected.shape), format
        if format in ("wav", "flac"):
            np.testing.assert_allclose(samples, expected, atol=2e-4)


@pytest.mark.slow
def test_takes_are_listed_replayed_and_scrubbed_by_keyboard(page, url):
    visit(page, url)
    page.fill("[name=speed]", "0.25")  # Long enough to pause.
    first = speak(page, "<img src=x onerror=alert(1)> one" + " and so on" * 6)
    page.uncheck("[name=stream]")
    page.fill("#text textarea", "Two.")
    with page.expect_response("**/audio/speech") as second:
        page.keyboard.press("Control+Enter")
    assert second.value.request.post_data_json["realtime"] is False
    takes = page.locator("#takes li")
    expect(takes).to_contain_text(["Two.", "<img src=x onerror=alert(1)> one"])

    takes.last.get_by_role("button").first.press("Enter")
    page.wait_for_function("document.querySelector('#scrub').value > 0")
    page.get_by_role("button", name="Pause").press("Enter")
    page.press("#scrub", "Home")
    page.press("#scrub", "ArrowRight")
    assert position(page) == pytest.approx(1)
    takes.last.get_by_role("button", name="Restore").press("Enter")
    expect(page.locator("[name=seed]")).to_have_value(first.headers["x-seed"])

    page.click("#reset")
    expect(page.locator("#text textarea")).to_be_empty()
    expect(page.locator("[name=seed]")).to_be_empty()
    expect(page.locator("[name=stream]")).to_be_checked()
    expect(takes).to_have_count(2)


def test_stop_a_second_generate_and_closing_the_tab_each_end_the_sound_and_the_work(page, url, tts):
    page.add_init_script(TAP)
    visit(page, url)
    first = generate(page, ENDLESS)
    page.wait_for_function("document.querySelector('#progress').value > 0")
    second = generate(page, None)
    wait_until(lambda: outcome(url, first) == "cancelled")
    expect(page.locator("#status")).to_have_text("Speaking…")

    page.click("#stop")
    expect(page.locator("#status")).to_have_text("Stopped.")
    wait_until(lambda: outcome(url, second) == "cancelled")
    assert len(heard(page))
    assert not len(heard(page))
    expect(page.locator("#takes li")).to_contain_text(["stopped early"] * 2)

    third = generate(page, None)
    page.close()
    wait_until(lambda: outcome(url, third) == "cancelled" and not tts.load.active)
