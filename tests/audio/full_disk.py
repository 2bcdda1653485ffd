"""A disk that fills up, and files that Windows will not replace."""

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
        return io.BufferedRandom(Filling(path, "x+")) if mode == "x+b" else real_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_)


def hold_open(monkeypatch, *names):
    """Files with these names cannot be replaced, as on Windows while a player has them open."""
    real_replace = os.replace

    def replace(source, target):
        if Path(target).name in names and Path(target).exists():
            raise PermissionError(errno.EACCES, "Access is denied")
        real_replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
