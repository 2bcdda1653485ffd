import pytest

from nano_tts.errors import InvalidRequest
from nano_tts.text import check_language, detect_language
from nano_tts.text.languages.tracking import LanguageTracker
from tests.text.spoken import pieces, said, sentences

OPENING = "Here is what we ordered from the menu."
SHORT = {
    "Καλημέρα, έχω 3 βιβλία.": "el",
    "Tengo 3 años": "es",
    "J'ai 3 chats.": "fr",
    "Ich habe am 3. Oktober 2 Katzen.": "de",
    "Ho 3 gatti e un cane": "it",
    "Tenho 3 anos": "pt",
    "Mam 25 lat": "pl",
    "Привет, мой iPhone 15": "ru",
    "안녕하세요 3시입니다": "ko",
    "لدي 3 كتب": "ar",
    "من 3 کتاب می\u200cخواهم": "fa",
    "मेरे पास 3 किताबें हैं।": "hi",
    "น้ำ 3 แก้ว": "th",
}


@pytest.mark.parametrize(("typed", "language"), SHORT.items())
def test_a_short_sentence_is_enough(typed, language):
    assert detect_language(typed) == language


@pytest.mark.parametrize("typed", ["मेरे पास 3 किताबें हैं।", "Ik heb 3 katten en een hond.", "У мене є 3 книги і кіт."])
def test_a_language_that_the_model_does_not_name_keeps_its_digits(typed):
    assert sentences(typed) == [typed]


@pytest.mark.parametrize(
    "line",
    ["- 麻婆豆腐\n- 宫保鸡丁", "- Crème brûlée: $9", "- Chili con carne, $8", "José Muñoz", "## São Paulo", "- Борщ"],
)
def test_a_name_or_a_dish_changes_no_line_after_it(line):
    text = f"{OPENING}\n\n{line}\n\n- Rice: $2.50\n- 15%\n"
    for given in (text, iter(text)):
        assert said(given).endswith("Rice: two dollars and fifty cents. fifteen percent.")


@pytest.mark.parametrize("typed", ["Renée owes Tom $40.", "François ate 3 éclairs.", "El Niño peaked in 1998."])
def test_a_foreign_word_leaves_a_sentence_english(typed):
    assert detect_language(typed) == "en"


def test_a_real_sentence_switches_and_a_bare_number_follows_the_text_so_far():
    tracker = LanguageTracker()
    text = ["I have 2.", "我有2个。", "Tengo 2 años.", "2!", "これです。", "2人。", OPENING, "Il y a 2 chats.", "2!"]
    assert list(map(tracker.detect, text)) == ["en", "zh", "es", "es", "ja", "ja", "en", "fr", "en"]


def test_a_latin_name_in_chinese_text_gets_chinese_numbers():
    assert "iPhone 十五" in said("我买了一部新的手机。\n\niPhone 15")


def test_a_sentence_with_no_clue_follows_the_opening_or_else_the_voice():
    assert LanguageTracker("Tengo una casa.", "en").detect("Sala 5") == "es"
    assert LanguageTracker("2024年。これです。").detect("2024年。") == "ja"
    assert pieces("<think>It is what the user wants.</think> 5\n\nDas ist gut.")[0].language == "de"
    assert pieces(f"5\n\nDas ist gut. <!-- {'It is what the user wants. ' * 30}-->")[0].language == "de"
    assert [LanguageTracker("", voice).detect("5") for voice in ("ja", "pt_BR", None)] == ["ja", "pt", "en"]


def test_a_named_language_overrides_detection():
    spoken = [said("21", language=name) for name in ("Auto", "Chinese", "es", "nl")]
    assert spoken == ["twenty-one", "二十一", "veintiuno", "21"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("en-US", "en"),
        ("English", "en"),
        ("zh_Hant", "zh"),
        ("Simplified Chinese", "zh"),
        ("JP", "ja"),
        ("Auto", "auto"),
    ],
)
def test_languages_are_known_by_code_locale_and_name(name, code):
    assert check_language(name) == code


@pytest.mark.parametrize("name", ["Klingon", "xx", "?"])
def test_an_unknown_language_is_refused(name):
    with pytest.raises(InvalidRequest, match="Unknown language") as caught:
        check_language(name)
    assert caught.value.param == "language"
