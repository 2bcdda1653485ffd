"""That the benchmark's figures are true of engines whose behaviour is known. Speed itself is no test's business."""

import itertools
import json
import re
import time
from dataclasses import replace

import pytest

from nano_tts import ModelUnavailable
from nano_tts.cli import main
from nano_tts.listening import whisper
from tests.fake_engine import FakeEngine

pytestmark = pytest.mark.slow


@pytest.fixture
def bench(tiny, home, capsys):
    def run(*parts, engine=None):
        flags = ["--model", tiny["model"], "--codec", tiny["codec"], "--device", "cpu", "--threads", "1"]
        assert (
            main(["bench", *flags, "--repeats", "1", "--json", *["--only"] * bool(parts), *parts], engine=engine) == 0
        )
        return {figure.pop("name"): figure for figure in json.loads(capsys.readouterr().out)["figures"]}

    return run


@pytest.fixture
def needs_whisper():
    try:
        whisper.model_folder(whisper.DEFAULT_MODEL)
    except ModelUnavailable as error:
        pytest.skip(error.message)


def milliseconds(figure):
    """Its time, which must also be what its yardsticks come to."""
    taken, yardstick = map(float, re.findall(r"([\d.]+) ms", figure["detail"]))
    assert figure["value"] * yardstick == pytest.approx(taken, rel=0.02, abs=0.06)
    return taken


def test_the_usual_parts_on_the_real_engine(bench, home):
    figures = bench()
    timed = {name: milliseconds(figure) for name, figure in figures.items() if figure["unit"] == "yardsticks"}
    assert list(timed) == [
        "one frame",
        "first sound",
        "first sound, levelled",
        "first sound of a dialogue",
        "one frame, four streams at once",
        "one frame, eight streams at once",
        "first sound while three others play",
        "one frame, a long text unstreamed",
        "one frame, int8",
        "one frame, a long text unstreamed, int8",
        "one frame, 16 int8 streams at once",
        "one frame, 20 int8 streams at once",
        "say, from process start to file",
        "first sound in a saved voice, restarted",
        "first sound from a new 10 s clip",
        "first sound from a new 10 s clip, int8",
        "first sound from a chosen 10 s clip",
    ]
    values = {name: figure["value"] for name, figure in figures.items()}
    assert all(values[name] > 0 for name in timed)
    # The tiny checkpoint is in bfloat16 already, so only int8 loses anything.
    assert values["mean KL from float32, bfloat16"] == pytest.approx(0, abs=1e-12)
    assert values["top-1 agreement with float32, bfloat16"] == 100
    assert 1e-7 < values["mean KL from float32, int8"] < 0.01
    assert 90 < values["top-1 agreement with float32, int8"] < 100
    assert -140 < values["the codec's error against its sound, int8"] < -45
    # Only the first run imports PyTorch, and only the server Gradio.
    assert 30 < values["peak memory, second run"] < values["peak memory, first run"] - 50
    assert values["peak memory, second run"] + 30 < values["peak memory, the server with its page"]
    assert not home.exists()


def test_plain_pytorch_and_a_crowd(bench):
    figures = bench("plain", "crowded")
    assert all(milliseconds(figures[f"{name}, plain PyTorch"]) > 0 for name in ("one frame", "first sound"))
    assert all(figures[f"first sound, behind 4 {holders}"]["value"] > 0 for holders in ("streams", "whole replies"))


def test_no_inner_loop_spills_on_apple_silicon(bench):
    figures = bench("apple-silicon")
    assert figures["inner loops that spill, on an M1"] == {"value": 0, "unit": "loops", "detail": "of 24"}
    # They are rated only where llvm-mca is installed.
    assert all(figure["value"] >= 80 for name, figure in figures.items() if "6 rows" in name)


def test_a_frames_time_is_the_engines(bench):
    """No load can make a frame quicker than the engine's step, or slower than the step's own clock says."""

    class Clocked(FakeEngine):
        def step(self, jobs):
            ends.append(time.perf_counter())
            return super().step(jobs)

    ends = []
    figures = bench("single", engine=Clocked(step_seconds=0.02))
    ends.append(time.perf_counter())
    assert 18 < milliseconds(figures["one frame"]) < 1000 * (ends[-1] - ends[0]) / 124
    assert milliseconds(figures["first sound"]) >= 20


def test_streams_of_an_engine_that_is_slower_than_real_time_run_dry(bench):
    class Brief(FakeEngine):
        def step(self, jobs):
            for job in jobs:
                job.piece = replace(job.piece, options=job.piece.options.model_copy(update={"max_new_frames": 20}))
            return super().step(jobs)

    figures = bench("concurrent", engine=Brief(step_seconds=0.09))
    for word, count in (("four", 4), ("eight", 8)):
        assert figures[f"of {word} streams, those that ran dry"]["value"] == count
        assert milliseconds(figures[f"one frame, {word} streams at once"]) >= 90 / count - 0.1


class Forgetful(FakeEngine):
    """Each piece gets a new seed, as if it had been given another request's sound."""

    seeds = itertools.count()

    def step(self, jobs):
        for job in jobs:
            if job.piece not in self.spoken:
                job.piece = replace(job.piece, seed=next(self.seeds))
        return super().step(jobs)


def test_the_load_finds_sound_that_is_not_a_clients_own_and_requests_that_fail(bench):
    failing = FakeEngine()
    failing.fail = lambda piece: RuntimeError() if piece.text.endswith("number seven.") else None
    for engine, failed, mixed_up in ((failing, 1, 0), (Forgetful(), 0, 32)):
        figures = bench("load", engine=engine)
        assert figures["of 32 clients, those that failed"]["value"] == failed
        assert figures["those that heard sound not their own"]["value"] == mixed_up


def test_the_server_and_the_player(bench):
    figures = bench("server", "player", engine=FakeEngine(step_seconds=0.02))
    assert [name.partition(", ")[2] for name in figures] == [
        *("HTTP, pcm", "HTTP, events", "HTTP, mp3", "WebSocket", "Realtime", "Wyoming"),
        *("AudioWorklet", "scheduled buffers"),
    ]
    assert float(re.search(r"[\d.]+", figures["added to first sound, WebSocket"]["detail"])[0]) >= 20
    assert all(figure["value"] > 0 for name, figure in figures.items() if name.startswith("first byte"))


def test_a_visitor_who_finishes_nothing_is_held_to_the_limits_and_the_owner_is_served(bench):
    figures = bench("visitors")
    assert 20 < figures["peak memory over idle"]["value"] < 500
    disk = figures["peak of the temporary folder"]
    assert 0 < disk["value"] <= int(re.search(r"limit is (\d+) MB", disk["detail"])[1])
    assert [figure["value"] for name, figure in figures.items() if "owner's failures" in name] == [0] * 5
    assert figures["a visitor asks after the owner's request"]["value"] == 404
    assert figures["sound or a 429, behind 24 unread streams"]["detail"] in ("200", "429")
    assert "200: 1" in figures["sound, once they have stalled for 3 s"]["detail"]
    assert "429" in figures["unfinished bodies of 40 MB"]["detail"]


def test_listening_and_a_book_are_measured(needs_whisper, bench):
    figures = bench("listening", "book", engine=FakeEngine())
    assert figures["a book with its defaults, to its bare text"]["value"] > 1
    assert figures["listening, added to a long text"]["value"] > 0
    assert figures["listening alone, on one thread"]["value"] > 0


def test_speech_detection_needs_no_weights_and_prints_a_table(home, capsys, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert main(["bench", "--only", "speech-detection"]) == 0
    table = capsys.readouterr().out
    assert re.search(r"speech alone that are changed +0 clips +of 3\n", table)
    assert re.search(r"other sounds taken for speech +0 clips +of 24\n", table)


@pytest.mark.parametrize(("flag", "cause"), [("--engine=piper", "MOSS engine"), ("--only=casting", "--corpus")])
def test_it_refuses_what_it_cannot_measure(capsys, flag, cause):
    assert main(["bench", flag]) != 0
    assert cause in capsys.readouterr().err
