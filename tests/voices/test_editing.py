"""Renaming a saved voice and changing its transcript, whatever happens on the way."""

import json
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from nano_tts.errors import InvalidRequest, ModelUnavailable, NanoTTSError
from nano_tts.voices import UnknownVoice, VoiceExists, VoiceLibrary
from tests.audio.full_disk import fill_disk_after
from tests.audio.signals import noise, rms, sound_file, speech, tone
from tests.voices.test_store import CLIP, ROOT, files, python, rewrite_manifest, saved

OTHER_CLIP = sound_file(tone(1.5))


def contents(home):
    """Each voice's manifest and clip, by its name."""
    manifests = {path: json.loads(zipfile.Path(path, "voice.json").read_bytes()) for path in home.glob("voices/*.zip")}
    return {each.pop("name"): (each, zipfile.Path(path, "clip.wav").read_bytes()) for path, each in manifests.items()}


def test_a_rename_changes_the_name_and_nothing_else(tmp_path):
    home = shutil.copytree(ROOT / "tests" / "fixtures" / "store-v1", tmp_path / "home")
    for path in files(home):
        rewrite_manifest(path, from_a_later_release=1)
        path.chmod(0o600)
    library, before, modes = VoiceLibrary(home), contents(home), {path.stat().st_mode for path in files(home)}
    assert library.rename("小明 strasse (saved)", " Me ") == library.find("me")
    assert library.rename("me", "ME").name == "ME"
    assert library.rename("Ava", "AVA").name == "AVA"  # It already hides that preset.
    for name, (manifest, _) in before.items():
        manifest["uid"] = f"saved::{name}"  # What it was known by all along.
    assert contents(home) == {"ME": before["小明 Straße"], "AVA": before["Ava"]}
    assert {path.stat().st_mode for path in files(home)} == modes
    library.rename("ava", "Eve")
    assert library.find("Ava").kind == "preset"


def test_a_uid_outlasts_a_rename_and_no_other_voice_has_it(library, tmp_path):
    uid = library.add("Me", CLIP).uid
    assert library.rename("Me", "You").uid == VoiceLibrary(tmp_path).find("You").uid == uid
    others = [library.add("Me", CLIP), library.add("You", CLIP, replace=True), library.find("Linda")]
    others.append(library.add("Linda", CLIP, replace=True))
    assert len({uid, *(voice.uid for voice in others)}) == 5


def test_a_voice_whose_name_cannot_be_read_is_removed_by_its_file(library, tmp_path):
    library.add("Me", CLIP)
    (path,) = files(tmp_path)
    with pytest.raises(UnknownVoice):
        library.remove(path.name)
    path.write_bytes(b"no archive")
    assert library.damaged() == [path.name]
    library.remove(path.name)
    assert not files(tmp_path)


def test_a_transcript_is_changed_and_cleared_and_every_process_sees_it(library, tmp_path):
    voice = library.add("Me", CLIP, ref_text="Old.")
    key = library.reference(voice).key
    for given, kept in ((" New. ", "New."), (None, "New."), ("", None)):
        assert VoiceLibrary(tmp_path).edit("me", ref_text=given).transcript == kept
        assert (library.reference(voice).transcript, library.reference(voice).key) == (kept, key)


@pytest.mark.parametrize(
    ("name", "changes", "error", "cause"),
    [
        ("Me", {"new_name": "YOU", "ref_text": "New."}, VoiceExists, "replace"),
        ("Me", {"new_name": "Ava"}, VoiceExists, "replace"),
        ("Me", {"new_name": " "}, InvalidRequest, "cannot be empty"),
        ("Me", {"new_name": "Myself", "ref_text": "a" * 5001}, InvalidRequest, "at most 5000"),
        ("Linda", {"new_name": "Lin"}, InvalidRequest, "is a preset"),
        ("Nobody", {"ref_text": "Hi."}, UnknownVoice, "Choose from Me, You"),
    ],
)
def test_a_refused_edit_changes_nothing(library, tmp_path, name, changes, error, cause):
    library.add("Me", CLIP), library.add("You", CLIP)
    before = files(tmp_path)
    with pytest.raises(error, match=cause):
        library.edit(name, **changes)
    assert files(tmp_path) == before


def test_what_was_derived_goes_with_the_old_name_and_the_replaced_voice(library, tmp_path):
    references = [library.reference(library.add(name, clip)) for name, clip in (("Me", CLIP), ("You", OTHER_CLIP))]
    for reference in references:
        reference.derived.write("codes", b"1234")
    library.edit("Me", ref_text="Same sound.")
    assert library.reference(library.find("Me")).derived.read("codes") == b"1234"
    voice = library.rename("Me", "You", replace=True)
    assert saved(library) == {"You": "Same sound."}
    assert library.reference(voice).key == references[0].key
    references[0].derived.write("late", b"1234")
    assert [each.derived.read(key) for each in references for key in ("codes", "late")] == [None] * 4


def test_a_damaged_or_newer_voice_is_neither_renamed_nor_a_newer_one_replaced(library, tmp_path):
    for name, change in (("Newer", {"format_version": 2}), ("Damaged", {"transcript": 7})):
        known = set(files(tmp_path)) if name != "Newer" else set()
        library.add(name, CLIP)
        rewrite_manifest(*files(tmp_path).keys() - known, **change)
    library.add("Me", CLIP)
    before = files(tmp_path)
    for old, new in (("Newer", "Fine"), ("Damaged", "Fine"), ("Me", "Newer")):
        with pytest.raises(ModelUnavailable):
            library.rename(old, new, replace=True)
    assert files(tmp_path) == before
    assert library.taken_by("Damaged") == "Damaged"


def test_a_full_disk_loses_nothing(library, tmp_path, monkeypatch):
    library.add("Me", sound_file(noise(1, 0.1)))
    before = files(tmp_path)
    fill_disk_after(monkeypatch, 10_000)
    with pytest.raises(NanoTTSError, match="No space left"):
        library.rename("Me", "Myself")
    assert files(tmp_path) == before


# Given a folder and a number, a child edits the voice there, and is killed before that many file operations are done.
KILLER = """
import filelock, signal
for line in sys.stdin:
    home, new_name, left = line.split("|")
    if not (child := os.fork()):
        left = int(left)
        def watch(event, arguments):
            global left
            if event == "open" or event.startswith(("os.", "fcntl.")) and event != "os.kill":
                if (left := left - 1) < 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        library = voices.VoiceLibrary(home)
        library.list()
        sys.addaudithook(watch)
        library.edit("Me", new_name=new_name, ref_text="New.", replace=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize(
    ("new_name", "stages"),
    [
        ("ME", [{"ME": "New.", "You": "Yours."}]),
        ("I", [{"Me": "Old.", "I": "New.", "You": "Yours."}, {"I": "New.", "You": "Yours."}]),
        ("You", [{"Me": "Old.", "You": "New."}, {"You": "New."}]),
    ],
)
def test_a_kill_before_any_file_operation_loses_nothing(tmp_path, new_name, stages):
    original, seen = VoiceLibrary(tmp_path / "original"), []
    key = original.reference(original.add("Me", CLIP, ref_text="Old.")).key
    original.add("You", OTHER_CLIP, ref_text="Yours.")
    with python(KILLER, tmp_path) as killer:
        for operations in count():
            library = VoiceLibrary(home := shutil.copytree(tmp_path / "original", tmp_path / str(operations)))
            print(home, new_name, operations, sep="|", file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            seen += [] if (state := saved(library)) in seen else [state]
            for name in state:
                assert (library.reference(library.find(name)).key == key) == (state[name] != "Yours.")
            if "Me" in state:
                library.edit("Me", new_name=new_name, ref_text="New.", replace=True)
            assert (saved(library), len(files(home))) == (stages[-1], len(stages[-1]))
            if status != -9:
                break
    assert (status, seen) == (0, [saved(original), *stages])


def test_of_many_who_rename_at_once_one_wins_and_no_voice_is_lost_or_doubled(library, tmp_path):
    def rename(old, new):
        try:
            return VoiceLibrary(tmp_path).rename(old, new).name
        except (UnknownVoice, VoiceExists):
            return None

    names = [library.add(name, CLIP, ref_text=name).name for name in "abcdef"]
    with ThreadPoolExecutor(6) as pool:
        assert sum(map(bool, pool.map(rename, names, ["wanted"] * 6))) == 1
        assert sum(map(bool, pool.map(rename, ["wanted"] * 6, "uvwxyz"))) == 1
    assert sorted(saved(library).values()) == names


def test_a_voice_with_no_speech_is_never_made_louder(library):
    assert "no speech" in library.add("Hiss", sound_file(noise(2, 0.01))).notices[0]
    assert rms(library.reference(library.rename("Hiss", "Rain")).samples) == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(
    ("ref_text", "kept"), [("Good morning. The weather is clear.", True), ("Word. " * 40, False), ("好" * 80, False)]
)
def test_a_part_is_saved_with_a_transcript_that_can_be_its_own(library, ref_text, kept):
    voice = library.add("Me", sound_file(speech()), ref_text=ref_text, ref_start=0, ref_duration=3)
    assert 2.5 * 48_000 < len(library.reference(voice).samples) <= 3 * 48_000
    assert (voice.transcript == ref_text, any("more words" in notice for notice in voice.notices)) == (kept, not kept)
