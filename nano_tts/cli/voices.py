"""`nano-tts voices`: the same saved voices as the page and the API. None of it loads a model."""

import argparse
from pathlib import Path

from nano_tts.cli import console
from nano_tts.errors import InvalidRequest
from nano_tts.voices import VoiceExists, VoiceLibrary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    actions.add_parser("list", help="list the presets and the saved voices (the default)")

    add = actions.add_parser("add", help="save a recording as a voice")
    add.add_argument("name", metavar="NAME", help="in any script; case does not matter")
    add.add_argument("clip", metavar="CLIP", type=Path, help="audio or video, with 3 to 15 s of one person speaking")
    add.add_argument("--ref-text", metavar="TEXT", help="the clip's transcript, for --mode continuation")
    add.add_argument("--consent", metavar="TEXT", help="a note of the speaker's permission, kept with the clip")
    add.add_argument("--replace", action="store_true", help="replace a voice that has this name")
    add.set_defaults(action=_add)

    remove = actions.add_parser("remove", help="delete a saved voice")
    remove.add_argument("name", metavar="NAME")
    remove.set_defaults(action=_remove)


def run(args: argparse.Namespace) -> int:
    with console.showing_warnings():
        args.action(VoiceLibrary(), args)
    return 0


def _list(library: VoiceLibrary, args: argparse.Namespace) -> None:
    # The name comes last, where neither its spaces nor its script's width can upset the columns.
    print(f"{'KIND':8}{'LANGUAGE':10}{'GENDER':8}NAME")
    for voice in library.list():
        print(f"{voice.kind:8}{voice.language or '-':10}{voice.gender or '-':8}{console.one_line(voice.name)}")


def _add(library: VoiceLibrary, args: argparse.Namespace) -> None:
    try:
        voice = library.add(args.name, args.clip, ref_text=args.ref_text, consent=args.consent, replace=args.replace)
    except VoiceExists:
        raise InvalidRequest(
            f"There is already a voice named {args.name!r}. Choose another, or add --replace."
        ) from None
    for notice in voice.notices:
        console.tell(f"note: {notice}")
    console.tell(f"Saved the voice {voice.name!r}.")


def _remove(library: VoiceLibrary, args: argparse.Namespace) -> None:
    library.remove(args.name)
    console.tell(f"Removed the voice {args.name!r}.")
