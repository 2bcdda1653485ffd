"""That the benchmark measures and reports. How fast anything is, is its business and not a test's."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from nano_tts import ModelUnavailable
from nano_tts.audio import whisper
from nano_tts.cli import main


def test_it_reports_each_figure_beside_its_limit(tiny, home, capsys):
    arguments = ["bench", "--model", tiny["model"], "--codec", tiny["codec"], "--device", "cpu", "--repeats", "1"]
    assert main([*arguments, "--json"]) == 0
    figures = {figure["name"]: figure for figure in json.loads(capsys.readouterr().out)["figures"]}
    limits = {
        "one frame": 0.31,
        "first sound": 0.98,
        "one frame, plain PyTorch": None,
        "one frame, four streams at once": 0.25,
        "one frame, eight streams at once": 0.15,
        "first sound while three others play": 4,
        "first sound, behind 4 streams": 1.5,
        "first sound, behind 4 whole replies": 1.5,
        "one frame, a long text unstreamed": 0.14,
        "one frame, int8": 0.21,
        "say, from process start to file": 40,
        "first sound in a saved voice, restarted": 4,
        "first sound from a new 10 s clip": 15,
        "first sound from a new 10 s clip, int8": 11,
        "peak memory, first run": 950,
        "peak memory, second run": 600,
        "peak memory, the server with its page": 750,
        "mean KL from float32, int8": 0.01,
    }
    assert {name: figures[name]["limit"] for name in limits} == limits
    assert all(figures[name]["value"] > 0 for name in limits)
    assert figures["mean KL from float32, bfloat16"]["value"] == pytest.approx(0, abs=1e-12)
    assert figures["the codec's error against its sound, int8"]["value"] < -45
    assert figures["peak memory, second run"]["value"] < figures["peak memory, first run"]["value"] - 50
    assert not home.exists()

    assert main([*arguments, "--only", "fidelity"]) == 0
    assert "<= 0.01" in capsys.readouterr().out


def test_it_refuses_another_engine(capsys):
    assert main(["bench", "--engine", "piper"]) != 0
    assert "MOSS engine" in capsys.readouterr().err


def test_it_reports_what_listening_costs(tiny, home, capsys):
    try:
        whisper.model_folder(whisper.DEFAULT_MODEL)
    except ModelUnavailable as error:
        pytest.skip(error.message)
    arguments = ["bench", "--model", tiny["model"], "--codec", tiny["codec"], "--device", "cpu", "--repeats", "1"]
    assert main([*arguments, "--only", "listening", "--json"]) == 0
    figures = {figure["name"]: figure for figure in json.loads(capsys.readouterr().out)["figures"]}
    assert figures["listening, added to a long text"]["limit"] == 0.08
    assert figures["listening alone, on one thread"]["value"] > 0


@pytest.mark.parametrize(
    ("script", "size", "report"),
    [("server_overhead", "--rounds=1", "WebSocket"), ("server_load", "--clients=3", "mixed up: 0")],
)
def test_the_servers_benchmarks_run(tiny, home, script, size, report):
    path = Path(__file__).parents[1] / "benchmarks" / f"{script}.py"
    command = [sys.executable, path, size, "--model", tiny["model"], "--codec", tiny["codec"], "--device", "cpu"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert report in result.stdout, result.stderr
