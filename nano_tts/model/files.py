"""The files that make up a checkpoint."""

import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nano_tts.errors import ModelUnavailable

WEIGHT_FILES = (
    "model.safetensors.index.json",
    "model.safetensors",
    "pytorch_model.bin.index.json",
    "pytorch_model.bin",
)


@dataclass(frozen=True)
class CheckpointFiles:
    config: Path
    weights: tuple[Path, ...]

    def fingerprint(self) -> list[tuple[int, ...]]:
        """It changes whenever a file is written or replaced. Hashing the weights would double the time to start."""
        try:
            stats = [path.stat() for path in (self.config, *self.weights)]
        except OSError as error:
            raise damaged(Path(error.filename), error) from error
        return [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]


@dataclass(frozen=True)
class ModelFiles:
    lm: CheckpointFiles
    codec: CheckpointFiles
    tokenizer: Path


def damaged(path: Path, cause: object) -> ModelUnavailable:
    reason = (str(cause).strip().splitlines() or ["it is empty"])[0][:200]
    return ModelUnavailable(f"{path} is cut off or damaged ({reason}). Delete it and download it again.")


def shard_names(index: Path) -> list[str]:
    """The files that a sharded checkpoint's index lists, all in its own folder."""
    try:
        return sorted({PurePosixPath(name).name for name in json.loads(index.read_bytes())["weight_map"].values()})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(index, error) from error
