import re
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from nano_tts import NanoTTS
from nano_tts.engines.base import IDLE_SEED
from tests.audio.full_disk import fill_disk_after
from tests.cli.tools import CLIPS, STEADY, assert_refused, names, samples

TEXT = "It costs $5. Is 1 < 2 & so on? [pause 1s] Yes, thanks!"


def test_flags_give_the_sound_that_the_same_options_give_in_python(cli, tiny, moss):
    options = {"seed": 3, "speed": 1.5, "nq": 4, "audio_top_k": 5, "audio_temperature": 1.3, "max_new_frames": 6}
    options |= {"ref_audio": CLIPS["john"], "ref_text": "Good morning.", "mode": "continuation"}
    with NanoTTS(**tiny, threads=1) as tts:
        tts.synthesize(TEXT, normalize_text=False, **options).save("python.wav")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = cli("say", TEXT, *moss, "--no-normalize-text", *flags, "-o", "cli.wav")
    assert (result.status, result.out) == (0, "")
    assert "note: Speech reached its length limit" in result.err
    assert IDLE_SEED not in result.err
    assert np.array_equal(samples("cli.wav"), samples("python.wav"))


def test_help_begins_with_the_everyday_flags(cli, capsys):
    with pytest.raises(SystemExit):
        cli("say", "--help")
    _, _, _, everyday, *others = capsys.readouterr().out.split("\n\n")
    flags = re.findall(r"^  (?:-\w.*?, )?(\S+)", everyday, re.MULTILINE)
    assert flags == ["TEXT", "--file", "--output", "--play", "--voice", "--ref-audio", "--seed", "--speed"]
    assert {"long texts", "output", "voices and cloning", "engine"} < {group.split(":")[0] for group in others}


def test_the_reported_seed_repeats_a_take_and_an_unnamed_output_replaces_nothing(cli):
    text = "One. Two. Three."
    seed = re.search(r"speech\.wav: .* engine fake, voice Linda, seed (\d+)", cli("say", text, "--voice=linda").err)[1]
    assert cli("say", *text.split(), "--voice=linda", "--seed", seed, "--quiet").status == 0
    assert names() == ["speech-2.wav", "speech.wav"]
    assert np.array_equal(samples("speech.wav"), samples("speech-2.wav"))


@pytest.mark.parametrize(("name", "container"), [("a b.FLAC", "flac"), ("声.mp3", "mp3"), ("a.opus", "ogg")])
def test_the_extension_picks_the_format(cli, name, container):
    assert cli("say", "Hello.", *STEADY, "-o", name, "--sample-rate", 24_000, "--channels", 1).status == 0
    with av.open(name) as file:
        assert (file.format.name, file.streams.audio[0].channels) == (container, 1)
    assert soundfile.info(name).samplerate == 24_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["🎉 ..."], "nothing to say"),
        ([""], "nothing to say"),
        (["Hi", "--file", "in.txt"], "one way only"),
        (["--file", "gone\n\x1b[2J.txt"], r"Cannot read gone \x1b[2J.txt"),
        (["--file", "."], "Cannot read ."),
        (["--file", CLIPS["john"]], "is a sound recording"),
        (["--batch", CLIPS["john"], "--dry-run"], "is a sound recording"),
        (["Hi", "--chapters", "1"], "Name one with --file"),
        (["--file", "in.txt", "--encoding", "rot13"], "--encoding should be"),
        (["Hi", "-o", "out.docx"], ".wav"),
        (["Hi", "-o", "-", "--format", "m4b"], "only to a file"),
        (["Hi", "-o", "gone/out.wav"], "does not exist"),
        (["Hi", "-o", "out.opus", "--sample-rate", "44100"], "cannot carry"),
        (["Hi", "--subtitles", "out.txt"], ".srt or .vtt"),
        (["Hi", "--subtitles", "gone/out.srt"], "The folder gone does not exist"),
        (["Hi", "--ref-audio", "old.wav", "-o", "./old.wav"], "also an input"),
        (["Hi", "--speed", "9"], "--speed: the value should be less"),
        (["Hi", "--seed", "many"], "--seed:"),
        (["Hi", "--audio-top-p", "nan"], "--audio-top-p:"),
        (["Hi", "--threads", "0"], "--threads"),
        (["Hi", "--pronunciations", "gone.txt"], "pronunciation list"),
        (["Hi", "--loud"], "--loud. See nano-tts say --help."),
        (["Hi", "--output-dir", "out"], "for --batch"),
        (["Hi", "--retake", "Hi"], "--retake is for --file or --batch"),
        (["--file", "in.txt", "--retake", "Goodbye"], "No piece holds"),
        (["--file", "in.txt", "--loudness", "3"], "--loudness:"),
        (["--file", "in.txt", "--output-dir", "out", "-o", "a.wav"], "Name a single file"),
        (["--file", "in.txt", "-o", "gone/out.m4b"], "does not exist"),
        (["--batch", "in.txt"], "--output-dir"),
        (["--batch", "in.txt", "--output-dir", "old.wav"], "Cannot write to old.wav"),
        (["--batch", "in.txt", "--output-dir", "out", "--subtitles", "all.srt"], "--subtitles srt"),
    ],
)
def test_bad_input_is_refused_in_one_line_before_any_model_loads(cli, no_model, arguments, message):
    Path("in.txt").write_text("Hello.")
    Path("old.wav").write_text("old")
    assert_refused(cli("say", *arguments), message)
    assert names() == ["in.txt", "old.wav"]
    assert Path("old.wav").read_text() == "old"


@pytest.mark.parametrize(
    ("flags", "free_bytes", "message", "status"),
    [
        (["--voice", "Nobody"], 10**9, "no voice named 'Nobody'", 2),
        (["--model", "gone"], 10**9, "no folder gone", 1),
        ([], 100_000, "the disk is full", 1),
    ],
)
def test_a_failure_leaves_existing_files_as_they_were(cli, monkeypatch, flags, free_bytes, message, status):
    for name in ("out.srt", "out.wav"):
        Path(name).write_text("old")
    fill_disk_after(monkeypatch, free_bytes)
    assert_refused(cli("say", TEXT, *STEADY, "-o", "out.wav", "--subtitles", "out.srt", *flags), message, status)
    assert {name: Path(name).read_text() for name in names()} == {"out.srt": "old", "out.wav": "old"}


def test_a_fault_of_our_own_is_one_line_unless_debugging(cli, monkeypatch):
    cli.engine = lambda *_: 1 / 0
    assert_refused(cli("say", "Hi"), "ZeroDivisionError", status=1)
    monkeypatch.setenv("NANO_TTS_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        cli("say", "Hi")


def test_a_dry_run_prints_the_pieces_and_writes_nothing(cli, no_model):
    Path("words.txt").write_text("SQL -> sequel")
    text = "**SQL** costs $5. Good. Bye."
    result = cli("say", "--dry-run", text, "--pronunciations", "words.txt")
    assert (result.status, result.out, result.err) == (0, "sequel costs five dollars. Good. Bye.\n", "")
    assert cli("say", "--dry-run", text, "--subtitles", "srt").out == "SQL costs five dollars.\nGood.\nBye.\n"
    assert cli("say", "--dry-run", "It is 3.", "--language", "es").out == "It is tres.\n"
    assert names() == ["words.txt"]


def test_a_file_name_given_as_the_text_is_pointed_out(cli, no_model):
    Path("book.txt").write_text("Hello.")
    assert "use --file" in cli("say", "--dry-run", "book.txt").err


@pytest.mark.parametrize(
    ("text", "encoding", "flags"),
    [
        ("今天天气很好，我们去公园。", "gbk", []),
        ("今日はとても天気がいいです。", "shift_jis", []),
        ("Café déjà vu.", "cp1252", []),
        ("Привет, мир.", "utf-16", []),
        ("Привет, мир.", "koi8-r", ["--encoding", "koi8-r"]),
    ],
)
def test_files_are_read_in_their_own_encoding(cli, no_model, text, encoding, flags):
    Path("in.txt").write_bytes(f"{text}\r\n".encode(encoding))
    assert cli("say", "--dry-run", "--file", "in.txt", *flags).out == f"{text}\n"


@pytest.mark.parametrize(
    "flags", ["--file in.txt --dry-run", "--batch in.txt --dry-run", "--file in.txt", "--batch in.txt --output-dir out"]
)
def test_a_guessed_encoding_is_told_once(cli, flags):
    Path("in.txt").write_bytes("Café déjà vu.".encode("cp1252"))
    assert cli("say", *flags.split()).err.count("If that is wrong, name its encoding with --encoding") == 1


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_reasoning_that_was_cut_off_is_told(cli, flags):
    assert "note: The last 7 characters were left out" in cli("say", "Yes. <think>Cut off", *flags).err


def cues(path, mark):
    time = rf"(\d\d):(\d\d):(\d\d){re.escape(mark)}(\d\d\d)"
    for *numbers, text in re.findall(rf"\d+\n{time} --> {time}\n(.+)\n\n", Path(path).read_text("utf-8")):
        start, end = np.array(numbers, int).reshape(2, 4) @ [3_600_000, 60_000, 1000, 1]
        yield start, end, text


def test_subtitles_cover_each_sentence_and_none_of_the_pauses(cli):
    assert cli("say", TEXT, *STEADY, "--speed", 1.25, "-o", "out.wav", "--subtitles", "out.srt").status == 0
    sound = np.abs(samples("out.wav")).sum(axis=1)
    starts, ends, texts = zip(*cues("out.srt", ","), strict=True)
    assert texts == ("It costs $5.", "Is 1 < 2 & so on?", "Yes, thanks!")
    assert (starts[0], ends[-1], starts[2] - ends[1]) == (0, len(sound) // 48, 1000)
    for end, start in zip(ends, starts[1:], strict=False):
        assert not sound[(end + 1) * 48 : start * 48].any()
        assert sound[(end - 10) * 48 : end * 48].any()
        assert sound[start * 48 : (start + 10) * 48].any()


@pytest.mark.parametrize(("output", "is_listened_to"), [("a.m4b", True), ("a.mp3", False)])
def test_only_a_books_subtitles_are_timed_by_whisper_unasked(cli, monkeypatch, output, is_listened_to):
    monkeypatch.setenv("NANO_TTS_WHISPER", "gone")
    result = cli("say", "Hello.", *STEADY, "-o", output, "--subtitles")
    assert (result.status, "Whisper could not be loaded" in result.err) == (0, is_listened_to)
    assert [text for *_, text in cues("a.srt", ",")] == ["Hello."]


def test_text_stays_text_in_subtitles(cli):
    text = "A <i>tag</i> & an --> arrow."
    for format in ("srt", "vtt"):
        assert cli("say", text, *STEADY, "--no-normalize-text", "-o", "out.wav", "--subtitles", format).status == 0
    assert Path("out.vtt").read_text().startswith("WEBVTT\n\n")
    [(*vtt_times, vtt)], [(*srt_times, srt)] = cues("out.vtt", "."), cues("out.srt", ",")
    assert vtt_times == srt_times
    assert vtt == "A &lt;i&gt;tag&lt;/i&gt; &amp; an --&gt; arrow."
    assert srt.replace("\u2060", "") == text
    assert not re.search("</?i>|-->", srt)


def test_text_may_begin_with_a_negative_number(cli, no_model):
    assert cli("say", "-5°C", "--dry-run").out.lower().startswith("minus five degrees")


def test_subtitles_with_no_name_are_srt_beside_the_audio(cli):
    assert cli("say", "Hello.", *STEADY, "--subtitles", "-o", "hello.wav").status == 0
    assert names() == ["hello.srt", "hello.wav"]


def test_a_telephone_format_is_8_khz_mono_unless_told_otherwise(cli):
    for output in (["a.wav"], ["a.ulaw"], ["a.alaw", "--sample-rate", 16_000]):
        assert cli("say", "Hello there.", *STEADY, "-o", *output).status == 0
    count = len(samples("a.wav"))
    assert (Path("a.ulaw").stat().st_size, Path("a.alaw").stat().st_size) == (count // 6, count // 3)
