import re

import pytest

from nano_tts.errors import InvalidRequest
from nano_tts.text import decode_text, read_pronunciations
from tests.text.spoken import said

WESTERN = "It’s a “naïve” café – €5.\nGrüße, señor, très bien.\n"
CHINESE = "今天天气很好，我们去公园散步吧。\n我用iPhone 15。\n"
JAPANESE = "こんにちは。\n今日は3月5日です。\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((WESTERN + CHINESE, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        *((WESTERN, encoding) for encoding in ("utf-16-le", "utf-16-be", "cp1252")),
        (CHINESE, "gbk"),
        ("你好", "gbk"),
        (JAPANESE, "shift_jis"),
        ("It’s fine", "cp1252"),
        ("It costs £5.", "cp1252"),
        *(("Привет, как дела сегодня?", encoding) for encoding in ("cp1251", "koi8-r", "cp866")),
        ("Καλημέρα σας", "cp1253"),
        ("Dzień dobry, jak się masz?", "cp1250"),
        ("Bugün hava çok güzel, değil mi?", "cp1254"),
        ("مرحبا بكم في المدينة", "cp1256"),
        ("안녕하세요 반갑습니다", "euc-kr"),
        ("今天天氣很好，我們去公園。", "big5"),
        *((JAPANESE, encoding) for encoding in ("euc-jp", "iso-2022-jp")),
    ],
)
def test_common_encodings_are_recognised_and_only_a_guess_is_told(text, encoding, line_end):
    data, guesses = text.replace("\n", line_end).encode(encoding), []
    assert decode_text(data, on_guess=guesses.append) == text
    if encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert not guesses
    else:
        (guess,) = guesses
        assert decode_text(data, guess, pytest.fail) == text


def test_by_default_a_guess_is_logged_with_the_flag_that_overrides_it(caplog):
    decode_text("Привет, как дела?".encode("cp1251"))
    assert re.search("read as cp1251.*--encoding", caplog.text)


def test_a_rare_encoding_is_read_when_named():
    assert decode_text("It’s a café".encode("mac-roman"), "mac-roman") == "It’s a café"


def test_the_guess_takes_in_all_of_a_long_file():
    text = "So it goes. " * 30_000 + CHINESE
    assert decode_text(text.encode("gbk")) == text


@pytest.mark.parametrize("text", ["", "%PDF-1.4 is", "+ADw- b", "\x1b[1mDone\x1b[0m\a", "# coding: gbk\né", "\ufffd"])
def test_utf8_is_never_taken_for_anything_else(text):
    assert decode_text(text.encode(), on_guess=pytest.fail) == text


@pytest.mark.parametrize(
    ("data", "encoding", "problem"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", None, "not text"),
        (CHINESE.encode()[:-2], None, "damaged"),
        ("café ".encode() + "café".encode("cp1252"), None, "mixes encodings"),
        (CHINESE.encode() * 30 + b"\xff" + CHINESE.encode(), None, "damaged"),
        (b"caf\xe9", "utf-8", "not valid utf-8"),
        ("Hi".encode("utf-16-le"), "cp1252", "not text"),
        (b"Hi", "klingon", "no text encoding"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(data, encoding, problem):
    with pytest.raises(InvalidRequest, match=problem):
        decode_text(data, encoding)


@pytest.mark.parametrize(
    "content",
    [
        "# Ours\nSQL → sequel\n\nC# -> see sharp\n",
        "\ufeffSQL=sequel\r\nC#\tsee sharp",
        '{"SQL": "sequel", "C#": "see sharp"}',
    ],
)
def test_pronunciation_lists_are_read(tmp_path, content):
    (tmp_path / "list").write_bytes(content.encode())
    assert read_pronunciations(tmp_path / "list") == {"SQL": "sequel", "C#": "see sharp"}


@pytest.mark.parametrize(
    "content", ["a = b\nSQL sequel", "a = b\nSQL →", "a = b\na = c", '{"a": "b",\n}', '{\n"a": 1}']
)
def test_a_bad_pronunciation_names_its_line(tmp_path, content):
    (tmp_path / "list").write_bytes(content.encode())
    with pytest.raises(InvalidRequest, match=r"list, line [12]:" if content.endswith("\n}") else "list, line 2:"):
        read_pronunciations(tmp_path / "list")


def test_a_guess_at_a_pronunciation_lists_encoding_is_told(tmp_path, caplog):
    (tmp_path / "list").write_bytes("Москва = столица России".encode("cp1251"))
    assert read_pronunciations(tmp_path / "list") == {"Москва": "столица России"}
    assert re.search("list: .* read as cp1251.* save it as UTF-8", caplog.text)


def test_a_missing_pronunciation_list_is_named(tmp_path):
    with pytest.raises(InvalidRequest, match="absent"):
        read_pronunciations(tmp_path / "absent")


@pytest.mark.parametrize(
    ("readings", "typed", "spoken"),
    [
        ({"SQL": "sequel"}, "**SQL**, MySQL and SQLite", "sequel, MySQL and SQLite"),
        ({"US": "you ess", "nginx": "engine x"}, "Nginx for us, US", "engine x for us, you ess"),
        ({"New": "knew", "New York": "the city"}, "New\nYork is New", "the city is knew"),
        ({"a": "b", "b": r"\1"}, "a a", "b b"),
        ({"K8s": "kates", "C++": "C 2"}, "K8s in C++", "kates in C two"),
        ({"SQL": "sequel", "重庆": "崇庆"}, "在重庆用SQL查询", "在崇庆用sequel查询"),
    ],
)
def test_pronunciations_replace_whole_words_before_normalising(readings, typed, spoken):
    assert said(typed, pronunciations=readings) == spoken


@pytest.mark.parametrize("readings", [{" ": "x"}, {"a": 1}, {"a": "x" * 201}])
def test_unusable_pronunciations_are_refused(readings):
    with pytest.raises(InvalidRequest) as caught:
        said("a", pronunciations=readings)
    assert caught.value.param == "pronunciations"
