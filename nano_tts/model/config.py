"""The sizes and ids in the two `config.json` files."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError
from pydantic import model_validator as validator

from nano_tts.errors import ModelUnavailable
from nano_tts.model.files import ModelFiles, damaged

MAX_ROWS = 2560
"""The longest sequence that we run: a prompt with a minute of reference, and 1,500 frames."""


@dataclass(frozen=True)
class Shape:
    """`window` is how many steps a step sees, itself included."""

    width: int
    heads: int
    layers: int
    inner: int
    window: int
    rope_base: float
    gelu: Literal["tanh", "none"]
    epsilon: float = 1e-5

    @property
    def head_size(self) -> int:
        return self.width // self.heads


class Config(BaseModel):
    model_config = ConfigDict(frozen=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise damaged(path, error) from error
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] == "json_invalid":
                raise damaged(path, fault["msg"]) from None
            where = ".".join(map(str, fault["loc"])) or "its sizes"
            raise ModelUnavailable(
                f"{path} does not describe this model ({where}: {fault['msg']}). "
                "Check that the model and the codec are the right ones, and not swapped."
            ) from None


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


class StackConfig(Config):
    width: PositiveInt = Field(alias="n_embd")
    heads: PositiveInt = Field(alias="n_head")
    layers: PositiveInt = Field(alias="n_layer")
    inner: PositiveInt | None = Field(None, alias="n_inner")
    vocabulary: PositiveInt = Field(alias="vocab_size")
    epsilon: float = Field(1e-5, alias="layer_norm_epsilon")
    rope_base: float = 10_000.0
    activation_function: Literal["gelu_new", "gelu_pytorch_tanh"] = "gelu_new"
    position_embedding_type: Literal["rope"] = "rope"


class LMConfig(Config):
    stack: StackConfig = Field(alias="gpt2_config")
    local_layers: PositiveInt = Field(alias="local_transformer_layers")
    codebooks: PositiveInt = Field(alias="n_vq")
    codebook_sizes: tuple[PositiveInt, ...] = Field(alias="audio_codebook_sizes")
    pad_code: NonNegativeInt = Field(alias="audio_pad_token_id")
    im_start: NonNegativeInt = Field(alias="im_start_token_id")
    im_end: NonNegativeInt = Field(alias="im_end_token_id")
    audio_start: NonNegativeInt = Field(alias="audio_start_token_id")
    audio_end: NonNegativeInt = Field(alias="audio_end_token_id")
    user_slot: NonNegativeInt = Field(alias="audio_user_slot_token_id")
    assistant_slot: NonNegativeInt = Field(alias="audio_assistant_slot_token_id")

    @property
    def most_options(self) -> int:
        """The most that any one choice is between: a codebook's codes, or going on and stopping."""
        return max(2, *self.codebook_sizes)

    @property
    def table_starts(self) -> list[int]:
        """Where the text's embeddings, each codebook's, and the pad's row of zeros begin in the one table."""
        return [0, *accumulate([self.stack.vocabulary, *self.codebook_sizes])]

    @property
    def global_shape(self) -> Shape:
        sizes = self.stack
        inner = sizes.inner or 4 * sizes.width
        return Shape(sizes.width, sizes.heads, sizes.layers, inner, MAX_ROWS, sizes.rope_base, "tanh", sizes.epsilon)

    @property
    def local_shape(self) -> Shape:
        return replace(self.global_shape, layers=self.local_layers, window=self.codebooks + 1)

    @validator(mode="after")
    def _consistent(self) -> Self:
        ids = (self.im_start, self.im_end, self.audio_start, self.audio_end, self.user_slot, self.assistant_slot)
        _require(len(self.codebook_sizes) == self.codebooks, "audio_codebook_sizes should have n_vq entries")
        _require(self.pad_code >= max(self.codebook_sizes), "audio_pad_token_id should not be a code")
        _require(max(ids) < self.stack.vocabulary, "a token id is past vocab_size")
        _require(self.stack.width % (2 * self.stack.heads) == 0, "n_embd should give each head an even size")
        return self


class PatchConfig(Config):
    module_type: Literal["PatchedPretransform"]
    size: PositiveInt = Field(alias="patch_size")


class StageConfig(Config):
    module_type: Literal["Transformer"]
    inputs: PositiveInt = Field(alias="input_dimension")
    outputs: PositiveInt = Field(alias="output_dimension")
    width: PositiveInt = Field(alias="d_model")
    heads: PositiveInt = Field(alias="num_heads")
    layers: PositiveInt = Field(alias="num_layers")
    inner: PositiveInt = Field(alias="dim_feedforward")
    context_seconds: float | None = Field(None, alias="context_duration", gt=0)
    rope_base: float = Field(10_000.0, alias="max_period")
    causal: Literal[True] = True
    gating: Literal["none"] = "none"
    norm: Literal["layer_norm"] = "layer_norm"
    positional_embedding: Literal["rope"] = "rope"


class QuantizerConfig(Config):
    inputs: PositiveInt = Field(alias="input_dim")
    outputs: PositiveInt = Field(alias="output_dim")
    width: PositiveInt = Field(alias="rvq_dim")
    codebooks: PositiveInt = Field(alias="num_quantizers")
    codebook_size: PositiveInt
    entry_size: PositiveInt = Field(alias="codebook_dim")


Stages = tuple[Annotated[PatchConfig | StageConfig, Field(discriminator="module_type")], ...]


class CodecConfig(Config):
    sample_rate: Literal[48_000] = Field(validation_alias=AliasChoices("sample_rate", "sampling_rate"))
    channels: Literal[2] = Field(alias="number_channels")
    frame_samples: PositiveInt = Field(alias="downsample_rate")
    context_seconds: float = Field(10.0, alias="causal_transformer_context_duration", gt=0)
    encoder: Stages = Field(alias="encoder_kwargs")
    decoder: Stages = Field(alias="decoder_kwargs")
    quantizer: QuantizerConfig = Field(alias="quantizer_kwargs")

    @property
    def frame_seconds(self) -> float:
        return self.frame_samples / self.sample_rate

    def stage_shape(self, stage: StageConfig, steps_per_frame: int) -> Shape:
        steps_per_second = steps_per_frame * self.sample_rate / self.frame_samples
        window = max(round((stage.context_seconds or self.context_seconds) * steps_per_second), 1)
        return Shape(stage.width, stage.heads, stage.layers, stage.inner, window, stage.rope_base, gelu="none")

    @validator(mode="after")
    def _consistent(self) -> Self:
        """The compiled kernels trust these sizes, so each stage must be given what the one before it makes."""
        for stages, features, last in (
            (self.encoder, 1.0, self.quantizer.inputs),
            (self.decoder, self.quantizer.outputs, 1),
        ):
            folded = math.prod(stage.size for stage in stages if isinstance(stage, PatchConfig))
            _require(folded == self.frame_samples * self.channels, "the patches should add up to downsample_rate")
            for stage in stages:
                if isinstance(stage, PatchConfig):
                    features = features * stage.size if stages is self.encoder else features / stage.size
                else:
                    _require(features == stage.inputs, f"a stage takes {stage.inputs} features but gets {features:g}")
                    _require(stage.width % (2 * stage.heads) == 0, "d_model should give each head an even size")
                    features = stage.outputs
            _require(features == last, f"the last stage makes {features:g} features, not {last}")
        return self


def read_configs(files: ModelFiles) -> tuple[LMConfig, CodecConfig]:
    """Both configs, which must agree on the codebooks."""
    lm, codec = LMConfig.read(files.lm.config), CodecConfig.read(files.codec.config)
    sizes, quantizer = lm.codebook_sizes, codec.quantizer
    if len(sizes) > quantizer.codebooks or set(sizes) != {quantizer.codebook_size}:
        raise ModelUnavailable(
            f"{files.lm.config} has {len(sizes)} codebooks of {max(sizes)}, but {files.codec.config} has "
            f"{quantizer.codebooks} of {quantizer.codebook_size}. Use the codec that the model was trained with."
        )
    return lm, codec
