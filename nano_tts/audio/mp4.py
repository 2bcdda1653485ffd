"""AAC in an MP4 file (.m4a, .m4b), with tags and chapters.

FFmpeg encodes the sound, but its muxer holds an index that grows by 10 MB for each hour. This one keeps four bytes
for each packet, 0.7 MB an hour. The layout is ISO/IEC 14496-12's, with QuickTime's chapter track and iTunes's tags.
"""

import struct
from array import array
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from nano_tts.audio.formats import FFmpegCodec
from nano_tts.audio.tags import ChapterMark, Contents, Tags, utf8
from nano_tts.audio.writers import Pcm, audio_frame

_PACKET_SAMPLES = 1024
_CHUNK_PACKETS = 256
_MS = 1000  # The time scale of the movie and of its chapters.
_SOUND_TRACK, _CHAPTER_TRACK = 1, 2
_IDENTITY = struct.pack(">9I", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
_UNDETERMINED_LANGUAGE = 0x55C4
_MAX_NERO_CHAPTERS = 255


class Mp4Writer:
    """Needs a file that can seek. `contents` is read only at the end. `is_book` labels it an audiobook."""

    def __init__(
        self, file: BinaryIO, codec: FFmpegCodec, sample_rate: int, channels: int, contents: Contents, *, is_book: bool
    ) -> None:
        import av

        self._file, self._contents, self._is_book = file, contents, is_book
        self._sample_rate, self._channels = sample_rate, channels
        self._bit_rate = codec.bit_rate(sample_rate, channels)
        encoder = av.CodecContext.create(codec.encoder, "w")
        assert isinstance(encoder, av.AudioCodecContext)
        encoder.sample_rate, encoder.time_base = sample_rate, Fraction(1, sample_rate)
        encoder.format, encoder.layout = "fltp", "mono" if channels == 1 else "stereo"
        encoder.bit_rate, encoder.options = self._bit_rate, dict(codec.encoder_options)
        encoder.flags |= av.codec.context.Flags.global_header | av.codec.context.Flags.bitexact
        encoder.open()
        self._encoder = encoder
        self._position = self._priming = 0  # In samples.
        self._sizes = array("I")
        self._chunk_offsets = array("Q")
        file.write(_box(b"ftyp", b"M4B " if is_book else b"M4A ", _numbers(0x200), b"M4A mp42isom"))
        self._data_offset = file.tell()
        file.write(struct.pack(">I4sQ", 1, b"mdat", 0))

    def write(self, pcm: Pcm) -> None:
        if len(pcm):
            self._encode(pcm)
            self._position += len(pcm)

    def close(self) -> None:
        if not self._position:  # A track with no packets is one that players refuse.
            self.write(np.zeros((1, self._channels), np.int16))
        self._encode(None)
        duration_ms = -(-self._position * _MS // self._sample_rate)
        marks = self._contents.marks(duration_ms)
        tracks = [self._sound_track(duration_ms, has_chapters=bool(marks))]
        if marks:
            titles = [_title_sample(mark.title) for mark in marks]
            tracks.append(_chapter_track(marks, [len(title) for title in titles], self._file.tell()))
            self._file.writelines(titles)
        data_bytes = self._file.tell() - self._data_offset
        rate_and_volume, next_track = struct.pack(">IH10x", 1 << 16, 1 << 8), struct.pack(">24xI", len(tracks) + 1)
        header = _timed(b"mvhd", _MS, duration_ms, rate_and_volume, _IDENTITY, next_track)
        extras = _box(b"udta", _itunes_tags(self._contents.tags, self._is_book), _nero_chapters(marks))
        self._file.write(_box(b"moov", header, *tracks, extras))
        self._file.seek(self._data_offset + 8)
        self._file.write(struct.pack(">Q", data_bytes))

    def _encode(self, pcm: Pcm | None) -> None:
        """None ends the sound."""
        for packet in self._encoder.encode(
            None if pcm is None else audio_frame(pcm, self._sample_rate, self._position)
        ):
            if not self._sizes:
                self._priming = -(packet.pts or 0)
            if len(self._sizes) % _CHUNK_PACKETS == 0:
                self._chunk_offsets.append(self._file.tell())
            self._sizes.append(packet.size)
            self._file.write(bytes(packet))

    def _sound_track(self, duration_ms: int, *, has_chapters: bool) -> bytes:
        count, samples = len(self._sizes), self._priming + self._position
        last_chunk = (len(self._chunk_offsets), (count - 1) % _CHUNK_PACKETS + 1, 1)
        tables = _sample_tables(
            self._sound_description(),
            durations=[(count - 1, _PACKET_SAMPLES), (1, samples - (count - 1) * _PACKET_SAMPLES)],
            chunks=[(1, _CHUNK_PACKETS, 1), last_chunk] if last_chunk[0] > 1 else [last_chunk],
            sizes=self._sizes,
            offsets=self._chunk_offsets,
        )
        # Each packet overlaps the one before it. Apple's players honour the edit list only if they are told so.
        roll = _box(b"sgpd", _numbers(1 << 24), b"roll", struct.pack(">IIh", 2, 1, -1))
        roll += _box(b"sbgp", _numbers(0), b"roll", _numbers(1, count, 1))
        return _box(
            b"trak",
            _track_header(_SOUND_TRACK, duration_ms),
            _box(b"edts", _table(b"elst", [(duration_ms, self._priming, 1 << 16)])),
            _box(b"tref", _box(b"chap", _numbers(_CHAPTER_TRACK))) if has_chapters else b"",
            _media(b"soun", self._sample_rate, samples, _box(b"smhd", bytes(8)), tables + roll),
        )

    def _sound_description(self) -> bytes:
        def descriptor(tag: int, *parts: bytes) -> bytes:
            return bytes((tag, sum(map(len, parts)))) + b"".join(parts)

        mpeg4_audio = struct.pack(">BB3xII", 0x40, 0x15, self._bit_rate, self._bit_rate)
        decoder = descriptor(4, mpeg4_audio, descriptor(5, self._encoder.extradata or b""))
        stream = descriptor(3, struct.pack(">HB", _SOUND_TRACK, 0), decoder, descriptor(6, b"\x02"))
        # A rate too large for its field is left to the decoder's own settings.
        rate = self._sample_rate if self._sample_rate < 1 << 16 else 0
        layout = struct.pack(">6xH8xHH4xH2x", 1, self._channels, 16, rate)
        return _box(b"mp4a", layout, _box(b"esds", _numbers(0), stream))


def _title_sample(title: str) -> bytes:
    text = utf8(title)
    return struct.pack(">H", len(text)) + text + _box(b"encd", _numbers(0x100))  # That is, UTF-8.


def _chapter_track(marks: list[ChapterMark], sizes: list[int], offset: int) -> bytes:
    """A text track that is not shown, with one sample for each chapter. It is what Apple's players read."""
    style = struct.pack(">6xHI18xH6x", 1, 1, 1) + _box(b"ftab", struct.pack(">HHB", 1, 1, 0))
    tables = _sample_tables(
        _box(b"text", style),
        durations=[(1, mark.end_ms - mark.start_ms) for mark in marks],
        chunks=[(1, 1, 1)],
        sizes=sizes,
        offsets=list(accumulate(sizes[:-1], initial=offset)),
    )
    drawing = _box(b"gmin", struct.pack(">I4H4x", 0, 0x40, 0x8000, 0x8000, 0x8000)) + _box(b"text", _IDENTITY)
    duration_ms = marks[-1].end_ms
    media = _media(b"text", _MS, duration_ms, _box(b"gmhd", drawing), tables)
    return _box(b"trak", _track_header(_CHAPTER_TRACK, duration_ms), media)


def _nero_chapters(marks: list[ChapterMark]) -> bytes:
    """The same again, for players that read only this list. It is left out where it could hold only some."""
    if not 0 < len(marks) <= _MAX_NERO_CHAPTERS:
        return b""
    titles = (utf8(mark.title, 255) for mark in marks)
    entries = (struct.pack(">QB", m.start_ms * 10_000, len(text)) + text for m, text in zip(marks, titles, strict=True))
    return _box(b"chpl", struct.pack(">I4xB", 1 << 24, len(marks)), *entries)


def _itunes_tags(tags: Tags, is_book: bool) -> bytes:
    def item(name: bytes, kind: int, value: bytes) -> bytes:
        return _box(name, _box(b"data", _numbers(kind, 0), value))

    texts = {
        b"\xa9nam": tags.title,
        b"\xa9alb": tags.album or tags.title,
        b"\xa9ART": tags.author,
        b"aART": tags.author,
    }
    items = [item(name, 1, utf8(text)) for name, text in texts.items() if text]
    if tags.track:
        items.append(item(b"trkn", 0, _numbers(tags.track, 0)))
    if is_book:
        items.append(item(b"stik", 21, b"\x02"))
    if tags.cover:
        items.append(item(b"covr", 14 if tags.cover_type == "image/png" else 13, tags.cover))
    return _box(b"meta", _numbers(0), _box(b"hdlr", bytes(8), b"mdirappl", bytes(9)), _box(b"ilst", *items))


def _track_header(track: int, duration_ms: int) -> bytes:
    is_sound = track == _SOUND_TRACK
    in_movie, enabled, volume = 2, int(is_sound), is_sound << 8
    fields = struct.pack(">I8xI4xI12xH2x", in_movie | enabled, track, duration_ms, volume)
    return _box(b"tkhd", fields, _IDENTITY, bytes(8))


def _media(handler: bytes, time_scale: int, duration: int, header: bytes, tables: bytes) -> bytes:
    in_this_file = _box(b"dinf", _box(b"dref", _numbers(0, 1), _box(b"url ", _numbers(1))))
    return _box(
        b"mdia",
        _timed(b"mdhd", time_scale, duration, struct.pack(">H2x", _UNDETERMINED_LANGUAGE)),
        _box(b"hdlr", bytes(8), handler, bytes(13)),
        _box(b"minf", header, in_this_file, _box(b"stbl", tables)),
    )


def _sample_tables(
    description: bytes,
    *,
    durations: Sequence[tuple[int, int]],
    chunks: Sequence[tuple[int, int, int]],
    sizes: Sequence[int],
    offsets: Sequence[int],
) -> bytes:
    """`durations` are runs of (count, length), and `chunks` are runs of (first chunk, samples in each, 1)."""
    name, width = (b"stco", ">u4") if offsets[-1] < 1 << 32 else (b"co64", ">u8")
    return b"".join(
        (
            _box(b"stsd", _numbers(0, 1), description),
            _table(b"stts", durations),
            _table(b"stsc", chunks),
            _box(b"stsz", _numbers(0, 0, len(sizes)), np.asarray(sizes).astype(">u4").tobytes()),
            _box(name, _numbers(0, len(offsets)), np.asarray(offsets).astype(width).tobytes()),
        )
    )


def _timed(name: bytes, time_scale: int, duration: int, *rest: bytes) -> bytes:
    """Version 1 has 64-bit times, which a track needs after twelve hours at 48 kHz."""
    if duration < 1 << 31:
        return _box(name, struct.pack(">12xII", time_scale, duration), *rest)
    return _box(name, struct.pack(">I16xIQ", 1 << 24, time_scale, duration), *rest)


def _table(name: bytes, rows: Sequence[tuple[int, ...]]) -> bytes:
    return _box(name, _numbers(0, len(rows)), *(_numbers(*row) for row in rows))


def _numbers(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def _box(name: bytes, *parts: bytes) -> bytes:
    return b"".join((_numbers(8 + sum(map(len, parts))), name, *parts))
