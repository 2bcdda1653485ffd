import json
import re
from itertools import pairwise
from string import ascii_lowercase

from hypothesis import given
from hypothesis import strategies as st

from nano_tts.captions import Captions, cues
from nano_tts.speech import SpokenPiece, Word

LONG = (
    "When the rain finally stopped, the children ran down to the river, where their father was waiting with a small "
    "wooden boat. Together they spent the afternoon with Dr. Lee under the old stone bridge."
)


def rendered(format, *pieces):
    captions = Captions()
    for piece in pieces:
        captions.add(piece)
    return captions.render(format)


def test_a_long_piece_is_parted_at_its_commas_and_full_stops():
    assert [cue.lines for cue in cues(SpokenPiece(LONG, None, 0, 12))] == [
        ("When the rain finally stopped,", "the children ran down to the river,"),
        ("where their father was waiting", "with a small wooden boat."),
        ("Together they spent the afternoon", "with Dr. Lee under the old stone bridge."),
    ]


def test_word_times_place_the_cues():
    words = (Word("Wait.", 1.2, 1.6), Word("Now", 9.0, 9.3), Word("go.", 9.3, 9.9))
    srt = rendered("srt", SpokenPiece("Wait. Now go.", None, 1, 10, words))
    assert srt == "1\n00:00:01,200 --> 00:00:02,100\nWait.\n\n2\n00:00:09,000 --> 00:00:10,000\nNow go.\n\n"


def test_chinese_lines_are_half_as_long_and_gain_no_spaces():
    text = "雨终于停了，孩子们跑到河边，他们的父亲正带着一条小木船在那里等着，大家用iPhone 15拍了一下午的照片。"
    lines = [line for cue in cues(SpokenPiece(text, None, 0, 11)) for line in cue.lines]
    assert "".join(lines) == text
    assert all(len(re.sub("[ -~]", "", line)) <= 21 for line in lines)
    assert all(line[-1] in "，。" for line in lines)


def test_words_as_json():
    piece = SpokenPiece("好 $5", None, 0, 2, (Word("好", 0.1, 0.4), Word("$5", 0.5, 1.25)))
    assert json.loads(rendered("json", piece.shifted(60))) == {
        "words": [
            {"word": "好", "start_ms": 60_100, "end_ms": 60_400},
            {"word": "$5", "start_ms": 60_500, "end_ms": 61_250},
        ]
    }
    assert json.loads(rendered("json")) == {"words": []}


@st.composite
def word(draw):
    letters = draw(st.text(ascii_lowercase + "好5", min_size=1, max_size=20)) * draw(st.integers(1, 3))
    return draw(st.sampled_from(["", '"'])) + letters + draw(st.sampled_from(["", ",", ".", " —", ", —", ". —"]))


@given(st.lists(word(), min_size=1), st.floats(0.1, 100))
def test_any_text_fits_and_none_is_lost(words, seconds):
    found = cues(SpokenPiece(" ".join(words), None, 3, 3 + seconds))
    assert "".join(line for cue in found for line in cue.lines).replace(" ", "") == "".join(words).replace(" ", "")
    assert all(len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 for cue in found)
    assert all(3 <= cue.start < cue.end <= min(cue.start + 7, 3 + seconds) + 1e-9 for cue in found)
    assert all(cue.end <= following.start for cue, following in pairwise(found))
