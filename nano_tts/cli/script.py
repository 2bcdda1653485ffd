"""`nano-tts script`: a book, as a script with a cast, to edit and then speak. It loads no model."""

import argparse
import sys
from pathlib import Path

from nano_tts.atomic import Output, free_path
from nano_tts.casting import Casting, cast_document
from nano_tts.cli import console
from nano_tts.cli.reading import STDIN, checked_encoding, file_source
from nano_tts.cli.speech_flags import parse_cast
from nano_tts.documents import read_document
from nano_tts.documents.detection import picture_extension
from nano_tts.engines.moss_files import CODEC, MODEL
from nano_tts.errors import InvalidRequest
from nano_tts.hub import is_on_disk
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.text import OWN_VOICE
from nano_tts.text.characters import has_speech
from nano_tts.text.markup.speakers import UNKNOWN
from nano_tts.tts import NanoTTS
from nano_tts.voices import Voice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="an EPUB, DOCX, PDF, HTML, Markdown or text file")
    add("-o", "--output", metavar="FILE", help="the script, or - for standard output (default: FILE, as .md)")
    add("--voice", metavar="NAME", help="the narrator's")
    add("--cast", action="append", metavar="NAME=VOICE", help="a character's voice; may be repeated")
    add("--replace", action="store_true", help="replace the script, and lose any edits to it")
    add("--encoding", type=checked_encoding, metavar="NAME", help="the text's, such as gbk")
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    path, cast = _script_path(args), parse_cast(args.cast)
    with console.showing_warnings(), Settings.from_args(args).make_tts(args.loader) as tts:
        document = read_document(file_source(args.file), args.encoding)
        if not has_speech(document.text):
            raise InvalidRequest(f"{args.file} has nothing to say: it has no words or numbers.")
        voices = _castable_voices(tts)
        for name in filter(None, [args.voice, *(cast or {}).values()]):
            if name != OWN_VOICE and not any(voice.is_called(name) for voice in voices):
                tts.voices.find(name, among=[voice.name for voice in voices])
    casting = cast_document(document, voices, voice=args.voice, cast=cast)
    console.note(*document.notices)
    if path:
        path = _write(casting, path, replace=args.replace)
    else:
        sys.stdout.write(casting.script())
    if tts.config.engine == "auto" and voices == tts.voices.bundled():
        console.note("Only the bundled voices are cast. The others need the network, and MOSS or --engine moss.")
    console.tell(f"Wrote {path or 'the script'}: {_summary(casting)}")
    return 0


def _script_path(args: argparse.Namespace) -> Path | None:
    if args.output == "-" or (args.output is None and args.file == STDIN):
        return None
    source = Path(args.file)
    path = Path(args.output) if args.output else source.parent / f"{source.stem}.md"
    if path.exists() and source.exists() and path.samefile(source):
        raise InvalidRequest(f"The script would replace {source} itself. Name another file with -o.")
    return path


def _castable_voices(tts: NanoTTS) -> list[Voice]:
    """Until MOSS is here, only the bundled presets are sure to speak, on it or on Piper."""
    config = tts.config
    if config.engine == "remote":
        return tts.speakable_voices()
    if config.engine == "moss" or (config.engine == "auto" and (config.model or all(map(is_on_disk, (MODEL, CODEC))))):
        return tts.voices.reachable()
    return tts.voices.bundled()


def _cover_path(script: Path, picture: bytes) -> Path:
    """A file beside it that has this picture already, or else a free name."""
    extension = picture_extension(picture)
    for path in sorted(script.parent.glob(f"*{extension}")):
        is_file = path.is_file() and not path.is_symlink()
        if is_file and path.stat().st_size == len(picture) and path.read_bytes() == picture:
            return path
    return free_path(script.with_name(f"{script.stem}-cover{extension}"))


def _write(casting: Casting, path: Path, *, replace: bool) -> Path:
    picture = casting.document.cover
    cover = _cover_path(path, picture) if picture else None
    script = casting.script(cover.name if cover else None).encode()
    if path.is_file() and not replace and path.read_bytes() not in (script, b""):
        raise InvalidRequest(f"{path} exists, and may hold your edits. Name another file with -o, or add --replace.")
    written = _save(path, script)
    if cover and picture and not cover.exists():
        _save(cover, picture)
    return written


def _save(path: Path, content: bytes) -> Path:
    output = Output(path)
    with output.explaining_errors(), output.open() as file:
        file.write(content)
    console.note(*output.notices)
    return output.path


def _summary(casting: Casting) -> str:
    counts = {each.name: len(each.lines) for each in casting.characters}
    unknown, document = counts.pop(UNKNOWN, 0), casting.document
    voices = len({document.voice, *document.cast.values()} - {OWN_VOICE})
    figures = (len(counts), "character"), (voices, "voice"), (sum(counts.values()) + unknown, "line")
    counted = ", ".join(f"{count:,} {what}{'s' * (count != 1)}" for count, what in figures)
    return f"{counted}, of which {unknown:,} with the speaker {UNKNOWN}." if unknown else f"{counted}."
