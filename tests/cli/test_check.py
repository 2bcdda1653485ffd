import hashlib
import re
from pathlib import Path

import pytest
import torch

from nano_tts import ModelUnavailable
from nano_tts.audio import read_clip, transcribe
from nano_tts.cli import check
from nano_tts.cli.word_errors import spoken_words, word_errors
from nano_tts.listening import Hearing
from tests.cli.tools import CLIPS


@pytest.fixture(scope="module")
def whisper():
    try:
        transcribe(read_clip(CLIPS["john"]).samples[:48_000], language="en")
    except ModelUnavailable as error:
        pytest.skip(error.message)


def figure(name, result):
    return float(re.search(rf"^{name} +([\d.]+)", result.out, re.MULTILINE)[1])


def test_real_weights_pass(cli, piper, whisper):
    result = cli("check", *piper)
    assert result.status == 0, result.out
    assert "PASSED: Piper speaks.\nMOSS-TTS-Nano was not checked." in result.out
    assert figure("Word error rate", result) < 10
    assert figure("Runaways", result) == figure("Doubtful", result) == 0
    assert min(figure("TTFP", result), figure("RTF", result)) > 0


def test_a_seeded_checkpoint_fails(cli, tiny, whisper):
    flags = ("--model", tiny["model"], "--codec", tiny["codec"], "--voice", "Linda", "--max-new-frames", 25)
    result = cli("check", *flags, "--report")
    assert result.status == 1
    assert "FAILED: MOSS-TTS-Nano did not say the words." in result.out
    assert figure("Word error rate", result) > 80
    assert figure("Runaways", result) == len(check.SENTENCES)
    assert figure("Doubtful", result) >= 3
    report = result.out.split("```")[1]
    weights = next(path for path in Path(tiny["model"]).iterdir() if path.suffix in (".bin", ".safetensors"))
    assert hashlib.sha256(weights.read_bytes()).hexdigest() in report
    assert all(fact in report for fact in (f"torch {torch.__version__}", "Runaways: 5 of 5\n", "result: failed"))
    assert str(tiny["model"]) not in report


def test_whisper_obeys_the_thread_count_under_an_engine_that_has_no_use_for_torch(cli, piper, monkeypatch):
    counts = []
    monkeypatch.setattr(check, "transcribe", lambda *_, **__: counts.append(torch.get_num_threads()) or "")
    torch.set_num_threads(2)
    cli("check", *piper, "--threads", 1)
    assert set(counts) == {1}


@pytest.mark.parametrize(
    ("heard", "frames", "verdict"),
    [(check.SENTENCES, 1, "did not always stop"), (["Thank you."] * len(check.SENTENCES), 500, "did not say")],
)
def test_runaways_and_wrong_words_each_fail_alone(cli, monkeypatch, heard, frames, verdict):
    readings = iter(heard)
    monkeypatch.setattr(check, "hear", lambda *_: Hearing((), 0, None))
    monkeypatch.setattr(check, "transcribe", lambda *_, **__: next(readings))
    result = cli("check", "--voice", "Linda", "--max-new-frames", frames)
    assert result.status == 1
    assert verdict in result.out
    assert bool(figure("Runaways", result)) == (frames == 1)


@pytest.mark.parametrize(
    ("said", "heard", "errors"),
    [
        ("It costs five dollars.", " it costs $5", 0),
        ("Twenty percent, in nineteen ninety-nine!", "20% in 1999.", 0),
        ("It’s here.", "its here", 0),
        ("It costs five dollars.", "It costs $9.", 1),
        ("one two three four", "two three four five", 2),
        ("one two", "", 2),
        ("", "one two", 2),
        ("Hello.", "Hello hello hello hello.", 3),
    ],
)
def test_word_errors_ignore_spelling_but_not_words(said, heard, errors):
    assert word_errors(spoken_words(said), spoken_words(heard)) == errors
