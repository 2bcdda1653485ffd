"""One player for live speech and for takes."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.ui.browser import (
    TAP,
    clone,
    download,
    generate,
    heard,
    message,
    position,
    speak,
    visit,
)
from tests.ui.servers import relaying_studio, speech_server

RAMP = (np.arange(6 * 48_000) // 16 + 1).astype("<i2")  # Each sample tells its own time, and none is silent.


def seconds_of(samples):
    return (samples[:, 0].astype(float) * 32768 - 1) * 16 / 48_000


@pytest.fixture(scope="module")
def relay():
    """The address of a studio whose speech is `RAMP`, and the event that lets out all but its first four seconds."""
    go_on = threading.Event()

    def answer(_):
        yield RAMP[:192_000].tobytes()
        go_on.wait(60)
        yield RAMP[192_000:].tobytes()

    with relaying_studio(speech_server(answer, x_audio_sample_rate="48000", x_audio_channels="1")) as server:
        yield server.url, go_on


@pytest.fixture
def live(page, relay):
    """A take whose first four seconds have come. The rest comes when the event is set."""
    url, go_on = relay

    @contextmanager
    def start(stream=True):
        go_on.clear()
        page.add_init_script(TAP)
        visit(page, url)
        page.set_checked("[name=stream]", stream)
        generate(page)
        expect(page.locator("#meter-audio")).to_have_text("4.0 s")
        yield go_on
        go_on.set()

    return start


def test_space_pauses_live_speech_which_goes_on_from_there_and_is_whole(page, live):
    status = page.locator("#status")
    with live() as go_on:
        page.wait_for_function("document.querySelector('#scrub').value > 0.2")
        page.keyboard.press("Space")
        expect(status).to_contain_text("Paused.")
        before = seconds_of(heard(page))
        go_on.set()
        expect(page.locator("#takes li")).to_contain_text("6.0 s")
        expect(page.locator("#takes li")).not_to_contain_text("stopped early")
        assert not len(heard(page))

        page.click("#pause")
        expect(status).to_have_text("Done: 6.0 s of audio.")
        after = seconds_of(heard(page))
        assert -0.1 < after[0] - before[-1] <= 0.001
        np.testing.assert_array_equal(after, seconds_of(RAMP[-len(after) :, None] / 32768))
        expect(page.locator("#meter-underruns")).to_have_text("0")


@pytest.mark.slow
@pytest.mark.parametrize("by", ["mouse", pytest.param("touch", marks=pytest.mark.slow)])
def test_live_speech_is_scrubbed_back_and_forth(page, live, by):
    def press(fraction):
        box = page.locator("#scrub").bounding_box()
        x, y = box["x"] + fraction * box["width"], box["y"] + 20
        if by == "mouse":
            page.mouse.click(x, y)
            return
        touches = page.context.new_cdp_session(page)
        touches.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
        touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    with live():
        page.click("#pause")
        for fraction in (0.75, 0.25):
            press(fraction)
            page.wait_for_function(f"Math.abs(document.querySelector('#scrub').value - {4 * fraction}) < 0.1")
        heard(page)
        start = position(page)
        page.click("#pause")
        page.wait_for_function("document.querySelector('#scrub').value > 1.3")
        assert seconds_of(heard(page))[0] == pytest.approx(start, abs=0.001)
        expect(page.locator("#takes li")).to_have_count(0)


@pytest.mark.slow
def test_with_stream_off_there_is_progress_but_no_sound_and_stop_keeps_what_has_come(page, live):
    status = page.locator("#status")
    with live(stream=False):
        expect(status).to_have_text("Generating…")
        expect(page.locator("#progress")).to_be_visible()
        assert not len(heard(page))
        page.click("#stop")
        expect(page.locator("#takes li")).to_contain_text("4.0 s · stopped early")
        expect(status).to_have_text("Stopped.")
        page.click("#pause")
        expect(status).to_have_text("Speaking…")
        page.fill("#scrub", "3.5")
        expect(status).to_have_text("Done: 4.0 s of audio. This take was cut short.")


@pytest.mark.slow
def test_one_thing_sounds_at_a_time_and_nothing_into_the_microphone(page, url):
    status, preview, record = (page.locator(name) for name in ("#status", "#preview", "#record"))
    clip = message(page, "clip")
    page.add_init_script(TAP)
    visit(page, url)
    page.select_option("#voice", "Linda")
    speak(page, "The ferry leaves at seven sharp. " * 24)
    preview.click()
    expect(status).to_have_text("Paused.")
    page.click("#pause")
    expect(preview).to_have_attribute("aria-pressed", "false")

    record.dblclick()
    expect(clip).to_contain_text("Recording.")
    heard(page)
    for control in ("#generate", "#preview", "#pause", ".take", ".sentence"):
        page.click(control)
        expect(message(page, "voice") if control == "#preview" else status).to_contain_text("Finish the recording")
    assert not len(heard(page))
    expect(preview).to_have_attribute("aria-pressed", "false")
    page.wait_for_function("document.querySelector('#record').textContent.match(/0:0[3-9]|0:[1-3]/)")
    page.keyboard.press("Escape")
    expect(page.locator("#speaker")).to_contain_text("Clone of your recording")

    record.click()
    expect(clip).to_contain_text("Recording.")
    page.click("#discard-clip")
    expect(clip).to_have_text("Nothing was recorded.")
    record.click()
    clone(page)
    expect(record).to_have_text("Record")
    expect(page.locator("#speaker")).to_contain_text("Clone of me.wav")


@pytest.mark.slow
def test_a_microphone_that_is_never_allowed_holds_nothing_up(page, url):
    page.add_init_script("navigator.mediaDevices.getUserMedia = () => new Promise(() => {})")
    visit(page, url)
    page.click("#record")
    expect(message(page, "clip")).to_contain_text("If the browser asks")
    page.keyboard.press("Escape")
    expect(message(page, "clip")).to_have_text("Nothing was recorded.")
    speak(page)


@pytest.mark.slow
def test_an_old_take_can_be_heard_while_a_new_one_is_made(page, live):
    with live() as go_on:
        page.click("#stop")
        generate(page, "The new one.")
        page.click(".take")
        expect(page.locator("#script")).to_have_text("Hi.")
        page.click("#back-to-live")
        expect(page.locator("#script")).to_have_text("The new one.")
        go_on.set()
        expect(page.locator("#takes li").first).to_contain_text("6.0 s")


@pytest.mark.slow
def test_a_double_click_downloads_once(page, url):
    files = []
    page.on("download", lambda file: files.append(file.suggested_filename.rpartition(".")[2]))
    visit(page, url)
    speak(page)
    page.dblclick("#download", delay=100)
    download(page, "pcm")
    assert files == ["wav", "pcm"]
