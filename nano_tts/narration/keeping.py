"""What is kept for one output, and under which names: by what a user would call the same piece."""

import secrets
import threading
import zlib
from array import array
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from nano_tts.disk_cache import digest
from nano_tts.engines import EngineConfig
from nano_tts.engines.segment import Segment
from nano_tts.narration.cache import Cache
from nano_tts.narration.retakes import Quotes
from nano_tts.options import NO_CLIP, SpeechOptions
from nano_tts.stream import Host
from nano_tts.text import Piece

# These reach the sound only through a segment's own voice and words, or not at all.
_INDIRECT = {"voice", *NO_CLIP, "ref_text", "cast", "loudness"}
_INDIRECT |= {"word_timestamps", "by_sentence", "initial_codec_chunk_frames"}
_MAX_REMEMBERED = 200_000  # The sentences of several long novels.


class Keeper:
    """`options` are as the user gave them: with no seed, a piece is the same whichever seed it was spoken with."""

    def __init__(
        self,
        host: Host,
        config: EngineConfig,
        output: str,
        options: SpeechOptions,
        *,
        fresh: bool,
        cache: Path | None = None,
    ) -> None:
        self.retakes = Quotes((), ())
        self.spoken = self.reused = 0
        self._host = host
        self._config = config
        self._output = output
        self._options = options
        self._fresh = fresh
        self._cache = Cache(cache)
        self._lock = threading.Lock()
        self._notices: list[str] = []
        self._unsaved: dict[str, bytes] = {}

    @property
    def notices(self) -> list[str]:
        fault = self._cache.fault
        unkept = f"Not all could be kept in {self._cache.path}: {fault}. Another run will speak that part again."
        return [*self._notices, *([unkept] if fault else [])]

    def seed(self) -> int:
        """The user's, or else the one that this output was begun with, so that one seed stands for all of it."""
        if self._options.seed is not None:
            return self._options.seed
        seed = int(self.recall("seed") or secrets.randbits(31))
        self.note("seed", str(seed).encode())
        return seed

    def recall(self, name: str) -> bytes | None:
        return None if self._fresh else self._cache.get(digest(self._output, name))

    def note(self, name: str, data: bytes) -> None:
        """It is written with the next piece, so that a run which makes no sound settles nothing."""
        with self._lock:
            self._unsaved[name] = data

    def keep(self, name: str, data: bytes) -> None:
        self._cache.put(digest(self._output, name), data)

    def take_piece(self, *, is_reused: bool) -> None:
        """Count a finished piece, and write the notes that were waiting for one."""
        with self._lock:
            self.reused, self.spoken = self.reused + is_reused, self.spoken + (not is_reused)
            notes, self._unsaved = self._unsaved, {}
        for name, data in notes.items():
            self.keep(name, data)

    def close(self) -> None:
        self._cache.close()

    def sound_of(self, segment: Segment) -> str:
        """A name for all that decides its sound, except what depends on its place: its seed and its fades."""
        config, engine, voice = self._config, self._host.status.info, segment.voice
        # Here, a piece's words already show what these have done. Another server applies them itself.
        applied = set() if config.api_base else {"language", "pronunciations"}
        options = segment.options.model_dump(exclude=_INDIRECT | applied) | {"seed": self._options.seed}
        lufs = segment.options.target_lufs
        return digest(
            engine and (engine.name, engine.precision),
            (config.model, config.codec, config.api_base),
            # By content, since another recording can come to have the same path or name.
            (voice.reference.key, voice.transcript) if voice.reference else getattr(voice, "fields", voice.name),
            options,
            lufs and (lufs, segment.channels),
            segment.text,
        )

    def wants_retake(self, segment: Segment) -> bool:
        if segment.source not in self.retakes:
            return False
        engine, options = self._host.status.info, segment.options
        if engine and "seed" in engine.unsupported:
            cause = f"The {engine.name} engine speaks a text the same way every time"
        elif not options.do_sample or options.audio_temperature == 0 or options.audio_top_k == 1:
            cause = "Greedy decoding speaks a text the same way every time"
        else:
            return True
        if (notice := f"{cause}, so a retake changes nothing. Reword the piece.") not in self._notices:
            self._notices.append(notice)
        return False


class Shelves:
    """Gives each segment of one text its shelf. `scope` sets that text apart from the output's others.

    Words that come twice have a shelf for each time, so that no run changes the sound of either.
    """

    def __init__(self, keeper: Keeper, scope: object = None) -> None:
        self.has_spoken = False
        self.keeper = keeper
        self._scope = scope
        self._times: Counter[str] = Counter()

    def shelve(self, segment: Segment) -> Segment:
        sound = self.keeper.sound_of(segment)
        self._times[sound] += 1
        is_retake = self.keeper.wants_retake(segment)
        shelf = _Shelf(self, digest(self._scope, sound, self._times[sound]), is_retake)
        return replace(segment, shelf=shelf, seed=secrets.randbits(31) if is_retake else segment.seed)


@dataclass(frozen=True)
class _Shelf:
    shelves: Shelves
    name: str
    is_retake: bool

    def load(self) -> bytes | None:
        if data := None if self.is_retake else self.shelves.keeper.recall(self.name):
            self.shelves.keeper.take_piece(is_reused=True)
        return data

    def save(self, data: bytes) -> None:
        self.shelves.has_spoken = True
        self.shelves.keeper.take_piece(is_reused=False)
        self.shelves.keeper.keep(self.name, data)


class Packing:
    """A text's first sentence is a piece by itself. This keeps it so, and keeps others packed, when the top is edited.

    It remembers, by checksum, the pieces that went alone and all those that were left open to take more.
    """

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._alone, self._open = (set(array("I", keeper.recall(name) or b"")) for name in ("alone", "open"))
        self._met: set[int] = set()
        self._is_first = True

    def goes_alone(self, piece: Piece) -> bool:
        checksum = zlib.crc32(piece.words.strip().encode())
        if self._is_first and checksum not in self._open:
            self._alone.add(checksum)
            self._keeper.note("alone", array("I", self._alone).tobytes())
        self._is_first = False
        if checksum in self._alone and checksum not in self._met:
            self._met.add(checksum)
            return True
        self._open.add(checksum)
        return False

    def save(self) -> None:
        self._keeper.keep("open", array("I", list(self._open)[:_MAX_REMEMBERED]).tobytes())
