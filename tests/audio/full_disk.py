"""A disk that fills up."""

import errno
import io
import os
from pathlib import Path


def fill_disk_after(monkeypatch, byte_count):
    """Files newly created through `pathlib` take this many bytes, then fail as on a full disk."""

    class Filling(io.FileIO):
        def write(self, data):
            if self.tell() + len(data) > byte_count:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data)

    real_open = Path.open

    def open_(path, mode="r", *args, **kwargs):
        return io.BufferedWriter(Filling(path, "x")) if mode == "xb" else real_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_)
