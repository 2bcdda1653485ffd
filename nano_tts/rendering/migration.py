"""Takes that 0.1.0 stored. It named them by their output and delivery too, so only the same command can find them."""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from nano_tts.disk_cache import digest
from nano_tts.engines import EngineConfig, EngineInfo
from nano_tts.engines.piece import PieceSpec
from nano_tts.rendering.sounds import Sounds

_OPTIONS = (
    "mode seed speed retakes language pronunciations nq do_sample max_new_frames max_new_tokens audio_temperature "
    "audio_top_k audio_top_p audio_repetition_penalty text_temperature text_top_k text_top_p normalize_text "
    "clean_reference"
)
_NOTES = ("seed", "alone", "open")


class OldOutput:
    """What 0.1.0 kept for the output of this run, which it may have known by any of `names`.

    Attributes:
        notes: The seed and the packing that its takes were made with, until a run has adopted them.
    """

    def __init__(self, sounds: Sounds, names: Sequence[str], config: EngineConfig) -> None:
        self._sounds, self._config = sounds, config
        self._names = names if sounds.has_old() else ()
        found = ((note, sounds.read_entry(digest(name, note))) for name, note in self._notes())
        self.notes = {note: data for note, data in found if data is not None}
        sounds.keeps_old = bool(self.notes)

    def entries(
        self, piece: PieceSpec, speaker: object, scopes: Sequence[object], times: int, channels: int, engine: EngineInfo
    ) -> Iterator[tuple[str, str]]:
        """Each name that the piece's take may have had, after a name for the output."""
        keys = _old_keys(piece, speaker, channels, self._config, engine) if self._names else ()
        for name, scope, key in product(self._names, scopes, keys):
            yield digest(name), digest(name, digest(scope, key, times))

    def forget_notes(self) -> None:
        for name, note in self._notes():
            self._sounds.remove_old(digest(name, note))

    def _notes(self) -> Iterator[tuple[str, str]]:
        return product(self._names, _NOTES)


def _old_keys(piece: PieceSpec, voice: object, channels: int, config: EngineConfig, engine: EngineInfo) -> list[str]:
    """One for each precision that `auto` may have meant then."""
    unnamed = () if config.api_base else ("language", "pronunciations")
    options = {name: getattr(piece.options, name) for name in _OPTIONS.split() if name not in unnamed}
    source, lufs = (config.model, config.codec, config.api_base), piece.options.target_lufs
    precisions = dict.fromkeys([engine.precision, *(("float32", "bfloat16") if config.precision == "auto" else ())])
    return [
        digest((engine.name, precision), source, voice, options, lufs and (lufs, channels), piece.text)
        for precision in precisions
    ]


def upgraded(data: bytes, piece: PieceSpec, channels: int) -> bytes:
    """The same sound, with a note of the delivery that is in it."""
    line, flac = data.split(b"\n", 1)
    facts: dict[str, Any] = json.loads(line)
    options, fault = piece.options, facts["doubt"]
    facts |= {
        "fault": fault,
        "doubt": float(fault is not None),
        "retakes": (options.retakes or 0) * facts["first_take_failed"],
        "scale": 1.0,
        "speed": options.speed,
        "levelled_to": options.target_lufs and (options.target_lufs, channels),
    }
    return json.dumps(facts).encode() + b"\n" + flac
