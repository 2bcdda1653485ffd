"""Finding voices by name, and preparing their clips."""

import hashlib
import json
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

from nano_tts.audio import read_clip
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.voices import UnknownVoice, VoiceExists, VoiceLibrary
from tests.audio.signals import RATE, pitch, silence, sound_file, speech, tone

CLIP = sound_file(tone(1.2))
BUNDLED = ["Linda", "John", "Cori"]
OPENAI_WOMEN = ["alloy", "coral", "marin", "nova", "sage", "shimmer"]
OPENAI_MEN = ["ash", "ballad", "cedar", "echo", "fable", "onyx", "verse"]


def names(voices):
    return [voice.name for voice in voices]


def test_importing_loads_nothing_heavy():
    code = "import sys, nano_tts.voices; print(*{'av', 'httpx', 'torch', 'transformers'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).split() == []


def test_reading_creates_nothing(home):
    library = VoiceLibrary()
    library.reference(library.find("Linda"))
    assert len(library.list()) == 18
    assert not home.exists()


def test_presets_come_first_then_saved_voices_by_name(library):
    library.add("zed", CLIP)
    library.add("Me", CLIP)
    labels = [voice.label for voice in library.list()]
    assert labels[0] == "Junhao (ZH)"
    assert labels[-5:] == ["Linda (EN)", "John (EN)", "Cori (EN)", "Me (saved)", "zed (saved)"]
    assert names(library.available()) == [*BUNDLED, "Me", "zed"]


def test_every_voice_is_found_by_its_name_or_label_in_any_case(library):
    library.add("Straße Ж", CLIP)
    for voice in library.list():
        assert library.find(voice.name.upper()) == library.find(f" {voice.label.lower()} ") == voice


@pytest.mark.parametrize("name", [None, "", "Default"])
def test_offline_the_default_is_the_first_bundled_voice(library, name):
    assert library.find(name).name == "Linda"


def test_openai_names_give_english_presets_of_a_fitting_gender(library):
    for gender, aliases in [("female", OPENAI_WOMEN), ("male", OPENAI_MEN)]:
        for alias in aliases:
            voice = library.find(alias.title())
            assert (voice.language, voice.gender) == ("en", gender)
            assert voice in library.available()
            assert library.find(alias, among=["Cori"]).name == "Cori"


def test_a_saved_voice_can_take_an_openai_name(library):
    saved = library.add("Nova", CLIP)
    assert library.find("nova") == saved
    assert library.find("nova", saved=False).kind == "preset"


def test_a_named_preset_out_of_reach_is_an_error_not_a_substitute(library):
    with pytest.raises(ModelUnavailable, match=r"Ava.*HF_HUB_OFFLINE.*Linda, John, Cori"):
        library.reference(library.find("ava"))


def test_an_unknown_name_lists_the_choices(library):
    library.add("Me", CLIP)
    with pytest.raises(UnknownVoice, match=r"'Nobody'.*Linda, John, Cori, Me") as raised:
        library.find("Nobody")
    assert raised.value.param == "voice"
    with pytest.raises(UnknownVoice, match=r"Choose from John\.$"):
        library.find("Nobody", among=["john"])


def test_visitors_cannot_tell_that_a_saved_voice_exists(library):
    def view():
        with pytest.raises(UnknownVoice) as by_name:
            library.find("Secret", saved=False)
        with pytest.raises(UnknownVoice) as by_label:
            library.find("Secret (saved)", saved=False)
        found = [library.find(name, saved=False) for name in ("Linda", None, "alloy")]
        return str(by_name.value), str(by_label.value), found, library.list(saved=False), library.available(saved=False)

    before = view()
    library.add("Secret", CLIP)
    library.add("Linda", CLIP, replace=True)
    assert view() == before


def test_a_saved_voice_hides_a_preset_until_it_is_removed(library):
    with pytest.raises(VoiceExists):
        library.add("LINDA", CLIP)
    saved = library.add("LINDA", CLIP, replace=True)
    assert library.find("Linda") == saved
    assert names(library.available()) == ["John", "Cori", "LINDA"]
    assert library.find(None).name == "John"
    library.remove("linda")
    assert library.find("Linda").kind == "preset"
    with pytest.raises(InvalidRequest, match="is a preset"):
        library.remove("linda")


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_voices_have_a_clip_and_its_transcript(library, name):
    reference = library.reference(library.find(name))
    assert 4 * RATE < len(reference.samples) < 10 * RATE
    assert reference.transcript.startswith("Good morning.")


def test_a_saved_voice_is_exactly_its_clip(library):
    clip = sound_file(speech(22_050) * 0.01, 22_050)
    voice = library.add("Me", clip, ref_text=" Good morning. ")
    assert any("louder" in notice for notice in voice.notices)
    reference = library.reference(voice)
    assert np.array_equal(reference.samples, read_clip(clip).samples)
    assert (reference.key, reference.transcript, reference.notices) == (
        library.reference(clip).key,
        "Good morning.",
        (),
    )
    # The store keeps the excerpt as it was before levelling.
    assert np.abs(library.reference(voice, clean=False).samples).max() < 0.01


@pytest.mark.parametrize(("seconds", "told"), [(14.5, False), (15.5, True), (40, True)])
def test_a_long_clip_gets_a_notice(library, seconds, told):
    clip = sound_file(tone(seconds))
    for result in (library.reference(clip), library.reference(clip, clean=False), library.add("Me", clip)):
        assert any("over 15 s" in notice for notice in result.notices) == told


def test_silence_that_is_trimmed_does_not_make_a_clip_long(library):
    notices = library.reference(sound_file(np.concatenate([tone(5), silence(20)]))).notices
    assert not any("over 15 s" in notice for notice in notices)


def test_a_transcript_does_not_outlive_the_shortening_of_its_clip(library):
    clip = sound_file(np.tile(speech(8000), 5), 8000)
    voice = library.add("Me", clip, ref_text="All five times.")
    assert any("transcript" in notice for notice in voice.notices)
    assert library.reference(library.find("Me")).transcript is None
    assert library.reference(clip).clip.shortened


def test_a_known_clip_is_not_prepared_again(library, tmp_path):
    (path := tmp_path / "me.wav").write_bytes(CLIP)
    for source in (library.find("John"), library.add("Me", CLIP), CLIP):
        assert library.reference(source) is library.reference(source)
        assert library.reference(source, clean=False).key != library.reference(source).key
    assert library.reference(str(path)) is library.reference(CLIP)


def test_a_voice_changed_from_elsewhere_is_noticed(library, tmp_path):
    voice = library.add("Me", CLIP)
    library.reference(voice)
    VoiceLibrary(tmp_path).add("me", sound_file(tone(1.2, 330)), ref_text="New.", replace=True)
    assert pitch(library.reference(voice).samples[:, 0]) == pytest.approx(330, abs=1)
    assert library.reference(voice).transcript == "New."
    VoiceLibrary(tmp_path).remove("Me (saved)")
    with pytest.raises(UnknownVoice):
        library.reference(voice)


def test_a_changed_file_is_noticed_though_its_size_and_time_are_the_same(library, tmp_path):
    keys = set()
    for hertz in (220, 330):
        (path := tmp_path / "me.wav").write_bytes(sound_file(tone(1.2, hertz)))
        os.utime(path, (0, 0))
        keys.add(library.reference(path).key)
    assert len(keys) == 2


@pytest.mark.slow
def test_memory_stays_flat_and_a_voice_in_use_stays_warm(library):
    voice = library.find("John")
    first, kept = library.reference(voice), []
    for hertz in range(200, 220):
        kept.append(weakref.ref(library.reference(sound_file(tone(10, hertz)), clean=False).samples))
        assert library.reference(voice) is first
    assert 0 < sum(samples().nbytes for samples in kept if samples() is not None) <= 40_000_000


def test_a_default_that_cannot_be_had_gives_way_to_its_own_language_and_says_why(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "clip.wav").write_bytes(CLIP)
    here, away = {"file": "clip.wav"}, {"url": "http://127.0.0.1/clip.wav"}
    presets = [("Junhao", "zh", here), ("Ava", "en", away), ("Sakura", "ja", away), ("Linda", "en", here)]
    common = {"gender": "female", "sha256": hashlib.sha256(CLIP).hexdigest()}
    manifest = [{"name": name, "language": language} | common | place for name, language, place in presets]
    (tmp_path / "presets.json").write_text(json.dumps(manifest))
    library = VoiceLibrary(tmp_path / "home", presets=tmp_path)
    chinese, english, japanese = (library.find(None, language=language) for language in ("zh", "en", "ja"))
    assert names([chinese, english, japanese]) == ["Junhao", "Linda", "Junhao"]
    assert chinese.notices == library.find("Linda").notices == ()
    assert english.notices[0].startswith("Linda is speaking in place of the usual voice. The voice Ava is not")
    assert "Sakura is not available" in japanese.notices[0]
