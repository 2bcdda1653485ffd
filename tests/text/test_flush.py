"""Ending a sentence without waiting to see what follows."""

from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.text import FLUSH, Flush, Piece, Planner, TypedPlanner, sentences
from nano_tts.text.splitting.splitter import stretches

IDLE = Flush.IF_COMPLETE


def ready(*parts, granularity="sentence"):
    """The sentences that do not wait for more text."""
    return [sentence.text for sentence in takewhile(bool, sentences([*parts, None], granularity))]


@pytest.mark.parametrize(
    "text",
    [
        "Let me check that for you.",
        "Is that all?",
        "Let me see...",
        'She said "wait!"',
        "**One moment.**",
        "No.",
        "I can't.",
        "We open at 9 a.m.",
        "That is $5 today.",
        "Is it 3?",
        "「少々お待ちください。」",
        "Un momento, por favor.",
        '<voice name="John">Let me check.</voice>',
        "Let me check.[pause 1s]",
        "`Let me check.`",
    ],
)
def test_an_idle_writers_complete_sentence_is_ready(text):
    assert (ready(text), ready(text, IDLE), ready(*text, IDLE, IDLE)) == ([], [text], [text])
    assert ready(text, IDLE, granularity="none") == []


@pytest.mark.parametrize(
    "text", ["Pi is 3.", "It costs $3.", "Ask Dr.", "Ask J.", "See Fig.", "Fruit, e.g.", "Well,", "I", "See [the note."]
)
def test_anything_else_waits_for_a_flush(text):
    assert ready(text, IDLE) == []
    assert ready(text, FLUSH) == ready(text, FLUSH, granularity="none") == [text]


@pytest.mark.parametrize(
    "text",
    [
        "It was ~~Wrong. Very.~~ right.",
        'See <a title="Hi. There">this</a>. <sub alias="World Wide">Www. x</sub> <!-- No. --> And $$n! = 3.$$ too.',
        "---\ntitle: Hello.\n---\nTake bus No. 5.[1] Ask Dr. Lee for 3.14.",
        '<voice name="John">Stop it.</voice> She left.[pause 1s] 他说：“你好。”然后走了。',
    ],
)
def test_going_idle_anywhere_changes_no_word_and_no_voice(text):
    def words(*parts):
        pieces = [item for item in Planner().plan(parts) if isinstance(item, Piece)]
        return [(letter, piece.turn) for piece in pieces for letter in piece.text.lower() if letter.isalpha()]

    expected = words(text)
    for at in range(len(text)):
        assert words(text[:at], IDLE, text[at:]) == expected, text[:at]


def test_a_sentence_that_ends_with_its_voice_tag_is_ready_when_the_next_begins():
    assert ready('<voice name="A">Hi.</voice> <voice name="B">Hel') == ['<voice name="A">Hi.</voice>']


@pytest.mark.parametrize("flush", Flush)
@pytest.mark.parametrize("planner", [Planner, TypedPlanner])
def test_a_models_thoughts_stay_unspoken(flush, planner):
    parts = ["One moment.<think>A secret.", flush, None, " Another.</think> Done."]
    planned = [item and item.text for item in planner().plan(parts) if isinstance(item, Piece | None)]
    assert planned == ["One moment.", None, "Done."]


WORDS = ["Yes", "<think>", "</think>", "<b", "[pause", "好。", "~~", *'. 3\n$]`\\"🎉']


@given(st.lists(st.sampled_from([*WORDS, *Flush, *Flush]), max_size=14))
def test_no_flush_loses_or_repeats_any_text(parts):
    assert "".join(each.text for each in stretches(parts)) == "".join(part for part in parts if isinstance(part, str))
    for planner in (Planner(), TypedPlanner(), Planner(normalize=False)):
        assert any(isinstance(item, Piece) for item in list(planner.plan(["Hello. ", *parts])))
