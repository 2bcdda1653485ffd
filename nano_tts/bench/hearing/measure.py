"""The figures. The listener's limits were chosen on other texts than these."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples, energy
from nano_tts.bench.figure import Figure
from nano_tts.bench.hearing.corpus import Recording, recordings
from nano_tts.bench.hearing.damage import DAMAGES
from nano_tts.bench.recordings import preset_recordings
from nano_tts.listening import hear, transcribe
from nano_tts.text import Piece, Planner
from nano_tts.voices import Voice


def accuracy() -> list[Figure]:
    good = list(recordings())
    presets = {voice: samples for voice, samples in preset_recordings().items() if voice.language != "en"}
    return [*time_words(good), *find_faults(good), *(_place_words(*preset) for preset in presets.items())]


def time_words(good: list[Recording]) -> list[Figure]:
    errors, retaken, figures = defaultdict[str, list[NDArray[np.float64]]](list), 0, []
    for recording in good:
        hearing = hear(recording.samples, recording.spoken, recording.spoken, "en")
        errors[recording.voice] += [*1000 * abs([(word.start, word.end) for word in hearing.words] - recording.times)]
        retaken += hearing.fault is not None
    every = np.concatenate(list(errors.values()))
    for column, edge in enumerate(("starts", "ends")):
        median, worse = np.percentile(every[:, column], [50, 90])
        by_voice = ", ".join(f"{voice} {np.median(found, axis=0)[column]:.0f}" for voice, found in errors.items())
        detail = f"90th percentile {worse:.0f}; {by_voice}; {len(every)} words"
        figures.append(Figure(f"median error of words' {edge}", median, "ms", detail))
    return [*figures, Figure("good pieces retaken", retaken, "pieces", f"of {len(good)}")]


def find_faults(good: list[Recording]) -> list[Figure]:
    random, caught = np.random.default_rng(0), defaultdict(list)
    for index, recording in enumerate(good):
        others = [each for each in good if each.voice == recording.voice and each is not recording]
        damage = DAMAGES[index % len(DAMAGES)]
        samples = damage(recording, others[random.integers(len(others))], random)
        fault = hear(samples, recording.spoken, recording.spoken, "en").fault
        caught[damage.__name__.replace("_", " ")].append(fault is not None)
    return [
        Figure(f"bad pieces retaken, {name}", sum(each), "pieces", f"of {len(each)}") for name, each in caught.items()
    ]


def _place_words(voice: Voice, samples: Samples) -> Figure:
    """A Chinese or Japanese recording has no true times: only its words' order and places can be checked."""
    language = voice.language or ""
    typed = transcribe(samples, language=language)
    spoken = "".join(item.text for item in Planner(language=language).plan(typed) if isinstance(item, Piece))
    hearing, levels = hear(samples, spoken, typed, language), energy.levels(samples)
    frames = np.round(50 * np.array([(word.start, word.end) for word in hearing.words])).astype(int)
    is_sounding = levels > energy.sound_threshold(levels)
    on_speech = sum(bool(is_sounding[start : max(end, start + 1)].mean() >= 0.5) for start, end in frames)
    covered = sum(is_sounding[start:end].sum() for start, end in frames) / is_sounding.sum()
    order = "in order" if (np.diff(frames.ravel()) >= 0).all() else "out of order"
    detail = f"of {len(frames)}, {order}, covering {covered:.0%} of the sound; {hearing.fault or 'no fault'}"
    return Figure(f"words that fall on speech, {voice.label}", on_speech, "words", detail)
