"""What a listener who interrupts has heard."""

import threading
from itertools import islice, pairwise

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
        ["# Title", "\n\n- One", " [pause 1s] two", "\n- see", " https://example.com/a_b", " now", " 🎉"],
        ['<voice name="John">Stop', " it,", '</voice><voice name="Linda">she', " said.", '<break time="90ms"/>Go.'],
        ["नमस्ते", " दुनिया।", " नमस्ते"],
        ["今", "天", "很", "好，", "对", "吗？"],
    ],
)
def test_it_grows_a_word_at_a_time_exactly_as_typed(tts, words):
    text = "".join(words)
    expected = ["".join(words[:count]) for count in range(len(words) + 1)]
    assert every_answer(tts.stream(text)) == every_answer(tts.stream(iter(text))) == expected


def test_markup_that_is_spoken_is_heard(tts):
    stream = tts.stream("Hi. <think>One two three four.</think> Yes.", normalize_text=False)
    assert "Hi. <think>One two" in every_answer(stream)


def test_the_rest_of_a_levelled_stream_is_timed_from_what_was_read(tts):
    stream = tts.stream("This is a sentence of some length.", loudness=-20)
    next(stream)
    rest = stream.join()
    assert rest.segments[-1].end == pytest.approx(rest.seconds)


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


def interrupted(earlier):
    """How many words of a sentence of 40 were heard, if it was closed after 20 of its 50 frames."""

    class Stalling(FakeEngine):
        frames = 0

        def step(self, jobs):
            if any("word" in job.piece.text for job in jobs):
                self.frames += 1
                if self.frames > 20:
                    was_closed.wait()
            return super().step(jobs)

    was_closed = threading.Event()
    with NanoTTS(engine=(engine := Stalling()), max_streams=1) as tts:
        stream = tts.stream([earlier, " ".join(["word"] * 40) + "."])
        assert len(list(islice((chunk for chunk in stream if "word" in chunk.text), 20))) == 20
        stream.close()
        was_closed.set()
        wait_until(lambda: not tts.load.active)
    assert engine.frames <= 21, "the engine is free after the frame that it was making"
    assert stream.heard(1000) == stream.heard(stream.report.audio_seconds), "what was never made was not heard"
    return stream.heard(1000).count("word")


def test_a_sentence_that_was_never_finished_goes_by_the_usual_pace_and_then_by_the_voices_own():
    assert interrupted("") == 6  # In 1.6 s. This engine is much faster, and said 16.
    assert interrupted(("Many " + "more " * 40 + "came. ") * 8) == pytest.approx(16, abs=2)


def test_a_stream_that_has_not_sounded_has_said_nothing(tts):
    assert tts.astream("Hello.").heard(1) == ""
    for seconds in (-1, float("nan"), "3"):
        with pytest.raises(InvalidRequest, match="seconds"):
            tts.astream("Hello.").heard(seconds)
