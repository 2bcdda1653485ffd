"""Choosing a device, and falling back to the CPU, on a mock of an NVIDIA card."""

import pytest
import torch

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS
from nano_tts.runtime.loading import Target
from tests.mock_gpu import BUILD, MockGpu

SHORT = {"voice": "Linda", "seed": 1, "max_new_frames": 2}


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
def test_auto_takes_a_card_only_if_pytorch_can_drive_it(monkeypatch, facts, device, precision, reason):
    MockGpu(monkeypatch, **facts)
    target = Target.resolve("auto", "auto")
    assert (str(target.device), target.precision) == (device, precision)
    assert reason in target.notice if reason else target.notice is None


def test_auto_takes_the_cpu_for_int8_and_a_named_card_refuses_it(monkeypatch):
    MockGpu(monkeypatch)
    assert str(Target.resolve("auto", "int8").device) == "cpu"
    with pytest.raises(InvalidRequest, match="int8 is for CPUs"):
        Target.resolve("cuda", "int8")


def fail(*_, **__):
    raise torch.AcceleratorError("CUDA error: out of memory\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")


@pytest.mark.parametrize(
    ("facts", "broken", "reason"),
    [
        ({"capability": (6, 1)}, None, "no code for compute capability 6.1"),
        ({"free_bytes": 300_000_000}, None, "0.3 GB of its memory is free, and 0.8 GB is needed"),
        ({}, "torch.cuda.mem_get_info", "CUDA error: out of memory. Close"),
        ({}, "torch.nn.functional.scaled_dot_product_attention", "CUDA error: out of memory. Close"),
    ],
    ids=["too old", "little memory", "too full to start", "the first kernel"],
)
def test_auto_takes_the_cpu_if_the_card_fails_and_cuda_is_refused(tiny, monkeypatch, facts, broken, reason):
    with NanoTTS(**tiny, device="cpu") as tts:
        expected = tts.synthesize("Hello.", **SHORT).samples.tobytes()
    MockGpu(monkeypatch, **facts)
    if broken:
        monkeypatch.setattr(broken, fail)
    with NanoTTS(**tiny) as tts:
        assert tts.synthesize("Hello.", **SHORT).samples.tobytes() == expected
        assert (tts.status.info.device, tts.status.info.precision) == ("cpu", "float32")
        assert reason in tts.status.info.notice
    with NanoTTS(**tiny, device="cuda") as tts, pytest.raises(ModelUnavailable, match=f"{reason}.*device cpu"):
        tts.synthesize("Hello.", **SHORT)


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_the_card_is_not_blamed_for_the_models_files(tiny, monkeypatch, device):
    MockGpu(monkeypatch)
    with pytest.raises(ModelUnavailable, match=r"swapped\.$"):
        NanoTTS(model=tiny["model"], codec=tiny["model"], device=device).warmup()


@pytest.mark.parametrize(("device", "error"), [("cuda:99", ModelUnavailable), ("tpu", InvalidRequest)])
def test_a_device_that_is_not_there_is_named(tiny, device, error):
    with pytest.raises(error, match=device):
        NanoTTS(**tiny, device=device).warmup()
