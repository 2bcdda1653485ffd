"""A take or a stream as bytes."""

import asyncio
import copy
import io
import pickle

import av
import numpy as np
import pytest
import soundfile

from nano_tts import InvalidRequest, Speech

TEXT = "Hello there. [pause 3s] And again."


@pytest.fixture(scope="module")
def noise():
    samples = np.random.default_rng(0).uniform(-0.3, 0.3, (96_000, 2)).astype(np.float32)
    return Speech(samples, seed=0, truncated=False, notices=[], codes=None)


def packet_sizes(content):
    with av.open(io.BytesIO(content)) as file:
        return [packet.size for packet in file.demux(audio=0) if packet.size]


@pytest.mark.parametrize(("format", "encoding"), [("pcm", {"sample_rate": 16_000, "channels": 1}), ("mulaw", {})])
def test_a_stream_gives_the_bytes_of_the_whole_take(tts, format, encoding):
    async def gathered():
        return [block async for block in tts.astream(TEXT, seed=1).encode(format, **encoding)]

    whole = tts.synthesize(TEXT, seed=1).encode(format, **encoding)
    for blocks in (list(tts.stream(TEXT, seed=1).encode(format, **encoding)), asyncio.run(gathered())):
        assert b"".join(blocks) == whole
        assert len(blocks) > 3
        assert all(blocks)


def test_a_streamed_mp3_has_its_bitrate_and_closing_its_blocks_cancels_the_work(tts):
    stream = tts.stream("Hello.", max_new_frames=1500)
    blocks = stream.encode("mp3", bitrate=192_000)
    assert set(packet_sizes(b"".join(next(blocks) for _ in range(5)))) == {192_000 * 1152 // 48_000 // 8}
    blocks.close()
    assert stream.report.outcome == "cancelled"


@pytest.mark.parametrize(
    ("format", "sample_rate", "bitrate"),
    [("mp3", 44_100, 192_000), ("mp3", 8_000, 64_000), ("opus", 48_000, 24_000), ("m4a", 24_000, 32_000)],
)
def test_the_bitrate_is_kept(noise, tmp_path, format, sample_rate, bitrate):
    encoding = {"sample_rate": sample_rate, "channels": 1, "bitrate": bitrate}
    content = noise.save(tmp_path / f"take.{format}", **encoding).read_bytes()
    assert content == noise.encode(format, **encoding)
    sizes = packet_sizes(content)
    assert 8 * sum(sizes) / noise.seconds == pytest.approx(bitrate, rel=0.25)
    assert format != "mp3" or max(sizes) - min(sizes) <= 1, "its rate is constant"


def test_a_speech_can_be_copied_and_pickled_but_not_added(noise):
    for twin in (copy.copy(noise), copy.deepcopy(noise), pickle.loads(pickle.dumps(noise))):
        assert (type(twin), twin.encode("pcm")) == (Speech, noise.encode("pcm"))
    with pytest.raises(TypeError, match="concatenate"):
        noise + noise


def test_an_open_file_gets_true_sizes_and_stays_open(noise, tmp_path):
    noise.save(memory := io.BytesIO(), sample_rate=16_000)
    assert memory.getvalue() == noise.encode("wav", sample_rate=16_000)
    with (tmp_path / "take.flac").open("wb") as file:
        noise.save(file, channels=1)
        assert not file.closed
    info = soundfile.info(tmp_path / "take.flac")
    assert (info.format, info.channels, info.frames) == ("FLAC", 1, 96_000)


@pytest.mark.parametrize(
    ("format", "encoding", "cure"),
    [
        ("mp3", {"bitrate": 192}, "192000"),
        ("mp3", {"bitrate": 192_000, "sample_rate": 24_000}, "160000 bits"),
        ("opus", {"bitrate": "64k"}, "6000 to"),
        ("flac", {"bitrate": 64_000}, "Leave it out"),
        ("wav", {"channels": 3}, "1 or 2"),
        ("wav", {"sample_rate": 16e3}, "whole number"),
        ("wma", {}, "mp3"),
    ],
)
def test_what_a_format_cannot_carry_is_refused_at_once_and_nothing_is_lost(
    tts, noise, tmp_path, format, encoding, cure
):
    stream = tts.stream("Hello.")
    for encode in (noise.encode, stream.encode, tts.astream("Hello.").encode):
        with pytest.raises(InvalidRequest, match=cure):
            encode(format, **encoding)
    with pytest.raises(InvalidRequest, match=cure):
        noise.save(tmp_path / "take", format, **encoding)
    assert not list(tmp_path.iterdir())
    assert stream.join().seconds
