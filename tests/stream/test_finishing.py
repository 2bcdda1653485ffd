"""Loudness, and what else needs a segment's whole sound."""

import time

import numpy as np
import pytest

from nano_tts import NanoTTS, SynthesisFailed
from nano_tts.audio import SAMPLE_RATE, integrated_loudness
from nano_tts.audio.levelling import true_peak_db
from nano_tts.engines.base import Engine, EngineInfo
from nano_tts.engines.segment import PreparedVoice
from nano_tts.stream.holding import Held
from nano_tts.text import estimate_tokens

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


def test_levelling_changes_nothing_but_the_level_and_a_stream_sounds_the_same(tts):
    text = "It rose in the night.\n\nIt fell by day."
    plain, levelled = (tts.synthesize(text, loudness=lufs, **SHORT) for lufs in (None, -35))
    assert np.array_equal(plain.codes, levelled.codes)
    assert (plain.notices, plain.truncated) == (levelled.notices, levelled.truncated)
    for before, after in zip(pieces_of(plain), pieces_of(levelled), strict=True):
        assert np.allclose(after, before * (after.std() / before.std()), atol=1e-5)
    assert np.allclose(tts.stream(text, loudness=-35, **SHORT).join().samples, levelled.samples, atol=1e-4)


class Paced(Engine):
    """A step makes ten characters' sound, a second of it, and takes 0.4 s of its clock."""

    info = EngineInfo("paced", "cpu", "float32", 1)
    count_tokens = staticmethod(estimate_tokens)

    def __init__(self, gathers=False):
        self.now, self.gathers, self.given, self.ended_at = 1.0, gathers, [], []

    def voices(self, *, saved):
        return []

    def prepare_voice(self, options, *, language, saved):
        return PreparedVoice(options.voice, "en")

    def step(self, jobs):
        for job in jobs:
            self.given.append(job)
            last = job
            while last.segment.is_followed:  # The text's thread may not have added all of them yet.
                last = last.next or last
                time.sleep(0.001)
            self.speak(job)
            while self.gathers and (job := job.next):
                self.speak(job)
        return bool(jobs)

    def speak(self, job):
        self.now += 0.4
        is_end = job.made_seconds + 1 >= len(job.segment.text) / 10
        if is_end:
            self.ended_at.append(self.now)
        job.deliver(np.random.default_rng(0).normal(0, 0.05, (SAMPLE_RATE, 2)).astype(np.float32), is_end=is_end)


def with_engine(monkeypatch, engine):
    monkeypatch.setattr("nano_tts.stream.host.load_engine", lambda *_: engine)
    monkeypatch.setattr("nano_tts.stream.finishing.monotonic", lambda: engine.now)
    return NanoTTS()


def test_a_dialogue_begins_late_enough_that_no_turn_is_waited_for(monkeypatch):
    engine, began_at = Paced(), []
    text = "Alice: Hello.\nBob: Hi there.\nAlice: " + "and so on " * 12
    release = Held.release
    monkeypatch.setattr(Held, "release", lambda *held: (began_at.append(engine.now), release(*held)))
    with with_engine(monkeypatch, engine) as tts:
        speech = tts.stream(text, cast=CAST).join()
    assert len(speech.segments) == 3
    for segment, made_at in zip(speech.segments, engine.ended_at, strict=True):
        assert made_at <= began_at[0] + segment.start


def test_an_engine_can_gather_held_jobs_by_following_them(monkeypatch):
    with with_engine(monkeypatch, engine := Paced(gathers=True)) as tts:
        speech = tts.synthesize("Alice: One.\nBob: Two.\nAlice: Three.", cast=CAST)
    assert len(engine.given) == 1
    assert [integrated_loudness(piece) for piece in pieces_of(speech)] == pytest.approx([-18] * 3, abs=0.2)


def test_a_fault_in_finishing_fails_only_its_request(tts, monkeypatch):
    monkeypatch.setattr("nano_tts.stream.holding.level", lambda *_, **__: 1 / 0)
    with pytest.raises(SynthesisFailed):
        tts.synthesize("Hello.", loudness=-18, **SHORT)
    assert tts.synthesize("Hello.", **SHORT).seconds
