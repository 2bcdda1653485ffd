"""Takes that 0.1.0 stored. It named them by their delivery too, so only the same command can find them."""

import json
from typing import Any

from nano_tts.disk_cache import digest
from nano_tts.engines import EngineConfig, EngineInfo
from nano_tts.engines.piece import PieceSpec

_OPTIONS = (
    "mode seed speed retakes language pronunciations nq do_sample max_new_frames max_new_tokens audio_temperature "
    "audio_top_k audio_top_p audio_repetition_penalty text_temperature text_top_k text_top_p normalize_text "
    "clean_reference"
)


def old_keys(piece: PieceSpec, voice: object, channels: int, config: EngineConfig, engine: EngineInfo) -> list[str]:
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
