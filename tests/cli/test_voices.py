from pathlib import Path

import numpy as np
import pytest

from nano_tts.voices import VoiceLibrary
from tests.cli.tools import CLIPS, assert_refused, names, samples

NAME = "../小明 <b>Me</b>"


def saved(cli):
    return [line.split(maxsplit=3)[3] for line in cli("voices", "list").out.splitlines() if line.startswith("saved")]


def test_a_voice_is_added_listed_replaced_and_removed_with_no_model(cli, no_model):
    assert cli("voices", "add", NAME, CLIPS["john"]).status == 0
    assert (saved(cli), names(), names("..")) == ([NAME], [], ["home", "work"])
    assert_refused(cli("voices", "add", NAME.upper(), CLIPS["linda"]), "--replace")
    assert cli("voices", "add", NAME, CLIPS["linda"], "--replace", "--ref-text", "Hello.").status == 0
    assert VoiceLibrary().find(NAME).transcript == "Hello."
    assert cli("voices", "remove", NAME.upper()).status == 0
    assert saved(cli) == []
    assert "Linda" in cli("voices").out


def test_a_saved_voice_speaks_as_its_clip_does(cli):
    cli("voices", "add", "Me", CLIPS["john"])
    cli("say", "Hello.", "--seed", 1, "--voice", "me", "-o", "saved.wav")
    cli("say", "Hello.", "--seed", 1, "--ref-audio", CLIPS["john"], "-o", "clip.wav")
    assert np.array_equal(samples("saved.wav"), samples("clip.wav"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "Me", "gone.wav"], "gone.wav"),
        (["add", "Me", "notes.wav"], "audio"),
        (["add", " ", CLIPS["john"]], "cannot be empty"),
        (["add", "Me"], "CLIP. See nano-tts voices add --help."),
        (["remove", "Linda"], "is a preset"),
        (["remove", "Nobody"], "no saved voice"),
    ],
)
def test_mistakes_are_one_line_and_save_nothing(cli, arguments, message):
    Path("notes.wav").write_text("Not a recording.")
    assert_refused(cli("voices", *arguments), message)
    assert saved(cli) == []


def test_a_voice_is_renamed_and_its_transcript_edited(cli, no_model):
    cli("voices", "add", "Me", CLIPS["john"])
    assert_refused(cli("voices", "rename", "Me", "Linda"), "--replace")
    assert cli("voices", "rename", "me", NAME).status == 0
    assert saved(cli) == [NAME]
    for text, printed in (("Good morning.", "Good morning.\n"), ("", "")):
        assert cli("voices", "transcript", NAME, text).status == 0
        assert cli("voices", "transcript", NAME).out == printed


def test_a_saved_part_speaks_as_that_part_of_the_clip_does(cli):
    part = ("--ref-start", 2, "--ref-duration", 3)
    cli("voices", "add", "Me", CLIPS["john"], *part)
    cli("say", "Hello.", "--seed", 1, "--voice", "me", "-o", "saved.wav")
    cli("say", "Hello.", "--seed", 1, "--ref-audio", CLIPS["john"], *part, "-o", "part.wav")
    cli("say", "Hello.", "--seed", 1, "--ref-audio", CLIPS["john"], "-o", "whole.wav")
    assert np.array_equal(samples("saved.wav"), samples("part.wav"))
    assert not np.array_equal(samples("whole.wav"), samples("part.wav"))
