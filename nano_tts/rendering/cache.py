"""The takes of one work, kept from run to run under names that its edits and its delivery leave alone."""

import secrets
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

from nano_tts.disk_cache import digest
from nano_tts.engines import EngineConfig, EngineInfo
from nano_tts.engines.piece import PieceSpec
from nano_tts.rendering import migration
from nano_tts.rendering.database import Database
from nano_tts.rendering.take import Take

# The options that are part of a take's name. A change here would orphan every stored book. `seed` is the user's: with
# none, a take is the same whichever seed it was spoken with.
_NAMED_OPTIONS = (
    "mode seed nq do_sample max_new_frames max_new_tokens audio_temperature audio_top_k audio_top_p "
    "audio_repetition_penalty text_temperature text_top_k text_top_p normalize_text clean_reference"
)
# Here, a piece's words already show what these have done. Another server applies them itself.
_NAMED_REMOTE_OPTIONS = f"{_NAMED_OPTIONS} language pronunciations"


class TakeCache:
    """For one run, from any thread. `work` names what the takes belong to, and with `fresh` none is reused.

    A `scope` sets one of the work's texts apart from its others, as the lines of a batch are.

    Attributes:
        is_unwanted: Whether the user wants another take of a piece, given as typed.
        spoken: How many takes are new, by their scope.
    """

    def __init__(self, database: Database, work: str, config: EngineConfig, *, fresh: bool) -> None:
        self.is_unwanted: Callable[[str], bool] = lambda typed: False
        self.spoken: Counter[object] = Counter()
        self.reused = 0
        self._database, self._work, self._config, self._fresh = database, work, config, fresh
        self._times_named: Counter[tuple[object, str]] = Counter()
        self._notices: list[str] = []
        self._unsaved: dict[str, bytes] = {}
        self._lock = threading.Lock()

    @property
    def notices(self) -> list[str]:
        path, fault = self._database.path, self._database.fault
        unkept = f"Not all could be kept in {path}: {fault}. Another run will speak that part again."
        return [*self._notices, *([unkept] if fault else [])]

    def find(
        self, piece: PieceSpec, scopes: Sequence[object], engine: EngineInfo, channels: int
    ) -> tuple[str, Take | None]:
        """The name of the piece's take, and the take if it is there. A text's pieces must be asked for in order.

        Words that come twice have a name for each time, so that no run changes the sound of either. Any `scopes`
        after the first are only for finding what 0.1.0 stored.
        """
        config, voice, scope = self._config, piece.voice, scopes[0]
        # By content, since another recording can come to have the same path or name.
        speaker = (voice.reference.key, voice.transcript) if voice.reference else getattr(voice, "fields", voice.name)
        named = (_NAMED_REMOTE_OPTIONS if config.api_base else _NAMED_OPTIONS).split()
        # The precision as it was asked for, so that a book goes on where `auto` takes another device.
        model = (engine.name, config.model, config.codec, config.api_base, config.precision)
        key = digest(model, speaker, [getattr(piece.options, option) for option in named], piece.text)
        self._times_named[scope, key] += 1
        name = digest(scope, key, times := self._times_named[scope, key])
        data = self.recall(name)
        old_keys = [] if data else migration.old_keys(piece, speaker, channels, config, engine)
        for old_scope, old_key in product(scopes, old_keys):
            if old := self.recall(old_name := digest(old_scope, old_key, times)):
                data = migration.upgraded(old, piece, channels)
                self._database.rename(digest(self._work, old_name), digest(self._work, name), data)
                break
        return name, Take.from_bytes(data, piece.source) if data else None

    def retake_seed(self, piece: PieceSpec, engine: EngineInfo) -> int | None:
        """A new seed, if the user wants another take of this piece and that would give one."""
        if not self.is_unwanted(piece.source):
            return None
        options = piece.options
        if "seed" in engine.unsupported:
            cause = f"The {engine.name} engine speaks a text the same way every time"
        elif not options.do_sample or options.audio_temperature == 0 or options.audio_top_k == 1:
            cause = "Greedy decoding speaks a text the same way every time"
        else:
            return secrets.randbits(31)
        if (notice := f"{cause}, so a retake changes nothing. Reword the piece.") not in self._notices:
            self._notices.append(notice)
        return None

    def store(self, name: str, scope: object, take: Take, typed: str, *, is_changed: bool) -> Take:
        """Returns the take as it is stored, so that the run which makes it writes what later runs will."""
        with self._lock:
            if take.job:
                self.spoken[scope] += 1
            else:
                self.reused += 1
            notes, self._unsaved = self._unsaved, {}
        for note in notes.items():
            self.keep(*note)
        if not is_changed:
            return take
        self.keep(name, data := take.to_bytes(typed))
        return replace(Take.from_bytes(data, typed), job=take.job)

    def seed(self) -> int:
        """The one that this work was begun with, so that one seed stands for all of it."""
        seed = int(self.recall("seed") or secrets.randbits(31))
        self.note("seed", str(seed).encode())
        return seed

    def recall(self, name: str) -> bytes | None:
        return None if self._fresh else self._database.get(digest(self._work, name))

    def note(self, name: str, data: bytes) -> None:
        """It is written with the next take, so that a run which makes no sound settles nothing."""
        with self._lock:
            self._unsaved[name] = data

    def keep(self, name: str, data: bytes) -> None:
        self._database.put(digest(self._work, name), data)
