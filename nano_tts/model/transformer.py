"""The causal, pre-norm transformer with rotary positions that the language model and the codec are both made of."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nano_tts.model.checkpoint import Checkpoint
from nano_tts.model.config import Shape


@dataclass(frozen=True)
class Naming:
    """What a checkpoint calls the parts of a block."""

    attention_norm: str
    qkv: str
    attention_out: str
    mlp_norm: str
    mlp_in: str
    mlp_out: str
    bias: bool
    layer_scale: bool


def frozen(tensor: Tensor) -> nn.Parameter:
    return nn.Parameter(tensor, requires_grad=False)


class Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None = None, scale: Tensor | None = None) -> None:
        """`weight` is `[outputs, inputs]`. `scale` multiplies the product, and `bias` is then added."""
        super().__init__()
        self.weight = frozen(weight)
        self.bias = None if bias is None else frozen(bias)
        self.scale = None if scale is None else frozen(scale)

    def forward(self, x: Tensor) -> Tensor:
        if self.scale is None:
            return F.linear(x, self.weight, self.bias)
        return F.linear(x, self.weight) * self.scale + (0 if self.bias is None else self.bias)


class Norm(nn.Module):
    def __init__(self, checkpoint: Checkpoint, name: str, shape: Shape) -> None:
        super().__init__()
        self.weight = frozen(checkpoint.read(f"{name}.weight", shape.width))
        self.bias = frozen(checkpoint.read(f"{name}.bias", shape.width))
        self.epsilon = shape.epsilon

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


@dataclass(frozen=True)
class Placement:
    """Where the steps of one pass sit: the same for every layer."""

    cos: Tensor  # [batch, 1, steps, head_size / 2]
    sin: Tensor
    index: Tensor  # [batch, heads, steps, head_size]: each step's place in the cache
    visible: Tensor  # [batch, 1, steps, cache size]


class Block(nn.Module):
    def __init__(self, checkpoint: Checkpoint, prefix: str, shape: Shape, names: Naming) -> None:
        super().__init__()

        def linear(name: str, inputs: int, outputs: int, scale: str | None = None) -> Linear:
            return Linear(
                checkpoint.read(f"{prefix}.{name}.weight", outputs, inputs),
                checkpoint.read(f"{prefix}.{name}.bias", outputs) if names.bias else None,
                checkpoint.read(f"{prefix}.{scale}.scale", outputs) if scale and names.layer_scale else None,
            )

        self.shape = shape
        self.attention_norm = Norm(checkpoint, f"{prefix}.{names.attention_norm}", shape)
        self.qkv = linear(names.qkv, shape.width, 3 * shape.width)
        self.attention_out = linear(names.attention_out, shape.width, shape.width, "layer_scale_1")
        self.mlp_norm = Norm(checkpoint, f"{prefix}.{names.mlp_norm}", shape)
        self.mlp_in = linear(names.mlp_in, shape.width, shape.inner)
        self.mlp_out = linear(names.mlp_out, shape.inner, shape.width, "layer_scale_2")

    def forward(self, x: Tensor, cache: Tensor, at: Placement) -> Tensor:
        """`x` is `[rows, steps, width]`, and `cache` is `[2, batch, heads, size, head_size]`."""
        batch = cache.shape[1]
        qkv = self.qkv(self.attention_norm(x))[:batch].unflatten(-1, (3, self.shape.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key = _rotate(qkv[:2], at)
        keys, values = cache[0].scatter_(2, at.index, key), cache[1].scatter_(2, at.index, qkv[2])
        mixed = F.scaled_dot_product_attention(query, keys, values, attn_mask=at.visible).transpose(1, 2).flatten(2)
        x = x + self.attention_out(F.pad(mixed, (0, 0, 0, 0, 0, len(x) - batch)) if len(x) > batch else mixed)
        out: Tensor = x + self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(x)), approximate=self.shape.gelu))
        return out


class Transformer(nn.Module):
    """Static shapes and no host sync, so that a pass can be captured as a CUDA graph."""

    def __init__(self, checkpoint: Checkpoint, prefix: str, shape: Shape, names: Naming) -> None:
        super().__init__()
        self.shape = shape
        self.blocks = [Block(checkpoint, f"{prefix}.{index}", shape, names) for index in range(shape.layers)]
        self._registered = nn.ModuleList(self.blocks)
        # The radians that each pair of features turns by in one step.
        pairs = torch.arange(0, shape.head_size, 2, dtype=torch.float32)
        frequencies = 1 / torch.pow(shape.rope_base, pairs / shape.head_size)
        # Kept as bits, since casting the module to bfloat16 would round a float buffer and garble late positions.
        self.frequency_bits = nn.Buffer(frequencies.view(torch.int32))
        checkpoint.require_all_read(prefix)

    def new_cache(self, batch: int, size: int) -> Tensor:
        """`[layers, 2, batch, heads, size, head_size]`: a ring of keys and values, position p being at `p % size`."""
        shape = self.shape
        return self.blocks[0].qkv.weight.new_zeros(shape.layers, 2, batch, shape.heads, size, shape.head_size)

    def forward(self, x: Tensor, start: Tensor, cache: Tensor) -> Tensor:
        """Run `x` `[rows, steps, width]` from the positions `start` `[batch]`. Rows past the batch are padding."""
        size = cache.shape[-2]
        position = (start[:, None] + torch.arange(x.shape[1], device=x.device))[:, None, :, None]
        last = position[:, :, -1:]
        held = last - (last - torch.arange(size, device=x.device)) % size
        angle = position * self.frequency_bits.view(torch.float32)
        at = Placement(
            cos=angle.cos(),
            sin=angle.sin(),
            index=(position % size).expand(-1, self.shape.heads, -1, self.shape.head_size),
            visible=(held >= 0) & (held <= position) & (held > position - self.shape.window),
        )
        for layer, block in enumerate(self.blocks):
            x = block(x, cache[layer], at)
        return x


def _rotate(x: Tensor, at: Placement) -> Tensor:
    even, odd = x[..., 0::2], x[..., 1::2]
    return torch.stack([even * at.cos - odd * at.sin, even * at.sin + odd * at.cos], -1).flatten(-2).to(x.dtype)
