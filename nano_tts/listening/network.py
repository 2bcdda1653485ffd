"""Whisper's forward pass over a text that is already known.

It is written in NumPy because it runs beside live speech: importing PyTorch and Transformers would hold the
interpreter for seconds, and their Whisper insists on 30 s of input.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nano_tts.listening.whisper import RATE

Floats = NDArray[np.float32]

FRAME_SAMPLES = 320  # 20 ms, one position of the encoder.
_FFT_SAMPLES, _HOP_SAMPLES = 400, 160
# Whisper was trained on sound padded to 30 s, and goes astray without the padding. But the padding's frames are much
# alike, so after the first few, one stands for many: attention counts it that many times.
_WHOLE_PADDING_FRAMES = 24
_WHOLE_PADDING_FRAMES_OF_TINY = 128  # With fewer, its attention strays over the last words.
_PADDING_STRIDE = 32


@dataclass(frozen=True)
class Pass:
    """`logits` is `[tokens, vocabulary]`, and `attention`, of the heads that follow time, `[heads, tokens, frames]`.

    Row i is about the token that follows token i.
    """

    logits: Floats
    attention: Floats


class Network:
    def __init__(self, folder: Path, padding_stride: int = _PADDING_STRIDE) -> None:
        from safetensors import safe_open

        self._padding_stride = padding_stride
        self.config = json.loads((folder / "config.json").read_bytes())
        self.generation = json.loads((folder / "generation_config.json").read_bytes())
        if not (files := [*folder.glob("model.safetensors")] or [*folder.glob("model-*.safetensors")]):
            raise FileNotFoundError(f"{folder} has no model.safetensors.")
        self._weights: dict[str, Floats] = {}
        for file in files:
            with safe_open(file, "numpy") as tensors:  # One at a time, so that other threads get turns in between.
                for name in tensors.keys():  # noqa: SIM118 - it is no dict.
                    self._weights[name.removeprefix("model.")] = tensors.get_tensor(name).astype(np.float32, copy=False)
        self._filters = _mel_filters(self.config["num_mel_bins"])
        layers, heads = self.config["decoder_layers"], self.config["decoder_attention_heads"]
        later_half = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
        self._timing_heads = self.generation.get("alignment_heads") or later_half

    def run(self, sound: Floats, tokens: list[int]) -> Pass:
        """`sound` is under 30 s of mono at 16 kHz."""
        frames = len(sound) // FRAME_SAMPLES
        encoded, counts = self._encode(sound)
        heads, embedding = self.config["decoder_attention_heads"], self._weights["decoder.embed_tokens.weight"]
        x = embedding[tokens] + self._weights["decoder.embed_positions.weight"][: len(tokens)]
        causal = np.tril(np.full((len(tokens), len(tokens)), -np.inf, np.float32), -1)
        timing = []
        for layer in range(self.config["decoder_layers"]):
            name = f"decoder.layers.{layer}"
            x += self._attend(f"{name}.self_attn", x, None, causal, heads)[0]
            change, attention = self._attend(f"{name}.encoder_attn", x, encoded, counts, heads)
            x += change
            x += self._feed_forward(name, x)
            timing += [attention[head][:, :frames] for at, head in self._timing_heads if at == layer]
        return Pass(self._norm("decoder.layer_norm", x) @ embedding.T, np.stack(timing))

    def _encode(self, sound: Floats) -> tuple[Floats, Floats]:
        """`[positions, width]`, and the base-2 logarithm of how many frames each of the last ones stands for."""
        places = self._weights["encoder.embed_positions.weight"]
        padding = _WHOLE_PADDING_FRAMES if self.config["encoder_layers"] > 4 else _WHOLE_PADDING_FRAMES_OF_TINY
        whole = min(len(sound) // FRAME_SAMPLES + padding, len(places) - 1)
        x = self._log_mel(np.pad(sound, (0, (whole + 3) * FRAME_SAMPLES - len(sound))))
        x = self._convolve("encoder.conv2", self._convolve("encoder.conv1", x, stride=1), stride=2)
        # The very last frame is unlike the rest, since the convolutions reach past it.
        last = len(places) - 1
        sparse = np.arange(last - 1, whole - 1, -self._padding_stride)[::-1]
        x = np.concatenate([x[:whole] + places[:whole], x[whole] + places[sparse], x[-1:] + places[last]])
        counts = np.log2(np.diff(np.r_[whole - 1, sparse, last])).astype(np.float32)[:, None]
        for layer in range(self.config["encoder_layers"]):
            name = f"encoder.layers.{layer}"
            x += self._attend(f"{name}.self_attn", x, None, counts, self.config["encoder_attention_heads"])[0]
            x += self._feed_forward(name, x)
        return self._norm("encoder.layer_norm", x), counts

    def _log_mel(self, sound: Floats) -> Floats:
        padded = np.pad(sound, _FFT_SAMPLES // 2, mode="reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, _FFT_SAMPLES)[::_HOP_SAMPLES][:-1]
        power = np.abs(np.fft.rfft(windows * np.hanning(_FFT_SAMPLES + 1)[:-1].astype(np.float32))) ** 2
        mel = np.log10(np.maximum(power @ self._filters, 1e-10))
        return np.asarray((np.maximum(mel, mel.max() - 8) + 4) / 4, np.float32)

    def _convolve(self, name: str, x: Floats, *, stride: int) -> Floats:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (0, 0))), 3, axis=0)[::stride]
        return _gelu(self._linear(name, windows.reshape(len(windows), -1)))

    def _attend(
        self, name: str, x: Floats, memory: Floats | None, bias: Floats, heads: int
    ) -> tuple[Floats, list[Floats]]:
        """The change to `x`, and each head's attention to `memory`, if it has one. `bias` is for the last keys."""

        def by_head(part: str, source: Floats) -> Floats:
            return self._linear(f"{name}.{part}_proj", source).reshape(len(source), heads, -1).swapaxes(0, 1)

        x = self._norm(f"{name}_layer_norm", x)
        memory = x if memory is None else memory
        queries, keys, values = by_head("q", x), by_head("k", memory), by_head("v", memory)
        queries *= math.log2(math.e) / math.sqrt(queries.shape[-1])
        mixed, attention = np.empty((len(x), heads, queries.shape[-1]), np.float32), []
        scores = np.empty((len(memory), len(x)), np.float32)  # This way round, NumPy goes over the keys much faster.
        for head in range(heads):  # One at a time, so that its scores stay in the cache.
            np.matmul(keys[head], queries[head].T, out=scores)
            scores[-len(bias) :] += bias
            scores -= scores.max(axis=0)
            np.exp2(scores.clip(-86, 0, out=scores), out=scores)  # Lower would give denormals, which are slow.
            totals = scores.sum(axis=0)[:, None]
            np.divide(scores.T @ values[head], totals, out=mixed[:, head])
            attention += [scores.T / totals] if memory is not x else []
        return self._linear(f"{name}.out_proj", mixed.reshape(x.shape)), attention

    def _feed_forward(self, name: str, x: Floats) -> Floats:
        inner = self._linear(f"{name}.fc1", self._norm(f"{name}.final_layer_norm", x))
        return self._linear(f"{name}.fc2", _gelu(inner))

    def _linear(self, name: str, x: Floats) -> Floats:
        weight = self._weights[f"{name}.weight"]
        y: Floats = x @ weight.reshape(len(weight), -1).T
        y += self._weights.get(f"{name}.bias", 0)
        return y

    def _norm(self, name: str, x: Floats) -> Floats:
        y: Floats = x - x.mean(axis=-1, keepdims=True)
        y *= (np.vecdot(y, y)[:, None] / y.shape[-1] + 1e-5) ** -0.5
        y *= self._weights[f"{name}.weight"]
        y += self._weights[f"{name}.bias"]
        return y


def _gelu(x: Floats) -> Floats:
    """By the usual approximation, since NumPy has no erf. In place, it takes half the time."""
    y: Floats = np.square(x)
    y *= 0.044715 * math.sqrt(2 / math.pi)
    y += math.sqrt(2 / math.pi)
    y *= x
    np.tanh(y, out=y)
    y += 1
    y *= x
    y *= 0.5
    return y


def _mel_filters(bands: int) -> Floats:
    """`[frequencies, bands]`: triangles of equal area on Slaney's scale, which is linear up to 1 kHz, its mel 15."""
    step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_FFT_SAMPLES, 1 / RATE)
    triangles = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return np.asarray(np.stack(triangles, axis=1) * 2 / (edges[2:] - edges[:-2]), np.float32)
