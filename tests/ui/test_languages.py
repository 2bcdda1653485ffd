import re

import pytest
from playwright.sync_api import expect

from nano_tts.text.languages.names import LANGUAGES
from tests.ui.browser import speak, visit


@pytest.mark.slow
def test_the_language_menu_sets_how_numbers_are_read_and_leaves_the_voices_alone(page, url):
    visit(page, url)
    menu = page.get_by_label("Language of the text")
    assert menu.evaluate("menu => [...menu.options].map(option => option.value)") == ["", *LANGUAGES]
    voices = page.locator("#voice option").all_text_contents()
    page.fill("#text textarea", "21")
    page.click("#spoken summary")
    expect(page.locator("#pieces")).to_contain_text("twenty-one")

    menu.select_option(label="Deutsch")
    expect(page.locator("#pieces")).to_contain_text("einundzwanzig")
    assert page.locator("#voice option").all_text_contents() == voices
    assert speak(page, None).request.post_data_json["language"] == "de"
    page.click("#reset")
    expect(menu).to_have_value("")


@pytest.mark.slow
def test_an_example_is_read_in_its_own_language_whatever_was_chosen_before(page, url):
    visit(page, url)
    page.click("#spoken summary")
    page.select_option("#language", "de")
    page.select_option("#more-examples", label="Español")
    expect(page.locator("#text textarea")).to_have_value(re.compile("18,50 €"))
    expect(page.locator("#pieces")).to_contain_text("dieciocho euros con cincuenta")

    page.get_by_role("button", name="早上好").click()
    expect(page.locator("#pieces")).to_contain_text("三月五日")
    expect(page.locator("#more-examples")).to_have_value("")
