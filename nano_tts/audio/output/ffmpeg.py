"""The compressed formats, through the FFmpeg libraries inside PyAV."""

import weakref
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from nano_tts.audio.output.formats import MP3_DELAY_SAMPLES, FFmpegCodec
from nano_tts.audio.output.pcm import Pcm
from nano_tts.audio.output.tags import Contents

if TYPE_CHECKING:
    from av import Packet
    from av.container import OutputContainer

_MILLISECOND = Fraction(1, 1000)


class CodecWriter:
    """Where the file can seek, its header ends with the true length."""

    def __init__(self, file: BinaryIO, codec: FFmpegCodec, sample_rate: int, channels: int) -> None:
        import av

        self._file = DeferredErrors(file)
        flushing = "0" if file.seekable() else "1"
        self._container = open_output(self._file, codec.container, flush_packets=flushing, **codec.container_options)
        # An open container is a reference cycle that holds megabytes, and a cancelled stream never closes its writer.
        # Not at exit, when another thread may still be encoding.
        weakref.finalize(self, self._container.close).atexit = False
        self._sample_rate, self._layout = sample_rate, "mono" if channels == 1 else "stereo"
        self._position = 0  # In samples.
        options = dict(codec.encoder_options)
        stream = self._container.add_stream(codec.encoder, sample_rate, options, layout=self._layout)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = codec.bit_rate(sample_rate, channels)
        self._stream = stream
        self._write_header()

    def _write_header(self) -> None:
        self._container.start_encoding()

    def write(self, pcm: Pcm) -> None:
        import av

        if len(pcm):
            frame = av.AudioFrame.from_ndarray(pcm.reshape(1, -1), format="s16", layout=self._layout)
            frame.sample_rate, frame.time_base = self._sample_rate, Fraction(1, self._sample_rate)
            frame.pts = self._position
            self._mux(self._stream.encode(frame))
            self._position += len(pcm)
            self._file.check()

    def close(self) -> None:
        with self._container:
            self._write_end()
        self._file.check()

    def _write_end(self) -> None:
        self._mux(self._stream.encode(None))

    def _mux(self, packets: "list[Packet[Any]]") -> None:
        for packet in packets:
            if packet.pts == -MP3_DELAY_SAMPLES and packet.has_sidedata("skip_samples"):
                # The header takes the delay from here, where PyAV 19's FFmpeg caps it at a frame: 576 under 32 kHz.
                skip = packet.get_sidedata("skip_samples")
                skip.update(MP3_DELAY_SAMPLES.to_bytes(4, "little") + bytes(skip)[4:])
                packet.set_sidedata(skip)
            self._container.mux(packet)


class Mp4Writer(CodecWriter):
    """An MP4's index is written last, so it needs a file that can seek, and its chapters can come as they are met."""

    def __init__(self, file: BinaryIO, codec: FFmpegCodec, sample_rate: int, channels: int, contents: Contents) -> None:
        self._contents, self._labels, self._channels = contents, codec.labels, channels
        super().__init__(file, codec, sample_rate, channels)

    def _write_header(self) -> None:
        import av

        tags, container = self._contents.tags, self._container
        container.metadata.update(tags.texts, **self._labels)
        if author := tags.texts.get("artist"):
            container.metadata["album_artist"] = author
        if not tags.cover:
            return container.start_encoding()
        # FFmpeg insists on a size, and does not store it.
        pictures = container.add_mux_stream("png" if tags.cover_type == "image/png" else "mjpeg", width=1, height=1)
        pictures.disposition = av.stream.Disposition.attached_pic
        cover = av.Packet(tags.cover)
        cover.stream, cover.time_base, cover.pts, cover.dts = pictures, _MILLISECOND, 0, 0
        container.start_encoding()
        return container.mux(cover)

    def _write_end(self) -> None:
        marks = enumerate(self._contents.marks(-(-self._position * 1000 // self._sample_rate)))
        self._container.set_chapters(
            [
                {"id": index, "start": start, "end": end, "time_base": _MILLISECOND, "metadata": {"title": title}}
                for index, (title, start, end) in marks
            ]
        )
        # The stored length can fall short by up to a millisecond. And players refuse a file with no sound at all.
        self.write(np.zeros((self._sample_rate // 1000, self._channels), np.int16))
        super()._write_end()


def open_output(file: "DeferredErrors", container: str, **options: str) -> "OutputContainer":
    import av

    # bitexact leaves out version tags and random stream serials, so that the same sound gives the same bytes.
    return av.open(file, "w", format=container, container_options={"fflags": "+bitexact", **options})


class DeferredErrors:
    """A file for FFmpeg's callbacks, which cannot raise: PyAV would print a traceback for a full disk."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: BaseException | None = None
        self.seekable, self.tell = file.seekable, file.tell

    def write(self, data: bytes) -> int:
        self._attempt(self._file.write, data)
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._attempt(self._file.seek, offset, whence)
        return self.tell()

    def check(self) -> None:
        """Raise the first error, if there was one."""
        if self._error:
            raise self._error

    def _attempt(self, action: Callable[..., object], *arguments: object) -> None:
        try:
            action(*arguments)
        except (OSError, KeyboardInterrupt) as error:
            self._error = self._error or error
