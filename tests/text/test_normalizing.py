import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.errors import InvalidRequest
from nano_tts.text import check_language, detect_language
from nano_tts.text.language import LanguageTracker
from tests.text.spoken import quick, said, sentences


def table(rows):
    return [tuple(cell.strip() for cell in row.split(" | ")) for row in rows.strip().splitlines()]


ENGLISH = table("""
    It costs $2,450.75. | It costs two thousand four hundred fifty dollars and seventy-five cents.
    $1, $0.99 or $1.01 | one dollar, ninety-nine cents or one dollar and one cent
    £3.50, 20€ and €1.234,56 | three pounds and fifty pence, twenty euros and one thousand two hundred thirty-four \
euros and fifty-six cents
    $4.2bn or $5-10 million | four point two billion dollars or five to ten million dollars
    a $5 bill, -$5, $9/month | a five dollar bill, minus five dollars, nine dollars per month
    -5°C | minus five degrees Celsius
    It fell to −12 °F. | It fell to minus twelve degrees Fahrenheit.
    3/4 cup | three quarters of a cup
    1½ tsp, 1/2 hour | one and a half teaspoons, half an hour
    open 24/7, rated 4.5/5 | open twenty-four seven, rated four point five out of five
    10-15 km | ten to fifteen kilometers
    5%–10%, -3 to -1 | five percent to ten percent, minus three to minus one
    1 kg, 3 m, 5 mW | one kilogram, three meters, five milliwatts
    5 m², 9 m/s | five square meters, nine meters per second
    50% | fifty percent
    21st, 12th, 103rd, 1,000th | twenty-first, twelfth, one hundred third, one thousandth
    1999 | nineteen ninety-nine
    1905, 2016, 1939-45 | nineteen oh five, twenty sixteen, nineteen thirty-nine to forty-five
    the 1990s and '80s | the nineteen nineties and eighties
    1500 people, 1,234 | one thousand five hundred people, one thousand two hundred thirty-four
    3.14, .5, 007 | three point one four, point five, zero zero seven
    v2.1.0 | version two point one point zero
    12:30 | twelve thirty
    9:00, 12:05 PM, 9am-5pm | nine o'clock, twelve oh five PM, nine AM to five PM
    2024-03-05 | March fifth, twenty twenty-four
    25/12/2024 | December twenty-fifth, twenty twenty-four
    on Jan. 5 or 6 May | on January fifth or the sixth of May
    Call 555-0142 | Call five five five, zero one four two
    (555) 123-4567 | five five five, one two three, four five six seven
    +44 20 7946 0958 | plus four four, two zero, seven nine four six, zero nine five eight
    500-1000 people | five hundred to one thousand people
    Your code is 4821. | Your code is four eight two one.
    MP3, COVID-19, #1, No. 5 | MP three, COVID nineteen, number one, number five
    2+2=4 and 5 - 3 = 2 | two plus two equals four and five minus three equals two
    R&D on TV, e.g., in C++ | R and D on TV, for example, in C plus plus
    Henry VIII and World War II | Henry the eighth and World War two
    on Baker St., near Elm Dr. | on Baker Street, near Elm Drive.
    see https://example.com/a_b or ann@example.com | see example dot com slash a underscore b or ann at example dot com
    Open www.a.org/x?id=7. | Open w w w dot a dot org slash x question mark id equals seven.
    1-1/2 cups, 8 fl oz | one and a half cups, eight fluid ounces
    Bake at 350 F or 180C | Bake at three hundred fifty degrees Fahrenheit or one hundred eighty degrees Celsius
    It took 1h 30m, not 2m5s. | It took one hour thirty minutes, not two minutes five seconds.
    Due 12/25, on 3/4 of them | Due December twenty-fifth, on three quarters of them
    Apt. 4B, 8B people, 1.5B | Apartment four B, eight billion people, one point five billion
    at 12 Main St. NW, DC 20500 | at twelve Main Street NW, DC two zero five zero zero
    Call +33 1 23 45 67 89 | Call plus three three, one, two three, four five, six seven, eight nine
    ISBN 978-3-16-148410-0 | ISBN nine seven eight, three, one six, one four eight four one zero, zero
    Order #1234 | Order number one two three four
    Sen. Lee (R-Tex.) met Gen. Cole on Fri. | Senator Lee (R-Tex.) met General Cole on Friday.
    Open Settings > General if x > 2 | Open Settings, General if x is greater than two
    It is $y = x^2$ for $5 or $6 | It is y equals x squared for five dollars or six dollars
    At 3 p.m. John left Room 210 C | At three PM John left Room two hundred ten C
    La La Land won 6 Oscars | La La Land won six Oscars
    AI made 3 cafés for José | AI made three cafés for José
    The word 你好 has 2 characters. | The word 你好 has two characters.
""")
CHINESE = table("""
    我用iPhone 15花了5999元。 | 我用iPhone 十五花了五千九百九十九元。
    气温-5°C，湿度10%-20%。 | 气温负五摄氏度，湿度百分之十到百分之二十。
    共¥2,450.75 | 共两千四百五十点七五元
    有2个人，第2名，12月2日2点 | 有两个人，第二名，十二月二日两点
    他有2個蘋果 | 他有兩個蘋果
    2024 年 3 月 5 日 | 二零二四年三月五日
    他说"GPT-4"有3~5个版本 | 他说"GPT 四"有三到五个版本
    版本v2.1.0，拨打555-0142 | 版本v二点一点零，拨打五五五，零幺四二
    请看https://example.com/a，好吗 | 请看example 点 com 斜杠 a，好吗
""")
JAPANESE = table("""
    今日は3月5日です。 | 今日は三月五日です。
    気温は-5°Cです。 | 気温はマイナス五度です。
    2024年に2人で200円 | 二千二十四年に二人で二百円
    電話番号03-1234-5678 | 電話番号ゼロ三の一二三四の五六七八
    2024年3月5日午後3時 | 二千二十四年三月五日午後三時
    2000円 | 二千円
    10〜15人で300,000,000円 | 十から十五人で三億円
    電話は0120-123-456 | 電話はゼロ一二ゼロの一二三の四五六
""")
OTHERS = {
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


@pytest.mark.parametrize(("typed", "spoken"), ENGLISH + CHINESE + JAPANESE)
def test_text_is_read_as_a_person_would(typed, spoken):
    assert sentences(typed) == [spoken]


def test_abbreviations_end_no_sentence():
    assert sentences("Dr. Lee met Mr. J. R. Cole at 3.30 p.m. in St. Louis.") == [
        "Doctor Lee met Mister J. R. Cole at three thirty PM in Saint Louis."
    ]


@pytest.mark.parametrize(("typed", "language"), OTHERS.items())
def test_other_languages_keep_their_letters_and_digits(typed, language):
    assert detect_language(typed) == language
    assert sentences(typed) == [typed]


def test_each_sentence_has_its_own_language_and_a_bare_number_follows_the_last():
    assert sentences("I have 2. 我有2个。Tengo 2 años. 2! これです。2人。") == [
        *("I have two.", "我有两个。", "Tengo 2 años.", "2!", "これです。", "二人。")
    ]


def test_a_title_with_no_clue_takes_the_language_of_its_text():
    assert sentences("# Sala 5\nTengo una casa.")[0] == "Sala 5."
    assert sentences("2024年。これです。")[0] == "二千二十四年。"


def test_a_time_ends_its_sentence_unless_a_day_or_a_zone_follows():
    assert sentences("It ended at 9 p.m. Police came at 10 p.m. Monday, or 7 p.m. PST.") == [
        *("It ended at nine PM.", "Police came at ten PM Monday, or seven PM PST.")
    ]


def test_a_named_language_overrides_detection():
    assert [said("21", language=name) for name in ("Auto", "Chinese", "es")] == ["twenty-one", "二十一", "21"]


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


@quick
@given(
    st.sampled_from(["It is ", "一共是", "それは"]),
    st.lists(st.integers(0, 3000).map(str) | st.sampled_from([*"$%.,:/- x°", "km", "th", "pm", "May "]), max_size=8),
)
def test_no_digit_is_left_unread(opening, parts):
    assert not any(char.isdigit() for char in said(opening + "".join(parts).replace(". ", "")))


def test_a_sentence_that_the_normaliser_fails_on_is_spoken_as_typed(monkeypatch, caplog):
    def fail(text, *_):
        raise RuntimeError(text)

    monkeypatch.setattr("wetext.tag", fail)
    assert sentences("Born in 1987. I have 2.") == ["Born in 1987.", "I have two."]
    assert "as typed" in caplog.text
    assert "1987" not in caplog.text


def test_threads_get_their_own_readings():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(said, [typed for typed, _ in CHINESE] * 4)) == [spoken for _, spoken in CHINESE] * 4


def test_the_normaliser_is_loaded_only_when_needed():
    script = """
import sys
from nano_tts.text import Planner, warm_up
plan = lambda text: Planner(pack=False).plan(text)
list(plan("Hello. 你好。Tengo 3 años."))
next(plan("Hello. It was 1999."))
assert "wetext" not in sys.modules
warm_up()
assert "wetext" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_sentence_with_no_clue_follows_the_opening_or_else_the_voice():
    assert LanguageTracker("Tengo una casa.", "en").detect("5") == "es"
    assert LanguageTracker("", "ja").detect("5") == "ja"
    assert LanguageTracker().detect("5") == "en"
