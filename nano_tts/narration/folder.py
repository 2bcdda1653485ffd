"""A folder of numbered files, which one run has to itself."""

import errno
import filecmp
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from nano_tts.atomic import Output
from nano_tts.audio import FILE_FORMATS
from nano_tts.errors import InvalidRequest
from nano_tts.narration.destination import Destination, Saved

_NUMBERED = re.compile(r"\d{4,}(?:[ -].*)?\.\w+")
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f<>:"/\\|?*]')  # On any system.
_MAX_TITLE_CHARACTERS = 60


def file_stem(title: str) -> str:
    return " ".join(_UNSAFE.sub(" ", title).split())[:_MAX_TITLE_CHARACTERS].rstrip(". ")


def old_name(folder: Path) -> str:
    """What 0.1.0 kept a folder's takes under: its path when it was first written to."""
    with suppress(OSError):
        if known := (folder / ".nano-tts" / "identity").read_bytes():
            return known.decode(errors="replace")
    return os.fsencode(folder.resolve()).decode(errors="replace")


class Folder:
    """Files are made among the drafts, so that the folder itself holds only whole ones. Each is like `template`."""

    def __init__(self, path: Path, template: Destination, sources: Iterable[object]) -> None:
        self.path = path
        self.template = template
        self._sources = tuple(sources)
        self._drafts = path / ".nano-tts" / "drafts"

    def check(self) -> None:
        """Refuse now, without making it, one that could not be made or written to."""
        nearest = next(each for each in (self.path, *self.path.absolute().parents) if os.path.exists(each))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            cause = os.strerror(errno.EACCES if nearest.is_dir() else errno.ENOTDIR)
            raise self._unwritable(cause)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a killed one left unfinished."""
        from filelock import FileLock, Timeout

        try:
            self._drafts.parent.mkdir(parents=True, exist_ok=True)
            held = FileLock(self._drafts.parent / "lock", blocking=False).acquire()
        except Timeout:
            raise InvalidRequest(f"Another run is writing to {self.path}. Wait, or choose another folder.") from None
        except OSError as error:
            raise self._unwritable(error.strerror) from error
        with held:
            self._drafts.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self._drafts, ignore_errors=True)

    def destination(self, number: int, title: str = "") -> Destination:
        name = f"{number:04} {file_stem(title)}".rstrip(". ") + FILE_FORMATS[self.template.format].extension
        destination = self.template.moved(self.path / name)
        destination.protect(*self._sources)
        return destination

    def draft(self, destination: Destination) -> Destination:
        return destination.moved(self._drafts / destination.files[0].name)

    def has(self, destination: Destination) -> bool:
        """Whether its files are already just what their drafts are."""
        pairs = zip(self.draft(destination).files, destination.files, strict=True)
        filecmp.clear_cache()
        try:
            return all(filecmp.cmp(draft, path, shallow=False) for draft, path in pairs)
        except OSError:  # It is not there, or a player lets no one else read it.
            return False

    def publish(self, destination: Destination, drafts: Saved, *, is_changed: bool) -> Saved:
        """Put its drafts in place, or if nothing has changed, leave its files as they are."""
        outputs = [Output(path) for path in destination.files]
        for draft, output in zip(drafts.outputs, outputs, strict=True):
            with output.explaining_errors():
                if output is not outputs[0]:
                    destination.keep_together(outputs[0], output)
                output.take(draft.path) if is_changed else draft.path.unlink()
        return replace(drafts, outputs=outputs)

    def replaceable_files(self) -> list[Path]:
        """Those whose room a run may take: earlier runs' numbered files, and a killed one's drafts."""
        return [*(path for path in self.path.glob("*") if _NUMBERED.fullmatch(path.name)), *self._drafts.glob("*")]

    def leftovers(self, wanted: Iterable[Destination], written: Iterable[Path], work: str) -> list[str]:
        """A notice of the numbered files that are none of those wanted or just written, if there are any."""
        names = {path.name for path in chain(written, *(destination.files for destination in wanted))}
        others = sorted({path.name for path in self.path.iterdir() if _NUMBERED.fullmatch(path.name)} - names)
        more = f" and {len(others) - 1} more" if others[1:] else ""
        return [f"Not from this {work}, and left as found in {self.path}: {others[0]}{more}."] if others else []

    def _unwritable(self, cause: str | None) -> InvalidRequest:
        return InvalidRequest(f"Cannot write to {self.path}: {cause}. Choose another folder.")


def template_of(to: Destination | Folder) -> Destination:
    """What has the format of all that is written there."""
    return to.template if isinstance(to, Folder) else to
