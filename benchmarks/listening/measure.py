"""How well the listener times words and finds faults in Piper's speech, and what it costs.

    python benchmarks/listening/measure.py [--set tuning] [--clips FOLDER]

The listener's numbers were chosen on `tuning`. The figures in the docs are for `reported`, which had no part in that.
"""

import argparse
import time
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
from corpus import VOICES_PER_TEXT, Recording, recordings
from damage import DAMAGES

from nano_tts.audio import SAMPLE_RATE, loudness, read_clip, transcribe, whisper
from nano_tts.listening import hear
from nano_tts.text import Piece, Planner


def time_words(good: list[Recording]) -> None:
    errors, retaken = defaultdict(list), []
    hear(good[0].samples, good[0].spoken, good[0].spoken, "en")
    began = time.process_time()
    for recording in good:
        hearing = hear(recording.samples, recording.spoken, recording.spoken, "en")
        errors[recording.voice].append(np.array([(word.start, word.end) for word in hearing.words]) - recording.times)
        retaken += [f"{recording.voice}, {hearing.fault}: {recording.spoken}"] * bool(hearing.fault)
    spent, seconds = time.process_time() - began, sum(len(each.samples) for each in good) / SAMPLE_RATE
    print(f"{whisper.model_name()}: {spent / seconds:.3f} s of CPU for each of {seconds:.0f} s of speech")
    for name, found in {**errors, "all": [*chain(*errors.values())]}.items():
        starts, ends = np.percentile(1000 * abs(np.concatenate(found)), [50, 90], axis=0).T.round()
        print(f"{name}: {sum(map(len, found))} words, median and 90th percentile in ms: starts {starts}, ends {ends}")
    print(f"Good pieces that would be retaken: {len(retaken)} of {len(good)}", *retaken, sep="\n  ", flush=True)


def find_faults(good: list[Recording]) -> None:
    random, caught = np.random.default_rng(0), defaultdict(list)
    for index, recording in enumerate(good):
        others = [each for each in good if each.voice == recording.voice and each is not recording]
        damage = DAMAGES[index % len(DAMAGES)]
        samples = damage(recording, others[random.integers(len(others))], random)
        caught[damage.__name__].append(hear(samples, recording.spoken, recording.spoken, "en").fault is not None)
    for name, found in {**caught, "all": [*chain(*caught.values())]}.items():
        print(f"Caught, {name}: {sum(found)} of {len(found)}")


def time_clips(folder: Path) -> None:
    """Recordings named zh_* and jp_*, which have no true times: only their order and place can be checked."""
    for path in sorted([*folder.glob("zh_*"), *folder.glob("jp_*")]):
        samples, language = read_clip(path).samples, {"zh": "zh", "jp": "ja"}[path.name[:2]]
        typed = transcribe(samples, language=language)
        spoken = "".join(item.text for item in Planner(language=language).plan(typed) if isinstance(item, Piece))
        hearing, levels = hear(samples, spoken, typed, language), loudness.levels(samples)
        frames = np.round(50 * np.array([(word.start, word.end) for word in hearing.words])).astype(int)
        is_sounding = levels > loudness.sound_threshold(levels)
        on_speech = sum(is_sounding[start : max(end, start + 1)].mean() >= 0.5 for start, end in frames)
        covered = sum(is_sounding[start:end].sum() for start, end in frames) / is_sounding.sum()
        print(
            f"{path.name}: {len(frames)} words, in order {bool((np.diff(frames.ravel()) >= 0).all())}, "
            f"{on_speech} on speech, covering {covered:.0%} of it, doubt {hearing.doubt:.2f} {hearing.fault or ''}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=VOICES_PER_TEXT, default="reported")
    parser.add_argument("--clips", type=Path, help="time the Chinese and Japanese recordings in this folder instead")
    arguments = parser.parse_args()
    if arguments.clips:
        time_clips(arguments.clips)
    else:
        time_words(pieces := list(recordings(arguments.set)))
        find_faults(pieces)
