"""A part of a book never replaces a file that holds more of it."""

import zlib
from contextlib import suppress
from pathlib import Path

from nano_tts.errors import InvalidRequest
from nano_tts.narration.destination import Destination
from nano_tts.rendering.records import Records

_SAMPLED_BYTES = 2**16
_LONGER_SHARE, _LONGER_SECONDS = 1.02, 0.5


class PartGuard:
    """For a run that writes `count` of a book's `total` chapters to one destination. Making one may refuse it.

    The book's records know its files by their content, wherever they are moved. Any other file, such as one of 0.1.0's,
    may be this book too, and is judged by its chapter marks and its length.
    """

    def __init__(self, records: Records, destination: Destination, count: int, total: int) -> None:
        self._records, self._destination, self._count = records, destination, count
        self._unknown_seconds = 0.0
        for path in filter(Path.is_file, destination.files if count < total else ()):
            known = dict(each.split() for each in records.get_from_any_book(_name(path)))
            held = int(known.get(records.family, 0))  # A copy of the book, or its script, is the same book here.
            if path == destination.audio and not known:
                held, self._unknown_seconds = _probe(path, destination)
            if held > count:
                raise _refusal(f"{path} holds {held} chapters, and would be replaced by {count}")

    def check_length(self, seconds: float) -> None:
        if self._unknown_seconds > _LONGER_SHARE * seconds + _LONGER_SECONDS:
            raise _refusal(f"{self._destination.audio} is longer than this part, and may hold more of the book")

    def record(self, files: list[Path]) -> None:
        for path in filter(Path.is_file, files):
            self._records.set(_name(path), f"{self._records.family} {self._count}")
        self._records.save()


def _refusal(cause: str) -> InvalidRequest:
    cure = "Write the part to another file, or leave out --chapters: only what has changed is spoken."
    return InvalidRequest(f"{cause}. {cure}", param="chapters")


def _name(path: Path) -> str:
    """By its size and its middle, which a rename or a copy leaves alone."""
    with suppress(OSError), path.open("rb") as file:
        file.seek((size := path.stat().st_size) // 2)
        return f"file {size} {zlib.crc32(file.read(_SAMPLED_BYTES))}"
    return "file"


def _probe(path: Path, destination: Destination) -> tuple[int, float]:
    """How many chapter marks it has, and its seconds."""
    import av

    with suppress(OSError, av.FFmpegError):
        if destination.format in ("pcm", "mulaw", "alaw"):  # They have no header.
            return 0, path.stat().st_size / destination.bytes_per_second
        # Only audio containers: a playlist under this name would have FFmpeg open other files.
        only = {"format_whitelist": "wav,mp3,ogg,aac,flac,mov"}
        with path.open("rb") as file, av.open(file, "r", options=only) as container:
            return len(container.chapters()), (container.duration or 0) / av.time_base
    return 0, 0.0
