"""`nano-tts say`: text from an argument, a file or standard input, spoken into a file or a pipe."""

import argparse
import errno
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from nano_tts.atomic import free_path
from nano_tts.audio import FILE_FORMATS
from nano_tts.cli import console
from nano_tts.cli.reading import STDIN, checked_encoding, file_source, read_arguments, read_stdin
from nano_tts.cli.speech_flags import FlagGroups, add_speech_arguments, speech_options
from nano_tts.documents import Chapter, Document, read_document, read_text
from nano_tts.errors import InvalidRequest
from nano_tts.narration import Destination, Narration, speak
from nano_tts.narration.batch import numbered_lines
from nano_tts.narration.book import picked
from nano_tts.narration.folder import Folder
from nano_tts.narration.size import check_size, estimated_seconds
from nano_tts.options import SpeechOptions
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.tts import NanoTTS

_NARRATION_FLAGS = ("chapters", "encoding", "format", "sample_rate", "channels", "subtitles", "fresh")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [TEXT | --file FILE | --batch FILE --output-dir DIR] [-o FILE] [options]"
    # So that "-5°C" is text and not a flag. argparse has no public way to say it.
    parser._negative_number_matcher = re.compile(r"-[.$€£¥]?\d")
    groups = FlagGroups.of(parser)
    add = groups.everyday.add_argument
    add("text", nargs="*", metavar="TEXT", help="what to say; with none, standard input is spoken as it arrives")
    add("-f", "--file", help="speak an EPUB, DOCX, PDF, HTML, Markdown, text, SRT or VTT file")
    add("-o", "--output", metavar="FILE", help="its extension picks the format, and - streams (default: speech.wav)")

    add = groups.books.add_argument
    add("--dry-run", action="store_true", help="list the pieces and chapters, and load no model")
    add("--chapters", metavar="LIST", help="only these of a file's chapters, such as 2-5 or 1,7-")
    add("--batch", metavar="FILE", help="speak each line into its own file; a rerun skips what is done")
    add("--output-dir", metavar="DIR", type=Path, help="a file for each line, or each chapter")
    add("--fresh", action="store_true", help="reuse nothing from earlier runs of --file or --batch")
    add("--retake", action="append", metavar="WORDS", help="speak anew the piece that holds them")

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
    add("-q", "--quiet", action="store_true", help="show only notices and errors")

    groups.text.add_argument("--encoding", type=checked_encoding, metavar="NAME", help="the text's, such as gbk")
    add_speech_arguments(groups)
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    _check_flags(args)
    if args.word_timestamps and not args.subtitles:
        args.word_timestamps = None
        console.tell("note: Word times go into --subtitles, so none were found. Add --subtitles words.json.")
    options = speech_options(args)
    with console.showing_warnings(), Settings.from_args(args).make_tts(args.loader) as tts:
        if args.dry_run:
            _dry_run(tts, options, args)
            return 0
        output = args.output_dir or _audio_path(args)
        narration = _say(tts, options, args, output)
        if narration.doubtful:
            console.tell(f"note: To have those pieces spoken anew, run this again with {_retake_flags(narration)}")
        if not args.quiet:
            console.tell(_summary(tts, narration, args, output))
    return 1 if narration.failures else 0


def _check_flags(args: argparse.Namespace) -> None:
    if sum((bool(args.text), args.file is not None, args.batch is not None)) > 1:
        raise InvalidRequest("Give the text in one way only: as an argument, with --file, or with --batch.")
    if args.chapters is not None and args.file is None:
        raise InvalidRequest("--chapters picks from a document. Name one with --file.")
    if args.batch is not None and (args.output or not (args.output_dir or args.dry_run)):
        raise InvalidRequest("--batch writes a file for each line. Name their folder with --output-dir, not -o.")
    if args.output_dir and (args.output or (args.file is None and args.batch is None)):
        raise InvalidRequest("--output-dir is for --batch, or for the chapters of --file. Name a single file with -o.")
    if args.retake and not _is_kept(args):
        raise InvalidRequest("--retake is for --file or --batch, written to files. Anything else is always a new take.")


def _is_kept(args: argparse.Namespace) -> bool:
    """Whether it is a whole work, written to files. `--file -` is spoken as it arrives, unless it needs chapters."""
    is_whole = args.file not in (None, STDIN) or args.batch is not None or args.chapters or args.output_dir
    return bool(is_whole) and args.output != "-"


def _say(tts: NanoTTS, options: SpeechOptions, args: argparse.Namespace, output: Path | None) -> Narration:
    has_bar = True
    if output and _is_kept(args):
        work = partial(
            tts.narrate,
            file_source(args.file if args.batch is None else args.batch),
            output,
            split="lines" if args.batch is not None else "chapters" if args.output_dir else None,
            retake=args.retake or (),
            **{name: getattr(args, name) for name in _NARRATION_FLAGS},
            **{name: getattr(options, name) for name in options.model_fields_set},
        )
    else:
        destination, text = _destination(args, output), _text(args)
        work = partial(speak, tts.pipeline, text, destination, options, chapters=args.chapters)
        has_bar = isinstance(text, str | Document) or not os.isatty(0)  # It would be drawn over the typing.
    return console.following(tts, lambda show: work(on_progress=show), quiet=args.quiet, has_bar=has_bar)


def _retake_flags(narration: Narration) -> str:
    """Without punctuation, which `--retake` ignores, so that any shell takes them as they are."""
    quotes = (" ".join(re.findall(r"[^\W_]+", piece.text)) for piece in narration.doubtful)
    return " ".join(f'--retake "{quote}"' for quote in dict.fromkeys(quotes))


def _summary(tts: NanoTTS, narration: Narration, args: argparse.Namespace, output: Path | None) -> str:
    if args.batch is not None:
        spoken, unchanged = narration.lines_spoken, narration.lines_unchanged
        return f"{output}: {spoken} spoken, {unchanged} already done, {len(narration.failures)} failed."
    engine = tts.status.info
    assert engine
    voice = f", voice {narration.voice}" if narration.voice else ""
    seed = "" if narration.seed is None or "seed" in engine.unsupported else f", seed {narration.seed}"
    names = [*([] if output else ["standard output"]), *map(str, narration.files)]
    written = f"{len(names)} file{'s' * (len(names) > 1)} in {output}" if args.output_dir else " and ".join(names)
    summary = f"Wrote {written}: {narration.seconds:.1f} s, engine {engine.name}{voice}{seed}."
    if reused := narration.pieces_reused:
        summary += f" Pieces: {narration.pieces_spoken} spoken, {reused} kept from before (--fresh speaks them anew)."
    return summary


def _dry_run(tts: NanoTTS, options: SpeechOptions, args: argparse.Namespace) -> None:
    is_book = args.file is not None and bool(args.output_dir or (args.format or args.output or "").endswith("m4b"))

    def pieces(text: str | Iterable[str], *, by_sentence: bool = False) -> list[str]:
        # Text given in parts is planned a sentence at a time, as it is for subtitles.
        parts = [text] if ((args.subtitles and not is_book) or by_sentence) and isinstance(text, str) else text
        return [console.one_line(piece) for piece in tts.prepare(parts, **dict(options))]

    def check(work: Document | str | list[str]) -> None:
        for notice in check_size(tts.pipeline, work, options, to):
            console.tell(f"note: {notice}")

    to = _dry_destination(args)
    if args.batch is not None:
        lines = numbered_lines(read_text(file_source(args.batch), args.encoding))
        check(list(lines.values()))
        for number, line in lines.items():
            try:
                print(*(f"{number}\t{piece}" for piece in pieces(line)), sep="\n")
            except InvalidRequest as error:
                raise InvalidRequest(f"line {number}: {error}") from None
        return
    if not isinstance(source := _text(args), Document):
        if isinstance(source, str):
            check(source)
        print(*pieces(source), sep="\n")
        return
    document = picked(source, args.chapters, options)
    for notice in source.notices:
        console.tell(f"note: {notice}")
    check(document)
    has_chapters, is_plain = len(document.chapters) > 1, not options.normalize_text
    print(*pieces(document.plain_text if is_plain else document.text, by_sentence=has_chapters and is_plain), sep="\n")
    if args.chapters or has_chapters:
        _list_chapters(document.chapters, options)


def _dry_destination(args: argparse.Namespace) -> Destination | Folder:
    if args.output_dir:
        form = Destination.checked(Path("each"), None, args.format or "wav", args.sample_rate, args.channels)
        return Folder(args.output_dir, form, ())
    destination = _destination(args, _audio_path(args))
    # With no output named, it is only a listing, and no disk is too small for that.
    return destination if args.output else replace(destination, audio=_send)


def _text(args: argparse.Namespace) -> str | Iterable[str] | Document:
    if args.text not in ([], [STDIN]):
        return read_arguments(args.text, args.encoding)
    if args.file in (None, STDIN) and args.chapters is None and not args.output_dir:
        return read_stdin(args.encoding)
    return read_document(file_source(args.file), args.encoding)


def _list_chapters(chapters: Sequence[Chapter], options: SpeechOptions) -> None:
    """On standard error, so that standard output stays one piece a line."""
    rows = ["chapter  characters  minutes  title"]
    for chapter in chapters:
        text = chapter.plain_text.strip()
        minutes = estimated_seconds(text, options) / 60
        length = f"~{minutes:.0f}" if minutes >= 1 else "<1"
        rows.append(f"{chapter.number:7}  {len(text):10,}  {length:>7}  {console.one_line(chapter.title)}")
    sys.stdout.flush()
    print(*rows, sep="\n", file=sys.stderr)


def _audio_path(args: argparse.Namespace) -> Path | None:
    if args.output is not None:
        return None if args.output == "-" else Path(args.output)
    # No file is replaced unless it was named.
    return free_path(Path("speech" + FILE_FORMATS[args.format or "wav"].extension))


def _destination(args: argparse.Namespace, audio: Path | None) -> Destination:
    destination = Destination.checked(audio or _send, args.subtitles, args.format, args.sample_rate, args.channels)
    destination.protect(args.file, args.ref_audio)
    if not (audio or args.dry_run) and sys.stdout.isatty():
        raise InvalidRequest("-o - would write audio to the terminal. Pipe it to a player, or name a file with -o.")
    return destination


def _send(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno == errno.EINVAL:  # How Windows says that the reader has gone.
            raise BrokenPipeError from error
        raise
