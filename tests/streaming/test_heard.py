"""What a listener who interrupts has heard."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts import InvalidRequest, NanoTTS
from tests.fake_engine import FakeEngine
from tests.live import wait_until


def every_answer(stream):
    """In order, as the whole stream is played."""
    seconds = stream.join().seconds
    return list(dict.fromkeys(stream.heard(at) for at in np.linspace(0, seconds, 100)))


@pytest.mark.parametrize(
    "words",
    [
        ["It", " costs", " **$5.50**,", " doesn’t", " it?"],
        ["<think>Say: Yes, it is.</think>Yes,", " it", " is.", " Yes,", " it", " is."],
        ["# Title", "\n\n- One", " [pause 1s] two", "\n- see", " https://example.com/a_b", " now 🎉"],
        ["今", "天", "很", "好，", "对", "吗？"],
    ],
)
def test_it_grows_a_word_at_a_time_exactly_as_typed(tts, words):
    text = "".join(words)
    expected = ["".join(words[:count]) for count in range(len(words) + 1)]
    assert every_answer(tts.stream(text)) == every_answer(tts.stream(iter(text))) == expected


PARTS = [
    "Go on. ",
    "and so on, " * 12,
    "<think>and so on" + "." * 300 + "</think>",
    "\n\n",
    "[pause 1s]",
    "$5 ",
    "ﬁne ",
]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(PARTS), max_size=6))
def test_at_a_pieces_end_the_listener_has_heard_just_the_pieces_so_far(tts, parts):
    text = "".join(["So, ", *parts])
    stream = tts.stream(text)
    pieces = stream.join().segments
    answers = [stream.heard(piece.end) for piece in pieces]
    assert all(later.startswith(earlier) for earlier, later in pairwise([*answers, text]))
    for count, answer in enumerate(answers, start=1):
        assert " ".join(tts.prepare(answer)).count(" on") == sum(piece.text.count(" on") for piece in pieces[:count])


def test_a_cancel_frees_the_engine_at_once_and_an_unfinished_sentence_goes_by_the_voices_pace():
    class Stepped(FakeEngine):
        frames = 0

        def step(self, jobs):
            self.frames += bool(jobs)
            if self.frames == 30:
                wait_until(lambda: stream.report.outcome)
            return super().step(jobs)

    sentence = " ".join(["word"] * 40) + "."
    with NanoTTS(engine=(engine := Stepped())) as tts:
        stream = tts.stream(["Here is the first sentence of the two. ", sentence], speed=1)
        chunks = [next(stream) for _ in range(30)]  # Nine frames, a pause, and twenty frames of the fifty.
        stream.close()
        wait_until(lambda: not tts.load.active)
    assert engine.frames <= 30
    seconds = sum(len(chunk.samples) for chunk in chunks) / 48_000
    assert stream.heard(seconds).count("word") == pytest.approx(16, abs=2)
    assert stream.heard(seconds + 100) == stream.heard(seconds), "what was never made was not heard"


def test_a_stream_that_has_not_sounded_has_said_nothing(tts):
    assert tts.astream("Hello.").heard(1) == ""
    for seconds in (-1, float("nan"), "3"):
        with pytest.raises(InvalidRequest, match="seconds"):
            tts.astream("Hello.").heard(seconds)
