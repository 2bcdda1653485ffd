"""Puts tags and chapter marks at the start of a finished MP3 or Opus file. The sound is copied, not encoded again."""

import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from nano_tts.audio.tags import ChapterMark, Tags, id3_tag, vorbis_comments
from nano_tts.audio.writers import DeferredErrors

TAGGED_AFTERWARDS = ("mp3", "opus")


def add_tags(file: BinaryIO, format: str, tags: Tags, marks: list[ChapterMark]) -> None:
    """Rewrites `file`, which is open for writing on a disk."""
    file.flush()
    path = Path(file.name)
    # Beside it, since the system's folder for temporary files may be in memory.
    with tempfile.TemporaryFile(dir=path.parent) as tagged, path.open("rb") as source:
        if format == "mp3":
            tagged.write(id3_tag(tags, marks))
            shutil.copyfileobj(source, tagged)
        else:
            _copy_ogg(source, tagged, vorbis_comments(tags, marks))
        tagged.seek(0)
        file.seek(0)
        shutil.copyfileobj(tagged, file)
        file.truncate()


def _copy_ogg(source: BinaryIO, target: BinaryIO, comments: dict[str, str]) -> None:
    """A longer header changes the number and the checksum of every page after it."""
    import av

    sink = DeferredErrors(target)
    with (
        av.open(source, "r", format="ogg") as old,
        av.open(sink, "w", format="ogg", container_options={"fflags": "+bitexact"}) as new,
    ):
        stream = new.add_stream_from_template(old.streams.audio[0], opaque=True)
        stream.metadata.update(comments)
        for packet in old.demux():
            if packet.size:
                packet.stream = stream
                new.mux(packet)
                sink.check()
    sink.check()
