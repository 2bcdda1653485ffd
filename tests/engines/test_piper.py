import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS, Overloaded
from nano_tts.audio import encode, transcribe
from tests.backends import noise


@pytest.fixture(scope="module")
def tts():
    with NanoTTS(engine="piper") as engine:
        yield engine


def test_it_says_the_words_the_same_way_streamed_or_whole(tts):
    text = "Good morning. The train leaves in an hour."
    speech = tts.synthesize(text, voice="john")
    np.testing.assert_array_equal(np.concatenate([c.samples for c in tts.stream(text, voice="John")]), speech.samples)
    assert "train leaves in an hour" in transcribe(speech.samples, language="en").lower()
    assert speech.codes is None


def test_it_lists_only_what_it_can_speak_and_resolves_openai_names(tts):
    assert [voice.name for voice in tts.speakable_voices()] == ["Linda", "John", "Cori"]
    with tts.stream("Hello.", voice="onyx") as stream:
        assert stream.voice == "John"


@pytest.mark.parametrize(
    ("text", "options"),
    [("Hello.", {"ref_audio": encode(noise(2), "wav")}), ("Hello.", {"voice": "Ava"}), ("你好。", {}), ("Привет", {})],
    ids=["clip", "preset", "chinese", "russian"],
)
def test_it_refuses_what_needs_moss(tts, text, options):
    with pytest.raises(InvalidRequest, match="needs the MOSS engine"):
        tts.synthesize(text, **options)


def test_its_queue_is_bounded_and_closing_fails_what_was_unfinished(monkeypatch):
    monkeypatch.setattr("nano_tts.stream.admission.STALL_SECONDS", float("inf"))
    with NanoTTS(engine="piper", max_streams=1, max_queue=1, threads=1) as tts:
        streams = [tts.stream("One. Two.") for _ in range(2)]
        next(streams[0])
        assert (tts.load.active, tts.load.queued) == (1, 1)
        with pytest.raises(Overloaded):
            tts.stream("Three.")
    with pytest.raises(ModelUnavailable, match="closed"):
        list(streams[0])


def test_a_word_in_another_script_is_skipped_and_named(tts):
    text = "We met at noon, as planned.\n\nПривет.\n\nHe wrote 你好 on the wall and left."
    speech = tts.synthesize(text)
    assert [segment.text[:6] for segment in speech.segments] == ["We met", "He wro"]
    assert [notice.partition(":")[0] for notice in speech.notices] == ["Skipped Привет", "Skipped 你好"]
    assert "on the wall and left" in transcribe(speech.samples, language="en").lower()


def test_a_long_stream_takes_turns_with_a_whole_reply(tts):
    with tts.stream("Here is one more.\n\n[pause 9s]" * 200) as stream, ThreadPoolExecutor(1) as pool:
        reading = pool.submit(sum, (1 for _ in stream))
        tts.synthesize("Hello there.")
        assert stream.report.pieces_spoken < 100
        stream.close()
        reading.result()


def test_onnx_runtime_is_told_to_report_to_no_one(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = """
import os, sys
from nano_tts import NanoTTS
def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(check)
NanoTTS(engine="piper").warmup()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1"]
