import platform
import subprocess
import sys
from pathlib import Path

import pytest

# In a process of its own, since the collector's settings are global. 32 sessions are open at a time.
SESSIONS = """
import collections, gc, weakref
from nano_tts.server.hosting import collect_garbage_promptly

class Session: ...

libraries = [[] for _ in range(1_000_000)]
gc.collect()
collect_garbage_promptly()
open_sessions, in_memory, most = collections.deque(maxlen=32), weakref.WeakSet(), 0
for _ in range(1000):
    session = Session()
    session.cycles = [[session] for _ in range(400)]
    open_sessions.append(session)
    in_memory.add(session)
    most = max(most, len(in_memory))
print(most)
"""


@pytest.mark.slow
def test_closed_sessions_do_not_pile_up_beside_large_libraries():
    assert int(subprocess.check_output([sys.executable, "-c", SESSIONS], cwd=Path(__file__).parents[2])) < 100


LARGE_BLOCKS = """
import psutil
from nano_tts.server.hosting import collect_garbage_promptly

collect_garbage_promptly()
before = psutil.Process().memory_info().rss
bytearray(30_000_000)
blocks = [(b"a" * size, b"a" * (size // 100)) for size in range(20_000_000, 20_000_010)]
blocks = [small for _, small in blocks]
print(psutil.Process().memory_info().rss - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_large_blocks_go_back_to_the_system_once_they_are_freed():
    assert int(subprocess.check_output([sys.executable, "-c", LARGE_BLOCKS], cwd=Path(__file__).parents[2])) < 50e6
