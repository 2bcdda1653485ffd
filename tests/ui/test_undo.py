"""Nothing that the user has made is lost to a slip."""

import io

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from tests.ui.browser import (
    CLIP,
    clone,
    download,
    open_file,
    reload,
    set_up,
    speak,
    upload,
    visit,
)


@pytest.mark.slow
def test_ctrl_z_goes_back_through_typing_and_examples_and_replaced_typing_outlasts_a_reload(page, url):
    visit(page, url)
    box, texts = page.locator("#text textarea"), []
    for words in ("First.", "Second."):
        box.fill(words)
        page.locator("[data-example]").first.click()
        texts += [words, box.input_value()]
    for text in reversed(texts[:-1]):
        page.keyboard.press("Control+z")
        expect(box).to_have_value(text)
    page.click("#reset")
    reload(page)
    page.select_option("#other-drafts", label="Second.")
    expect(box).to_have_value("Second.")


@pytest.mark.slow
@pytest.mark.parametrize(
    "slip", ["example", pytest.param("file", marks=pytest.mark.slow), pytest.param("reset", marks=pytest.mark.slow)]
)
def test_whatever_replaces_the_text_is_undone_by_ctrl_z_or_the_button(page, url, slip):
    visit(page, url)
    set_up(page)
    sent = speak(page, None).request.post_data_json
    box = page.locator("#text textarea")
    if slip == "file":
        open_file(page, b"From a file.")
    else:
        page.click("#reset" if slip == "reset" else "[data-example]")
    expect(box).not_to_have_value(sent["input"])
    replaced = box.input_value()
    page.keyboard.press("Control+z")
    expect(box).to_have_value(sent["input"])
    page.click("#redo")
    expect(box).to_have_value(replaced)

    # What was typed since is the browser's to undo, and is not lost to the button.
    box.press("End")
    box.press("!")
    box.press("Control+z")
    expect(box).to_have_value(replaced)
    box.fill("Newer.")
    page.click("#undo")
    expect(box).to_have_value(replaced)
    page.click("#undo")
    assert speak(page, None).request.post_data_json == sent
    page.click("#redo")
    page.click("#redo")
    expect(box).to_have_value("Newer.")


@pytest.mark.slow
def test_a_refused_file_changes_nothing_and_a_good_one_can_be_undone(page, url):
    def wav(samples):
        soundfile.write(file := io.BytesIO(), samples, 48_000, format="wav")
        return file.getvalue()

    visit(page, url)
    set_up(page)
    page.fill("#voice-name", "Me")
    sent = speak(page, None).request.post_data_json
    status = page.locator("#status")
    for content, cause in (
        (b"\xff\xd8\xff\xe0" + bytes(900), "audio"),
        (wav(np.zeros(96_000)), "silent"),
        (wav(soundfile.read(CLIP)[0][:24_000]), "too short"),
    ):
        upload(page, content, "photo.jpg")
        expect(status).to_contain_text(cause)
    open_file(page, b"")
    expect(status).to_contain_text("empty")
    assert speak(page, None).request.post_data_json == sent

    clone(page, name="other.wav")
    expect(page.locator("#transcript")).to_be_empty()
    page.click("#discard-clip")
    page.click("#undo")
    page.click("#undo")
    expect(page.locator("#voice-name")).to_have_value("Me")
    assert speak(page, None).request.post_data_json == sent


@pytest.mark.slow
def test_restoring_a_take_makes_the_same_sound_again(page, url):
    visit(page, url)
    set_up(page)
    speak(page, None)
    sound = download(page)
    take = page.locator("#takes li").last
    expect(take).to_contain_text("Speed 1.35")
    expect(take).to_contain_text("Temperature 0.6")
    page.click("#reset")
    speak(page, "Something else.")
    take.get_by_role("button", name="Restore").click()
    speak(page, None)
    assert download(page) == sound
