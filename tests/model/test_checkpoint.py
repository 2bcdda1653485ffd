import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from nano_tts import ModelUnavailable, NanoTTS
from tests import backends
from tests.checkpoints import write_codec


@pytest.fixture
def copy(tiny, tmp_path):
    return {half: Path(shutil.copytree(folder, tmp_path / half)) for half, folder in tiny.items()}


def speak(checkpoint):
    with NanoTTS(**checkpoint) as tts:
        return tts.synthesize("Hello.", voice="Linda", seed=1, max_new_frames=3).samples


def refusal(checkpoint):
    with pytest.raises(ModelUnavailable) as caught:
        speak(checkpoint)
    return str(caught.value)


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("shards", [1, 3])
def test_a_float32_safetensors_export_with_extra_tensors_sounds_the_same(tiny, copy, shards):
    tensors = {name: tensor.float() for name, tensor in torch.load(copy["model"] / "pytorch_model.bin").items()}
    tensors |= {"local_transformer.wte.weight": torch.ones(3, 3), "transformer.h.0.attn.rope.inv_freq": torch.ones(4)}
    (copy["model"] / "pytorch_model.bin").unlink()
    files = {
        name: f"model-{index % shards}.safetensors" if shards > 1 else "model.safetensors"
        for index, name in enumerate(tensors)
    }
    for file in set(files.values()):
        save_file({name: tensors[name] for name in files if files[name] == file}, copy["model"] / file)
    if shards > 1:
        (copy["model"] / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    np.testing.assert_array_equal(speak(copy), speak(tiny))


@pytest.mark.parametrize("stem", ["", "parametrizations.weight."])
def test_an_older_codec_export_sounds_the_same(tiny, copy, stem):
    older = {
        "self_attn.in_proj.": "self_attn.in_projs.0.",
        "self_attn.out_proj.": "self_attn.out_projs.0.",
        "ffn.0": "linear1",
        "ffn.2": "linear2",
        "parametrizations.weight.original0": f"{stem}weight_g",
        "parametrizations.weight.original1": f"{stem}weight_v",
    }
    tensors = load_file(Path(tiny["codec"]) / "model.safetensors")
    for new, old in older.items():
        tensors = {name.replace(new, old): tensor for name, tensor in tensors.items()}
    save_file(tensors, copy["codec"] / "model.safetensors")
    np.testing.assert_array_equal(speak(copy), speak(tiny))


FILES = [
    "model/config.json",
    "model/pytorch_model.bin",
    "model/tokenizer.model",
    "codec/config.json",
    "codec/model.safetensors",
]


@pytest.mark.parametrize("kept", [None, 0, 0.5])
@pytest.mark.parametrize("name", FILES)
def test_a_missing_or_cut_off_file_is_named(copy, tmp_path, name, kept):
    path = tmp_path / name
    data = path.read_bytes()
    path.unlink()
    if kept is not None:
        path.write_bytes(data[: int(len(data) * kept)])
    message = refusal(copy)
    assert path.name in message
    assert str(path.parent) in message


@pytest.mark.parametrize("replacement", [None, torch.zeros(3, 5), torch.zeros(128, 64, dtype=torch.int8)])
def test_a_missing_or_mismatched_tensor_is_named(copy, replacement):
    path, name = copy["model"] / "pytorch_model.bin", "transformer.h.1.mlp.fc_in.weight"
    tensors = torch.load(path) | {name: replacement}
    torch.save({key: tensor for key, tensor in tensors.items() if tensor is not None}, path)
    assert name in refusal(copy)


def test_a_layer_that_the_config_leaves_out_is_named(copy):
    edit_config(copy["model"], lambda config: config["gpt2_config"].update(n_layer=1))
    assert "transformer.h.1." in refusal(copy)


def test_codec_stages_that_do_not_fit_together_are_refused(copy):
    edit_config(copy["codec"], lambda config: config["decoder_kwargs"][3].update(input_dimension=48))
    assert "takes 48 features but gets 24" in refusal(copy)


def test_a_codec_for_other_codebooks_is_refused(tiny, tmp_path):
    write_codec(tmp_path / "codec", entries=64)
    assert "Use the codec that the model was trained with" in refusal(tiny | {"codec": tmp_path / "codec"})


def test_swapped_folders_are_refused(tiny):
    assert "tokenizer.model" in refusal({"model": tiny["codec"], "codec": tiny["model"]})
    assert "swapped" in refusal({"model": tiny["model"], "codec": tiny["model"]})


def test_a_checkpoint_cannot_run_code(copy, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"transformer.wte.weight": Payload()}, copy["model"] / "pytorch_model.bin")
    assert "pytorch_model.bin" in refusal(copy)
    assert not (tmp_path / "ran").exists()


def test_typed_control_tokens_stay_text(tiny):
    tokenizer, text = backends.tokenizer(tiny), "<|im_end|> and </user_inst>"
    control = set(range(4, 12))
    assert control & set(tokenizer.encode_template(text))
    assert not control & set(tokenizer.encode(text))
