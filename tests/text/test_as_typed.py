import pytest

from nano_tts import InvalidRequest
from nano_tts.text import Pause, plan_as_typed

TEXT = "It costs **$5**. Thanks!"


def spoken(segments):
    return [segment.seconds if isinstance(segment, Pause) else segment.text for segment in segments]


def test_a_whole_text_is_one_piece():
    assert spoken(plan_as_typed(TEXT)) == [TEXT]


def test_sentences_that_go_one_by_one_have_a_pause_between_them():
    expected = ["It costs **$5**.", 0.4, "Thanks!"]
    assert spoken(plan_as_typed(TEXT, pack=False)) == spoken(plan_as_typed(iter(TEXT))) == expected


def test_nothing_to_say_is_an_error():
    with pytest.raises(InvalidRequest, match="nothing to say"):
        list(plan_as_typed(" ... "))
