"""Every kind of file is read by its content, and a hostile one costs little and opens nothing."""

import io
import socket
import struct
import subprocess
import sys
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.audio import read_clip
from nano_tts.errors import InvalidRequest
from tests.audio.signals import RATE, likeness, media_file, pitch, rms, sound_file, speech, stereo, tone

WORDS = speech()[: 3 * RATE]
FILES = {
    **{
        subtype: lambda subtype=subtype: sound_file(WORDS, subtype=subtype)
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "IMA_ADPCM")
    },
    "flac": lambda: sound_file(WORDS, format="FLAC"),
    "aiff": lambda: sound_file(WORDS, format="AIFF"),
    "caf": lambda: sound_file(WORDS, format="CAF"),
    "rf64": lambda: sound_file(WORDS, format="RF64"),
    "vorbis": lambda: sound_file(WORDS, format="OGG", subtype="VORBIS"),
    "opus": lambda: media_file("ogg", "libopus", WORDS),
    "mp3": lambda: media_file("mp3", "libmp3lame", WORDS),
    "adts": lambda: media_file("adts", "aac", WORDS),
    "m4a": lambda: media_file("ipod", "aac", WORDS),
    "alac": lambda: media_file("ipod", "alac", WORDS),
    "camera": lambda: media_file("mov", "pcm_s16le", WORDS, video=True),
    "chrome": lambda: media_file("webm", "libopus", WORDS, options={"live": "1"}),
    "safari": lambda: media_file("mp4", "aac", WORDS, options={"movflags": "empty_moov", "frag_duration": "500000"}),
    "phone video": lambda: media_file("mp4", "aac", WORDS, video=True),
    "transport stream": lambda: media_file("mpegts", "aac", WORDS, video=True),
}


@cache
def file_of(kind):
    return FILES[kind]()


def refusal(source, **options):
    with pytest.raises(InvalidRequest) as raised:
        read_clip(source, **options)
    assert raised.value.param == "ref_audio"
    return raised.value.message


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_is_read_under_a_wrong_extension(kind, tmp_path):
    path = tmp_path / "我的 clip.m3u8"
    path.write_bytes(file_of(kind))
    samples = read_clip(path).samples
    assert samples.dtype == np.float32
    assert np.array_equal(samples[:, 0], samples[:, 1])
    assert likeness(samples[:, 0], WORDS) > 0.95
    assert np.array_equal(read_clip(file_of(kind)).samples, samples)


def wav(samples, subtype, endian):
    file = io.BytesIO()
    soundfile.write(file, samples, 44_100, subtype, endian, "WAV")
    return file.getvalue()


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("samples", [WORDS, stereo(WORDS, WORDS[::-1])], ids=["mono", "stereo"])
def test_a_big_endian_wav_gives_the_same_samples_as_an_ordinary_one(samples, subtype):
    big, little = (wav(samples, subtype, endian) for endian in ("BIG", "LITTLE"))
    assert big.startswith(b"RIFX")
    assert np.array_equal(read_clip(big, clean=False).samples, read_clip(little, clean=False).samples)


@pytest.mark.parametrize("subtype", ["ULAW", "IMA_ADPCM", "GSM610", "NMS_ADPCM_16"])
def test_a_compressed_big_endian_wav_is_refused_by_name(subtype):
    assert "big-endian WAV (RIFX)" in refusal(wav(WORDS, subtype, "BIG"))


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
def test_a_wav_whose_header_has_no_size_is_read_to_its_end(size):
    content = bytearray(file_of("PCM_16"))
    content[4:8] = content[40:44] = struct.pack("<I", size)
    assert len(read_clip(bytes(content), clean=False).samples) == len(WORDS)


@pytest.mark.parametrize("rate", [8_000, 11_025, 22_050, 44_100, 96_000, 192_000])
def test_any_rate_keeps_its_pitch_and_length(rate):
    samples = read_clip(sound_file(tone(2, 440, rate), rate), clean=False).samples
    assert samples.shape == (2 * RATE, 2)
    assert pitch(samples[:, 0]) == 440


def test_ultrasound_does_not_fold_into_the_voice():
    content = sound_file(tone(1, 45_000, 192_000), 192_000, subtype="FLOAT")
    assert rms(read_clip(content, clean=False).samples[2000:-2000]) < 1e-5


def test_tags_in_a_legacy_encoding_are_ignored():
    content = media_file("wav", "pcm_s16le", WORDS, metadata={"title": "XXXX"}).replace(b"XXXX", "录音".encode("gbk"))
    assert len(read_clip(content, clean=False).samples) == len(WORDS)


@pytest.mark.parametrize("kind", ["mp3", "flac", "adts"])
def test_a_large_leading_tag_is_skipped(kind):
    assert likeness(read_clip(id3_tag(bytes(3_000_000)) + file_of(kind)).samples[:, 0], WORDS) > 0.95


@pytest.mark.parametrize("kind", ["mp3", "adts"])
def test_tagged_files_joined_end_to_end_are_read_through(kind):
    samples = read_clip((id3_tag(bytes(500)) + file_of(kind)) * 2, clean=False).samples
    assert len(samples) == pytest.approx(2 * len(WORDS), rel=0.03)


@pytest.mark.parametrize("kind", ["PCM_24", "flac", "mp3", "adts", "opus", "chrome", "safari"])
def test_a_cut_off_recording_is_read_up_to_the_cut(kind):
    content = file_of(kind)
    assert 1.5 * RATE < len(read_clip(content[: len(content) * 4 // 5], clean=False).samples) < len(WORDS)


def test_joined_recordings_may_change_rate():
    content = b"".join(media_file("adts", "aac", tone(1, 440, rate), rate) for rate in (44_100, 16_000))
    samples = read_clip(content, clean=False).samples[:, 0]
    assert pitch(samples[: RATE // 2]) == pitch(samples[-RATE // 2 :]) == 440


def test_untouched_stereo_is_sample_exact():
    content = sound_file(stereo(WORDS + 0.1, np.zeros_like(WORDS)), subtype="FLOAT")
    clip = read_clip(content, clean=False)
    assert np.array_equal(clip.samples, stereo(WORDS + 0.1, np.zeros_like(WORDS)))
    assert (clip.notices, clip.shortened) == ((), False)


def test_the_golden_reference_is_sample_exact(shared_model):
    path = shared_model / "golden" / "reference.wav"
    assert np.array_equal(read_clip(path, clean=False).samples, soundfile.read(path, dtype="float32")[0])


def test_untouched_clips_have_limits_of_their_own():
    assert len(read_clip(sound_file(tone(0.08)), clean=False).samples) == 3840
    assert "80 ms" in refusal(sound_file(tone(0.079)), clean=False)
    assert "clean_reference" in refusal(sound_file(tone(60.1, rate=8000), 8000), clean=False)


@pytest.mark.parametrize("clean", [True, False])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: sound_file(tone(0)), "empty"),
        (lambda: b"Just some words.\n" * 500, "not audio"),
        (lambda: b"\x89PNG\r\n\x1a\n" + bytes(500), "not audio"),
        (lambda: np.random.default_rng(0).bytes(100_000), "not audio"),
        (lambda: file_of("m4a")[:5000], "not audio"),
        (lambda: media_file("mp4", None, video=True), "video with no sound"),
        (lambda: sound_file(np.append(WORDS, np.nan), subtype="FLOAT"), "NaN"),
        (lambda: sound_file(np.append(WORDS, np.inf), 44_100, subtype="FLOAT"), "infinity"),
        (lambda: sound_file(WORDS, rate=1), "at 1 Hz"),
        (lambda: sound_file(np.zeros((RATE, 40))), "40 channel"),
        (lambda: Path("missing.wav"), "no file at"),
        (lambda: Path(__file__).parent, "no file at"),
        (lambda: "nul\0.wav", "no file at"),
        (lambda: "x" * 5000, "x" * 100),
        (lambda: WORDS, "not ndarray"),
    ],
)
def test_the_error_names_the_cause(make, cause, clean):
    assert cause in refusal(make(), clean=clean)


@pytest.mark.parametrize(
    "template",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{}'\n",
    ],
)
def test_nothing_that_a_clip_names_is_opened(template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("private.mp3").write_bytes(file_of("mp3"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        for target in ("private.mp3", tmp_path / "private.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"):
            Path("list.m3u8").write_text(template.format(target))
            assert "not audio" in refusal("list.m3u8")
            assert "not audio" in refusal(template.format(target).encode())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def box(kind, content):
    return struct.pack(">I", len(content) + 8) + kind + content


def id3_tag(frames):
    return b"ID3\3\0\0" + bytes(len(frames) >> shift & 0x7F for shift in (21, 14, 7, 0)) + frames


@cache
def inflating():
    """The size that it inflates to, 300 MB, and then 1 MB of zlib."""
    packer = zlib.compressobj(1)
    return struct.pack(">I", 300 << 20) + b"".join(packer.compress(bytes(1 << 20)) for _ in range(300)) + packer.flush()


def mp4_with_millions_of_packets():
    content = bytearray(file_of("m4a"))
    for table, offset, value in [(b"stsz", 8, 1), (b"stsz", 12, 10**7), (b"stts", 12, 10**7), (b"stsc", 16, 10**7)]:
        struct.pack_into(">I", content, content.rindex(table) + offset, value)
    return content


def mp4_with_an_inflating_header():
    return box(b"ftyp", b"qt  \0\0\0\0") + box(b"moov", box(b"cmov", box(b"dcom", b"zlib") + box(b"cmvd", inflating())))


def wav_with_an_inflating_tag():
    tag = id3_tag(b"TIT2" + struct.pack(">IH", len(inflating()), 0x80) + inflating())
    return file_of("PCM_16") + b"id3 " + struct.pack("<I", len(tag)) + tag


MEASURE_PEAK = """
import contextlib, pathlib, sys
from nano_tts.audio import read_clip
from nano_tts.errors import InvalidRequest
for path in sys.argv[1:]:
    with contextlib.suppress(InvalidRequest):
        read_clip(path)
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_small_files_that_claim_to_be_huge_and_huge_files_take_little_memory(tmp_path):
    for make in (mp4_with_millions_of_packets, mp4_with_an_inflating_header, wav_with_an_inflating_tag):
        (tmp_path / make.__name__).write_bytes(make())
    with (tmp_path / "hours.wav").open("wb") as file:
        file.write(file_of("PCM_16")[:40] + bytes(4) + file_of("PCM_16")[44:] * 12)
        file.truncate(2_000_000_000)
    command = [sys.executable, "-c", MEASURE_PEAK, *tmp_path.iterdir()]
    peak_kilobytes = int(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert peak_kilobytes < 220_000


def test_endless_silence_is_not_decoded_to_its_end():
    assert "silent for its first 5 minutes" in refusal(sound_file(np.zeros(8000 * 900, np.int16), 8000, "FLAC"))


@pytest.mark.slow
@settings(max_examples=120)
@given(
    kind=st.sampled_from(["PCM_16", "FLOAT", "flac", "mp3", "m4a", "opus", "chrome", "safari", "aiff", "caf"]),
    damage=st.lists(st.tuples(st.integers(-900, 300), st.integers(0, 255)), min_size=1, max_size=6),
)
def test_a_damaged_file_gives_a_clip_or_our_error(kind, damage):
    content = bytearray(file_of(kind))
    for position, byte in damage:
        content[position] = byte
    try:
        samples = read_clip(bytes(content)).samples
    except InvalidRequest:
        return
    assert RATE <= len(samples) <= 30 * RATE
    assert 0 < np.abs(samples).max() <= 1
