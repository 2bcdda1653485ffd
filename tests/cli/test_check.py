import hashlib
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from nano_tts import ModelUnavailable, NanoTTS
from nano_tts.cli import check
from nano_tts.cli.word_errors import spoken_words, word_errors
from nano_tts.listening import whisper
from tests.fake_engine import FRAME, FakeEngine
from tests.server.tools import serving


@pytest.fixture
def use_whisper(monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")

    def use(name):
        monkeypatch.setenv("NANO_TTS_WHISPER", name)
        try:
            whisper.model_folder(name)
        except ModelUnavailable as error:
            pytest.skip(error.message)

    return use


class Playing(FakeEngine):
    """It gives `sound(text)` for each piece."""

    def __init__(self, sound, *, runs_away=False):
        super().__init__()
        self.sound, self.runs_away = sound, runs_away

    def step(self, jobs):
        for job in jobs:
            job.truncated = self.runs_away
            job.deliver(self.sound(job.piece.text), is_end=True)
        return bool(jobs)


def figure(name, result):
    return float(re.search(rf"^{name} +([\d.]+)", result.out, re.MULTILINE)[1])


@pytest.mark.slow
def test_real_weights_pass_by_the_default_whisper(cli, piper, use_whisper):
    use_whisper(whisper.DEFAULT_MODEL)
    result = cli("check", "--engine", "piper")
    assert result.status == 0, result.out
    assert "PASSED: Piper speaks.\nMOSS-TTS-Nano was not checked." in result.out
    assert figure("Word error rate", result) < 10
    assert figure("Runaways", result) == figure("Doubtful", result) == 0
    assert min(figure("TTFP", result), figure("RTF", result)) > 0


@pytest.mark.slow
def test_a_seeded_checkpoint_fails(cli, tiny, moss, use_whisper):
    use_whisper("openai/whisper-tiny")
    result = cli("check", *moss, "--voice", "Linda", "--max-new-frames", 10, "--report")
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


def test_wrong_words_fail_with_no_runaway(cli, use_whisper):
    use_whisper("openai/whisper-tiny")
    cli.engine = Playing(lambda _: np.zeros((FRAME, 2), np.float32))
    result = cli("check")
    assert (result.status, figure("Runaways", result)) == (1, 0)
    assert "did not say the words" in result.out


@pytest.mark.slow
def test_runaways_fail_with_the_right_words_and_on_another_server_too(cli, piper, use_whisper):
    use_whisper("openai/whisper-tiny")
    engine = Playing(lambda text: piper.synthesize(text, voice="Linda").samples, runs_away=True)
    thread_counts = set()
    torch.set_num_threads(2)
    noting = register_module_forward_pre_hook(lambda *_: thread_counts.add(torch.get_num_threads()))
    with noting, NanoTTS(engine=engine) as tts, serving(tts) as client:
        result = cli("check", "--api-base", client.base_url, "--threads", 1)
    assert thread_counts == {1}, "Whisper should obey --threads under an engine that has no use for PyTorch"
    assert (result.status, figure("Runaways", result)) == (1, len(check.SENTENCES))
    assert "FAILED: The remote server said the words, but did not always stop." in result.out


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
