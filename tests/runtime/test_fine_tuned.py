"""What the published weights offer, and what others do."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from nano_tts import InvalidRequest, NanoTTS
from nano_tts.audio import encode
from nano_tts.engines.moss import is_published
from nano_tts.engines.moss_files import MODEL, fetch_checkpoints
from tests import backends

SHORT = {"seed": 1, "max_new_frames": 3}


def names(tts, **view):
    return [voice.name for voice in tts.speakable_voices(**view)]


@pytest.fixture(autouse=True)
def _offline(home, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.mark.parametrize("model", [None, "OpenMOSS-Team/MOSS-TTS-Nano-100M", "OpenMOSS-Team/MOSS-TTS-Nano"])
def test_the_published_weights_have_no_voice_of_their_own_and_continue_only_with_a_notice(tiny, model):
    shutil.copytree(tiny["model"], MODEL.folder)
    with NanoTTS(model=model, codec=tiny["codec"], device="cpu") as tts:
        assert names(tts) == ["Linda", "John", "Cori"]
        reason = tts.status.info.unsupported["mode"]
        assert "fine-tuned weights" in reason
        assert reason not in tts.synthesize("Hello.", voice="Linda", **SHORT).notices
        for voice in ("Linda", None):
            speech = tts.synthesize("Hello.", voice=voice, mode="continuation", **SHORT)
            assert (len(speech.codes), speech.notices[0]) == (3, reason)
        with pytest.raises(InvalidRequest, match="no voice named 'Fine-tuned'"):
            tts.synthesize("Hello.", voice="Fine-tuned")


def test_a_copy_of_the_published_weights_is_known_by_its_hash(tiny, tiny_stopping):
    digest = hashlib.sha256(Path(tiny["model"], "pytorch_model.bin").read_bytes()).hexdigest()
    published = replace(MODEL, sha256={"pytorch_model.bin": digest})
    for checkpoint in (tiny, tiny_stopping):
        files = fetch_checkpoints(*checkpoint.values())
        assert is_published(checkpoint["model"], files, published) == (checkpoint is tiny)


def test_other_weights_offer_continuation_and_their_own_voice_which_has_no_reference(tiny):
    with NanoTTS(**tiny, device="cpu") as tts:
        assert (names(tts), tts.status.info.unsupported) == (["Linda", "John", "Cori", "Fine-tuned"], {})
        unprompted = tts.synthesize("Hello.", mode="continuation", **SHORT)
        assert not any("fine-tuned" in notice for notice in unprompted.notices)
        label = tts.speakable_voices()[-1].label
        for options in ({"voice": "FINE-TUNED"}, {"voice": label}, {"voice": "Fine-tuned", "mode": "continuation"}):
            assert tts.synthesize("Hello.", **options, **SHORT).codes.tolist() == unprompted.codes.tolist()
        tagged = tts.synthesize('<voice name="Fine-tuned">Hello.</voice>', voice="Linda", **SHORT)
        assert tagged.codes.tolist() == unprompted.codes.tolist()
        assert tts.synthesize("Hello.", voice="Linda", **SHORT).codes.tolist() != unprompted.codes.tolist()


def test_a_saved_voice_of_that_name_is_still_used_and_visitors_cannot_tell(tiny):
    clip = encode(backends.noise(1.5), "wav")
    with NanoTTS(**tiny, device="cpu") as tts:
        tts.voices.add("fine-tuned", clip)
        assert (names(tts)[3:], names(tts, saved=False)[3:]) == (["fine-tuned"], ["Fine-tuned"])
        saved = tts.synthesize("Hello.", voice="Fine-tuned", **SHORT)
        assert saved.codes.tolist() == tts.synthesize("Hello.", ref_audio=clip, **SHORT).codes.tolist()


@pytest.mark.parametrize(
    ("text", "voice", "usual"),
    [("今天天气很好。", None, "Junhao"), ("今日はいい天気ですね。", None, "Sakura"), ("Hello.", "alloy", "Ava")],
)
def test_a_default_voice_that_cannot_be_had_is_replaced_with_a_notice(tiny, text, voice, usual):
    with NanoTTS(**tiny, device="cpu") as tts:
        notices = tts.synthesize(text, voice=voice, **SHORT).notices
        [notice] = [notice for notice in notices if "Linda is speaking" in notice]
        assert f"The voice {usual} is not available" in notice
        assert notice not in tts.synthesize(text, voice="Linda", **SHORT).notices
