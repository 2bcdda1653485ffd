"""A book's takes, kept from run to run under names that its edits and its delivery leave alone.

A piece is named by its words, voice and sampling. The book's records say which take of it is chosen, and with which
seed that was spoken. So a take that is replaced can be chosen again, and one whose sound is evicted can be made again.
"""

import secrets
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from nano_tts.disk_cache import digest
from nano_tts.engines import EngineConfig, EngineInfo
from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import InvalidRequest
from nano_tts.rendering.migration import OldOutput, upgraded
from nano_tts.rendering.records import Records
from nano_tts.rendering.retakes import why_no_retake
from nano_tts.rendering.sounds import Sounds
from nano_tts.rendering.take import Take

# The options that are part of a take's name. A change here would orphan every stored book. `seed` is the user's: with
# none, a take is the same whichever seed it was spoken with.
_NAMED_OPTIONS = (
    "mode seed nq do_sample max_new_frames max_new_tokens audio_temperature audio_top_k audio_top_p "
    "audio_repetition_penalty text_temperature text_top_k text_top_p normalize_text clean_reference"
)
# Here, a piece's words already show what these have done. Another server applies them itself.
_NAMED_REMOTE_OPTIONS = f"{_NAMED_OPTIONS} language pronunciations"


@dataclass(frozen=True)
class Lookup:
    """What a book has for one piece.

    Attributes:
        seed: The one to speak it with, unless its `take` is there.
        is_settled: The book has had this take, so a fault in it is listed and not retaken.
        name: The piece's. Words that come twice share it, so that a part of the book and the whole agree.
        choice: Which of the piece's takes it is, as `records` describes.
        times: How often the words have come, counting this time. Each has a sound of its own.
    """

    seed: int
    take: Take | None = None
    is_settled: bool = False
    name: str = ""
    choice: str = ""
    times: int = 1

    @property
    def sound(self) -> str:
        return digest(self.name, self.choice, self.times)


class TakeCache:
    """For one run, from any thread. A `scope` sets one of the book's texts apart, as the lines of a batch are.

    Args:
        old_outputs: The names by which 0.1.0 may have known this run's output.
        fresh: Every piece gets a new take. If the book's last run was such a one and was stopped, this goes on with it.
        restore: The pieces get the takes that they had before this revision, or with True, before the last change.
        improves: Stored takes that have a fault may be retaken.

    Attributes:
        is_unwanted: Whether the user wants another take of a piece, by its words as typed and its voice.
        shared_texts: The texts that `fresh` leaves alone, since chapters that were not picked have them too.
        spoken: How many takes are new, by their scope.
        replaced: The names of the pieces that have another take than before.
    """

    def __init__(
        self,
        records: Records,
        sounds: Sounds,
        config: EngineConfig,
        old_outputs: Sequence[str],
        *,
        fresh: bool,
        restore: int,
        improves: bool,
    ) -> None:
        self.records, self.old = records, OldOutput(sounds, old_outputs, config)
        self.is_unwanted: Callable[[str, str | None], bool] = lambda typed, voice: False
        self.shared_texts: set[str] = set()
        self.spoken: Counter[object] = Counter()
        self.reused = 0
        self.replaced: set[str] = set()
        self.has_adopted = False
        self._sounds, self._config, self._improves = sounds, config, improves
        self._fresh_token = _begin_or_resume(records) if fresh else None
        records.set("unfinished", f"{records.revision} {self._fresh_token}" if fresh else "")
        self._before = _checked_revision(records, restore) if restore else None
        self._times_named: Counter[str] = Counter()
        self._new_choices: dict[str, str] = {}
        self._lock = threading.Lock()

    def find(self, piece: PieceSpec, scopes: Sequence[object], engine: EngineInfo, channels: int) -> Lookup:
        """A text's pieces must be asked for in order. Any `scopes` after the first are those of 0.1.0."""
        config, voice = self._config, piece.voice
        # By content, since another recording can come to have the same path or name.
        speaker = (voice.reference.key, voice.transcript) if voice.reference else getattr(voice, "fields", voice.name)
        named = (_NAMED_REMOTE_OPTIONS if config.api_base else _NAMED_OPTIONS).split()
        # The precision as it was asked for, so that a book goes on where `auto` takes another device.
        model = (engine.name, config.model, config.codec, config.api_base, config.precision)
        name = digest(scopes[0], model, speaker, [getattr(piece.options, option) for option in named], piece.text)
        self._times_named[name] += 1
        times = self._times_named[name]

        for output, old_name in self.old.entries(piece, speaker, scopes, times, channels, engine):
            old = Lookup(piece.seed, name=name, choice=f"/{output}", times=times)
            # Once only: the same output may have had a rejected take under another loudness.
            if (data := self._sounds.read_entry(old_name)) and not self._sounds.get(old.sound):
                self.has_adopted = self._sounds.keeps_old = True
                self._record(old, None)
                self._sounds.adopt(old_name, old.sound, upgraded(data, piece, channels))

        choice, token = self.records.get(name, self._before) or "/", self._fresh_token
        if self.is_unwanted(piece.source, voice.name) and not why_no_retake(piece.options, engine):
            choice = self._new_choices.setdefault(name, f"{secrets.randbits(31)}/{secrets.token_hex(4)}")
        elif token and not choice.endswith(f"/{token}") and piece.text not in self.shared_texts:
            choice = self._new_choices.setdefault(name, f"{piece.seed}/{token}")
        found = Lookup(int(choice.partition("/")[0] or piece.seed), name=name, choice=choice, times=times)
        if known_seed := self.records.get(found.sound):
            found = replace(found, seed=int(known_seed), is_settled=True)
        if data := self._sounds.get(found.sound):
            found = replace(found, take=Take.from_bytes(data, piece.source), is_settled=not self._improves)
        return found

    def store(self, found: Lookup, scope: object, take: Take, typed: str) -> Take:
        """Returns the take as it is stored, so that the run which makes it writes what later runs will."""
        with self._lock:
            self.spoken[scope] += bool(take.job)
            self.reused += not take.job
        self._record(found, take.job.piece.seed if take.job else None)
        if take is found.take:
            return take
        self._sounds.put(found.sound, data := take.to_bytes(typed))
        return replace(Take.from_bytes(data, typed), job=take.job)

    def seed(self) -> int:
        """The one that this book was begun with, so that one seed stands for all of it."""
        if self._fresh_token:
            seed = int(self._fresh_token, 16) >> 1
        else:
            seed = int(self.old.notes.get("seed") or self.records.get("seed", self._before) or secrets.randbits(31))
        self.records.choose("seed", str(seed))
        return seed

    def packs(self, *, would_pack: bool) -> bool:
        """Whether sentences share pieces. The first run decides, so that no later delivery changes the pieces."""
        known = None if self.old.notes else self.records.get("packs", self._before)
        self.records.choose("packs", chosen := known or str(would_pack))
        return chosen == str(True)

    def finish(self) -> None:
        """The run has reached its end."""
        self.old.forget_notes()
        self.records.set("unfinished", "")
        self.records.save()

    def _record(self, found: Lookup, seed: int | None) -> None:
        if replaced := self.records.choose(found.name, found.choice):
            self.replaced.add(found.name)
            if self.records.get(sound := replace(found, choice=replaced).sound):  # Only what its seed can bring back.
                self._sounds.retire(sound)
            if not self._before:
                self.records.set("last change", str(self.records.revision))
        if seed is not None:
            self.records.set(found.sound, str(seed))
        self.records.save()


def _begin_or_resume(records: Records) -> str:
    """The token of a fresh run's takes. One that goes on keeps its revision, so that one restore undoes all of it."""
    if not (unfinished := records.get("unfinished")):
        return f"{secrets.randbits(32):08x}"
    revision, token = unfinished.split()
    records.revision = int(revision)
    return token


def _checked_revision(records: Records, restore: int) -> int:
    if not (last := records.get("last change")):
        raise InvalidRequest("No take of this book has been replaced, so there is none to restore.", param="restore")
    if restore is True:
        return int(last)
    if not (isinstance(restore, int) and 0 < restore < records.revision):
        message = f"This book's changes go from 1 to {records.revision - 1}, so {restore!r} cannot be restored."
        raise InvalidRequest(message, param="restore")
    return restore
