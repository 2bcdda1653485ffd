"""Loudness, and what else needs a piece's whole sound."""

import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

from nano_tts import NanoTTS, SynthesisFailed
from nano_tts.audio import SAMPLE_RATE, integrated_loudness
from nano_tts.audio.levelling import true_peak_db
from nano_tts.options import SpeechOptions
from nano_tts.rendering import WorkPart
from nano_tts.streaming import SpeechRequest, SpeechStream
from tests.fake_engine import FRAME, FakeEngine
from tests.live import wait_until

SCRIPT = "Alice: Did it cost that much?\nBob: It did, and more.\nAlice: Well."
CAST = {"Alice": "Linda", "Bob": "John"}
SHORT = {"seed": 1, "max_new_frames": 8}


@pytest.fixture(scope="module")
def tts(tiny):
    with NanoTTS(**tiny, threads=1) as tts:
        yield tts


def pieces_of(speech):
    return [speech.samples[round(each.start * SAMPLE_RATE) : round(each.end * SAMPLE_RATE)] for each in speech.segments]


@pytest.mark.parametrize(("options", "lufs"), [({}, -18), ({"loudness": -27, "speed": 1.5}, -27)])
def test_every_turn_of_a_cast_is_levelled(tts, options, lufs):
    speech = tts.synthesize(SCRIPT, cast=CAST, **SHORT, **options)
    assert [integrated_loudness(piece) for piece in pieces_of(speech)] == pytest.approx([lufs] * 3, abs=0.2)
    assert true_peak_db(speech.samples) < -1


def test_levelling_changes_nothing_but_the_level_and_a_stream_has_the_same_take(tts):
    text = "It rose in the night.\n\nIt fell by day."
    plain, levelled = (tts.synthesize(text, loudness=lufs, **SHORT) for lufs in (None, -35))
    assert np.array_equal(plain.codes, levelled.codes)
    assert (plain.notices, plain.truncated) == (levelled.notices, levelled.truncated)
    for before, after in zip(pieces_of(plain), pieces_of(levelled), strict=True):
        assert np.allclose(after, before * (after.std() / before.std()), atol=1e-5)
    streamed = tts.stream(text, loudness=-35, **SHORT).join()
    assert np.array_equal(streamed.codes, levelled.codes)
    assert np.array_equal(np.sign(streamed.samples), np.sign(levelled.samples))


def test_a_streamed_dialogue_sounds_before_its_first_turn_is_made_and_its_voices_end_alike():
    class Held(FakeEngine):
        def step(self, jobs):
            worked = super().step(jobs)
            if self.spoken and not heard:
                self.may_speak.clear()
            return worked

    heard = []
    with NanoTTS(engine=(engine := Held())) as tts:
        stream = tts.stream(SCRIPT, cast=CAST, seed=1, max_new_frames=20)
        heard.append(next(stream))
        engine.may_speak.set()
        heard += stream
        plain = tts.synthesize("Did it cost that much? [voice John] It did, and more.", voice="Linda", seed=1)
    turns = [np.concatenate([c.samples for c in heard if c.piece_index == n and not c.is_pause]) for n in range(3)]
    assert [len(turn) for turn in turns] == [20 * FRAME] * 3
    assert [integrated_loudness(turn) for turn in turns] == pytest.approx([-18] * 3, abs=1)
    assert abs(np.subtract(*map(integrated_loudness, pieces_of(plain)))) > 2


def test_a_stream_of_whole_pieces_begins_late_enough_that_none_is_waited_for():
    """The engine takes 0.1 s over each 0.08 s, so the long turn cannot be made while the short ones play."""
    text = "Alice: Hello.\nBob: Hi there.\nAlice: And so on, and so on, and so on, and so on, and so on, to the end."
    with NanoTTS(engine=(engine := Counting(step_seconds=0.1)), max_streams=1) as tts:
        stream = SpeechStream(tts.pipeline, SpeechRequest(SpeechOptions(cast=CAST), part=WorkPart()), text)
        first, frames_by_then = next(stream), engine.frames
        rest = stream.join()
    assert (first.text, len(rest.segments)) == ("Hello.", 3)
    unmade_seconds = (engine.frames - frames_by_then) * 0.1
    assert unmade_seconds <= sum(piece.end - piece.start for piece in rest.segments[:2]) + 0.5


class Counting(FakeEngine):
    frames = 0

    def step(self, jobs):
        worked = super().step(jobs)
        self.frames += len(jobs)
        return worked


def test_an_engine_can_gather_a_requests_pieces():
    class Gathering(FakeEngine):
        def step(self, jobs):
            gathered = jobs and jobs[0].group.unfinished()
            return super().step(gathered if self.spoken or len(gathered) == 3 else [])

    with NanoTTS(engine=(engine := Gathering()), max_streams=1) as tts:
        speech = tts.synthesize("Alice: One.\nBob: Two.\nAlice: Three.", cast=CAST)
    assert (engine.said, engine.widest_step) == (["One.", "Two.", "Three."], 3)
    assert [integrated_loudness(piece) for piece in pieces_of(speech)] == pytest.approx([-18] * 3, abs=0.2)


def test_a_fault_in_rendering_fails_only_its_request():
    class Misshapen(FakeEngine):
        def step(self, jobs):
            for job in jobs:
                job.deliver(np.full((4800, 3 if job.piece.text == "Bad." else 2), 0.1, np.float32), is_end=True)
            return bool(jobs)

    with NanoTTS(engine=Misshapen()) as tts:
        with pytest.raises(SynthesisFailed):
            tts.synthesize("Bad.", voice="Linda", loudness=-18)
        assert tts.synthesize("Good.", voice="Linda", loudness=-18).seconds == 0.1


@pytest.mark.parametrize("realtime", [True, False])
def test_a_cancelled_request_frees_its_sound_at_once(realtime):
    class Watched(FakeEngine):
        def step(self, jobs):
            alive.update(jobs)
            return super().step(jobs)

    alive = weakref.WeakSet()
    gc.disable()
    try:
        with NanoTTS(engine=Watched(step_seconds=0.01)) as tts:
            options = SpeechOptions(voice="Linda", loudness=-18, max_new_frames=1000)
            with tts.start("Hello there. " * 20, options, realtime=realtime):
                wait_until(lambda: alive)
            wait_until(lambda: not alive, 5)
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", range(3))
def test_levelled_streams_that_come_and_go_each_keep_their_own_sound_and_leave_nothing_behind(seed):
    def speak(number):
        chance = random.Random(seed * 100 + number)
        text = "\n\n".join(
            f"Line {line} {'and on ' * chance.randrange(6)}ends." for line in range(chance.randint(1, 12))
        )
        options = {"voice": "Linda", "seed": number, "loudness": -20, "speed": chance.choice([1, 1, 1.5])}
        with tts.stream(text, **options) as stream:
            chunks = [chunk.samples for chunk in islice(stream, chance.choice([None, None, 0, 3]))]
        heard = np.concatenate([np.zeros((0, 2)), *chunks])
        return np.array_equal(heard, tts.stream(text, **options).join().samples[: len(heard)])

    with NanoTTS(engine=FakeEngine(), max_streams=2) as tts, ThreadPoolExecutor(6) as pool:
        assert all(pool.map(speak, range(8)))
        wait_until(lambda: tts.load.active == 0)
