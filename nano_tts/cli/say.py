"""`nano-tts say`: text from an argument, a file or standard input, spoken into a file or a pipe."""

import argparse
import errno
import itertools
import os
import re
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from nano_tts.audio import FILE_FORMATS
from nano_tts.cli import console
from nano_tts.cli.reading import STDIN, checked_encoding, file_source, read_arguments, read_stdin
from nano_tts.cli.speech_flags import add_speech_arguments, speech_options
from nano_tts.documents import Chapter, Document, read_document, read_text
from nano_tts.errors import InvalidRequest
from nano_tts.narration import Destination, Narration, speak
from nano_tts.narration.batch import numbered_lines
from nano_tts.narration.book import picked
from nano_tts.options import SpeechOptions
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.text.characters import is_cjk
from nano_tts.tts import NanoTTS

_NARRATION_FLAGS = ("chapters", "encoding", "format", "sample_rate", "channels", "subtitles", "fresh")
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
    output.add_argument("--output-dir", metavar="DIR", type=Path, help="a file for each line, or each chapter")
    output.add_argument("--format", choices=FILE_FORMATS, help="where no extension names it (default: wav)")
    output.add_argument("--sample-rate", metavar="HZ", type=int, help="(default: 48000; mulaw and alaw: 8000)")
    output.add_argument("--channels", type=int, choices=(1, 2), help="(default: 2; mulaw and alaw: 1)")
    output.add_argument(
        "--subtitles",
        nargs="?",
        const="srt",
        metavar="FILE",
        help="a .srt, .vtt or (for timed words) .json file, or for one beside the audio, just srt (the default), vtt "
        "or json",
    )
    output.add_argument("--retake", action="append", metavar="WORDS", help="speak anew the piece that holds them")
    output.add_argument("--fresh", action="store_true", help="reuse nothing from earlier runs of --file or --batch")
    output.add_argument("--dry-run", action="store_true", help="list the pieces and chapters, and load no model")
    output.add_argument("-q", "--quiet", action="store_true", help="show only notices and errors")
    add_speech_arguments(parser)
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    _check_flags(args)
    if args.word_timestamps and not args.subtitles:
        args.word_timestamps = None
        console.tell("note: Word times go into --subtitles, so none were found. Add --subtitles words.json.")
    options = speech_options(args)
    with console.showing_warnings(), Settings.from_args(args).make_tts() as tts:
        if args.dry_run:
            _rehearse(tts, options, args)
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
        work = partial(speak, tts.host, text, destination, options, chapters=args.chapters)
        has_bar = isinstance(text, str | Document) or not os.isatty(0)  # It would be drawn over the typing.
    return console.following(tts, lambda show: work(on_progress=show), quiet=args.quiet, has_bar=has_bar)


def _retake_flags(narration: Narration) -> str:
    """Without punctuation, which `--retake` ignores, so that any shell takes them as they are."""
    quotes = (" ".join(re.findall(r"[^\W_]+", segment.text)) for segment in narration.doubtful)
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


def _rehearse(tts: NanoTTS, options: SpeechOptions, args: argparse.Namespace) -> None:
    is_book = args.file is not None and bool(args.output_dir or (args.format or args.output or "").endswith("m4b"))

    def pieces(text: str | Iterable[str], *, by_sentence: bool = False) -> list[str]:
        # Text given in parts is planned a sentence at a time, as it is for subtitles.
        parts = [text] if ((args.subtitles and not is_book) or by_sentence) and isinstance(text, str) else text
        return [console.one_line(piece) for piece in tts.prepare(parts, **dict(options))]

    if args.batch is not None:
        for number, line in numbered_lines(read_text(file_source(args.batch), args.encoding)).items():
            try:
                print(*(f"{number}\t{piece}" for piece in pieces(line)), sep="\n")
            except InvalidRequest as error:
                raise InvalidRequest(f"line {number}: {error}") from None
        return
    if not args.output_dir:
        _destination(args, _audio_path(args))
    if not isinstance(source := _text(args), Document):
        print(*pieces(source), sep="\n")
        return
    for notice in source.notices:
        console.tell(f"note: {notice}")
    document = picked(source, args.chapters, options)
    has_chapters, is_plain = len(document.chapters) > 1, not options.normalize_text
    print(*pieces(document.plain_text if is_plain else document.text, by_sentence=has_chapters and is_plain), sep="\n")
    if args.chapters or has_chapters:
        _list_chapters(document.chapters)


def _text(args: argparse.Namespace) -> str | Iterable[str] | Document:
    if args.text not in ([], [STDIN]):
        return read_arguments(args.text, args.encoding)
    if args.file in (None, STDIN) and args.chapters is None and not args.output_dir:
        return read_stdin(args.encoding)
    return read_document(file_source(args.file), args.encoding)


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
