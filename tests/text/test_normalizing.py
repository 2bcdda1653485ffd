"""`readings/` has a file for each language, with lines of `typed | spoken`. The readings are model-labelled."""

import random
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nano_tts.paths import bundled
from nano_tts.text.languages.names import LANGUAGES
from nano_tts.text.languages.tracking import LanguageTracker
from nano_tts.text.normalizing.normalizer import normalize_sentence
from tests.text.spoken import said, sentences

READINGS = [
    line.split(" | ")
    for language in LANGUAGES
    for line in (Path(__file__).parent / "readings" / f"{language}.txt").read_text(encoding="utf-8").splitlines()
    if not line.startswith("# ")
]
AROUND_NUMBERS = [
    *"$€£¥₩%.,.,::///---   x°'\"()+=<^²~#",
    *("km", "kg", "h", "s", "th", "pm", "May ", "°C", "CHF", " million", "er", "年", "시", "XIV", ". ", "٣"),
]


@pytest.mark.parametrize(("typed", "spoken"), READINGS)
def test_text_is_read_as_a_person_would_with_its_language_unnamed(typed, spoken):
    assert sentences(typed) == [spoken]


def test_abbreviations_end_no_sentence():
    assert sentences("Dr. Lee met Mr. J. R. Cole at 3.30 p.m. in St. Louis.") == [
        "Doctor Lee met Mister J. R. Cole at three thirty PM in Saint Louis."
    ]


def test_a_time_ends_its_sentence_unless_a_day_or_a_zone_follows():
    assert sentences("It ended at 9 p.m. Police came at 10 p.m. Monday, or 7 p.m. PST.") == [
        *("It ended at nine PM.", "Police came at ten PM Monday, or seven PM PST.")
    ]


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_digit_is_left_unread(language):
    rng = random.Random(language)
    for _ in range(400):
        numbers = [str(rng.randrange(10 ** rng.choice([1, 1, 2, 2, 3, 4, 7, 15, 20]))) for _ in range(12)]
        typed = "".join(rng.choices([*AROUND_NUMBERS, *numbers * 3, "0", "00"], k=rng.randint(1, 8)))
        assert not any(map(str.isdecimal, normalize_sentence(typed, language))), typed


@pytest.mark.parametrize("language", LANGUAGES)
def test_different_numbers_never_sound_the_same(language):
    numbers = {
        *range(130),
        *(digit * 10**power + rest for digit in (1, 2, 21) for power in range(13) for rest in (0, 1)),
    }
    assert len({normalize_sentence(str(number), language) for number in numbers}) == len(numbers)


def test_the_pages_examples_are_each_read_in_their_language():
    examples = tomllib.loads((bundled("static") / "page" / "languages.toml").read_text(encoding="utf-8"))
    assert tuple(examples) == LANGUAGES
    for language, (_, example) in examples.items():
        assert LanguageTracker(example).detect(example) == language
        assert said(example) == said(example, language=language)
        assert not any(map(str.isdecimal, said(example)))


def test_a_sentence_that_a_rule_fails_on_is_spoken_as_typed(monkeypatch, caplog):
    def fail(_, number, **options):
        raise RuntimeError(number)

    monkeypatch.setattr("unicode_rbnf.RbnfEngine.format_number", fail)
    assert sentences("Born in 1987. Ask Dr. Lee.") == ["Born in 1987.", "Ask Doctor Lee."]
    assert "as typed" in caplog.text
    assert "1987" not in caplog.text


def test_threads_get_their_own_readings():
    texts = [typed for typed, _ in READINGS[::4]]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(said, texts)) == list(map(said, texts))


def test_data_is_loaded_only_when_it_is_needed():
    script = """
import sys
from nano_tts.text import Planner
plan = lambda text: Planner().plan(text)
def loaded():
    return [name for name in ("unicode_rbnf", "fasttext", "requests", "babel") if name in sys.modules]
list(plan("This is all that there is to say."))
assert loaded() == []
list(plan("It was the end of 1999."))
assert loaded() == ["unicode_rbnf"]
list(plan("Tengo 3 años."))
assert loaded() == ["unicode_rbnf", "fasttext", "babel"]
assert set(sys.modules["babel.localedata"]._cache) == {"root", "es"}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
