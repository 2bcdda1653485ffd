"""Tiny checkpoints in the published layout, with seeded random weights. They make noise, not speech."""

import io
import json
import string
from functools import partial

import sentencepiece
import torch
from safetensors.torch import save_file

CORPUS = [
    "The quick brown fox jumps over the lazy dog, and then it was late when we got home.",
    "Hello there! This is one sentence, and here is another one that would be spoken with a voice.",
    "user assistant Reference Instruction Tokens Quality Sound Event Ambient Language Text None",
    "Words and numbers like two three four five six seven eight nine ten hundred thousand dollars.",
    "今天天气很好，我们去公园散步吧。こんにちは、今日はいい天気ですね。",
    string.printable,
]
CONTROL = ["<|im_start|>", "<|im_end|>", "<|audio_start|>", "<|audio_end|>", "<|user_slot|>", "<|assistant_slot|>"]
VOCABULARY = 600


class Weights(dict):
    def __init__(self, seed):
        self.generator = torch.Generator().manual_seed(seed)

    def draw(self, name, *shape, std, mean=0.0):
        self[name] = mean + std * torch.randn(shape, generator=self.generator)

    def linear(self, name, inputs, outputs, gain=1.0, bias=False):
        self.draw(f"{name}.weight", outputs, inputs, std=gain / inputs**0.5)
        if bias:
            self.draw(f"{name}.bias", outputs, std=0.05)

    def norm(self, name, width):
        self.draw(f"{name}.weight", width, std=0.1, mean=1.0)
        self.draw(f"{name}.bias", width, std=0.05)

    def conv(self, name, inputs, outputs, length):
        self.draw(f"{name}.parametrizations.weight.original0", outputs, 1, 1, std=length / 10, mean=length)
        self.draw(f"{name}.parametrizations.weight.original1", outputs, inputs, 1, std=1.0)
        self.draw(f"{name}.bias", outputs, std=0.01)


def lm_config(*, width, heads, inner, layers, local_layers=1, books=16, entries, vocabulary):
    return {
        "n_vq": books,
        "audio_codebook_sizes": [entries] * books,
        "audio_pad_token_id": entries,
        "local_transformer_layers": local_layers,
        "im_start_token_id": 4,
        "im_end_token_id": 5,
        "audio_start_token_id": 6,
        "audio_end_token_id": 7,
        "audio_user_slot_token_id": 8,
        "audio_assistant_slot_token_id": 9,
        "gpt2_config": {
            "n_embd": width,
            "n_head": heads,
            "n_inner": inner,
            "n_layer": layers,
            "vocab_size": vocabulary,
        },
    }


def draw_lm(weights, config):
    sizes = config["gpt2_config"]
    width, inner = sizes["n_embd"], sizes["n_inner"]
    weights.draw("transformer.wte.weight", sizes["vocab_size"], width, std=2 / width**0.5)
    for book, entries in enumerate(config["audio_codebook_sizes"]):
        weights.draw(f"audio_embeddings.{book}.weight", entries, width, std=2 / width**0.5)
    for stack, depth in (("transformer", sizes["n_layer"]), ("local_transformer", config["local_transformer_layers"])):
        for block in (f"{stack}.h.{index}" for index in range(depth)):
            weights.norm(f"{block}.ln_1", width)
            weights.norm(f"{block}.ln_2", width)
            weights.linear(f"{block}.attn.c_attn", width, 3 * width, 1.2, bias=True)
            weights.linear(f"{block}.attn.c_proj", width, width, bias=True)
            weights.linear(f"{block}.mlp.fc_in", width, inner, bias=True)
            weights.linear(f"{block}.mlp.fc_out", inner, width, 2.0, bias=True)
        weights.norm(f"{stack}.ln_f", width)
    # With one local feature held at 1, a single embedding entry sets how keen the model is to stop.
    weights["local_transformer.ln_f.weight"][0], weights["local_transformer.ln_f.bias"][0] = 0, 1
    return weights


def save_lm(folder, config, weights, dtype=torch.bfloat16):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    torch.save({name: tensor.to(dtype) for name, tensor in weights.items()}, folder / "pytorch_model.bin")
    tokenizer = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=tokenizer,
        model_type="bpe",
        vocab_size=VOCABULARY,
        hard_vocab_limit=False,
        byte_fallback=True,
        pad_id=3,
        user_defined_symbols=[*CONTROL, "<user_inst>", "</user_inst>"],
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(tokenizer.getvalue())


def write_lm(folder, *, seed=0, stop_bias=16.0, dtype=torch.bfloat16, **sizes):
    """`stop_bias` 16 never stops by itself, 6.5 stops within a few seconds but never at once, and -16 stops at once."""
    config = lm_config(
        **{"width": 64, "heads": 2, "inner": 128, "layers": 2, "entries": 128} | sizes, vocabulary=VOCABULARY
    )
    weights = draw_lm(Weights(seed), config)
    weights["transformer.wte.weight"][7] = weights["transformer.wte.weight"][9]
    weights["transformer.wte.weight"][7, 0] -= stop_bias
    if 0 < stop_bias < 16:
        # A prompt's last row raises another feature, which rules stopping out, so that every seed makes some sound.
        weights["transformer.wte.weight"][6, 1] = 100
        weights["transformer.wte.weight"][7, 1] -= 2.5
    save_lm(folder, config, weights, dtype)


def patch(size):
    return {"module_type": "PatchedPretransform", "patch_size": size}


def transformer(inputs, outputs, seconds, *, width, heads=2, layers=1):
    return {
        "module_type": "Transformer",
        "input_dimension": inputs,
        "output_dimension": outputs,
        "context_duration": seconds,
        "d_model": width,
        "num_heads": heads,
        "num_layers": layers,
        "dim_feedforward": 2 * width,
    }


def codec_config(encoder, decoder, *, features, rvq_width, books=16, entries):
    return {
        "sample_rate": 48000,
        "downsample_rate": 3840,
        "number_channels": 2,
        "encoder_kwargs": encoder,
        "decoder_kwargs": decoder,
        "quantizer_kwargs": {
            "input_dim": features,
            "output_dim": features,
            "rvq_dim": rvq_width,
            "codebook_dim": 8,
            "codebook_size": entries,
            "num_quantizers": books,
        },
    }


def draw_codec(weights, config, *, gain=1.0, loudness=0.08):
    """`loudness` is the gain of the stage that writes samples, and `gain` that of the others."""
    for side in ("encoder", "decoder"):
        stages = config[f"{side}_kwargs"]
        for index in range(1, len(stages), 2):
            sizes, width = stages[index], stages[index]["d_model"]
            reads_samples, writes_samples = (
                (side, index) == ("encoder", 1),
                (side, index) == ("decoder", len(stages) - 2),
            )
            weights.linear(f"{side}.{index}.input_proj", sizes["input_dimension"], width, 8 if reads_samples else 1)
            weights.linear(
                f"{side}.{index}.output_proj", width, sizes["output_dimension"], loudness if writes_samples else gain
            )
            for layer in (f"{side}.{index}.transformer.layers.{number}" for number in range(sizes["num_layers"])):
                weights.linear(f"{layer}.self_attn.in_proj", width, 3 * width, 1.5)
                weights.linear(f"{layer}.self_attn.out_proj", width, width)
                weights.linear(f"{layer}.ffn.0", width, 2 * width)
                weights.linear(f"{layer}.ffn.2", 2 * width, width)
                for half in (1, 2):
                    weights.norm(f"{layer}.norm{half}", width)
                    weights.draw(f"{layer}.layer_scale_{half}.scale", width, std=0.1, mean=0.5)
    sizes = config["quantizer_kwargs"]
    weights.conv("quantizer.input_proj", sizes["input_dim"], sizes["rvq_dim"], 1.0)
    weights.conv("quantizer.output_proj", sizes["rvq_dim"], sizes["output_dim"], 1.0)
    for book in (f"quantizer.quantizers.{number}" for number in range(sizes["num_quantizers"])):
        weights.conv(f"{book}.in_proj", sizes["rvq_dim"], 8, 1.0)
        weights.conv(f"{book}.out_proj", 8, sizes["rvq_dim"], 0.25)
        weights.draw(f"{book}.codebook.weight", sizes["codebook_size"], 8, std=1.0)
    return weights


def save_codec(folder, config, weights):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(dict(weights), folder / "model.safetensors")


def write_codec(folder, *, seed=0, width=32, heads=2, layers=1, books=16, entries=128, loudness=0.08):
    stage = partial(transformer, width=width, heads=heads, layers=layers)
    encoder = [patch(480), stage(480, 24, 0.4), patch(4), stage(96, 12, 1.0), patch(4)]
    decoder = [patch(4), stage(12, 96, 1.0), patch(4), stage(24, 480, 0.4), patch(480)]
    config = codec_config(encoder, decoder, features=48, rvq_width=40, books=books, entries=entries)
    save_codec(folder, config, draw_codec(Weights(seed), config, loudness=loudness))


def write_checkpoint(folder, *, lm=None, codec=None):
    """Write both halves, and return the arguments of `NanoTTS` that load them."""
    write_lm(folder / "lm", **(lm or {}))
    write_codec(folder / "codec", **(codec or {}))
    return {"model": str(folder / "lm"), "codec": str(folder / "codec")}
