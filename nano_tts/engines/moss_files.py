"""Finds the files of the two MOSS checkpoints, downloading those that are missing."""

from nano_tts.hub import (
    Progress,
    Repository,
    Unreachable,
    is_on_disk,
    is_repository_id,
    locate,
    no_progress,
    unreachable,
)
from nano_tts.model.files import WEIGHT_FILES, CheckpointFiles, ModelFiles, shard_names
from nano_tts.model.tokenizer import Tokenizer

# The revisions and hashes come from the manifests of other projects that run these weights.
MODEL = Repository(
    "OpenMOSS-Team/MOSS-TTS-Nano-100M",
    files=("config.json", "tokenizer.model", "pytorch_model.bin"),
    revision="44502f80dbf9743528fa921cc544d662c685ebec",
    sha256={"pytorch_model.bin": "24003f2f11ac8a2cbf70514db2d8f1c02fb451aa6b3c0bffc9da09f31cd7caa5"},
    former_id="OpenMOSS-Team/MOSS-TTS-Nano",
    modelscope_id="openmoss/MOSS-TTS-Nano-100M",
)
CODEC = Repository(
    "OpenMOSS-Team/MOSS-Audio-Tokenizer-Nano",
    files=("config.json", "model.safetensors.index.json", "model-00001-of-00001.safetensors"),
    revision="6aa02b01e445cc585582cf0ba480bc3ea6c8dd68",
    sha256={"model-00001-of-00001.safetensors": "34d9880d805eecb21bde975202b1c256dbd0eb98c8680b9d3aeffd2bc6ac2f67"},
    modelscope_id="openmoss/MOSS-Audio-Tokenizer-Nano",
)


def fetch_checkpoints(model: str | None, codec: str | None, progress: Progress = no_progress) -> ModelFiles:
    """Each of `model` and `codec` is a folder, a repository id, or None for the published one."""
    model_source, codec_source = _source(model, MODEL), _source(codec, CODEC)
    try:
        lm, tokenizer = _fetch(model_source, progress), locate(model_source, ["tokenizer.model"], progress)
    except Unreachable as error:
        if codec_source is CODEC and not is_on_disk(CODEC):  # One trip to another machine should be enough.
            first = Repository(model_source) if isinstance(model_source, str) else model_source
            raise unreachable(error.__cause__ or error, first, CODEC) from error
        raise
    return ModelFiles(lm, _fetch(codec_source, progress), tokenizer)


def fetch_tokenizer(model: str | None) -> Tokenizer:
    return Tokenizer(locate(_source(model, MODEL), ["tokenizer.model"]))


def _source(given: str | None, published: Repository) -> str | Repository:
    if given and not (given in (published.id, published.former_id) and is_repository_id(given)):
        return given
    return published


def _fetch(source: str | Repository, progress: Progress) -> CheckpointFiles:
    config = locate(source, ["config.json"], progress)
    weights = locate(source, WEIGHT_FILES, progress)
    if weights.suffix != ".json":
        return CheckpointFiles(config, (weights,))
    return CheckpointFiles(config, tuple(locate(source, [name], progress) for name in shard_names(weights)))
