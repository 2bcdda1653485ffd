"""The language model: a global stack over the rows so far, and a local one that spells out each frame's codes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nano_tts.model.checkpoint import Checkpoint
from nano_tts.model.config import LMConfig
from nano_tts.model.files import CheckpointFiles
from nano_tts.model.sampling import FREE, NOT_FINITE
from nano_tts.model.transformer import Naming, Norm, Transformer, frozen

NAMES = Naming("ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.fc_in", "mlp.fc_out", bias=True, layer_scale=False)


class LanguageModel(nn.Module):
    """A row is a text id and a code from each codebook. A frame's choices are go on (0) or stop (1), then its codes."""

    def __init__(self, files: CheckpointFiles) -> None:
        super().__init__()
        self.config = config = LMConfig.read(files.config)
        checkpoint, sizes = Checkpoint(files.weights), config.stack

        # One table: the text's embeddings, each codebook's, and a row of zeros for the pad. It is also the heads.
        tables = [checkpoint.read("transformer.wte.weight", sizes.vocabulary, sizes.width)]
        for book, size in enumerate(config.codebook_sizes):
            tables.append(checkpoint.read(f"audio_embeddings.{book}.weight", size, sizes.width))
        checkpoint.require_all_read("audio_embeddings.")
        self.table_starts = config.table_starts
        self.embeddings = frozen(torch.cat([*tables, tables[0].new_zeros(1, sizes.width)]))
        self.offsets = nn.Buffer(torch.tensor(self.table_starts[:-1]))
        self.stop_head = frozen(tables[0][[config.assistant_slot, config.audio_end]])
        del tables

        self.global_stack = Transformer(checkpoint, "transformer.h", config.global_shape, NAMES)
        self.global_norm = Norm(checkpoint, "transformer.ln_f", config.global_shape)
        self.local_stack = Transformer(checkpoint, "local_transformer.h", config.local_shape, NAMES)
        self.local_norm = Norm(checkpoint, "local_transformer.ln_f", config.local_shape)

    def head(self, choice: int) -> Tensor:
        """`[options, width]`: what the local output is held against for this choice of the frame."""
        return self.embeddings[self.table_starts[choice] : self.table_starts[choice + 1]] if choice else self.stop_head

    def forward(self, rows: Tensor, start: Tensor, cache: Tensor) -> Tensor:
        """Add `rows` `[batch, steps, 1 + codebooks]` to `cache`, and return the last output, `[batch, width]`."""
        is_pad = (rows == self.config.pad_code) & (self.offsets > 0)
        x = F.embedding(torch.where(is_pad, self.table_starts[-1], rows + self.offsets), self.embeddings).sum(-2)
        out: Tensor = self.global_norm(self.global_stack(x, start, cache)[:, -1])
        return out

    def frame(
        self, hidden: Tensor, sampling: Tensor, uniforms: Tensor, seen: Tensor, forced: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One frame's choices `[batch, choices]` and their logits `[batch, choices, largest codebook]`.

        Args:
            hidden: `[batch, width]`, from `forward`.
            sampling: `[batch, 2, 4]`, the `Sampling` of the stop choice and of the codes.
            uniforms: `[batch, choices]`. Its width sets how many codebooks are run.
            seen: `[batch, codebooks, largest codebook]`, the codes that each codebook has made in this piece.
            forced: `[batch, choices]`, choices to take whatever the logits say, or `FREE`.
        """
        batch, count = uniforms.shape
        cache = self.local_stack.new_cache(batch, self.local_stack.shape.window)
        x, choices, all_logits = hidden, [], []
        for index in range(count):
            start = torch.full((batch,), index, device=x.device)
            out = self.local_norm(self.local_stack(x[:, None], start, cache)[:, 0])
            logits = F.linear(out, self.head(index)).float()
            options = logits.shape[-1]
            penalised = seen[:, index - 1, :options] if index else None
            choice = choose(logits, sampling[:, min(index, 1)], uniforms[:, index], penalised)
            choice = torch.where(forced[:, index] == FREE, choice, forced[:, index])
            # A row that has stopped runs on with the rest of its batch, and its codes are thrown away.
            x = F.embedding(choice.clamp(min=0) if index else torch.zeros_like(choice), self.head(index))
            choices.append(choice)
            all_logits.append(F.pad(logits, (0, seen.shape[-1] - options)))
        return torch.stack(choices, 1), torch.stack(all_logits, 1)


def choose(logits: Tensor, sampling: Tensor, uniform: Tensor, seen: Tensor | None = None) -> Tensor:
    """`[batch]` choices from float32 `logits` `[batch, codes]`, with no host sync.

    `sampling` is `[batch, 4]`, the fields of `Sampling`. `uniform` is `[batch]`, in [0, 1). `seen` is
    `[batch, codes]`, true for the codes that the penalty covers.
    """
    temperature, top_k, top_p, penalty = sampling[:, :, None].unbind(1)
    finite = logits.isfinite().all(-1)
    if seen is not None:
        logits = torch.where(seen, torch.where(logits > 0, logits / penalty, logits * penalty), logits)
    ranked, order = logits.sort(dim=-1, descending=True, stable=True)
    rank = torch.arange(logits.shape[-1], device=logits.device)
    top_k = torch.where(temperature > 0, top_k, 1)
    weight = ((ranked - ranked[:, :1]) / temperature.clamp(min=1e-20)).exp() * ((rank < top_k) | (top_k == 0))
    reached = weight.cumsum(-1)
    last_kept = (reached < top_p * reached[:, -1:]).sum(-1, keepdim=True)
    drawn = (reached <= uniform[:, None] * reached.gather(-1, last_kept)).sum(-1, keepdim=True)
    return torch.where(finite, order.gather(-1, drawn.minimum(last_kept))[:, 0], NOT_FINITE)
