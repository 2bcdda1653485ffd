"""Who speaks each piece, by labels, tags and a cast."""

import pytest

from nano_tts.text import OWN_VOICE, Piece, TypedPlanner, speakers_in
from tests.text.spoken import pieces

CAST = {"Alice": "Linda", "Bob": "John", "Host_1": "Cori"}


def heard(text, cast=CAST):
    """The same whole, letter by letter, and for another server."""
    whole, streamed = (
        [(piece.turn and piece.turn.voice, piece.text) for piece in pieces(each, cast=cast, pack=False)]
        for each in (text, iter(text))
    )
    assert whole == streamed
    typed = [item for item in TypedPlanner(cast=cast, pack=False).plan(text) if isinstance(item, Piece)]
    assert [piece.turn and piece.turn.voice for piece in typed] == [voice for voice, _ in whole]
    return whole


@pytest.mark.parametrize(
    "label",
    [
        *("\tAlice: ", "- Alice: ", "[00:01] Alice: ", "1:02:03 - Alice: ", "Alice\xa0: ", "**Alice:** ", "Alice:"),
        *("Alice (whispering): ", "Alice \\(whispering): ", "**Alice** *(to Bob)*: ", "Alice [off]: ", "<v Alice>"),
    ],
)
def test_a_label_in_any_dress_is_found_and_is_not_spoken(label):
    text = f"Bob: Well?\n{label}10 minutes.\nHost_1: Good."
    assert heard(text) == [("John", "Well?"), ("Linda", "ten minutes."), ("Cori", "Good.")]
    assert speakers_in(text) == {"Bob": 1, "Alice": 1, "Host_1": 1}


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    ("line", "said"), [("She left.", "She left."), ("Narrator: She left.", "She left."), ("Eve: Go.", "Eve: Go.")]
)
def test_what_follows_a_labelled_line_is_the_narrators(gap, line, said):
    text = f"Alice: Hello.{gap}{line}{gap}Bob: Wait."
    assert heard(text) == [("Linda", "Hello."), (None, said), ("John", "Wait.")]
    assert heard(f"[voice Ava]\n{text}")[1][0] == (None if line.startswith("Narrator") else "Ava")


@pytest.mark.parametrize("speech", ["Alice: It is\nlate.\nGo home.", "Alice:\nIt is late.\nGo home."])
def test_a_wrapped_speech_and_one_under_its_label_last_to_the_end_of_the_paragraph(speech):
    assert heard(f"{speech}\n\nShe left.") == [("Linda", "It is late."), ("Linda", "Go home."), (None, "She left.")]


def test_a_tag_may_name_a_member_of_the_cast():
    text = '<voice name="alice">“Go,”</voice> she said. <voice name="?">“Why?”</voice> [voice Bob] No.'
    assert [voice for voice, _ in heard(text)] == ["Linda", None, None, "John"]
    assert [voice for voice, _ in heard(text, CAST | {"?": "Ava", "Bob": OWN_VOICE})] == ["Linda", None, "Ava", None]
    assert pieces(text, cast=CAST)[0].turn.speaker == "Alice"


def test_a_turkish_name_is_a_label():
    assert heard("İpek: Hello.", {"İpek": "Cori"}) == [("Cori", "Hello.")]


def test_a_cast_holds_without_normalising():
    spoken = pieces("\tAlice\xa0: It is $5.\nBob: No.", cast=CAST, normalize=False)
    assert [(piece.turn.voice, piece.text) for piece in spoken] == [("Linda", "It is $5."), ("John", "No.")]


def test_a_character_may_have_the_name_of_anothers_voice():
    text = '<voice name="John">One.</voice> [voice John] Two.'
    assert heard(text, {"John": "Adam", "Bob": "John"}) == [("Adam", "One."), ("John", "Two.")]


def test_only_what_could_be_cast_is_listed():
    prose = "Note: it is hot.\nWarning: very.\nHe said: go.\nhttps://a.org\nJohn 3:16 is\nas follows: a\nb\nc\nd\ne"
    assert speakers_in(prose) == {}
    tagged = '<voice name="Holmes">A.</voice> [voice john] B. <voice name="holmes">C.</voice> `[voice X]`'
    assert speakers_in(tagged, voices=["John"]) == {"Holmes": 2}
    assert speakers_in("他说：“走吧。”\n小明：你好") == {"小明": 1}
    assert speakers_in("user: hi\nassistant: hello") == {"user": 1, "assistant": 1}
