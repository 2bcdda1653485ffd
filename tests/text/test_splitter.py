from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.text import Planner, sentences
from tests.text.spoken import cut, plan, quick

PARTS = [
    *("Hello", "Привет", "été", "the", "The", "Dr.", "U.S.", "No.", "etc."),
    *("3", "14", "你好", "と", "a.com", "🎉", "\u200b", "ﬁ"),
    *(" ", " ", " ", "\n", "\r\n", "- ", "# ", "1. ", "```", "**", "[pause 1.5s]", '<break time="1s"/>'),
    *'.,!?。，"「」()[]|…',
]
messy_text = st.lists(st.sampled_from(PARTS), max_size=40).map("".join)


def split(chunks, granularity="sentence"):
    return [sentence.text for sentence in sentences(chunks, granularity)]


def certain(text, granularity="sentence"):
    """The sentences that come out before any more is written."""
    return [sentence.text for sentence in takewhile(bool, sentences([text, None], granularity))]


@pytest.mark.parametrize(
    "expected",
    [
        ["Pi is 3.14.", "Read Roe v. Wade.", "See example.com/a.b now!", "Why?"],
        ["Dr. Lee met Mr. J. R. Cole at 3.30 p.m. in St. Louis.", "It was 5 p.m.", "Then he left."],
        ["The U.S. Army is in the U.S.", "It is on Main St.", "See No. 5, Fig. 2, etc. and go.", "No.", "Yes."],
        ['"Stop!" she said.', '"Why?"', "Well... maybe...", "**Fine.**", "(Really.)", "Yes"],
        ["One.", "[pause 1.5s] Two.", '<break time="500ms"/> Three [pause: 1s] four.'],
        ["Τι κάνεις;", "Καλά.", "كيف حالك؟", "ठीक है।", "So; it goes"],
    ],
)
def test_sentences_come_back_as_typed(expected):
    assert split([" ".join(expected)]) == expected


def test_chinese_and_japanese_need_no_spaces():
    expected = ["你好。", "他说：“来了！”", "“好。”", "真的?", "「はい。」と言った。", "价格是3.5元"]
    assert split(["".join(expected)]) == expected


@pytest.mark.parametrize(
    "text", ["Hello there. ", "Really? ", "It is 3. ", "你好。", "“你好！”", "# Title\n", "Hi\n\n"]
)
def test_a_finished_sentence_does_not_wait(text):
    assert certain(text) == [text.strip()]


@pytest.mark.parametrize("text", ["It is 3.", "Ask Dr. ", "1. ", "at 5 p.m. ", "“你好。", "wrapped\n", "[pause 1."])
def test_a_sentence_that_may_go_on_waits(text):
    assert certain(text) == []


def test_parts_with_nothing_to_say_are_not_returned():
    text = "Hi! 🎉\n\n---\n```python\nrun\n```\n[pause 1s]\n\nBye. 👍 [pause 2s]"
    assert split([text]) == ["Hi!", "run", "[pause 1s]\n\nBye.", "👍 [pause 2s]"]


def test_clauses_are_not_cut_inside_numbers():
    assert split(["Well, on May 5, 2024, it cost 1,000; fine. 好，走吧"], "clause") == [
        *("Well,", "on May 5, 2024,", "it cost 1,000;", "fine.", "好，", "走吧")
    ]


def test_none_holds_everything():
    assert certain("One. Two. ", "none") == []
    assert split(["One. Two. "], "none") == ["One. Two."]
    assert split(["🎉"], "none") == []


@pytest.mark.parametrize("unit", ["word ", "字", "7", "7 ", "ก", "[a "])
def test_text_with_no_punctuation_is_not_held_for_ever(unit):
    assert certain(unit * 2000)
    assert "".join(split([unit * 2000])).replace(" ", "") == unit.strip() * 2000


@quick
@given(messy_text, st.lists(st.integers(0)), st.sampled_from(["sentence", "clause", "none"]))
def test_cutting_never_changes_the_sentences(text, positions, granularity):
    assert split(cut(text, positions), granularity) == split(text, granularity) == split([text], granularity)


@quick
@given(messy_text, st.lists(st.integers(0)))
def test_cutting_never_changes_a_plan(text, positions):
    text = "Go " + text
    assert list(plan(cut(text, positions))) == list(plan([text]))


@quick
@given(messy_text, st.sampled_from(["sentence", "clause", "none"]))
def test_every_sentence_can_be_planned_in_turn(text, granularity):
    planner = Planner()
    assert all(list(planner.plan_sentence(sentence)) for sentence in sentences([text], granularity))
