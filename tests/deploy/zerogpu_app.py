"""`python app.py` with the real `spaces`, but for the moment when a forked worker takes hold of its GPU.

There is none here, so a worker that is given `CPU_AS_GPU` gets a mock of one. Any other gets the real code, and fails.
"""

import runpy
import sys
from pathlib import Path

import pytest
import torch

if not torch.version.cuda:  # What `spaces` looks up as it is imported, and a CPU build lacks.
    torch.version.cuda = "13.0"
    torch._C._cuda_init = None
    torch.cuda._is_in_bad_fork = bool

import spaces.reloading
import spaces.zero.torch

CPU_AS_GPU = "the-cpu"


def take_device(uuid, real=spaces.zero.torch.init):
    if uuid != CPU_AS_GPU:
        return real(uuid)
    from tests.mock_gpu import MockGpu

    MockGpu(pytest.MonkeyPatch())
    spaces.zero.torch.move = lambda callback: None
    return None


spaces.zero.torch.init = take_device
# On a Space, Gradio also opens a fixed port through which the Hub can replace its code.
spaces.reloading.start_reload_server = lambda **_: None
sys.path[0] = str(Path(__file__).parents[2])
runpy.run_path(str(Path(sys.path[0], "app.py")), run_name="__main__")
