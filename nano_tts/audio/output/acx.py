"""ACX's published requirements for a chapter's file, and an MP3's figures against them, once it is decoded."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from nano_tts.errors import InvalidRequest

FORMAT, SAMPLE_RATE, BITRATE = "mp3", 44_100, 192_000
_MAX_SECONDS = 120 * 60
_WINDOWS_PER_SECOND = 100
_FLOOR_WINDOWS = 50  # The noise floor is the RMS of the quietest half second.
_SOUND_DB = -55.0
_MP3_FRAME_SAMPLES = 1152


@dataclass(frozen=True)
class Figures:
    """Levels are in dBFS. `bitrate` is that of its smallest frame, and the head and the tail are its room tone."""

    seconds: float
    sample_rate: int
    channels: int
    bitrate: int
    rms_db: float
    peak_db: float
    noise_floor_db: float
    head_seconds: float
    tail_seconds: float

    @property
    def faults(self) -> list[str]:
        """Why ACX would refuse the file, each with its cure."""
        checks = {
            "It lasts over 120 minutes. Divide the chapter with a heading.": self.seconds <= _MAX_SECONDS,
            "Its RMS is under -23 dB. It has too little speech for its pauses.": self.rms_db >= -23,
            "Its RMS is over -18 dB. Lower --loudness.": self.rms_db <= -18,
            "A peak is over -3 dB. Lower --loudness.": self.peak_db < -3,
            "Its noise floor is not between -90 and -60 dB.": -90 < self.noise_floor_db < -60,
            "It has over 5 s of room tone at one end. Shorten that pause.": (
                max(self.head_seconds, self.tail_seconds) <= 5
            ),
        }
        return [fault for fault, is_met in checks.items() if not is_met]


def check_encoding(format: str, sample_rate: int, bitrate: int) -> None:
    for param, given, is_met, wanted in (
        ("format", format, format == FORMAT, "MP3"),
        ("sample_rate", sample_rate, sample_rate == SAMPLE_RATE, f"at {SAMPLE_RATE} Hz"),
        ("bitrate", bitrate, bitrate >= BITRATE, f"of {BITRATE} bits a second or more"),
    ):
        if not is_met:
            raise InvalidRequest(
                f"Mastered files are {wanted}, not {given}. Change that, or drop --master.", param=param
            )


def measure(path: Path) -> Figures:
    import av

    powers, peak, count, sizes = [], 0.0, 0, set()
    with path.open("rb") as file, av.open(file, "r", format="mp3") as container:
        stream = container.streams.audio[0]
        rate, channels, window = stream.rate, stream.channels, stream.rate // _WINDOWS_PER_SECOND
        seconds = av.AudioResampler("fltp", frame_size=window * _WINDOWS_PER_SECOND)
        for packet in container.demux(stream):
            sizes.add(packet.size)
            frames = chain(packet.decode(), () if packet.size else [None])  # The last is empty, and flushes.
            for second in chain.from_iterable(map(seconds.resample, frames)):
                squares = np.square(second.to_ndarray(), dtype=np.float64)
                whole = second.samples // window
                powers.append(squares[:, : whole * window].reshape(channels, whole, window).mean(axis=(0, 2)))
                peak, count = max(peak, squares.max()), count + second.samples
    power = np.concatenate(powers)
    sounding = np.flatnonzero(power > 10 ** (_SOUND_DB / 10))
    head, tail = (sounding[0], len(power) - sounding[-1] - 1) if len(sounding) else (len(power), 0)
    floor = np.convolve(power, np.full(_FLOOR_WINDOWS, 1 / _FLOOR_WINDOWS), "valid").min()
    bitrate = round(min(sizes - {0}) * 8 * rate // _MP3_FRAME_SAMPLES, -3)
    ends = (int(head) / _WINDOWS_PER_SECOND, int(tail) / _WINDOWS_PER_SECOND)
    return Figures(count / rate, rate, channels, bitrate, _db(power.mean()), _db(peak), _db(floor), *ends)


def _db(power: float) -> float:
    return float(10 * np.log10(max(power, 1e-20)))
