"""Silero VAD's network, on the weights in its makers' wheel.

Their own runners need PyTorch or ONNX Runtime, and the lighter of those adds 34 MB to a process for these few products.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nano_tts.cores import one_blas_thread

_Floats = NDArray[np.float32]

RATE = 16_000
STEP = 512
_CONTEXT = 64  # It hears each step with the end of the one before.
_WINDOW, _HOP = 256, 128
_STRIDES = (1, 2, 2, 1)
_STATE = 128


class Silero:
    """Hears one recording at 16 kHz, a whole number of steps at a time, on the caller's thread."""

    def __init__(self) -> None:
        self._context = np.zeros(_CONTEXT, np.float32)
        self._hidden = self._cell = np.zeros(_STATE, np.float32)

    def hear(self, wave: _Floats) -> _Floats:
        """The probability of speech in each step of `wave`."""
        weights, wave = _weights(), np.concatenate([self._context, wave])
        self._context = wave[-_CONTEXT:]
        with one_blas_thread():
            inputs = _features(sliding_window_view(wave, _CONTEXT + STEP)[::STEP]) @ weights["lstm_cell.weight_ih"].T
            inputs += weights["lstm_cell.bias_ih"] + weights["lstm_cell.bias_hh"]
            outputs = np.array([self._lstm_step(each) for each in inputs])
            return _sigmoid(outputs.clip(0) @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"])

    def _lstm_step(self, inputs: _Floats) -> _Floats:
        gates = (inputs + _weights()["lstm_cell.weight_hh"] @ self._hidden).reshape(4, _STATE)
        input_gate, forget_gate, _, output_gate = _sigmoid(gates)
        self._cell = forget_gate * self._cell + input_gate * np.tanh(gates[2])
        self._hidden = output_gate * np.tanh(self._cell)
        return np.asarray(self._hidden)


def _features(steps: _Floats) -> _Floats:
    """[steps, 576] samples to [steps, 128]: four spectra of each, which the convolutions narrow to one."""
    weights = _weights()
    windows = sliding_window_view(np.pad(steps, ((0, 0), (0, _CONTEXT)), "reflect"), _WINDOW, axis=1)[:, ::_HOP]
    x = np.hypot(*np.split(np.tensordot(windows, weights["stft_conv.weight"][:, 0], (2, 1)), 2, axis=2))
    for number, stride in enumerate(_STRIDES, start=1):
        taps = sliding_window_view(np.pad(x, ((0, 0), (1, 1), (0, 0))), 3, axis=1)[:, ::stride]
        x = np.tensordot(taps, weights[f"conv{number}.weight"], ((2, 3), (1, 2))) + weights[f"conv{number}.bias"]
        x = x.clip(0)
    return np.asarray(x[:, 0])


def _sigmoid(x: _Floats) -> _Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


@cache
def _weights() -> dict[str, _Floats]:
    """Importing the package would import PyTorch."""
    from safetensors.numpy import load_file

    package = find_spec("silero_vad")
    assert package
    assert package.origin
    return load_file(Path(package.origin).parent / "data" / "silero_vad_16k.safetensors")
