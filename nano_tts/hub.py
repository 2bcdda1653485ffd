"""Model files from a folder or the Hugging Face Hub. What is on disk is used with no network call.

A repository's file is looked for in `models/<its id>/` under the home folder, where people with no network put it,
then in the Hub's cache, and then on the Hub.
"""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from nano_tts import paths
from nano_tts.errors import ModelUnavailable

log = logging.getLogger(__name__)

Progress = Callable[[str, float | None], None]
"""Told what is being done, and how much of it is done, where that is known."""

PROBE_SECONDS = 10
RETRY_WAITS_SECONDS = (1.0, 4.0)
MAX_WAIT_SECONDS = 30.0
# By name, since the Hub's client has changed its HTTP library between releases. A refused connection is not among
# them: a machine that is offline should hear so at once.
_PASSING_ERRORS = {"TimeoutException", "ReadError", "RemoteProtocolError"}


class Unreachable(ModelUnavailable):
    """A file is not on disk, and the Hub did not give it."""


@dataclass(frozen=True)
class Repository:
    """A repository on the Hub. `files` are all that is needed of it, and `sha256` has the hashes that are known."""

    id: str
    files: Sequence[str] = ()
    revision: str = "main"
    sha256: Mapping[str, str] = field(default_factory=dict)
    former_id: str | None = None

    @property
    def places(self) -> list[tuple[str, str]]:
        """Ids and revisions, best first. A mirror or an older cache may know only the main branch, or the former id."""
        ids = (self.id, self.former_id) if self.former_id else (self.id,)
        return [(id, revision) for id in ids for revision in dict.fromkeys((self.revision, "main"))]

    @property
    def folder(self) -> Path:
        """Where its files go when they are downloaded by hand."""
        return paths.home().absolute() / "models" / self.id


def no_progress(message: str, fraction: float | None) -> None:
    """The `Progress` for when nobody is watching."""


def locate(source: str | Repository, names: Sequence[str], progress: Progress = no_progress) -> Path:
    """The first of `names` that `source` holds. A string is a folder, or else a repository's id."""
    label = source if isinstance(source, str) else source.id
    if isinstance(source, Repository):
        found = _from_repository(source, names, progress)
    elif (folder := Path(source).expanduser()).is_dir():
        found = next((folder / name for name in names if (folder / name).is_file()), None)
    elif is_repository_id(source):
        found = _from_repository(Repository(source), names, progress)
    else:
        raise ModelUnavailable(f"There is no folder {source}. Give a model's folder or its Hugging Face repository id.")
    if found is None:
        raise ModelUnavailable(f"{label} has no {' or '.join(names)}. Check that it is the right model, and whole.")
    return found


def is_repository_id(source: str) -> bool:
    """Whether `source` has the form of an id, and is not also a folder."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source)) and not Path(source).is_dir()


def is_on_disk(repository: Repository) -> bool:
    return all(any(_on_disk(repository, [name])) for name in repository.files)


def directions(repository: Repository) -> str:
    """A clause that says what to download by hand, and where to put it."""
    from huggingface_hub import constants

    page = f"{constants.ENDPOINT}/{repository.id}/tree/{repository.revision}"
    return f"put {', '.join(repository.files) or 'the files'} from {page} in the folder {repository.folder}"


def _from_repository(repository: Repository, names: Sequence[str], progress: Progress) -> Path | None:
    found = next(_on_disk(repository, names), None) or _download(repository, names, progress)
    if found and (expected := repository.sha256.get(found.name)) and (actual := _sha256(found)) != expected:
        # The cache's name for a file is a link, and deleting that would not bring a new download.
        cure = f"It is used all the same. If the speech is wrong, delete {found.resolve()} and start again."
        log.warning("%s has the SHA-256 %s, where %s was expected. %s", found.name, actual, expected, cure)
    return found


def _on_disk(repository: Repository, names: Sequence[str]) -> Iterator[Path]:
    from huggingface_hub import try_to_load_from_cache

    # A browser saves a file without the folders that it has in the repository.
    by_hand = (repository.folder / each for name in names for each in (name, PurePosixPath(name).name))
    yield from filter(Path.is_file, by_hand)
    for id, revision in repository.places:
        with suppress(ValueError):  # An id that the Hub does not allow. The download says so.
            cached = [try_to_load_from_cache(id, name, revision=revision) for name in names]
            yield from (Path(path) for path in cached if isinstance(path, str))


def _download(repository: Repository, names: Sequence[str], progress: Progress) -> Path | None:
    """None means that the Hub has the repository, and says that it holds none of `names`."""
    from huggingface_hub.errors import RemoteEntryNotFoundError

    refusals: list[Exception] = []
    for id, revision in repository.places:
        for name in names:
            try:
                return _download_with_retries(id, revision, name, progress)
            except Exception as error:  # The Hub's client passes on whatever its transports raise.
                # Mirrors answer for a missing file, revision or repository with any of these, and give no reason.
                if _status(error) not in (400, 401, 403, 404):
                    raise _unreachable(repository, error) from error
                refusals.append(error)
    if any(isinstance(error, RemoteEntryNotFoundError) for error in refusals):
        return None
    raise _unreachable(repository, refusals[0]) from refusals[0]


def _download_with_retries(id: str, revision: str, name: str, progress: Progress) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    waits = iter(RETRY_WAITS_SECONDS)
    while True:
        try:
            # The download alone would retry for half a minute on a machine that is offline.
            get_hf_file_metadata(hf_hub_url(id, name, revision=revision), timeout=PROBE_SECONDS)
            return Path(hf_hub_download(id, name, revision=revision, tqdm_class=_bar(f"Downloading {name}", progress)))
        except Exception as error:
            if not _may_pass(error) or (seconds := next(waits, None)) is None:
                raise
            seconds = min(max(seconds, _asked_wait_seconds(error)), MAX_WAIT_SECONDS)
            log.info("Could not download %s (%s). Trying again in %g s.", name, _reason(error), seconds)
            progress(f"Waiting to try {name} again", None)
            time.sleep(seconds)


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _may_pass(error: BaseException) -> bool:
    if status := _status(error):
        return status in (408, 429) or status >= 500
    if _PASSING_ERRORS & {kind.__name__ for kind in type(error).__mro__}:
        return True
    return error.__cause__ is not None and _may_pass(error.__cause__)


def _asked_wait_seconds(error: Exception) -> int:
    """From `Retry-After`, or the Hub's own `RateLimit: "resolvers";r=0;t=55`."""
    headers = getattr(getattr(error, "response", None), "headers", {})
    asked = re.fullmatch(r"([0-9]+)", headers.get("retry-after", ""))
    asked = asked or re.search(r"r=0;\s*t=([0-9]+)", headers.get("ratelimit", ""))
    return int(asked[1]) if asked else 0


def _reason(error: Exception) -> str:
    if status := _status(error):
        return f"HTTP {status}"
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def _unreachable(repository: Repository, error: Exception) -> Unreachable:
    return Unreachable(
        f"Could not download {repository.id} ({_reason(error)}). Check the name and the connection. "
        f"Or, with a machine that is online, {directions(repository)}"
    )


def _sha256(path: Path) -> str:
    """The file's hash, which is remembered until its size or time changes."""
    status = path.stat()
    stamp = f"{status.st_size} {status.st_mtime_ns} "
    note = paths.home() / "cache" / "hashes" / hashlib.sha256(bytes(path.resolve())).hexdigest()
    with suppress(OSError, ValueError):
        if known := re.fullmatch(stamp + "([0-9a-f]{64})", note.read_text()):
            return known[1]
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(stamp + digest)
    return digest


def _bar(message: str, progress: Progress) -> type[Any]:
    """A terminal progress bar that also tells `progress`."""
    from tqdm.auto import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def update(self, n: float = 1) -> None:
            super().update(n)
            progress(message, min(self.n / self.total, 1.0) if self.total else None)

    return Bar
