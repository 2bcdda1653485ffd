"""A flag for each field of `SpeechOptions`, which keeps the defaults, the limits and the help."""

import argparse
from dataclasses import dataclass
from typing import get_args

from nano_tts.errors import InvalidRequest
from nano_tts.options import Mode, SpeechOptions

# `--pronunciations` is one of the engine's flags and names a file. The other is there for vLLM-Omni's clients.
_FIELDS = {
    name: field
    for name, field in SpeechOptions.model_fields.items()
    if name not in ("pronunciations", "max_new_tokens")
}
_METAVARS = {
    "voice": "NAME",
    "ref_audio": "CLIP",
    "ref_start": "SECONDS",
    "ref_duration": "SECONDS",
    "ref_text": "TEXT",
    "mode": "{" + ",".join(get_args(Mode)) + "}",
    "language": "CODE",
    "loudness": "LUFS",
    "sentence_pause": "SECONDS",
    "paragraph_pause": "SECONDS",
}
_GROUP_OF = {
    **dict.fromkeys(("voice", "ref_audio", "speed", "seed"), "everyday"),
    **dict.fromkeys(("ref_start", "ref_duration", "ref_text", "mode", "cast", "clean_reference"), "voices"),
    **dict.fromkeys(("language", "normalize_text", "by_sentence", "sentence_pause", "paragraph_pause"), "text"),
    **dict.fromkeys(("loudness", "word_timestamps"), "output"),
    "retakes": "books",
}


@dataclass(frozen=True)
class FlagGroups:
    """The sections of `--help`, in its order."""

    everyday: argparse._ArgumentGroup
    books: argparse._ArgumentGroup
    output: argparse._ArgumentGroup
    voices: argparse._ArgumentGroup
    text: argparse._ArgumentGroup
    sampling: argparse._ArgumentGroup

    @classmethod
    def of(cls, parser: argparse.ArgumentParser) -> "FlagGroups":
        titles = ("everyday", "long texts", "output", "voices and cloning", "reading the text", "MOSS's sampling")
        return cls(*map(parser.add_argument_group, titles))


def add_speech_arguments(groups: FlagGroups) -> None:
    for name, field in _FIELDS.items():
        group = getattr(groups, _GROUP_OF.get(name, "sampling"))
        help = (field.description or "").replace("`", "").replace("%", "%%")
        if name == "cast":
            group.add_argument("--cast", action="append", metavar="NAME=VOICE", help=f"{help} May be repeated.")
        elif field.default is True:
            help = help.removeprefix("False ").capitalize()
            group.add_argument(_flag(f"no_{name}"), dest=name, action="store_false", default=None, help=help)
        elif field.default is False:
            group.add_argument(_flag(name), action="store_true", default=None, help=help)
        else:
            default = "" if field.default is None else f" (default: {field.default})"
            group.add_argument(_flag(name), metavar=_METAVARS.get(name, "N"), help=(help + default).strip())


def speech_options(args: argparse.Namespace) -> SpeechOptions:
    try:
        return SpeechOptions.parse({name: getattr(args, name) for name in _FIELDS} | {"cast": parse_cast(args.cast)})
    except InvalidRequest as error:
        name = error.param or ""
        raise InvalidRequest(error.message.replace(f"{name}:", f"{_flag(name)}:", 1), param=error.param) from None


def parse_cast(entries: list[str] | None) -> dict[str, str] | None:
    if any("=" not in entry for entry in entries or ()):
        raise InvalidRequest("cast: give a name and its voice, as in --cast Alice=Linda.", param="cast")
    return dict(entry.split("=", 1) for entry in entries) if entries else None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
