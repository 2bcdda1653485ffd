"""That the benchmark measures and reports. How fast anything is, is its business and not a test's."""

import json

import pytest

from nano_tts.cli import main


def test_it_reports_each_figure_beside_its_limit(tiny, capsys):
    arguments = ["bench", "--model", tiny["model"], "--codec", tiny["codec"], "--device", "cpu", "--repeats", "1"]
    assert main([*arguments, "--json"]) == 0
    figures = {figure["name"]: figure for figure in json.loads(capsys.readouterr().out)["figures"]}
    limits = {
        "one frame": 0.45,
        "first sound": 1.75,
        "one frame, plain PyTorch": None,
        "one frame, four streams at once": 0.25,
        "first sound while three others play": 4,
        "one frame, int8": 0.3,
        "peak resident memory": 950,
        "mean KL from float32, int8": 0.01,
    }
    assert {name: figures[name]["limit"] for name in limits} == limits
    assert all(figures[name]["value"] > 0 for name in limits)
    assert figures["mean KL from float32, bfloat16"]["value"] == pytest.approx(0, abs=1e-12)

    assert main([*arguments, "--only", "fidelity"]) == 0
    assert "<= 0.01" in capsys.readouterr().out


def test_it_refuses_another_engine(capsys):
    assert main(["bench", "--engine", "piper"]) != 0
    assert "MOSS engine" in capsys.readouterr().err
