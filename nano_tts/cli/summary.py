"""What `say` ends with: what it wrote, what to do about doubtful pieces, and a mastered book's figures."""

import argparse
from pathlib import Path

from nano_tts.cli import console
from nano_tts.engines import EngineInfo
from nano_tts.narration import Narration
from nano_tts.narration.proofing import MAX_TOLD, REWORD, clock
from nano_tts.options import SpeechOptions
from nano_tts.rendering import why_no_retake


def tell_doubts(narration: Narration, args: argparse.Namespace) -> None:
    if not (count := len(narration.doubtful)):
        return
    listed = f", and listed in {narration.doubtful_list}" if narration.doubtful_list else ""
    told = f"{count} piece{' is' if count == 1 else 's are'} doubtful{listed}."
    quotes = dict.fromkeys(piece.retake for piece in narration.doubtful if piece.retake)
    # Left in, these would replace takes that the user has just approved.
    spent = [f"--{name}" for name in ("fresh", "retake", "restore") if getattr(args, name)]
    again = f"run this again without its {' and '.join(spent)}, and with" if spent else "run this again with"
    if not quotes:
        console.note(f"{told} Another take would sound the same. {REWORD}")
    elif count > MAX_TOLD and listed:
        console.note(f"{told} To have one spoken anew, {again} the --retake in its row.")
    else:
        flags = " ".join(f'--retake "{quote}"' for quote in quotes)
        console.note(f"{told} To have {'it' if count == 1 else 'them'} spoken anew, {again} {flags}")


def summary(
    narration: Narration, engine: EngineInfo, options: SpeechOptions, args: argparse.Namespace, output: Path | None
) -> str:
    if args.batch is not None:
        spoken, unchanged = narration.lines_spoken, narration.lines_unchanged
        return f"{output}: {spoken} spoken, {unchanged} already done, {len(narration.failures)} failed."
    voice = f", voice {narration.voice}" if narration.voice else ""
    seed = "" if narration.seed is None or "seed" in engine.unsupported else f", seed {narration.seed}"
    names = [*(["standard output"] if args.output == "-" else []), *map(str, narration.files)]
    written = f"{len(names)} file{'s' * (len(names) > 1)} in {output}" if args.output_dir else " and ".join(names)
    done = f"Wrote {written}" if names or not args.play else "Played"
    told = f"{done}: {narration.seconds:.1f} s, engine {engine.name}{voice}{seed}."
    if reused := narration.pieces_reused:
        is_repeatable = options.seed is not None or why_no_retake(options, engine)
        anew = "" if is_repeatable else " (--fresh makes new takes)"
        told += f" Pieces: {narration.pieces_spoken} spoken, {reused} kept from before{anew}."
    return told


def print_figures(narration: Narration) -> None:
    if narration.figures:
        print("  length   kHz  kbit/s  RMS dB  peak dB  floor dB  head s  tail s  ACX   file")
    for path, each in narration.figures.items():
        print(
            f"{clock(each.seconds):>8}  {each.sample_rate / 1000:4.1f}  {each.bitrate // 1000:6}  {each.rms_db:6.1f}",
            f"{each.peak_db:7.1f}  {each.noise_floor_db:8.1f}  {each.head_seconds:6.1f}  {each.tail_seconds:6.1f}",
            f"{'FAIL' if each.faults else 'pass'}  {console.one_line(path.name)}",
            sep="  ",
        )
