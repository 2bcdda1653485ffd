"""`nano-tts say --batch`: a file for each line, several at a time, and nothing made twice."""

import dataclasses
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from nano_tts.cli import console
from nano_tts.cli.output import Output
from nano_tts.errors import InvalidRequest, NanoTTSError, SynthesisFailed
from nano_tts.options import SpeechOptions
from nano_tts.stream.blocking import spoken_parts
from nano_tts.tts import NanoTTS

STATE_FOLDER = ".nano-tts"


def numbered_lines(text: str) -> dict[int, str]:
    """The lines that are not blank, by the numbers that an editor shows."""
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), start=1) if line.strip()}
    if not lines:
        raise InvalidRequest("There is nothing to say: the list is empty. Put a text on each line.")
    return lines


class Journal:
    """Which files in a folder are finished.

    An entry is one hash, of what was asked for and of the files that came of it. So an edited line, another option,
    a damaged file and a torn entry are all alike: nothing matches, and the line is spoken again.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries = set(path.read_bytes().split()) if path.exists() else set()
        self._writing = threading.Lock()

    def has(self, request: str, files: list[Path]) -> bool:
        return all(path.is_file() for path in files) and self._entry(request, files) in self._entries

    def add(self, request: str, files: list[Path]) -> None:
        entry = self._entry(request, files)
        with self._writing, self._path.open("ab") as file:
            file.write(b"\n" + entry)

    @staticmethod
    def _entry(request: str, files: list[Path]) -> bytes:
        digest = hashlib.sha256(request.encode())
        for path in files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest().encode()


@dataclasses.dataclass(frozen=True)
class _Result:
    was_done: bool = False
    notices: tuple[str, ...] = ()
    error: NanoTTSError | None = None


class Batch:
    """Speaks lines into `folder`. It closes `tts` when it ends, which is what cancels the lines in flight."""

    def __init__(self, tts: NanoTTS, options: SpeechOptions, folder: Path, *, quiet: bool) -> None:
        self._tts = tts
        self._options = options
        self._folder = folder
        self._drafts = folder / STATE_FOLDER / "drafts"
        self._quiet = quiet

    def run(self, lines: Mapping[int, str], outputs: Mapping[int, Output]) -> int:
        """Returns the exit status. A line that cannot be spoken is reported, and does not stop the rest."""
        with self._claimed() as journal:
            with console.showing_status(self._tts, quiet=self._quiet):
                settings, told = self._settings()
            for notice in told:
                console.tell(f"note: {notice}")
            assert self._tts.status.info
            pool = ThreadPoolExecutor(self._tts.status.info.max_streams, thread_name_prefix="nano-tts-batch")
            skipped = failed = 0
            try:
                results = pool.map(lambda number: self._speak(lines[number], outputs[number], settings, journal), lines)
                with console.progress_bar(len(lines), "lines", quiet=self._quiet, desc="Speaking") as bar:
                    for number, result in zip(lines, results, strict=True):
                        for notice in result.notices:
                            if notice not in told:
                                console.tell(f"note: line {number}: {notice}")
                        if result.error:
                            console.tell(f"error: line {number}: {result.error}")
                        skipped, failed = skipped + result.was_done, failed + bool(result.error)
                        bar.update()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._tts.close()
                pool.shutdown()
        self._mention_leftovers(outputs)
        if not self._quiet:
            spoken = len(lines) - skipped - failed
            console.tell(f"{self._folder}: {spoken} spoken, {skipped} already done, {failed} failed.")
        return 1 if failed else 0

    @contextmanager
    def _claimed(self) -> Iterator[Journal]:
        """Have the folder to ourselves, and clear away what a killed run left unfinished."""
        from filelock import FileLock, Timeout

        state = self._drafts.parent
        try:
            state.mkdir(parents=True, exist_ok=True)
            held = FileLock(state / "lock", blocking=False).acquire()
        except Timeout:
            raise InvalidRequest(f"Another run is writing to {self._folder}. Wait, or choose another folder.") from None
        except OSError as error:
            raise InvalidRequest(f"Cannot write to {self._folder}: {error.strerror}. Choose another folder.") from error
        with held:
            self._drafts.mkdir(exist_ok=True)
            try:
                yield Journal(state / "finished")
            finally:
                shutil.rmtree(self._drafts, ignore_errors=True)

    def _settings(self) -> tuple[list[object], list[str]]:
        """All that decides how a line sounds, other than its text, and the notices that hold for every line."""
        tts, options = self._tts, self._options
        # A request with no text finds the voice, and refuses a bad option once and not on each line.
        with tts.start((), options) as probe:
            saved = next(
                (voice for voice in tts.voices.list() if voice.kind == "saved" and voice.name == probe.voice), None
            )
        # By content, since another recording can come to have the same path or name.
        reference = tts.voices.reference(source) if (source := options.ref_audio or saved) else None
        assert tts.status.info
        engine = [tts.status.info.name, tts.status.info.precision, tts.config.model, tts.config.codec]
        voice = [probe.voice, reference and reference.key, reference and reference.transcript]
        chosen = options.model_dump(exclude={"voice", "ref_audio"})
        return [engine, tts.config.api_base, voice, chosen], probe.notices

    def _speak(self, text: str, output: Output, settings: list[object], journal: Journal) -> _Result:
        assert output.audio
        drafts = dataclasses.replace(
            output,
            audio=self._drafts / output.audio.name,
            subtitles=output.subtitles and self._drafts / output.subtitles.name,
        )
        try:
            # The pieces are what the pronunciation list has made of the text.
            pieces = self._tts.prepare(text, **dict(self._options))
            request = json.dumps([text, pieces, settings, output.format, output.sample_rate, output.channels])
            if journal.has(request, output.files):
                return _Result(was_done=True)
            stream = self._tts.start(text, self._options, realtime=False, pack=not output.subtitles)
            with stream, drafts.open() as write:
                for part in spoken_parts(stream):
                    write(part)
        except NanoTTSError as error:
            if isinstance(error, SynthesisFailed) or error.param == "input":
                return _Result(error=error)
            raise
        if self._tts.status.state == "closed":  # The stream may have ended early.
            raise CancelledError
        journal.add(request, drafts.files)
        for draft, path in zip(drafts.files, output.files, strict=True):
            os.replace(draft, path)
        return _Result(notices=tuple(stream.notices))

    def _mention_leftovers(self, outputs: Mapping[int, Output]) -> None:
        wanted = {path.name for output in outputs.values() for path in output.files}
        numbered = (path.name for path in self._folder.iterdir() if re.fullmatch(r"\d{4,}\.\w+", path.name))
        if others := sorted(set(numbered) - wanted):
            more = f" and {len(others) - 1} more" if others[1:] else ""
            console.tell(f"note: Not from this list, and left as found in {self._folder}: {others[0]}{more}.")
