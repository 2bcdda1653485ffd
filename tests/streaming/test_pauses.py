"""`sentence_pause` and `paragraph_pause`."""

import pytest

from nano_tts import InvalidRequest
from nano_tts.text import Gaps, Pause, TypedPlanner

TEXT = (
    "# Title\n\nThis is the first one. Yes. This is the third one.\n\nHere is a new paragraph. [pause 2s] And its end."
)


def pauses(stream):
    return [round(len(chunk.samples) / chunk.sample_rate, 3) for chunk in stream if chunk.is_pause]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"sentence_pause": 0.5}, [1.0, 0.5, 0.5, 0.6, 2.0]),
        ({"sentence_pause": 0.8, "speed": 2}, [0.5, 0.8, 0.8, 0.8, 2.0]),
        ({"sentence_pause": 0, "paragraph_pause": 1.2}, [1.2, 1.2, 2.0]),
        ({"sentence_pause": 0.5, "paragraph_pause": 0.1}, [1.0, 0.5, 0.5, 0.1, 2.0]),
    ],
)
def test_each_sentence_and_paragraph_has_the_pause_that_was_asked_for(tts, options, expected):
    assert pauses(tts.stream(TEXT, **options)) == pauses(tts.stream(iter(TEXT), **options)) == expected


def test_a_paragraph_pause_changes_no_piece(tts):
    assert tts.prepare(TEXT, paragraph_pause=3) == tts.prepare(TEXT)
    assert pauses(tts.stream(TEXT, paragraph_pause=3)) == [3, 3, 2]


def test_a_sentence_that_goes_on_in_another_piece_or_voice_gets_none(tts):
    text = '<voice name="John">“Stop!”</voice> she said, ' + "and on it went, " * 20 + "to the end. Next."
    *within, between = pauses(tts.stream(text, sentence_pause=3))
    assert (len(within) > 1, max(within) < 1, between) == (True, True, 3)


def test_a_sentence_gets_it_however_it_begins(tts):
    text = 'It is "done." 3 are left. $5 each. iPhones cost more.\n- one\n- two'
    assert pauses(tts.stream(text, sentence_pause=2)) == [2] * 5


def test_text_for_another_server_gets_them_too():
    planned = TypedPlanner(pack=False, gaps=Gaps(0.5, 2)).plan("“One.” Two.\n\nThree.")
    assert [item.seconds for item in planned if isinstance(item, Pause)] == [0.5, 2]


@pytest.mark.parametrize(
    "options", [{"sentence_pause": -1}, {"paragraph_pause": 31}, {"paragraph_pause": 1, "normalize_text": False}]
)
def test_an_impossible_pause_is_named(tts, options):
    with pytest.raises(InvalidRequest) as caught:
        tts.stream("Hello.", **options)
    assert caught.value.param == next(iter(options))


def test_changing_a_pause_speaks_no_book_again(tts, home, roomy_disk, tmp_path, monkeypatch):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))
    book, output = b"This is the first one. This is the second one.\n\nAnd this is the third one.", tmp_path / "out.wav"
    first = tts.narrate(book, output, sentence_pause=0.5)
    for options, added in (({"sentence_pause": 0.2}, -0.3), ({"sentence_pause": 0.5, "paragraph_pause": 2}, 1.4)):
        again = tts.narrate(book, output, **options)
        assert (again.pieces_spoken, again.notices) == (0, [])
        assert again.seconds - first.seconds == pytest.approx(added)
