"""Saved voices outlast other processes, kills, full disks, damage and releases."""

import json
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.errors import InvalidRequest, ModelUnavailable, NanoTTSError
from nano_tts.voices import UnknownVoice, VoiceExists, VoiceLibrary
from tests.audio.full_disk import fill_disk_after
from tests.audio.signals import noise, sound_file, stereo, tone

ROOT = Path(__file__).parents[2]
CLIP = sound_file(tone(1))
SETUP = """
import os, sys
from nano_tts import voices
from tests.audio.signals import sound_file, tone
library, clip = voices.VoiceLibrary(sys.argv[1]), sound_file(tone(1))
"""


def saved(library):
    return {voice.name: voice.transcript for voice in library.list() if voice.kind == "saved"}


def files(home):
    return {path: path.read_bytes() for path in (home / "voices").iterdir() if path.name != ".lock"}


def rewrite_manifest(path, **changes):
    with zipfile.ZipFile(path) as archive:
        manifest, clip = json.loads(archive.read("voice.json")), archive.read("clip.wav")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("voice.json", json.dumps(manifest | changes))
        archive.writestr("clip.wav", clip)


def python(code, home):
    """Another process, with `library` and `clip` at hand."""
    command = [sys.executable, "-c", SETUP + code, home]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_the_version_1_store_opens(tmp_path):
    library = VoiceLibrary(shutil.copytree(ROOT / "tests" / "fixtures" / "store-v1", tmp_path / "home"))
    assert saved(library) == {"Ava": None, "小明 Straße": "你好。"}
    # Each clip is a sawtooth, so that every sample is known exactly.
    ramp = (np.arange(48_000) % 240 - 120).astype(np.float32) / 4096
    assert np.array_equal(library.reference(library.find("小明 STRASSE"), clean=False).samples, stereo(ramp))
    assert np.array_equal(library.reference(library.find("ava"), clean=False).samples, stereo(ramp, ramp / 2))


def test_a_name_in_use_is_replaced_only_on_request(library, tmp_path):
    library.add("Zoë", CLIP, ref_text="First.", consent="Given on 3 May.")
    (path,) = files(tmp_path)
    assert json.loads(zipfile.Path(path, "voice.json").read_bytes())["consent"] == "Given on 3 May."
    with pytest.raises(VoiceExists, match="replace"):
        library.add("ZOE\u0308", CLIP)
    with pytest.raises(InvalidRequest, match="not audio"):
        library.add("Zoë", b"junk", replace=True)
    assert saved(library) == {"Zoë": "First."}
    library.add("ZOË", CLIP, ref_text="Second.", replace=True)
    assert saved(library) == {"ZOË": "Second."}
    library.remove("zoë")
    with pytest.raises(UnknownVoice, match="no saved voice"):
        library.remove("zoë")
    assert files(tmp_path) == {}


@pytest.mark.parametrize(
    "name", ["../../up", "/top", "C:\\a", "CON", "a.", "<img src=x>", "我" * 100, "مریم\u200cخ", "🎤"]
)
def test_a_name_never_becomes_a_path(name, tmp_path):
    library = VoiceLibrary(tmp_path / "deep" / "home")
    library.add(name, CLIP)
    assert saved(library) == {name: None}
    (path,) = tmp_path.rglob("*.zip")
    assert path.parent == tmp_path / "deep" / "home" / "voices"
    assert path.stem.isalnum()


@pytest.mark.parametrize(
    "name", ["", " \t", "\u200b", "a\0b", "\x1b[2J", "\ud800", "x" * 101, "DEFAULT", "..", "Me (Saved)", "(Narrator)"]
)
def test_names_that_could_not_be_used_are_refused(library, name):
    with pytest.raises(InvalidRequest) as raised:
        library.add(name, CLIP, replace=True)
    assert raised.value.param == "name"


@settings(max_examples=60)
@given(name=st.text(st.characters(), max_size=8))
def test_any_name_is_refused_or_can_be_found_and_removed(name, tmp_path_factory):
    library = VoiceLibrary(tmp_path_factory.mktemp("names"))
    try:
        voice = library.add(name, CLIP)
    except InvalidRequest:
        return
    assert library.find(name) == library.find(voice.label) == library.list()[-1] == voice
    library.remove(voice.label)
    assert saved(library) == {}


RACE = """
print(flush=True), sys.stdin.readline()
for index in range(12):
    library.add(f"{os.getpid()}-{index}", clip)
    try:
        print(library.add(f"contested-{index}", clip, ref_text=str(os.getpid())).name, os.getpid())
    except voices.VoiceExists:
        pass
"""


def test_two_processes_lose_nothing_and_each_name_has_one_winner(library, tmp_path):
    racers = [python(RACE, tmp_path) for _ in range(2)]
    for racer in racers:
        racer.stdout.readline()
    with ThreadPoolExecutor() as pool:
        wins = [
            line.split()
            for output, _ in pool.map(lambda racer: racer.communicate("\n"), racers)
            for line in output.splitlines()
        ]
    assert [racer.returncode for racer in racers] == [0, 0]
    assert len(wins) == 12
    assert {name: owner for name, owner in saved(library).items() if owner} == dict(wins)
    assert len(saved(library)) == 36


def test_a_reader_never_sees_half_a_voice(library):
    voice = library.add("Me", CLIP, ref_text="1")

    def replace_often():
        for seconds in [2, 1] * 10:
            library.add("Me", sound_file(tone(seconds)), ref_text=str(seconds), replace=True)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(replace_often)
        while not writing.done():
            reference = library.reference(library.find(voice.name))
            assert len(reference.samples) == 48_000 * int(reference.transcript)
        writing.result()


def test_a_kill_in_mid_write_loses_nothing_and_holds_no_lock(library, tmp_path):
    library.add("Me", CLIP, ref_text="Old.")
    stop_before_commit = "os.fsync = lambda _: (print(flush=True), sys.stdin.readline())\n"
    with python(stop_before_commit + "library.add('Me', clip, ref_text='New.', replace=True)", tmp_path) as writer:
        assert writer.stdout.readline() == "\n"
        writer.kill()
        writer.wait()
    assert len(files(tmp_path)) == 2
    assert saved(library) == {"Me": "Old."}
    library.add("You", CLIP)
    assert [path.suffix for path in files(tmp_path)] == [".zip", ".zip"]


@pytest.mark.parametrize("name", ["Me", "You"])
def test_a_full_disk_loses_nothing(library, tmp_path, monkeypatch, name):
    library.add("Me", CLIP)
    before = files(tmp_path)
    fill_disk_after(monkeypatch, 10_000)
    with pytest.raises(NanoTTSError, match=r"No space left.*NANO_TTS_HOME"):
        library.add(name, sound_file(noise(1, 0.1)), replace=True)
    assert files(tmp_path) == before


def test_a_home_that_is_not_a_folder_still_has_presets(tmp_path):
    (tmp_path / "file").touch()
    library = VoiceLibrary(tmp_path / "file")
    assert library.find("Linda") in library.list()
    with pytest.raises(NanoTTSError, match="NANO_TTS_HOME"):
        library.add("Me", CLIP)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-200]),
        lambda path: path.write_bytes(path.read_bytes()[:600] + bytes(20) + path.read_bytes()[620:]),
        lambda path: rewrite_manifest(path, name=7),
        lambda path: rewrite_manifest(path, format_version=None),
    ],
    ids=["emptied", "cut", "clip", "name", "version"],
)
@pytest.mark.parametrize(
    "cure", [lambda library: library.remove("Me"), lambda library: library.add("Me", CLIP, replace=True)]
)
def test_a_damaged_voice_hides_no_other_and_can_be_cured(library, tmp_path, damage, cure):
    library.add("Me", CLIP)
    (path,) = files(tmp_path)
    library.add("You", CLIP)
    damage(path)
    assert "You" in saved(library)
    assert len(library.reference(library.find("You")).samples) == 48_000
    with pytest.raises(ModelUnavailable, match=r"(?i)'me' .*is damaged"):
        library.reference(library.find("Me"))
    cure(library)
    with suppress(UnknownVoice):
        assert len(library.reference(library.find("Me")).samples) == 48_000


def test_a_voice_from_a_newer_release_is_refused_and_left_alone(library, tmp_path, caplog):
    library.add("Me", CLIP)
    rewrite_manifest(*files(tmp_path), format_version=2, name={"given": "Me"})
    before = files(tmp_path)
    for attempt in (library.find, library.remove, lambda name: library.add(name, CLIP, replace=True)):
        with pytest.raises(ModelUnavailable, match=r"version 2.*Upgrade"):
            attempt("Me")
    assert saved(library) == saved(library) == {}
    assert caplog.text.count("version 2") == 1
    assert files(tmp_path) == before
