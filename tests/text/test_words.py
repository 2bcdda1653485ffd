from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.text import Planner
from nano_tts.text.normalizing.words import spoken_spans, word_spans


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It cost $5.50 3 times.", "It=It|cost=cost|$5.50=five dollars and fifty cents|3=three|times.=times"),
        ("Dr. Lee & co said—twice.", "Dr.=Doctor|Lee=Lee|&=and|co=co|said—=said|twice.=twice"),
        ("Use SQL — or not.", "Use=Use|SQL —=sequel server|or=or|not.=not"),
        ("Only $5 million left.", "Only=Only|$5=five million|million=dollars|left.=left"),
        ("我用iPhone 15花了5999元。", "我=我|用=用|iPhone=iPhone|15=十五|花=花|了=了|5999=五千九百九十九|元。=元"),
        ("「今は」ちょっと。", "「今=今|は」=は|ちょっ=ちょっ|と。=と"),
    ],
)
def test_each_typed_word_is_matched_with_what_is_said_for_it(text, expected):
    (piece,) = Planner(pronunciations={"SQL": "sequel server"}).plan(text)
    spans = spoken_spans(piece.source, piece.text, piece.language)
    assert "|".join(f"{word}={piece.text[start:end]}" for word, (start, end) in spans) == expected


TEXTS = st.text('ab 5$好ょ,。"(—', max_size=30)


@given(TEXTS, TEXTS)
def test_words_keep_their_order_and_lose_only_spaces(typed, spoken):
    spans = spoken_spans(typed, spoken, "en")
    assert all(first <= second for first, second in pairwise(at for _, span in spans for at in span))
    if word_spans(typed):
        assert "".join(word for word, _ in spans).replace(" ", "") == typed.replace(" ", "")
