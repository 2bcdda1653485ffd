"""Many rows at once: several listeners, and one long text that nobody is listening to."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from nano_tts.audio import FRAME_SECONDS, SAMPLE_RATE
from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import FRAMES, LONG_SENTENCE, SHORT_FRAMES, SHORT_SENTENCE, Subject
from nano_tts.bench.timing import timed
from nano_tts.options import SpeechOptions
from nano_tts.streaming import SpeechStream
from nano_tts.tts import NanoTTS

# Paragraphs, so that each sentence is a piece of its own.
LONG_TEXT = "\n\n".join([LONG_SENTENCE] * 16)
LONG_REPEATS = 3
# A newcomer gets in only where there is time to spare, and the default number of streams is meant to leave none.
CROWDED_STREAMS = 4
# By then every stream is past its set-up.
SETTLING_SECONDS = 3.0
# The least that the page's player holds before it starts.
PLAYER_BUFFER_SECONDS = 0.08


def listeners(subject: Subject) -> list[Figure]:
    with subject.warm_tts(max_streams=8) as tts, ThreadPoolExecutor(3) as pool:
        return [
            *_streams(subject, tts, 4, "four streams"),
            *_streams(subject, tts, 8, "eight streams"),
            _newcomer(subject, tts, pool),
        ]


def unstreamed(subject: Subject) -> list[Figure]:
    with subject.warm_tts() as tts:
        return [_long_text(subject, tts, "a long text unstreamed")]


def int8(subject: Subject) -> list[Figure]:
    if not subject.on_cpu:
        return []
    with subject.warm_tts(precision="int8") as tts:
        long_text = _long_text(subject, tts, "a long text unstreamed, int8")
    with subject.warm_tts(precision="int8", max_streams=20) as tts:
        sixteen = _streams(subject, tts, 16, "16 int8 streams")
        return [long_text, *sixteen, *_streams(subject, tts, 20, "20 int8 streams", most_repeats=1)]


def crowded(subject: Subject) -> list[Figure]:
    """A newcomer, when `max_streams` long texts are being read as fast as they come."""

    def whole_reply(seed: int) -> float:
        started_at = time.perf_counter()
        tts.synthesize(SHORT_SENTENCE, ref_audio=subject.clip, seed=seed, max_new_frames=SHORT_FRAMES)
        return time.perf_counter() - started_at

    def first_sound(seed: int) -> float:
        return subject.first_sound_seconds(tts, seed=seed, ref_audio=subject.clip)

    figures = []
    with subject.warm_tts(max_streams=CROWDED_STREAMS) as tts, ThreadPoolExecutor(CROWDED_STREAMS) as pool:
        for holders, realtime in (("streams", True), ("whole replies", False)):
            options = SpeechOptions.parse({"ref_audio": subject.clip, "seed": 0, "max_new_frames": FRAMES})
            streams = [tts.start(LONG_TEXT, options, realtime=realtime) for _ in range(CROWDED_STREAMS)]
            listeners = [pool.submit(listen, stream) for stream in streams]
            time.sleep(SETTLING_SECONDS)
            for name, measure in (("first sound", first_sound), ("a short reply", whole_reply)):
                times = [measure(seed) for seed in range(subject.repeats)]
                detail = f"the worst; the median is {statistics.median(times):.2f} s"
                figures.append(Figure(f"{name}, behind {CROWDED_STREAMS} {holders}", max(times), "s", detail))
            for stream in streams:
                stream.close()
            ran_dry = [listener.result()[1] for listener in listeners]
            if realtime:
                figures.append(Figure("of those streams, those that ran dry", sum(ran_dry), "streams"))
    return figures


def listen(stream: SpeechStream) -> tuple[float, bool]:
    """The seconds of sound, and whether a player would have run out of it."""
    seconds, began_at, ran_dry = 0.0, None, False
    for chunk in stream:
        now = time.perf_counter()
        began_at = began_at or now
        ran_dry |= now > began_at + PLAYER_BUFFER_SECONDS + seconds
        seconds += len(chunk.samples) / SAMPLE_RATE
    return seconds, ran_dry


def _long_text(subject: Subject, tts: NanoTTS, name: str) -> Figure:
    def speak(seed: int) -> float:
        started_at = time.perf_counter()
        speech = tts.synthesize(LONG_TEXT, ref_audio=subject.clip, seed=seed, max_new_frames=FRAMES)
        assert speech.codes is not None
        return (time.perf_counter() - started_at) / len(speech.codes)

    return timed(subject, f"one frame, {name}", speak, most_repeats=LONG_REPEATS)


def _streams(subject: Subject, tts: NanoTTS, count: int, name: str, most_repeats: int = LONG_REPEATS) -> list[Figure]:
    dry: list[int] = []

    def play(seed: int) -> tuple[float, bool]:
        return listen(subject.stream(tts, LONG_SENTENCE, seed=seed, frames=FRAMES))

    def together(number: int) -> float:
        started_at = time.perf_counter()
        seconds, ran_dry = zip(*pool.map(play, range(count * number, count * (number + 1))), strict=True)
        dry.extend(ran_dry)
        return float((time.perf_counter() - started_at) * FRAME_SECONDS / sum(seconds))

    with ThreadPoolExecutor(count) as pool:
        frame = timed(subject, f"one frame, {name} at once", together, most_repeats=most_repeats)
    return [frame, Figure(f"of {name}, those that ran dry", sum(dry), "streams", f"of {len(dry)} in all")]


def _newcomer(subject: Subject, tts: NanoTTS, pool: ThreadPoolExecutor) -> Figure:
    def join(seed: int) -> float:
        others = [subject.stream(tts, LONG_SENTENCE, seed=number, frames=FRAMES) for number in range(3)]
        for stream in others:
            next(stream)
        playing = [pool.submit(list, stream) for stream in others]
        # A different moment each time, from when the others have hardly anything buffered to when they are well ahead.
        time.sleep(0.05 + 0.37 * (seed % 5))
        seconds = subject.first_sound_seconds(tts, seed=seed, ref_audio=subject.clip)
        for stream, future in zip(others, playing, strict=True):
            stream.close()
            future.result()
        return seconds

    return timed(subject, "first sound while three others play", join, per_frame=False)
