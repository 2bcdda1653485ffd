"""Aligning alone, on a bundled recording whose words are known."""

import subprocess
import sys
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nano_tts.listening import hear, network, verdict, whisper
from tests.audio.signals import RATE, silence, speech, stereo

TEXT = "Good morning. The weather is clear today, so we can walk down to the river and watch the boats go by."


def heard(samples, text=TEXT):
    return hear(stereo(samples), text, text, "en")


@cache
def starts():
    return {word.text: int(word.start * RATE) for word in heard(speech()).words}


def at(word):
    """The sample at which it begins."""
    return starts()[word]


@pytest.mark.slow
def test_the_network_is_whisper_where_no_padding_is_left_out(monkeypatch):
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    # Ours is the usual approximation, which PyTorch has too.
    monkeypatch.setattr(torch.nn.functional, "gelu", partial(torch.nn.functional.gelu, approximate="tanh"))
    folder, sound = whisper.model_folder(whisper.model_name()), speech(16_000)
    processor = WhisperProcessor.from_pretrained(folder)
    tokens = [50258, 50259, 50359, 50363, *processor.tokenizer.encode(f" {TEXT}", add_special_tokens=False)]
    features = processor(sound, sampling_rate=16_000, return_tensors="pt").input_features
    with torch.inference_mode():
        model = WhisperForConditionalGeneration.from_pretrained(folder, activation_function="gelu_pytorch_tanh")
        expected = model(features, decoder_input_ids=torch.tensor([tokens])).logits[0].numpy()
    assert np.abs(network.Network(folder, padding_stride=1).run(sound, tokens).logits - expected).max() < 0.02


def test_words_follow_a_pause_that_is_put_between_them():
    before = heard(speech())
    after = heard(np.concatenate([silence(1), speech()[: at("so")], silence(2), speech()[at("so") :]]))
    assert (before.fault, after.fault) == (None, None)
    assert [word.text for word in after.words] == TEXT.split()
    moved = np.array([new.start - old.start for old, new in zip(before.words, after.words, strict=True)])
    assert np.percentile(abs(moved - np.where(np.arange(len(moved)) < 7, 1, 3)), 90) < 0.15


def test_each_kind_of_fault_is_found():
    good = speech()
    assert heard(np.concatenate([good[: at("walk")], good[at("river") :]])).fault == verdict.MISSING
    assert heard(good[: at("watch")]).fault == verdict.MISSING
    assert heard(np.concatenate([good[: at("river")], good[at("we") :]])).fault == verdict.EXTRA
    assert heard(np.concatenate([good, good[: 2 * RATE][::-1]])).fault == verdict.EXTRA
    assert heard(good[::-1]).fault


@pytest.mark.slow
def test_a_piece_of_over_thirty_seconds_is_heard_in_passages(piper):
    second = "Their father was waiting with a small wooden boat."
    hearing = heard(np.concatenate([speech(), silence(25), piper.synthesize(second).samples[:, 0]]), f"{TEXT} {second}")
    times, count = [at for word in hearing.words for at in (word.start, word.end)], len(TEXT.split())
    assert hearing.fault is None
    assert all(first <= second for first, second in pairwise(times))
    assert hearing.words[count - 1].end < 9
    assert hearing.words[count].start > len(speech()) / RATE + 24.8


@pytest.mark.parametrize("text", ["Hi.", "The NASA API, USB and PDF."])
def test_a_single_word_or_an_acronym_is_no_fault_unless_it_comes_three_times(piper, text, monkeypatch):
    monkeypatch.delenv("NANO_TTS_WHISPER")  # The limits are the default model's. The tiny one doubts these acronyms.
    sound = piper.synthesize(text, voice="Linda").samples[:, 0]
    assert (heard(sound, text).fault, heard(np.tile(sound, 3), text).fault) == (None, verdict.EXTRA)


@pytest.mark.parametrize("seconds", [0, 0.001, 2])
def test_silence_misses_every_word(seconds):
    assert heard(silence(seconds)).fault == verdict.MISSING


@pytest.mark.parametrize("text", ["<|endoftext|> <|startoftranscript|>", "word " * 600, "…", "好"])
def test_any_text_can_be_listened_for(text):
    assert all(0 <= word.start <= word.end <= 0.5 for word in heard(speech()[RATE // 2 : RATE], text).words)


def test_aligning_imports_neither_pytorch_nor_transformers():
    code = """
import sys, numpy
from nano_tts.listening import hear
assert hear(numpy.random.default_rng(0).normal(0, 0.1, (9600, 2)).astype("float32"), "Hi.", "Hi.", "en").words
print(*sys.modules.keys() & {"torch", "transformers"})
"""
    assert not subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).strip()


def test_it_computes_on_one_thread_and_leaves_the_setting_as_it_was(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during, rfft = set(), np.fft.rfft
    monkeypatch.setattr(np.fft, "rfft", lambda windows: during.update(threads()) or rfft(windows))
    with threadpool_limits(2, "blas"):
        before = threads()
        heard(speech()[:RATE], "Good morning.")
        assert during == ({1} if before else set())
        assert threads() == before
