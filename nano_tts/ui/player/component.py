"""The Gradio side of `Player`: its markup and script, and the values that an event yields to it."""

import asyncio
import json
import re
from abc import ABCMeta
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, Self, overload

import gradio as gr
from gradio.component_meta import ComponentMeta, updateable
from gradio.context import get_blocks_context

from nano_tts.errors import NanoTTSError
from nano_tts.paths import bundled
from nano_tts.speech import Speech
from nano_tts.streaming import AsyncSpeechStream, SpeechStream
from nano_tts.ui.player.feed import Feed, fetch_feed, stop_feed

# Gradio can cancel an event, or show its other outputs, only when it yields.
_YIELD_SECONDS = 0.1
_MODULE_PATH = re.compile(r'"([\w./-]+\.js)"')


class _WithoutStub(ComponentMeta):
    """Gradio's own metaclass writes a `.pyi` file beside a component's source, at every import."""

    def __new__(cls, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> Any:
        if "__init__" in attributes:
            attributes["__init__"] = updateable(attributes["__init__"])  # type: ignore[no-untyped-call]
        return ABCMeta.__new__(cls, name, bases, attributes)


class _Unchanged(dict[str, Any]):
    """`gr.skip()`, which can also be the value in `gr.update(value=…, visible=True)`, where Gradio takes no skip."""

    def __init__(self, feed: Feed) -> None:
        super().__init__(gr.skip())
        self.id = feed.id


class Player(gr.HTML, metaclass=_WithoutStub):
    """Plays sound as it is made, with no gaps. An event gives it `Player.feed`'s values, a `Speech`, or None to clear.

    It takes `gr.HTML`'s arguments for layout, such as `label`, `scale` and `elem_id`, and has the events `stop`
    and `end`.
    """

    def __init__(self, value: None = None, *, label: str | None = "Speech", **layout: Any) -> None:
        if value is not None:  # Only the first visitor would hear it.
            raise TypeError("A Player starts empty. To play as the page opens, make it the output of `demo.load`.")
        self._events: dict[int, Any] = {}
        super().__init__(
            value,
            label=label,
            html_template=_read("component.html"),
            css_template=_read("component.css"),
            head=_script(),
            js_on_load="nanoTtsPlayer.then(({ mount }) => mount({ element, props, server, trigger, watch }));",
            server_functions=[fetch_feed, stop_feed],
            apply_default_css=False,
            **{"container": True, "show_label": layout.get("container", True)} | layout,
        )

    @overload
    @staticmethod
    def feed(source: AsyncIterable[object]) -> AsyncIterator[object]: ...
    @overload
    @staticmethod
    def feed(source: Iterable[object]) -> Iterator[object]: ...
    @staticmethod
    def feed(source: Iterable[object] | AsyncIterable[object]) -> Iterator[object] | AsyncIterator[object]:
        """The values for an event to yield, so that a `Player` plays `source`. For an async source, use `async for`.

        `source` is a stream of ours, a `Speech`, or any iterable of `(sample_rate, samples)`. There are ten values a
        second until it has all been read, or the listener has stopped it or left. It is then closed.
        """
        return _async_values(source) if isinstance(source, AsyncIterable) else _values(source)

    def postprocess(self, value: Any) -> str | None:
        if isinstance(value, Speech):
            value = Feed(value)
        if isinstance(value, Feed | _Unchanged | None):
            return value.id if value else None
        raise TypeError(
            f"A Player cannot play a value of type {type(value).__name__}. "
            "In the event's function, write `yield from Player.feed(chunks)`."
        )

    def example_payload(self) -> None:
        return None

    def example_value(self) -> None:
        return None

    def render(self) -> Self:
        if context := get_blocks_context():
            self._events = context.fns
        super().render()  # type: ignore[no-untyped-call]
        return self

    def get_config(self) -> dict[str, Any]:  # type: ignore[override]
        """Gradio asks for this before it describes the events, so it is where those that feed us get their defaults.

        Such an event can last as long as its sound. By Gradio's defaults, a second click would be ignored meanwhile,
        and every other visitor would wait.
        """
        for event in list(self._events.values()):
            if event.types_generator and self in event.outputs and event.concurrency_limit != 1:
                if event.concurrency_limit == "default":
                    event.concurrency_limit = None
                if event.trigger_mode == "once":
                    event.trigger_mode = "multiple"
        return super().get_config()


def _values(source: Iterable[object]) -> Iterator[object]:
    with _feeding(source) as feed:
        yield feed
        while not wait([feed.finished], _YIELD_SECONDS).done:
            feed.stop_if_abandoned()
            yield _Unchanged(feed)
    yield _Unchanged(feed)  # For the event's other outputs, such as the last words of a reply.


async def _async_values(source: AsyncIterable[object]) -> AsyncIterator[object]:
    with _feeding(source) as feed:
        yield feed
        while not feed.finished.done():
            await asyncio.sleep(_YIELD_SECONDS)
            feed.stop_if_abandoned()
            yield _Unchanged(feed)
    yield _Unchanged(feed)


@contextmanager
def _feeding(source: Iterable[object] | AsyncIterable[object]) -> Iterator[Feed]:
    """If the block is left early, the event was cancelled or its tab closed. Gradio shows messages as HTML."""
    feed = Feed(source)
    try:
        yield feed
    except BaseException:
        feed.stop()
        raise
    try:
        feed.finished.result()
    except NanoTTSError as error:
        raise gr.Error(escape(error.message), print_exception=error.status >= 500) from error
    if isinstance(source, Speech | SpeechStream | AsyncSpeechStream) and feed.has_ended:
        for notice in source.notices:
            gr.Warning(escape(notice))


@cache
def _read(name: str) -> str:
    return (bundled("static") / "component" / name).read_text(encoding="utf-8")


@cache
def _script() -> str:
    """The modules go in the page's config, since the app has no route that serves them. Gradio runs this once."""
    sources: dict[str, str] = {}

    def add(path: Path) -> None:
        source = _read(str(path))
        for imported in _MODULE_PATH.findall(source):
            add(path.parent / imported)
        sources[path.name] = _MODULE_PATH.sub(lambda match: f'"module:{Path(match[1]).name}"', source)

    add(Path("component.js"))
    literal = json.dumps(sources).replace("<", "\\u003c")
    return f"<script>window.nanoTtsPlayer = ((sources) => {{\n{_read('link.js')}}})({literal});</script>"
