"""A stand-in for an NVIDIA card, at the level of `torch.cuda`, so that all of our own GPU code runs on a CPU."""

import ctypes
import threading
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

BUILD = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100"]


class Graph(TorchDispatchMode):
    """Like a CUDA graph, it repeats the very operations that it saw, on the very memory, and runs no Python of ours."""

    def __init__(self):
        super().__init__()
        self.operations, self.threads = [], {threading.current_thread()}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert torch.Tag.data_dependent_output not in function.tags, "a capture cannot wait for a tensor's value"
        result = function(*args, **kwargs or {})
        if not function.is_view:
            self.operations.append((function, args, kwargs or {}, tree_leaves(result)))
        return result

    def replay(self):
        self.threads.add(threading.current_thread())
        for function, args, kwargs, outputs in self.operations:
            for output, value in zip(outputs, tree_leaves(function(*args, **kwargs)), strict=True):
                output.copy_(value)


class MockGpu:
    """What is sent to "cuda" stays on the CPU. `graphs` has all that were captured."""

    def __init__(self, patch, *, cards=1, is_available=True, capability=(8, 9), build=BUILD, free_bytes=8 << 30):
        self.graphs, self.free_bytes = [], free_bytes
        stream = SimpleNamespace(wait_stream=lambda other: None)
        cuda = {
            "is_available": lambda: is_available,
            "device_count": lambda: cards,
            "get_device_capability": lambda index: capability,
            "get_arch_list": lambda: build,
            "mem_get_info": lambda device: (self.free_bytes, 24 << 30),
            "device": nullcontext,
            "Stream": lambda device: stream,
            "current_stream": lambda device: stream,
            "stream": nullcontext,
            "graph_pool_handle": object,
            "CUDAGraph": Graph,
            "graph": self._capturing,
        }
        for name, value in cuda.items():
            patch.setattr(torch.cuda, name, value)
        patch.setattr(torch.Tensor, "to", _on_the_cpu(torch.Tensor.to))
        patch.setattr(torch, "tensor", _on_the_cpu(torch.tensor))

        def count(pointer):
            pointer[0] = cards
            return 0

        driver, load = SimpleNamespace(cuInit=lambda flags: 0, cuDeviceGetCount=count), ctypes.CDLL
        patch.setattr(ctypes, "CDLL", lambda name, *a, **k: driver if "cuda" in str(name) else load(name, *a, **k))

    @contextmanager
    def _capturing(self, graph, **_):
        self.graphs.append(graph)
        with graph:
            yield


def _on_the_cpu(function):
    def moved(value):
        return torch.device("cpu") if isinstance(value, torch.device) and value.type == "cuda" else value

    return lambda *args, **kwargs: function(*map(moved, args), **{name: moved(each) for name, each in kwargs.items()})
