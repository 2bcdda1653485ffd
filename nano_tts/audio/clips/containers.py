"""Opening a clip's container. A clip is untrusted: it may name other files, or claim to be enormous."""

import io
import re
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from av.container import InputContainer

# Only containers that hold their own sound: no playlists or scripts.
_CONTAINERS = "wav,w64,aiff,caf,au,flac,wv,mp3,aac,ac3,eac3,amr,ogg,matroska,asf,avi,flv,mpeg,mpegts"
_OPTIONS = {
    "protocol_whitelist": "none",  # Should a container name a file or a URL after all, nothing can open it.
    "codec_whitelist": "none",  # Probing would otherwise decode a video's pictures, of whatever size they claim.
    "max_streams": "32",
}
_ID3_HEADER = re.compile(rb"ID3(?=[\x03\x04]..[\x00-\x7f]{4})", re.DOTALL)
_ID3_HEADER_BYTES = 10
_MP4_FIRST_BOXES = (b"ftyp", b"styp", b"moov", b"mdat", b"free", b"skip", b"wide")
_MP4_PACKET_COUNTS = re.compile(rb"(?=st(?:sz|z2).{8}(.{4})|trun.{4}(.{4}))", re.DOTALL)
_MP4_COMPRESSED_HEADER = re.compile(rb"cmov.{4,12}dcom", re.DOTALL)
_MAX_MP4_HEADER_BYTES = 64_000_000
_MAX_MP4_BOXES = 200_000


def open_container(file: BinaryIO) -> "InputContainer":
    """Open a seekable file by its content, in such a way that FFmpeg reads nothing else."""
    import av

    content = _Content(file)
    containers = _CONTAINERS + (",mov" if _is_modest_mp4(content) else "")
    content.seek(0)
    # A WAV says what it holds. FFmpeg would search its samples for DTS, which takes longer than decoding them.
    probing = {"max_probe_packets": "1"} if content.read(12)[8:] == b"WAVE" else {}
    content.seek(0)
    options = {**_OPTIONS, **probing, "format_whitelist": containers}
    # Tags are often in a legacy encoding. Python 3.11 has no PyAV 19, and earlier ones raise unless told not to.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
    container: InputContainer = av.open(content, "r", container_options=options, **lenient)
    return container


class _Content:
    """A file without its name, which would sway the choice of decoder, and without its ID3 tags.

    FFmpeg inflates compressed tags to whatever size they claim. Leading ones are skipped, and others are hidden.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._start = file.seek(0)
        while (header := file.read(_ID3_HEADER_BYTES)).startswith(b"ID3"):
            tag_bytes = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(header[6:])))
            self._start = file.seek(tag_bytes, io.SEEK_CUR)
        self.size = max(0, file.seek(0, io.SEEK_END) - self._start)
        self._position = 0

    def read(self, count: int) -> bytes:
        # Looks a little to either side, for a tag whose header lies across two reads.
        position = min(self._position, self.size)
        before = min(position, _ID3_HEADER_BYTES)
        self._file.seek(self._start + position - before)
        around = self._file.read(before + count + _ID3_HEADER_BYTES)
        data = _ID3_HEADER.sub(b"id3", around)[before : before + count]
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position


def _is_modest_mp4(content: _Content) -> bool:
    """Whether this is an MP4 or QuickTime file whose header claims no more than the file could hold.

    On opening one, FFmpeg inflates a compressed header and indexes every packet that is claimed: a hundred
    kilobytes can ask for gigabytes. It finds boxes at any depth, so all but the media is searched, not parsed.
    """
    if content.read(8)[4:] not in _MP4_FIRST_BOXES:
        return False
    position = header_bytes = packets = 0
    for _ in range(_MAX_MP4_BOXES):
        content.seek(position)
        head = content.read(16)
        if len(head) < 16:
            return packets <= max(1_000_000, content.size // 2)  # In uncompressed sound, every sample is a packet.
        size, rest = int.from_bytes(head[:4]), content.size - position
        size = int.from_bytes(head[8:]) if size == 1 else size
        size = size if 8 <= size <= rest else rest
        if head[4:8] != b"mdat":
            header_bytes += size
            if header_bytes > _MAX_MP4_HEADER_BYTES:
                return False
            box = head + content.read(max(0, size - 16))
            if _MP4_COMPRESSED_HEADER.search(box):
                return False
            packets += sum(int.from_bytes(match[1] or match[2]) for match in _MP4_PACKET_COUNTS.finditer(box))
        position += size
    return False
