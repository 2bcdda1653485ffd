"""Who speaks, and in which voice. The passages were written for these tests."""

import re

import pytest

from nano_tts import InvalidRequest
from nano_tts.casting import characters_in
from nano_tts.documents import parse_document
from nano_tts.voices import VoiceLibrary
from tests.casting.test_quotations import cast
from tests.text.spoken import pieces


@pytest.fixture
def voices(home):
    return VoiceLibrary().list()


@pytest.mark.parametrize(
    ("text", "speakers"),
    [
        ("“Go,” said Tamsin. | “No,” Orrin replied. | “Why not?” | “It rains.”", "Tamsin Orrin Tamsin Orrin"),
        ("Mary met John at the gate. | “Late,” she said. | “I know,” he said, “but come.”", "Mary John John"),
        ("“Sit,” said Mary. | John shook his head. “I will stand.” | Peter came in. “Tea?”", "Mary John Peter"),
        ("Mary turned to John and said: | “It began in May. | “It ended in June.”", "Mary Mary"),
        ("Mary, John and Peter sat. | “Well, Peter?” asked Mary. | “Not I.” | “Then John must.”", "Mary Peter Mary"),
        ("“Who is it?” I asked. | “My name is Edith Vane.” | “Come in,” I said.", "I Edith_Vane I"),
        ("“No room,” said the landlord. | “Not one?” asked Mary. | “None.”", "The_landlord Mary The_landlord"),
        ("“Go,” Kai snaps. | Zara frowns, and I see Zara sit. “No.” | “Now,” comes Kai’s voice.", "Kai Zara Kai"),
        (
            "The old man sat down. | “Wine,” said the old man. | “Here,” said Mary. | “More,” said the old man.",
            "The_old_man Mary The_old_man",
        ),
        ("Mary, Anne and Jane stood in the yard. | “Look!” | “Where?” someone asked.", "? ?"),
        ("Mary sat with Anne. | “Who is there?” | “Open,” said a man.", "? ?"),
    ],
)
def test_speakers_are_named_unless_in_doubt(text, speakers):
    found = re.findall('<voice name="(.+?)">', cast(text.replace(" | ", "\n\n")).document.text)
    assert found == [name.replace("_", " ") for name in speakers.split()]


STORY = """Mr. Tobias Quill came in, and he shook his hat. Mrs. Quill and Ysolde Quill had waited for him since noon.

“You are late, Tobias,” said Mrs. Quill.

“The ferry sank,” said Quill. “Did you not hear of it, Wren?”

“I heard,” I said.

“You knew, Wren?” asked Ysolde, and she put down her book.

“Hush,” said Mr. Quill.

They all went down to Llanfyllin the next day, where a great crowd stood about on the quay in the rain, and nobody knew
what was to be done, and carts went by with ropes and lanterns until the evening came on and the tide turned at last.

“There it is!”
"""


def test_names_are_joined_and_the_cast_follows_gender(voices):
    casting, genders = cast(STORY, voices), {voice.name: voice.gender for voice in voices if voice.language == "en"}
    found = {each.name: (each.gender, {*each.aliases}, len(each.lines)) for each in casting.characters}
    assert found == {
        "Mr. Quill": ("male", {"Quill", "Mr. Tobias Quill", "Tobias"}, 3),
        "Mrs. Quill": ("female", set(), 1),
        "Ysolde": ("female", {"Ysolde Quill"}, 1),
        "I": (None, {"Wren"}, 1),
        "?": (None, set(), 1),
    }
    script = parse_document(casting.script().encode())
    assert [genders[script.cast[name]] for name in ("Mr. Quill", "Mrs. Quill", "Ysolde")] == [
        "male",
        "female",
        "female",
    ]
    assert len({script.voice, *script.cast.values()}) == 5
    assert [piece.turn for piece in pieces(script.text, cast=script.cast) if "I heard" in piece.text] == [None]
    assert {"Quill", "Llanfyllin", "Ysolde"} <= set(casting.unusual_names)
    assert "\n  Llanfyllin:\n" in casting.script()


def test_with_three_voices_the_narrator_is_apart_from_the_main_character_and_the_unknown(home):
    bundled = VoiceLibrary().bundled()
    document = cast(STORY, bundled).document
    assert (document.voice, document.cast["Ysolde"], document.cast["?"]) == ("Linda", "Cori", "John")
    his = STORY.replace("Wren", "Mr. Wren")
    document = cast(his, bundled).document
    assert (document.voice, document.cast["Mr. Quill"]) == ("Linda", "John")
    assert '<voice name="I">“I heard' in document.text  # And not the story's other Mr.
    document = cast("“Come,” said Ysolde.\n\n" * 3 + f"# Two\n\n{his}", bundled).document
    assert (document.voice, {document.cast["Ysolde"], document.cast["?"]}) == ("John", {"Linda", "Cori"})


def test_one_whose_lines_are_all_hidden_is_still_cast(voices):
    text = '“Go <think>,” said Mary. “No,” said Peter. </think>\n\n<voice name="Ann"></voice>'
    document = cast(text, voices).document
    assert set(re.findall('<voice name="(.+?)">', document.text)) <= set(document.cast)


def test_minor_characters_share_voices_within_a_requests_limits(voices):
    names = [
        f"Mr. {first}{second}ro"
        for first in "BCDFGHJKLMNP"
        for second in ("a", "e", "i", "o", "u", "ai", "ei", "oi", "ou", "au")
    ]
    casting = cast(
        "\n\n".join(f"# {name}\n\n“Yes,” said Adam.\n\n“No,” said {name}." for name in names),
        voices,
        cast={"adam": "Nathan"},
    )
    given = dict(casting.document.cast)
    assert (len(given), given.pop("adam")) == (99, "Nathan")
    assert "Nathan" not in given.values()


def test_casting_a_script_again_keeps_its_edits(voices):
    edited = (
        cast(STORY, voices).script().replace('"?">“There', '"Ysolde">“There').replace("Llanfyllin:", "Llanfyllin: x")
    )
    script, again = parse_document(edited.encode()), cast(edited, voices[-3:]).document
    assert (again.text, again.voice, again.cast, again.pronunciations) == (
        script.text,
        script.voice,
        script.cast,
        {"Llanfyllin": "x"},
    )
    assert [line.text for each in characters_in(script) if each.name == "Ysolde" for line in each.lines][
        -1
    ] == '"There it is!"'


@pytest.mark.parametrize("label", ["{}: ", "{}. ", "_{}_ (aside). ", "{}.\n"])
def test_a_play_takes_a_cast(voices, label):
    speeches = [
        ("NORA", "Go “now.”"),
        ("PIET", "No."),
        (None, "Piet takes his hat."),
        ("NORA", "Go."),
        ("PIET", "Yes."),
    ]
    script = cast("\n\n".join(label.format(name) * bool(name) + words for name, words in speeches), voices).script()
    document, genders = parse_document(script.encode()), {voice.name: voice.gender for voice in voices}
    heard = [
        piece.turn and (piece.turn.speaker, genders[piece.turn.voice])
        for piece in pieces(document.text, cast=document.cast)
    ]
    assert heard == [name and (name, "female" if name == "NORA" else "male") for name, _ in speeches]


def test_in_another_language_speech_has_one_voice_apart_from_the_narrators(voices):
    document = cast("他说：“你好，我们走吧。”她没有回答。", voices).document
    assert {document.voice, document.cast["?"]} < {voice.name for voice in voices if voice.language == "zh"}
    assert document.voice != document.cast["?"]


def test_subtitles_are_refused():
    with pytest.raises(InvalidRequest, match="no script"):
        cast("1\n00:00:01,000 --> 00:00:02,000\nHello.\n")
