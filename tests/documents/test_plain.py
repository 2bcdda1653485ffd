import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts import InvalidRequest
from nano_tts.documents import Cue, parse_document
from tests.documents.files import epub, paragraphs, titles
from tests.text.spoken import said


def read(text):
    return parse_document(text.encode())


WRAPPED = "CHAPTER I. HOW THE MILLER LEFT HIS HOUSE AND CAME TO THE SEA"
LINES = [
    *("", "", " ", "It was late.", "and so on", "CHAPTER IV", "Chapter 1", "Chapter 2", "PART ONE", "I", "II", "Rain"),
    *("# Title", "## Inner", "```", "* * *", "=====", "-----", "Contents", "12", "a[1]", "第一章 雨", "Alice: Hi."),
    *('<voice name="John">Hi</voice>', "[pause 1s]", "<speak>", "Produced by us", "[Illustration]"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LINES)).map("\n".join))
def test_plain_text_is_kept_whole(text):
    document = read(text)
    assert document.plain_text == text
    assert [chapter.number for chapter in document.chapters] == list(range(1, len(document.chapters) + 1))
    assert all(word in document.text for word in ("late", "Rain", "Contents", "a[1]", "John") if word in text)


@pytest.mark.parametrize(
    "text",
    [
        "---\nAlice: Hello.\nBob: Hi.\n---\nThe end.",
        "<img src=x onerror=alert(1)>",
        "<p> is the tag for a paragraph.",
        "%PDF-1.4 is how such a file begins.",
        "ID3 tags, BMW and RIFF.",
        "1\n12:30 is when we meet.",
        "<script> tags never end here",
        "Chapter 3 explains why.\n\nPart two tickets, she said.\n\nChapter 2.1\n\nWe saw it in\nChapter 4.\n",
        "One part salt.\n\nSecond chapter of many\n\nГлава города уехал.\n\nBook a table\n",
        "Contents\n\nScrews 4\nBolts 12\n\nThe prices are these.\n\nTea ..... 3\nBuns ..... 4\nCake ..... 5\n",
        "Ann 1\n\nBo 2\n\nCy 3\n\nAnd a year on:\n\nAnn 4\n\nBo 5\n\nCy 6\n",
        "他读了《红楼梦》。",
        "Run it:\n\n    # Not a heading\n    make\n",
    ],
)
def test_text_that_only_looks_like_something_else_is_untouched(text):
    document = read(text)
    assert (document.format, document.text, len(document.chapters)) == ("text", text, 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("CHAPTER IV", "CHAPTER V."),
        ("Chapter 1: The Tide", "Chapter 2 - The Ebb"),
        ("Chapter Twenty-One", "Chapter the Last"),
        ("Prologue", "Epilogue"),
        ("Chapitre premier", "Глава 2"),
        ("第一章 雨", "第十二回"),
        ("Глава четвёртая", "ГЛАВА ДВАДЦАТЬ ПЕРВАЯ"),
        ("Erstes Kapitel", "Einundzwanzigstes Kapitel: Der Hafen"),
        ("CAPITULO SEPTIMO", "Capítulo veintidós. Del regreso"),
        ("Chapitre vingt et un", "Troisième partie"),
        ("Rozdział drugi", "Kapitola třetí"),
        ("Capitolo quinto", "Capítulo terceiro"),
        ("Első fejezet", "İKİNCİ BÖLÜM"),
        ("Första kapitlet", "2. Kapitel"),
        ("Hoofdstuk twee", "Κεφάλαιο τρίτο"),
        ("الفصل الثاني", "فصل سوم"),
    ],
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_lines_begin_chapters(first, second, gap):
    document = read(gap.join([first, "It rained.", second, "It stopped."]))
    assert titles(document) == [first, second]
    assert document.chapters[1].text == f"# {second}\n\nIt stopped."


def test_numerals_in_a_series_begin_chapters_and_are_said_as_numbers():
    document = read("I\n\nTHE TIDE\n\nIt rose.\n\nII\n\nIt fell.\n\nC\n\nA letter.")
    assert titles(document) == ["I: THE TIDE", "II"]
    assert document.chapters[1].text == "# 2\n\nIt fell.\n\nC\n\nA letter."


def test_a_printed_contents_makes_no_chapters():
    document = read("Contents\n\nChapter 1\nChapter 2\n\nChapter 1\n\nUp.\n\nChapter 2\n\nDown.")
    assert [chapter.text for chapter in document.chapters] == ["# Chapter 1\n\nUp.\n\n", "# Chapter 2\n\nDown."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# One\nA.\n## Inner\nB.\n# Two\nC.", ["One", "Two"]),
        ("# Book\n## One\nA.\n## *Two* ##\nB.", ["One", "Two"]),
        ("# Book\nBy me.\n## One\nA.\n### Inner\nB.\n## Two\nC.", ["Book", "One", "Two"]),
        ("Hello.\n\nOne\n===\nA.\n\nTwo\n===\n\nB.\n---\nC.", ["Opening", "One", "Two"]),
        ("# Part I\n## Up\nA.\n## Down\nB.\n# Part II\n## Out\nC.", ["Up", "Down", "Out"]),
        ("#第一\n甲。\n#第二\n乙。", ["第一", "第二"]),
        ("# <b>One</b> <Fire>\nA.\n<!--\n# Draft\n-->\n# Two \\*\nB.", ["One Fire", "Two *"]),
        ("# One\n\n    # A comment\n\nA.\n\n- ```\n  # Another\n  ```\n\n# Two\nB.", ["One", "Two"]),
        ("      CHAPTER I\n\nA.\n\n      CHAPTER II\n\nB.", ["CHAPTER I", "CHAPTER II"]),
        ("# 1\n## Up\nA.\n# 2\n\nThe Way Down\n\nB.\n\nC.", ["1: Up", "2: The Way Down"]),
        ("# 1\n\nEl camino largo\n\nA.\n\n# 2\n\nIt fell.\n\nB.", ["1: El camino largo", "2"]),
        ("# 1\n## Up\nA.\n## Down\nB.\n# 2\nC.", ["1", "2"]),
        ("1\n\nUp\n\nA.\n\n2\n\nDown\n\nB.", ["1: Up", "2: Down"]),
        ("1\n\nThe Tide\n\nA.\n\n2\n\nThe Tide\n\nB.", ["Opening"]),
        ("Chapter 1. In which\nwe go up\n\nA.\n\nChapter 2\n\nB.", ["Chapter 1. In which we go up", "Chapter 2"]),
        (f"{WRAPPED}\nAT LAST\n\nA.\n\nCHAPTER II\n\nB.", [f"{WRAPPED} AT LAST", "CHAPTER II"]),
        ("![](cover.png)\n\n# One\nA.\n# Two\nB.\n", ["One", "Two"]),
    ],
)
def test_headings_begin_chapters(text, expected):
    assert titles(read(text)) == expected


@pytest.mark.parametrize(
    ("front", "title"), [('title: "The Tide"', "The Tide"), ("title: The Tide: A Novel", "The Tide: A Novel")]
)
def test_front_matter_is_metadata(front, title):
    document = read(f"---\n{front}\nauthor: Zoë\nlang: no\n---\n\nHei.")
    assert (document.title, document.author, document.text) == (title, "Zoë", "Hei.")


def test_markdowns_html_is_not_spoken():
    document = read('<div class="a">\n\n# Hi\n<style>\np {}\n\n</style>\n<!-- a\n\nb -->\nUse `<div>`.\n\n</div>')
    assert (said(document.text), titles(document)) == ("Hi. Use div.", ["Hi"])
    assert not re.search("style|<!--", document.plain_text)


@pytest.mark.parametrize("fence", ["````", "~~~"])
def test_fenced_code_is_spoken_as_it_stands_and_holds_no_chapter(fence):
    text = f"{fence}html\n<style>p</style>\n```\n# Not a heading\n\nCHAPTER I\n<!-- So -->\n{fence}\n"
    document = read(text)
    assert (document.plain_text, len(document.chapters)) == (text, 1)
    assert said(document.text) == "style p style. Not a heading. CHAPTER one. So."


@pytest.mark.parametrize("opener", ["<!-- So", "<Reasoning>", "<style>", "<div>", "~~~ So ~~~"])
def test_what_is_never_closed_hides_no_chapter_and_no_word(opener):
    document = read(f"# One\nUp.\n\n{opener}\n# Two\nDown.")
    assert titles(document) == ["One", "Two"]
    assert said(document.text).endswith("Two. Down.")


GUTENBERG = """The Project Gutenberg eBook of The Tide

Title: The Tide
Author: Zoë Marsh

*** START OF THE PROJECT GUTENBERG EBOOK THE TIDE ***

Produced by Volunteers

CHAPTER I

It rose[1] fast.

[Illustration: A boat]

End of Project Gutenberg's The Tide

*** END OF THE PROJECT GUTENBERG EBOOK THE TIDE ***

Section 1. General Terms of Use"""


@pytest.mark.parametrize(
    "content",
    [GUTENBERG, GUTENBERG.replace(" OF ", "\xa0OF\xa0"), f"<html><title>An eBook</title><pre>{GUTENBERG}</pre></html>"],
)
def test_project_gutenbergs_wrapping_is_not_spoken(content):
    document = read(content)
    assert (document.title, document.author) == ("The Tide", "Zoë Marsh")
    assert paragraphs(document) == ["# CHAPTER I", "It rose fast."]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("It said =No\nentry= and ~Keep Out~, so x=y=z.", "It said No entry and Keep Out, so x equals y equals z."),
        ("It rose.\n\n[Footnote 1: Or [so]\n\nthey say.]\n\nIt fell.", "It rose. It fell."),
        ("It rose[1].\n\n[1] Or fell.\n\n[2] It slept.", "It rose. It slept."),
        ("[Sidenote: Flood.] It {12}rose[Pg 13].", "It rose."),
        ("Ph[oe]be went to R[=o]me.", "Phoebe went to Rome."),
        ("[Illustration: Never closed\n\nIt rose.", "[Illustration: Never closed. It rose."),
    ],
)
def test_project_gutenbergs_marks_are_not_spoken(written, spoken):
    assert said(read(f"*** START OF THE PROJECT GUTENBERG EBOOK X ***\n\n{written}").text) == spoken


@pytest.mark.parametrize(
    "contents",
    [
        "CONTENTS\n\n CHAP.  PAGE\n\n  I. THE FERRY    1\n II. AN INN THAT HAD\n     NO ROOM     17\n III. HOME    43",
        "Inhalt\n\nDie Fähre . . . . 3\n\nDer Gasthof . . . . 17\n\nDer Weg . . . . 43",
        "Contents\n\nI. The Ferry\nII. The Inn",
        "Table of Contents\n\nChapter I: The Ferry\n\nChapter II: The Inn",
        "The Ferry ..... 1\nThe Inn ..... 17\nThe Road ..... 43",
    ],
)
def test_a_printed_contents_is_not_spoken(contents):
    body = "CHAPTER I\n\nThe Ferry\n\nUp.\n\nCHAPTER II\n\nThe Inn\n\nOn.\n\nCHAPTER III\n\nThe Road\n\nHome."
    document = read(text := f"Paris, 1909\n\n{contents}\n\n{body}")
    assert (document.text, document.plain_text) == (f"Paris, 1909\n\n{read(body).text}", text)


def test_a_contents_at_the_books_end_is_not_spoken():
    body = "I\n\nDo titulo.\n\nSim.\n\nII\n\nDo livro.\n\nSim.\n\nIII\n\nA denuncia.\n\nFim.\n\n"
    assert read(f"{body}INDICE\n\n Capitulo I  Do titulo\n II  Do livro\n III  A denuncia").text == read(body).text


def test_parts_that_repeat_their_chapters_numbers_are_no_contents():
    book = "".join(f"VOLUME {n}\n\nBOOK I\n\nCHAPTER I\n\nUp.\n\nCHAPTER II\n\nDown.\n\n" for n in (1, 2))
    assert said(read(book).text).lower().count("book one. chapter one. up.") == 2


def test_aozora_bunkos_notation_is_read():
    legend = f"{'-' * 55}\n【テキスト中に現れる記号について】\n《》：ルビ\n{'-' * 55}"
    document = read(
        f"港の朝\n海野一\n\n{legend}\n\n［＃３字下げ］上［＃「上」は中見出し］\n"
        "　古い｜灯台守《とうだいもり》は静か［＃「静か」に傍点］だ。\n［＃改ページ］\n"
        "［＃中見出し］下［＃中見出し終わり］\n"
        "※［＃「てへん＋劣」、第3水準1-84-77］《も》ぐ、※［＃「土へん＋竒」、12-3］《さき》。\n\n底本：「全集」\n入力：某"
    )
    assert (document.title, document.author, titles(document)) == ("港の朝", "海野一", ["港の朝", "上", "下"])
    assert paragraphs(document)[2:] == ["## 上", "古い灯台守は静かだ。", "## 下", "挘ぐ、さき。"]


def test_short_lines_that_make_a_sentence_are_verse():
    assert said(read("As I sweep\nThrough the deep\nWhen the winds blow.").text).count(".") == 1
    assert said(read("Ann Lee\nHigh Street\nLittle Dunmow.").text).count(".") == 3


FOG = "Над рекой стоял туман, и лодки ждали утра."


@pytest.mark.parametrize("shape", ["{}", "<html><p>{}</p>", "1\n00:00:01,000 --> 00:00:02,000\n{}", "epub"])
def test_a_guessed_encoding_is_a_notice_until_it_is_named(shape):
    data = shape.format(FOG).encode("cp1251")
    if shape == "epub":
        data = epub({"a": ""}, parts={"OPS/a": f"<p>{FOG}</p>".encode("cp1251")})
    guessed, named = parse_document(data), parse_document(data, "cp1251")
    assert guessed.text.strip() == named.text.strip() == FOG
    assert [("cp1251" in notice, "--encoding" in notice) for notice in guessed.notices] == [(True, True)]
    assert named.notices == ()


@pytest.mark.parametrize(("numbers", "picked"), [("2-3", [2, 3]), ("4, 1-2,2", [1, 2, 4]), ("3-", [3, 4]), ("-1", [1])])
def test_chapters_are_picked(numbers, picked):
    assert [chapter.number for chapter in read("# A\nB.\n" * 4).pick(numbers)] == picked


@pytest.mark.parametrize("numbers", ["0", "5", "3-2", "2-9", "", "-", "one", "1,,2", "9" * 5000])
def test_a_bad_pick_is_refused(numbers):
    with pytest.raises(InvalidRequest, match=r"from 1 to 4|such as"):
        read("# A\nB.\n" * 4).pick(numbers)


SRT = """1
00:00:01,500 --> 00:00:03,000 X1:10
{\\an8}<i>- Is 2 < 3?</i>
- <font color="red">Yes.</font>

2
00:00:03,000 --> 00:00:04,000
♪ ♪

3
01:00:04.25 --> 01:00:05,000
1984
4
00:00:10,000 --> 00:00:11,000
Late.
"""
VTT = """WEBVTT - A film
Kind: captions

STYLE
::cue { color: red }

intro
00:01.500 --> 00:03.000 align:start
<v.loud Ann Lee>Fish <00:02.000><c.red>&amp;</c> chips</v>

NOTE not
spoken

next
00:03.000 --> 00:04.000
[voice John] <ruby>雨<rt>あめ</rt></ruby>
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_subtitles_are_cues_in_order_of_time(encoding):
    srt, vtt = (parse_document(text.replace("\n", "\r\n").encode(encoding)) for text in (SRT, VTT))
    assert srt.cues == (Cue(1, 1.5, 3, "Is 2 < 3? Yes."), Cue(4, 10, 11, "Late."), Cue(3, 3604.25, 3605, "1984"))
    assert vtt.cues == (Cue(1, 1.5, 3, "Fish & chips", "Ann Lee"), Cue(2, 3, 4, "[voice John] 雨"))
    assert (srt.format, vtt.format, vtt.plain_text) == ("srt", "vtt", "Fish & chips\n\n[voice John] 雨")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SRT.replace("00:00:04,000", "soon"), "Line 7 .* cannot be read"),
        (SRT.replace("00:00:04,000", "00:00:02,000"), "line 7 .* ends before it starts"),
        ("WEBVTT\n", "no cue"),
    ],
)
def test_bad_subtitles_name_the_line(text, message):
    with pytest.raises(InvalidRequest, match=message):
        read(text)
