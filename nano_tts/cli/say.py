"""`nano-tts say`: text from an argument, a file or standard input, spoken into a file or a pipe."""

import argparse
import itertools
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nano_tts.audio import FILE_FORMATS, format_for_path
from nano_tts.audio.formats import checked_format
from nano_tts.captions import CAPTION_FORMATS
from nano_tts.cli import console
from nano_tts.cli.batch import Batch, numbered_lines
from nano_tts.cli.output import Output
from nano_tts.cli.reading import STDIN, checked_encoding, read_arguments, read_file, read_lines, read_stdin
from nano_tts.cli.speech_flags import add_speech_arguments, speech_options
from nano_tts.documents import Chapter, Document
from nano_tts.errors import InvalidRequest
from nano_tts.options import SpeechOptions
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.stream.blocking import spoken_parts
from nano_tts.text.characters import is_cjk
from nano_tts.tts import NanoTTS

_CHARACTERS_PER_MINUTE = 900
_CJK_WEIGHT = 3.5  # One of their characters takes as long as this many letters.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [TEXT | --file FILE | --batch FILE --output-dir DIR] [-o FILE] [options]"
    # So that "-5°C" is text and not a flag. argparse has no public way to say it.
    parser._negative_number_matcher = re.compile(r"-[.$€£¥]?\d")
    text = parser.add_argument_group("text", "With none given, standard input is spoken as it arrives.")
    text.add_argument("text", nargs="*", metavar="TEXT", help="what to say")
    text.add_argument("-f", "--file", help="an EPUB, DOCX, PDF, HTML, Markdown, text, SRT or VTT file")
    text.add_argument("--chapters", metavar="LIST", help="only these of a file's chapters, such as 2-5 or 1,7-")
    text.add_argument("--batch", metavar="FILE", help="speak each line into its own file; a rerun skips what is done")
    text.add_argument("--encoding", type=checked_encoding, metavar="NAME", help="where it cannot be detected")

    output = parser.add_argument_group("output")
    output.add_argument("-o", "--output", metavar="FILE", help="its extension picks the format, and - streams")
    output.add_argument("--output-dir", metavar="DIR", type=Path, help="where --batch writes 0001.wav, 0002.wav, ...")
    output.add_argument("--format", choices=FILE_FORMATS, help="where no extension names it (default: wav)")
    output.add_argument("--sample-rate", metavar="HZ", type=int, help="(default: 48000; mulaw and alaw: 8000)")
    output.add_argument("--channels", type=int, choices=(1, 2), help="(default: 2; mulaw and alaw: 1)")
    output.add_argument(
        "--subtitles",
        nargs="?",
        const="srt",
        metavar="FILE",
        help="a .srt or .vtt file, or to write one beside the audio, just srt (the default) or vtt",
    )
    output.add_argument("--dry-run", action="store_true", help="list the pieces and chapters, and load no model")
    output.add_argument("-q", "--quiet", action="store_true", help="show only notices and errors")
    add_speech_arguments(parser)
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if sum((bool(args.text), args.file is not None, args.batch is not None)) > 1:
        raise InvalidRequest("Give the text in one way only: as an argument, with --file, or with --batch.")
    if args.chapters is not None and args.file is None:
        raise InvalidRequest("--chapters picks from a document. Name one with --file.")
    options = speech_options(args)
    with console.showing_warnings(), Settings.from_args(args).make_tts() as tts:
        if args.batch is not None:
            return _say_lines(tts, options, args)
        if args.output_dir:
            raise InvalidRequest("--output-dir is for --batch. Name a single file with -o.")
        output = _output(args, _audio_path(args))
        text, chapters = _text(args, options)
        if args.dry_run:
            for piece in _pieces(tts, text, options, args):
                print(piece)
            if args.chapters or len(chapters) > 1:
                _list_chapters(chapters)
        else:
            _say(tts, text, options, output, quiet=args.quiet)
    return 0


def _say(tts: NanoTTS, text: str | Iterable[str], options: SpeechOptions, output: Output, *, quiet: bool) -> None:
    # The output is opened first, so that a bad path is refused before the model loads.
    with output.open() as write:
        with console.showing_status(tts, quiet=quiet):
            stream = tts.start(text, options, realtime=not output.audio, pack=not output.subtitles)
        total = len(text) if isinstance(text, str) else None
        is_typed = total is None and os.isatty(0)  # The bar would be drawn over the typing.
        bar = console.progress_bar(total, "characters", quiet=quiet or is_typed, desc="Speaking", miniters=0)
        with stream, bar:
            for part in spoken_parts(stream):
                write(part)
                bar.update(stream.report.characters_spoken - bar.n)
    for notice in stream.notices:
        console.tell(f"note: {notice}")
    if not quiet and (engine := tts.status.info):
        voice = f", voice {stream.voice}" if stream.voice else ""
        seed = "" if "seed" in engine.unsupported else f", seed {stream.seed}"
        written = " and ".join(map(str, filter(None, (output.audio or "standard output", output.subtitles))))
        console.tell(f"Wrote {written}: {stream.report.audio_seconds:.1f} s, engine {engine.name}{voice}{seed}.")


def _say_lines(tts: NanoTTS, options: SpeechOptions, args: argparse.Namespace) -> int:
    if args.output or not (args.output_dir or args.dry_run):
        raise InvalidRequest("--batch writes a file for each line. Name their folder with --output-dir, not -o.")
    if args.subtitles and args.subtitles not in CAPTION_FORMATS:
        raise InvalidRequest("With --batch, each line has its own subtitles. Use --subtitles srt or --subtitles vtt.")
    lines = numbered_lines(read_lines(args.batch, args.encoding))
    if args.dry_run:
        for number, text in lines.items():
            try:
                print(*(f"{number}\t{piece}" for piece in _pieces(tts, text, options, args)), sep="\n")
            except InvalidRequest as error:
                raise InvalidRequest(f"line {number}: {error}") from None
        return 0
    extension = FILE_FORMATS[args.format or "wav"].extension
    outputs = {number: _output(args, args.output_dir / f"{number:04}{extension}") for number in lines}
    return Batch(tts, options, args.output_dir, quiet=args.quiet).run(lines, outputs)


def _pieces(tts: NanoTTS, text: str | Iterable[str], options: SpeechOptions, args: argparse.Namespace) -> list[str]:
    # Text given in parts is planned a sentence at a time, as it is for subtitles.
    parts = [text] if args.subtitles and isinstance(text, str) else text
    return [console.one_line(piece) for piece in tts.prepare(parts, **dict(options))]


def _text(args: argparse.Namespace, options: SpeechOptions) -> tuple[str | Iterable[str], Sequence[Chapter]]:
    """What to speak, and the chapters that make it up if it is a document's."""
    if args.text not in ([], [STDIN]):
        return read_arguments(args.text, args.encoding), ()
    is_piped = args.file in (None, STDIN) and args.chapters is None
    source = read_stdin(args.encoding) if is_piped else read_file(args.file, args.encoding)
    if not isinstance(source, Document):
        return source, ()
    if args.chapters is not None:
        source = replace(source, chapters=source.pick(args.chapters))
    return source.text if options.normalize_text else source.plain_text, source.chapters


def _list_chapters(chapters: Sequence[Chapter]) -> None:
    """On standard error, so that standard output stays one piece a line."""
    rows = ["chapter  characters  minutes  title"]
    for chapter in chapters:
        text = chapter.plain_text.strip()
        minutes = (len(text) + (_CJK_WEIGHT - 1) * sum(map(is_cjk, text))) / _CHARACTERS_PER_MINUTE
        length = f"~{minutes:.0f}" if minutes >= 1 else "<1"
        rows.append(f"{chapter.number:7}  {len(text):10,}  {length:>7}  {console.one_line(chapter.title)}")
    sys.stdout.flush()
    print(*rows, sep="\n", file=sys.stderr)


def _audio_path(args: argparse.Namespace) -> Path | None:
    if args.output is not None:
        return None if args.output == "-" else Path(args.output)
    # No file is replaced unless it was named.
    stems = itertools.chain(["speech"], (f"speech-{number}" for number in itertools.count(2)))
    paths = (Path(stem + FILE_FORMATS[args.format or "wav"].extension) for stem in stems)
    return next(path for path in paths if not os.path.lexists(path))


def _output(args: argparse.Namespace, audio: Path | None) -> Output:
    format = args.format or (format_for_path(audio) if audio else "wav")
    spec = checked_format(format, args.sample_rate, args.channels, to_file=audio is not None)
    output = Output(
        audio, _subtitles_path(args.subtitles, audio), format, *spec.layout(args.sample_rate, args.channels)
    )
    for source in (args.file, args.batch, args.ref_audio):
        output.protect(source)
    return output


def _subtitles_path(given: str | None, audio: Path | None) -> Path | None:
    if given is None:
        return None
    if given in CAPTION_FORMATS and audio:
        return audio.with_suffix(f".{given}")
    if Path(given).suffix[1:].lower() not in CAPTION_FORMATS:
        raise InvalidRequest(f"--subtitles should name a file that ends in .srt or .vtt, not {given!r}.")
    return Path(given)
