"""Which stretch of a recording to clone: its sound, narrowed to where someone speaks."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nano_tts.audio import energy
from nano_tts.audio.clips.decoding import ClipSource
from nano_tts.audio.clips.parts import CURE, Part
from nano_tts.audio.clips.reading import SampleReader, nothing_there, open_reader
from nano_tts.audio.clips.voice_activity import speech_end, speech_start
from nano_tts.audio.energy import WINDOW
from nano_tts.audio.samples import SAMPLE_RATE, Samples
from nano_tts.errors import InvalidRequest

MIN_SECONDS = 1
MAX_SECONDS = 30
# How far to listen for sound or speech to begin or resume. A few kilobytes can hold days of silence.
MAX_SEARCH_SECONDS = 300

_MIN_SAMPLES = MIN_SECONDS * SAMPLE_RATE
_MAX_SAMPLES = MAX_SECONDS * SAMPLE_RATE
_MAX_SEARCH_SAMPLES = MAX_SEARCH_SECONDS * SAMPLE_RATE
# Kept around the sound, so that soft consonants at its edges survive.
_HEAD_SAMPLES = 5 * WINDOW
_TAIL_SAMPLES = 10 * WINDOW
# Less than this before or after the speech is a breath, or a word that was misheard, and stays.
_NOISE_SAMPLES = 40 * WINDOW
_NOISY_MARGIN_SAMPLES = 15 * WINDOW  # In noise, a word is heard a little late.
_CENTRE_CHANNEL = 2


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Stereo `samples` from sample `start` of a recording, which was read as far as `read_to`.

    `silence` and `noise` count the samples that were left out as such. `shortened` means that it goes on.
    """

    samples: Samples
    start: int
    read_to: int
    notices: tuple[str, ...]
    shortened: bool = False
    silence: int = 0
    noise: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.samples)


def find_sound(source: ClipSource, part: Part) -> Excerpt:
    """Up to 30 seconds from where the part's sound begins, ending at a pause."""
    with open_reader(source, part.first_sample, part.end_sample) as reader:
        samples = reader.read(_MAX_SAMPLES + SAMPLE_RATE)
        if not len(samples):
            raise nothing_there(source, part)
        samples, level = _from_first_sound(samples, reader, part)
        skipped = reader.position - len(samples)
        threshold = energy.sound_threshold(level)
        shortened = len(samples) > _MAX_SAMPLES and _sound_remains(
            samples[_MAX_SAMPLES - _TAIL_SAMPLES :], reader, threshold
        )

    end = energy.last_pause(samples[:_MAX_SAMPLES]) if shortened else _MAX_SAMPLES
    end = int(min(end, len(samples), energy.sound_span(level[: end // WINDOW], threshold).stop + _TAIL_SAMPLES))
    if end < _MIN_SAMPLES:
        raise _too_short(end, part)
    samples, notices = voice_in_both_channels(samples[:end])
    silence = skipped if shortened else reader.position - end
    return Excerpt(
        samples, part.first_sample + skipped, part.first_sample + reader.position, notices, shortened, silence
    )


def find_speech(source: ClipSource, part: Part, sound: Excerpt) -> Excerpt | None:
    """The part's `sound` without what comes before and after the speech, or None if there is too little of that."""
    onset = speech_start(sound.samples)
    start = _speech_after(source, sound) if onset is None else sound.start + onset
    if start is None:
        return None
    speech = sound
    if start - sound.start > _NOISE_SAMPLES:
        # Read again, since the noise has used up some of the 30 seconds, and swayed what counts as silence.
        start -= _NOISY_MARGIN_SAMPLES
        rest = None if part.end_sample is None else (part.end_sample - start) / SAMPLE_RATE
        try:
            speech = find_sound(source, Part(start / SAMPLE_RATE, rest))
        except InvalidRequest:
            return None
        silence = sound.start - part.first_sample + speech.silence
        speech = replace(speech, silence=silence, noise=start - sound.start)

    end = speech_end(speech.samples)
    if end is None or len(speech.samples) - end <= _NOISE_SAMPLES:
        return speech
    samples = speech.samples[: max(end + _NOISY_MARGIN_SAMPLES, _MIN_SAMPLES)]
    shortened = _speech_after(source, speech) is not None
    noise = speech.noise + len(speech.samples) - len(samples)
    return replace(speech, samples=samples, shortened=shortened, noise=noise)


def voice_in_both_channels(samples: Samples) -> tuple[Samples, tuple[str, ...]]:
    """[n, channels] as stereo. Balanced stereo stays as it is; otherwise the channel with the voice goes to both."""
    channels = samples.shape[1]
    if channels == 1:
        return samples.repeat(2, axis=1), ()
    power = np.mean(energy.channel_levels(samples) ** 2, axis=0)
    if channels == 2:
        # Channels of opposite polarity would cancel for a listener in mono.
        mixed_power = np.mean(energy.levels(samples[:, :1] + samples[:, 1:]) ** 2)
        if power.min() > power.max() / 10 and mixed_power > power.max() / 2:
            return samples.copy(), ()
    # Surround mixes put speech in the centre, often under louder music.
    surround = channels >= 5 and power[_CENTRE_CHANNEL] > power.max() / 30
    voice = _CENTRE_CHANNEL if surround else int(power.argmax())
    notice = f"Took the voice from channel {voice + 1} of the clip's {channels}."
    return samples[:, voice : voice + 1].repeat(2, axis=1), (notice,)


def _from_first_sound(samples: Samples, reader: SampleReader, part: Part) -> tuple[Samples, energy.Levels]:
    """`samples` and more, from just before the first sound to a little over the longest excerpt, and their levels."""
    if len(samples) < _MIN_SAMPLES:
        raise _too_short(len(samples), part)
    while True:
        level = energy.levels(samples)
        span = energy.sound_span(level)
        # A cough, and then nothing for a long while, is not where the speech begins.
        false_start = not reader.ended and len(span) < _MIN_SAMPLES and span.stop < len(samples) // 2
        if false_start or energy.is_silent(samples, level):
            if reader.ended or reader.position >= _MAX_SEARCH_SAMPLES:
                extent = "" if reader.ended else f" for its first {MAX_SEARCH_SECONDS // 60} minutes"
                raise part.refusal(f"is silent{extent}", f"Check the microphone. {CURE}")
            start = len(samples) - SAMPLE_RATE
        else:
            start = max(0, span.start - _HEAD_SAMPLES)
            if reader.ended or len(samples) - start > _MAX_SAMPLES:
                return samples[start:], level[start // WINDOW :]
        samples = np.concatenate([samples[start:], reader.read(_MAX_SAMPLES + SAMPLE_RATE - len(samples) + start)])


def _sound_remains(samples: Samples, reader: SampleReader, threshold: float) -> bool:
    """Whether there is sound in `samples` or after them. Past the end of the search, assume so."""
    while not energy.sound_span(energy.levels(samples), threshold):
        if reader.ended or reader.position >= _MAX_SEARCH_SAMPLES:
            return not reader.ended
        samples = reader.read(2 * SAMPLE_RATE)
    return True


def _speech_after(source: ClipSource, excerpt: Excerpt) -> int | None:
    """Where speech begins in the sound that a shortened excerpt leaves out. Damage there only ends the search."""
    if not excerpt.shortened:
        return None
    start = excerpt.end - SAMPLE_RATE
    with suppress(InvalidRequest), open_reader(source, start, start + _MAX_SEARCH_SAMPLES) as reader:
        samples = reader.read(SAMPLE_RATE)
        while not reader.ended:
            # With an overlap, for a first word that lies across two reads.
            samples = np.concatenate([samples[-2 * SAMPLE_RATE :], reader.read(_MAX_SAMPLES)])
            if (onset := speech_start(voice_in_both_channels(samples)[0], twice=False)) is not None:
                return start + reader.position - len(samples) + onset
    return None


def _too_short(count: int, part: Part) -> InvalidRequest:
    seconds = count * 100 // SAMPLE_RATE / 100
    return part.refusal(f"is too short: {seconds} s of sound, under the {MIN_SECONDS} s needed")
