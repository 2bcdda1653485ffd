"""What subtitles show, and what is said of it."""

import pytest

from nano_tts.documents import parse_document
from tests.text.spoken import pieces


def read(*texts, seconds=2, gap=0):
    times = ("{:02}:{:02}.000".format(*divmod(at, 60)) for n in range(len(texts)) for at in _span(n, seconds, gap))
    return parse_document(
        ("WEBVTT\n\n" + "".join(f"{next(times)} --> {next(times)}\n{text}\n\n" for text in texts)).encode()
    )


def _span(index, seconds, gap):
    return index * (seconds + gap), index * (seconds + gap) + seconds


@pytest.mark.parametrize(
    ("shown", "said"),
    [
        # Rolling captions.
        (
            [" \nwe plant<00:01.000><c> beans</c>", "we plant beans", "we plant beans\nin rows"],
            ["we plant beans in rows"],
        ),
        (["We plant", "We plant beans.", "We plant beans. Go."], ["We plant beans.", "Go."]),
        (["No!", "No!", "No! Stop it."], ["No!", "No!", "No! Stop it."]),
        # Sounds.
        (["[door\nslams]", "(SIGHS) Oh. (a dog barks)", "- [gasps]\n- Who?", "*thunder*", "（拍手）"], ["Oh.", "Who?"]),
        (["so [Music] we dig (laughs) here"], ["so we dig here"]),
        (["Press [Enter] for a[0] (twice).", "(Do not tell.)"], ["Press [Enter] for a[0] (twice).", "(Do not tell.)"]),
        (["The fee", "(ten pounds) is due."], ["The fee (ten pounds) is due."]),
        (["[pause 1s] Oh. [voice Bo]"], ["[pause 1s] Oh. [voice Bo]"]),
        (["\x1b[1;32mDone.\x1b[0m", "\\033[31mOh.\\033[m"], ["Done.", "Oh."]),
        (["[32mDone.[0m", "It is [100m] off."], ["Done.", "It is [100m] off."]),
        # Sentences.
        (["We need:", "eggs."], ["We need: eggs."]),
        (["We went to see", "Mr.", "Hay, and", "I left.", "Yes."], ["We went to see Mr. Hay, and I left.", "Yes."]),
        (["We went to...", "...the shop.", "Well...", "Yes."], ["We went to the shop.", "Well...", "Yes."]),
        (["Good morning", "Sit down"], ["Good morning", "Sit down"]),
        (["Chapter One", "It was late."], ["Chapter One", "It was late."]),
        (["I was going to", "- no, you were not."], ["I was going to", "no, you were not."]),
        (["牛乳を温めて、", "混ぜます。"], ["牛乳を温めて、混ぜます。"]),
        # No labels.
        (
            ["WARNING: hot.", "Remember: go.", "At 5:30 we say: go."],
            ["WARNING: hot.", "Remember: go.", "At 5:30 we say: go."],
        ),
    ],
)
def test_what_is_said(shown, said):
    assert [cue.plain_text for cue in read(*shown).cues] == said


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("[SPEAKER_00]: ", "SPEAKER_00"),
        ("[Speaker 2] ", "Speaker 2"),
        ("Speaker 1: ", "Speaker 1"),
        (">> DR. HAY (on radio):\n", "DR. HAY"),
        ("- Ann Lee: ", "Ann Lee"),
        ("<v Mr. Hay>", "Mr. Hay"),
        ("田中：", "田中"),
    ],
)
def test_a_label_is_not_spoken_but_takes_the_casts_voice(label, name):
    document = read(f"{label}It is", "late.", "BO: So?", f"{label}Go.")
    assert [(cue.speaker, cue.text) for cue in document.cues] == [(name, "It is late."), ("BO", "So?"), (name, "Go.")]
    for cast, voice in (({name: "Ava"}, "Ava"), ({}, None)):
        heard = [(piece.turn and piece.turn.voice, piece.text) for piece in pieces(document.text, cast=cast)]
        assert heard == [(voice, "It is late."), (None, "So?"), (voice, "Go.")]


def test_a_sentence_has_the_time_of_all_its_cues_within_bounds():
    def spans(*texts, **timing):
        return [(round(cue.start_seconds), round(cue.end_seconds), cue.text) for cue in read(*texts, **timing).cues]

    assert spans("We go", "home.") == [(0, 4, "We go home.")]
    assert spans("We go", "home.", gap=5) == [(0, 2, "We go"), (7, 9, "home.")]
    assert spans("a b", "c d", "e f", seconds=8) == [(0, 16, "a b c d"), (16, 24, "e f")]
    assert spans("We go", "home. We go", "out.", seconds=8) == [(0, 11, "We go home."), (11, 24, "We go out.")]
