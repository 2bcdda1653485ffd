"""`nano-tts check`: speak some sentences, and have Whisper say whether they are the right words."""

import argparse
import re
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nano_tts.audio import Samples
from nano_tts.cli import console
from nano_tts.cli.setup_report import setup_lines
from nano_tts.cli.speech_flags import FlagGroups, add_speech_arguments, speech_options
from nano_tts.cli.word_errors import spoken_words, word_errors
from nano_tts.engines import EngineInfo
from nano_tts.errors import ModelUnavailable, SynthesisFailed
from nano_tts.listening import hear, transcribe
from nano_tts.options import SpeechOptions
from nano_tts.serving import Report
from nano_tts.settings import Settings, add_engine_arguments
from nano_tts.text.normalizing.normalizer import normalize_sentence
from nano_tts.tts import NanoTTS

SENTENCES = (
    "Hello.",
    "Thank you very much.",
    "Please open the window before you leave the house.",
    "The 3 tickets cost $45, which is 20% more than in 1999.",
    "When the rain finally stopped, the children ran down to the river, where their father was waiting with a small "
    "wooden boat, and together they spent the rest of the afternoon looking for fish under the old stone bridge.",
)
# Whisper mishears a word or two of good speech, and gets nearly none from a broken model.
MAX_WORD_ERROR_RATE = 0.15
# OpenAI's name stands for whichever English preset can be had. Offline, the default voice may be Chinese.
ENGLISH_VOICE = "alloy"

_ENGINE_NAMES = {"moss": "MOSS-TTS-Nano", "piper": "Piper", "remote": "The remote server"}


@dataclass(frozen=True)
class _Take:
    text: str
    samples: Samples
    voice: str | None
    report: Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options]"
    parser.epilog = f"It passes with a word error rate of at most {MAX_WORD_ERROR_RATE:.0%} and no runaway."
    parser.add_argument("--report", action="store_true", help="end with a few lines to paste into a bug report")
    add_speech_arguments(FlagGroups.of(parser))
    add_engine_arguments(parser)
    parser.set_defaults(seed=0, voice=ENGLISH_VOICE)


def run(args: argparse.Namespace) -> int:
    options = speech_options(args)
    with console.showing_warnings(), Settings.from_args(args).make_tts(args.loader) as tts:
        with console.showing_status(tts):
            # Unmeasured, since a voice's first use also prepares it.
            first = _speak(tts, SENTENCES[0], options)
        engine = tts.status.info
        assert engine
        weights = f", weights {tts.config.model}" if engine.name == "moss" and tts.config.model else ""
        print(f"Checking {engine.name} ({engine.device}, {engine.precision}{weights}), voice {first.voice or 'cloned'}")
        with console.progress_bar(len(SENTENCES), "sentences", quiet=False, desc="Speaking", iterable=SENTENCES) as bar:
            takes = [_speak(tts, text, options) for text in bar]

    # Whisper starts only now, so that it has no part in the timings.
    import torch

    torch.set_num_threads(tts.config.threads)
    error_rate, faults = _listen(takes)
    figures = _figures(takes, error_rate, faults)
    print("", *figures, sep="\n")
    has_passed = _judge(takes, error_rate, engine)
    if args.report:
        lines = [*setup_lines(tts.config, engine), *(re.sub(r" {2,}(.*?) \(.*", r": \1", line) for line in figures)]
        print("\n```text", *lines, f"result: {'passed' if has_passed else 'failed'}", "```", sep="\n")
    return 0 if has_passed else 1


def _speak(tts: NanoTTS, text: str, options: SpeechOptions) -> _Take:
    parts = [np.zeros((0, 2), np.float32)]
    # A sentence that makes no sound counts as all of its words wrong.
    with tts.start(text, options) as stream, suppress(SynthesisFailed):
        parts.extend(chunk.samples for chunk in stream)
    return _Take(text, np.concatenate(parts), stream.voice, stream.report)


def _listen(takes: Sequence[_Take]) -> tuple[float, list[str | None]]:
    """Print what Whisper hears in each take. Returns the word error rate, and the faults that `retakes` would see."""
    errors = words = 0
    faults: list[str | None] = []
    for take in takes:
        heard, expected = transcribe(take.samples, language="en"), spoken_words(take.text)
        wrong = word_errors(expected, spoken_words(heard))
        errors, words = errors + wrong, words + len(expected)
        runaway = ", ran away" if take.report.truncated else ""
        fault = None
        with suppress(ModelUnavailable):  # Transcribing takes more kinds of weight file than listening does.
            faults.append(fault := hear(take.samples, normalize_sentence(take.text, "en"), take.text, "en").fault)
        remarks = runaway + (f", {fault}" if fault else "")
        print(f"\n  said   {take.text}")
        print(f"  heard  {console.one_line(heard[: 2 * len(take.text) + 20]) or '(nothing)'}")
        print(f"         errors {wrong}/{len(expected)}, {take.report.audio_seconds:.1f} s{remarks}", flush=True)
    return errors / words, faults


def _figures(takes: Sequence[_Take], error_rate: float, faults: Sequence[str | None]) -> list[str]:
    reports = [take.report for take in takes]
    runaways = sum(report.truncated for report in reports)
    lines = [
        f"Word error rate  {error_rate:.1%} (at most {MAX_WORD_ERROR_RATE:.0%} passes)",
        f"Runaways         {runaways} of {len(takes)} (pieces that reached their length limit)",
        f"Doubtful         {sum(map(bool, faults))} of {len(faults)} (sentences that --retakes would make again)",
    ]
    if waits := [report.first_sound_seconds for report in reports if report.first_sound_seconds is not None]:
        rtf = sum(report.elapsed_seconds for report in reports) / sum(report.audio_seconds for report in reports)
        lines.append(f"TTFP             {statistics.median(waits) * 1000:.0f} ms (median time to first sound)")
        lines.append(f"RTF              {rtf:.2f} (under 1 is faster than real time)")
    return lines


def _judge(takes: Sequence[_Take], error_rate: float, engine: EngineInfo) -> bool:
    runaways = any(take.report.truncated for take in takes)
    name = _ENGINE_NAMES.get(engine.name, engine.name)
    if error_rate > MAX_WORD_ERROR_RATE:
        verdict = (
            f"FAILED: {name} did not say the words. Check that the weights are the real ones, and the voice clear."
        )
    elif runaways:
        verdict = f"FAILED: {name} said the words, but did not always stop. Try another --voice or --seed."
    else:
        verdict = f"PASSED: {name} speaks."
    print(f"\n{verdict}")
    if engine.name == "piper":
        print("MOSS-TTS-Nano was not checked. To check it, add --engine moss.")
    return error_rate <= MAX_WORD_ERROR_RATE and not runaways
