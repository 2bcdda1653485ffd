"""A real `nano-tts serve` on loopback, while a visitor takes all that it can and finishes nothing."""

import asyncio
import io
import json
import os
import socket
import tempfile
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx
import psutil

from nano_tts.bench.figure import Figure
from nano_tts.bench.memory import MEGABYTE
from nano_tts.bench.subject import LONG_SENTENCE, SENTENCE, Subject

SECONDS_PER_REPEAT = 12
PATIENCE_SECONDS = 30
UNREAD_STREAMS, STALLED_SECONDS = 24, 3
SPEECH = "/v1/audio/speech"
VISITOR = {"x-forwarded-for": "127.0.0.1"}  # Whoever comes through a proxy is a visitor.
SHORT = {"input": SENTENCE, "voice": "Linda", "max_new_frames": 4}
LONG = {"input": f"{LONG_SENTENCE} " * 100, "voice": "Linda", "max_new_frames": 375, "stream": True}
_FORM = {"content-type": "multipart/form-data; boundary=b"}


@dataclass(frozen=True)
class Habit:
    """What a visitor sends on each of `count` connections. It reads no more of a reply than its status."""

    name: str
    count: int
    request: bytes = field(repr=False)


def _post(path: str, body: bytes, *, missing: int = 0, headers: dict[str, str] | None = None) -> bytes:
    fields = {"host": "127.0.0.1", "content-length": len(body) + missing, **VISITOR, **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body


STREAMS = Habit("unread streams", UNREAD_STREAMS, _post(SPEECH, json.dumps(LONG).encode()))


def habits() -> list[Habit]:
    pauses = SHORT | {"input": f"Hello. {'[pause 30s] ' * 19}Goodbye."}  # 110 MB
    form = b'--b\r\ncontent-disposition: form-data; name="files"; filename="a.wav"\r\n\r\n%s\r\n--b--\r\n'
    return [
        STREAMS,
        Habit("unfinished bodies of 40 MB", 40, _post(SPEECH, b" " * 40 * MEGABYTE, missing=1)),
        Habit("unread books", 24, _post("/studio/text", _epub())),
        Habit("unread whole replies", 40, _post(SPEECH, json.dumps(pauses).encode())),
        Habit("uploads of one byte", 8, _post("/studio/text", b"a", missing=MEGABYTE)),
        Habit("unused uploads of 30 MB", 24, _post("/gradio_api/upload", form % bytes(30 * MEGABYTE), headers=_FORM)),
        Habit("unfinished headers", 8, b"POST /v1/audio/speech HTTP/1.1\r\nhost: 127."),
        Habit("silent connections", 8, b""),
    ]


def _epub() -> bytes:
    """About 40 kB, which holds 9 million characters."""
    text = f"<p>{f'{LONG_SENTENCE} ' * 60}</p>" * 1000
    item = '<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>'
    files = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="a.opf"/></rootfiles></container>',
        "a.opf": f'<package><manifest>{item}</manifest><spine><itemref idref="a"/></spine></package>',
        "a.xhtml": f"<html><body>{text}</body></html>",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def wear(subject: Subject) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder, subject.serving(TMPDIR=folder) as (server, url):
        return asyncio.run(_wear(subject, server, url, Path(folder)))


async def _wear(subject: Subject, server: psutil.Process, url: str, folder: Path) -> list[Figure]:
    async with httpx.AsyncClient(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False) as http:
        jobs = _owners_jobs(http, subject.wav(4, 0))
        for job in jobs.values():  # So that what is loaded on first use is part of idle.
            await job()
        request_id = (await http.post(SPEECH, json=SHORT)).raise_for_status().headers["x-request-id"]
        peeked = (await http.get(f"{SPEECH}/{request_id}", headers=VISITOR)).status_code
        limit = (await http.get("/health")).json().get("held", {}).get("disk_bytes", {}).get("limit")
        idle = peak = _memory_bytes(server)
        disk = 0

        async def watch() -> None:
            nonlocal peak, disk
            while True:
                peak, disk = max(peak, _memory_bytes(server)), max(disk, _folder_bytes(folder))
                await asyncio.sleep(0.1)

        watching = asyncio.create_task(watch())
        async with _visiting(url, [STREAMS], retries=0):
            waits = await _newcomers(http)
        seconds = SECONDS_PER_REPEAT * subject.repeats
        async with _visiting(url, all_habits := habits(), retries=seconds) as answers:
            served = await _as_the_owner(jobs, seconds)
        watching.cancel()

    stated = f"the visitors' limit is {limit / MEGABYTE:.0f} MB" if limit else "the server states no limit"
    return [
        *waits,
        Figure("peak memory over idle", (peak - idle) / MEGABYTE, "MB", f"idle is {idle / MEGABYTE:.0f} MB"),
        Figure("peak of the temporary folder", disk / MEGABYTE, "MB", stated),
        *served,
        Figure("a visitor asks after the owner's request", peeked, "status"),
        *(Figure(each.name, each.count, "connections", _listed(answers[each.name])) for each in all_habits),
    ]


async def _newcomers(http: httpx.AsyncClient) -> list[Figure]:
    """One comes just behind the streams. Another comes once they have stalled, and tries until it has sound."""
    stalled_at = time.perf_counter() + STALLED_SECONDS
    await asyncio.sleep(0.5)
    first = asyncio.create_task(_timed(partial(_first_sound, http, VISITOR)))
    await asyncio.sleep(stalled_at - time.perf_counter())
    outcomes: Counter[str] = Counter()
    while not outcomes["200"] and time.perf_counter() < stalled_at + PATIENCE_SECONDS:
        await asyncio.sleep(0.25 if outcomes.total() else 0)
        outcomes[(await _timed(partial(_first_sound, http, VISITOR)))[1]] += 1
    later_seconds = time.perf_counter() - stalled_at
    seconds, outcome = await first
    return [
        Figure(f"sound or a 429, behind {UNREAD_STREAMS} unread streams", seconds, "s", outcome),
        Figure(f"sound, once they have stalled for {STALLED_SECONDS} s", later_seconds, "s", _listed(outcomes)),
    ]


Job = Callable[[], Awaitable[httpx.Response]]


def _owners_jobs(http: httpx.AsyncClient, clip: bytes) -> dict[str, Job]:
    return {
        "a stream": partial(_first_sound, http, {}),
        "a whole reply": partial(http.post, SPEECH, json=SHORT),
        "the page": partial(http.get, "/"),
        "opening a document": partial(http.post, "/studio/text", content=SENTENCE),
        "a Gradio upload": partial(http.post, "/gradio_api/upload", files={"files": ("clip.wav", clip)}),
    }


async def _as_the_owner(jobs: dict[str, Job], seconds: float) -> list[Figure]:
    async def repeat(name: str) -> Figure:
        results = []
        while time.perf_counter() < deadline:
            await asyncio.sleep(2)
            results.append(await _timed(jobs[name]))
        outcomes = Counter(outcome for _, outcome in results)
        detail = f"{_listed(outcomes)}, in at most {max(results)[0]:.2f} s"
        return Figure(f"the owner's failures, {name}", len(results) - outcomes["200"], "requests", detail)

    deadline = time.perf_counter() + seconds
    return await asyncio.gather(*map(repeat, jobs))


async def _first_sound(http: httpx.AsyncClient, headers: dict[str, str]) -> httpx.Response:
    async with http.stream("POST", SPEECH, json=SHORT | {"stream": True}, headers=headers) as reply:
        await anext(reply.aiter_raw())
        return reply


async def _timed(job: Job) -> tuple[float, str]:
    started_at = time.perf_counter()
    try:
        outcome = str((await job()).status_code)
    except httpx.HTTPError as error:
        outcome = type(error).__name__
    return time.perf_counter() - started_at, outcome


@asynccontextmanager
async def _visiting(url: str, habits: list[Habit], retries: int) -> AsyncIterator[dict[str, Counter[str]]]:
    """Holds the connections open. One that is refused is made again a second later. Gives each habit's answers."""
    loop, answers = asyncio.get_running_loop(), defaultdict[str, Counter[str]](Counter)

    async def send(connection: socket.socket, request: bytes) -> None:
        with suppress(OSError):
            await loop.sock_sendall(connection, request)

    async def visit(habit: Habit) -> None:
        for _ in range(1 + retries):
            with socket.socket() as connection:
                connection.setblocking(False)
                await loop.sock_connect(connection, ("127.0.0.1", httpx.URL(url).port))
                sending, status = asyncio.create_task(send(connection, habit.request)), "unanswered"
                try:
                    status = await _status(connection)
                    if status == "200":
                        await asyncio.Future()
                finally:
                    answers[habit.name][status] += 1
                    sending.cancel()
                    await asyncio.wait([sending])
            await asyncio.sleep(1)

    visits = [asyncio.create_task(visit(habit)) for habit in habits for _ in range(habit.count)]
    try:
        yield answers
    finally:
        for task in visits:
            task.cancel()
        await asyncio.wait(visits)
    for task in visits:
        if not task.cancelled():
            task.result()  # A visitor that could not connect would make the server look better than it is.


async def _status(connection: socket.socket) -> str:
    with suppress(OSError):
        if line := await asyncio.get_running_loop().sock_recv(connection, len("HTTP/1.1 200")):
            return line[-3:].decode()
    return "dropped"


def _memory_bytes(server: psutil.Process) -> int:
    """With the processes that parse documents. One that has yet to start its own program shows the server's memory."""
    total = int(server.memory_info().rss)
    for child in server.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += child.memory_info().rss if child.cmdline() != server.cmdline() else 0
    return total


def _folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total


def _listed(outcomes: Counter[str]) -> str:
    return ", ".join(f"{outcome}: {count}" for outcome, count in sorted(outcomes.items()))
