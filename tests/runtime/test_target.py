"""Choosing a device, with stand-ins for NVIDIA's driver and for what PyTorch says of the card."""

import ctypes
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch

from nano_tts import ModelUnavailable
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.runtime.loading import Target, load_backend

BUILD = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100"]


@pytest.fixture
def machine(monkeypatch):
    def set_up(*, cards=1, is_available=True, capability=(8, 9), build=BUILD):
        def count(pointer):
            pointer[0] = cards
            return 0

        driver, load = SimpleNamespace(cuInit=lambda flags: 0, cuDeviceGetCount=count), ctypes.CDLL
        monkeypatch.setattr(ctypes, "CDLL", lambda name, *more: driver if "cuda" in str(name) else load(name, *more))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: build)

    return set_up


@pytest.mark.parametrize(
    ("facts", "device", "precision", "reason"),
    [
        ({}, "cuda:0", "bfloat16", None),
        ({"capability": (7, 5)}, "cuda:0", "float32", None),
        ({"capability": (12, 0), "build": [*BUILD, "compute_100"]}, "cuda:0", "bfloat16", None),
        ({"capability": (11, 0), "build": ["gfx1100"]}, "cuda:0", "bfloat16", None),
        ({"capability": (6, 1)}, "cpu", "float32", "no code for compute capability 6.1"),
        ({"capability": (7, 0)}, "cpu", "float32", "no code for compute capability 7.0"),
        ({"capability": (12, 0)}, "cpu", "float32", "no code for compute capability 12.0"),
        ({"is_available": False}, "cpu", "float32", "CUDA"),
        ({"is_available": False, "cards": 0}, "cpu", "float32", None),
    ],
)
def test_auto_takes_a_card_only_if_pytorch_can_drive_it(machine, facts, device, precision, reason):
    machine(**facts)
    target = Target.resolve("auto", "auto")
    assert (str(target.device), target.precision) == (device, precision)
    assert reason in target.notice if reason else target.notice is None


def test_the_backend_carries_the_notice_and_asking_for_that_card_is_refused(machine, tiny):
    machine(capability=(6, 1))
    target = Target.resolve("auto", "auto")
    with closing(load_backend(fetch_checkpoints(*tiny.values()), target, slots=1, threads=1)) as backend:
        assert "The NVIDIA card is not used" in backend.notice
    with pytest.raises(ModelUnavailable, match=r"capability 6\.1.*device cpu"):
        Target.resolve("cuda", "auto")
