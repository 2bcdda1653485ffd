"""A document's words are its own: what looks like markup in them hides nothing."""

import html
import re
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts import NanoTTS
from nano_tts.documents import parse_document
from nano_tts.text import Pause, Piece, Planner, TypedPlanner
from tests.documents.files import column, docx, epub, pdf, word_paragraph, xhtml
from tests.fake_engine import FakeEngine
from tests.text.spoken import pieces, plan, said, texts


def as_html(paragraphs):
    return "".join(f"<p>{html.escape(each)}</p>".replace("\n", "<br/>") for each in paragraphs)


def as_docx(paragraphs):
    return docx("".join(word_paragraph(html.escape(each).replace("\n", "</w:t><w:br/><w:t>")) for each in paragraphs))


def as_pdf(paragraphs):
    return pdf([column(re.sub(r"[\\()]", r"\\\g<0>", "\n\n".join(paragraphs)).split("\n"))])


def as_cues(paragraphs):
    cues = (f"00:00:{n:02}.000 --> 00:00:{n:02}.900\n{html.escape(each)}\n\n" for n, each in enumerate(paragraphs))
    return "".join(cues).encode()


WRITERS = {
    "epub": lambda paragraphs: epub({"a": as_html(paragraphs)}),
    "html": lambda paragraphs: xhtml(as_html(paragraphs)).encode(),
    "docx": as_docx,
    "pdf": as_pdf,
    "srt": as_cues,
    "vtt": lambda paragraphs: b"WEBVTT\n\n" + as_cues(paragraphs),
}
every_format = pytest.mark.parametrize("format", WRITERS)


def read(format, *paragraphs):
    document = parse_document(WRITERS[format](paragraphs))
    assert document.format == format
    return document


# Each @ is a word.
MARKUP = [
    *("@", "@.", "<@>", "</@>", "<@ @>", "<@/>", "<!@>", "<?xml @>", '<a href="@">@', "<@ @=@>", "<<@>>", "<|@|>"),
    *("<Reasoning> @", "<think>@", "@</think>", "<script>@", "@</script>", "<!-- @", "@ -->", "\\<@>", "@\\", "@ <3"),
    *("[@](@)", "![@](@)", "[@][@]", "[@]: @.org", "&@;", "*@*", "_@_", "`@`", "``` @", "~~~ @", "| @ |", "$@$"),
    *("# @", "> @", "[x] @", "---\n@: @\n---\n@", "@\n@"),
]
WORDS = [first + second for first in ("bal", "dor", "fen", "gim", "hul", "jas") for second in ("ka", "lo", "mu", "ni")]


@every_format
@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=3).map(" ".join), min_size=1, max_size=4))
def test_no_word_of_the_body_vanishes(format, shapes):
    words = []

    def word(_):
        words.append(WORDS[len(words) % len(WORDS)])
        return words[-1]

    if format in ("srt", "vtt"):  # Brackets that begin a cue hold a speaker or a sound.
        shapes = ["So " + re.sub(r"\n(?=@)", "\nso ", shape) for shape in shapes]
    text = read(format, *(re.sub("@", word, shape) for shape in shapes)).text
    here = pieces(text, language="en")
    sent = [item for item in TypedPlanner().plan(text) if isinstance(item, Piece)]
    heard = {
        "spoken": [piece.text for piece in here],
        "captioned": [piece.source for piece in here],
        "spoken as it arrives": texts(iter(text), language="en"),
        "spoken by another server": [spoken for piece in sent for spoken in texts(piece.text, language="en")],
    }
    for way, parts in heard.items():
        assert re.findall("|".join(WORDS), " ".join(parts)) == words, way


@every_format
def test_a_paragraph_that_opens_like_a_models_reasoning_is_spoken(format):
    document = read(format, "A skill appeared.", "<Reasoning> You see a door.", "<think> It is cold.", "We went in.")
    assert said(document.text) == "A skill appeared. Reasoning You see a door. think It is cold. We went in."
    assert all(isinstance(item, Piece | Pause) for item in plan(document.text))


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("He cast <Fire and Ice> at once.", "He cast Fire and Ice at once."),
        ("It said <Level 3: Thief>, in red.", "It said Level three: Thief, in red."),
        ("*Sigh.* Oh, f**** it, _really_.", "Sigh. Oh, f it, really."),
        ("Type `ls` in my_folder.", "Type ls in my folder."),
        ("# 1 fan of C#.", "number one fan of C sharp."),
        ("+ 5 Strength.", "plus five Strength."),
        ("If x<y, then 3*4 is more.", "If x is less than y, then three times four is more."),
        ("See [the map](page two).", "See [the map] (page two)."),
        ("[Thief](rare) was his.", "[Thief] (rare) was his."),
        ("Write &lt; for it.", "Write and lt; for it."),
        ("Mail <ann_b@example.com>.", "Mail ann underscore b at example dot com."),
    ],
)
@pytest.mark.parametrize("format", ["epub", "vtt"])
def test_captions_keep_the_marks_that_speech_drops(format, written, spoken):
    document = read(format, written)
    assert document.plain_text.strip() == written
    assert said(document.text) == spoken
    for planner in (Planner(), TypedPlanner()):
        assert " ".join(item.source for item in planner.plan(document.text) if isinstance(item, Piece)) == written


def test_full_width_marks_are_no_markup_either():
    assert said(read("html", "～～～ 終章", "［剣］［盾］を得た。").text) == '終章。 "剣" "盾"を得た。'


def test_another_server_gets_no_backslashes_and_nothing_to_hide():
    (piece,) = TypedPlanner().plan(read("epub", "<Reasoning> It is *so*. <!-- Yes.").text)
    assert piece.text.split() == ["Reasoning", "It", "is", "*so*.", "Yes."]


@every_format
def test_our_tags_and_cast_labels_still_count(format):
    script = ["SPEAKER_1: One.", "**Bo:** Two. [pause 2s]", "[voice my_own] Three.", '<voice name="a_b">Four.</voice>']
    items = list(plan(read(format, *script, '<break time="3s"/> Five.').text, cast={"SPEAKER_1": "Ann", "Bo": "Bob"}))
    turns = [(item.turn.voice, item.text) for item in items if isinstance(item, Piece)]
    assert turns == [("Ann", "One."), ("Bob", "Two."), ("my_own", "Three."), ("a_b", "Four."), ("my_own", "Five.")]
    assert [item.seconds for item in items if isinstance(item, Pause) and item.explicit] == [2, 3]


def test_a_heading_keeps_its_own_marks_and_a_paragraph_cannot_become_one():
    document = parse_document(xhtml("<h1>&lt;Style&gt; *</h1><p>One.</p><p># Two.</p>").encode())
    assert document.chapters[0].title == "<Style> *"
    heard = [item.text if isinstance(item, Piece) else item.seconds for item in plan(document.text)]
    assert heard == ["Style.", 1, "One.", 0.6, "Two."]


def test_prose_has_no_escapes():
    prose = "“Stop!” said Mr. Hay—twice [1][2] (so he's told). It's #5, at $3 & 2 + 2 < 5 > 4, ~6 km; C:\\Users."
    assert read("epub", prose).text.strip() == prose


def test_words_in_angle_brackets_are_no_styling_in_subtitles():
    document = parse_document(b'1\n00:00:01,000 --> 00:00:02,000\n<i><I see you></i> <b class="a">now</b>')
    assert (document.cues[0].plain_text, said(document.text)) == ("<I see you> now", "I see you now")


@pytest.mark.parametrize("format", ["epub", "vtt"])
def test_a_narration_speaks_captions_and_retakes_the_words_as_written(format, tmp_path):
    written = ["A new skill came up.", "<Reasoning> sees the *locked* door.", "The water was very cold."]
    source, engine = WRITERS[format](written), FakeEngine()
    with NanoTTS(engine=engine) as tts:
        narrate = partial(tts.narrate, source, tmp_path / "book.wav", subtitles="vtt", cache=tmp_path / "cache")
        narrate()
        assert sorted(engine.said) == [written[0], "Reasoning sees the locked door.", written[2]]
        assert html.escape(written[1]) in (tmp_path / "book.vtt").read_text("utf-8")
        narrate(retake="<Reasoning> sees")
        assert engine.said[3:] == ["Reasoning sees the locked door."]
        narrate(normalize_text=False)
        assert written[1] in " ".join(engine.said[4:])
