from pathlib import Path

import numpy as np
import pytest

from nano_tts import InvalidRequest
from tests.cli.tools import names, samples

ONE_SECOND = {"max_new_frames": 13, "seed": 1}  # 1.04 s


def srt(*cues):
    times = "00:00:{:06.3f} --> 00:00:{:06.3f}"
    return "".join(
        f"{number}\n{times.format(start, end).replace('.', ',')}\n{text}\n\n"
        for number, (start, end, text) in enumerate(cues, start=1)
    )


def sounding(path="out.wav"):
    """When each stretch of sound begins and ends."""
    at = np.flatnonzero(samples(path).any(axis=1)) / 48_000
    gaps = np.flatnonzero(np.diff(at) > 0.05)
    return np.column_stack([at[[0, *(gaps + 1)]], at[[*gaps, -1]]])


def test_each_cue_starts_at_its_time_and_a_long_one_is_sped_up_to_fit(narrate):
    cues = srt((0.5, 2, "<i>It rose.</i>"), (3, 3.9, "It fell."), (5, 8, "{\\an8}It slept."))
    narration = narrate(cues, subtitles="vtt", **ONE_SECOND)
    assert narration.said == ["It fell.", "It rose.", "It slept."]
    assert sounding() == pytest.approx(np.array([[0.5, 1.54], [3, 3.9], [5, 6.04]]), abs=0.01)
    assert narration.seconds == 8
    assert not any("over" in notice for notice in narration.notices)
    assert "00:00:03.000 --> 00:00:03.900\nIt fell." in Path("out.vtt").read_text()
    assert narrate(cues.replace("05,000", "06,000"), subtitles="vtt", **ONE_SECOND).said == []


def test_a_cue_that_cannot_fit_is_whole_and_named_and_later_ones_catch_up(narrate):
    narration = narrate(srt((0, 0.5, "It rose."), (0.5, 1.7, "It fell."), (2, 4, "It slept.")), **ONE_SECOND)
    assert sounding() == pytest.approx(np.array([[0, 1.7], [2, 3.04]]), abs=0.01)
    told = [notice[:30] for notice in narration.notices if "length limit" not in notice]
    assert told == ["Cue 1: It runs 0.30 s over at ", "Cue 2: It starts 0.30 s late, "]


def test_a_speaker_has_the_casts_voice_and_a_tag_carries_on(narrate):
    cue = "00:0{0}.000 --> 00:0{0}.900\n{1}\n\n".format
    heard = []
    for first, second in [("Hi.", "<v Bob>Oh."), ("Hi.", "Bob: Oh."), ("[voice John] Hi.", "Oh."), ("Hi.", "Oh.")]:
        narrate(f"WEBVTT\n\n{cue(0, first)}{cue(1, second)}", cast={"bob": "John"}, seed=1, fresh=True)
        heard.append(samples("out.wav")[48_000:])
    assert [np.allclose(heard[0], other, atol=2) for other in heard[1:]] == [True, True, False]


def test_a_sentence_over_several_cues_is_one_take_in_its_speakers_voice(narrate):
    cues = srt((1, 2, "BOB: It rose and"), (2, 3, "it fell."), (4, 6, "[thunder]\nIt slept."))
    assert narrate(cues, cast={"Bob": "John"}, **ONE_SECOND).said == ["It rose and it fell.", "It slept."]
    assert sounding()[:, 0] == pytest.approx([1, 4], abs=0.01)
    assert narrate("WEBVTT\n\n00:04.000 --> 00:06.000\nIt slept.", "own.wav", voice="John", **ONE_SECOND)
    assert np.corrcoef(samples("out.wav")[192_000:, 0], samples("own.wav")[192_000:, 0])[0, 1] > 0.99


def test_what_cannot_be_a_voice_over_is_refused(narrate):
    with pytest.raises(InvalidRequest, match="Cue 2: There is no voice named"):
        narrate(srt((0, 1, "Hi."), (1, 2, "[voice Nobody] Oh.")))
    with pytest.raises(InvalidRequest, match="no chapters"):
        narrate(srt((0, 1, "Hi.")), "out", split="chapters")
    assert names() == []


@pytest.mark.parametrize("text", ["- Alice: Ready now?\n- Bob: Yes.", "<v Alice>Ready now?</v>\n<v Bob>Yes.</v>"])
def test_two_speakers_in_one_cue_have_their_own_voices(narrate, text):
    assert narrate(srt((0, 4, text)), cast={"Alice": "Cori", "Bob": "John"}).said == ["Ready now?", "Yes."]
    assert len(sounding()) == 2
