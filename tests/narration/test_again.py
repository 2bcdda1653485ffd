"""Resuming, editing and retaking are all the same call again."""

import random
import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from nano_tts import InvalidRequest
from nano_tts.rendering.sounds import shared_path
from tests.cli.tools import names, samples

PARAGRAPHS = [
    "The tide rose in the night. It came over the low wall. Nobody was there to see.",
    "By dawn it had gone again. The street was full of sand.",
    "We swept until noon. It cost $5 to mend the gate.",
]
NEW = "A gull stood on the roof all day."
PIECE = 5 * 3840


def text(*paragraphs):
    return "\n\n".join(paragraphs or PARAGRAPHS)


def sounds(path="out.wav"):
    """Each piece's sound without its edges, which are faded only where it has a neighbour."""
    wave, found, at = samples(path), [], 0
    while at < len(wave):
        found.append(wave[at + 240 : at + PIECE - 240].tobytes())
        # Pauses are whole hundredths of a second.
        at += PIECE
        while at < len(wave) and not wave[at : at + 480].any():
            at += 480
    return found


def test_a_file_sounds_as_its_text_does_and_a_second_run_speaks_nothing(tts, narrate):
    first = narrate(text(), speed=1.25)
    written = Path("out.wav").read_bytes()
    tts.synthesize(text(), seed=first.seed, speed=1.25, max_new_frames=5).save("text.wav")
    assert np.allclose(samples("out.wav"), samples("text.wav"), atol=1)
    second = narrate(text(), speed=1.25)
    assert (second.said, second.pieces_reused, Path("out.wav").read_bytes()) == ([], first.pieces_spoken, written)
    assert (second.seed, second.notices, second.truncated) == (first.seed, first.notices, True)


@pytest.mark.parametrize("seed", [None, 7])
def test_after_any_edit_only_that_paragraph_is_spoken_and_the_rest_keeps_its_sound(narrate, seed):
    narrate(text(), seed=seed)
    pieces = sounds()
    known = dict(zip(PARAGRAPHS, [pieces[:2], pieces[2:3], pieces[3:]], strict=True))
    for index in range(len(PARAGRAPHS) + 1):
        for kept_from in (index, index + 1):
            before, after, added = (
                PARAGRAPHS[:index],
                PARAGRAPHS[kept_from:],
                f"{NEW[:-1]} a{'a' * index}{kept_from * 'h'}.",
            )
            assert narrate(text(*before, added, *after), seed=seed).said == [added]
            heard, count = sounds(), sum(len(known[paragraph]) for paragraph in before)
            assert heard[:count] + heard[count + 1 :] == [piece for each in before + after for piece in known[each]]
        remaining = PARAGRAPHS[:index] + PARAGRAPHS[index + 1 :]
        assert narrate(text(*remaining), seed=seed).said == []
        assert sounds() == [piece for paragraph in remaining for piece in known[paragraph]]


def test_an_edge_that_gains_a_neighbour_is_faded(narrate):
    narrate(NEW)
    narrate(text(PARAGRAPHS[1][:26], NEW, PARAGRAPHS[1][27:]))
    start = PIECE + 28_800
    assert not samples("out.wav")[[start, start + PIECE - 1]].any()


def test_an_interrupted_run_keeps_what_was_finished(narrate):
    def interrupt(progress):
        if progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        narrate(text(), on_progress=interrupt)
    assert names() == []
    assert "The tide rose in the night." not in narrate(text()).said


@pytest.mark.parametrize("change", [{"fresh": True}, {"seed": 1}, {"voice": "John"}])
def test_what_makes_a_new_take(narrate, change):
    said = narrate(text()).said
    before = sounds()
    assert narrate(text(), **change).said == said
    assert not set(before) & set(sounds())


def test_any_other_delivery_speaks_nothing_and_keeps_a_retake(narrate):
    narrate(text())
    narrate(text(), retake="sand")
    approved = Path("out.wav").read_bytes()
    for delivery in ({"loudness": -25}, {"channels": 1}, {"speed": 1.5}, {"sample_rate": 16_000}):
        assert narrate(text(), **delivery).said == []
        assert Path("out.wav").read_bytes() != approved
    assert narrate(text(), "book.m4b").said == narrate(text(), "book.mp3", bitrate=96_000).said == []
    assert narrate(text(), "folder", split="chapters").said == []
    assert narrate(text(), "other.wav", subtitles="srt").said == []
    assert Path("other.wav").read_bytes() == approved


def test_a_text_first_spoken_for_captions_keeps_its_sentences_in_any_delivery(narrate):
    assert len(narrate(text(), subtitles="srt").said) == 7
    assert narrate(text(), "book.m4b").said == []


def test_a_stored_book_waits_for_no_slot(tts, engine, narrate):
    narrate(text())
    engine.may_speak.clear()
    try:
        with ExitStack() as listeners:
            for _ in range(4):
                listeners.enter_context(tts.stream("Hold on.", voice="Linda"))
            assert narrate(text()).pieces_reused == 4
    finally:
        engine.may_speak.set()


def test_a_works_pieces_are_made_side_by_side_and_written_in_order(engine, narrate):
    lengths, step = (30, 3, 20, 1, 9), engine.step
    engine.step = lambda jobs: step(jobs if engine.spoken or len(jobs) == 4 else [])  # It begins with a full batch.
    paragraphs = [f"Number {index} {'goes on ' * length}here." for index, length in enumerate(lengths)]
    narrate(text(*paragraphs), subtitles="srt", max_new_frames=None)
    assert re.findall(r"Number (\d)", Path("out.srt").read_text()) == list("01234")
    assert engine.widest_step == 4


@pytest.mark.parametrize("words", ["STREET was full", "sand", "cost $5", "five dollars, to mend"])
def test_a_retake_changes_one_piece_for_good(narrate, words):
    narrate(text(), seed=1)
    before = sounds()
    assert len(narrate(text(), seed=1, retake=words).said) == 1
    after = sounds()
    assert [index for index in range(4) if before[index] != after[index]] == [3 if "$" in words or "," in words else 2]
    assert narrate(text(), seed=1).said == []
    assert sounds() == after


@pytest.mark.parametrize(("words", "message"), [("a whale", "No piece"), ("", "No piece"), ("the", "4 pieces")])
def test_words_that_do_not_stand_for_one_piece_are_refused(narrate, words, message):
    with pytest.raises(InvalidRequest, match=message):
        narrate(text(), retake=words)
    assert names() == []


def test_a_retake_says_so_where_a_seed_changes_nothing(narrate):
    narrate(NEW, do_sample=False)
    again = narrate(NEW, do_sample=False, retake="gull")
    assert again.said == []
    assert "a retake changes nothing" in again.notices[-1]


def test_deleting_a_line_of_a_batch_speaks_nothing_and_equal_lines_are_takes_of_their_own(narrate):
    narrate("One.\nTwo.\nThree.\nThree.", "out", split="lines")
    takes = [Path(f"out/000{number}.wav").read_bytes() for number in (3, 4)]
    again = narrate("One.\nThree.\nThree.", "out", split="lines")
    assert (again.said, again.lines_unchanged) == ([], 1)
    assert [Path(f"out/000{number}.wav").read_bytes() for number in (2, 3)] == takes
    assert takes[0] != takes[1]


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_cache_is_only_a_miss(narrate, seed):
    narrate(text(), seed=1)
    written, content, chance = samples("out.wav"), bytearray(shared_path().read_bytes()), random.Random(seed)
    start = chance.randrange(len(content)) if seed else 0
    content[start : start + 5000] = chance.randbytes(5000) if seed % 2 == 0 else b""
    shared_path().write_bytes(content)
    narrate(text(), seed=1)
    assert np.allclose(samples("out.wav"), written, atol=1)
    assert narrate(text(), seed=1).said == []


def test_a_cache_that_cannot_be_written_is_told_and_stops_nothing(narrate):
    shared_path().mkdir(parents=True)
    assert "Not all could be kept" in narrate(NEW).notices[-1]
    assert len(samples("out.wav")) == PIECE


def test_only_narration_keeps_anything(tts):
    tts.synthesize(NEW, loudness=-18, max_new_frames=2)
    assert not shared_path().exists()


def test_a_folder_that_is_moved_goes_on_and_a_bad_line_is_told_as_it_comes(narrate):
    seen, lines = [], "One.\n---\nThree."
    narrate(lines, "out", split="lines", on_progress=seen.append)
    assert [list(progress.failures) for progress in seen] == [[], [], [2], []]
    Path("out").rename("moved")
    assert narrate(lines, "moved", split="lines").lines_unchanged == 2
