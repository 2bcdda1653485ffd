"""`NanoTTS` as a Python program uses it, on the MOSS engine."""

import asyncio
import gc
import itertools
import logging
import math
import os
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import torch

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS, Overloaded, SynthesisFailed
from nano_tts.audio import encode
from nano_tts.engines.moss import longest_seconds
from nano_tts.listening import transcribe
from tests import backends
from tests.audio import signals
from tests.backends import noise
from tests.checkpoints import write_checkpoint
from tests.live import wait_until

FRAME = 3840
SHORT = {"voice": "Linda", "seed": 1, "max_new_frames": 6}
LONG_TEXT = "Hello there. " + "This is one sentence, and here is another one that would be spoken with a voice. " * 9


@pytest.fixture(scope="module")
def tts(tiny):
    with NanoTTS(**tiny, device="cpu", threads=1) as engine:
        yield engine


def joined(chunks):
    return np.concatenate([chunk.samples for chunk in chunks])


def test_a_take_has_its_samples_codes_and_seed_and_can_be_saved(tts, tmp_path):
    speech = tts.synthesize("Hello.", **SHORT, nq=8)
    assert (speech.samples.shape, speech.samples.dtype, speech.sample_rate) == ((6 * FRAME, 2), np.float32, 48_000)
    assert (speech.codes.shape, speech.seed, speech.truncated) == ((6, 8), 1, True)
    assert "cut off" in speech.notices[0]
    speech.save(tmp_path / "take.flac")
    np.testing.assert_allclose(soundfile.read(tmp_path / "take.flac")[0], speech.samples, atol=1e-4)


def test_an_unseeded_take_reports_a_seed_that_repeats_it(tts):
    first, second = (tts.synthesize("Hello.", voice="Linda", max_new_frames=6) for _ in range(2))
    assert first.seed != second.seed
    np.testing.assert_array_equal(tts.synthesize("Hello.", **SHORT | {"seed": first.seed}).samples, first.samples)


@pytest.mark.parametrize(
    "change",
    [
        {"voice": "John"},
        {"ref_audio": encode(noise(1.5), "wav")},
        {"mode": "continuation"},
        {"seed": 2},
        {"do_sample": False},
        {"audio_temperature": 1.5},
        {"audio_top_k": 3},
        {"audio_top_p": 0.5},
        {"audio_repetition_penalty": 3.0},
        {"text_temperature": 100.0},
        {"pronunciations": {"hello": "goodbye"}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_option_reaches_the_model(tts, change):
    options = SHORT | {"max_new_frames": 30}
    assert not np.array_equal(
        tts.synthesize("Hello.", **options | change).codes, tts.synthesize("Hello.", **options).codes
    )


@pytest.mark.parametrize("change", [{"text_top_k": 1}, {"text_top_p": 0.1}])
def test_narrowing_the_stop_choice_undoes_its_temperature(tts, change):
    options = SHORT | {"max_new_frames": 30, "text_temperature": 100.0}
    assert (
        len(tts.synthesize("Hello.", **options | change).codes) == 30 > len(tts.synthesize("Hello.", **options).codes)
    )


def test_a_clip_wins_over_a_voice_and_a_transcript_is_unused_in_cloning(tts):
    options = SHORT | {"ref_audio": encode(noise(1.5), "wav")}
    other = tts.synthesize("Hello.", **options | {"voice": "no such voice", "ref_text": "Some words."})
    np.testing.assert_array_equal(other.samples, tts.synthesize("Hello.", **options).samples)


@pytest.mark.slow
def test_continuation_transcribes_a_clip_that_has_no_transcript_or_was_shortened(tts, monkeypatch, tmp_path):
    def speak(whisper, samples, **options):
        monkeypatch.setenv("NANO_TTS_WHISPER", str(whisper))
        return tts.synthesize("Hello.", **SHORT, mode="continuation", ref_audio=encode(samples, "wav"), **options)

    clip, tiny_whisper, no_whisper = signals.stereo(signals.speech()), "openai/whisper-tiny", tmp_path
    with pytest.raises(ModelUnavailable, match="ref_text"):
        speak(no_whisper, clip)
    assert not any("Whisper" in notice for notice in speak(no_whisper, clip, ref_text="Words.").notices)
    heard = speak(tiny_whisper, clip)
    np.testing.assert_array_equal(speak(no_whisper, clip).samples, heard.samples, "it is transcribed only once")
    monkeypatch.setenv("NANO_TTS_WHISPER", tiny_whisper)
    np.testing.assert_array_equal(speak(tiny_whisper, clip, ref_text=transcribe(clip)).samples, heard.samples)
    long = speak(tiny_whisper, np.resize(clip, (40 * 48_000, 2)), ref_text="All forty seconds.")
    assert any("shortened" in notice and "Whisper" in notice for notice in long.notices)


@pytest.mark.parametrize("speed", [1.0, 1.7])
def test_long_text_streams_in_order_and_sounds_the_same_whole(tiny_stopping, speed):
    options = {"voice": "Linda", "seed": 4, "speed": speed}
    with NanoTTS(**tiny_stopping, device="cpu") as tts:
        chunks, pieces = list(tts.stream(LONG_TEXT, **options)), tts.prepare(LONG_TEXT)
        np.testing.assert_array_equal(tts.synthesize(LONG_TEXT, **options).samples, joined(chunks))
    indices = [chunk.piece_index for chunk in chunks]
    assert indices == sorted(indices)
    assert indices[-1] == len(pieces) - 1 > 2
    pauses = [len(chunk.samples) for chunk in chunks if chunk.is_pause]
    assert pauses == [round(48_000 * seconds / speed) for seconds in [0.24] * (len(pieces) - 1)]


def test_joins_do_not_click_and_later_pieces_follow_a_truncated_one(tts):
    stream = tts.stream("One. [pause 1.5s] Two.", **SHORT)
    chunks = list(stream)
    pause = next(index for index, chunk in enumerate(chunks) if chunk.is_pause)
    assert len(chunks[0].samples) == FRAME
    assert (len(chunks[pause].samples), chunks[pause].samples.any()) == (72_000, False)
    before, after = joined(chunks[:pause]), joined(chunks[pause + 1 :])
    assert len(before) == len(after) == 6 * FRAME
    assert max(np.abs(before[-5:]).max(), np.abs(after[:5]).max()) < 0.1 * before.std()
    assert stream.truncated


@pytest.mark.parametrize(
    "text", ["Hi", "好", "Hi!", "Internationalization", "ありがとうございます", "안녕하세요", "Здравствуйте"]
)
def test_a_short_text_cannot_run_away(tts, text):
    speech = tts.synthesize(text, voice="Linda")
    assert 2 < speech.seconds < 3.5
    assert speech.truncated


def test_the_cap_follows_the_text_and_max_new_tokens_only_lowers_it(tts):
    def frames(text, **options):
        return len(tts.synthesize(text, voice="Linda", **options).codes)

    assert frames("The quick brown fox jumps over the lazy dog.") > 8 / 0.08
    assert longest_seconds("今天天气很好，我们一起去公园散步吧，" * 5) >= 48
    assert frames("Hi", max_new_tokens=4096) == frames("Hi") < frames("Hi", max_new_frames=1500) == 1500
    assert frames("Hi", max_new_tokens=7) == frames("Hi", max_new_tokens=7, max_new_frames=20) == 7


def test_a_long_silence_is_shortened_and_a_much_longer_one_ends_a_piece_unless_its_length_is_given(tmp_path):
    text = "The quick brown fox jumps over the lazy dog."
    with NanoTTS(**write_checkpoint(tmp_path, codec={"loudness": 1e-4})) as tts:
        speech, stream = tts.synthesize(text, voice="Linda"), tts.stream(text, voice="Linda")
        assert (len(speech.codes), len(joined(stream)), speech.truncated) == (100, 10 * FRAME, True)
        assert "fell silent" in speech.notices[0]
        assert tts.synthesize(text, voice="Linda", max_new_frames=120).seconds == 9.6
        # Unstreamed, the later pieces have all their codes before their silence is heard.
        several = "\n\n".join([text] * 3)
        speech = tts.synthesize(several, voice="Linda", seed=1)
        assert len(speech.codes) == 300
        np.testing.assert_array_equal(speech.samples, joined(tts.stream(several, voice="Linda", seed=1)))


def test_speech_that_resumes_after_a_silence_is_kept(tts, tiny):
    def add_a_gap(backend):
        decode = backend.decode

        def with_a_gap(codes):
            ((slot, samples),) = decode(codes).items()
            for frame in samples.reshape(-1, FRAME, 2):
                frame *= not 10 <= next(frames) < 40
            return {slot: samples}

        backend.decode = with_a_gap

    text, frames = "The quick brown fox jumps over the lazy dog.", itertools.count()
    options = {"voice": "Linda", "seed": 1, "max_new_tokens": 60}
    with NanoTTS(**tiny, device="cpu", engine=backends.engine(add_a_gap)) as with_gaps:
        gapped = with_gaps.synthesize(text, **options).samples
    assert len(gapped) == 40 * FRAME
    np.testing.assert_array_equal(gapped[-20 * FRAME :], tts.synthesize(text, **options).samples[-20 * FRAME :])


def test_making_no_sound_is_an_error(tmp_path):
    with NanoTTS(**write_checkpoint(tmp_path, lm={"stop_bias": -30.0})) as tts:
        with pytest.raises(SynthesisFailed, match="no sound"):
            tts.synthesize("Hello. There.", voice="Linda")
        with pytest.raises(SynthesisFailed, match="no sound"):
            next(tts.stream("Hello there. [pause 1s] And again.", voice="Linda"))


@pytest.mark.parametrize(
    "options",
    [
        {"speed": 5},
        {"speed": float("nan")},
        {"seed": -1},
        {"nq": 17},
        {"max_new_frames": 0},
        {"max_new_frames": 1501},
        {"audio_top_p": 0},
        {"audio_temperature": float("inf")},
        {"mode": "sing"},
        {"voice": "Nobody"},
        {"ref_audio": 7},
        {"ref_audio": b"not audio"},
        {"language": "Klingonese"},
        {"temperature": 1},
        {"ref_text": "Words of no clip.", "mode": "continuation"},
        {"ref_text": "ж" * 2000, "mode": "continuation", "voice": "Linda"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_bad_option_is_named(tts, options):
    with pytest.raises(InvalidRequest) as caught:
        tts.stream("Hello.", **options)
    assert caught.value.param == next(iter(options))


@pytest.mark.parametrize("options", [{"engine": "x"}, {"precision": "int4"}, {"threads": 0}, {"engine": "remote"}])
def test_a_bad_argument_is_refused_at_once(options):
    with pytest.raises(InvalidRequest, match=next(iter(options))):
        NanoTTS(**options)


def test_preparing_and_refusing_text_load_no_weights(tts, tiny):
    unloaded = NanoTTS(**tiny)
    assert unloaded.prepare(LONG_TEXT) == [
        chunk.text for chunk in tts.stream(LONG_TEXT, **SHORT | {"max_new_frames": 1}) if chunk.text
    ]
    for text in ("", " ... ", None, b"bytes"):
        with pytest.raises(InvalidRequest):
            unloaded.synthesize(text)
    assert unloaded.status.state == "idle"


def test_text_that_is_still_being_written_sounds_before_the_rest_arrives(tts):
    parts = queue.SimpleQueue()
    stream = tts.stream(iter(parts.get, None), **SHORT)
    parts.put("The first sentence. The sec")
    heard = 0
    while heard < 6 * FRAME:
        heard += len(next(stream).samples)
    parts.put("ond one."), parts.put(None)
    assert {chunk.text for chunk in stream if not chunk.is_pause} == {"The second one."}


def test_an_error_in_the_text_source_reaches_the_reader(tts):
    def text():
        yield "One sentence. And"
        raise ConnectionError("The writer went away.")

    with pytest.raises(ConnectionError):
        list(tts.stream(text(), **SHORT))


def test_many_threads_each_hear_their_own_take(tts):
    def speak(seed):
        return joined(tts.stream("Hello there. And again.", **SHORT | {"seed": seed, "max_new_frames": 20})).tobytes()

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(speak, range(12))) == [speak(seed) for seed in range(12)]


def test_the_async_twin(tts):
    async def words():
        for word in ("Hello ", "there."):
            yield word

    async def main():
        async with tts.astream("Hello there.", **SHORT) as stream:
            assert stream.seed == 1
            whole = [chunk async for chunk in stream]
        assert stream.truncated
        return whole, [chunk async for chunk in tts.astream(words(), **SHORT)]

    whole, written = asyncio.run(main())
    np.testing.assert_array_equal(joined(whole), tts.synthesize("Hello there.", **SHORT).samples)
    np.testing.assert_array_equal(joined(written)[:FRAME], joined(whole)[:FRAME])


def test_closing_or_dropping_a_stream_cancels_its_work(tiny):
    parts = queue.SimpleQueue()
    with NanoTTS(**tiny, max_streams=1, max_queue=1) as tts:
        tts.host.admission.stall_seconds = math.inf
        playing = tts.stream("Hello.", voice="Linda", max_new_frames=1500)
        next(playing)
        waiting = tts.stream(iter(parts.get, None), voice="Linda")
        with pytest.raises(Overloaded):
            tts.stream("Hello.", voice="Linda")
        with ThreadPoolExecutor(1) as pool:
            blocked = pool.submit(list, waiting)
            waiting.close()
            assert blocked.result() == []
        del playing
        gc.collect()
        assert (tts.load.active, tts.load.queued) == (0, 0)
    parts.put(None)


def test_close_ends_every_thread_and_fails_what_was_unfinished(tiny):
    before = set(threading.enumerate())
    with NanoTTS(**tiny) as tts:
        stream = tts.stream(LONG_TEXT, voice="Linda", max_new_frames=1500)
        next(stream)
    with pytest.raises(ModelUnavailable, match="closed"):
        list(stream)
    with pytest.raises(ModelUnavailable, match="closed"):
        tts.synthesize("Hello.")
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_close_wakes_a_reader_that_waits_for_text(tiny):
    parts = queue.SimpleQueue()
    with ThreadPoolExecutor(1) as pool:
        with NanoTTS(**tiny) as tts:
            reading = pool.submit(list, tts.stream(iter(parts.get, None), **SHORT))
        with pytest.raises(ModelUnavailable, match="closed"):
            reading.result(30)
    parts.put(None)


def test_a_closed_stream_takes_no_more_of_its_text(tts):
    parts, before = queue.SimpleQueue(), set(threading.enumerate())
    tts.stream(iter(parts.get, None), **SHORT).close()
    for _ in range(10):
        parts.put("word ")
    wait_until(lambda: set(threading.enumerate()) <= before)
    assert parts.qsize() >= 9


def test_an_interrupted_async_stream_leaves_the_next_its_words(tts):
    async def main():
        parts = asyncio.Queue()

        async def words():
            while part := await parts.get():
                yield part

        async with tts.astream(words(), **SHORT) as interrupted:
            parts.put_nowait("First reply. Sec")
            await anext(interrupted)
        for part in ("Do not ", "cross ", "the ", "road.", ""):
            parts.put_nowait(part)
        return {chunk.text async for chunk in tts.astream(words(), **SHORT)}

    assert asyncio.run(asyncio.wait_for(main(), 60)) == {"Do not cross the road."}


def test_parts_with_no_content_are_skipped_and_others_must_be_text(tts):
    assert {chunk.text for chunk in tts.stream([None, "Hello ", None, "there."], **SHORT)} == {"Hello there."}
    with pytest.raises(InvalidRequest, match="not int"):
        list(tts.stream(["Hello ", 5], **SHORT))


def test_the_hosts_default_dtype_changes_nothing(tts, tiny):
    expected = tts.synthesize("Hello.", **SHORT).samples
    torch.set_default_dtype(torch.float64)
    try:
        with NanoTTS(**tiny, device="cpu") as other:
            np.testing.assert_array_equal(other.synthesize("Hello.", **SHORT).samples, expected)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_is_told_and_a_stream_left_waiting_does_not_hold_up_the_exit(tiny, request):
    script = f"""
import asyncio, os
from nano_tts import ModelUnavailable, NanoTTS
tts = NanoTTS(**{tiny!r}, device="cpu")
tts.warmup()
if not os.fork():
    try:
        tts.synthesize("Hello.", voice="Linda")
    except ModelUnavailable as error:
        print(error, flush=True)
    os._exit(0)
os.wait()

async def never():
    yield await asyncio.Future()

async def main():
    await asyncio.wait([asyncio.ensure_future(anext(tts.astream(never(), voice="Linda")))], timeout=0.3)

asyncio.new_event_loop().run_until_complete(main())
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=request.config.rootpath, capture_output=True, timeout=200
    )
    assert b"after forking" in result.stdout
    assert result.returncode == 0


def test_each_request_logs_one_line_without_its_text(tts, caplog):
    with caplog.at_level(logging.INFO, "nano_tts"):
        tts.synthesize("A secret.", **SHORT)
        tts.stream("A secret.", **SHORT).close()
    done, cancelled = caplog.messages
    assert all(word in done for word in ("truncated", "queue", "prefill", "first sound", "RTF"))
    assert cancelled.startswith("cancelled")
    assert "secret" not in caplog.text
