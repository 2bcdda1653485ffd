"""`nano-tts say`: text from an argument, a file or standard input, spoken into a file, a pipe or the speakers."""

import argparse
import errno
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from nano_tts.atomic import free_path
from nano_tts.audio import FILE_FORMATS
from nano_tts.audio.output.speaker import Speaker
from nano_tts.cli import console
from nano_tts.cli.dry_run import print_dry_run
from nano_tts.cli.reading import STDIN, checked_encoding, file_source, read_arguments, read_stdin
from nano_tts.cli.speech_flags import FlagGroups, add_speech_arguments, speech_options
from nano_tts.cli.summary import print_figures, summary, tell_doubts
from nano_tts.documents import Document, read_document
from nano_tts.errors import InvalidRequest
from nano_tts.narration import Narration, NarrationOptions, Progress, Split, kept_work
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.work import Work
from nano_tts.options import SpeechOptions
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.streaming import SpeechRequest
from nano_tts.tts import NanoTTS

_NARRATION_FLAGS = "chapters encoding format sample_rate channels bitrate master subtitles retake fresh restore"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [TEXT | --file FILE | --batch FILE --output-dir DIR] [-o FILE] [options]"
    # So that "-5°C" is text and not a flag. argparse has no public way to say it.
    parser._negative_number_matcher = re.compile(r"-[.$€£¥]?\d")
    groups = FlagGroups.of(parser)
    add = groups.everyday.add_argument
    add("text", nargs="*", metavar="TEXT", help="what to say; with none, standard input is spoken as it arrives")
    add("-f", "--file", help="speak an EPUB, DOCX, PDF, HTML, Markdown, text, SRT or VTT file")
    add("-o", "--output", metavar="FILE", help="its extension picks the format, and - streams (default: speech.wav)")
    add("--play", action="store_true", help="play it as it is made, and write no file unless -o names one")

    add = groups.books.add_argument
    add("--dry-run", action="store_true", help="list the pieces, who speaks them and the chapters; load no model")
    add("--chapters", metavar="LIST", help="only these of a file's chapters, such as 2-5 or 1,7-")
    add("--batch", metavar="FILE", help="speak each line into its own file; a rerun skips what is done")
    add("--output-dir", metavar="DIR", type=Path, help="a file for each line, or each chapter")
    add("--fresh", action="store_true", help="make new takes of all of --file or --batch")
    add("--retake", action="append", default=[], metavar="WORDS", help="speak anew the piece that holds them")
    add(
        "--restore",
        nargs="?",
        type=int,
        const=True,
        default=False,
        metavar="N",
        help="have back the takes that the last --fresh or --retake replaced, or the one that gave this number",
    )
    add("--master", action="store_true", help="write MP3s that meet ACX's requirements, and measure them")

    add = groups.output.add_argument
    add(
        "--subtitles",
        nargs="?",
        const="srt",
        metavar="FILE",
        help="a .srt, .vtt or (for timed words) .json file, or for one beside the audio, just srt (the default), vtt "
        "or json",
    )
    add("--format", choices=FILE_FORMATS, help="where no extension names it (default: wav)")
    add("--sample-rate", metavar="HZ", type=int, help="(default: 48000; mulaw and alaw: 8000)")
    add("--channels", type=int, choices=(1, 2), help="(default: 2; mulaw and alaw: 1)")
    add("--bitrate", metavar="RATE", type=_bitrate, help="of a lossy format, such as 96k")
    add("-q", "--quiet", action="store_true", help="show only notices and errors")

    groups.text.add_argument("--encoding", type=checked_encoding, metavar="NAME", help="the text's, such as gbk")
    add_speech_arguments(groups)
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    _check_flags(args)
    if args.word_timestamps and not args.subtitles:
        args.word_timestamps = None
        console.note("Word times go into --subtitles, so none were found. Add --subtitles words.json.")
    options = speech_options(args)
    split: Split | None = "lines" if args.batch is not None else "chapters" if args.output_dir else None
    flags = {name: getattr(args, name) for name in _NARRATION_FLAGS.split()}
    how = NarrationOptions(split=split, checks_disk=bool(args.output or args.output_dir or not args.dry_run), **flags)
    output = _output(args, how)
    with console.showing_warnings(), Settings.from_args(args).make_tts(args.loader) as tts:
        if args.dry_run:
            with _work(tts, options, how, args, output) as work:
                print_dry_run(work, lists_one_chapter=bool(args.chapters))
            return 0

        def speak(show: Callable[[Progress], None]) -> Narration:
            with (
                Speaker() if args.play else nullcontext() as speaker,
                _work(tts, options, how, args, output, show, speaker) as work,
            ):
                return work.speak()

        narration = console.following(tts, speak, quiet=args.quiet, has_bar=not _is_being_typed(args))
        tell_doubts(narration, args)
        if not args.quiet:
            console.tell(summary(narration, tts.host.engine().info, options, args, output))
            print_figures(narration)
    return 1 if narration.failures or any(each.faults for each in narration.figures.values()) else 0


def _check_flags(args: argparse.Namespace) -> None:
    if sum((bool(args.text), args.file is not None, args.batch is not None)) > 1:
        raise InvalidRequest("Give the text in one way only: as an argument, with --file, or with --batch.")
    if args.chapters is not None and args.file is None:
        raise InvalidRequest("--chapters picks from a document. Name one with --file.")
    if args.batch is not None and (args.output or not (args.output_dir or args.dry_run)):
        raise InvalidRequest("--batch writes a file for each line. Name their folder with --output-dir, not -o.")
    if args.output_dir and (args.output or (args.file is None and args.batch is None)):
        raise InvalidRequest("--output-dir is for --batch, or for the chapters of --file. Name a single file with -o.")
    if args.play and (args.batch is not None or args.output_dir or (args.output and _is_kept(args))):
        raise InvalidRequest("--play would hold --file or --batch to the pace of speech. Write it, or play it.")
    if (args.retake or args.restore) and not _is_kept(args):
        flag = "--retake" if args.retake else "--restore"
        raise InvalidRequest(f"{flag} is for --file or --batch, written to files. Anything else is always a new take.")


def _is_kept(args: argparse.Namespace) -> bool:
    """Whether it is a whole work, written to files. `--file -` is spoken as it arrives, unless it needs chapters."""
    is_whole = args.file not in (None, STDIN) or args.batch is not None or args.chapters or args.output_dir
    return bool(is_whole) and args.output != "-" and (bool(args.output) or not args.play)


def _is_from_stdin(args: argparse.Namespace) -> bool:
    return args.text in ([], [STDIN]) and args.file in (None, STDIN) and args.batch is None


def _is_being_typed(args: argparse.Namespace) -> bool:
    return _is_from_stdin(args) and os.isatty(0)


def _work(
    tts: NanoTTS,
    options: SpeechOptions,
    how: NarrationOptions,
    args: argparse.Namespace,
    output: Path | None,
    on_progress: Callable[[Progress], None] | None = None,
    speaker: Speaker | None = None,
) -> AbstractContextManager[Work]:
    if output and _is_kept(args):
        source = file_source(args.file if args.batch is None else args.batch)
        return kept_work(tts.pipeline, source, output, options, how, on_progress)
    destination = how.destination(output or (_send if args.output else lambda _: None), args.file, args.ref_audio)
    destination = replace(destination, play=speaker.write if speaker else None)
    if args.output == "-" and not args.dry_run and sys.stdout.isatty():
        raise InvalidRequest("-o - would write audio to the terminal. Pipe it to a player, or name a file with -o.")
    narrator = Narrator(tts.pipeline, SpeechRequest(options), on_progress=on_progress)
    return nullcontext(Work(narrator, _text(args), destination, how))


def _text(args: argparse.Namespace) -> str | Iterable[str] | Document:
    if _is_from_stdin(args) and args.chapters is None:
        return read_stdin(args.encoding)
    if args.text:
        return read_arguments(args.text, args.encoding)
    return read_document(file_source(args.file), args.encoding)


def _output(args: argparse.Namespace, how: NarrationOptions) -> Path | None:
    """None is standard output, or the speakers alone."""
    if how.split:
        return args.output_dir or Path()
    if args.output is not None or args.play:
        return None if args.output in (None, "-") else Path(args.output)
    # No file is replaced unless it was named.
    return free_path(Path("speech" + FILE_FORMATS[how.usual_format].extension))


def _bitrate(text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,7}) ?(k(?:bps)?)?", text, re.IGNORECASE)):
        raise InvalidRequest(f"--bitrate should be a number such as 192k or 192000, not {text!r}.", param="bitrate")
    return int(match[1]) * (1000 if match[2] or int(match[1]) < 1000 else 1)


def _send(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno == errno.EINVAL:  # How Windows says that the reader has gone.
            raise BrokenPipeError from error
        raise
