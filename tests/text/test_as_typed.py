import pytest

from nano_tts import InvalidRequest
from nano_tts.text import Pause, Piece, Planner, TypedPlanner

TEXT = "It costs **$5**. Thanks!"


def plan_as_typed(text, **options):
    return TypedPlanner(**options).plan(text)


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


def test_each_turn_is_a_piece_without_its_label():
    pieces = list(plan_as_typed("Ann: It is **$5**.\nBo: No. [voice Cori] Yes.", cast={"Ann": "Linda", "Bo": "John"}))
    assert spoken(pieces) == ["It is **$5**.", 0.4, "No.", 0.4, "Yes."]
    assert [piece.turn.voice for piece in pieces[::2]] == ["Linda", "John", "Cori"]


def test_paragraphs_and_a_last_tag_are_heard_between_sentences_that_go_one_by_one():
    assert spoken(plan_as_typed(iter("One.\n\nTwo. [pause 2s]"))) == ["One.", 0.6, "Two.", 2]


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("planner", [Planner, TypedPlanner])
def test_a_cast_holds_with_or_without_normalising_and_a_blank_line_ends_a_turn(planner, normalize):
    text = "Alice:\nIt is late.\nGo home.\n\nShe left."
    planned = planner(cast={"Alice": "Linda"}, normalize=normalize, pack=False).plan(text)
    pieces = [(item.turn and item.turn.voice, item.text) for item in planned if isinstance(item, Piece)]
    assert pieces == [("Linda", "It is late."), ("Linda", "Go home."), (None, "She left.")]


def test_pronunciations_hold_without_normalising():
    (piece,) = Planner(pronunciations={"SQL": "sequel"}, normalize=False).plan("**5** of SQL")
    assert (piece.text, piece.source) == ("**5** of sequel", "**5** of SQL")
