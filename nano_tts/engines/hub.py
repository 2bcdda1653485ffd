"""Model files from a folder or the Hugging Face Hub. What is in the cache is used with no network call."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from nano_tts.errors import ModelUnavailable

Progress = Callable[[str, float | None], None]
"""Told what is being done, and how much of it is done, where that is known."""

PROBE_SECONDS = 10


class Unreachable(ModelUnavailable):
    """A file is not in the cache, and the Hub did not give it."""


def no_progress(message: str, fraction: float | None) -> None:
    """The `Progress` for when nobody is watching."""


def locate(source: str, names: Sequence[str], progress: Progress = no_progress) -> Path:
    """The first of `names` that `source`, a folder or a repository id, holds."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        found = next((folder / name for name in names if (folder / name).is_file()), None)
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        found = _cached(source, names) or _download(source, names, progress)
    else:
        raise ModelUnavailable(f"There is no folder {source}. Give a model's folder or its Hugging Face repository id.")
    if found is None:
        raise ModelUnavailable(f"{source} has no {' or '.join(names)}. Check that it is the right model, and whole.")
    return found


def _cached(repository: str, names: Sequence[str]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = (try_to_load_from_cache(repository, name) for name in names)
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def _download(repository: str, names: Sequence[str], progress: Progress) -> Path | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for name in names:
        try:
            # The download alone would retry for half a minute on a machine that is offline.
            get_hf_file_metadata(hf_hub_url(repository, name), timeout=PROBE_SECONDS)
            return Path(hf_hub_download(repository, name, tqdm_class=_bar(f"Downloading {name}", progress)))
        except RemoteEntryNotFoundError:
            continue
        except Exception as error:  # The Hub's client passes on whatever its transports raise.
            reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
            raise Unreachable(
                f"Could not download {name} from {repository} ({reason}). "
                "Check the name and the connection, or give a folder that holds the model."
            ) from error
    return None


def _bar(message: str, progress: Progress) -> type[Any]:
    """A terminal progress bar that also tells `progress`."""
    from tqdm.auto import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def update(self, n: float = 1) -> None:
            super().update(n)
            progress(message, min(self.n / self.total, 1.0) if self.total else None)

    return Bar
