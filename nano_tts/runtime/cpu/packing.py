"""Converts the checkpoints to the kernels' layout. It is the only part of the CPU backend that needs PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nano_tts.model.codec import Codec, Quantizer
from nano_tts.model.files import ModelFiles
from nano_tts.model.lm import LanguageModel
from nano_tts.model.transformer import Linear, Norm, Transformer
from nano_tts.runtime.cpu.layout import BFLOAT16, FLOAT32, INT8, INT16, LANES, WEIGHT_LENGTH, padded
from nano_tts.runtime.cpu.memory import Bytes, aligned_zeros

STORAGES = {torch.float32: FLOAT32, torch.bfloat16: BFLOAT16, torch.int16: INT16, torch.int8: INT8}
# The language model's type and the codec's. None keeps a matrix as it is stored. An 8-bit codec is audibly bad.
TYPES = {"float32": (None, None), "bfloat16": (torch.bfloat16, None), "int8": (torch.int8, torch.int16)}


def pack(files: ModelFiles, precision: str, threads: int) -> dict[str, Bytes]:
    """Every array that the kernels need, under its module's name, and in the order in which they are read."""
    torch.set_num_threads(threads)
    lm, codec, packer = LanguageModel(files.lm), Codec(files.codec), Packer()
    lm_type, codec_type = TYPES[precision]
    packer.modules("lm", lm, lm_type)
    for choice in range(1 + lm.config.codebooks):
        packer.matrix(f"lm.heads.{choice}", lm.head(choice), dtype=lm_type if choice else None)
    packer.keep("lm.embeddings", lm.embeddings)
    del lm
    packer.modules("decoder", codec.decoder, codec_type)
    packer.quantizer(codec.quantizer)
    packer.modules("encoder", codec.encoder, codec_type)
    return packer.arrays


class Packer:
    def __init__(self) -> None:
        self.arrays: dict[str, Bytes] = {}

    def modules(self, prefix: str, root: nn.Module, dtype: torch.dtype | None) -> None:
        """Pack `root` and take its matrices from it, so that the model is never in memory twice."""
        for name, module in root.named_modules(prefix=prefix):
            name = name.replace("._registered.", ".")
            if isinstance(module, Linear):
                self.matrix(name, module.weight, module.bias, module.scale, dtype)
                del module.weight
            elif isinstance(module, Norm):
                self._vector(f"{name}.weight", module.weight)
                self._vector(f"{name}.bias", module.bias)
            elif isinstance(module, Transformer):
                self.keep(f"{name}.frequencies", module.frequency_bits)

    def quantizer(self, quantizer: Quantizer) -> None:
        """Encoding gets two more matrices for each codebook: its entries' directions, and what an entry takes away."""
        wideners = quantizer.widen.weight.split(quantizer.entries.shape[-1], dim=1)
        for book, (entries, widen) in enumerate(zip(quantizer.entries, wideners, strict=True)):
            self.matrix(f"quantizer.directions.{book}", F.normalize(entries[:-1, :-1], dim=-1))
            self.matrix(f"quantizer.subtract.{book}", -widen)
        self.keep("quantizer.entries", quantizer.entries)
        self.modules("quantizer", quantizer, None)

    def matrix(
        self,
        name: str,
        weight: Tensor,
        bias: Tensor | None = None,
        scale: Tensor | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        outputs, inputs = weight.shape
        scale = torch.ones(outputs) if scale is None else scale.float()
        if dtype and not dtype.is_floating_point:
            weight, row_steps, column_sizes = _quantize(weight, dtype)
            scale = scale * row_steps
            self._vector(f"{name}.input_scale", column_sizes)
        elif dtype:
            weight = weight.to(dtype)
        spare = (0, 0 if weight.is_floating_point() else inputs % 2, 0, padded(outputs) - outputs)
        weight = F.pad(weight, spare) if any(spare) else weight
        self.keep(f"{name}.sizes", torch.tensor([inputs, outputs, STORAGES[weight.dtype]]))
        self._vector(f"{name}.scale", scale)
        self._vector(f"{name}.bias", torch.zeros(outputs) if bias is None else bias)
        self.keep(f"{name}.weights", panels(weight))

    def keep(self, name: str, tensor: Tensor) -> None:
        kept = self.arrays[name] = aligned_zeros(tensor.numel() * tensor.element_size())
        torch.from_numpy(kept).view(tensor.dtype).view(tensor.shape).copy_(tensor)

    def _vector(self, name: str, values: Tensor) -> None:
        self.keep(name, F.pad(values.float(), (0, padded(len(values)) - len(values))))


def panels(weight: Tensor) -> Tensor:
    """A padded matrix, `[outputs, inputs]`, in the order in which the kernels read it."""
    inputs = weight.shape[1]
    if weight.dtype == torch.bfloat16:
        return weight.reshape(-1, 2, LANES // 2, inputs).permute(0, 3, 2, 1)
    if weight.dtype == torch.float32:
        return weight.reshape(-1, LANES, inputs).transpose(1, 2)
    return weight.reshape(-1, LANES, inputs // 2, 2).transpose(1, 2)


def _quantize(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Integers, a step for each row and a size for each column, whose product is about `weight`.

    Trained weights have outlying rows and outlying columns. With both scaled away, neither coarsens the others.
    """
    weight = weight.to(torch.float32, copy=True)
    magnitude = weight.abs()
    columns = magnitude.div_(magnitude.mean(1, keepdim=True).clamp(min=1e-20)).mean(0).clamp(min=1e-6)
    largest = torch.abs(weight.div_(columns), out=magnitude).amax(1)
    steps = torch.maximum(largest / torch.iinfo(dtype).max, weight.norm(dim=1) / WEIGHT_LENGTH).clamp(min=1e-20)
    return weight.div_(steps[:, None]).round_().to(dtype), steps, columns
