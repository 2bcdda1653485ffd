"""The codec: sound to codes and back. All of it is causal, so it can run a few frames at a time."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nano_tts.model.checkpoint import Checkpoint
from nano_tts.model.config import CodecConfig, PatchConfig, QuantizerConfig, Shape, StageConfig
from nano_tts.model.files import CheckpointFiles
from nano_tts.model.transformer import Linear, Naming, Transformer, frozen

NAMES = Naming("norm1", "self_attn.in_proj", "self_attn.out_proj", "norm2", "ffn.0", "ffn.2", False, layer_scale=True)


class Stage(nn.Module):
    def __init__(self, checkpoint: Checkpoint, prefix: str, sizes: StageConfig, steps_per_frame: int, shape: Shape):
        super().__init__()
        self.steps_per_frame = steps_per_frame
        self.input = Linear(checkpoint.read(f"{prefix}.input_proj.weight", sizes.width, sizes.inputs))
        self.stack = Transformer(checkpoint, f"{prefix}.transformer.layers", shape, NAMES)
        self.output = Linear(checkpoint.read(f"{prefix}.output_proj.weight", sizes.outputs, sizes.width))

    def forward(self, x: Tensor, start_frame: Tensor, cache: Tensor) -> Tensor:
        out: Tensor = self.output(self.stack(self.input(x), start_frame * self.steps_per_frame, cache))
        return out


class Tower(nn.Module):
    """The encoder or the decoder: transformer stages, between patches that fold or unfold steps."""

    def __init__(self, checkpoint: Checkpoint, config: CodecConfig, side: Literal["encoder", "decoder"]) -> None:
        super().__init__()
        self.folds = side == "encoder"
        self.parts: list[Stage | int] = []
        steps = config.frame_samples * config.channels if self.folds else 1
        for index, part in enumerate(config.encoder if self.folds else config.decoder):
            if isinstance(part, PatchConfig):
                steps = steps // part.size if self.folds else steps * part.size
                self.parts.append(part.size)
            else:
                self.parts.append(Stage(checkpoint, f"{side}.{index}", part, steps, config.stage_shape(part, steps)))
        self.stages = [part for part in self.parts if isinstance(part, Stage)]
        self._registered = nn.ModuleList(self.stages)

    def new_caches(self, batch: int, frames: int) -> list[Tensor]:
        """Each stage's cache, for passes of up to `frames` frames."""
        sizes = [stage.stack.shape.window + frames * stage.steps_per_frame for stage in self.stages]
        # PyTorch's fused attention wants a mask whose rows are aligned.
        return [stage.stack.new_cache(batch, size + -size % 16) for stage, size in zip(self.stages, sizes, strict=True)]

    def forward(self, x: Tensor, start_frame: Tensor, caches: list[Tensor]) -> Tensor:
        """`x` is `[batch, steps, features]` in whole frames, the first being frame `start_frame` `[batch]`."""
        remaining = iter(caches)
        for part in self.parts:
            if isinstance(part, Stage):
                x = part(x, start_frame, next(remaining))
            elif self.folds:
                x = x.unflatten(1, (-1, part)).transpose(2, 3).flatten(2)
            else:
                x = x.unflatten(2, (-1, part)).transpose(2, 3).flatten(1, 2)
        return x


class Quantizer(nn.Module):
    def __init__(self, checkpoint: Checkpoint, sizes: QuantizerConfig) -> None:
        super().__init__()

        def projection(name: str, inputs: int, outputs: int) -> Linear:
            length = checkpoint.read(f"{name}.parametrizations.weight.original0", outputs, 1, 1)[:, 0].float()
            direction = checkpoint.read(f"{name}.parametrizations.weight.original1", outputs, inputs, 1)[..., 0].float()
            weight = length * direction / direction.norm(dim=1, keepdim=True)
            return Linear(weight, checkpoint.read(f"{name}.bias", outputs).float())

        books = [f"quantizer.quantizers.{book}" for book in range(sizes.codebooks)]
        self.input = projection("quantizer.input_proj", sizes.inputs, sizes.width)
        self.output = projection("quantizer.output_proj", sizes.width, sizes.outputs)
        self.narrow = nn.ModuleList(projection(f"{book}.in_proj", sizes.width, sizes.entry_size) for book in books)

        # Each entry ends in a 1 that picks up its codebook's bias, and one more entry, all zeros, stands for a pad.
        # The sum over the codebooks is then a single product.
        entries = [checkpoint.read(f"{book}.codebook.weight", sizes.codebook_size, sizes.entry_size) for book in books]
        self.entries = frozen(F.pad(F.pad(torch.stack(entries).float(), (0, 1), value=1.0), (0, 0, 0, 1)))
        wideners = [projection(f"{book}.out_proj", sizes.entry_size, sizes.width).state_dict() for book in books]
        self.widen = Linear(torch.column_stack([part for widener in wideners for part in widener.values()]))

    def encode(self, latent: Tensor) -> Tensor:
        """Codes `[frames, codebooks]` for `latent` `[frames, features]`."""
        residual, codes = self.input(latent), []
        wideners = self.widen.weight.split(self.entries.shape[-1], dim=1)
        for narrow, entries, widen in zip(self.narrow, self.entries, wideners, strict=True):
            cosines = F.linear(F.normalize(narrow(residual), dim=-1), F.normalize(entries[:-1, :-1], dim=-1))
            codes.append(cosines.argmax(-1))
            residual = residual - F.linear(entries[codes[-1]], widen)
        return torch.stack(codes, -1)

    def lookup(self, codes: Tensor) -> Tensor:
        """The entries, side by side, for `codes` `[..., codebooks]`. A code past the codebook is a pad."""
        books, size, _ = self.entries.shape
        index = codes.clamp(max=size - 1) + size * torch.arange(books, device=codes.device)
        return F.embedding(index, self.entries.flatten(0, 1)).flatten(-2)


class Codec(nn.Module):
    def __init__(self, files: CheckpointFiles) -> None:
        super().__init__()
        self.config = CodecConfig.read(files.config)
        checkpoint = Checkpoint(files.weights)
        self.encoder = Tower(checkpoint, self.config, "encoder")
        self.quantizer = Quantizer(checkpoint, self.config.quantizer)
        self.decoder = Tower(checkpoint, self.config, "decoder")

    def encode(self, samples: Tensor, start_frame: Tensor, caches: list[Tensor]) -> Tensor:
        """Codes `[frames, codebooks]` for one clip's `samples` `[n, 2]`, in whole frames."""
        return self.quantizer.encode(self.encoder(samples.reshape(1, -1, 1), start_frame, caches)[0])

    def decode(self, codes: Tensor, start_frame: Tensor, caches: list[Tensor]) -> Tensor:
        """Samples `[batch, n, 2]` for `codes` `[batch, frames, codebooks]`."""
        latent = self.quantizer.output(self.quantizer.widen(self.quantizer.lookup(codes)))
        samples: Tensor = self.decoder(latent, start_frame, caches)
        return samples.reshape(len(codes), -1, self.config.channels)
