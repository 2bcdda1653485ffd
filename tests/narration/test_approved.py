"""What was approved stays approved: through moves, copies, new takes, parts and a full cache."""

import random
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from nano_tts import InvalidRequest, NanoTTSError
from nano_tts.rendering.sounds import shared_path
from tests.cli.tools import names
from tests.narration.test_again import sounds

CHAPTERS = [
    "# Flood\n\nThe tide rose in the night.\n\nNobody was there to see.\n\nYes.",
    "# Ebb\n\nBy dawn it had gone again.\n\nYes.\n\nThe street was full of sand.",
    "# Calm\n\nWe swept until noon.",
]
BOOK = "\n\n".join(CHAPTERS)
NEW = "A gull stood on the roof all day."


@pytest.fixture
def book(narrate):
    """`book.md`, spoken into `out.wav` with one retake. Its `approved` has the sound of each piece."""
    Path("book.md").write_text(BOOK)

    def run(name="book.md", output="out.wav", **options):
        return narrate(Path(name), output, **options)

    run()
    run.rejected = sounds()
    run(retake="sand")
    run.approved = sounds()
    return run


def test_a_book_is_known_by_its_path_whatever_its_edits_and_by_its_content_once_it_has_moved(book):
    Path("book.md").write_text(f"{NEW}\n\nIt was white.\n\nThe street was full of sand.")
    assert book().said == [NEW, "It was white."]
    Path("book.md").unlink()
    Path("moved.md").write_text(f"{BOOK}\n\nThe end came.")
    assert book("moved.md", "moved.wav").said == ["The end came."]
    assert sounds("moved.wav")[:-1] == book.approved
    book("moved.md", retake="swept")
    retaken = sounds()
    Path("moved.md").rename("book.md")
    assert (book().said, sounds()) == ([], retaken)


def test_a_copy_begins_with_the_takes_of_its_original_and_never_changes_them(book):
    shutil.copy("book.md", "copy.md")
    assert (book("copy.md").said, sounds()) == ([], book.approved)
    book("copy.md", fresh=True)
    fresh = sounds()
    assert (book().said, sounds()) == ([], book.approved)
    assert (book("copy.md").said, sounds()) == ([], fresh)
    with pytest.raises(InvalidRequest, match="holds 3 chapters"):
        book(chapters=1)
    Path("copy.md").unlink()
    assert (book().said, sounds()) == ([], book.approved)


def test_a_draft_that_is_renamed_and_has_grown_keeps_its_takes(book):
    added = [f"Gull {word} stood there." for word in "abcdefghijkl"]
    Path("book.md").rename("longer.md").write_text("\n\n".join([BOOK, *added]))
    assert (len(book("longer.md").said), sounds()[:10]) == (len(added), book.approved)


def test_a_book_and_its_copies_keep_their_own_takes_when_all_have_moved(book):
    takes = {"book.md": book.approved}
    for name, text in [("edited.md", f"{BOOK}\n"), ("same.md", BOOK)]:
        Path(name).write_text(text)
        book(name, retake="swept")
        takes[name] = sounds()
    Path("moved").mkdir()
    moves = {"edited.md": "renamed.md", "book.md": "moved/book.md", "same.md": "moved/same.md"}
    for old, new in moves.items():
        Path(old).rename(new)
    for old, new in moves.items():
        assert (book(new).said, sounds()) == ([], takes[old])


def test_a_script_made_from_a_book_begins_with_its_takes(book):
    Path("script.md").write_text(re.sub(r"(?m)^\w.*", r'<voice name="?">\g<0></voice>', BOOK))
    assert (book("script.md").said, sounds()) == ([], book.approved)


def test_another_book_has_takes_of_its_own(book):
    Path("other.md").write_text(f"{NEW}\n\nIt was white.\n\nWe swept until noon.")
    assert "We swept until noon." in book("other.md").said


def test_what_is_replaced_can_be_had_back_however_long_ago(book):
    fresh = book(fresh=True)
    takes = sounds()
    assert f"--restore {fresh.restore}" in fresh.notices[-1]
    assert not set(takes) & set(book.approved)
    book(fresh=True)
    for restore, wanted in [(True, takes), (True, takes), (fresh.restore, book.approved), (1, book.rejected)]:
        assert (book(restore=restore).said, sounds()) == ([], wanted)
        assert (book().restore, sounds()) == (None, wanted)


def test_new_takes_that_were_stopped_are_finished_by_the_same_command_and_undone_as_one(book, engine):
    engine.fail = lambda piece: NanoTTSError("Stopped.") if "swept" in piece.text else None
    with pytest.raises(NanoTTSError):
        book(fresh=True)
    engine.fail = lambda _: None
    finished = book(fresh=True)
    assert "We swept until noon." in finished.said
    assert "Flood." not in finished.said
    assert not set(sounds()) & set(book.approved)
    assert finished.notices[-1].startswith("9 takes were replaced")
    assert (book(restore=True).said, sounds()) == ([], book.approved)


@pytest.mark.parametrize(
    ("options", "message"), [({"restore": 9}, "from 1 to 1"), ({"restore": True, "fresh": True}, "Choose one")]
)
def test_what_cannot_be_restored_is_refused(book, options, message):
    with pytest.raises(InvalidRequest, match=message):
        book(**options)


def test_a_part_has_the_takes_of_the_whole_and_changes_only_its_own(book):
    assert (book(output="two.wav", chapters=2).said, sounds("two.wav")) == ([], book.approved[4:8])
    [piece] = book(output="two.wav", chapters=2, retake="yes").retaken
    assert (piece.number, piece.file, piece.text, piece.start) == (2, Path("two.wav"), "Yes.", pytest.approx(2.4))
    part = sounds("two.wav")
    book(output="three.wav", chapters=3, fresh=True)
    book()
    assert sounds()[:3] + sounds()[4:] == book.approved[:3] + part + sounds("three.wav")


def test_new_takes_of_a_part_leave_words_that_another_chapter_has_too(book):
    assert book(output="two.wav", chapters=2, fresh=True).said == [
        "By dawn it had gone again.",
        "Ebb.",
        "The street was full of sand.",
    ]
    assert (book().said, sounds()[:4]) == ([], book.approved[:4])


def test_a_retake_can_name_one_voice_of_those_that_say_the_same(narrate):
    text = "Yes.\n\n[voice John] Yes."
    narrate(text)
    assert [piece.voice for piece in narrate(text, retake="[voice john] yes").retaken] == ["John"]
    assert len(narrate(text, retake="yes").said) == 2


@pytest.mark.parametrize(("name", "is_known"), [("a.wav", True), ("a.m4b", False), ("a.wav", False), ("a.pcm", False)])
def test_a_part_never_replaces_a_file_that_holds_more(narrate, home, name, is_known):
    narrate(BOOK, f"first-{name}")
    whole = Path(f"first-{name}").rename(name).read_bytes()
    if not is_known:  # As one that 0.1.0 wrote.
        shutil.rmtree(home)
    with pytest.raises(InvalidRequest, match="another file"):
        narrate(BOOK, name, chapters="1-2")
    assert (names(), Path(name).read_bytes()) == ([name], whole)


def test_a_part_may_replace_as_much_or_another_book_and_leaves_the_wholes_captions(narrate):
    narrate(f"{NEW}\n\n" * 12)
    for chapters in ("1", "3", "2-3", "1-"):
        assert narrate(BOOK, chapters=chapters, subtitles="all.srt").files
    with pytest.raises(InvalidRequest, match=r"all\.srt holds 3 chapters"):
        narrate(BOOK, "part.wav", chapters="1", subtitles="all.srt")


def test_a_full_cache_evicts_other_books_and_never_this_one(narrate, book, leave_free):
    other = "\n\n".join(f"Line {word} of another book." for word in ("one", "two", "three", "four"))
    narrate(other, "other.wav")
    leave_free(10**9)
    size, added = shared_path().stat().st_size, [f"{NEW[:-1]} {'a' * count}h." for count in range(1, 9)]
    Path("book.md").write_text("\n\n".join([*added, BOOK]))
    narration = book()
    assert (narration.said, sounds()[8:]) == (sorted(added), book.approved)
    assert "Not all could be kept" in narration.notices[-1]
    assert 0 < len(book().said) < 8
    assert len(narrate(other, "other.wav").said) == 4
    assert shared_path().stat().st_size == size


def test_in_a_full_cache_new_takes_get_the_room_of_those_that_they_replace(book, leave_free):
    leave_free(10**9)
    book(fresh=True)
    assert len(book().said) < 5  # Some are a little larger.
    assert book(restore=True).said
    assert sounds() == book.approved


@pytest.mark.parametrize("split", [None, "lines"])
def test_takes_whose_sound_is_gone_are_made_again_from_their_seeds(narrate, split):
    def spoken(**options):
        files = narrate(f"{NEW}\n\nIt was white.\n\nYes.", "out", split=split, format="wav", **options).files
        return [sounds(file) for file in files]

    spoken()
    approved = spoken(retake="white")
    spoken(fresh=True)
    shared_path().unlink()
    assert spoken(restore=True) == approved


def test_records_that_cannot_be_read_stop_the_run_and_are_not_lost(book, home):
    with closing(sqlite3.connect(seeds := home / "seeds.sqlite")) as later_release:
        later_release.execute("PRAGMA user_version = 2")
    with pytest.raises(NanoTTSError, match="a newer Nano TTS"):
        book()
    seeds.write_bytes(damaged := b"\xff" * 100 + seeds.read_bytes()[100:])
    with pytest.raises(NanoTTSError, match=r"is now seeds\.damaged"):
        book()
    assert (sounds(), (home / "seeds.damaged").read_bytes()) == (book.approved, damaged)
    assert len(book().said) == 10


def test_books_that_are_made_at_once_all_keep_their_takes(tts):
    def spoken(name):
        narration = tts.narrate("\n\n".join(f"{name} said {word}." for word in NEW.split()).encode(), f"{name}.wav")
        return narration.pieces_spoken, narration.notices

    with ThreadPoolExecutor(3) as pool:
        for count in (8, 0):
            assert list(pool.map(spoken, ["Ann", "Bob", "Cy"])) == [(count, [])] * 3


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_after_any_commands_the_book_has_the_takes_that_were_last_chosen(book, seed):
    chance, name, history = random.Random(seed), "book.md", {1: book.rejected}
    expected = book.approved
    for step in range(8):
        options = chance.choice([{"fresh": True}, {"retake": "dawn"}, {"restore": chance.choice([*history])}, {}])
        if chance.random() < 0.3:
            name = Path(name).rename(f"{step}.md")
        if chance.random() < 0.3:
            shared_path().unlink()
        if restore := book(name, f"{step}.wav", **options).restore:
            history[restore] = expected
        made = sounds(f"{step}.wav")
        changed = [index for index, piece in enumerate(made) if piece != expected[index]]
        if "restore" in options:
            assert made == history[options["restore"]]
        else:
            assert changed == ([5] if "retake" in options else [*range(10)] if options else [])
        expected = made
