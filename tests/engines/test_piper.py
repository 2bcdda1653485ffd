import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS
from nano_tts.audio import encode, integrated_loudness
from nano_tts.listening import transcribe
from tests.backends import noise


@pytest.fixture(scope="module")
def tts():
    with NanoTTS(engine="piper", threads=1) as engine:
        yield engine


def test_it_says_the_words_the_same_way_streamed_or_whole(tts):
    text = "Good morning. The train leaves in an hour."
    speech = tts.synthesize(text, voice="john")
    np.testing.assert_array_equal(np.concatenate([c.samples for c in tts.stream(text, voice="John")]), speech.samples)
    assert "train leaves in an hour" in transcribe(speech.samples, language="en").lower()
    assert speech.codes is None


def test_the_voices_of_a_streamed_dialogue_end_within_2_lu_of_each_other(tts):
    script = "Ann: Well, she said so.\nBob: Did it cost that much?\nAnn: Yes.\nBob: Sixty ships sailed south."
    speech = tts.stream(script, cast={"Ann": "Linda", "Bob": "John"}).join()
    turns = [speech.samples[round(each.start * 48_000) : round(each.end * 48_000)] for each in speech.segments]
    ann, bob = (integrated_loudness(np.concatenate(turns[first::2])) for first in (0, 1))
    assert abs(ann - bob) < 2
    assert (ann, bob) == pytest.approx((-18, -18), abs=1.5)


def heard(tts, voice, lines):
    """The lines that Whisper finds, when each is spoken alone. They are played to it in a row, which is far cheaper."""
    takes = [tts.synthesize(line, voice=voice).samples for line in lines]
    assert [line for line, take in zip(lines, takes, strict=True) if len(take) > 48_000 * (0.7 + len(line) / 15)] == []
    words = transcribe(np.concatenate([np.pad(take, ((0, 24_000), (0, 0))) for take in takes]), language="en")
    letters = re.sub("[^a-z]", "", " ".join(tts.prepare(words)).lower())
    return [line for line in lines if re.sub("[^a-z]", "", line.lower()) in letters]


@pytest.mark.parametrize(
    ("voice", "lines"),
    [
        ("John", ["Chapter three.", "IT WAS A DARK NIGHT.", "One two three.", "LET US GO.", "Section six."]),
        pytest.param("Cori", ["Chapter six.", "The end."], marks=pytest.mark.slow),
    ],
)
def test_the_short_lines_on_which_a_voice_stalls_are_intelligible_and_repeatable(tts, voice, lines):
    assert heard(tts, voice, lines) == lines
    np.testing.assert_array_equal(*(tts.synthesize(lines[0], voice=voice).samples for _ in range(2)))


@pytest.mark.slow
@pytest.mark.parametrize("voice", ["Linda", "John", "Cori"])
def test_headings_are_intelligible_in_every_voice(tts, voice):
    lines = """Chapter twenty-seven. The old house. Chapter fifty. Getting started. Chapter thirty-three. Good evening.
        Section thirty. Come here. Chapter sixty-one. Table of contents. Lesson five. Discussion."""
    lines = re.findall(r"\w[^.]+\.", lines)
    assert heard(tts, voice, lines) == lines


@pytest.mark.parametrize(
    ("text", "is_spelled"),
    [
        ("IT was late.", False),
        ("ABOUT US", False),
        ("SO IT IS, Tom.", False),
        ("The US won.", True),
        ("AN IT JOB", True),
        ("US IT costs.", True),
        ("Ask IT.", True),
    ],
)
def test_it_and_us_are_spelled_out_only_as_acronyms(tts, text, is_spelled):
    as_words = text.replace("IT", "it").replace("US", "us")
    assert np.array_equal(tts.synthesize(text).samples, tts.synthesize(as_words).samples) != is_spelled


@pytest.mark.slow
def test_on_windows_espeak_gets_its_data_under_an_ascii_path(tmp_path):
    """This machine's eSpeak can open any path, so the test looks at which one it is given."""
    code = """
import os, pathlib, platform, sys
from piper import espeakbridge, phonemize_espeak
from nano_tts import NanoTTS
(installed := pathlib.Path(sys.argv[1], "Jos\\xe9")).symlink_to(phonemize_espeak.ESPEAK_DATA_DIR)
phonemize_espeak.ESPEAK_DATA_DIR, platform.system = installed, lambda: "Windows"
espeakbridge.initialize = lambda path, real=espeakbridge.initialize: real(path) if path.isascii() else os._exit(1)
assert NanoTTS(engine="piper").synthesize("Hello.").seconds > 0.3
"""
    variables = {"PROGRAMDATA": str(tmp_path), "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", code, tmp_path], env=os.environ | variables, check=True)
    assert list(tmp_path.glob("nano-tts-espeak-*/phontab"))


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


def test_it_takes_the_streams_asked_for_and_closing_fails_what_was_unfinished():
    with NanoTTS(engine="piper", max_streams=1, threads=1) as tts:
        stream = tts.stream("One. Two. " * 100)
        next(stream)
        assert tts.status.info.max_streams == 1
    with pytest.raises(ModelUnavailable, match="closed"):
        list(stream)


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


@pytest.mark.slow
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
