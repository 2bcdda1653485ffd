"""Puts tags and chapter marks at the start of a finished MP3 or Opus file. The sound is copied, not encoded again."""

import base64
import shutil
import struct
import tempfile
from pathlib import Path
from typing import BinaryIO

from nano_tts.audio.output.ffmpeg import DeferredErrors, open_output
from nano_tts.audio.output.id3 import id3_tag
from nano_tts.audio.output.tags import FRONT_COVER, ChapterMark, Tags

TAGGED_AFTERWARDS = ("mp3", "opus")


def add_tags(file: BinaryIO, format: str, tags: Tags, marks: list[ChapterMark]) -> None:
    """Rewrites `file`, which is on a disk, and open for reading too."""
    file.seek(0)
    # Beside it, since the system's folder for temporary files may be in memory.
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as tagged:
        if format == "mp3":
            tagged.write(id3_tag(tags, marks))
            shutil.copyfileobj(file, tagged)
        else:
            _copy_ogg(file, tagged, _vorbis_comments(tags, marks))
        tagged.seek(0)
        file.seek(0)
        shutil.copyfileobj(tagged, file)
        file.truncate()


def _vorbis_comments(tags: Tags, marks: list[ChapterMark]) -> dict[str, str]:
    """With Xiph's chapter extension. FFmpeg can write that too, but rounds the seconds up: 0.75 s becomes 1.75 s."""
    comments = {"TRACKNUMBER" if name == "track" else name.upper(): text for name, text in tags.texts.items()}
    for index, mark in enumerate(marks):
        minutes, ms = divmod(mark.start_ms, 60_000)
        comments[f"CHAPTER{index:03}"] = f"{minutes // 60:02}:{minutes % 60:02}:{ms / 1000:06.3f}"
        comments[f"CHAPTER{index:03}NAME"] = mark.title
    if tags.cover:
        kind = tags.cover_type.encode()
        # FLAC's picture block. Its description, size in pixels and depth may be left as zeros.
        picture = struct.pack(f">II{len(kind)}s20xI", FRONT_COVER, len(kind), kind, len(tags.cover)) + tags.cover
        comments["METADATA_BLOCK_PICTURE"] = base64.b64encode(picture).decode()
    return comments


def _copy_ogg(source: BinaryIO, target: BinaryIO, comments: dict[str, str]) -> None:
    """A longer header changes the number and the checksum of every page after it."""
    import av

    sink = DeferredErrors(target)
    with av.open(source, "r", format="ogg") as old, open_output(sink, "ogg") as new:
        stream = new.add_stream_from_template(old.streams.audio[0], opaque=True)
        stream.metadata.update(comments)
        for packet in old.demux():
            if packet.size:
                packet.stream = stream
                new.mux(packet)
                sink.check()
    sink.check()
