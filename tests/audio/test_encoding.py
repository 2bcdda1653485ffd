import io
import os
import sys
import tempfile
import tracemalloc
import wave

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.audio import FILE_FORMATS, FORMATS, AudioFile, Encoder, Resampler, Tags, encode, format_for_path, resample
from nano_tts.audio.output.pcm import WavWriter
from nano_tts.errors import InvalidRequest, NanoTTSError
from tests.audio.ffmpeg import needs_ffmpeg, probed
from tests.audio.full_disk import fill_disk_after, hold_open
from tests.audio.signals import RATE, decoded, noise, pitch, rms, stereo, tone

FRAME = 3840
# The last 30 ms differ, as the end of a last word would.
SOUND = stereo(np.concatenate([tone(0.97, 440), tone(0.0301, 1500)]))
WITH_HEADERS = [name for name in FORMATS if name not in ("pcm", "mulaw", "alaw")]


def streamed(samples, format, chunk=FRAME, **options):
    encoder = Encoder(format, **options)
    return [*(encoder.encode(samples[at : at + chunk]) for at in range(0, len(samples), chunk)), encoder.finish()]


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("sample_rate", "channels"), [(48_000, 2), (24_000, 1), (8_000, 1)])
@pytest.mark.parametrize("format", WITH_HEADERS)
def test_the_sound_survives_to_its_very_end(format, sample_rate, channels, whole):
    options = {"sample_rate": sample_rate, "channels": channels}
    samples, rate = decoded(encode(SOUND, format, **options) if whole else b"".join(streamed(SOUND, format, **options)))
    assert (rate, samples.shape[1]) == (RATE if format == "opus" else sample_rate, channels)
    padding = 2304 if format in ("mp3", "aac") else 1
    assert -1 <= len(samples) - len(SOUND) * rate / RATE <= padding * rate / sample_rate
    assert pitch(samples[:, 0], rate) == pytest.approx(440, abs=2)
    ending = np.abs(np.convolve(samples[:, 0], np.exp(2j * np.pi * 1500 * np.arange(rate * 3 // 100) / rate))).max()
    assert ending / (rate * 0.03) == pytest.approx(0.15, rel=0.15)


@pytest.mark.parametrize("format", ["mp3", "opus", "aac"])
def test_every_listed_rate_can_be_written(format):
    for sample_rate in FORMATS[format].sample_rates:
        for channels in (1, 2):
            samples, rate = decoded(encode(SOUND[: RATE // 2], format, sample_rate=sample_rate, channels=channels))
            assert pitch(samples[:, 0], rate) == pytest.approx(440, abs=3)


@pytest.mark.parametrize("format", FORMATS)
def test_bytes_keep_up_with_the_sound(format):
    chunks = streamed(SOUND, format, sample_rate=RATE)
    assert all(chunks[:-2])
    if format in WITH_HEADERS:
        assert len(decoded(b"".join(chunks[:3]))[0]) > 2 * FRAME


@pytest.mark.parametrize("length", [0, 1, 1153])
@pytest.mark.parametrize("format", FORMATS)
def test_next_to_nothing_can_be_encoded(format, length):
    assert len(encode(SOUND[:length], format)) <= len(encode(SOUND, format))
    assert len(b"".join(streamed(SOUND[:length], format, sample_rate=24_000))) <= len(encode(SOUND, format))


def test_pcm_is_s16le_with_no_delay_and_does_not_wrap():
    samples = np.array([[0.5, -0.25], [1.5, -1.5], [np.nan, np.inf]], np.float32)
    assert np.frombuffer(Encoder("pcm").encode(samples), "<i2").tolist() == [16384, -8192, 32767, -32768, 0, 32767]
    assert np.frombuffer(Encoder("pcm", channels=1).encode(samples[:1]), "<i2").tolist() == [4096]
    assert Encoder("wav").encode(samples)[44:] == encode(samples, "pcm")


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "opus"])
def test_whole_files_state_their_true_length(format, tmp_path):
    with AudioFile(tmp_path / f"take.{format}") as file:
        file.write(SOUND[:1000])
        file.write(SOUND[1000:])
    assert soundfile.info(tmp_path / f"take.{format}").frames == len(SOUND)
    assert soundfile.info(io.BytesIO(encode(SOUND, format))).frames == len(SOUND)


def test_a_wav_header_is_exact():
    content = encode(SOUND, "wav", sample_rate=16_000, channels=1)
    assert int.from_bytes(content[4:8], "little") == len(content) - 8
    with wave.open(io.BytesIO(content)) as file:
        assert file.getparams()[:4] == (1, 2, 16_000, (len(content) - 44) // 2)


def lengths(path):
    """In frames, by libsndfile and by FFmpeg."""
    return {soundfile.info(path).frames, probed(path)["streams"][0]["duration_ts"]}


@needs_ffmpeg
@pytest.mark.parametrize(("frames", "format"), [(600_000, "WAV"), (600_001, "RF64"), (900_000, "RF64")])
def test_a_wav_becomes_rf64_only_when_it_must_and_keeps_every_sample(frames, format, tmp_path):
    pcm = np.random.default_rng(0).integers(-(2**15), 2**15, (frames, 2), np.int16)
    with (path := tmp_path / "take.wav").open("x+b") as file:
        writer = WavWriter(file, RATE, 2, max_riff_bytes=44 + 4 * 600_000)
        for block in np.array_split(pcm, 9):
            writer.write(block)
        writer.close()
    assert (soundfile.info(path).format, lengths(path)) == (format, {frames})
    np.testing.assert_array_equal(soundfile.read(path, dtype="int16")[0], pcm)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("frames", "format"), [(2**30 - 10, "WAV"), pytest.param(2**30 + 1000, "RF64", marks=pytest.mark.slow)]
)
def test_a_wav_has_its_true_length_on_either_side_of_4_gib(frames, format, tmp_path):
    """The silence between its ends is a hole in the file, until it is moved along."""
    ends = np.arange(4000, dtype=np.int16).reshape(-1, 2)
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        writer = WavWriter(file, RATE, 2)
        writer.write(ends)
        file.seek(4 * (frames - 2 * len(ends)), os.SEEK_CUR)
        writer.write(ends)
        writer.close()
        file.flush()
        assert (soundfile.info(file.name).format, lengths(file.name)) == (format, {frames})
        for start in (0, frames - len(ends)):
            np.testing.assert_array_equal(soundfile.read(file.name, len(ends), start, dtype="int16")[0], ends)


@settings(max_examples=25)
@given(chunk=st.integers(50, 20_000), rate=st.sampled_from([8_000, 22_050, 24_000, 44_100, 48_000, 96_000]))
def test_chunked_resampling_leaves_no_joins(chunk, rate):
    resampler = Resampler(RATE, rate, 2)
    parts = [resampler.process(SOUND[at : at + chunk]) for at in range(0, len(SOUND), chunk)]
    assert np.allclose(np.concatenate([*parts, resampler.finish()]), resample(SOUND, RATE, rate), atol=1e-6)
    assert b"".join(streamed(SOUND, "pcm", chunk, sample_rate=rate)) == encode(SOUND, "pcm", sample_rate=rate)


def test_lowering_the_rate_does_not_alias():
    assert rms(decoded(encode(stereo(tone(1, 15_000)), "wav", sample_rate=24_000))[0][500:-500]) < 1e-4


@pytest.mark.parametrize(
    ("format", "options", "param"),
    [
        ("opus", {"sample_rate": 44_100}, "sample_rate"),
        ("mp3", {"sample_rate": 96_000}, "sample_rate"),
        ("pcm", {"sample_rate": 0}, "sample_rate"),
        ("wav", {"channels": 3}, "channels"),
        ("wma", {}, "response_format"),
    ],
)
def test_what_a_format_cannot_carry_is_refused_up_front(format, options, param):
    with pytest.raises(InvalidRequest) as raised:
        Encoder(format, **options)
    assert raised.value.param == param


def test_the_extension_picks_the_format():
    assert [format_for_path(f"a.b{spec.extension.upper()}") for spec in FILE_FORMATS.values()] == list(FILE_FORMATS)
    with pytest.raises(InvalidRequest, match=r"take\.txt.*\.wav"):
        AudioFile("take.txt")


def write_take(path, seconds=10, error=None):
    with AudioFile(path) as file:
        for _ in range(seconds):
            file.write(stereo(noise(1, 0.1)))
        if error:
            raise error


@pytest.mark.parametrize("error", [KeyboardInterrupt(), FileNotFoundError("the caller's own")])
def test_a_failed_take_leaves_the_old_file_and_its_own_error(error, tmp_path):
    (path := tmp_path / "take.mp3").write_bytes(b"old")
    with pytest.raises(type(error)):
        write_take(path, 1, error)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("format", FILE_FORMATS)
def test_a_full_disk_leaves_the_old_file(format, tmp_path, monkeypatch, capfd):
    (path := tmp_path / f"take.{format}").write_bytes(b"old")
    fill_disk_after(monkeypatch, 20_000)
    with pytest.raises(NanoTTSError, match="disk is full"):
        write_take(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    assert capfd.readouterr().err == ""


def test_a_bad_destination_is_reported_before_any_work(tmp_path):
    with pytest.raises(InvalidRequest, match="missing does not exist"):
        write_take(tmp_path / "missing" / "take.wav", 0, AssertionError())
    (tmp_path / "folder.wav").mkdir()
    with pytest.raises(InvalidRequest, match="Cannot write"):
        write_take(tmp_path / "folder.wav", 0, AssertionError())


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links and POSIX permissions")
def test_replacing_keeps_links_and_permissions(tmp_path):
    (target := tmp_path / "take.wav").touch(0o600)
    (link := tmp_path / "latest.wav").symlink_to(target)
    write_take(link, 1)
    assert link.is_symlink()
    assert (soundfile.info(target).frames, os.stat(target).st_mode & 0o777) == (RATE, 0o600)


@pytest.mark.parametrize("format", FILE_FORMATS)
def test_a_device_is_written_to_and_not_replaced(format):
    with AudioFile(os.devnull, format, tags=Tags("Nothing")) as file:
        file.write(SOUND)
    assert (file.output.notices, os.path.isfile(os.devnull)) == ([], False)


def test_a_file_that_is_open_in_a_player_is_left_and_the_take_gets_a_free_name(tmp_path, monkeypatch):
    for name in ("take.wav", "take-2.wav"):
        (tmp_path / name).write_bytes(b"old")
    hold_open(monkeypatch, "take.wav")
    with AudioFile(tmp_path / "take.wav") as file:
        file.write(SOUND)
    assert file.output.path == tmp_path / "take-3.wav"
    assert f"may be open in another program. The new file is {file.output.path}." in file.output.notices[0]
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == [b"old", encode(SOUND, "wav"), b"old"]


def test_a_long_take_is_not_held_in_memory(tmp_path):
    tracemalloc.start()
    try:
        write_take(tmp_path / "take.wav", 60)
        assert tracemalloc.get_traced_memory()[1] < (tmp_path / "take.wav").stat().st_size / 3
    finally:
        tracemalloc.stop()
