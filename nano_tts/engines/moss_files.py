"""Finds the files of the two MOSS checkpoints, downloading those that are missing."""

from nano_tts.engines.hub import Progress, locate, no_progress
from nano_tts.model.files import WEIGHT_FILES, CheckpointFiles, ModelFiles, shard_names
from nano_tts.model.tokenizer import Tokenizer

DEFAULT_MODEL = "OpenMOSS-Team/MOSS-TTS-Nano"
DEFAULT_CODEC = "OpenMOSS-Team/MOSS-Audio-Tokenizer-Nano"


def fetch_checkpoints(model: str | None, codec: str | None, progress: Progress = no_progress) -> ModelFiles:
    """Each of `model` and `codec` is a folder, a repository id, or None for the published one."""
    model, codec = model or DEFAULT_MODEL, codec or DEFAULT_CODEC
    return ModelFiles(_fetch(model, progress), _fetch(codec, progress), locate(model, ["tokenizer.model"], progress))


def fetch_tokenizer(model: str | None) -> Tokenizer:
    return Tokenizer(locate(model or DEFAULT_MODEL, ["tokenizer.model"]))


def _fetch(source: str, progress: Progress) -> CheckpointFiles:
    config = locate(source, ["config.json"], progress)
    weights = locate(source, WEIGHT_FILES, progress)
    if weights.suffix != ".json":
        return CheckpointFiles(config, (weights,))
    return CheckpointFiles(config, tuple(locate(source, [name], progress) for name in shard_names(weights)))
