import pytest

from nano_tts.text.languages.names import LANGUAGES
from nano_tts.text.normalizing.locales import Locale
from nano_tts.text.rules import table
from nano_tts.text.splitting.splitter import stretches


def split(text):
    return [stretch.text.strip() for stretch in stretches(text)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["It was odd . . . very odd, in fact.", "Ask Lane and co. about it."],
        ["She works at Yahoo! in sales.", "Jeopardy! is a show.", "Hello Tom!", "Come in."],
        ["1. Open the lid", "2. Add water", "3. Turn to step 4.", "Stop."],
        ["Has it come?", "No.", "4 is too few.", "Where is it?", "No. 4 has it.", "Is it here?", "No. 31 Lyon Place."],
        ["Es kostet 3 Mio. Euro oder 4 Mrd.", "Aber das ist zu viel."],
        ["Steps:", "1. Boil it.", "2. Drain it."],
        ["It cost 7s. 6d. at the market.", "It fell in winter.12", "Nobody was hurt.[citation needed]", "Good."],
        ["Wir treffen uns am 3. Oktober, z. B. im 2. Stock.", "Das war 1990.", "Er wurde 3.", "Dann ging er."],
        ["Der 1. FC Köln ist u. a. Meister bzw. Sieger.", "Es war der 3.", "Wir gingen."],
        ["El Sr. García y la Dra. López viven en EE. UU. desde 1990.", "M. Dupont arrive, c.-à-d. demain."],
        ["Narodil se 3. 5. 1990 v Praze, např. ve 2. patře.", "A 2. világháború 1945. május 8-án ért véget."],
        ["В 2020 г. он жил на ул. Ленина, т. е. в центре.", "А. С. Пушкин тоже."],
    ],
)
def test_sentences_end_where_a_reader_ends_them(sentences):
    assert split(" ".join(sentences)) == sentences


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_no_abbreviation_that_is_read_ends_a_sentence(language):
    locale = Locale.load(language)
    words = [
        word
        for entries in (locale.abbreviations, locale.units, locale.scales, locale.currencies)
        for word in table(entries)
    ]
    assert [word for word in words if word.endswith(".") and len(split(f"la 5 {word} la la")) > 1] == []
