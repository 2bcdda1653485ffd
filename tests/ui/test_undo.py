"""Nothing that the user has made is lost to a slip."""

import pytest
from playwright.sync_api import expect

from tests.ui.browser import reload, set_up, speak, visit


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
def test_reset_is_undone_by_ctrl_z_or_the_button(page, url):
    visit(page, url)
    set_up(page)
    sent = speak(page, None).request.post_data_json
    box = page.locator("#text textarea")
    expect(page.locator("#takes li")).to_contain_text(["Speed 1.35 · Temperature 0.6"])
    page.click("#reset")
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
