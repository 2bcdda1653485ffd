"""`nano-tts voices`: the same saved voices as the page and the API. None of it loads a model."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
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
    add.add_argument("--ref-start", metavar="SECONDS", type=float, help="where the part to keep begins")
    add.add_argument("--ref-duration", metavar="SECONDS", type=float, help="the length of the part to keep")
    add.add_argument("--consent", metavar="TEXT", help="a note of the speaker's permission, kept with the clip")
    add.add_argument("--replace", action="store_true", help="replace a voice that has this name")
    add.set_defaults(action=_add)

    rename = actions.add_parser("rename", help="give a saved voice another name")
    rename.add_argument("name", metavar="NAME")
    rename.add_argument("new_name", metavar="NEW_NAME")
    rename.add_argument("--replace", action="store_true", help="replace a voice that has the new name")
    rename.set_defaults(action=_rename)

    transcript = actions.add_parser("transcript", help="print a voice's transcript, or change a saved voice's")
    transcript.add_argument("name", metavar="NAME")
    transcript.add_argument("text", metavar="TEXT", nargs="?", help='the new transcript; "" clears it')
    transcript.set_defaults(action=_transcript)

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
    options = {name: getattr(args, name) for name in ("ref_text", "ref_start", "ref_duration", "consent", "replace")}
    with _advising_replace(args.name):
        voice = library.add(args.name, args.clip, **options)
    console.note(*voice.notices)
    console.tell(f"Saved the voice {voice.name!r}.")


def _rename(library: VoiceLibrary, args: argparse.Namespace) -> None:
    with _advising_replace(args.new_name):
        voice = library.rename(args.name, args.new_name, replace=args.replace)
    console.tell(f"Renamed the voice {args.name!r} to {voice.name!r}.")


def _transcript(library: VoiceLibrary, args: argparse.Namespace) -> None:
    if args.text is not None:
        voice = library.edit(args.name, ref_text=args.text)
        console.tell(f"{'Changed' if voice.transcript else 'Cleared'} the transcript of {voice.name!r}.")
    elif (voice := library.find(args.name)).transcript:
        print(console.one_line(voice.transcript))
    else:
        console.tell(f"The voice {voice.name!r} has no transcript.")


def _remove(library: VoiceLibrary, args: argparse.Namespace) -> None:
    library.remove(args.name)
    console.tell(f"Removed the voice {args.name!r}.")


@contextmanager
def _advising_replace(name: str) -> Iterator[None]:
    try:
        yield
    except VoiceExists:
        raise InvalidRequest(f"There is already a voice named {name!r}. Choose another, or add --replace.") from None
