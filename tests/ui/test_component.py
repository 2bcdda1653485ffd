"""`Player` in someone's Gradio app, in Chromium. The app has a login, and is behind a proxy with a subpath."""

import io
import shutil
import threading

import gradio as gr
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from nano_tts.bench.player import compare, tone
from nano_tts.ui import Player
from tests.live import wait_until
from tests.ui.browser import INSECURE_HOST, TAP, heard
from tests.ui.engine import ENDLESS
from tests.ui.gradio_tools import launched
from tests.ui.servers import forwarding_proxy, serving

# Quiet, never zero, and with each channel in a range of its own, so that scaling, a gap or a swap shows.
SIGNAL = (np.random.default_rng(0).integers(100, 900, (30_001, 2)) + np.array([0, 1000])) / 32768
# The signal is so short that a status may come and go between two looks.
NOTE_STATUSES = """(status) => {
  window.statuses = [];
  const note = () => statuses.push(status.textContent);
  new MutationObserver(note).observe(status, { childList: true, characterData: true, subtree: true });
}"""


@pytest.fixture(scope="module")
def streams():
    return []


@pytest.fixture(scope="module")
def tool_done():
    return threading.Event()


@pytest.fixture(scope="module")
def app(tts, streams, tool_done):
    def speak(text):
        streams.append(stream := tts.stream(ENDLESS if text == "endless" else text))
        yield from Player.feed(stream)

    def signal():
        yield from Player.feed((48_000, part) for part in np.split(SIGNAL, [1, 2, 777, 9000, 9001, 20_000]))

    def bad():
        yield from Player.feed([(48_000, SIGNAL), (48_000, SIGNAL.T)])

    def wait_for_tool():
        def chunks():
            yield 48_000, SIGNAL[:14_400] / 4  # Too little for the pacer to start on.
            tool_done.wait(60)

        for sound in Player.feed(chunks()):
            yield gr.update(value=sound, visible=True)

    def nothing():
        yield from Player.feed([])

    def cut_off(text):
        yield from Player.feed(tts.stream(text, seed=1, max_new_frames=15))

    interface = gr.Interface(cut_off, gr.Textbox(label="Words"), Player(elem_id="inner"), flagging_mode="never")
    with gr.Blocks() as demo:
        text, ended = gr.Textbox("endless", label="Text"), gr.Textbox(label="Ended")
        one, two = Player(elem_id="one"), Player(elem_id="two", label="<b>Two</b>")
        speaking = gr.Button("Speak").click(speak, text, one)
        gr.Button("Cancel").click(None, cancels=speaking)
        gr.Button("Clear").click(lambda: None, None, one)
        gr.Button("Signal").click(signal, None, two)
        gr.Button("Bad").click(bad, None, two)
        gr.Button("Nothing").click(nothing, None, two)
        gr.Button("Tool").click(wait_for_tool, None, Player(elem_id="late", visible=False))
        two.end(lambda marks: f"{marks}x", ended, ended)
        with gr.Tab("First"):
            gr.Markdown("Nothing here.")
        with gr.Tab("Interface"):
            interface.render()
    with launched(demo, auth=("ann", "open"), root_path="/app") as url, serving(forwarding_proxy(url, "/app")) as proxy:
        yield f"{proxy}app/"


def log_in(page, url):
    page.goto(f"{url}theme.css")
    page.evaluate("fetch('login', { method: 'POST', body: new URLSearchParams('username=ann&password=open') })")
    page.goto(url)
    page.evaluate("async () => { while (!window.nanoTtsPlayer) await new Promise((go) => setTimeout(go, 20)) }")
    page.evaluate("nanoTtsPlayer.then(() => window.tap?.ready)")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_status(page, player, text):
    expect(page.locator(f"#{player} .status")).to_have_text(text)


def speak(page, streams):
    before = len(streams)
    press(page, "Speak")
    wait_until(lambda: len(streams) > before)
    return streams[-1]


def is_cancelled(stream):
    wait_until(lambda: stream.report.outcome == "cancelled")
    return True


def test_it_plays_replays_and_downloads_exactly_the_samples_by_keyboard_too(page, app):
    page.add_init_script(TAP)
    log_in(page, app)
    press(page, "Signal")
    expect_status(page, "two", "Done.")
    np.testing.assert_array_equal(heard(page), SIGNAL)
    expect(page.get_by_label("Ended")).to_have_value("x")
    expect(page.locator("#two .ttfp")).to_contain_text("ms")
    assert float(page.inner_text("#two .rtf")) > 0
    assert [page.inner_text(f"#one .{name}") for name in ("status", "ttfp")] == ["Ready.", "–"]

    page.locator("#two .status").evaluate(NOTE_STATUSES)
    page.focus("#two input")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Ended")).to_have_value("xx")
    expect_status(page, "two", "Done.")
    assert "Speaking…" in page.evaluate("statuses")
    np.testing.assert_array_equal(heard(page), SIGNAL)
    page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Space")
    samples, rate = soundfile.read(io.BytesIO(download.value.path().read_bytes()))
    assert rate == 48_000
    np.testing.assert_array_equal(samples, SIGNAL)

    press(page, "Nothing")
    expect(page.get_by_label("Ended")).to_have_value("xxx")
    press(page, "Bad")
    expect(page.locator(".toast-body")).to_contain_text("Chunk 2 cannot be played")
    expect_status(page, "two", "An error cut the sound short.")


@pytest.mark.slow
def test_each_way_to_leave_a_sound_ends_its_work_and_nobody_elses(page, app, streams, tts):
    log_in(page, app)
    # Plain HTTP, where there is no AudioWorklet.
    log_in(other := page.context.new_page(), app.replace("127.0.0.1", INSECURE_HOST))
    others = speak(other, streams)
    expect_status(other, "one", "Speaking…")

    first = speak(page, streams)
    expect_status(page, "one", "Speaking…")
    second = speak(page, streams)
    assert is_cancelled(first)
    expect_status(page, "one", "Speaking…")
    page.click("#one [name=pause]")
    expect_status(page, "one", "Paused.")
    press(page, "Signal")
    expect_status(page, "two", "Done.")
    page.click("#one [name=pause]")
    expect_status(page, "one", "Speaking…")
    assert second.report.outcome != "cancelled"
    page.click("#one [name=stop]")
    expect_status(page, "one", "Stopped.")
    assert is_cancelled(second)

    for button, status in (("Cancel", "Stopped."), ("Clear", "Ready.")):
        stream = speak(page, streams)
        expect_status(page, "one", "Speaking…")
        press(page, button)
        expect_status(page, "one", status)
        assert is_cancelled(stream)

    assert others.report.outcome != "cancelled"
    other.close()
    wait_until(lambda: others.report.outcome == "cancelled", 20)  # Sooner than an abandoned feed is given up.
    assert tts.load.active == 0


@pytest.mark.slow
def test_in_an_interface_in_a_tab_it_resumes_where_it_paused_and_a_waiting_source_is_heard(page, app, tool_done):
    page.add_init_script(TAP)
    log_in(page, app)
    page.get_by_role("tab", name="Interface").click()
    page.get_by_label("Words").fill("Hello.")
    press(page, "Submit")
    expect(page.locator(".toast-body")).to_contain_text("cut off")
    expect_status(page, "inner", "Done.")
    whole = heard(page)
    page.focus("#inner input")
    page.keyboard.press("ArrowLeft")
    expect_status(page, "inner", "Paused.")
    page.keyboard.press("Space")
    expect_status(page, "inner", "Done.")
    rest = heard(page)
    assert 47_900 < len(rest) <= 48_000 < len(whole)
    np.testing.assert_array_equal(rest, whole[-len(rest) :])

    press(page, "Tool")
    page.wait_for_function("document.querySelector('#late input')?.value > 0.29")
    tool_done.set()
    expect_status(page, "late", "Done.")
    assert 14_390 < len(heard(page)) <= 14_400


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="gr.Audio needs ffmpeg to stream")
def test_the_benchmark_hears_both_players_and_a_gap_in_their_sound(page):
    schedule = [(0, tone(9600)), (0, 0 * tone(480)), (0, tone(19_200))]
    figures = {each.name: each.value for each in compare(page, schedule, runs=1)}
    assert min(figures["gaps, Player"], figures["gaps, gr.Audio"]) >= 1
    assert min(figures["click to sound, Player"], figures["click to sound, gr.Audio"]) > 0
